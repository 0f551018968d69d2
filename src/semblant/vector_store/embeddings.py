"""Store each space's embeddings in two append-only files of fixed-size records.

The database stores the number of valid records, and commits it only after they are on disk. Any
further data is left over from an interrupted run, and the next run overwrites it.
"""

import io
import mmap
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Array, Floats, Ids, get_array_module, to_numpy
from semblant.encoding import Encoding
from semblant.progress import OnProgress, Progress
from semblant.storage.database import create_corruption_error
from semblant.storage.pictures import PictureRepository
from semblant.vector_store.scattered_reads import read_scattered_records

_BOX_SCALE = 255  # converts fractional box coordinates to uint8
_CHECK_BATCH_SIZE = 1024
_MIN_SCATTERED_SLOT_GAP = 3  # from this mean gap on, file reads replace the memory map


@dataclass(frozen=True)
class StoredEmbeddings:
    """The embeddings of a space, with one row per slot, usually memory-mapped from its files."""

    global_embeddings: NDArray[np.float16]  # (slots, dimensions)
    region_records: NDArray[np.void]  # (slots, regions) of "codes" (dimensions), "scale", "box" (4)
    paths: tuple[Path, ...] = ()  # the global file and the region file, if memory-mapped

    def read_slots(self, slots: Ids) -> "StoredEmbeddings":
        """Return an in-memory copy of the rows `slots`."""
        if self.paths and len(slots) and np.ptp(slots) >= _MIN_SCATTERED_SLOT_GAP * len(slots):
            global_path, region_path = self.paths
            global_rows = read_scattered_records(
                global_path, self.global_embeddings.strides[0], slots
            )
            region_rows = read_scattered_records(region_path, self.region_records.strides[0], slots)
        else:
            global_rows = self.global_embeddings.view(np.uint8)[slots]
            region_rows = self.region_records.view(np.uint8)[slots]
        return StoredEmbeddings(
            global_rows.view(self.global_embeddings.dtype),
            region_rows.view(self.region_records.dtype),
        )

    def get_region_boxes(self, slots: Ids | slice = slice(None)) -> Floats:
        """Return boxes of shape (slots, regions, 4), as fractions of each picture's size."""
        boxes: Floats = self.region_records["box"][slots] / np.float32(_BOX_SCALE)
        return boxes

    def read_encodings(self, slots: Ids) -> Encoding:
        """Return the dequantized encodings of `slots`. Each array's first axis is the picture."""
        return self.read_quantized_batch(slots).dequantize_encodings()

    def read_quantized_batch(self, slots: Ids) -> "QuantizedBatch":
        """Return a copy of the embeddings of `slots` at the stored precision."""
        records = self.region_records[slots]
        return QuantizedBatch(
            self.global_embeddings[slots], records["codes"], records["scale"], records["box"]
        )


class EmbeddingRecord(NamedTuple):
    """One picture's record in each of the two vector files."""

    global_bytes: bytes
    region_bytes: bytes
    checksum: int


class QuantizedBatch(NamedTuple):
    """A batch of encodings at the stored precision, on the device that computed them."""

    global_embeddings: Array  # float16
    region_codes: Array  # int8
    region_scales: Array
    region_boxes: NDArray[np.uint8]

    @classmethod
    def from_encodings(cls, batch: Encoding) -> "QuantizedBatch":
        """Quantize `batch`: float16 global embeddings, and int8 regions with a scale each."""
        xp = get_array_module(batch.regions)
        scales = xp.amax(abs(batch.regions), axis=-1) / 127
        codes = xp.asarray(xp.round(batch.regions / scales[..., None]), dtype=xp.int8)
        boxes = np.rint(batch.boxes * _BOX_SCALE).astype(np.uint8)
        return cls(xp.asarray(batch.whole, dtype=xp.float16), codes, scales, boxes)

    @classmethod
    def from_records(cls, records: Sequence[EmbeddingRecord], dimensions: int) -> "QuantizedBatch":
        """Deserialize `records`, whose embeddings have `dimensions` components."""
        global_data = b"".join(record.global_bytes for record in records)
        region_data = b"".join(record.region_bytes for record in records)
        global_embeddings = np.frombuffer(global_data, "<f2").reshape(len(records), -1)
        region_dtype = _create_region_dtype(dimensions)
        regions = np.frombuffer(region_data, region_dtype).reshape(len(records), -1)
        return cls(global_embeddings, regions["codes"], regions["scale"], regions["box"])

    def dequantize_encodings(self) -> Encoding:
        """Return the encodings in float32, with fractional boxes and without region masks."""
        xp = get_array_module(self.global_embeddings)
        return Encoding(
            xp.asarray(self.global_embeddings, dtype=xp.float32),
            self.region_codes * self.region_scales[..., None],
            np.divide(self.region_boxes, _BOX_SCALE, dtype=np.float32),
        )

    def pack_records(self) -> list[EmbeddingRecord]:
        """Serialize each picture's embeddings in the file layout, with their checksum."""
        region_dtype = _create_region_dtype(self.global_embeddings.shape[1])
        regions = np.empty(self.region_scales.shape, region_dtype)
        regions["codes"] = to_numpy(self.region_codes)
        regions["scale"] = to_numpy(self.region_scales)
        regions["box"] = self.region_boxes
        global_embeddings = to_numpy(self.global_embeddings).astype("<f2")
        records = []
        for global_row, region_row in zip(global_embeddings, regions, strict=True):
            global_bytes = global_row.tobytes()
            region_bytes = region_row.tobytes()
            checksum = _compute_checksum(global_bytes, region_bytes)
            records.append(EmbeddingRecord(global_bytes, region_bytes, checksum))
        return records


def map_embeddings(library: Path, pictures: PictureRepository) -> StoredEmbeddings:
    """Memory-map the committed embeddings of a space. Raise LibraryError if a file is truncated."""
    arrays: list[Any] = []
    dtypes_by_path = dict(_iterate_complete_files(library, pictures))
    for path, record_dtype in dtypes_by_path.items():
        if pictures.slot_count:
            with path.open("rb") as file:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            arrays.append(np.frombuffer(data, record_dtype, pictures.slot_count))
        else:
            arrays.append(np.empty(0, record_dtype))
    return StoredEmbeddings(arrays[0], arrays[1], tuple(dtypes_by_path))


@dataclass(frozen=True)
class EmbeddingAppender:
    """Append records to the two vector files of a space."""

    _global_file: BinaryIO
    _region_file: BinaryIO

    def append_records(self, records: Sequence[EmbeddingRecord]) -> None:
        """Write `records` to both files. They are durable only after `sync_files`."""
        self._global_file.write(b"".join(record.global_bytes for record in records))
        self._region_file.write(b"".join(record.region_bytes for record in records))

    def sync_files(self) -> None:
        """Flush both files to disk. Call this before committing the new slot count."""
        for file in (self._global_file, self._region_file):
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def open_embedding_appender(
    library: Path, pictures: PictureRepository
) -> Iterator[EmbeddingAppender]:
    """Yield an appender that is positioned after the last committed slot of the space.

    Missing files of an empty space are created. Raise LibraryError if a file lacks a committed
    slot.
    """
    with ExitStack() as stack:
        files = []
        for path, record_dtype in _iterate_complete_files(library, pictures):
            files.append(stack.enter_context(_open_for_update(path)))
            files[-1].seek(pictures.slot_count * record_dtype.itemsize)
        yield EmbeddingAppender(*files)


def find_corrupt_slots(
    library: Path, pictures: PictureRepository, progress: OnProgress
) -> list[int]:
    """Return the slots whose records are missing or fail their checksum.

    The records of an erased slot must be all zeros.
    """
    paths, record_dtypes = zip(*_list_vector_files(library, pictures), strict=True)
    global_size, region_size = (dtype.itemsize for dtype in record_dtypes)
    erased_checksum = _compute_checksum(bytes(global_size), bytes(region_size))
    corrupt_slots = []
    with ExitStack() as stack:
        global_file, region_file = (
            stack.enter_context(path.open("rb") if path.exists() else io.BytesIO())
            for path in paths
        )
        for start in range(0, pictures.slot_count, _CHECK_BATCH_SIZE):
            expected_checksums = pictures.get_vector_checksums(start, start + _CHECK_BATCH_SIZE)
            batch_size = len(expected_checksums)
            actual_checksums = _compute_slot_checksums(
                global_file.read(global_size * batch_size),
                region_file.read(region_size * batch_size),
                global_size,
                region_size,
            )
            checksum_pairs = zip_longest(expected_checksums, actual_checksums)
            for slot, (expected, actual) in enumerate(checksum_pairs, start):
                if actual != (erased_checksum if expected is None else expected):
                    corrupt_slots.append(slot)
            checked_count = start + batch_size
            progress(Progress("Checking vectors", checked_count, pictures.slot_count, "pictures"))
    return corrupt_slots


def zero_embeddings(
    library: Path, pictures: PictureRepository, slots: Sequence[int], *, allow_growth: bool
) -> None:
    """Overwrite the records of `slots` with zeros, and flush them to disk.

    Slots beyond the end of a truncated file are skipped, unless `allow_growth` is true. Pass that
    only if `slots` includes every missing slot.
    """
    if not slots:
        return
    for path, record_dtype in _list_vector_files(library, pictures):
        record_size = record_dtype.itemsize
        with _open_for_update(path) as file:
            record_count = file.seek(0, os.SEEK_END) // record_size
            for slot in slots:
                if allow_growth or slot < record_count:
                    file.seek(slot * record_size)
                    file.write(bytes(record_size))
            file.flush()
            os.fsync(file.fileno())


def overwrite_embeddings(
    library: Path, pictures: PictureRepository, records_by_slot: Mapping[int, EmbeddingRecord]
) -> None:
    """Replace the records of existing slots, and flush them to disk."""
    with ExitStack() as stack:
        paths = [path for path, _ in _iterate_complete_files(library, pictures)]
        global_file, region_file = (stack.enter_context(_open_for_update(path)) for path in paths)
        appender = EmbeddingAppender(global_file, region_file)
        for slot, record in records_by_slot.items():
            global_file.seek(slot * len(record.global_bytes))
            region_file.seek(slot * len(record.region_bytes))
            appender.append_records([record])
        appender.sync_files()


def _open_for_update(path: Path) -> BinaryIO:
    """Open `path` for reading and writing, creating it with owner-only access if it is missing."""
    path.parent.mkdir(exist_ok=True)
    path.touch(0o600)
    return path.open("r+b")


def _compute_slot_checksums(
    global_data: bytes, region_data: bytes, global_size: int, region_size: int
) -> list[int]:
    """Return the checksum of each slot that is complete in both buffers. Sizes are per slot."""
    global_buffer = memoryview(global_data)
    region_buffer = memoryview(region_data)
    slot_count = min(len(global_data) // global_size, len(region_data) // region_size)
    return [
        _compute_checksum(
            global_buffer[index * global_size :][:global_size],
            region_buffer[index * region_size :][:region_size],
        )
        for index in range(slot_count)
    ]


def _compute_checksum(global_bytes: bytes | memoryview, region_bytes: bytes | memoryview) -> int:
    """Return the CRC-32 of a picture's global record followed by its region record."""
    return zlib.crc32(region_bytes, zlib.crc32(global_bytes))


def _create_region_dtype(dimensions: int) -> np.dtype[np.void]:
    """Return the dtype of one stored region: int8 codes, a float32 scale and a 4-byte box."""
    return np.dtype([("codes", "i1", dimensions), ("scale", "<f4"), ("box", "u1", 4)])


def _list_vector_files(
    library: Path, pictures: PictureRepository
) -> list[tuple[Path, np.dtype[Any]]]:
    """Return (path, record dtype) for the space's global file and its region file."""
    space = pictures.space
    dtypes_by_suffix = {
        "whole": ("<f2", (space.dimensions,)),
        "regions": (_create_region_dtype(space.dimensions), (space.regions,)),
    }
    directory = library / "vectors"
    return [
        (directory / f"{pictures.space_id}.{suffix}", np.dtype(dtype))
        for suffix, dtype in dtypes_by_suffix.items()
    ]


def _iterate_complete_files(
    library: Path, pictures: PictureRepository
) -> Iterator[tuple[Path, np.dtype[Any]]]:
    """Yield (path, record dtype) per vector file. Raise LibraryError if one lacks any slot."""
    for path, record_dtype in _list_vector_files(library, pictures):
        file_size = path.stat().st_size if path.exists() else 0
        if file_size < pictures.slot_count * record_dtype.itemsize:
            raise create_corruption_error(library, f"vectors/{path.name} is missing or truncated")
        yield path, record_dtype
