#ifndef KILN_NPU_PLUGINS_TESTING_FAKE_DEVICE_H_
#define KILN_NPU_PLUGINS_TESTING_FAKE_DEVICE_H_

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

// What the fakes of the vendors' libraries share. They are for one thread.
namespace kiln::plugins {

// A test's view of a fake.
struct FakeDevice {
  // Counts a call, and returns whether it must fail.
  bool ShouldFail(const char* function) {
    calls.emplace_back(function);
    return std::ssize(calls) == failing_call;
  }

  // The 1-based index in `calls` of the one call that fails, or 0.
  int failing_call = 0;
  std::vector<std::string> calls;
  // Handles, tasks and buffers that were acquired and not released.
  int resource_count = 0;
  // The last value given to rknn_set_core_mask, as in the runner's settings.
  std::string cores;
};

// A line of a fake's model: input|output NAME TYPE LAYOUT SHAPE [QUANTIZATION].
struct FakeTensor {
  int64_t CountElements() const {
    int64_t count = 1;
    for (const int32_t size : shape) count *= size;
    return count;
  }

  std::string name;
  std::string type;
  std::string layout;
  std::vector<int32_t> shape;
  std::string quantization;
};

// Output k repeats the real values of input k, modulo the number of inputs. An
// image's values are its pixels in N, C, H, W order, or its NV12 bytes.
struct FakeModel {
  explicit FakeModel(std::string_view text) {
    std::istringstream lines{std::string(text)};
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      std::string kind;
      std::string shape;
      FakeTensor tensor;
      words >> kind >> tensor.name >> tensor.type >> tensor.layout >> shape >>
          tensor.quantization;
      std::istringstream sizes(shape);
      for (std::string size; std::getline(sizes, size, 'x');)
        tensor.shape.push_back(std::stoi(size));
      if (kind == "input") inputs.push_back(tensor);
      if (kind == "output") outputs.push_back(tensor);
      if (kind == "fault") fault = tensor.name;
    }
  }

  std::vector<FakeTensor> inputs;
  std::vector<FakeTensor> outputs;
  // From a line "fault NAME".
  std::string fault;
};

}  // namespace kiln::plugins

// Aborts on a misuse of the API, which a real library might not report.
#define FAKE_REQUIRE(condition)                                         \
  do {                                                                  \
    if (condition) break;                                               \
    std::fprintf(stderr, "%s: API misuse: %s\n", __func__, #condition); \
    std::abort();                                                       \
  } while (false)

extern "C" __attribute__((
    visibility("default"))) kiln::plugins::FakeDevice* GetFakeDevice();

#endif  // KILN_NPU_PLUGINS_TESTING_FAKE_DEVICE_H_
