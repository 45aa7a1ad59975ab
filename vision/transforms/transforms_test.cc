// Pillow and torchvision are the oracles, in tools/oracles/vision_test.py.
// These tests hold what they cannot show.

#include <random>

#include "base/testing.h"
#include "hwy/targets.h"
#include "vision/core/color.h"
#include "vision/transforms/compose.h"
#include "vision/transforms/geometry.h"

namespace kiln::transforms {
namespace {

using testing::AllOf;
using testing::ElementsAre;

constexpr char kPerspective[] =
    "perspective: {startpoints: [0, 0, 9, 0, 9, 9, 0, 9], endpoints: [1, 0, 8, "
    "1, 9, 9, 0, 8]}";
const std::vector<const char*> kSteps = {
    "hflip",
    "vflip",
    "crop: {top: -2, left: 3, height: 9, width: 40}",
    "center_crop: [12, 7]",
    "resize: 17",
    "resize: {size: [9, 45], interpolation: nearest}",
    "resize: {size: [3, 50], interpolation: lanczos}",
    "resized_crop: {top: 1, left: 2, height: 8, width: 9, size: [20, 21]}",
    "pad: [3, 0, 1, 2]",
    "pad: {padding: 9, padding_mode: reflect}",
    "letterbox: 33",
    "rotate: {angle: 31, expand: true}",
    "affine: {angle: 5, scale: 1.2, shear: 4, interpolation: bicubic}",
    kPerspective,
    "invert",
    "adjust_brightness: 1.3",
    "adjust_contrast: 0.4",
    "adjust_saturation: 2",
    "adjust_hue: -0.2",
    "adjust_sharpness: 3",
    "posterize: 3",
    "solarize: 100",
    "autocontrast",
    "equalize",
    "gaussian_blur: 5",
    "rgb_to_grayscale: 3"};

Image Apply(const std::string& step, const ImageView& picture) {
  return std::get<Image>(Must(Must(Compose::Parse("- " + step)).Run(picture)));
}

TEST(TransformsTest, StridesChannelOrderAndInstructionSetChangeNothing) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 12; ++trial) {
    Image wide =
        NewImage(90, trial < 2 ? 1 : 1 + random() % 50,
                 trial % 2 == 0 ? PixelFormat::kRgb : PixelFormat::kGray);
    for (uint8_t& byte : wide.pixels) byte = random();
    ImageView part = wide.view();
    part.width = trial < 2 ? 1 : 1 + random() % 90;
    const Image tight = Must(
        Convert(part, trial % 2 == 0 ? PixelFormat::kBgr : PixelFormat::kGray));
    for (const char* step : kSteps) {
      hwy::DisableTargets(trial < 8 ? HWY_AVX2 | HWY_AVX3_DL : HWY_AVX3_DL);
      const Image expected = Apply(step, part);
      hwy::DisableTargets(0);
      ASSERT_EQ(Must(Convert(Apply(step, tight.view()).view(), expected.format))
                    .pixels,
                expected.pixels)
          << step << trial;
    }
  }
}

TEST(ComposeTest, EndsInANormalizedTensor) {
  const Compose compose = Must(Compose::Parse(
      "\xEF\xBB\xBF- hflip\r\n\r\n- crop:\r\n    top: 0\r\n    left: 0\r\n    "
      "height: 1\r\n    width: 1\r\n"
      "- to_tensor\r\n- normalize: {mean: 0.5, std: [0.5, 0.25, 1]}\r\n"));
  const Image picture = {2, 1, PixelFormat::kRgb, {9, 9, 9, 0, 255, 255}};
  const auto tensor =
      std::get<Planes<float>>(Must(compose.Run(picture.view())));
  EXPECT_THAT(tensor.shape, ElementsAre(3, 1, 1));
  EXPECT_THAT(tensor.values, ElementsAre(-1, 2, 0.5));
}

TEST(ComposeTest, ErrorsNameTheLineAndTheCure) {
  EXPECT_THAT(Compose::Parse("- hflip\n- resise: 3"),
              AllOf(FailsWith("line 2"), FailsWith("'resize'")));
  EXPECT_THAT(Compose::Parse("- pad: {pading: 3}"), FailsWith("'padding'"));
  EXPECT_THAT(Compose::Parse("- pad: [1, 2, 3]"), FailsWith("padding must be"));
  EXPECT_THAT(Compose::Parse("- resize: 2.5"), FailsWith("whole"));
  EXPECT_THAT(Compose::Parse("- rotate"), FailsWith("angle is missing"));
  EXPECT_THAT(Compose::Parse("- resize: {size: 3, interpolation: cubic}"),
              FailsWith("bicubic"));
  EXPECT_THAT(Compose::Parse("- to_tensor\n- hflip"),
              FailsWith("end the list"));
  EXPECT_THAT(Compose::Parse("- pad: &a [*a]"), FailsWith("short list"));
  EXPECT_THAT(Compose::Parse(""), FailsWith("no transforms"));
}

TEST(TransformsTest, RefusesResultsPastThePixelLimit) {
  const Image picture = {1, 1, PixelFormat::kGray, {0}};
  EXPECT_THAT(Resize(picture.view(), {20000, 20000}), FailsWith("limit"));
  EXPECT_THAT(Pad(picture.view(), {1 << 30, 0, 1 << 30, 0}),
              FailsWith("limit"));
  EXPECT_THAT(Crop(picture.view(), 0, 0, {0, 1}), FailsWith("needs pixels"));
}

}  // namespace
}  // namespace kiln::transforms
