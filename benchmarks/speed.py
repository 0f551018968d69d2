"""Time whole programs, each in turn with its baselines."""

import os
import random
import shutil
import statistics
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.harness import SEMBLANT_PROGRAM, Measurement, Setup, compare_runs, measure_command
from benchmarks.plain import PlainPipeline
from benchmarks.rclip import create_rclip_runners
from semblant.progress import ignore_progress
from semblant.vision.detr import DetrDetector
from semblant.vision.siglip import SiglipEncoder


def benchmark_encoding_pass(setup: Setup) -> None:
    """Compare the first pass with the plain pipeline and rclip, on small and large JPEGs."""
    SiglipEncoder().prepare(ignore_progress)
    plain = PlainPipeline()
    rclip_runners = create_rclip_runners(setup)
    coco_directory = setup.data / "coco/images"
    directories = {
        "640 px": coco_directory,
        "12 megapixels": write_mosaic_files(coco_directory, setup.scratch),
    }
    for size_label, directory in directories.items():
        runs = {
            "semblant": partial(measure_indexing, setup, directory, "--no-objects", "--no-text"),
            "plain pipeline": partial(plain.measure_encoding, directory),
        }
        for rclip in rclip_runners:
            runs[rclip.name] = partial(rclip.measure_indexing, directory)
        file_count = len(os.listdir(directory))
        title = f"Indexing {file_count} JPEGs of {size_label}, per picture"
        compare_runs(title, runs, setup.round_count, file_count)


def benchmark_first_start(setup: Setup) -> None:
    """Time `demo` from the downloaded weights, which builds both models, and then `index`."""
    checkpoint_directory = setup.scratch / "published"
    checkpoint_directory.mkdir()
    for model_cache, repository in (
        (SiglipEncoder().cache, SiglipEncoder.space.model),
        (DetrDetector().cache, DetrDetector.name.model),
    ):
        link = checkpoint_directory / repository.partition("/")[2]
        link.symlink_to(model_cache.fetch_published_files(ignore_progress))
    directory = copy_pictures(sorted((setup.data / "coco/images").iterdir())[:500], setup.scratch)
    runs = {
        "the demo": lambda: measure_command(
            [SEMBLANT_PROGRAM, "demo"],
            SEMBLANT_CACHE=tempfile.mkdtemp(dir=setup.scratch),
            SEMBLANT_CHECKPOINT=str(checkpoint_directory),
        ),
        "500, first pass": partial(measure_indexing, setup, directory, "--no-objects", "--no-text"),
        "500, both": partial(measure_indexing, setup, directory, "--no-text"),
    }
    compare_runs("The first start, compared with indexing 500 pictures", runs, round_count=1)


def benchmark_both_passes(setup: Setup) -> None:
    """Compare `index` with the plain pipeline's encoder and detector."""
    SiglipEncoder().prepare(ignore_progress)
    DetrDetector().prepare(ignore_progress)
    plain = PlainPipeline()
    directory = copy_pictures(sorted((setup.data / "coco/images").iterdir())[::4], setup.scratch)

    def measure_plain_pipeline(*, upscale: bool) -> Measurement:
        encoding = plain.measure_encoding(directory)
        detection = plain.measure_detection(directory, upscale=upscale)
        return Measurement(encoding.seconds + detection.seconds)

    runs = {
        "semblant": partial(measure_indexing, setup, directory, "--no-text"),
        "plain pipeline": partial(measure_plain_pipeline, upscale=True),
        "not enlarged": partial(measure_plain_pipeline, upscale=False),
    }
    file_count = len(os.listdir(directory))
    title = f"Both passes over {file_count} JPEGs of 640 px, per picture"
    compare_runs(title, runs, setup.round_count, file_count)


def benchmark_cold_search(setup: Setup) -> None:
    """Compare `search` by text and by example with rclip, each as a new process."""
    directory = setup.data / "flickr8k/images"
    command: list[str | Path] = [SEMBLANT_PROGRAM, "search", "--library"]
    command.append(setup.index_dataset(directory).path)
    rclip_runners = create_rclip_runners(setup)
    for rclip in rclip_runners:
        rclip.measure_indexing(directory)
    text = "a dog running on a beach"
    example_path = min((setup.data / "coco/images").iterdir())
    cases: list[tuple[str, list[str], str | Path]] = [
        ("words", [], text),
        ("example", ["--like"], example_path),
    ]
    for query_type, flags, query in cases:
        runs = {"semblant": partial(measure_command, [*command, *flags, query])}
        for rclip in rclip_runners:
            runs[rclip.name] = partial(rclip.measure_search, directory, query)
        title = f"A search by {query_type} in {len(os.listdir(directory))} pictures"
        compare_runs(title, runs, 5 * setup.round_count)


def copy_pictures(paths: Iterable[Path], scratch: Path) -> Path:
    """Copy `paths` to a new directory in `scratch`, and return that directory."""
    output_directory = scratch / "photos"
    output_directory.mkdir()
    for path in paths:
        shutil.copy(path, output_directory)
    return output_directory


def write_mosaic_files(source_directory: Path, scratch: Path, count: int = 800) -> Path:
    """Write `count` 12-megapixel JPEGs to a new directory in `scratch`, and return that directory.

    Each is a 6x6 mosaic of photographs from `source_directory`. It has detail everywhere, so it is
    as expensive to decode as a camera's file.
    """
    output_directory = scratch / "mosaics"
    output_directory.mkdir()
    source_paths = sorted(source_directory.iterdir())[:200]
    tiles = [Image.open(path).resize((667, 500)) for path in source_paths]
    rng = random.Random(0)
    for file_index in range(count):
        mosaic = Image.new("RGB", (4000, 3000))
        for tile_index in range(36):
            row, column = divmod(tile_index, 6)
            mosaic.paste(rng.choice(tiles), (column * 667, row * 500))
        mosaic.save(output_directory / f"{file_index}.jpg", quality=92)
    mean_bytes = statistics.mean(path.stat().st_size for path in output_directory.iterdir())
    print(f"\nThe 12-megapixel JPEGs are mosaics of {mean_bytes / 1e6:.1f} MB each.")
    return output_directory


def measure_indexing(setup: Setup, directory: Path, *flags: str) -> Measurement:
    """Time `semblant index` on `directory` with a new, empty library."""
    library_path = tempfile.mkdtemp(dir=setup.scratch)
    return measure_command(
        [SEMBLANT_PROGRAM, "index", *flags, "--library", library_path, directory]
    )
