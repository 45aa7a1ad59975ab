// Preprocessing for a backend that takes pixels or NV12 in place of floats.

#include <random>

#include "base/testing.h"
#include "runtime/backends/delegate/delegate_backend.h"
#include "runtime/backends/delegate/image_encoder.h"
#include "vision/core/color.h"
#include "vision/core/preprocess.h"

namespace kiln {
namespace {

format::Preprocess MakeSmallContract(format::Preprocess::Color color) {
  format::Preprocess contract;
  contract.set_width(16);
  contract.set_height(12);
  contract.set_color(color);
  contract.set_resize(format::Preprocess::LETTERBOX);
  contract.set_pad(114);
  for (int c = 0; c < (color == format::Preprocess::GRAY ? 1 : 3); ++c) {
    contract.add_mean(103.53f + static_cast<float>(c));
    contract.add_std(57.375f + static_cast<float>(c));
  }
  return contract;
}

Image MakeNoiseImage(int width, int height, PixelFormat format) {
  Image image = NewImage(width, height, format);
  std::minstd_rand random(width * height);
  for (uint8_t& byte : image.pixels) byte = static_cast<uint8_t>(random() >> 8);
  image.space = YuvSpace::kBt601Full;
  return image;
}

TEST(ImageInputTest, SkippingNormalizationGivesTheSameEncodedBytes) {
  for (const auto color : {format::Preprocess::RGB, format::Preprocess::BGR,
                           format::Preprocess::GRAY}) {
    for (const auto layout :
         {format::Preprocess::NCHW, format::Preprocess::NHWC}) {
      format::Preprocess contract = MakeSmallContract(color);
      contract.set_layout(layout);
      const TensorSpec spec = MakeImageSignature(contract).inputs[0];
      const format::ImageInput image_input =
          spec.image.value_or(format::ImageInput());
      Preprocessor floats = Must(Preprocessor::Create(contract));
      Preprocessor pixels = Must(Preprocessor::Create(contract, &image_input));
      ImageEncoder encoder(image_input, spec.shape);
      int width = 9;
      for (const PixelFormat format :
           {PixelFormat::kRgb, PixelFormat::kBgr, PixelFormat::kGray,
            PixelFormat::kNv12}) {
        const Image image = MakeNoiseImage(width += 7, 20, format);
        ASSERT_EQ(Must(floats.Run(image.view())),
                  Must(pixels.Run(image.view())));
        ASSERT_EQ(pixels.tensor().type(), DType::kUint8);
        EXPECT_EQ(pixels.tensor().view().bytes(),
                  Must(encoder.Encode(floats.tensor().view())).bytes());
      }
      contract.set_mean(0, 0);
      EXPECT_EQ(
          Must(Preprocessor::Create(contract, &image_input)).tensor().type(),
          DType::kFloat32);
    }
  }
}

TEST(ImageInputTest, Nv12IsEncodedAsConvertDoesAndAMatchingFramePassesThrough) {
  for (const YuvSpace space : {YuvSpace::kBt601Full, YuvSpace::kBt601Limited}) {
    for (const auto color :
         {format::Preprocess::RGB, format::Preprocess::BGR}) {
      const format::Preprocess contract = MakeSmallContract(color);
      const TensorSpec spec = MakeImageSignature(contract).inputs[0];
      format::ImageInput image_input =
          spec.image.value_or(format::ImageInput());
      image_input.set_encoding(space == YuvSpace::kBt601Full
                                   ? format::ImageInput::NV12_FULL_RANGE
                                   : format::ImageInput::NV12_LIMITED_RANGE);
      Preprocessor preprocessor =
          Must(Preprocessor::Create(contract, &image_input));
      ImageEncoder encoder(image_input, spec.shape);
      const auto encode_frame = [&](const ImageView& frame) {
        Must(preprocessor.Run(frame));
        const auto bytes = Must(encoder.Encode(preprocessor.tensor().view()))
                               .values<uint8_t>();
        return Pixels(bytes.begin(), bytes.end());
      };
      const Image image = MakeNoiseImage(16, 12, PixelFormat::kBgr);
      Image nv12 = Must(Convert(image.view(), PixelFormat::kNv12, space));
      const Pixels encoded = encode_frame(image.view());
      ASSERT_EQ(encoded.size(), nv12.pixels.size());
      for (size_t i = 0; i < encoded.size(); ++i)
        ASSERT_NEAR(encoded[i], nv12.pixels[i], 1) << i;

      EXPECT_EQ(encode_frame(nv12.view()), nv12.pixels);
      // The left half of a wider frame has padded rows.
      Image wide = MakeNoiseImage(32, 12, PixelFormat::kNv12);
      ImageView half = wide.view();
      half.width = 16;
      half.space = space;
      const Pixels cropped = encode_frame(half);
      for (size_t i = 0; i < cropped.size(); ++i)
        ASSERT_EQ(cropped[i], wide.pixels[i / 16 * 32 + i % 16]);

      nv12.space = YuvSpace::kBt709Full;
      EXPECT_NE(encode_frame(nv12.view()), nv12.pixels);
      EXPECT_EQ(encode_frame(image.view()), encoded);
    }
  }
}

}  // namespace
}  // namespace kiln
