"""Compare `--ray local` with the local pipeline, on the same cores."""

import shutil
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import SEMBLANT_PROGRAM, Measurement, Setup, compare_runs, measure_command
from benchmarks.speed import copy_pictures
from semblant import Library

_PICTURE_COUNT = 2000
_FLAGS_BY_EXECUTOR = {"local": [], "ray": ["--ray", "local"]}
_QUERIES: list[dict[str, Any]] = [
    {"text": "a tiger in the grass"},
    {"where": "animal and not person"},
    {"like": 7},
]


def run_suite(setup: Setup) -> None:
    """Print each executor's time, including Ray's start-up, and whether their libraries agree."""
    paths = sorted((setup.data / "corel5k/images").iterdir())[::2][:_PICTURE_COUNT]
    directory = copy_pictures(paths, setup.scratch)

    def measure_indexing(executor: str, pass_flags: list[str]) -> Measurement:
        library_path = setup.scratch / executor
        shutil.rmtree(library_path, ignore_errors=True)
        flags = [*pass_flags, *_FLAGS_BY_EXECUTOR[executor]]
        measurement = measure_command(
            [SEMBLANT_PROGRAM, "index", directory, "--library", library_path, *flags]
        )
        return Measurement(measurement.seconds)

    for passes, pass_flags in {"The first pass": ["--no-objects"], "Both passes": []}.items():
        runs = {
            name: partial(measure_indexing, name, [*pass_flags, "--no-text"])
            for name in _FLAGS_BY_EXECUTOR
        }
        title = f"{passes} over {_PICTURE_COUNT:,} pictures, per picture"
        compare_runs(title, runs, round_count=1, item_count=_PICTURE_COUNT)
    local_library = Library(setup.scratch / "local")
    ray_library = Library(setup.scratch / "ray")
    has_same_vectors = np.array_equal(local_library.vectors()[1], ray_library.vectors()[1])
    has_same_hits = all(
        local_library.search(**query, limit=None) == ray_library.search(**query, limit=None)
        for query in _QUERIES
    )
    verdict = "the same" if has_same_vectors and has_same_hits else "DIFFERENT"
    print(f"  The vectors and the answers are {verdict}.")
