#include "runtime/backends/delegate/image_encoder.h"

#include <cmath>
#include <vector>

#include "base/testing.h"

namespace kiln {
namespace {

using testing::ElementsAre;

// Encodes a 1x3x2x2 tensor whose three planes are constant.
std::vector<int> EncodeColor(format::ImageInput::Encoding encoding,
                             const std::vector<float>& color,
                             bool bgr = false) {
  format::ImageInput image;
  image.set_encoding(encoding);
  image.set_bgr(bgr);
  Tensor tensor(DType::kFloat32, {1, 3, 2, 2});
  for (int channel = 0; channel < 3; ++channel) {
    image.add_mean(static_cast<float>(100 + channel));
    image.add_std(50);
    for (int i = 0; i < 4; ++i)
      tensor.Set(4 * channel + i, (color[channel] - image.mean(channel)) / 50);
  }
  ImageEncoder encoder(image, tensor.shape());
  const auto bytes = Must(encoder.Encode(tensor.view())).values<uint8_t>();
  return {bytes.end() - 3, bytes.end()};
}

TEST(ImageEncoderTest, RestoresPixelsAndClampsOtherValues) {
  EXPECT_THAT(EncodeColor(format::ImageInput::PIXELS, {1, 2.4f, 253.6f}),
              ElementsAre(1, 2, 254));
  EXPECT_THAT(EncodeColor(format::ImageInput::REVERSED_PIXELS, {1, 2, 3}),
              ElementsAre(3, 2, 1));
  EXPECT_THAT(EncodeColor(format::ImageInput::PIXELS, {-7, 300, NAN}),
              ElementsAre(0, 255, 0));
}

// The expected values are Y, Cb and Cr of BT.601's 100% color bars.
TEST(ImageEncoderTest, Nv12HasTheStandardColorBars) {
  constexpr auto kLimited = format::ImageInput::NV12_LIMITED_RANGE;
  EXPECT_THAT(EncodeColor(kLimited, {255, 255, 255}),
              ElementsAre(235, 128, 128));
  EXPECT_THAT(EncodeColor(kLimited, {255, 0, 0}), ElementsAre(81, 90, 240));
  EXPECT_THAT(EncodeColor(kLimited, {0, 255, 0}), ElementsAre(145, 54, 34));
  EXPECT_THAT(EncodeColor(kLimited, {255, 0, 0}, /*bgr=*/true),
              ElementsAre(41, 240, 110));
  EXPECT_THAT(EncodeColor(format::ImageInput::NV12_FULL_RANGE, {255, 0, 0}),
              ElementsAre(76, 85, 255));
}

TEST(ImageEncoderTest, RefusesAnotherShape) {
  format::ImageInput image;
  image.add_mean(0);
  image.add_std(1);
  const Tensor tensor(DType::kFloat32, {1, 1, 2, 4});
  EXPECT_THAT(ImageEncoder(image, {1, 1, 4, 2}).Encode(tensor.view()),
              FailsWith("1x1x4x2"));
}

}  // namespace
}  // namespace kiln
