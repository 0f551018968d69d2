"""Measure the search for text in pictures, and the recall and cost of the text pass's gate."""

import csv
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from benchmarks.classes import count_held_out_objects, measure_classes
from benchmarks.harness import Setup
from benchmarks.screenshots import write_screenshots
from calibration.datasets import is_held_out
from semblant import Library

_RANK_LIMIT = 5
_SCREENSHOTS_PER_STYLE = 2
_COST_SAMPLE_SIZE = 100


def has_readable_word(lines: Iterable[str]) -> bool:
    """Return whether one of `lines` has three consecutive letters."""
    return any(re.search(r"[^\W\d_]{3}", line) for line in lines)


def measure_unique_words(library: Library, dataset_directory: Path) -> dict[str, float]:
    """Return how often a word of 4 or more letters that only one picture holds finds it.

    The files are reported in two halves, alternating by name.
    """
    with (dataset_directory / "labels.csv").open(encoding="utf-8") as file:
        words_by_name = {
            row["file"]: set(re.findall(r"\b[a-z]{4,}\b", row["text"].lower()))
            for row in csv.DictReader(file)
        }
    picture_counts = Counter(word for words in words_by_name.values() for word in words)
    outcomes: dict[str, list[bool]] = {}
    for index, (name, words) in enumerate(sorted(words_by_name.items())):
        group = f"{name.partition('_')[0]}s, half {index % 2 + 1}"
        for word in sorted(words):
            if picture_counts[word] == 1:
                hits = library.search(word, limit=_RANK_LIMIT)
                outcomes.setdefault(group, []).append(name in [hit.path.name for hit in hits])
    return {f"{group}, {len(found)} words": fmean(found) for group, found in outcomes.items()}


def list_pictures_with_words(library: Library) -> set[Path]:
    """Return the pictures in whose stored text `has_readable_word` finds one."""
    return {
        hit.path
        for hit in library.search(where="width > 0", limit=None)
        if has_readable_word(line.text for line in library.picture(hit.id).text_lines)
    }


def run_search_suite(setup: Setup) -> None:
    """Print the results for `text`, and the share of rendered screenshots that the gate keeps."""
    library = Library(setup.libraries / "text")
    library.index(setup.data / "text" / "images", objects=False)
    for name, value in measure_unique_words(library, setup.data / "text").items():
        print(f"{name:44}{value:.3f}", flush=True)
    write_screenshots(setup.scratch / "screenshots", _SCREENSHOTS_PER_STYLE, seed=1)
    report = Library(setup.scratch / "library").index(setup.scratch / "screenshots", objects=False)
    print(f"Screenshots that were read: {report.analyzed['text']} of {report.added}")


def run_gate_suite(setup: Setup) -> None:
    """Print the gate's recall and the effect on class names, for the held-out `coco-fair`."""
    library = Library(setup.scratch / "library")
    directory = _copy_held_out_pictures(setup, count=None)
    library.index(directory, text=False)
    counts_by_class = {
        name: Counter({directory / path.name: count for path, count in counts.items()})
        for name, counts in count_held_out_objects(setup.data).items()
    }
    print("Without text:", measure_classes(library, counts_by_class))
    report = library.index()
    print("With text:   ", measure_classes(library, counts_by_class))
    kept_count = len(list_pictures_with_words(library))
    library.index(text="all")
    print(f"Pictures that were read: {report.analyzed['text']} of {report.unchanged}")
    print(f"Of those with a word: {kept_count} of {len(list_pictures_with_words(library))}")


def run_cost_suite(setup: Setup) -> None:
    """Print the time of the text pass, relative to the other passes, for a part of `coco-fair`."""
    directory = _copy_held_out_pictures(setup, _COST_SAMPLE_SIZE * setup.round_count)
    library = Library(setup.scratch / "library")
    seconds = []
    for reads_text in (False, True):
        start = time.perf_counter()
        library.index(directory, text=reads_text)
        seconds.append(time.perf_counter() - start)
    print(
        f"Other passes {seconds[0]:.1f} s, text {seconds[1]:.1f} s: {seconds[1] / seconds[0]:+.0%}"
    )


def _copy_held_out_pictures(setup: Setup, count: int | None) -> Path:
    """Return a new directory with the first `count` held-out pictures of `coco-fair`."""
    paths = sorted((setup.data / "coco-fair" / "images").iterdir())
    directory = setup.scratch / "pictures"
    directory.mkdir()
    for path in [path for path in paths if is_held_out("coco-fair", path)][:count]:
        shutil.copy(path, directory)
    return directory
