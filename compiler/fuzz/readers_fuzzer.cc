// libFuzzer's target for the three readers. tools/fuzz builds and runs it.

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_split.h"
#include "compiler/caffe/import.h"
#include "compiler/check.h"
#include "compiler/compile.h"
#include "compiler/onnx/import.h"
#include "runtime/format/file.h"
#include "runtime/session.h"

namespace kiln {
namespace {

// A model may be large and valid, so only small ones are run.
bool IsSmall(const Graph& graph) {
  double work = 0;
  for (const Value& value : graph.values)
    work += 16 * ElementCount(value.shape);
  for (const Node& node : graph.nodes) {
    const format::MaxPool& pool = node.op.max_pool();
    work += MultiplyCount(graph, node) +
            1.0 * pool.rows().size() * pool.cols().size() *
                ElementCount(graph.output(node).shape);
  }
  return work < 2e7;
}

void TrySource(const absl::StatusOr<SourceModel>& source) {
  if (!source.ok() || !CheckModel(*source, {}).ok() || !IsSmall(source->graph))
    return;
  Compile(source->graph, {}, {}, {.precision = Precision::kFloat})
      .IgnoreError();
}

// The bytes are a file's body, since no mutation would get past the checksum.
void TryFile(std::string_view body) {
  format::File stored;
  if (!stored.ParseFromString(body)) return;
  const auto model = Model::FromBytes(SerializeFile(stored).value());
  if (!model.ok() || !IsSmall((*model)->graph())) return;
  if (const auto session = Session::Create(*model, {.threads = 1});
      session.ok())
    (*session)->SelfTest().IgnoreError();
}

// GCC reports each block that it enters, and libFuzzer reads counters.
[[gnu::section("__libfuzzer_extra_counters"),
  gnu::used]] uint8_t counters[1 << 16];

}  // namespace
}  // namespace kiln

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::no_sanitize_address]] void __wrap___sanitizer_cov_trace_pc() {
  const auto block = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  ++kiln::counters[(block ^ block >> 16) % sizeof(kiln::counters)];
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::string_view reader = std::getenv("KILN_READER");
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (reader == "onnx") {
    kiln::TrySource(kiln::ParseOnnx(bytes, "no-such-folder",
                                    {.keep_going = size % 2 == 0}));
  } else if (reader == "caffe") {
    // The prototxt, a zero byte and the caffemodel.
    const std::pair<std::string_view, std::string_view> files =
        absl::StrSplit(bytes, absl::MaxSplits('\0', 1));
    kiln::TrySource(kiln::ParseCaffe(files.first, files.second));
  } else {
    kiln::TryFile(bytes);
  }
  return 0;
}
