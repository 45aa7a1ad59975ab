#ifndef KILN_FARM_QUALIFICATION_REQUEST_H_
#define KILN_FARM_QUALIFICATION_REQUEST_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "farm/qualification/warning_log.h"
#include "verify/calibration/compile_model.h"
#include "verify/datasets/dataset.h"

namespace kiln::farm {

// How to soak; see docs/soaking.md. Zero or empty disables each.
struct SoakSettings {
  int GetEvaluationImageCount() const {
    return evaluation_image_count.value_or(500);
  }

  double fps = 0;
  // Empty chooses by the duration.
  std::string warmup;
  // Such as "steady:50m,cpu:5m,memory:4m,reload:1m".
  std::string phases;
  // .kiln files to run at the same time.
  std::vector<std::filesystem::path> companions;
  // Such as "4-7" or "0,2".
  std::string cpus;
  double governor_celsius = 0;
  double abort_celsius = 0;
  // Sensor names, separated by commas.
  std::string excluded_sensors;
  // How many images the board scores.
  std::optional<int> evaluation_image_count;
  // Without that count, Kiln's own runner gets fewer images than the default if
  // they would decode to more than this.
  int64_t max_evaluation_bytes = int64_t{2} << 30;
  std::string evaluation_interval = "1h";
  int max_crashes = 0;
  // For a runner other than Kiln's. Without it, only decoded results are
  // checked.
  std::optional<double> tolerance;
};

// Which lab, and which of its boards.
struct LabSettings {
  // HOST:PORT.
  std::string address;
  // Holds the user's certificates. Empty is the default directory.
  std::filesystem::path directory;
  // Tags, separated by commas.
  std::string boards;
  int board_count = 1;
  int priority = 0;
  // The id of a finished job of the lab, or "last-pass" for a schedule.
  std::string baseline_job;
  // The pending lab.yaml schedule that the job is submitted for.
  std::string schedule;
};

struct QualificationRequest {
  // Shows a warning, and records it for the report.
  void Notify(std::string_view message) const {
    warnings->Add(message);
    NotifyStatus(message);
  }

  // Shows a message that says nothing about the model, the data or the boards
  // that the report lacks, such as how to resume.
  void NotifyStatus(std::string_view message) const {
    if (note) note(message);
  }

  // Whether the vendor's simulator replaces the NPU. With a lab, the toolchain
  // only compiles.
  bool SimulatesNpu() const {
    return !compile.model.toolchain.empty() && lab.address.empty();
  }

  // Copies share `warnings`, so each qualification starts by taking this one.
  QualificationRequest CloneWithOwnWarningLog() const {
    QualificationRequest clone = *this;
    clone.warnings = std::make_shared<WarningLog>();
    for (const std::string& warning : warnings->GetWarnings())
      clone.warnings->Add(warning);
    return clone;
  }

  // The source model and how to compile it. The threads and the progress in its
  // options serve every step.
  CompileRequest compile;
  // A file built from the source, to qualify instead of compiling: a .kiln
  // file, or whatever `runner` takes.
  std::filesystem::path artifact;
  std::string runner = "kiln";
  // Whether the model is a .kiln file whose subgraphs `runner` computes. A
  // qualification sets both from such an artifact, or from --toolchain.
  bool is_delegated = false;
  // The labelled set, and what the host matches objects by.
  std::filesystem::path data;
  Geometry geometry = Geometry::kBoxes;
  // Required for a new job.
  std::optional<absl::Duration> duration;
  // A YAML file, "smoke" or "release". Empty chooses by the duration.
  std::string policy;
  SoakSettings soak;
  LabSettings lab;
  // Gets report.html, report.json, junit.xml and evidence/.
  std::filesystem::path output_directory;
  // Receives messages for the user, through Notify and NotifyStatus only. May
  // be empty.
  std::function<void(std::string_view)> note;
  // What the report calls the release. Either may be empty.
  std::string release_name;
  std::string release_version;
  // Never null.
  std::shared_ptr<WarningLog> warnings = std::make_shared<WarningLog>();
};

}  // namespace kiln::farm

#endif  // KILN_FARM_QUALIFICATION_REQUEST_H_
