"""Walk the boxes of ISO base media files: HEIF, MP4, QuickTime and the JPEG XL container."""

import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

MAX_SIBLING_BOXES = 10_000


def _iterate_boxes(stream: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield the type, content offset and end offset of each box from `start` to `end`."""
    for _ in range(MAX_SIBLING_BOXES):
        stream.seek(min(start, end))
        header = stream.read(16)
        if start + 8 > end or len(header) < 8:
            return
        size, box_type = struct.unpack_from(">I4s", header)
        header_size = 8
        if size == 1:
            size, header_size = int.from_bytes(header[8:]), 16
        box_end = min(start + size, end) if size else end
        yield box_type, start + header_size, box_end
        start = box_end


def iterate_child_boxes(
    stream: BinaryIO, path: Iterable[tuple[bytes, int]] = ()
) -> Iterator[tuple[bytes, int, int]]:
    """Yield the children of the box at `path` as `_iterate_boxes` does; none if it is absent.

    Each item of `path` is a box type, and the number of bytes that precede that box's children.
    """
    start, end = 0, stream.seek(0, os.SEEK_END)
    for expected_type, header_size in path:
        for box_type, content_start, content_end in _iterate_boxes(stream, start, end):
            if box_type == expected_type:
                start, end = content_start + header_size, content_end
                break
        else:
            return
    yield from _iterate_boxes(stream, start, end)


def read_box_content(stream: BinaryIO, start: int, end: int, max_bytes: int) -> bytes:
    """Return the bytes from `start` to `end`, truncated to `max_bytes`."""
    stream.seek(start)
    return stream.read(max(0, min(end - start, max_bytes)))
