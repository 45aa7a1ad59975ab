#!/usr/bin/env bash
# Kiln's main job on a small detector and generated pictures: compile to int8, verify, soak, report.
set -euo pipefail

out=${BUILD_WORKING_DIRECTORY:?run this as tools/bazel run //examples:demo}/out/demo-$(date +%Y%m%d-%H%M%S)
echo "Drawing pictures in $out"
examples/draw_shapes "$out/calib" 100 1
examples/draw_shapes "$out/val" 400 2

command=(qualify "$(realpath examples/shapes.onnx)" --calib "$out/calib/images" --data "$out/val/instances.json"
  --duration 10s -o "$out/report")
echo "kiln ${command[*]}"
exec cli/kiln "${command[@]}"
