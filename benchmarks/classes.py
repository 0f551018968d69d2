"""Measure the detector's classes and their counts on the held-out pictures of `coco-fair`."""

from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.harness import Setup
from benchmarks.quality import MIN_PICTURES_PER_CLASS, count_coco_objects
from calibration.datasets import is_held_out
from semblant import Library
from semblant.evaluation.metrics import Judged

_DATASET_NAME = "coco-fair"
_MAX_COUNT = 5

ObjectCounts = dict[str, Counter[Path]]


def count_held_out_objects(data_directory: Path) -> ObjectCounts:
    """Return `count_coco_objects` for the held-out pictures."""
    return {
        name: Counter({path: n for path, n in counts.items() if is_held_out(_DATASET_NAME, path)})
        for name, counts in count_coco_objects(data_directory, _DATASET_NAME).items()
    }


def measure_classes(library: Library, counts_by_class: ObjectCounts) -> dict[str, float]:
    """Return means over the classes that have enough pictures, without person."""
    rows = []
    for name, counts in counts_by_class.items():
        if name == "person" or len(counts) < MIN_PICTURES_PER_CLASS:
            continue
        expected = set(counts)
        rows.append(
            {
                "class names, mAP": _judge_search(
                    library, expected, text=name, cutoff=False
                ).average_precision(),
                "class names, F1": _judge_search(library, expected, text=name).f1(),
                "where=CLASS, F1": _judge_search(library, expected, where=name).f1(),
            }
        )
    metrics = {key: fmean(row[key] for row in rows) for key in rows[0]}
    person_paths = set(counts_by_class["person"])
    return metrics | {"where=person, F1": _judge_search(library, person_paths, where="person").f1()}


def measure_counts(library: Library, counts_by_class: ObjectCounts) -> dict[str, float]:
    """Return the mean F1 of the conditions `CLASS = N` that enough pictures satisfy."""
    f1_scores: dict[str, list[float]] = {"person": [], "other classes": []}
    for name, counts in counts_by_class.items():
        for count in range(1, _MAX_COUNT + 1):
            expected = {path for path in counts if counts[path] == count}
            if len(expected) >= MIN_PICTURES_PER_CLASS:
                judged = _judge_search(library, expected, where=f"{name} = {count}")
                f1_scores["person" if name == "person" else "other classes"].append(judged.f1())
    return {f"{group} = 1 to {_MAX_COUNT}, F1": fmean(f1s) for group, f1s in f1_scores.items()}


def run_suite(setup: Setup) -> None:
    """Print the metrics after both passes, and those of the classes before the detector's pass."""
    directory = setup.data / _DATASET_NAME / "images"
    counts_by_class = count_held_out_objects(setup.data)
    library = setup.index_dataset(directory)
    metrics = measure_classes(library, counts_by_class) | measure_counts(library, counts_by_class)
    unexamined_library = Library(setup.libraries / f"{_DATASET_NAME}-no-objects")
    unexamined_library.index(directory, objects=False)
    for name, value in measure_classes(unexamined_library, counts_by_class).items():
        metrics[f"{name}, without the detector"] = value
    print()
    for name, value in metrics.items():
        print(f"{name:52}{value:6.3f}")


def _judge_search(library: Library, expected: set[Path], **options: Any) -> Judged:
    """Compare the held-out pictures among all hits of a search with `expected`."""
    paths = (hit.path for hit in library.search(limit=None, **options))
    return Judged.of([path for path in paths if is_held_out(_DATASET_NAME, path)], expected)
