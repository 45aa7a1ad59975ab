#ifndef KILN_FARM_MUTATION_RANDOM_H_
#define KILN_FARM_MUTATION_RANDOM_H_

#include <cmath>
#include <cstdint>
#include <random>

namespace kiln::mutation {

// A seeded source of the distributions that the suite draws from.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // From `low` to `high`, both included.
  int DrawInt(int low, int high) {
    return std::uniform_int_distribution(low, high)(engine_);
  }
  float DrawUniform(float low, float high) {
    return std::uniform_real_distribution(low, high)(engine_);
  }
  float DrawLogUniform(float low, float high) {
    return std::exp(DrawUniform(std::log(low), std::log(high)));
  }
  float DrawNormal(float deviation) { return deviation * normal_(engine_); }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<float> normal_;
};

}  // namespace kiln::mutation

#endif  // KILN_FARM_MUTATION_RANDOM_H_
