#ifndef KILN_FARM_REPORT_ARTIFACT_H_
#define KILN_FARM_REPORT_ARTIFACT_H_

#include "farm/protocol/run.pb.h"
#include "runtime/format/metadata.pb.h"

namespace kiln::farm {

// Whether only a board can run it, and so measure its accuracy.
bool NeedsPlugin(const Artifact& artifact);

// Whether it is a vendor's file, and not a .kiln file.
bool IsOpaque(const Artifact& artifact);

// Sets the preprocessing, the decoder, and the calibration and tuning sets
// except for their names.
void DescribeContract(const format::Metadata& metadata, Artifact& artifact);

}  // namespace kiln::farm

#endif  // KILN_FARM_REPORT_ARTIFACT_H_
