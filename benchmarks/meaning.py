"""Measure conditions, the cut-off, crops, custom concepts, masks and duplicates."""

import random
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

from PIL import Image

from benchmarks import quality
from benchmarks.duplicates import measure_duplicate_detection
from benchmarks.harness import Setup
from benchmarks.masks import compute_mean_ious
from semblant import Library
from semblant.evaluation.metrics import Judged

_COCO_CLASSES_BY_GROUP = {
    "animal": "bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe",
    "vehicle": "bicycle, car, motorcycle, airplane, bus, train, truck, boat",
    "furniture": "bench, chair, couch, bed, dining table",
}
_QUERY_BY_COREL_CLASS = {
    "beach": "a beach",
    "buses": "a bus",
    "dinosaurs": "a drawing of a dinosaur",
    "elephants": "elephants",
    "flowers": "a close-up of a flower",
    "food": "food",
    "horses": "horses in a field",
    "mountains": "mountains",
}


def measure_conditions(setup: Setup) -> dict[str, float]:
    """Return the F1 or recall of `where` conditions on classes, groups, negations and counts."""
    directory = setup.data / "coco/images"
    library = setup.index_dataset(directory)
    all_paths = set(directory.iterdir())
    counts_by_class = quality.count_coco_objects(setup.data)

    def measure_f1(condition: str, expected: set[Path]) -> float:
        return _compute_f1(_search_paths(library, where=condition), expected)

    class_f1_scores = []
    false_positive_rates = []
    negation_recalls = []
    for name, counts in quality.load_scored_coco_classes(setup.data).items():
        class_paths = set(counts)
        class_f1_scores.append(measure_f1(name, class_paths))
        negated_paths = _search_paths(library, where=f"not {name}")
        false_positive_rates.append(_compute_recall(negated_paths, class_paths))
        negation_recalls.append(_compute_recall(negated_paths, all_paths - class_paths))

    metrics = {"class, F1": fmean(class_f1_scores)}
    for group, names in _COCO_CLASSES_BY_GROUP.items():
        expected = {path for name in names.split(", ") for path in counts_by_class[name]}
        metrics[f"{group}, F1"] = measure_f1(group, expected)
    metrics["the three groups, F1"] = fmean(
        metrics[f"{group}, F1"] for group in _COCO_CLASSES_BY_GROUP
    )
    metrics["not class, holders returned"] = fmean(false_positive_rates)
    metrics["not class, others returned"] = fmean(negation_recalls)

    count_f1_scores = []
    for person_count in range(1, 5):
        expected = {path for path in all_paths if counts_by_class["person"][path] == person_count}
        count_f1_scores.append(measure_f1(f"person = {person_count}", expected))
    metrics["person = 1 to 4, F1"] = fmean(count_f1_scores)

    corel_directory = setup.data / "corel1k"
    paths_without_people: set[Path] = set()
    for name in ("dinosaurs", "flowers", "horses"):
        paths_without_people.update((corel_directory / name).iterdir())
    metrics["not person, corel1k's dinosaurs, flowers, horses"] = _compute_recall(
        _search_paths(setup.index_dataset(corel_directory), where="not person"),
        paths_without_people,
    )
    return metrics


def measure_cutoff(setup: Setup) -> dict[str, float]:
    """Return how often the cut-off rejects absent subjects, and retains relevant pictures."""
    corel_library = setup.index_dataset(setup.data / "corel1k")
    absent_phrases = (setup.data / "absent-from-corel1k.txt").read_text("utf-8").splitlines()
    task = quality.load_flickr8k_task(setup.data)
    flickr_library = setup.index_dataset(task.picture_directory)
    is_retained = []
    for query in task.queries:
        if query.relevant_paths & _search_paths(flickr_library, query.text, cutoff=False, limit=20):
            retained_paths = _search_paths(flickr_library, query.text)
            is_retained.append(bool(query.relevant_paths & retained_paths))
    class_recalls = []
    for name, text in _QUERY_BY_COREL_CLASS.items():
        expected = set((setup.data / "corel1k" / name).iterdir())
        class_recalls.append(_compute_recall(_search_paths(corel_library, text), expected))
    is_rejected = [not corel_library.search(phrase) for phrase in absent_phrases]
    return {
        "absent phrases with no hit": fmean(is_rejected),
        "captions that keep their picture": fmean(is_retained),
        "a corel1k class, kept for its words": fmean(class_recalls),
    }


def measure_crops(setup: Setup) -> dict[str, float]:
    """Return the recall@3 of a picture, when the example is a random quarter of it."""
    directory = setup.data / "coco/images"
    library = setup.index_dataset(directory)
    rng = random.Random(1)
    is_retrieved = []
    for path in sorted(directory.iterdir())[::4]:
        with Image.open(path) as image:
            width, height = image.width // 2, image.height // 2
            left, top = rng.randint(0, width), rng.randint(0, height)
            crop = image.crop((left, top, left + width, top + height))
        is_retrieved.append(path in _search_paths(library, like=crop, limit=3))
    return {"quarter crops with their source in the top 3": fmean(is_retrieved)}


def measure_custom_concepts(setup: Setup) -> dict[str, float]:
    """Return the mean F1 of corel1k's classes, each taught by 5 examples and a meaningless name."""
    original_path = setup.index_dataset(setup.data / "corel1k").path
    library = Library(shutil.copytree(original_path, setup.scratch / "taught"))
    f1_scores = []
    for class_directory in sorted((setup.data / "corel1k").iterdir()):
        class_paths = sorted(class_directory.iterdir())
        examples = random.Random(0).sample(class_paths, 5)
        library.teach("zq", *examples)
        actual = _search_paths(library, where="zq").difference(examples)
        f1_scores.append(_compute_f1(actual, set(class_paths).difference(examples)))
    return {"taught by five examples, F1": fmean(f1_scores)}


def measure_masks(setup: Setup) -> dict[str, float]:
    """Return the mean intersection over union of object masks, for classes other than person."""
    ious = compute_mean_ious(setup.data)
    return {f"mask IoU, {name}": iou for name, iou in ious.items() if "without person" in name}


def measure_duplicates(setup: Setup) -> dict[str, float]:
    metrics = measure_duplicate_detection(setup.data, setup.scratch)
    return {f"duplicates, {name}": value for name, value in metrics.items()}


def run_suite(setup: Setup) -> None:
    """Print every metric of this module."""
    print()
    for measure_metrics in (
        measure_conditions,
        measure_cutoff,
        measure_crops,
        measure_custom_concepts,
        measure_masks,
        measure_duplicates,
    ):
        for name, value in measure_metrics(setup).items():
            print(f"{name:52}{value:6.3f}", flush=True)


def _search_paths(
    library: Library, text: str | None = None, limit: int | None = None, **options: Any
) -> set[Path]:
    """Return the paths of the hits of `library.search`, by default without a limit."""
    return {hit.path for hit in library.search(text, limit=limit, **options)}


def _compute_recall(actual: set[Path], expected: set[Path]) -> float:
    return len(actual & expected) / len(expected)


def _compute_f1(actual: set[Path], expected: set[Path]) -> float:
    return Judged.of(list(actual), expected).f1()
