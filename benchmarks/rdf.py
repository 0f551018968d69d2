"""Measure the RDF store: its build, its size, and a query after pictures were added."""

import shutil
import statistics
from pathlib import Path

from benchmarks.harness import SEMBLANT_PROGRAM, Measurement, Setup, measure_command
from benchmarks.synthetic import get_or_create_synthetic_library
from semblant import Library
from semblant.common.batching import iterate_batches

_DEFAULT_LIBRARY_SIZE = 100_000
_ADDED_PICTURE_COUNT = 100
_QUERY = "SELECT ?path { ?image a c:zebra-n-01 ; sem:path ?path }"


def run_suite(setup: Setup) -> None:
    """Time `semblant sparql` with no store, after each round of new pictures, and unchanged."""
    for size in setup.library_sizes or [_DEFAULT_LIBRARY_SIZE]:
        library_path = setup.scratch / f"library-{size}"
        shutil.copytree(
            get_or_create_synthetic_library(setup, size),
            library_path,
            ignore=shutil.ignore_patterns("rdf"),
        )
        picture_directory = setup.scratch / f"pictures-{size}"
        picture_paths = sorted((setup.data / "coco/images").iterdir())
        # The first run may migrate or tag the library again, so it precedes the build.
        _add_pictures(library_path, picture_directory, [picture_paths.pop()])

        print(f"\nSPARQL on {size:,} pictures: seconds, peak memory, and disk for each picture")
        build = _measure_query("full build", library_path)
        update_seconds = []
        batches = list(iterate_batches(picture_paths, _ADDED_PICTURE_COUNT))
        for batch in batches[: setup.round_count]:
            _add_pictures(library_path, picture_directory, batch)
            update_seconds.append(_measure_query(f"{len(batch)} added", library_path).seconds)
        _measure_query("unchanged", library_path)
        ratio = build.seconds / statistics.median(update_seconds)
        print(f"  The median update is {ratio:.0f} times as fast as the build.")
        shutil.rmtree(library_path)


def _add_pictures(library_path: Path, picture_directory: Path, source_paths: list[Path]) -> None:
    """Copy `source_paths` to `picture_directory`, and run the encoder's pass on it."""
    picture_directory.mkdir(exist_ok=True)
    for path in source_paths:
        shutil.copy(path, picture_directory)
    with Library(library_path) as library:
        library.index(picture_directory, objects=False, text=False)


def _measure_query(name: str, library_path: Path) -> Measurement:
    """Run the query as a command, and print its cost and the size of the store after it."""
    command: list[str | Path] = [SEMBLANT_PROGRAM, "sparql", _QUERY, "--library", library_path]
    measurement = measure_command(command)
    byte_count = sum(path.stat().st_size for path in library_path.glob("rdf/*/*"))
    kilobytes = byte_count / Library(library_path).status().pictures / 1000
    cost = f"{measurement.seconds:9.2f} s{measurement.megabytes:7.0f} MB"
    print(f"  {name:14}{cost}{kilobytes:7.1f} KB", flush=True)
    return measurement
