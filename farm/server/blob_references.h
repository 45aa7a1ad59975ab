#ifndef KILN_FARM_SERVER_BLOB_REFERENCES_H_
#define KILN_FARM_SERVER_BLOB_REFERENCES_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "farm/store/lab_store.h"

namespace kiln::farm {

// The hashes of all blobs that running an order or reporting on it may read.
// Those that only a missing or damaged blob names are left out.
absl::StatusOr<std::set<std::string>> FindReferencedBlobs(const LabStore& store,
                                                          const Order& order);

}  // namespace kiln::farm

#endif  // KILN_FARM_SERVER_BLOB_REFERENCES_H_
