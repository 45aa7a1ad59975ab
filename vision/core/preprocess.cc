#include "vision/core/preprocess.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/status.h"
#include "runtime/format/op.pb.h"
#include "vision/core/known_fields.h"
#include "vision/core/loops.h"

namespace kiln {
namespace {

using Contract = format::Preprocess;

constexpr int kMaxInputSide = 8192;

int InputChannels(const Contract& contract) {
  return contract.color() == Contract::GRAY ? 1 : 3;
}

Shape InputShape(const Contract& contract) {
  const int channels = InputChannels(contract);
  if (contract.layout() == Contract::NHWC) {
    return {1, contract.height(), contract.width(), channels};
  }
  return {1, channels, contract.height(), contract.width()};
}

PixelFormat ColorOf(const Contract& contract) {
  if (contract.color() == Contract::GRAY) return PixelFormat::kGray;
  return contract.color() == Contract::RGB ? PixelFormat::kRgb
                                           : PixelFormat::kBgr;
}

bool HasSameNormalization(const Contract& contract,
                          const format::ImageInput& image) {
  return std::ranges::equal(contract.mean(), image.mean()) &&
         std::ranges::equal(contract.std(), image.std()) &&
         (contract.color() == Contract::BGR) == image.bgr() &&
         (contract.layout() == Contract::NHWC) == image.channels_last();
}

// loops::Normalize's choice of channels, interleaved and without arithmetic.
void CopyPixelRow(const uint8_t* pixels, int count,
                  const loops::Normalization& channels, uint8_t* output) {
  if (channels.picture_channels < channels.channels) {
    for (int i = 0; i < count; ++i) std::fill_n(output + 3 * i, 3, pixels[i]);
  } else if (channels.reversed) {
    for (int i = 0; i < 3 * count; i += 3)
      std::reverse_copy(pixels + i, pixels + i + 3, output + i);
  } else {
    std::copy_n(pixels, count * channels.channels, output);
  }
}

// The part of a picture at `offset` that falls inside the input.
ResizeAxis Visible(int from, int to, int offset, int input) {
  const int first = std::max(-offset, 0);
  return {from, to, first, std::min(to, input - offset) - first};
}

}  // namespace

absl::Status CheckContract(const Contract& contract) {
  KILN_RETURN_IF_ERROR(CheckAllKnown(contract));
  KILN_REQUIRE(contract.color() != Contract::COLOR_UNSPECIFIED &&
                   contract.resize() != Contract::RESIZE_UNSPECIFIED,
               "preprocessing needs both --color and --resize");
  const auto fits = [](int side) { return side >= 1 && side <= kMaxInputSide; };
  KILN_REQUIRE(fits(contract.width()) && fits(contract.height()),
               "an input for pictures is 1 to ", kMaxInputSide,
               " pixels a side, not ", contract.width(), "x",
               contract.height());
  KILN_REQUIRE(
      contract.resize() != Contract::CENTER || fits(contract.short_side()),
      "--short-side must be 1 to ", kMaxInputSide);
  KILN_REQUIRE(contract.pad() >= 0 && contract.pad() <= 255,
               "--pad must be 0 to 255");
  const int channels = InputChannels(contract);
  KILN_REQUIRE(
      contract.mean_size() == channels && contract.std_size() == channels,
      "--mean and --std take one number, or one for each of the ", channels,
      " channels");
  for (int c = 0; c < channels; ++c) {
    KILN_REQUIRE(std::isfinite(contract.mean(c)), "--mean must be finite");
    KILN_REQUIRE(std::isnormal(contract.std(c)) && contract.std(c) > 0,
                 "--std must be finite and above zero");
  }
  return absl::OkStatus();
}

absl::StatusOr<Preprocessor> Preprocessor::Create(
    const Contract& contract, const format::ImageInput* image_input) {
  KILN_RETURN_IF_ERROR(CheckContract(contract));
  if (image_input == nullptr || !HasSameNormalization(contract, *image_input))
    return Preprocessor(contract, /*keeps_pixels=*/false);
  Preprocessor preprocessor(contract, /*keeps_pixels=*/true);
  if (contract.width() % 2 != 0 || contract.height() % 2 != 0)
    return preprocessor;
  if (image_input->encoding() == format::ImageInput::NV12_FULL_RANGE)
    preprocessor.nv12_space_ = YuvSpace::kBt601Full;
  if (image_input->encoding() == format::ImageInput::NV12_LIMITED_RANGE)
    preprocessor.nv12_space_ = YuvSpace::kBt601Limited;
  return preprocessor;
}

Preprocessor::Preprocessor(const Contract& contract, bool keeps_pixels)
    : contract_(contract),
      tensor_(keeps_pixels ? Tensor(DType::kUint8,
                                    {1, contract.height(), contract.width(),
                                     InputChannels(contract)})
                           : Tensor(DType::kFloat32, InputShape(contract))) {
  normalization_.channels = InputChannels(contract);
  if (contract.layout() == Contract::NCHW) {
    normalization_.channel_stride =
        int64_t{contract.width()} * contract.height();
  }
  for (int c = 0; c < normalization_.channels; ++c)
    normalization_.planes[c] = {contract.mean(c), contract.std(c)};
}

void Preprocessor::WriteRow(const uint8_t* pixels, int x, int y, int count) {
  if (tensor_.type() == DType::kUint8) {
    CopyPixelRow(
        pixels, count, normalization_,
        tensor_.values<uint8_t>().data() +
            (int64_t{y} * contract_.width() + x) * normalization_.channels);
    return;
  }
  const int64_t step =
      contract_.layout() == Contract::NCHW ? 1 : normalization_.channels;
  loops::Normalize(pixels, count, normalization_,
                   tensor_.values<float>().data() +
                       (int64_t{y} * contract_.width() + x) * step);
}

void Preprocessor::WriteBorder(const Placement& place) {
  std::array<uint8_t, 3 * kMaxInputSide> padding;
  std::fill_n(padding.begin(), 3 * contract_.width(), contract_.pad());
  const int right = std::min(place.left + place.width, contract_.width());
  for (int y = 0; y < contract_.height(); ++y) {
    const bool covered = y >= place.top && y < place.top + place.height;
    WriteRow(padding.data(), 0, y, covered ? std::max(place.left, 0) : right);
    WriteRow(padding.data(), right, y, contract_.width() - right);
  }
}

void Preprocessor::CopyNv12(const ImageView& frame) {
  if (nv12_.size() == 0)
    nv12_ = Tensor(DType::kUint8, {1, frame.height * 3 / 2, frame.width});
  const ImageView planes = WithPlanes(frame);
  uint8_t* output = nv12_.values<uint8_t>().data();
  for (int y = 0; y < frame.height; ++y)
    output = std::copy_n(planes.row(y), frame.width, output);
  for (int y = 0; y < frame.height / 2; ++y) {
    output = std::copy_n(planes.chroma[0] + y * planes.chroma_stride,
                         frame.width, output);
  }
}

absl::StatusOr<Placement> Preprocessor::Run(const ImageView& picture,
                                            ThreadPool* pool) {
  KILN_RETURN_IF_ERROR(CheckImage(picture));
  ImageView frame = picture;
  Image filmed;
  if (contract_.has_camera() && !IsYuv(picture.format)) {
    KILN_ASSIGN_OR_RETURN(filmed, Convert(picture, FormatOf(contract_.camera()),
                                          SpaceOf(contract_.camera())));
    frame = filmed.view();
  }
  if (contract_.has_camera() && frame.space == YuvSpace::kUnknown)
    frame.space = SpaceOf(contract_.camera());
  KILN_RETURN_IF_ERROR(CheckSpace(frame));
  const RowReader reader(frame, ColorOf(contract_));
  normalization_.picture_channels = ChannelCount(reader.format());
  normalization_.reversed = reader.format() != ColorOf(contract_);

  const Placement place = Place(contract_, frame.width, frame.height);
  holds_nv12_ =
      frame.format == PixelFormat::kNv12 && frame.space == nv12_space_ &&
      frame.width == contract_.width() && frame.height == contract_.height() &&
      place.width == frame.width && place.height == frame.height;
  if (holds_nv12_) {
    CopyNv12(frame);
    return place;
  }
  // The border stays as it is from one frame of a video to the next.
  if (std::exchange(placement_, place) != place) WriteBorder(place);
  const ResizeShape shape = {
      Visible(frame.width, place.width, place.left, contract_.width()),
      Visible(frame.height, place.height, place.top, contract_.height()),
      normalization_.picture_channels};
  if (std::exchange(shape_, shape) != shape) resizers_.clear();
  const int threads = pool == nullptr ? 1 : pool->threads();
  while (resizers_.size() < threads)
    resizers_.push_back(Resizer::Create(contract_.filter(), shape));

  const auto stripe = [&](int64_t task, int /*thread*/) {
    resizers_[task]->Run(
        reader, shape.rows.first + shape.rows.count * task / threads,
        shape.rows.first + shape.rows.count * (task + 1) / threads,
        [&](int y, const uint8_t* pixels) {
          WriteRow(pixels, place.left + shape.cols.first, place.top + y,
                   shape.cols.count);
        });
  };
  if (pool == nullptr) {
    stripe(0, 0);
  } else {
    pool->Run(threads, stripe);
  }
  return place;
}

}  // namespace kiln
