#ifndef KILN_VISION_IO_DRAW_H_
#define KILN_VISION_IO_DRAW_H_

#include "runtime/format/metadata.pb.h"
#include "vision/core/image.h"
#include "vision/core/results.h"

namespace kiln {

// A copy of the picture with boxes, masks, keypoints, class names and scores on
// it. The font has only ASCII, so other names are shown by number.
Image DrawResults(const ImageView& picture, const Results& results,
                  const format::Metadata& metadata);

}  // namespace kiln

#endif  // KILN_VISION_IO_DRAW_H_
