#include <array>

#include "base/interrupt.h"
#include "cli/command.h"
#include "cli/resource_exhaustion.h"
#include "cli/subcommands.h"

namespace kiln::cli {
namespace {

constexpr auto kSubcommands = std::to_array<Subcommand>({
    {"check", "Show how each node would compile, and all that cannot",
     "kiln check yolo11n.onnx --target rdk-x5", MakeCheck},
    {"compile", "Quantize and compile an ONNX or Caffe model into a .kiln file",
     "kiln compile yolo11n.onnx --calib images -o yolo11n.kiln", MakeCompile},
    {"run", "Run a model on images, videos or tensors",
     "kiln run yolo11n.kiln street.jpg --draw results", MakeRun},
    {"eval",
     "Measure accuracy on a labelled set, or distance from the float model",
     "kiln eval yolo11n.kiln --data val/instances.json --against yolo11n.onnx",
     MakeEval},
    {"verify", "Judge what a model loses against its source, and find where",
     "kiln verify yolo11n.kiln --against yolo11n.onnx --data "
     "val/instances.json --html verify.html",
     MakeVerify},
    {"compare", "Grade one operator's output by the precision standard",
     "kiln compare actual.npy golden.npy --third-party other.npy --level L1",
     MakeCompare},
    {"layers", "Find the first layer at which this host or a board differs",
     "kiln layers yolo11n.kiln --board layers-from-board", MakeLayers},
    {"bench", "Measure latency on this machine",
     "kiln bench yolo11n.kiln --threads 1 --source street.jpg", MakeBench},
    {"perf", "Show each layer's precision, work and time on this machine",
     "kiln perf yolo11n.kiln --threads 1", MakePerf},
    {"inspect", "Show what a model file holds",
     "kiln inspect yolo11n.kiln --program", MakeInspect},
    {"pack", "Put several compiled models in one file",
     "kiln pack detector=yolo11n.kiln classifier=resnet18.kiln -o camera.kiln",
     MakePack},
    {"export", "Write a .kiln file as standard QDQ ONNX",
     "kiln export yolo11n.kiln -o yolo11n-qdq.onnx", MakeExport},
    {"prune",
     "Remove the channels that matter least, and write a smaller ONNX file",
     "kiln prune yolo11n.onnx --calib images --keep 80% --data "
     "val/instances.json -o small.onnx",
     MakePrune},
    {"qualify", "Compile, verify and soak a model, and write its report",
     "kiln qualify yolo11n.onnx --calib images --data val/instances.json "
     "--duration 60s -o out",
     MakeQualify},
    {"report",
     "Recheck a report, sign it, or compare it with an earlier release",
     "kiln report --check out", MakeReport},
    {"farm", "Run and use a lab of boards", "kiln farm boards", nullptr},
    {"farm init", "Make a lab's certificates and its lab.yaml",
     "kiln farm init --host lab.example.com", MakeFarmInit},
    {"farm install", "Install or upgrade a board's agent over SSH",
     "kiln farm install root@10.0.0.5 --bundle out/kiln-agent-aarch64.tar.gz",
     MakeFarmInstall},
    {"farm serve", "Run the lab's controller", "kiln farm serve",
     MakeFarmServe},
    {"farm boards", "Show the boards and their sensors",
     "kiln farm boards --watch", MakeFarmBoards},
    {"farm layers", "Get each layer's output from a board, for kiln layers",
     "kiln farm layers x5-1 yolo11n.kiln -o layers", MakeFarmLayers},
    {"farm submit", "Compile and verify a model, and queue its soak",
     "kiln farm submit yolo11n.onnx --calib images --data val/instances.json "
     "--duration 72h --boards rdk-x5",
     MakeFarmSubmit},
    {"farm status", "Show the queue and the latest verdicts",
     "kiln farm status", MakeFarmStatus},
    {"farm fetch", "Wait for a job, and get its report",
     "kiln farm fetch 20270104-020000-9f3a2c -o out", MakeFarmFetch},
    {"farm cancel", "Stop a job, keeping what it has recorded",
     "kiln farm cancel 20270104-020000-9f3a2c", MakeFarmCancel},
    {"farm remove", "Delete a finished job's evidence and report from the lab",
     "kiln farm remove 20270104-020000-9f3a2c", MakeFarmRemove},
    {"farm schedule", "List, add or remove soaks that repeat",
     "kiln farm schedule yolo11n.onnx --calib images --data val/instances.json "
     "--duration 6h --name nightly --cron '0 22 * * *'",
     MakeFarmSchedule},
});

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) {
  kiln::cli::ExitOnResourceExhaustion();
  kiln::HandleEndingSignals();
  return static_cast<int>(
      kiln::cli::Dispatch(kiln::cli::kSubcommands, argc, argv));
}
