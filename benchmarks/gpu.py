"""Indexing on a GPU, beside a plain PyTorch `DataLoader` script.

python -m benchmarks.gpu JPEG_DIRECTORY [--random-weights] [--scale FRACTION]

Each contender runs in a new process. Its sustained rate leaves out the first quarter of the files,
and its total time includes start-up and, for Semblant, building the vector index.
"""

import argparse
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from semblant import Library
from semblant.common.cores import count_usable_cores
from semblant.progress import ignore_progress
from semblant.vision.siglip import SiglipEncoder

_SMALL_COUNT = 60_000
_LARGE_COUNT = 8000
_LARGE_BASELINE_COUNT = 1920
_DETECTOR_COUNT = 20_000
_MOSAIC_COUNT = 24

Timeline = list[tuple[float, int]]  # a time, and the number of files finished by then


def write_unique_copies(sources: list[Path], directory: Path, count: int) -> Path:
    """Write `count` JPEG files that differ from `sources` by a comment, and thus in digest."""
    contents = [path.read_bytes() for path in sources]
    for index in range(count):
        content = contents[index % len(contents)]
        path = directory / str(index // 1000) / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"%b\xff\xfe\x00\x0a%08d%b" % (content[:2], index, content[2:]))
    return directory


def run_semblant(directory: Path, objects: bool) -> Timeline:
    timeline = []

    def record_progress(progress) -> None:
        if progress.stage.startswith("Indexing on"):
            timeline.append((time.perf_counter(), progress.done))

    with tempfile.TemporaryDirectory() as path:
        library = Library(path, progress=record_progress)
        report = library.index(directory, objects=objects, text=False)
        assert report.device, report.notes
        assert report.added == timeline[-1][1]
        assert report.examined == (report.added if objects else 0)
        with closing(sqlite3.connect(Path(path, "catalogue.sqlite"))) as db:
            (entry_count,) = db.execute("SELECT sum(length(entries)) / 8 FROM postings").fetchone()
        print(f"    ({report.device}; {entry_count / report.added:.0f} concepts a picture)")
    return timeline


def run_data_loader(directory: Path, batch_size: int) -> Timeline:
    """The usual recipe. It computes one vector a picture, and stores nothing."""
    import torch
    from torchvision import datasets, transforms

    from semblant.vision.pytorch.loading import load_default_picture_tower

    steps = transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)
    loader = torch.utils.data.DataLoader(
        datasets.ImageFolder(directory, transforms.Compose(steps)),
        batch_size,
        num_workers=count_usable_cores() - 1,
        pin_memory=True,
        multiprocessing_context="fork",
    )
    model = load_default_picture_tower(
        SiglipEncoder().cache.fetch_published_files(ignore_progress), "cuda"
    ).vision_model
    timeline = [(time.perf_counter(), 0)]
    with torch.inference_mode():
        for pixels, _ in loader:
            vectors = model(pixels.cuda(non_blocking=True).half()).pooler_output.cpu()
            timeline.append((time.perf_counter(), timeline[-1][1] + len(vectors)))
    return timeline


def measure_rate(name: str, run: Callable[..., Timeline], *arguments: object) -> float:
    """Print the figures of one run, and return its sustained rate in pictures a second."""
    start = time.perf_counter()
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        times, counts = np.array(process.submit(run, *arguments).result()).T
    total_seconds = time.perf_counter() - start
    # Results arrive in bursts, so a fitted slope is steadier than the gap between two of them.
    is_sustained = counts >= counts[-1] / 4
    rate = 1 / np.polyfit(counts[is_sustained], times[is_sustained], 1)[0]
    print(
        f"  {name:22}{rate:7.0f}/s sustained; {counts[-1]:.0f} files: first result at "
        f"{times[counts > 0][0] - start:.1f} s, last at {times[-1] - start:.1f} s, "
        f"exit at {total_seconds:.1f} s",
        flush=True,
    )
    return rate


def write_mosaics(sources: list[Path], directory: Path) -> list[Path]:
    from benchmarks.speed import write_mosaic_files

    return sorted(write_mosaic_files(sources[0].parent, directory, _MOSAIC_COUNT).iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu")
    parser.add_argument("photographs", type=Path, help="a directory of 640 px JPEG files")
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the file counts")
    options = parser.parse_args()
    sources = sorted(options.photographs.iterdir())
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if options.random_weights:
            from benchmarks.random_weights import create_random_cache

            create_random_cache(scratch / "cache")

        def write_files(sources: list[Path], count: int) -> Path:
            shutil.rmtree(scratch / "files", ignore_errors=True)
            return write_unique_copies(sources, scratch / "files", round(count * options.scale))

        print("640 px")
        files = write_files(sources, _SMALL_COUNT)
        ours = measure_rate("Semblant, first pass", run_semblant, files, False)
        theirs = measure_rate("DataLoader", run_data_loader, files, 256)
        print(f"  ratio {ours / theirs:.2f}")
        measure_rate(
            "Semblant, both passes", run_semblant, write_files(sources, _DETECTOR_COUNT), True
        )
        mosaics = write_mosaics(sources, scratch)
        files = write_files(mosaics, _LARGE_COUNT)
        ours = measure_rate("Semblant, first pass", run_semblant, files, False)
        files = write_files(mosaics, _LARGE_BASELINE_COUNT)
        theirs = measure_rate("DataLoader", run_data_loader, files, 16)
        print(f"  ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
