"""Provide what the builds of all models share."""

from pathlib import Path

from safetensors import safe_open

from semblant.common.arrays import Floats
from semblant.errors import ModelError
from semblant.vision.siglip.transformer import TensorReader


def open_tensor_reader(weights_path: Path) -> TensorReader:
    """Return a function that reads a tensor by name from the safetensors file `weights_path`."""
    read_tensor: TensorReader = safe_open(weights_path, "numpy").get_tensor
    return read_tensor


def verify_quantized_outputs(
    int8_vectors: Floats, float_vectors: Floats, min_cosine: float
) -> None:
    """Raise ModelError unless the mean cosine of paired unit vectors reaches `min_cosine`."""
    cosine = float((int8_vectors * float_vectors).sum(axis=1).mean())
    if not cosine >= min_cosine:  # NaN fails too
        raise ModelError(
            f"The int8 model disagrees with the float32 one on this processor (cosine "
            f"{cosine:.3f}), so it was discarded. Upgrade onnxruntime and try again; if that does "
            "not help, report this with the name of the processor."
        )
