"""Store named arrays in one memory-mappable file, as consecutive records in NumPy's format."""

import math
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

NamedArrays = dict[str, NDArray[Any]]
Value = TypeVar("Value")

# Matches only the headers of `write_arrays`. NumPy's parser raises many types on a corrupt one.
_HEADER_PATTERN = re.compile(
    rb"\{'descr': '([<>|](?:b1|[iu][1248]|f[248]|[SU][1-9]\d{0,7}))', 'fortran_order': False, "
    rb"'shape': \(((?:\d{1,18}(?:, |,|(?=\)))){0,32})\), \} *\n"
)


@dataclass(frozen=True)
class ChunkedArray:
    """An array written without being fully in memory: `chunks`, joined along the first axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: Iterable[NDArray[Any]]


def add_name_prefix(prefix: str, arrays: Mapping[str, Value]) -> dict[str, Value]:
    """Return `arrays` with keys of the form `prefix/key`, so they can share a file with others."""
    return {f"{prefix}/{key}": array for key, array in arrays.items()}


def select_prefixed_arrays(prefix: str, arrays: NamedArrays) -> NamedArrays:
    """Return the arrays that `add_name_prefix` stored under `prefix`, with their original keys."""
    key_prefix = f"{prefix}/"
    return {
        key.removeprefix(key_prefix): array
        for key, array in arrays.items()
        if key.startswith(key_prefix)
    }


def write_arrays(path: Path, arrays: Mapping[str, ArrayLike | ChunkedArray]) -> None:
    """Write the names of `arrays` and then each array to `path`, replacing it atomically."""
    from semblant.common.atomic_write import replace_atomically, sync_to_disk  # not for a search

    with replace_atomically(path, f"{path.name}.{os.getpid()}.partial") as temporary_path:
        with temporary_path.open("wb") as file:
            for value in (list(arrays), *arrays.values()):
                array = value if isinstance(value, ChunkedArray) else np.asarray(value)
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                npy.write_array_header_1_0(file, header)
                chunks = array.chunks if isinstance(array, ChunkedArray) else [array]
                for chunk in chunks:
                    file.write(np.ascontiguousarray(chunk).reshape(-1).view(np.uint8).data)
                file.write(bytes(-file.tell() % npy.ARRAY_ALIGN))
        sync_to_disk(temporary_path)


def map_arrays(path: Path) -> NamedArrays:
    """Return read-only memory maps of the arrays that `write_arrays` wrote to `path`.

    Raises ValueError if the file has another format, or is truncated or corrupt.
    """
    with path.open("rb") as file:
        data = np.asarray(np.memmap(file, np.uint8, "r"))
        file.seek(0)
        names = _map_next_array(file, data)
        if names.dtype.kind != "U" or names.ndim != 1:
            raise ValueError("the file does not start with a list of array names")
        return {name: _map_next_array(file, data) for name in names.tolist()}


def _map_next_array(file: BinaryIO, data: NDArray[np.uint8]) -> NDArray[Any]:
    """Return the array at the position of `file`, and seek to the next one.

    The array is a view of `data`, the bytes of the whole file. Raises ValueError if it is corrupt
    or truncated.
    """
    npy.read_magic(file)
    header_size = int.from_bytes(file.read(2), "little")
    header = _HEADER_PATTERN.fullmatch(file.read(header_size))
    if not header:
        raise ValueError("the header of an array is corrupt")
    dtype = np.dtype(header[1].decode())
    shape = tuple(map(int, header[2].replace(b",", b" ").split()))
    start = file.tell()
    byte_count = dtype.itemsize * math.prod(shape)
    end = start + byte_count
    if end > len(data):
        raise ValueError(f"the file is truncated: {len(data):,} bytes, expected at least {end:,}")
    file.seek(end + -byte_count % npy.ARRAY_ALIGN)
    if dtype.kind == "U":
        code_points = data[start:end].view(f"{dtype.str[0]}u4")
        if code_points.max(initial=0) > sys.maxunicode:
            raise ValueError("a string array has an invalid code point")
    return np.ndarray(shape, dtype, data, start)
