"""Measures Kiln against its peers. See docs/developing.md."""

import sys

# OpenVINO and NNCF report usage through this package, and use a silent stub when it cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
