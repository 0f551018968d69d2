"""Configure and open ONNX Runtime sessions."""

import logging
import os
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from semblant.common.arrays import Floats
from semblant.common.cores import count_usable_cores
from semblant.progress import log_duration

_MAX_QUERY_THREAD_COUNT = 4

_logger = logging.getLogger(__name__)


class OnnxSession:
    """A loaded graph. Threads may share it: each call runs on `thread_count` cores.

    `prepack_weights` copies the weights into the layout of the kernels. Without it they stay
    memory-mapped, which loads in a tenth of the time and runs a little slower.
    `skip_optimization` disables the optimizer, for a graph that gains nothing from it.
    `allow_spinning` lets a thread busy-wait for the others, which is faster only on idle cores.
    """

    def __init__(
        self,
        graph: Path | bytes,
        *,
        thread_count: int = 1,
        prepack_weights: bool = True,
        skip_optimization: bool = False,
        allow_spinning: bool = True,
    ) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # has no effect after the import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count
        options.log_severity_level = 4
        options.add_session_config_entry(
            "session.intra_op.allow_spinning", str(int(allow_spinning))
        )
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between calls
        options.add_session_config_entry(
            "session.disable_prepacking", str(int(not prepack_weights))
        )
        if skip_optimization:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def run_inference(self, **inputs: NDArray[Any]) -> list[Floats]:
        """Return all outputs of the graph. The keywords of `inputs` are the graph's input names."""
        outputs: list[Floats] = self._session.run(None, inputs)
        return outputs

    def get_metadata(self, key: str) -> str:
        """Return the value of `key` in the graph's custom metadata."""
        value: str = self._session.get_modelmeta().custom_metadata_map[key]
        return value


def open_onnx_session(
    path: Path, *, bulk: bool = False, skip_optimization: bool = False, allow_spinning: bool = True
) -> OnnxSession:
    """Load the int8 graph at `path`, tuned for throughput with `bulk` and else for latency."""
    thread_count = 1 if bulk else min(count_usable_cores(), _MAX_QUERY_THREAD_COUNT)
    with log_duration(_logger, f"Loading {str(path)!r} for the CPU") as counts:
        counts["threads"] = thread_count
        return OnnxSession(
            path,
            thread_count=thread_count,
            prepack_weights=bulk,
            skip_optimization=skip_optimization,
            allow_spinning=allow_spinning,
        )
