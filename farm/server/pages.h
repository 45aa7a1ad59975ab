#ifndef KILN_FARM_SERVER_PAGES_H_
#define KILN_FARM_SERVER_PAGES_H_

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "farm/store/lab_store.h"

// The read-only pages of `kiln farm serve`. To add one, add a Route in
// pages.cc.
namespace kiln::farm {

// What a page may look at.
struct LabView {
  // ReadState has the boards with their latest readings, the queue and the
  // schedules; ReadClosedJobs has the past. For each Slot of a job, running or
  // not, ReadSoak and records() take its `soak_id`.
  const LabStore& store;
  // The folder with a finished job's report and evidence, as `kiln qualify -o`
  // writes it. It is made if this controller lacks it.
  std::function<absl::StatusOr<std::filesystem::path>(std::string_view job)>
      report_folder;
};

struct Page {
  std::string content_type;
  std::string body;
};

struct Route {
  // A regular expression for the whole path of a GET.
  std::string pattern;
  // Gets the pattern's groups, on any thread. NotFound and InvalidArgument are
  // a 404, and any other error a 503.
  absl::StatusOr<Page> (*make)(const LabView& lab,
                               std::span<const std::string> groups);
};

std::vector<Route> Routes();

}  // namespace kiln::farm

#endif  // KILN_FARM_SERVER_PAGES_H_
