"""Compare `index` with an earlier release, and `index --fast` with the default and with rclip."""

import os
import sys
import tempfile
from functools import partial

from benchmarks.classes import count_held_out_objects, measure_classes, measure_counts
from benchmarks.harness import Setup, compare_runs, measure_command
from benchmarks.quality import load_flickr8k_task, measure_ranking_quality
from benchmarks.rclip import create_rclip_runners
from benchmarks.speed import copy_pictures, measure_indexing
from calibration.datasets import is_held_out
from semblant import Library
from semblant.progress import ignore_progress
from semblant.vision.detr import DetrDetector
from semblant.vision.siglip.draft_encoder import DraftSiglipEncoder

_FIRST_PASS_FLAGS = "--no-objects", "--no-text"
_RELEASE_SAMPLE_STEP = 5


def benchmark_against_release(setup: Setup) -> None:
    """Time `index` on a fifth of the held-out pictures of `coco-fair`, beside `--release`."""
    if not setup.release_checkout:
        print("\nThe comparison with a release needs --release CHECKOUT.")
        return
    _prepare_models()
    paths = sorted((setup.data / "coco-fair/images").iterdir())
    held_out_paths = [path for path in paths if is_held_out("coco-fair", path)]
    directory = copy_pictures(held_out_paths[::_RELEASE_SAMPLE_STEP], setup.scratch)
    command = [sys.executable, "-m", "semblant", "index", directory, "--library"]
    source_directory = str(setup.release_checkout.resolve() / "src")
    runs = {
        "--no-text": partial(measure_indexing, setup, directory, "--no-text"),
        "default": partial(measure_indexing, setup, directory),
        "--fast --no-text": partial(measure_indexing, setup, directory, "--fast", "--no-text"),
        "release": lambda: measure_command(
            [*command, tempfile.mkdtemp(dir=setup.scratch)], PYTHONPATH=source_directory
        ),
    }
    file_count = len(os.listdir(directory))
    compare_runs(f"Indexing {file_count} pictures, each", runs, setup.round_count, file_count)


def benchmark_fast_first_pass(setup: Setup) -> None:
    """Time the first pass over `coco` with `--fast`, without it, and by rclip."""
    _prepare_models()
    directory = setup.data / "coco/images"
    runs = {
        "--fast": partial(measure_indexing, setup, directory, "--fast", *_FIRST_PASS_FLAGS),
        "default": partial(measure_indexing, setup, directory, *_FIRST_PASS_FLAGS),
    }
    for rclip in create_rclip_runners(setup):
        runs[rclip.name] = partial(rclip.measure_indexing, directory)
    file_count = len(os.listdir(directory))
    compare_runs(f"First pass over {file_count} JPEGs, each", runs, setup.round_count, file_count)


def benchmark_fast_quality(setup: Setup) -> None:
    """Print the held-out metrics of drafts, which `quality` and `classes` print for the default."""
    library = Library(setup.libraries / "flickr8k-fast")
    library.index(setup.data / "flickr8k/images", fast=True, objects=False, text=False)
    caption_recall = measure_ranking_quality(load_flickr8k_task(setup.data), library)
    print(f"\n{'flickr8k, R@1':52}{caption_recall:6.3f}", flush=True)

    training_pattern = "*[02468].*"  # an even id
    library = Library(setup.libraries / "coco-fair-fast")
    library.index(setup.data / "coco-fair/images", fast=True, text=False, exclude=training_pattern)
    counts_by_class = count_held_out_objects(setup.data)
    metrics = measure_classes(library, counts_by_class) | measure_counts(library, counts_by_class)
    for name, value in metrics.items():
        print(f"{name:52}{value:6.3f}")


def _prepare_models() -> None:
    """Build the models, so that no timed run does."""
    DraftSiglipEncoder().prepare(ignore_progress)
    DetrDetector().prepare(ignore_progress)
