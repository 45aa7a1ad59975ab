#include "vision/transforms/steps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/typed_text.h"
#include "vision/transforms/adjust.h"
#include "vision/transforms/geometry.h"
#include "vision/transforms/warp.h"

namespace kiln::transforms {
namespace {

// Reads arguments, keeping the first fault and giving harmless values after it.
class Reader {
 public:
  explicit Reader(const Arguments& arguments) : arguments_(arguments) {}

  const absl::Status& status() const { return status_; }
  bool Has(std::string_view name) const { return arguments_.contains(name); }

  size_t Count(std::string_view name) const {
    const auto* numbers = Find<std::vector<double>>(name);
    return numbers == nullptr ? 0 : numbers->size();
  }

  // A shorter list that divides kCount is repeated.
  template <typename T, size_t kCount>
  std::array<T, kCount> List(std::string_view name,
                             std::optional<T> otherwise = {}) {
    std::array<T, kCount> list;
    list.fill(otherwise.value_or(0));
    if (!Has(name)) {
      if (!otherwise) Fail(name, "is missing");
      return list;
    }
    const auto* numbers = Find<std::vector<double>>(name);
    if (numbers == nullptr || numbers->empty() ||
        kCount % numbers->size() != 0) {
      Fail(name, kCount == 1 ? "must be a number"
                             : absl::StrCat("must be a number, or ", kCount,
                                            " of them"));
      return list;
    }
    for (size_t i = 0; i < kCount; ++i) {
      const double number = (*numbers)[i % numbers->size()];
      constexpr double kMost = sizeof(T) == 1 ? 255 : 1e9;
      constexpr double kLeast = sizeof(T) == 1 ? 0 : -kMost;
      if (number >= kLeast && number <= kMost &&
          (!std::is_integral_v<T> || number == std::floor(number))) {
        list[i] = number;
      } else {
        Fail(name, absl::StrCat(
                       "must be ", std::is_integral_v<T> ? "whole, and " : "",
                       "from ", kLeast, " to ", kMost, ", not ", number));
      }
    }
    return list;
  }

  template <typename T>
  T One(std::string_view name, std::optional<T> otherwise = {}) {
    return List<T, 1>(name, otherwise)[0];
  }

  int Choice(std::string_view name,
             std::initializer_list<std::string_view> words, int otherwise) {
    if (!Has(name)) return otherwise;
    const auto* word = Find<std::string>(name);
    const auto* found = std::ranges::find(
        words, word == nullptr ? "" : absl::AsciiStrToLower(*word));
    if (found != words.end()) return found - words.begin();
    Fail(name, "must be one of " + absl::StrJoin(words, ", "));
    return otherwise;
  }

  Size Sides(std::string_view name = "size") {
    const auto [height, width] = List<int, 2>(name);
    return {height, width};
  }

  Size CropSize() { return {One<int>("height"), One<int>("width")}; }
  Fill Color(uint8_t otherwise = 0) {
    return List<uint8_t, 3>("fill", otherwise);
  }
  std::optional<Point> Center() {
    return Has("center") ? std::optional(List<double, 2>("center"))
                         : std::nullopt;
  }

  Filter ResizeFilter(Filter otherwise = format::Preprocess::PILLOW_BILINEAR) {
    if (One<int>("antialias", 1) == 0) {
      Fail("antialias",
           "cannot be off in Pillow's resize; give interpolation "
           "opencv-bilinear");
    }
    return static_cast<Filter>(
        Choice("interpolation",
               {"opencv-bilinear", "nearest", "box", "bilinear", "hamming",
                "bicubic", "lanczos"},
               otherwise));
  }

  WarpOptions Warping(Interpolation otherwise = Interpolation::kNearest) {
    return {static_cast<Interpolation>(
                Choice("interpolation", {"nearest", "bilinear", "bicubic"},
                       static_cast<int>(otherwise))),
            Color()};
  }

  std::array<Point, 4> Quad(std::string_view name) {
    if (Count(name) != 8) Fail(name, "must be four points");
    const auto n = List<double, 8>(name);
    return {{{n[0], n[1]}, {n[2], n[3]}, {n[4], n[5]}, {n[6], n[7]}}};
  }

 private:
  template <typename T>
  const T* Find(std::string_view name) const {
    const auto found = arguments_.find(name);
    return found == arguments_.end() ? nullptr : std::get_if<T>(&found->second);
  }

  void Fail(std::string_view name, std::string_view fault) {
    status_.Update(Invalid(name, " ", fault));
  }

  const Arguments& arguments_;
  absl::Status status_;
};

template <typename Function, typename... Values>
Step Bind(Function function, Values... values) {
  return [=](const ImageView& picture) { return function(picture, values...); };
}

// One number is the short side, and two are the height and the width.
struct Target {
  explicit Target(Reader& in)
      : size(in.Sides()),
        short_side(in.Count("size") == 1),
        filter(in.ResizeFilter()) {
    if (in.Has("max_size")) max_size = in.One<int>("max_size");
  }
  Size For(const ImageView& picture) const {
    return short_side ? WithShortSide(picture, size.height, max_size) : size;
  }

  Size size;
  bool short_side;
  Filter filter;
  std::optional<int> max_size;
};

Step MakeResize(Reader& in) {
  return [target = Target(in)](const ImageView& picture) {
    return Resize(picture, target.For(picture), target.filter);
  };
}

Step MakeResizedCrop(Reader& in) {
  const Target target(in);
  const Size crop = in.CropSize();
  return Bind(ResizedCrop, in.One<int>("top"), in.One<int>("left"), crop,
              target.For({crop.width, crop.height}), target.filter);
}

Step MakePad(Reader& in) {
  return Bind(
      Pad, in.List<int, 4>("padding"), in.Color(),
      static_cast<PaddingMode>(in.Choice(
          "padding_mode", {"constant", "edge", "reflect", "symmetric"}, 0)));
}

Step MakeAffine(Reader& in) {
  Point shear = in.List<double, 2>("shear", 0);
  // One number shears along x alone.
  if (in.Count("shear") == 1) shear[1] = 0;
  return Bind(Affine,
              AffineMotion{in.One<double>("angle", 0),
                           in.List<double, 2>("translate", 0),
                           in.One<double>("scale", 1), shear, in.Center()},
              in.Warping());
}

struct Entry {
  Signature signature;
  std::function<Step(Reader&)> make;
};

Entry Plain(const char* name,
            absl::StatusOr<Image> (*function)(const ImageView&)) {
  return {{name}, [=](Reader&) { return function; }};
}

template <typename T>
Entry WithNumber(const char* name, const char* parameter,
                 absl::StatusOr<Image> (*function)(const ImageView&, T),
                 std::optional<T> otherwise = {}) {
  return {{name, {parameter}}, [=](Reader& in) {
            return Bind(function, in.One<T>(parameter, otherwise));
          }};
}

const std::vector<Entry>& Entries() {
  static const auto& entries = *new std::vector<Entry>{
      Plain("hflip", Hflip),
      Plain("vflip", Vflip),
      {{"crop", {"top", "left", "height", "width"}},
       [](Reader& in) {
         return Bind(Crop, in.One<int>("top"), in.One<int>("left"),
                     in.CropSize(), Fill());
       }},
      {{"center_crop", {"output_size"}},
       [](Reader& in) { return Bind(CenterCrop, in.Sides("output_size")); }},
      {{"resize", {"size", "interpolation", "max_size", "antialias"}},
       MakeResize},
      {{"resized_crop",
        {"top", "left", "height", "width", "size", "interpolation",
         "antialias"}},
       MakeResizedCrop},
      {{"pad", {"padding", "fill", "padding_mode"}}, MakePad},
      {{"letterbox", {"size", "fill", "interpolation"}},
       [](Reader& in) {
         return Bind(Letterbox, in.Sides(), in.Color(114),
                     in.ResizeFilter(format::Preprocess::OPENCV_BILINEAR));
       }},
      {{"rotate", {"angle", "interpolation", "expand", "center", "fill"}},
       [](Reader& in) {
         return Bind(Rotate, in.One<double>("angle"), in.Warping(),
                     in.One<int>("expand", 0) != 0, in.Center());
       }},
      {{"affine",
        {"angle", "translate", "scale", "shear", "interpolation", "fill",
         "center"}},
       MakeAffine},
      {{"perspective", {"startpoints", "endpoints", "interpolation", "fill"}},
       [](Reader& in) {
         return Bind(Perspective, in.Quad("startpoints"), in.Quad("endpoints"),
                     in.Warping(Interpolation::kBilinear));
       }},
      Plain("invert", Invert),
      WithNumber("adjust_brightness", "brightness_factor", AdjustBrightness),
      WithNumber("adjust_contrast", "contrast_factor", AdjustContrast),
      WithNumber("adjust_saturation", "saturation_factor", AdjustSaturation),
      WithNumber("adjust_hue", "hue_factor", AdjustHue),
      WithNumber("adjust_sharpness", "sharpness_factor", AdjustSharpness),
      WithNumber("posterize", "bits", Posterize),
      WithNumber("solarize", "threshold", Solarize),
      Plain("autocontrast", Autocontrast),
      Plain("equalize", Equalize),
      {{"gaussian_blur", {"kernel_size", "sigma"}},
       [](Reader& in) {
         return Bind(GaussianBlur, in.List<int, 2>("kernel_size"),
                     in.List<double, 2>("sigma", 0));
       }},
      WithNumber<int>("rgb_to_grayscale", "num_output_channels", RgbToGrayscale,
                      1),
  };
  return entries;
}

}  // namespace

std::vector<Signature> StepSignatures() {
  std::vector<Signature> signatures;
  for (const Entry& entry : Entries()) signatures.push_back(entry.signature);
  return signatures;
}

absl::StatusOr<Step> MakeStep(std::string_view name,
                              const Arguments& arguments) {
  const auto entry = std::ranges::find(
      Entries(), name, [](const Entry& each) -> std::string_view {
        return each.signature.name;
      });
  KILN_REQUIRE(entry != Entries().end(), "there is no transform '", name, "'");
  const Signature& signature = entry->signature;
  for (const auto& [key, value] : arguments) {
    KILN_REQUIRE(!signature.parameters.empty(), name, " takes no arguments");
    KILN_RETURN_IF_ERROR(About(name, CheckKey(key, signature.parameters)));
  }
  Reader reader(arguments);
  Step step = entry->make(reader);
  KILN_RETURN_IF_ERROR(About(name, reader.status()));
  return [&signature, step = std::move(step)](const ImageView& picture) {
    return About(signature.name, step(picture));
  };
}

}  // namespace kiln::transforms
