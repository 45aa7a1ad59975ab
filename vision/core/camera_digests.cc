// Prints a digest of the camera path's output for seeded frames and contracts.
// Every machine must print the same.

#include <algorithm>
#include <iostream>
#include <random>

#include "absl/crc/crc32c.h"
#include "absl/log/check.h"
#include "vision/core/preprocess.h"

int main() {
  using kiln::format::Preprocess;
  std::mt19937 random(1);
  const auto pick = [&](int choices) {
    return static_cast<int>(random() % choices);
  };
  kiln::ThreadPool pool(2);
  for (int trial = 0; trial < 300; ++trial) {
    Preprocess contract;
    contract.set_width(1 + pick(90));
    contract.set_height(1 + pick(90));
    contract.set_short_side(1 + pick(90));
    contract.set_color(static_cast<Preprocess::Color>(1 + pick(3)));
    contract.set_layout(static_cast<Preprocess::Layout>(pick(2)));
    contract.set_resize(static_cast<Preprocess::Resize>(1 + pick(5)));
    contract.set_filter(static_cast<Preprocess::Filter>(pick(7)));
    if (pick(4) == 0) {
      contract.mutable_camera()->set_format(
          static_cast<Preprocess::Camera::Format>(pick(4)));
    }
    for (int c = 0; c < (contract.color() == Preprocess::GRAY ? 1 : 3); ++c) {
      contract.add_mean(pick(1280) / 10.0f);
      contract.add_std(1 + pick(2540) / 10.0f);
    }
    const int width = 1 + pick(200);
    const int height = 1 + pick(200);
    kiln::Image frame =
        kiln::NewImage(width, height, static_cast<kiln::PixelFormat>(pick(7)));
    frame.space = static_cast<kiln::YuvSpace>(1 + pick(4));
    std::ranges::generate(frame.pixels, std::ref(random));
    auto preprocessor = kiln::Preprocessor::Create(contract);
    CHECK_OK(preprocessor);
    CHECK_OK(preprocessor->Run(frame.view(), &pool));
    std::cout << trial << " "
              << absl::ComputeCrc32c(preprocessor->tensor().view().bytes())
              << "\n";
  }
}
