#include "farm/report/evidence.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/sha256.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "farm/analysis/baseline.h"
#include "farm/protocol/json.h"
#include "farm/protocol/text.h"
#include "farm/report/artifact.h"
#include "farm/store/store.h"
#include "google/protobuf/json/json.h"
#include "runtime/format/file.h"

namespace kiln::farm {
namespace {

constexpr char kBaselineFile[] = "evidence/baseline.json";
constexpr char kRunFile[] = "evidence/run.json";
constexpr char kPolicyFile[] = "evidence/policy.yaml";

const char* ModelFile(const Run& run) {
  return IsOpaque(run.artifact()) ? "evidence/model.bin"
                                  : "evidence/model.kiln";
}

template <typename Message>
absl::StatusOr<Message> ReadVersioned(const std::filesystem::path& file,
                                      int newest) {
  KILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(file, 64 << 20));
  Message message;
  const absl::Status parsed = FromJson(text, message);
  KILN_REQUIRE(parsed.ok(), file.string(), ": ", Printable(parsed.message()));
  KILN_REQUIRE(message.format_version() > 0, file.string(),
               ": is not Kiln's evidence");
  KILN_REQUIRE(message.format_version() <= newest, file.string(),
               ": has format version ", message.format_version(),
               " and this Kiln reads up to ", newest, "; use a newer Kiln");
  return message;
}

absl::Status WriteJson(const std::filesystem::path& file,
                       const google::protobuf::Message& message) {
  std::string text;
  KILN_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      message, &text,
      {.add_whitespace = true, .preserve_proto_field_names = true}));
  return WriteFile(file, text);
}

absl::StatusOr<std::vector<SoakSummary>> SummarizeAll(
    const Run& run, const std::filesystem::path& database) {
  std::vector<SoakSummary> summaries(run.soaks_size());
  ThreadPool pool(std::min(AvailableCpus(), run.soaks_size()));
  KILN_RETURN_IF_ERROR(
      pool.RunChecked(run.soaks_size(), [&](int64_t i, int) -> absl::Status {
        KILN_ASSIGN_OR_RETURN(const Store store,
                              Store::OpenForReading(database));
        KILN_ASSIGN_OR_RETURN(
            summaries[i],
            About(database.string(), Summarize(run.soaks(i), store)));
        return absl::OkStatus();
      }));
  return summaries;
}

// Lowering format_version by hand must not select the earlier edition.
bool HasVersion3Fields(const Run& run) {
  const Accuracy& accuracy = run.accuracy();
  return run.has_release() || run.has_dataset() || !run.warnings().empty() ||
         run.legacy_submission() || run.artifact().has_preprocess() ||
         accuracy.has_details() || !accuracy.scored_images_sha256().empty();
}

// Before version 3, only the model's own file recorded its contract.
void RecoverContract(std::string_view model, Artifact& artifact) {
  if (artifact.has_preprocess() || IsOpaque(artifact)) return;
  const absl::StatusOr<format::File> file = ParseFile(model);
  if (file.ok() && file->models_size() == 1)
    DescribeContract(file->models(0).metadata(), artifact);
}

}  // namespace

Baseline DescribeAsBaseline(const Evidence& evidence) {
  Baseline baseline = MakeBaseline(evidence.run, evidence.assessment.summaries);
  baseline.set_verdict(VerdictName(evidence.assessment.verdict));
  baseline.set_policy_name(Printable(evidence.policy.name));
  for (std::string_view line : absl::StrSplit(evidence.policy.text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty() && !line.starts_with('#'))
      baseline.add_policy_lines(Printable(line));
  }
  return baseline;
}

absl::Status WriteEvidence(const std::filesystem::path& folder, Run run,
                           const Policy& policy, std::string_view model,
                           Rules rules) {
  run.set_format_version(rules == Rules::kEdition1 ? 2 : kRunFormatVersion);
  run.mutable_artifact()->set_sha256(Sha256(model));
  run.mutable_artifact()->set_bytes(model.size());
  KILN_RETURN_IF_ERROR(WriteJson(folder / kRunFile, run));
  KILN_RETURN_IF_ERROR(WriteFile(folder / kPolicyFile, policy.text));
  return WriteFile(folder / ModelFile(run), model);
}

absl::Status WriteBaseline(const std::filesystem::path& folder,
                           Baseline baseline) {
  baseline.set_format_version(kBaselineFormatVersion);
  return WriteJson(folder / kBaselineFile, baseline);
}

absl::StatusOr<SoakSummary> Summarize(const Soak& soak, const Store& store) {
  KILN_ASSIGN_OR_RETURN(const Store::Tail tail,
                        store.ReadTail(soak.spec().id()));
  Summarizer summarizer(soak, tail.time_us / 1e6);
  // A running soak may have gone on since its tail was read.
  KILN_RETURN_IF_ERROR(
      store.ForEach(soak.spec().id(), [&](const Record& record) {
        return record.sequence() > tail.sequence ? absl::OkStatus()
                                                 : summarizer.Add(record);
      }));
  return std::move(summarizer).Finish();
}

absl::StatusOr<Evidence> ReadEvidence(const std::filesystem::path& folder) {
  Evidence evidence;
  KILN_ASSIGN_OR_RETURN(
      evidence.run, ReadVersioned<Run>(folder / kRunFile, kRunFormatVersion));
  KILN_REQUIRE(!evidence.run.soaks().empty(), (folder / kRunFile).string(),
               ": names no board");
  evidence.rules = GetRulesOfRunFormat(evidence.run.format_version());
  KILN_REQUIRE(
      evidence.rules != Rules::kEdition1 || !HasVersion3Fields(evidence.run),
      (folder / kRunFile).string(), ": has format_version ",
      evidence.run.format_version(),
      " but fields of version 3, so it was edited");
  if (Exists(folder / kBaselineFile)) {
    KILN_ASSIGN_OR_RETURN(evidence.baseline,
                          ReadVersioned<Baseline>(folder / kBaselineFile,
                                                  kBaselineFormatVersion));
  }
  const std::filesystem::path model_file = folder / ModelFile(evidence.run);
  KILN_ASSIGN_OR_RETURN(const std::string model, ReadFile(model_file));
  KILN_REQUIRE(Sha256(model) == evidence.run.artifact().sha256(),
               model_file.string(), ": is not the model that was soaked");
  RecoverContract(model, *evidence.run.mutable_artifact());
  KILN_ASSIGN_OR_RETURN(evidence.policy,
                        ChoosePolicy((folder / kPolicyFile).string()));
  KILN_ASSIGN_OR_RETURN(std::vector<SoakSummary> summaries,
                        SummarizeAll(evidence.run, folder / kDatabaseFile));
  if (evidence.rules != Rules::kCurrent) {
    evidence.current_assessment =
        Assess(evidence.run, evidence.policy, summaries, evidence.baseline);
  }
  evidence.assessment =
      Assess(evidence.run, evidence.policy, std::move(summaries),
             evidence.baseline, evidence.rules);
  return evidence;
}

}  // namespace kiln::farm
