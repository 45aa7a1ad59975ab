#include "farm/report/report.h"

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/testing.h"
#include "farm/analysis/simulation.h"
#include "farm/report/collect.h"
#include "farm/report/evidence.h"
#include "farm/report/seal.h"
#include "google/protobuf/text_format.h"
#include "nlohmann/json.hpp"
#include "openssl/pem.h"

namespace kiln::farm {
namespace {

using nlohmann::json;
using std::filesystem::path;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// A board that overheats in hour 30, and gives one wrong output in hour 40.
Outcome WriteFailure(const path& folder, const std::string& name = "name") {
  const auto fault = [](Conditions& now) {
    if (now.hour >= 30)
      now = {.hour = now.hour, .latency_ms = 40, .celsius = 96, .throttle = 2};
    now.flipped = now.hour == 40;
  };
  Run run =
      SimulateRun(folder / kDatabaseFile, {{.fault = fault, .window_s = 900}});
  run.mutable_accuracy()->mutable_classes(0)->set_name(name);
  run.mutable_artifact()->set_name(name);
  (*run.mutable_artifact()->mutable_options())[name] = name;
  run.mutable_accuracy()->set_data_name(name);
  run.mutable_release()->set_name(name);
  run.mutable_dataset()->set_split(name);
  run.add_warnings(name);
  Board& board = *run.mutable_soaks(0)->mutable_board();
  board.set_name(name);
  board.set_simulated(true);
  board.mutable_sensors(0)->set_name(name);
  CHECK_OK(WriteEvidence(folder, run, Must(ChoosePolicy("release")), "model"));
  return Must(WriteReport(folder));
}

// Edits a file as someone would who also mends SHA256SUMS.
void Forge(const path& file, std::string_view from, std::string_view to) {
  const std::string before = Must(ReadFile(file));
  const std::string after = absl::StrReplaceAll(before, {{from, to}});
  CHECK_OK(WriteFile(file, after));
  const path seal = TestFolder() / "SHA256SUMS";
  CHECK_OK(
      WriteFile(seal, absl::StrReplaceAll(Must(ReadFile(seal)),
                                          {{Sha256(before), Sha256(after)}})));
}

TEST(Report, IsAFunctionOfTheEvidence) {
  const Outcome outcome = WriteFailure(TestFolder());
  EXPECT_EQ(outcome.verdict, Verdict::kFail);
  EXPECT_EQ(Must(CheckReport(TestFolder() / "")).json, outcome.json);
  EXPECT_THAT(Must(ReadFile(TestFolder() / "report.html")),
              testing::AllOf(HasSubstr("<h1>FAIL <span>name</span></h1>"),
                             HasSubstr(", at 40 h 1 min and 9"),
                             HasSubstr("Simulated evidence")));
  EXPECT_THAT(Must(ReadFile(TestFolder() / "junit.xml")),
              HasSubstr("<failure type=\"FAIL\" message=\"Frame "));
  EXPECT_THAT(Must(ReadFile(TestFolder() / "report.md")),
              testing::AllOf(HasSubstr("# FAIL: name"),
                             HasSubstr("Simulated evidence")));
  const path copy = TestFolder() / "copy";
  create_directory(copy);
  std::filesystem::copy(TestFolder() / "evidence", copy / "evidence");
  ASSERT_THAT(WriteReport(copy), IsOk());
  EXPECT_EQ(Must(ReadFile(copy / "SHA256SUMS")),
            Must(ReadFile(TestFolder() / "SHA256SUMS")));
}

TEST(Report, NamesAnyChangedByte) {
  WriteFailure(TestFolder());
  for (const char* name :
       {"evidence/soak.db", "evidence/run.json", "evidence/policy.yaml",
        "evidence/model.kiln", "report.html", "report.json", "report.md",
        "junit.xml"}) {
    const std::string bytes = Must(ReadFile(TestFolder() / name));
    std::string changed = bytes;
    changed[bytes.size() / 2] ^= 1;
    ASSERT_THAT(WriteFile(TestFolder() / name, changed), IsOk());
    EXPECT_THAT(CheckReport(TestFolder()), FailsWith(name));
    remove(TestFolder() / name);
    EXPECT_THAT(CheckReport(TestFolder()), Not(IsOk()));
    ASSERT_THAT(WriteFile(TestFolder() / name, bytes), IsOk());
  }
  EXPECT_THAT(CheckReport(TestFolder()), IsOk());
  Forge(TestFolder() / "report.json", "FAIL", "PASS");
  EXPECT_THAT(CheckReport(TestFolder()), FailsWith("which gives FAIL"));
  Forge(TestFolder() / "evidence/run.json", "\"format_version\": 3",
        "\"format_version\": 4");
  EXPECT_THAT(CheckReport(TestFolder()), FailsWith("newer Kiln"));
}

TEST(Report, ChecksWhatTheFirstReleaseWrote) {
  const Outcome outcome = Must(CheckReport("farm/report/testdata/version1"));
  EXPECT_EQ(outcome.verdict, Verdict::kPass) << outcome.text;
}

TEST(Report, KeepsNamesAsText) {
  WriteFailure(TestFolder(), "\"'><script>&{{ 1 + 1 }}");
  for (const char* name : {"report.html", "junit.xml"}) {
    const std::string page = Must(ReadFile(TestFolder() / name));
    EXPECT_THAT(page, Not(HasSubstr("<script")));
    EXPECT_THAT(page, HasSubstr("&quot;&apos;&gt;&lt;script&gt;&amp;{{ 1 + 1"));
  }
  EXPECT_THAT(Must(ReadFile(TestFolder() / "report.md")),
              HasSubstr(R"(\>\<script\>\&\{\{)"));
  WriteFailure(TestFolder(), "bell\a");
  EXPECT_THAT(Must(ReadFile(TestFolder() / "junit.xml")), Not(HasSubstr("\a")));
}

TEST(Report, WithABaselineIsStillAFunctionOfItsEvidence) {
  const auto write = [](const char* name, double latency_ms) {
    path folder = TestFolder() / name;
    const auto speed = [=](Conditions& now) { now.latency_ms = latency_ms; };
    CHECK_OK(WriteEvidence(
        folder,
        SimulateRun(folder / kDatabaseFile, {{.fault = speed, .hours = 1}}),
        Must(ChoosePolicy("smoke")), name));
    CHECK(Must(WriteReport(folder)).verdict == Verdict::kPass);
    return folder;
  };
  const path old = write("old", 20);
  const path slower = write("new", 25);
  EXPECT_EQ(Must(CompareReports(old, slower, TestFolder() / "back")).verdict,
            Verdict::kPass);
  EXPECT_THAT(Must(CompareReports(slower, old, slower)).text,
              HasSubstr("Rise in median latency since the baseline was 2"));
  remove_all(old);
  EXPECT_EQ(Must(CheckReport(slower)).verdict, Verdict::kFail);
  EXPECT_EQ(Must(CheckReport(slower / "earlier-1")).verdict, Verdict::kPass);
}

// Writes NAME.pem and NAME.pub.
void MakeKeys(const std::string& name) {
  EVP_PKEY* key = EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519");
  BIO* secret = BIO_new_file((TestFolder() / (name + ".pem")).c_str(), "w");
  BIO* open = BIO_new_file((TestFolder() / (name + ".pub")).c_str(), "w");
  PEM_write_bio_PrivateKey(secret, key, nullptr, nullptr, 0, nullptr, nullptr);
  PEM_write_bio_PUBKEY(open, key);
  BIO_free(secret);
  BIO_free(open);
  EVP_PKEY_free(key);
}

TEST(Report, ASignatureCatchesWhatMendedHashesHide) {
  const path folder = TestFolder();
  WriteFailure(folder);
  MakeKeys("a");
  MakeKeys("b");
  EXPECT_THAT(CheckSignature(folder, folder / "a.pub"),
              FailsWith("not signed"));
  EXPECT_THAT(Sign(folder, folder / "a.pub"), FailsWith("private key"));
  ASSERT_THAT(Sign(folder, folder / "a.pem"), IsOk());
  EXPECT_THAT(Sign(folder, folder / "b.pem"), FailsWith("another signature"));
  EXPECT_THAT(CheckSignature(folder, folder / "a.pub"), IsOk());
  EXPECT_THAT(CheckSignature(folder, folder / "b.pub"),
              FailsWith("not the signature"));
  Forge(folder / "report.html", "FAIL", "PASS");
  EXPECT_THAT(CheckSeal(folder), IsOk());
  EXPECT_THAT(CheckSignature(folder, folder / "a.pub"),
              FailsWith("not the signature"));
}

TEST(ReportDirectory, KeepsEarlierReportsAndAdmitsOneRun) {
  const path folder = TestFolder() / "out";
  for (const std::string name : {"first", "second", "third"}) {
    const auto output = Must(LockReportDirectory(folder));
    EXPECT_THAT(LockReportDirectory(folder), FailsWith("another run"));
    StagingDirectory staging = Must(StageReport(*output));
    WriteFailure(staging.path(), name);
    EXPECT_EQ(Must(PublishReport(staging)).empty(), name == "first");
  }
  EXPECT_THAT(Must(CheckReport(folder / "earlier-1")).json,
              HasSubstr("\"first\""));
  EXPECT_THAT(Must(CheckReport(folder)).json, HasSubstr("\"third\""));
  EXPECT_FALSE(exists(folder / "unfinished-1"));
}

// Written by Kiln 0.3.0, which judged by edition 1.
path GetStoredReport(const char* name) {
  return path("farm/report/testdata/version2") / name;
}

path CopyToTestDirectory(const path& report) {
  std::filesystem::copy(report, TestFolder(),
                        std::filesystem::copy_options::recursive);
  return TestFolder();
}

json FindById(const json& list, std::string_view id) {
  for (const json& entry : list) {
    if (entry["id"] == id) return entry;
  }
  return nullptr;
}

TEST(StoredReport, KeepsVerdictThatCurrentRulesShare) {
  const Outcome outcome = Must(CheckReport(GetStoredReport("healthy")));
  EXPECT_EQ(outcome.verdict, Verdict::kPass);
  EXPECT_THAT(outcome.text, HasSubstr("edition 2, agree"));
  const json report = json::parse(outcome.json);
  EXPECT_EQ(report["rules"]["edition"], 1);
  EXPECT_EQ(report["rules"]["current"]["differs"], false);
  EXPECT_TRUE(report["warnings"].is_null());
  EXPECT_THAT(FindById(report["setup"], "preprocessing").dump(),
              HasSubstr("--color rgb"));
  EXPECT_TRUE(FindById(report["setup"], "split")["text"].is_null());
}

// It was asked for --fps 10000, and reached under a tenth of that.
TEST(StoredReport, KeepsWrongPassAndNamesCurrentCause) {
  const path directory = GetStoredReport("missed_rate");
  EXPECT_THAT(CheckSignature(directory, GetStoredReport("release.pub")),
              IsOk());
  const Outcome outcome = Must(CheckReport(directory));
  EXPECT_EQ(outcome.verdict, Verdict::kPass);
  const json current = json::parse(outcome.json)["rules"]["current"];
  EXPECT_EQ(current["verdict"], "FAIL");
  EXPECT_EQ(current["differs"], true);
  EXPECT_EQ(FindById(current["changed_gates"], "stated_fps")["verdict"],
            "FAIL");
  EXPECT_THAT(outcome.text, HasSubstr("would give FAIL: " +
                                      current["cause"].get<std::string>()));
}

TEST(StoredReport, KeepsEveryKeyAndValueOfItsJson) {
  for (const char* name : {"healthy", "missed_rate", "compared"}) {
    const path directory = GetStoredReport(name);
    const json stored = json::parse(Must(ReadFile(directory / "report.json")));
    const json recomputed = json::parse(Must(CheckReport(directory)).json);
    for (const json& difference : json::diff(stored, recomputed)) {
      // A cause's wording may differ between releases.
      EXPECT_TRUE(difference["op"] == "add" ||
                  (difference["op"] == "replace" &&
                   difference["path"].get<std::string>().ends_with("/cause")))
          << name << ": " << difference;
    }
  }
}

TEST(StoredReport, OpensVersion1Baseline) {
  const Outcome outcome = Must(CheckReport(GetStoredReport("compared")));
  EXPECT_EQ(outcome.verdict, Verdict::kInconclusive);
  EXPECT_THAT(json::parse(outcome.json)["baseline"]["not_compared"].dump(),
              AllOf(HasSubstr("Board facts"), HasSubstr("Scores")));
}

TEST(StoredReport, RewritingKeepsEditionAndShowsReplacedVerdict) {
  const path output = TestFolder() / "rewritten";
  const json wrong_pass =
      json::parse(Must(CompareReports(GetStoredReport("missed_rate"),
                                      GetStoredReport("healthy"), output))
                      .json);
  EXPECT_EQ(wrong_pass["rules"]["edition"], 1);
  EXPECT_TRUE(FindById(wrong_pass["gates"], "stated_fps").is_null());
  EXPECT_EQ(FindById(wrong_pass["gates"], "baseline_accuracy")["verdict"],
            "PASS");
  for (const char* page : {"report.html", "report.md"}) {
    EXPECT_THAT(Must(ReadFile(output / page)),
                AllOf(HasSubstr("would give FAIL"),
                      HasSubstr("this report said PASS")));
  }
  EXPECT_EQ(json::parse(Must(CheckReport(output)).json), wrong_pass);

  // A more convenient baseline replaces the first one, twice.
  for (const path& input : {GetStoredReport("compared"), output}) {
    const Outcome outcome =
        Must(CompareReports(input, GetStoredReport("healthy"), output));
    EXPECT_EQ(outcome.verdict, Verdict::kPass);
    EXPECT_THAT(outcome.text, HasSubstr("this report said INCONCLUSIVE: "));
  }
}

TEST(StoredReport, RewritingRefusesForgedVerdict) {
  const path directory = CopyToTestDirectory(GetStoredReport("compared"));
  Forge(directory / "report.json", "INCONCLUSIVE", "PASS");
  EXPECT_THAT(CompareReports(directory, GetStoredReport("healthy"), directory),
              FailsWith("which gives INCONCLUSIVE"));
}

TEST(StoredReport, CannotClaimCurrentEdition) {
  const path directory = CopyToTestDirectory(GetStoredReport("missed_rate"));
  Forge(directory / "report.json",
        "\"job\":", R"("rules": {"edition": 2}, "job":)");
  EXPECT_THAT(CheckReport(directory), FailsWith("under edition 1"));
}

TEST(Report, RefusesLoweredFormatVersion) {
  WriteFailure(TestFolder());
  Forge(TestFolder() / "evidence/run.json", "\"format_version\": 3",
        "\"format_version\": 2");
  EXPECT_THAT(CheckReport(TestFolder()), FailsWith("fields of version 3"));
}

// A one-hour run that has every fact of run.json version 3.
path WriteDescribedReport(const char* name, const std::string& policy,
                          const std::function<void(farm::Run&)>& edit) {
  path directory = TestFolder() / name;
  Run run = SimulateRun(directory / kDatabaseFile, {{.hours = 1}});
  Run description;
  CHECK(google::protobuf::TextFormat::ParseFromString(
      R"pb(
        release { name: "camera" version: "1" }
        warnings: "The calibration set is dark"
        artifact {
          options { key: "precision" value: "int8" }
          preprocess {
            width: 640
            height: 384
            color: RGB
            resize: LETTERBOX
            mean: 0
            std: 255
          }
          decoder {
            classes: 2
            yolo {}
            suppression { score_threshold: 0.25 }
          }
          calibration { name: "streets" image_count: 64 sha256: "c1" }
        }
        dataset {
          split: "holdout"
          image_count: 500
          class_pairing: "index"
          class_pairs { model_class: "person" dataset_class: "pedestrian" }
          class_pairs { model_class: "car" }
        }
        accuracy {
          details {
            at_threshold {
              threshold: 0.25
              precision { reference: 0.8 candidate: 0.79 drop_high: 0.02 }
              recall { reference: 0.6 candidate: 0.6 }
              mean_score { reference: 0.7 candidate: 0.7 }
            }
          }
        })pb",
      &description));
  run.MergeFrom(description);
  edit(run);
  CHECK_OK(WriteEvidence(directory, run, Must(ParsePolicy(policy)), name));
  CHECK_OK(WriteReport(directory));
  return directory;
}

TEST(Report, EveryFormatShowsWhatWasTested) {
  const path directory =
      WriteDescribedReport("run", "name: a", [](farm::Run&) {});
  for (const char* page : {"report.html", "report.md", "report.json"}) {
    for (const char* text :
         {"camera 1", "The calibration set is dark", "640 wide, 384 high",
          "--color rgb --mean 0 --std 255 --resize letterbox",
          "yolo, 2 classes", "score threshold 0.25", "64 images in streets",
          "holdout", "by index", "person as pedestrian",
          "not in the set: car"}) {
      EXPECT_THAT(Must(ReadFile(directory / page)), HasSubstr(text)) << page;
    }
  }
  EXPECT_THAT(
      Must(ReadFile(directory / "report.md")),
      HasSubstr(
          "| Precision at score ≥ 0.25 | 80.00 | 79.00 | 1.25% (0 to 2.5%) |"));
  const json report = json::parse(Must(CheckReport(directory)).json);
  EXPECT_EQ(report["accuracy"]["at_threshold"]["precision"]["compiled"], 0.79);
  EXPECT_EQ(report["boards"][0]["score"]["first"], 0.398);
  EXPECT_EQ(report["boards"][0]["score"]["images"],
            report["boards"][0]["evaluations"][0]["images"]);
  EXPECT_TRUE(report["notices"].empty());
}

TEST(Report, ListsExactlyWhatChangedSinceBaseline) {
  const path baseline =
      WriteDescribedReport("old", "min_fps: 1", [](farm::Run&) {});
  const auto list_changes = [&](const std::string& policy,
                                const std::function<void(farm::Run&)>& edit) {
    const json report = json::parse(
        Must(CompareReports(WriteDescribedReport("new", policy, edit), baseline,
                            TestFolder() / "compared"))
            .json);
    for (const json& gate : report["gates"]) {
      if (!gate["id"].get<std::string>().starts_with("baseline")) continue;
      EXPECT_THAT(gate["value_text"].get<std::string>(), Not(HasSubstr("(")));
    }
    std::vector<std::string> ids;
    for (const json& change : report["baseline"]["changes"])
      ids.push_back(change["id"]);
    return ids;
  };
  EXPECT_THAT(list_changes("# A comment.\nmin_fps: 1\n", [](farm::Run&) {}),
              testing::ElementsAre("model"));
  EXPECT_THAT(
      list_changes(
          "min_fps: 2",
          [](farm::Run& run) {
            Artifact& artifact = *run.mutable_artifact();
            run.mutable_release()->set_version("2");
            (*artifact.mutable_options())["precision"] = "int16";
            artifact.set_source_sha256("5");
            artifact.mutable_preprocess()->set_color(format::Preprocess::BGR);
            artifact.mutable_calibration()->set_sha256("c2");
            run.mutable_accuracy()->set_data_sha256("d");
            run.mutable_dataset()->mutable_class_pairs(1)->set_model_class(
                "bus");
            (*run.mutable_soaks(0)
                  ->mutable_board()
                  ->mutable_facts())["kernel"] = "7.1";
          }),
      testing::ElementsAre("release", "model", "options", "source",
                           "preprocessing", "calibration_set", "data",
                           "class_pairing", "policy_limits", "classes",
                           "board_kernel"));
  EXPECT_THAT(Must(ReadFile(TestFolder() / "compared/report.md")),
              AllOf(HasSubstr("| precision int8 | precision int16 |"),
                    HasSubstr("| Median latency | ")));
}

// Serves one finished job, whose boards are simulated.
class FinishedJobLab : public LabApi {
 public:
  FinishedJobLab(JobSpec spec, const std::vector<SimulatedSoak>& soaks) {
    *spec.mutable_soak() = soaks[0].soak.spec();
    spec.mutable_soak()->set_model_sha256(AddBlob("model"));
    spec.set_policy("name: test");
    job_.mutable_order()->set_spec_sha256(AddBlob(spec.SerializeAsString()));
    for (const SimulatedSoak& soak : soaks) {
      const std::string& id = soak.soak.spec().id();
      soaks_[id] = soak;
      job_.add_slots()->set_soak_id(id);
    }
  }

  Job& job() { return job_; }

  json Collect(const char* name, const CollectOptions& options = {}) {
    return json::parse(
        Must(CollectReport(*this, job_, TestFolder() / name, options)).json);
  }

  absl::StatusOr<Chunk> Download(const DownloadRequest& request) override {
    Chunk chunk;
    chunk.set_data(blobs_.at(request.sha256()));
    chunk.set_total_bytes(chunk.data().size());
    return chunk;
  }
  absl::StatusOr<ReadReply> Read(const ReadRequest& request) override {
    ReadReply reply;
    if (request.after() > 0) return reply;
    *reply.mutable_soak() = soaks_.at(request.soak_id()).soak;
    *reply.mutable_records() = soaks_.at(request.soak_id()).records;
    return reply;
  }
  MOCK_METHOD(absl::StatusOr<UploadReply>, Upload, (const Chunk&), (override));
  MOCK_METHOD(absl::Status, Submit, (const Job&), (override));
  MOCK_METHOD(absl::StatusOr<Job>, Cancel, (const JobName&), (override));
  MOCK_METHOD(absl::StatusOr<LabStatus>, GetStatus, (const JobName&),
              (override));
  MOCK_METHOD(absl::Status, SetSchedule, (const Schedule&), (override));
  MOCK_METHOD(absl::Status, SetQuarantine, (const Quarantine&), (override));
  MOCK_METHOD(absl::StatusOr<TraceReply>, Trace, (const TraceRequest&),
              (override));

 private:
  std::string AddBlob(const std::string& bytes) {
    return blobs_.emplace(Sha256(bytes), bytes).first->first;
  }

  Job job_;
  std::map<std::string, std::string> blobs_;
  std::map<std::string, SimulatedSoak> soaks_;
};

TEST(CollectReport, JobOfEarlierKilnCannotPass) {
  JobSpec spec;
  *spec.mutable_run() = SimulatedRun();
  spec.mutable_run()->set_format_version(0);
  const json legacy =
      FinishedJobLab(spec, {Simulate({.hours = 1})}).Collect("legacy");
  EXPECT_EQ(legacy["verdict"], "INCONCLUSIVE");
  EXPECT_EQ(legacy["rules"]["edition"], 2);
  EXPECT_THAT(legacy["cause"].get<std::string>(), HasSubstr("earlier Kiln"));
  const auto flip = [](Conditions& now) { now.flipped = true; };
  EXPECT_EQ(FinishedJobLab(spec, {Simulate({.fault = flip, .hours = 1})})
                .Collect("broken")["verdict"],
            "FAIL");

  spec.mutable_run()->set_format_version(kRunFormatVersion);
  spec.mutable_run()->add_warnings("submitted");
  const json current =
      FinishedJobLab(spec, {Simulate({.hours = 1})})
          .Collect("current",
                   {.baseline = Must(ReadBaseline(TestFolder() / "legacy")),
                    .warnings = {"submitted", "waiting"}});
  EXPECT_EQ(current["verdict"], "PASS") << current["cause"];
  EXPECT_EQ(current["warnings"], json({"submitted", "waiting"}));
  EXPECT_EQ(FindById(current["gates"], "baseline_median")["verdict"], "PASS");
}

TEST(CollectReport, JobKeepsVerdictOfEarlierController) {
  JobSpec spec;
  *spec.mutable_run() = SimulatedRun();
  spec.mutable_run()->set_format_version(0);
  FinishedJobLab lab(spec, {Simulate({.hours = 1})});
  lab.job().set_verdict("PASS");
  const json earlier = lab.Collect("earlier", {.warnings = {"waiting"}});
  EXPECT_EQ(earlier["verdict"], "PASS");
  EXPECT_EQ(earlier["rules"]["edition"], 1);
  lab.job().set_ended("2030-01-01T01:00:00Z");
  EXPECT_EQ(lab.Collect("current")["verdict"], "INCONCLUSIVE");
}

TEST(CollectReport, OpaqueArtifactTakesAccuracyOfWorstBoard) {
  const auto simulate = [](const char* name, double score, double recall) {
    SimulatedSoak soak = Simulate({.name = name, .hours = 1});
    for (Record& record : soak.records) {
      if (!record.has_evaluation()) continue;
      Accuracy& accuracy = *record.mutable_evaluation()->mutable_accuracy();
      accuracy = SimulatedRun().accuracy();
      accuracy.set_compiled(score);
      PairedScore& pair =
          *accuracy.mutable_details()->mutable_at_threshold()->mutable_recall();
      pair.set_reference(0.8);
      pair.set_candidate(recall);
      pair.set_drop_low(0.8 - recall);
      pair.set_drop_high(0.8 - recall);
    }
    return soak;
  };
  JobSpec spec;
  farm::Run& run = *spec.mutable_run();
  run.set_format_version(kRunFormatVersion);
  run.mutable_artifact()->set_runner("onnxruntime");
  run.mutable_accuracy()->set_data_name("from the host");
  const json lowest = FinishedJobLab(spec, {simulate("a", 0.399, 0.8),
                                            simulate("b", 0.398, 0.8)})
                          .Collect("lowest")["accuracy"];
  EXPECT_EQ(lowest["measured_on"], "b");
  EXPECT_EQ(lowest["data"], "from the host");
  // The board with the higher score detects nothing at the threshold.
  const json failed =
      FinishedJobLab(spec, {simulate("a", 0.399, 0), simulate("b", 0.398, 0.8)})
          .Collect("failed");
  EXPECT_EQ(failed["accuracy"]["measured_on"], "a");
  EXPECT_EQ(failed["verdict"], "FAIL");
}

}  // namespace
}  // namespace kiln::farm
