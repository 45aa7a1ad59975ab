#ifndef KILN_RUNTIME_KERNELS_TILE_LOOP_H_
#define KILN_RUNTIME_KERNELS_TILE_LOOP_H_

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/kernels/step.h"
#include "runtime/kernels/tile.h"

namespace kiln {

// All or part of a value, as a loop sees it. Axes of size 1 broadcast.
struct Region {
  ValueId id = -1;
  DType type = DType::kFloat32;
  Shape shape;
  Shape strides;
  // In elements from the value's first.
  int64_t offset = 0;
};

Region WholeValue(const Site& site, ValueId id);

// Cuts the index space of several regions into matching tiles.
class TileLoop {
 public:
  // For elementwise work: any two axes, chosen to suit the regions' layouts.
  // The last region is the output and has the whole shape.
  static TileLoop Free(std::span<const Region> regions);
  // The rows are all of `axis` of the first region.
  static TileLoop Along(std::span<const Region> regions, int axis);
  // One tile for each matrix of the last region. The caller sets the sizes.
  static TileLoop Matrices(std::span<const Region> regions);

  int64_t count() const { return count_; }
  int max_rows() const { return tile_rows_; }
  int max_cols() const { return tile_cols_; }

  // Fills one tile for each region.
  void Locate(const Frame& frame, int64_t task, Tile* tiles) const;

 private:
  struct Axis {
    int64_t size = 1;
    // For each region: the stride in elements, and in channels.
    std::vector<int64_t> strides;
    std::vector<int> channel_steps;
  };

  TileLoop(std::span<const Region> regions, const Shape& shape);
  Axis Take(int position);
  void SortAndMerge(int by_region);
  void SetTile(int64_t rows, int64_t cols);

  std::vector<Region> regions_;
  // Innermost last.
  std::vector<Axis> outer_;
  Axis row_;
  Axis col_;
  int tile_rows_ = 1;
  int tile_cols_ = 1;
  int64_t count_ = 0;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_KERNELS_TILE_LOOP_H_
