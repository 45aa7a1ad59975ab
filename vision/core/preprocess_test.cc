#include "vision/core/preprocess.h"

#include <random>

#include "base/testing.h"
#include "google/protobuf/unknown_field_set.h"
#include "hwy/targets.h"
#include "opencv2/imgproc.hpp"

namespace kiln {
namespace {

using format::Preprocess;
using testing::FieldsAre;

Preprocess Contract(int width, int height, Preprocess::Resize resize,
                    Preprocess::Color color = Preprocess::RGB) {
  Preprocess contract;
  contract.set_width(width);
  contract.set_height(height);
  contract.set_resize(resize);
  contract.set_color(color);
  contract.set_pad(114);
  contract.set_short_side(std::max(width, height) + 3);
  for (int c = 0; c < (color == Preprocess::GRAY ? 1 : 3); ++c) {
    contract.add_mean(100.5f + c);
    contract.add_std(57.3f + c);
  }
  return contract;
}

// The contract's meaning, in OpenCV's calls.
std::vector<float> WithOpenCv(const Preprocess& contract,
                              const cv::Mat& picture, PixelFormat format) {
  cv::Mat image = picture.clone();
  if (format == PixelFormat::kRgb)
    cv::cvtColor(image, image, cv::COLOR_RGB2BGR);
  if (format == PixelFormat::kGray)
    cv::cvtColor(image, image, cv::COLOR_GRAY2BGR);
  if (contract.color() == Preprocess::RGB)
    cv::cvtColor(image, image, cv::COLOR_BGR2RGB);
  if (contract.color() == Preprocess::GRAY)
    cv::cvtColor(image, image, cv::COLOR_BGR2GRAY);
  const Placement place = Place(contract, image.cols, image.rows);
  cv::resize(image, image, {place.width, place.height}, 0, 0, cv::INTER_LINEAR);
  cv::Mat input(contract.height(), contract.width(), image.type(),
                cv::Scalar::all(contract.pad()));
  const cv::Point corner(place.left, place.top);
  const cv::Rect covered =
      cv::Rect(corner, image.size()) & cv::Rect({}, input.size());
  image(covered - corner).copyTo(input(covered));

  const int channels = input.channels();
  std::vector<float> values(input.total() * channels);
  for (int i = 0; i < values.size(); ++i) {
    const int c = i % channels;
    values[contract.layout() == Preprocess::NHWC
               ? i
               : c * input.total() + i / channels] =
        (input.data[i] - contract.mean(c)) / contract.std(c);
  }
  return values;
}

void ExpectSameAsOpenCv(const Preprocess& contract, Preprocessor& preprocessor,
                        cv::Size size, PixelFormat format) {
  cv::Mat padded(size.height, size.width + size.height % 2,
                 CV_8UC(ChannelCount(format)));
  cv::randu(padded, 0, 256);
  const cv::Mat picture = padded.colRange(0, size.width);
  ASSERT_THAT(preprocessor.Run({size.width, size.height, format, picture.data,
                                static_cast<int64_t>(padded.step)}),
              IsOk());
  ASSERT_TRUE(std::ranges::equal(preprocessor.tensor().values<float>(),
                                 WithOpenCv(contract, picture, format)))
      << size << " " << contract.ShortDebugString();
}

TEST(PreprocessTest, EqualsOpenCvBitForBitOnEveryInstructionSet) {
  for (const int64_t disabled :
       {int64_t{HWY_AVX2 | HWY_AVX3_DL}, int64_t{HWY_AVX3_DL}, int64_t{0}}) {
    hwy::DisableTargets(disabled);
    std::mt19937 random(1);
    const auto pick = [&](int most) {
      return static_cast<int>(1 + random() % most);
    };
    for (int trial = 0; trial < 300; ++trial) {
      const int width = pick(70);
      const int height = pick(70);
      Preprocess contract = Contract(
          width, height, static_cast<Preprocess::Resize>(1 + trial % 5),
          static_cast<Preprocess::Color>(pick(3)));
      contract.set_layout(pick(3) == 1 ? Preprocess::NHWC : Preprocess::NCHW);
      // One preprocessor, so that a frame would show what the last left behind.
      Preprocessor preprocessor = Must(Preprocessor::Create(contract));
      for (const cv::Size size : {cv::Size{pick(150), pick(150)},
                                  {pick(3), pick(40)},
                                  {width, height},
                                  {width, height},
                                  {2 * width, 2 * height}}) {
        ExpectSameAsOpenCv(contract, preprocessor, size,
                           static_cast<PixelFormat>(pick(3) - 1));
      }
    }
  }
}

TEST(PreprocessTest, EqualsOpenCvAtCameraSizes) {
  const Preprocess contract = Contract(640, 640, Preprocess::LETTERBOX);
  Preprocessor preprocessor = Must(Preprocessor::Create(contract));
  for (const cv::Size size : {cv::Size{1920, 1080}, {375, 500}, {1001, 1333}}) {
    ExpectSameAsOpenCv(contract, preprocessor, size, PixelFormat::kBgr);
  }
}

auto Region(const Preprocess& contract, int width, int height) {
  const Placement place = Place(contract, width, height);
  return std::tuple(place.left, place.top, place.width, place.height);
}

TEST(PlacementTest, FollowsEachFrameworksRounding) {
  // 333 * 640 / 500 = 426.24; 335 * 1.28 = 428.8.
  EXPECT_THAT(Region(Contract(640, 640, Preprocess::LETTERBOX), 500, 333),
              FieldsAre(0, 107, 640, 426));
  EXPECT_THAT(Region(Contract(640, 640, Preprocess::LETTERBOX), 335, 500),
              FieldsAre(105, 0, 429, 640));
  EXPECT_THAT(
      Region(Contract(640, 640, Preprocess::LETTERBOX_TOP_LEFT), 335, 500),
      FieldsAre(0, 0, 428, 640));
  EXPECT_THAT(Region(Contract(224, 224, Preprocess::CROP), 500, 375),
              FieldsAre(-37, 0, 298, 224));
  Preprocess center = Contract(224, 224, Preprocess::CENTER);
  center.set_short_side(256);
  EXPECT_THAT(Region(center, 500, 375), FieldsAre(-58, -16, 341, 256));
  EXPECT_THAT(Region(Contract(64, 64, Preprocess::LETTERBOX), 9000, 1),
              FieldsAre(0, 31, 64, 1));
}

TEST(PlacementTest, MapsBoxesBackAndClipsThem) {
  const Placement place =
      Place(Contract(640, 640, Preprocess::LETTERBOX), 1280, 720);
  EXPECT_EQ(place.ToPicture({10, 150, 700, 600}), (Box{20, 20, 1280, 720}));
}

TEST(PreprocessTest, RefusesBadContractsAndFrames) {
  const Preprocess good = Contract(8, 8, Preprocess::STRETCH);
  Preprocess bad = good;
  bad.set_std(1, 0);
  EXPECT_THAT(CheckContract(bad), FailsWith("--std"));
  bad = good;
  bad.set_filter(static_cast<Preprocess::Filter>(40));
  EXPECT_THAT(CheckContract(bad), FailsWith("later release"));
  bad = good;
  Preprocess::GetReflection()->MutableUnknownFields(&bad)->AddVarint(99, 1);
  EXPECT_THAT(CheckContract(bad), FailsWith("later release"));

  const std::array<uint8_t, 12> pixels = {};
  Preprocessor preprocessor = Must(Preprocessor::Create(good));
  EXPECT_THAT(preprocessor.Run({2, 2, PixelFormat::kRgb, pixels.data(), 5}),
              FailsWith("stride"));
  EXPECT_THAT(preprocessor.Run({}), FailsWith("pixels"));
}

}  // namespace
}  // namespace kiln
