"""Define the suites' configuration, and measure and compare time and memory."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from semblant import Library

SEMBLANT_PROGRAM = Path(sys.executable).with_name("semblant")

# A child's peak memory starts from its parent's, so a small process must do the measuring.
_MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Setup:
    """The directories and command-line options of one suite's run."""

    data: Path  # the directory of the datasets, $SEMBLANT_DATA
    scratch: Path  # a temporary directory, deleted after the suite
    rclip_programs: list[Path]
    round_count: int
    libraries: Path  # the directory that caches libraries between suites
    library_sizes: Sequence[int] = ()  # in pictures; if empty, a suite uses its defaults
    plot_path: Path | None = None
    release_checkout: Path | None = None  # a source tree of an earlier release

    def index_dataset(self, picture_directory: Path) -> Library:
        """Run both passes on `picture_directory`, which is in `data`, and return its library."""
        dataset_name = picture_directory.relative_to(self.data).parts[0]
        library = Library(self.libraries / dataset_name)
        library.index(picture_directory)
        return library


@dataclass(frozen=True)
class Measurement:
    """The wall-clock time of one run, and its peak memory if that was measured."""

    seconds: float
    megabytes: float | None = None


def measure_command(
    command: Sequence[str | Path], working_directory: Path | None = None, **variables: str
) -> Measurement:
    """Run `command` with the extra environment `variables`, and exit if it fails."""
    offline_variables = {"HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"}
    process = subprocess.run(
        [sys.executable, "-c", _MEASURE_SCRIPT, *command],
        cwd=working_directory,
        env=os.environ | offline_variables | variables,
        capture_output=True,
        text=True,
    )
    if process.returncode:
        sys.exit(process.stderr)
    seconds, max_rss = map(float, process.stdout.split())
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Measurement(seconds, max_rss * bytes_per_unit / 1e6)


def measure_call(function: Callable[..., object], *args: object, **kwargs: object) -> Measurement:
    """Return the time that `function(*args, **kwargs)` takes in this process."""
    start = time.perf_counter()
    function(*args, **kwargs)
    return Measurement(time.perf_counter() - start)


def read_process_megabytes(process_id: int, field_name: str) -> float:
    """Return a memory field of Linux's /proc/PID/status, such as "VmHWM", in megabytes."""
    lines = Path(f"/proc/{process_id}/status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return int(fields[field_name].split()[0]) * 1024 / 1e6


def compare_runs(
    title: str,
    runs: Mapping[str, Callable[[], Measurement]],
    round_count: int,
    item_count: int = 1,
) -> None:
    """Call the `runs` in turn, `round_count` times, and print their times divided by `item_count`.

    Ratios are relative to the first run's median.
    """
    measurements_by_name: dict[str, list[Measurement]] = {name: [] for name in runs}
    for _ in range(round_count):
        for name, run in runs.items():
            measurements_by_name[name].append(run())
    print(f"\n{title}: median (min to max) of {round_count}, ratio to the first, peak memory")
    first_median = 0.0
    for name, measurements in measurements_by_name.items():
        times_ms = [measurement.seconds / item_count * 1000 for measurement in measurements]
        median = statistics.median(times_ms)
        first_median = first_median or median
        peak_megabytes = max(measurement.megabytes or 0 for measurement in measurements)
        memory = f"{peak_megabytes:6.0f} MB" if peak_megabytes else ""
        time_range = f"({min(times_ms):.1f} to {max(times_ms):.1f})"
        ratio = median / first_median
        print(f"  {name:16}{median:8.1f} ms {time_range:20}{ratio:6.2f}x{memory}", flush=True)
