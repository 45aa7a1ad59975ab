#ifndef KILN_FARM_QUALIFICATION_GOLDEN_SELECTION_H_
#define KILN_FARM_QUALIFICATION_GOLDEN_SELECTION_H_

#include <cstddef>
#include <vector>

#include "verify/accuracy/predictions.h"

namespace kiln::farm {

// Chooses up to `count` of `image_indices` as golden frames, best first. A
// decoded check sees only what a frame detects, so each choice adds the most
// classes that `reference` finds confidently and that earlier choices lack.
std::vector<int> SelectGoldenImages(const Predictions& reference,
                                    std::vector<int> image_indices,
                                    size_t count);

}  // namespace kiln::farm

#endif  // KILN_FARM_QUALIFICATION_GOLDEN_SELECTION_H_
