#ifndef KILN_FARM_SERVER_METRICS_H_
#define KILN_FARM_SERVER_METRICS_H_

#include <string>

#include "absl/status/statusor.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

// The whole lab, in Prometheus's text format.
absl::StatusOr<std::string> Metrics(const LabStore& store);

}  // namespace kiln::farm

#endif  // KILN_FARM_SERVER_METRICS_H_
