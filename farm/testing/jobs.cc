#include "farm/testing/jobs.h"

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/testing.h"
#include "farm/analysis/rules.h"
#include "farm/client/client.h"
#include "farm/protocol/evaluation.pb.h"
#include "farm/protocol/histogram.h"
#include "farm/protocol/records.h"
#include "farm/runners/runner_pipeline.h"
#include "farm/runners/stored_results.h"

namespace kiln::farm {
namespace {

// Two grey pixels in, two class scores out.
format::Metadata Contract() {
  format::Metadata contract;
  format::Preprocess& input = *contract.mutable_preprocess();
  input.set_width(2);
  input.set_height(1);
  input.set_color(format::Preprocess::GRAY);
  input.set_resize(format::Preprocess::STRETCH);
  input.add_mean(0);
  input.add_std(255);
  contract.mutable_decoder()->set_classes(2);
  contract.mutable_decoder()->mutable_classifier();
  return contract;
}

}  // namespace

JobSpec FaultyJob(LabApi& lab, std::string_view fault) {
  const auto put = [&](std::string_view bytes) {
    return Must(SendBlob(lab, bytes));
  };
  JobSpec job;
  job.set_policy("name: test");
  job.mutable_run()->set_format_version(kRunFormatVersion);
  job.mutable_run()->mutable_artifact()->set_runner("faulty");
  SoakSpec& spec = *job.mutable_soak();
  spec.set_runner("faulty");
  spec.set_model_sha256(put(fault));
  spec.set_contract_sha256(put(Contract().SerializeAsString()));
  spec.set_warmup_us(50'000);
  spec.set_duration_us(1'000'000);
  spec.set_window_us(50'000);
  spec.set_watchdog_us(60'000'000);
  spec.set_evaluate_every_us(1'000'000);

  Pipeline healthy = Must(OpenPipeline("healthy", Contract(),
                                       {.library = "farm/runners/faulty.so"}));
  PictureList list;
  AnswerKey key;
  key.set_classifier(true);
  key.add_labels(0);
  key.add_labels(1);
  for (const char* pixels : {"zzzaaa", "aaazzz", "yyybbb", "xxxccc"}) {
    std::span<const TensorView> outputs;
    const Results results = Must(healthy.Run(
        {2, 1, PixelFormat::kBgr, reinterpret_cast<const uint8_t*>(pixels), 6},
        &outputs));
    GoldenFrame& frame = *list.add_pictures();
    frame.set_sha256(put(pixels));
    frame.set_width(2);
    frame.set_height(1);
    frame.set_digest(healthy.ComputeDigest(results));
    frame.set_outputs_sha256(put(StoreOutputs(outputs).SerializeAsString()));
    key.add_truths()->set_label(0);
  }
  *spec.mutable_frames() = list.pictures();
  spec.set_pictures_sha256(put(list.SerializeAsString()));
  job.set_key_sha256(put(key.SerializeAsString()));
  return job;
}

std::string Submit(LabApi& lab, const JobSpec& spec, Order order) {
  order.set_spec_sha256(Must(SendBlob(lab, spec.SerializeAsString())));
  order.set_board_count(std::max(1, order.board_count()));
  return Must(SubmitOrder(lab, order));
}

bool Await(const std::function<bool()>& done) {
  for (const absl::Duration start = Uptime(); !done();) {
    if (Uptime() - start > absl::Minutes(2)) {
      ADD_FAILURE() << "waited two minutes in vain";
      return false;
    }
    absl::SleepFor(absl::Milliseconds(20));
  }
  return true;
}

Recorded::Recorded(const LabStore& store, const Slot& slot)
    : soak(Must(store.ReadSoak(slot.soak_id()))) {
  CHECK_OK(store.records().ForEach(slot.soak_id(), [&](const Record& record) {
    records.push_back(record);
    if (record.has_event()) events.push_back(record.event());
    if (record.has_evaluation()) evaluations.push_back(record.evaluation());
    if (record.has_window()) windows.push_back(record.window());
    if (!record.window().warmup())
      soaked_us += record.window().end_us() - record.window().start_us();
    return absl::OkStatus();
  }));
}

std::vector<Event::Kind> Recorded::kinds() const {
  std::vector<Event::Kind> all;
  for (const Event& event : events) all.push_back(event.kind());
  return all;
}

void Recorded::ExpectUnbroken() const {
  int64_t frames = 0, time_us = 0;
  bool may_skip = true;
  for (const Record& record : records) {
    SCOPED_TRACE(record.sequence());
    EXPECT_EQ(EndsSoak(record), &record == &records.back());
    const Window& window = record.window();
    const int64_t start_us =
        std::max({window.start_us(), record.event().time_us(),
                  record.evaluation().start_us()});
    EXPECT_GE(start_us, time_us);
    EXPECT_TRUE(start_us == time_us || may_skip || record.has_event());
    may_skip = record.has_event();
    time_us = TimeOf(record);
    if (!record.has_window()) continue;
    EXPECT_EQ(window.first_frame(), frames + 1);
    frames += window.checked();
    for (const Latencies& stage :
         {window.latencies(), window.stages().preprocess(),
          window.stages().inference(), window.stages().decode()}) {
      Histogram counted;
      EXPECT_THAT(counted.Merge(stage), IsOk());
      EXPECT_EQ(counted.count(), window.checked());
    }
  }
}

}  // namespace kiln::farm
