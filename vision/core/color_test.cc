#include "vision/core/color.h"

#include <random>

#include "base/testing.h"
#include "hwy/targets.h"
#include "opencv2/imgproc.hpp"
#include "vision/core/preprocess.h"

namespace kiln {
namespace {

using format::Preprocess;
using testing::ElementsAre;

constexpr std::array kYuvFormats = {PixelFormat::kNv12, PixelFormat::kNv21,
                                    PixelFormat::kI420, PixelFormat::kYuyv};

Image Noise(int width, int height, PixelFormat format, std::mt19937& random) {
  Image image = NewImage(width, height, format);
  for (uint8_t& byte : image.pixels) byte = random();
  if (IsYuv(format)) image.space = static_cast<YuvSpace>(1 + random() % 4);
  return image;
}

Image Plain(uint8_t red, uint8_t green, uint8_t blue) {
  return {1, 1, PixelFormat::kRgb, {red, green, blue}};
}

Preprocess Contract(int width, int height) {
  Preprocess contract;
  contract.set_width(width);
  contract.set_height(height);
  contract.set_short_side(std::max(width, height) + 2);
  contract.set_resize(Preprocess::STRETCH);
  contract.set_color(Preprocess::RGB);
  for (int c = 0; c < 3; ++c) {
    contract.add_mean(0);
    contract.add_std(1);
  }
  return contract;
}

std::vector<float> Input(const Preprocess& contract, const ImageView& frame,
                         ThreadPool* pool = nullptr) {
  Preprocessor preprocessor = Must(Preprocessor::Create(contract));
  CHECK_OK(preprocessor.Run(frame, pool));
  const auto values = preprocessor.tensor().values<float>();
  return {values.begin(), values.end()};
}

TEST(ColorTest, LimitedBt601EqualsOpenCvOnEveryInstructionSet) {
  const std::array codes = {cv::COLOR_YUV2RGB_NV12, cv::COLOR_YUV2RGB_NV21,
                            cv::COLOR_YUV2RGB_I420, cv::COLOR_YUV2RGB_YUYV};
  std::mt19937 random(1);
  for (int trial = 0; trial < 120; ++trial) {
    hwy::DisableTargets(trial < 40   ? HWY_AVX2 | HWY_AVX3_DL
                        : trial < 80 ? HWY_AVX3_DL
                                     : 0);
    Image frame = Noise(2 + random() % 60 * 2, 2 + random() % 9 * 2,
                        kYuvFormats[trial % 4], random);
    frame.space = YuvSpace::kBt601Limited;
    const bool packed = frame.format == PixelFormat::kYuyv;
    cv::Mat rgb;
    cv::cvtColor(
        cv::Mat(packed ? frame.height : frame.height * 3 / 2, frame.width,
                packed ? CV_8UC2 : CV_8UC1, frame.pixels.data()),
        rgb, codes[trial % 4]);
    ASSERT_EQ(Must(Convert(frame.view(), PixelFormat::kRgb)).pixels,
              Pixels(rgb.data, rgb.data + 3 * rgb.total()))
        << trial;
  }
}

// The colour bars' values, from the standards.
TEST(ColorTest, KnowsRedInEachSpace) {
  const std::array<Pixels, 4> reds = {
      {{81, 90, 240}, {76, 85, 255}, {63, 102, 240}, {54, 99, 255}}};
  for (int i = 0; i < 4; ++i) {
    const auto space = static_cast<YuvSpace>(i + 1);
    EXPECT_EQ(Must(Convert(Plain(255, 0, 0).view(), PixelFormat::kNv12, space))
                  .pixels,
              reds[i]);
    for (const PixelFormat format : kYuvFormats) {
      const Image frame =
          Must(Convert(Plain(200, 90, 30).view(), format, space));
      const Pixels back = Must(Convert(frame.view(), PixelFormat::kBgr)).pixels;
      EXPECT_NEAR(back[0], 30, 1);
      EXPECT_NEAR(back[1], 90, 1);
      EXPECT_NEAR(back[2], 200, 1);
    }
  }
}

TEST(CameraPathTest, EqualsConvertingTheWholeFrameFirstOnAnyThreads) {
  std::mt19937 random(2);
  ThreadPool pool(3);
  for (int trial = 0; trial < 280; ++trial) {
    Preprocess contract = Contract(1 + random() % 70, 1 + random() % 70);
    contract.set_filter(static_cast<Filter>(trial % 7));
    contract.set_resize(static_cast<Preprocess::Resize>(1 + trial % 5));
    contract.set_color(static_cast<Preprocess::Color>(1 + trial % 3));
    contract.set_layout(static_cast<Preprocess::Layout>(random() % 2));
    if (contract.color() == Preprocess::GRAY) {
      contract.mutable_mean()->Truncate(1);
      contract.mutable_std()->Truncate(1);
    }
    const Image frame = Noise(1 + random() % 150, 1 + random() % 150,
                              kYuvFormats[trial % 4], random);
    hwy::DisableTargets(trial < 140 ? HWY_AVX2 | HWY_AVX3_DL : HWY_AVX3_DL);
    const auto expected =
        Input(contract, Must(Convert(frame.view(), PixelFormat::kBgr)).view());
    hwy::DisableTargets(0);
    ASSERT_EQ(Input(contract, frame.view(), &pool), expected)
        << contract.ShortDebugString();
  }
}

TEST(CameraPathTest, PaddedRowsAndPlanesGiveTheSameAsATightFrame) {
  std::mt19937 random(3);
  const Image tight = Noise(50, 20, PixelFormat::kNv12, random);
  // Rows of 64 bytes, and chroma after row 20 or row 32.
  for (const int64_t luma_rows : {20, 32}) {
    Pixels padded(64 * (luma_rows + 10), 77);
    for (int64_t y = 0; y < 30; ++y) {
      std::copy_n(&tight.pixels[y * 50], 50,
                  &padded[(y < 20 ? y : y - 20 + luma_rows) * 64]);
    }
    ImageView view = {50, 20,         PixelFormat::kNv12, padded.data(),
                      64, tight.space};
    if (luma_rows > 20) view.chroma[0] = &padded[luma_rows * 64];
    EXPECT_EQ(Input(Contract(32, 32), view),
              Input(Contract(32, 32), tight.view()));
    EXPECT_EQ(CopyImage(view).pixels, tight.pixels);
  }
}

TEST(CameraPathTest, TheRangeIsPartOfTheContract) {
  const Image frame = {1, 1, PixelFormat::kNv12, {16, 128, 128}};
  Preprocess contract = Contract(1, 1);
  EXPECT_THAT(Must(Preprocessor::Create(contract)).Run(frame.view()),
              FailsWith("--camera"));
  contract.mutable_camera();
  EXPECT_THAT(Input(contract, frame.view()), ElementsAre(0, 0, 0));
  // A picture is first made into such a frame.
  EXPECT_THAT(Input(contract, Plain(255, 0, 0).view()), ElementsAre(254, 0, 0));
  contract.mutable_camera()->set_full_range(true);
  EXPECT_THAT(Input(contract, frame.view()), ElementsAre(16, 16, 16));
}

}  // namespace
}  // namespace kiln
