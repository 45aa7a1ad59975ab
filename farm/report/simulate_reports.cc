// Usage: simulate_reports FOLDER [WINDOW_SECONDS]
// Writes reports of made-up 72-hour runs, to look at and to time: `one`,
// `twenty`, `hostile`, `smoke` and `compared`, which has a baseline, and the
// dashboard's lab.html and job.html.

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/flags/command_line.h"
#include "farm/analysis/simulation.h"
#include "farm/report/dashboard.h"
#include "farm/report/evidence.h"
#include "farm/report/report.h"
#include "google/protobuf/text_format.h"

namespace kiln::farm {
namespace {

void Throttle(Conditions& now) {
  now.celsius = 62 + 34 * std::clamp((now.hour - 26) / 8, 0.0, 1.0);
  if (now.hour > 10 && now.hour < 12) now.celsius.reset();
  if (now.hour < 33) return;
  now.latency_ms *= 2;
  now.clock_mhz /= 2;
  now.throttle = 2;
}

// What the host records of a detector, with made-up values.
constexpr char kHostRecord[] = R"pb(
  release { name: "doorbell" version: "2.4" }
  artifact {
    source_name: "detector.onnx"
    options { key: "precision" value: "int8" }
    options { key: "target" value: "rdk-x5" }
    preprocess {
      width: 640
      height: 384
      color: RGB
      resize: LETTERBOX
      mean: [ 0, 0, 0 ]
      std: [ 255, 255, 255 ]
      pad: 114
    }
    decoder {
      classes: 3
      yolo {}
      suppression {
        iou_threshold: 0.7
        score_threshold: 0.25
        max_detections: 300
      }
    }
    calibration { name: "porches" image_count: 128 }
  }
  dataset {
    split: "val: images/val"
    image_count: 503
    class_pairing: "name"
    class_pairs { model_class: "person" dataset_class: "person" }
    class_pairs { model_class: "bicycle" dataset_class: "bicycle" }
    class_pairs { model_class: "car" dataset_class: "car" }
  }
  accuracy {
    excluded { kind: "duplicate" reason: "duplicates of other images" count: 3 }
    details {
      at_threshold {
        threshold: 0.25
        precision {
          reference: 0.712
          candidate: 0.709
          drop_low: -0.002
          drop_high: 0.008
        }
        recall {
          reference: 0.561
          candidate: 0.557
          drop_low: 0.001
          drop_high: 0.007
        }
        mean_score {
          reference: 0.64
          candidate: 0.638
          drop_low: 0.001
          drop_high: 0.003
        }
      }
      classes {
        name: "bicycle"
        object_count: 212
        score {
          reference: 0.3
          candidate: 0.293
          drop_low: -0.004
          drop_high: 0.017
        }
      }
      classes {
        name: "car"
        object_count: 940
        score {
          reference: 0.38
          candidate: 0.382
          drop_low: -0.007
          drop_high: 0.003
        }
      }
      classes {
        name: "person"
        object_count: 2310
        score {
          reference: 0.52
          candidate: 0.519
          drop_low: -0.002
          drop_high: 0.004
        }
      }
    }
  }
  warnings: "Calibration set: it is darker than the labelled set."
)pb";

void Write(const std::filesystem::path& folder,
           const std::vector<Scenario>& scenarios, const std::string& policy,
           const std::string& name = "") {
  Run run = SimulateRun(folder / kDatabaseFile, scenarios);
  CHECK(google::protobuf::TextFormat::MergeFromString(kHostRecord, &run));
  if (!name.empty()) {
    run.mutable_release()->set_name(name);
    run.mutable_dataset()->set_split(name);
    run.add_warnings(name);
    run.mutable_artifact()->set_name(name);
    run.mutable_accuracy()->mutable_classes(0)->set_name(name);
    Board& board = *run.mutable_soaks(0)->mutable_board();
    (*board.mutable_facts())[name] = name;
    board.mutable_sensors(0)->set_name(name);
    board.mutable_sensors(7)->set_kind(Sensor::TEMPERATURE);
  }
  CHECK_OK(WriteEvidence(folder, run, ChoosePolicy(policy).value(),
                         std::string(2'900'000, ' ')));
  const absl::Time start = absl::Now();
  CHECK_OK(WriteReport(folder));
  std::cout << folder.string() << ": " << absl::Now() - start << ", "
            << file_size(folder / "report.html") << " bytes\n";
}

// With those boards in turn soaking, idle and offline, and a job in each state.
void WriteDashboard(const std::filesystem::path& folder,
                    const Evidence& evidence) {
  const std::string& name = evidence.run.artifact().name();
  LabStatus lab;
  for (const Soak& soak : evidence.run.soaks()) {
    const int number = lab.boards_size();
    BoardStatus& board = *lab.add_boards();
    board.set_name(soak.board().name());
    board.add_tags(name);
    BoardStatus::Health& health = *board.mutable_health();
    health.set_online(number < 2);
    health.set_soaked_us(soak.spec().duration_us() / 3);
    *health.mutable_description()->mutable_board() = soak.board();
    (*health.mutable_description()->mutable_readings())[0] = 61.5;
    Job& job = *lab.add_jobs();
    job.set_id(absl::StrCat("job-", number));
    job.set_state(number == 0   ? Job::RUNNING
                  : number == 1 ? Job::QUEUED
                                : Job::DONE);
    job.mutable_order()->set_model_name(name);
    job.mutable_order()->set_board_count(1);
    job.mutable_order()->set_duration_us(soak.spec().duration_us());
    job.add_slots()->set_board(board.name());
    if (number == 0) board.set_job(job.id());
    if (number < 2) continue;
    health.set_trouble(name);
    job.set_started(evidence.run.started());
    job.set_verdict("FAIL");
    job.set_cause(evidence.assessment.cause);
  }
  lab.add_schedules()->set_name(name);
  CHECK_OK(WriteFile(folder / "lab.html", RenderLab(lab)));
  CHECK_OK(WriteFile(
      folder / "job.html",
      RenderJob(lab.jobs(0), evidence.run, evidence.assessment.summaries)));
}

void WriteAll(const std::filesystem::path& folder, double window_s) {
  Write(folder / "one",
        {{.name = "x5-01", .fault = Throttle, .window_s = window_s}},
        "release");
  Write(folder / "smoke", {{.hours = 1.0 / 60, .window_s = 1}}, "smoke");
  std::vector<Scenario> lab;
  for (uint32_t i = 1; i <= 20; ++i) {
    lab.push_back({.name = absl::StrCat("x5-", absl::Dec(i, absl::kZeroPad2)),
                   .seed = i,
                   .window_s = window_s});
  }
  lab[6].fault = Throttle;
  lab[11].fault = [](Conditions& now) {
    now.leaked_mib = 6 * now.hour;
    now.stalls = now.hour == 55 ? 1e-9 : 0;
    now.flipped = now.hour == 40;
    if (now.hour == 70) now.event = Event::AGENT_RESTARTED;
  };
  Write(folder / "twenty", lab, "release");
  const std::string hostile =
      "\"'></title></style></svg><script>document.title='owned'</script><img "
      "src=x>{{ 1 + 1 }}|*猫" +
      std::string(90, 'W');
  lab = {lab[6], lab[11], lab[0]};
  for (Scenario& scenario : lab) scenario.name += hostile;
  Write(folder / "hostile", lab, "release", hostile);
  CHECK_OK(
      CompareReports(folder / "hostile", folder / "one", folder / "compared"));
  WriteDashboard(folder, ReadEvidence(folder / "hostile").value());
}

}  // namespace
}  // namespace kiln::farm

int main(int argc, char** argv) {
  std::filesystem::path directory;
  double window_seconds = 300;
  kiln::Parameters parameters;
  parameters.Add("directory", &directory, "Gets the reports").Required();
  parameters.Add("window", &window_seconds, "The seconds in each window");
  return kiln::RunMain({.name = "simulate_reports",
                        .summary = "Writes reports on simulated evidence.",
                        .parameters = &parameters},
                       argc, argv, [&] {
                         kiln::farm::WriteAll(directory, window_seconds);
                         return absl::OkStatus();
                       });
}
