"""How PyTorch runs: its threads, its devices, their precision and their memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch

from semblant.common.arrays import Floats
from semblant.errors import ModelError

Item = TypeVar("Item")
Result = TypeVar("Result")

_DEFAULT_THREAD_COUNT = torch.get_num_threads()


def find_device(name: str) -> torch.device:
    """Return the device for a `--device` value. Raises ModelError if PyTorch has no such device."""
    device = torch.device(name.removeprefix("torch-"))
    if device.type != "cpu" and (device.index or 0) >= getattr(torch, device.type).device_count():
        raise ModelError(
            f"PyTorch finds no device {name}. Check its driver, and that this build of PyTorch is "
            "for it, or leave the device out."
        )
    return device


def get_dtype(device: torch.device) -> torch.dtype:
    """Return the precision at which models run on `device`: float32 on a CPU, else float16."""
    return torch.float32 if device.type == "cpu" else torch.float16


def require_finite(values: Floats) -> Floats:
    """Return `values`, or raise a ModelError about overflow if one is infinite or NaN."""
    if not np.isfinite(values).all():
        raise ModelError("This model overflows in half precision. Run it on the cpu.")
    return values


class BatchSplitter:
    """Runs a function on batches that fit the device's memory.

    Running out of memory halves the batch size, for later calls too.
    """

    def __init__(self) -> None:
        self._max_batch_size: int | None = None

    def map_batches(
        self, function: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """Return the concatenated results of `function` on batches of `items`, in inference mode.

        `function` must return one result for each item. A batch that runs out of memory is retried
        at half the size; a single item that does raises ModelError.
        """
        results: list[Result] = []
        while batch := items[len(results) :][: self._max_batch_size]:
            with enter_inference_mode(bulk=True):
                try:
                    results += function(batch)
                except torch.OutOfMemoryError:
                    if len(batch) == 1:
                        raise
                    self._max_batch_size = len(batch) // 2
        return results


@contextmanager
def enter_inference_mode(bulk: bool) -> Iterator[None]:
    """Run PyTorch without gradients, and with `bulk` on one core. Out of memory is a ModelError."""
    torch.get_num_threads()  # a thread's first use of torch would undo the next line
    torch.set_num_threads(1 if bulk else _DEFAULT_THREAD_COUNT)
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError as error:
        raise ModelError("The device has too little memory for this model.") from error
    finally:
        torch.set_num_threads(_DEFAULT_THREAD_COUNT)  # new threads inherit the last setting
