"""Opening an ONNX graph with the settings that suit a daemon."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from claude_hooks.providers.lazy_numpy import NDArray


def open_session(graph: Path, weights: Mapping[str, NDArray[Any]] | None = None) -> Any:
    """`weights` are those that the graph names but does not hold."""
    # Read at import. Without it, it keeps a device id and usage events in the home folder.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy  # noqa: F401  # onnxruntime enters it midway, and could race another thread
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(os.cpu_count() or 1, 2)  # more gain little on a prompt
    # The second thread shares a core with the keyword search, so it takes work as it can.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.dynamic_block_base", "2")
    options.enable_mem_pattern = False  # it would keep a plan for every input length
    options.log_severity_level = 3
    if weights:
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(one) for one in weights.values()]
        options.add_external_initializers(list(weights), values)  # which copies them
    return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
