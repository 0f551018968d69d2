"""Wrap the formats that Semblant decodes with NumPy as Pillow images."""

from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semblant.errors import PictureError


class ArrayImage(Image.Image):
    """An image with a known size and metadata, whose first `load` calls `read_pixels`."""

    def __init__(
        self,
        mode: str,
        size: tuple[int, int],
        bytes_per_pixel: int,
        read_pixels: Callable[["ArrayImage"], NDArray[np.uint8]],
    ) -> None:
        """Store the header without reading pixels. Raises ValueError if `size` is empty.

        `read_pixels` returns an array (height, width, channels). `bytes_per_pixel` estimates its
        peak memory, for the pixel budget.
        """
        super().__init__()
        if min(size) < 1:
            raise ValueError(f"invalid image size: {size}")
        self._mode = mode
        self._size = size
        self.bytes_per_pixel = bytes_per_pixel
        self._read_pixels: Callable[[ArrayImage], NDArray[np.uint8]] | None = read_pixels

    def load(self) -> Any:
        if self._read_pixels:
            channels = np.moveaxis(self._read_pixels(self), 2, 0)
            self.im = Image.merge(self.mode, list(map(Image.fromarray, channels))).im
            self._read_pixels = None
        return super().load()


def read_exactly(stream: BinaryIO, byte_count: int) -> bytes:
    """Read `byte_count` bytes. Raises PictureError, before allocating, if fewer remain."""
    position = stream.tell()
    if position + byte_count > stream.seek(0, 2):
        raise PictureError(f"truncated: {byte_count:,} bytes expected at offset {position:,}")
    stream.seek(position)
    return stream.read(byte_count)
