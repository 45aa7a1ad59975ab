// Both runners, through Kiln's own loader, on fakes of the vendors' libraries.
// KILN_TEST_PLUGINS names a directory with other builds of them.

#include <dlfcn.h>

#include <cmath>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/testing.h"
#include "npu/plugins/testing/fake_device.h"
#include "runtime/backends/delegate/delegate_backend.h"
#include "runtime/backends/delegate/image_encoder.h"

namespace kiln {
namespace {

using format::ImageInput;
using testing::ElementsAreArray;
using testing::HasSubstr;

constexpr char kX5[] = "rdk-x5";
constexpr char kRk3588[] = "rk3588";

std::vector<float> GetFloats(const TensorView& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

class PluginTest : public testing::Test {
 protected:
  void LoadRunner(const std::string& name) {
    const char* directory = std::getenv("KILN_TEST_PLUGINS");
    const std::string library =
        FindPlugins(directory != nullptr ? directory : "npu/plugins").at(name);
    plugin_ = Must(LoadPlugin(library));
    device_ = reinterpret_cast<decltype(&GetFakeDevice)>(
        dlsym(dlopen(library.c_str(), RTLD_NOW), "GetFakeDevice"))();
    *device_ = {};
  }

  void TearDown() override { EXPECT_EQ(device_->resource_count, 0); }

  absl::StatusOr<std::unique_ptr<Backend>> OpenModel(
      std::string_view model, const RunnerSignature& signature) const {
    return CreateDelegateBackend(plugin_, model, 1, signature);
  }

  int DrawInteger(int min, int max) {
    return std::uniform_int_distribution(min, max)(random_);
  }

  // Multiples of 0.25, which every scale of the fakes represents exactly.
  Tensor MakeRandomTensor(const Shape& shape) {
    Tensor tensor(DType::kFloat32, shape);
    for (float& x : tensor.values<float>())
      x = static_cast<float>(DrawInteger(-16, 15)) / 4;
    return tensor;
  }

  // Runs a 6x10 image twice on a model that was made without Kiln, and checks
  // that the model received it in `encoding`.
  void ExpectImageArrives(std::string_view input_line,
                          format::Preprocess::Color color,
                          ImageInput::Encoding encoding) {
    SCOPED_TRACE(input_line);
    const int channel_count = color == format::Preprocess::GRAY ? 1 : 3;
    format::Preprocess contract;
    contract.set_height(6);
    contract.set_width(10);
    contract.set_color(color);
    for (int c = 0; c < channel_count; ++c) {
      contract.add_mean(static_cast<float>(100 + c));
      contract.add_std(static_cast<float>(57 + c));
    }
    const RunnerSignature signature = MakeImageSignature(contract);
    const bool is_nv12 = encoding >= ImageInput::NV12_FULL_RANGE;
    const auto backend =
        Must(OpenModel(absl::StrCat(input_line, "\noutput y f32 nchw 1x",
                                    is_nv12 ? 90 : 60 * channel_count),
                       signature));
    ASSERT_NE(backend->GetImageInput(), nullptr);
    ASSERT_EQ(backend->GetImageInput()->encoding(), encoding);
    for (int run = 0; run < 2; ++run) {
      Tensor image(DType::kFloat32, signature.inputs[0].shape);
      std::vector<float> expected(image.size());
      for (int i = 0; i < image.size(); ++i) {
        const int c = i / 60;
        const auto pixel = static_cast<float>(DrawInteger(0, 255));
        image.Set(i, (pixel - contract.mean(c)) / contract.std(c));
        expected[encoding == ImageInput::REVERSED_PIXELS ? (2 - c) * 60 + i % 60
                                                         : i] = pixel;
      }
      if (is_nv12) {
        ImageEncoder encoder(*backend->GetImageInput(), image.shape());
        const auto bytes = Must(encoder.Encode(image.view())).values<uint8_t>();
        expected.assign(bytes.begin(), bytes.end());
      }
      ASSERT_THAT(backend->Run({{image.view()}}), IsOk());
      EXPECT_EQ(GetFloats(backend->outputs()[0]), expected);
    }
  }

  std::mt19937 random_{17};
  Plugin plugin_;
  plugins::FakeDevice* device_ = nullptr;
};

class EachPluginTest : public PluginTest,
                       public testing::WithParamInterface<std::string> {
 protected:
  EachPluginTest() {
    LoadRunner(GetParam());
    signature_.toolchain.set_chip(IsX5() ? "bayes-e" : "rk3588");
    signature_.toolchain.set_version(IsX5() ? "1.24.3" : "2.5.0");
  }

  static bool IsX5() { return GetParam() == kX5; }

  // The model lists its tensors in the opposite order.
  const std::string model_ = absl::StrCat(
      "input b f32 nchw 1x7x5\n",
      IsX5() ? "input a s8 nchw 2x3x4x5 tensor\n" : "input a s8 nhwc 2x4x5x3\n",
      "output from_b f32 nchw 1x7x5x1\noutput from_a s32 nchw 2x3x4x5 "
      "channel\n");
  RunnerSignature signature_ = {
      .inputs = {{"a", {2, 3, 4, 5}}, {"b", {1, 7, 5}}},
      .outputs = {{"from_a", {2, 3, 4, 5}}, {"from_b", {1, 7, 5}}}};
};

TEST_P(EachPluginTest, MatchesTensorsByNameInIndependentSessions) {
  const auto first = Must(OpenModel(model_, signature_));
  const auto second = Must(OpenModel(model_, signature_));
  EXPECT_THAT(first->GetDescription(),
              HasSubstr(IsX5() ? "libdnn 1.24.5" : "driver 0.9.8"));
  for (int run = 0; run < 3; ++run) {
    const Tensor inputs[] = {MakeRandomTensor({2, 3, 4, 5}),
                             MakeRandomTensor({1, 7, 5})};
    const Tensor others[] = {MakeRandomTensor({2, 3, 4, 5}),
                             MakeRandomTensor({1, 7, 5})};
    ASSERT_THAT(first->Run(Views(inputs)), IsOk());
    ASSERT_THAT(second->Run(Views(others)), IsOk());
    for (int i = 0; i < 2; ++i) {
      EXPECT_THAT(first->outputs()[i].shape,
                  ElementsAreArray(inputs[i].shape()));
      EXPECT_EQ(GetFloats(first->outputs()[i]), GetFloats(inputs[i].view()));
      EXPECT_EQ(GetFloats(second->outputs()[i]), GetFloats(others[i].view()));
    }
  }
}

TEST_P(EachPluginTest, ReportsEveryFailingCallAndLeaksNothing) {
  if (!IsX5()) plugin_.settings = "cores = all";
  const Tensor inputs[] = {MakeRandomTensor({2, 3, 4, 5}),
                           MakeRandomTensor({1, 7, 5})};
  // The number of calls before closing, which cannot report a failure.
  size_t reported_call_count = 0;
  const auto open_and_run = [&]() -> absl::Status {
    const auto backend = OpenModel(model_, signature_);
    if (!backend.ok()) return backend.status();
    absl::Status status = (*backend)->Run(Views(inputs));
    if (device_->failing_call == 0) reported_call_count = device_->calls.size();
    if (status.ok()) return status;
    // A failed run leaves the session usable.
    EXPECT_THAT((*backend)->Run(Views(inputs)), IsOk());
    EXPECT_EQ(GetFloats((*backend)->outputs()[0]), GetFloats(inputs[0].view()));
    return status;
  };
  ASSERT_THAT(open_and_run(), IsOk());
  const std::vector<std::string> calls = device_->calls;
  ASSERT_GT(reported_call_count, 10);
  for (int i = 0; i < calls.size(); ++i) {
    SCOPED_TRACE(absl::StrCat("call ", i, ": ", calls[i]));
    *device_ = {.failing_call = i + 1};
    const absl::Status status = open_and_run();
    if (i < reported_call_count) {
      EXPECT_THAT(status, FailsWith(calls[i] + " returned -"));
      EXPECT_THAT(status, FailsWith("(timeout)"));
    }
    EXPECT_EQ(device_->resource_count, 0);
  }
}

TEST_P(EachPluginTest, RefusesAnotherChipDriverOrRuntime) {
  EXPECT_THAT(OpenModel(model_ + "fault chip", signature_),
              FailsWith(IsX5() ? "this board's BPU" : "another chip"));
  EXPECT_THAT(
      OpenModel(model_ + "fault driver", signature_),
      FailsWith(IsX5() ? "release of libdnn" : "driver does not match"));
  EXPECT_THAT(OpenModel("garbage", signature_),
              FailsWith(IsX5() ? ".bin" : ".rknn"));
  EXPECT_THAT(OpenModel("", signature_), FailsWith("0 bytes"));
  for (const char* version :
       {IsX5() ? "1.25.0" : "2.10.0", "3.0.0", "0.1.0", "latest", "2"}) {
    signature_.toolchain.set_version(version);
    EXPECT_THAT(OpenModel(model_, signature_),
                FailsWith(absl::StrCat("but toolchain '", version, "'")));
  }
  for (const char* version : {IsX5() ? "1.9.9" : "2.3.2", ""}) {
    signature_.toolchain.set_version(version);
    EXPECT_THAT(OpenModel(model_, signature_), IsOk());
  }
  signature_.toolchain.set_chip("rk3566");
  EXPECT_THAT(OpenModel(model_, signature_),
              FailsWith("for the chip 'rk3566'"));
}

TEST_P(EachPluginTest, RefusesAModelThatDiffersFromItsDeclaration) {
  const auto open_edited = [&](auto edit) {
    RunnerSignature signature = signature_;
    edit(signature);
    return OpenModel(model_, signature);
  };
  EXPECT_THAT(open_edited([](auto& s) { s.inputs.pop_back(); }),
              FailsWith("2 inputs, not 1"));
  EXPECT_THAT(open_edited([](auto& s) { s.outputs.pop_back(); }),
              FailsWith("2 outputs, not 1"));
  EXPECT_THAT(open_edited([](auto& s) { s.inputs[0].name = "c"; }),
              FailsWith("no input 'c', only b, a"));
  EXPECT_THAT(open_edited([](auto& s) { s.outputs[0] = s.outputs[1]; }),
              FailsWith("declared twice"));
  EXPECT_THAT(open_edited([](auto& s) { s.inputs[0].shape = {2, 4, 5, 3}; }),
              FailsWith("input 'a': it is 2x3x4x5 in the model, not 2x4x5x3"));
  EXPECT_THAT(open_edited([](auto& s) { s.outputs[1].shape = {1, 5, 7}; }),
              FailsWith("output 'from_b' is 1x7x5x1 in the model, not 1x5x7"));
  EXPECT_THAT(
      open_edited([](auto& s) {
        s.inputs[0].image.emplace().set_encoding(ImageInput::NV12_FULL_RANGE);
      }),
      FailsWith("input 'a' takes KilnEncoding"));

  const auto backend = Must(OpenModel(model_, signature_));
  const Tensor tensor = MakeRandomTensor({1, 7, 5});
  EXPECT_THAT(backend->Run({{tensor.view()}}),
              FailsWith("takes 2 inputs, not 1"));
  EXPECT_THAT(backend->Run({{tensor.view(), tensor.view()}}),
              FailsWith("shape 2x3x4x5, not"));
}

TEST_P(EachPluginTest, RefusesUnknownSettings) {
  const std::string key = IsX5() ? "rgb_input" : "input";
  const std::string line = key + (IsX5() ? " = int8\n" : " = float\n");
  const std::pair<std::string, std::string> cases[] = {
      {"speed = 3", "one of the keys"},
      {key, "KEY = VALUE"},
      {key + " =", "choose from"},
      {line + line, "twice"}};
  for (const auto& [settings, error] : cases) {
    plugin_.settings = settings;
    EXPECT_THAT(OpenModel(model_, signature_), FailsWith(error));
  }
  plugin_.settings = "# A comment\n\n" + line;
  EXPECT_THAT(OpenModel(model_, signature_), IsOk());
}

INSTANTIATE_TEST_SUITE_P(All, EachPluginTest, testing::Values(kX5, kRk3588));

TEST_F(PluginTest, X5PreservesValuesInEveryTypeLayoutAndQuantization) {
  LoadRunner(kX5);
  const auto draw_format = [&](const Shape& shape) {
    const char* types[] = {"f32", "s8", "u8", "s16", "s32"};
    const char* quantizations[] = {"tensor", "channel", "shift"};
    const std::string_view type = types[DrawInteger(0, 4)];
    return absl::StrCat(
        type, DrawInteger(0, 1) == 0 ? " nchw " : " nhwc ",
        absl::StrJoin(shape, "x"), " ",
        type == "f32" ? ""
                      : quantizations[DrawInteger(0, type == "u8" ? 1 : 2)]);
  };
  for (int trial = 0; trial < 200; ++trial) {
    Shape shape(DrawInteger(2, 5));
    for (int64_t& size : shape) size = DrawInteger(1, 5);
    const std::string model = absl::StrCat("input x ", draw_format(shape),
                                           "\noutput y ", draw_format(shape));
    const auto backend = Must(OpenModel(model, {.inputs = {{"", shape}}}));
    const Tensor input = MakeRandomTensor(shape);
    ASSERT_THAT(backend->Run({{input.view()}}), IsOk()) << model;
    ASSERT_EQ(GetFloats(backend->outputs()[0]), GetFloats(input.view()))
        << model;
  }
}

TEST_F(PluginTest, X5RoundsToEvenAndSaturates) {
  LoadRunner(kX5);
  // The scale is 0.25.
  const auto backend =
      Must(OpenModel("input x s8 nchw 6x1 shift\noutput y f32 nchw 6x1",
                     {.inputs = {{"", {6, 1}}}}));
  const Tensor input =
      Tensor::Floats({6, 1}, {{0.125f, 0.375f, -0.2f, 1e9f, -INFINITY, NAN}});
  ASSERT_THAT(backend->Run({{input.view()}}), IsOk());
  EXPECT_THAT(GetFloats(backend->outputs()[0]),
              testing::ElementsAre(0, 0.5, -0.25, 31.75, -32, -32));
}

TEST_F(PluginTest, X5RefusesTensorsThatItCannotRead) {
  LoadRunner(kX5);
  const auto open = [&](std::string_view lines) {
    return OpenModel(absl::StrCat("input x f32 nchw 1x4\n", lines),
                     {.inputs = {{"", {1, 4}}}});
  };
  const std::string output = "output y s8 nchw 1x3x2x16 channel\n";
  EXPECT_THAT(open(output), IsOk());
  EXPECT_THAT(open(output + "fault short-buffer"),
              FailsWith("output 'y': its strides span 96 bytes"));
  EXPECT_THAT(open(output + "fault missing-scale"), FailsWith("2 scales"));
  EXPECT_THAT(open(output + "fault two-models"), FailsWith("2 models"));
  EXPECT_THAT(open("output y s64 nchw 1x4"), FailsWith("hbDNNDataType"));
  EXPECT_THAT(open("output y f32 nchw 1x0"), FailsWith("1 to 2^29 elements"));
  EXPECT_THAT(open(""), FailsWith("no outputs"));
  EXPECT_THAT(OpenModel("input x nv12 nchw 1x3x6x10\n" + output,
                        {.inputs = {{"", {1, 3, 6, 10}}}}),
              FailsWith("takes an image"));
}

TEST_F(PluginTest, X5TakesEveryImageTypeOfAUsersModel) {
  LoadRunner(kX5);
  const auto rgb = format::Preprocess::RGB;
  const auto bgr = format::Preprocess::BGR;
  ExpectImageArrives("input x rgb nchw 1x3x6x10", rgb, ImageInput::PIXELS);
  ExpectImageArrives("input x rgb nhwc 1x6x10x3", rgb, ImageInput::PIXELS);
  ExpectImageArrives("input x bgr nhwc 1x6x10x3", bgr, ImageInput::PIXELS);
  ExpectImageArrives("input x bgr nchw 1x3x6x10", rgb,
                     ImageInput::REVERSED_PIXELS);
  ExpectImageArrives("input x rgb nhwc 1x6x10x3", bgr,
                     ImageInput::REVERSED_PIXELS);
  ExpectImageArrives("input x y nchw 1x1x6x10", format::Preprocess::GRAY,
                     ImageInput::PIXELS);
  ExpectImageArrives("input x nv12 nchw 1x3x6x10", rgb,
                     ImageInput::NV12_FULL_RANGE);
  ExpectImageArrives("input x nv12_separate nhwc 1x6x10x3", bgr,
                     ImageInput::NV12_FULL_RANGE);
  plugin_.settings = " NV12_Range=Limited \r\n";
  ExpectImageArrives("input x nv12 nchw 1x3x6x10", rgb,
                     ImageInput::NV12_LIMITED_RANGE);
}

TEST_F(PluginTest, SettingsChooseTheInputOfAUsersModel) {
  format::Preprocess contract;
  contract.set_height(1);
  contract.set_width(1);
  contract.mutable_mean()->Resize(3, 0);
  contract.mutable_std()->Resize(3, 2);
  const Tensor image = Tensor::Floats({1, 3, 1, 1}, {{1, 2, 100}});
  const auto run = [&](const char* runner, const char* settings) {
    LoadRunner(runner);
    plugin_.settings = settings;
    const auto backend =
        Must(OpenModel("input x rgb nhwc 1x1x1x3\noutput y f32 nchw 1x3",
                       MakeImageSignature(contract)));
    EXPECT_THAT(backend->Run({{image.view()}}), IsOk());
    return GetFloats(backend->outputs()[0]);
  };
  EXPECT_THAT(run(kX5, ""), testing::ElementsAre(2, 4, 200));
  // The fake reads int8 either way.
  EXPECT_THAT(run(kX5, "rgb_input = uint8"),
              testing::ElementsAre(130, 132, 72));
  EXPECT_THAT(run(kRk3588, ""), testing::ElementsAre(2, 4, 200));
  EXPECT_EQ(device_->cores, "");
  EXPECT_THAT(run(kRk3588, "input = float\ncores = 2"),
              testing::ElementsAre(1, 2, 100));
  EXPECT_EQ(device_->cores, "2");
}

TEST_F(PluginTest, Rk3588TakesPixelsAsNhwcWhateverTheModelReports) {
  LoadRunner(kRk3588);
  ExpectImageArrives("input x s8 nhwc 1x6x10x3", format::Preprocess::BGR,
                     ImageInput::PIXELS);
  ExpectImageArrives("input x s8 nchw 1x3x6x10", format::Preprocess::RGB,
                     ImageInput::PIXELS);
  ExpectImageArrives("input x s8 nhwc 1x6x10x1", format::Preprocess::GRAY,
                     ImageInput::PIXELS);
}

}  // namespace
}  // namespace kiln
