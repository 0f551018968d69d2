"""Measure a rescan, the disk reads for RAW+JPEG pairs, and indexing ten times as many files."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks.harness import (
    SEMBLANT_PROGRAM,
    Setup,
    compare_runs,
    measure_call,
    measure_command,
)
from benchmarks.synthetic import SourcePictures, get_or_create_synthetic_library
from semblant import Library
from semblant.common.file_signature import get_file_signature
from semblant.media.decoder_version import get_decoder_version
from tests.cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng

_RESCAN_FILE_COUNT = 100_000
_RAW_PAIR_COUNT = 20
_BASELINE_SCAN_SCRIPT = """
import os, sys
def scan_directory(path):
    for entry in os.scandir(path):
        scan_directory(entry.path) if entry.is_dir() else entry.stat()
"""
_STUB_INDEX_SCRIPT = Path(__file__).with_name("index_with_stub_models.py")


def run_suite(setup: Setup) -> None:
    benchmark_rescan(setup)
    benchmark_raw_pairs(setup)
    benchmark_scaling(setup)


def benchmark_rescan(setup: Setup) -> None:
    """Compare a rescan of unchanged files with `scandir` and `stat` alone."""
    library_path = setup.scratch / "library"
    root_directory = setup.scratch / "photos"
    shutil.copytree(get_or_create_synthetic_library(setup, _RESCAN_FILE_COUNT), library_path)
    _create_empty_files(library_path, root_directory)
    baseline_globals: dict[str, Any] = {}
    exec(_BASELINE_SCAN_SCRIPT, baseline_globals)
    assert Library(library_path).index().unchanged == _RESCAN_FILE_COUNT
    calls = {
        "semblant": partial(measure_call, lambda: Library(library_path).index()),
        "scandir, stat": partial(measure_call, baseline_globals["scan_directory"], root_directory),
    }
    round_count = 3 * setup.round_count
    compare_runs(f"A rescan of {_RESCAN_FILE_COUNT:,} unchanged files", calls, round_count)
    script = f"{_BASELINE_SCAN_SCRIPT}scan_directory(sys.argv[1])"
    programs = {
        "semblant": lambda: measure_command([SEMBLANT_PROGRAM, "index", "--library", library_path]),
        "scandir, stat": lambda: measure_command([sys.executable, "-c", script, root_directory]),
    }
    compare_runs("The same as new processes", programs, round_count)


def _create_empty_files(library_path: Path, root_directory: Path) -> None:
    """Create each file of a synthetic library below `root_directory`, and record it as indexed.

    The files can be empty because a rescan opens none of them.
    """
    root = os.fsencode(root_directory)
    update_file = """UPDATE files SET (size, modified, changed, decoder) = (?, ?, ?, ?)
                     WHERE folder = ? AND name = ?"""
    with closing(sqlite3.connect(library_path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE roots SET path = ?", (root,))
        for directory_id, old_path in db.execute("SELECT id, path FROM folders").fetchall():
            directory = os.path.join(root, os.path.basename(old_path))
            os.makedirs(directory)
            db.execute("UPDATE folders SET path = ? WHERE id = ?", (directory, directory_id))
            cursor = db.execute("SELECT name FROM files WHERE folder = ?", [directory_id])
            for (name,) in cursor.fetchall():
                path = Path(os.fsdecode(os.path.join(directory, name)))
                path.touch()
                signature = get_file_signature(path.stat())
                db.execute(update_file, (*signature, get_decoder_version(), directory_id, name))


def benchmark_raw_pairs(setup: Setup) -> None:
    """Print the bytes read from disk to index RAW+JPEG pairs, relative to the JPEGs' size.

    The pairs are evicted from the page cache, and everything else is in it.
    """
    directory = setup.scratch / "pairs"
    directory.mkdir()
    raw_content = encode_dng(Image.new("RGB", (4000, 3000)))
    rng = np.random.default_rng(0)
    source_paths = sorted((setup.data / "coco/images").iterdir())[:_RAW_PAIR_COUNT]
    for index, source_path in enumerate(source_paths):
        pixels = np.asarray(Image.open(source_path).convert("RGB").resize((4000, 3000)))
        noise = rng.integers(16, size=(3000, 4000, 1), dtype="u1")
        image = Image.fromarray(pixels // 2 + noise)
        jpeg_content = encode_camera_jpeg(image, CAPTURE_TIME, quality=90)
        (directory / f"{index}.jpg").write_bytes(jpeg_content)
        (directory / f"{index}.dng").write_bytes(raw_content)
    Library(setup.scratch / "warm").index(directory, objects=False, text=False)
    os.sync()
    for path in directory.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    initial_read_bytes = _count_disk_read_bytes()
    jpeg_bytes = sum(path.stat().st_size for path in directory.glob("*.jpg"))
    report = Library(setup.scratch / "cold").index(directory, objects=False, text=False)
    assert report.companions == _RAW_PAIR_COUNT
    read_ratio = (_count_disk_read_bytes() - initial_read_bytes) / jpeg_bytes
    print(
        f"\n{_RAW_PAIR_COUNT} pairs of a RAW of {len(raw_content) / 1e6:.0f} MB and a JPEG of "
        f"{jpeg_bytes / _RAW_PAIR_COUNT / 1e6:.1f}: read {read_ratio:.3f}x the JPEGs' bytes"
    )


def _count_disk_read_bytes() -> int:
    """Return the bytes that this process and its children have read from storage."""
    parent = psutil.Process()
    return sum(process.io_counters().read_bytes for process in (parent, *parent.children()))


def benchmark_scaling(setup: Setup) -> None:
    """Print how time and memory grow with ten times the files, with real and with stub models."""
    source_paths = sorted((setup.data / "corel5k/images").iterdir())
    rng = np.random.default_rng(0)
    encodings = SourcePictures.load_datasets(setup).encodings
    encodings_path = setup.scratch / "real.npz"
    np.savez(
        encodings_path,
        whole=encodings.whole[::16],
        regions=encodings.regions[::16],
        boxes=encodings.boxes[::16],
    )
    print("\nBoth passes, with the peak private memory of all processes")
    for uses_stubs, file_counts in ((False, (100, 1000)), (True, (3000, 30_000))):
        measurements = []
        for file_count in file_counts:
            directory = setup.scratch / f"photos-{file_count}"
            library_path = setup.scratch / f"library-{file_count}"
            _write_distinct_files(source_paths, directory, file_count, rng)
            command: list[str | Path]
            if uses_stubs:
                command = [sys.executable, "-P", _STUB_INDEX_SCRIPT]
                command += [library_path, directory, encodings_path]
                label = f"{file_count:,} files, without the models"
            else:
                command = [SEMBLANT_PROGRAM, "index", directory, "--library", library_path]
                label = f"{file_count:,} files"
            seconds, megabytes = _measure_process_tree(command)
            measurements.append((seconds, megabytes))
            print(f"  {label}: {seconds:.1f} s, {megabytes:.0f} MB")
        time_ratio, memory_ratio = np.divide(measurements[1], measurements[0])
        print(f"  {time_ratio:.1f}x the time, {memory_ratio:.2f}x the memory", flush=True)


def _write_distinct_files(
    source_paths: list[Path], output_directory: Path, file_count: int, rng: np.random.Generator
) -> None:
    """Write copies of `source_paths` with random trailing bytes, 200 to a subdirectory."""
    for index in range(file_count):
        subdirectory = output_directory / str(index // 200)
        subdirectory.mkdir(parents=True, exist_ok=True)
        content = source_paths[index % len(source_paths)].read_bytes() + rng.bytes(8)
        (subdirectory / f"{index}.jpg").write_bytes(content)


def _measure_process_tree(command: Sequence[str | Path]) -> tuple[float, float]:
    """Run `command`; return its seconds, and the peak megabytes of it and its children together.

    Mapped files are not counted, because the kernel reclaims their pages when it needs them.
    """
    start = time.perf_counter()
    peak_bytes = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None:
            with suppress(psutil.Error):
                usages = [process.memory_info() for process in (parent, *parent.children())]
                peak_bytes = max(peak_bytes, sum(usage.rss - usage.shared for usage in usages))
            time.sleep(0.05)
    assert parent.returncode == 0
    return time.perf_counter() - start, peak_bytes / 1e6
