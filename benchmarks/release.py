"""Time the commands that are slow in a large library, beside an earlier release.

python -m benchmarks.release CHECKOUT LIBRARY [--skip-slow-release] [--only CASE]...

CHECKOUT is a source tree of that release, and LIBRARY a synthetic library that its `scale` suite
made. The current code reads a migrated copy of the database, and the same vectors and tags.
"""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import semblant
from semblant.session.stored_columns import update_stored_columns
from semblant.storage.database import open_writer
from semblant.storage.pictures import list_picture_repositories

# Each expression returns a number that summarizes its answer.
_QUICK_CASES = {
    "status": "library.status().files",
    "words by date": 'len(library.search("a lighthouse", sort="date"))',
    "a date": 'library.search(where="taken >= 2019 and rating > 3").total',
    "a name": "library.search(where='name contains \"0042\"').total",
}
_SLOW_CASES = {
    "csv": 'library.export("csv", open(os.devnull, "wb")) or 0',
    "duplicates": "len(library.duplicates())",
}
_ROUND_COUNT = 3
# It uses only the public interface, which both versions have.
_TIMING_SCRIPT = """
import json, os, sys, time
from semblant import Library
library = Library(sys.argv[1])
library.search("warm")  # loads the models
start, cpu_start = time.perf_counter(), time.process_time()
answer = eval(sys.argv[2])
print(json.dumps([time.perf_counter() - start, time.process_time() - cpu_start, answer]))
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    answer: int


def create_migrated_copy(library_path: Path, output_path: Path) -> None:
    """Copy the database to `output_path`, link the other files, and upgrade the copy."""
    for name in ("vectors", "index"):
        shutil.copytree(library_path / name, output_path / name, copy_function=os.link)
    shutil.copy(library_path / "catalogue.sqlite", output_path)
    with open_writer(output_path) as db:
        db.execute("DELETE FROM outdated_pictures")  # there are no files to read again
        for pictures in list_picture_repositories(db):
            update_stored_columns(pictures)
        db.commit()


def time_expression(source_directory: Path, library_path: Path, expression: str) -> Timing:
    """Time `expression` in a new process that imports Semblant from `source_directory`."""
    output = subprocess.check_output(
        [sys.executable, "-c", _TIMING_SCRIPT, library_path, expression],
        env=os.environ | {"PYTHONPATH": str(source_directory), "HF_HUB_OFFLINE": "1"},
    )
    return Timing(*json.loads(output))


def compare_versions(
    name: str, expression: str, versions: dict[str, tuple[Path, Path]], round_count: int
) -> None:
    """Print the median time of `expression` for each (source directory, library) in `versions`."""
    timings: dict[str, list[Timing]] = {version: [] for version in versions}
    for _ in range(round_count):
        for version, paths in versions.items():
            timings[version].append(time_expression(*paths, expression))
    medians = {}
    for version, version_timings in timings.items():
        seconds, cpu_seconds, answer = map(statistics.median, zip(*version_timings, strict=True))
        medians[version] = seconds
        print(f"{name:15}{version:9}{seconds:9.3f} s{cpu_seconds:9.3f} s of CPU  answer {answer}")
    if "release" in medians:
        print(f"{'':24}{medians['release'] / medians['current']:9.1f}x")
    sys.stdout.flush()


def main() -> None:
    cases = _QUICK_CASES | _SLOW_CASES
    parser = argparse.ArgumentParser(prog="python -m benchmarks.release")
    parser.add_argument("checkout", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--only", action="append", choices=cases, help="default: all cases")
    parser.add_argument(
        "--skip-slow-release", action="store_true", help="omit the release's csv and duplicates"
    )
    parser.add_argument("--migrated", type=Path, help="directory that caches the migrated copy")
    options = parser.parse_args()
    current_source_directory = Path(semblant.__file__).parents[1]
    for source_directory in (current_source_directory, options.checkout / "src"):
        compileall.compile_dir(source_directory, quiet=1)
    with tempfile.TemporaryDirectory(dir=options.library.parent) as scratch:
        migrated_path = options.migrated or Path(scratch, "library")
        if not migrated_path.exists():
            create_migrated_copy(options.library, migrated_path)
        for name in options.only or cases:
            versions = {"current": (current_source_directory, migrated_path)}
            if not (options.skip_slow_release and name in _SLOW_CASES):
                versions["release"] = options.checkout / "src", options.library
            round_count = 1 if name in _SLOW_CASES else _ROUND_COUNT
            compare_versions(name, cases[name], versions, round_count)


if __name__ == "__main__":
    main()
