"""Measure curation on data sets with known faults, and its time on synthetic libraries."""

import json
import os
import random
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.harness import Setup
from benchmarks.labels import write_random_labels
from benchmarks.synthetic import get_or_create_synthetic_library
from semblant import Library
from semblant.common.atomic_write import replace_atomically

_SEEDS = range(5)
_CORRUPTED_SHARE = 0.05
_MIN_LARGE_BOX_AREA = 96**2  # in pixels: COCO's definition of a large object
_REVIEW_FACTOR = 1.3  # the number of errors that are reviewed, for each corrupted picture
_RECEIPT_COUNT = 20
_SAMPLE_SIZE = 100
_RANDOM_SAMPLE_COUNT = 20
_DEFAULT_SIZES = 10_000, 100_000
_BOXES_PER_PICTURE = 7  # as in COCO
_PASSES = {"objects": False, "text": False}
_SHARED_NAMES = "vectors", "index", "previews"
_ARGUMENTS_BY_OPERATION = {
    "find_label_errors": (),
    "find_outliers": (),
    "cluster_pictures": (20,),
    "select_diverse": (_SAMPLE_SIZE,),
    "plot_embeddings": (),
}

Json = dict[str, Any]


def run_suite(setup: Setup) -> None:
    """Print the accuracy of each operation. Nothing was tuned on `corel1k` or on odd image ids."""
    coco = _copy_library(setup, setup.data / "coco-fair/images")
    labels = json.loads((setup.data / "coco-fair/instances.json").read_text("utf-8"))
    _measure_diversity(coco, labels)
    odd_labels = labels | {
        "images": [image for image in labels["images"] if image["id"] % 2],
        "annotations": [each for each in labels["annotations"] if each["image_id"] % 2],
    }
    for fault in ("random class", "similar class", "deleted box", "shifted box"):
        seeds = _SEEDS if fault == "random class" else _SEEDS[:2]
        recalls = [_measure_box_recall(setup, coco, odd_labels, fault, seed) for seed in seeds]
        _print_values(f"coco-fair, odd ids, {fault}: recall", recalls)

    corel = _copy_library(setup, setup.data / "corel1k")
    precisions = [_measure_class_precision(setup, corel.path, seed) for seed in _SEEDS]
    _print_values("corel1k, wrong directory: average precision", precisions)
    clusters = corel.cluster_pictures(10)
    pairs = [(path.parent.name, cluster.name) for cluster in clusters for path in cluster.paths]
    print(f"corel1k, 10 clusters: ARI {adjusted_rand_score(*zip(*pairs, strict=True)):.3f}")
    print("  " + "; ".join(f"{cluster.name} ({len(cluster.paths)})" for cluster in clusters))
    _measure_outliers(setup, corel)


def run_scale_suite(setup: Setup) -> None:
    """Print each operation's time by library size, and its longest interval without progress."""
    paths_by_size = {
        size: _get_or_create_labelled_library(setup, size)
        for size in setup.library_sizes or _DEFAULT_SIZES
    }
    print(f"{'Operation':18}{'Pictures':>10}{'Seconds':>9}{'Ratio':>7}  Longest without progress")
    for name, arguments in _ARGUMENTS_BY_OPERATION.items():
        with Library(next(iter(paths_by_size.values()))) as library:
            getattr(library, name)(*arguments, hits=[])  # so that no timed call imports modules
        first_seconds = None
        for size, path in paths_by_size.items():
            timestamps = _record_progress_times(path, name, arguments)
            seconds = timestamps[-1] - timestamps[0]
            first_seconds = first_seconds or seconds
            ratio = seconds / first_seconds
            interval = np.diff(timestamps).max()
            print(f"{name:18}{size:10,}{seconds:9.1f}{ratio:7.1f}  {interval:.1f} s", flush=True)


def _record_progress_times(path: Path, name: str, arguments: Sequence[int]) -> list[float]:
    """Call the method `name` of a new `Library`. Return when it started, reported and ended."""
    timestamps = [time.perf_counter()]
    with Library(path, progress=lambda _: timestamps.append(time.perf_counter())) as library:
        getattr(library, name)(*arguments)
        return [*timestamps, time.perf_counter()]


def _get_or_create_labelled_library(setup: Setup, size: int) -> Path:
    """Return a synthetic library with random boxes, which is cached in `setup.libraries`."""
    path = setup.libraries / f"synthetic-{size}-labelled"
    if path.exists():
        return path
    source = get_or_create_synthetic_library(setup, size)
    coco_labels = json.loads((setup.data / "coco/instances.json").read_text("utf-8"))
    labels_path = setup.scratch / "boxes.json"
    with replace_atomically(path) as temporary_path:
        # An import changes only the database, so the large files are shared.
        shutil.copytree(source, temporary_path, ignore=shutil.ignore_patterns(*_SHARED_NAMES))
        for name in _SHARED_NAMES:
            if (source / name).exists():
                shutil.copytree(source / name, temporary_path / name, copy_function=os.link)
        with Library(temporary_path) as library:
            picture_paths, _ = library.vectors()
            write_random_labels(labels_path, picture_paths, coco_labels, _BOXES_PER_PICTURE * size)
            library.index(labels=labels_path, **_PASSES)
    return path


def _copy_library(setup: Setup, picture_directory: Path) -> Library:
    source = setup.index_dataset(picture_directory).path
    return Library(shutil.copytree(source, setup.scratch / source.name))


def _print_values(title: str, values: Sequence[float]) -> None:
    spread = f"{min(values):.3f} to {max(values):.3f}, {len(values)} seeds"
    print(f"{title} {np.mean(values):.3f} ({spread})", flush=True)


def _measure_diversity(library: Library, labels: Json) -> None:
    """Print the number of classes in a diverse sample and in random ones, without any import."""
    names_by_id = {image["id"]: Path(image["file_name"]).name for image in labels["images"]}
    classes_by_name = defaultdict(set)
    for annotation in labels["annotations"]:
        classes_by_name[names_by_id[annotation["image_id"]]].add(annotation["category_id"])

    def count_classes(names: Sequence[str]) -> int:
        return len(set().union(*(classes_by_name[name] for name in names)))

    count = count_classes([hit.path.name for hit in library.select_diverse(_SAMPLE_SIZE)])
    random_counts = [
        count_classes(random.Random(seed).sample(sorted(names_by_id.values()), _SAMPLE_SIZE))
        for seed in range(_RANDOM_SAMPLE_COUNT)
    ]
    print(
        f"coco-fair, sample: {count} classes; random {min(random_counts)} to {max(random_counts)}"
    )


def _measure_box_recall(
    setup: Setup, library: Library, labels: Json, fault: str, seed: int
) -> float:
    """Corrupt some large boxes, and return the share of their pictures among the first errors."""
    rng = random.Random(seed)
    annotations = [dict(annotation) for annotation in labels["annotations"]]
    large_annotations = [
        annotation
        for annotation in annotations
        if np.prod(annotation["bbox"][2:]) >= _MIN_LARGE_BOX_AREA and not annotation["iscrowd"]
    ]
    corrupted = rng.sample(large_annotations, round(_CORRUPTED_SHARE * len(large_annotations)))
    class_ids = [category["id"] for category in labels["categories"]]
    for annotation in corrupted:
        index = class_ids.index(annotation["category_id"])
        if fault == "random class":
            annotation["category_id"] = rng.choice(class_ids[:index] + class_ids[index + 1 :])
        elif fault == "similar class":  # COCO lists related classes together
            annotation["category_id"] = class_ids[index - 1 if index else 1]
        elif fault == "deleted box":
            annotations.remove(annotation)
        else:
            left, top, width, height = annotation["bbox"]
            shift = -width / 2 if left >= width / 2 else width / 2
            annotation["bbox"] = [left + shift, top, width, height]
    labels_path = setup.scratch / "instances.json"
    labels_path.write_text(json.dumps(labels | {"annotations": annotations}))
    library.index(labels=labels_path, **_PASSES)
    names_by_id = {image["id"]: Path(image["file_name"]).name for image in labels["images"]}
    expected_names = {names_by_id[annotation["image_id"]] for annotation in corrupted}
    errors = library.find_label_errors(limit=int(_REVIEW_FACTOR * len(expected_names)))
    return len(expected_names & {error.path.name for error in errors}) / len(expected_names)


def _measure_class_precision(setup: Setup, library_path: Path, seed: int) -> float:
    """Move some pictures of a copy of `corel1k`, and return their average precision as errors."""
    rng = random.Random(seed)
    directory = shutil.copytree(setup.data / "corel1k", setup.scratch / f"moved-{seed}")
    class_directories = sorted(path for path in directory.iterdir() if path.is_dir())
    paths = sorted(directory.glob("*/*"))
    moved_paths = set()
    for path in rng.sample(paths, round(_CORRUPTED_SHARE * len(paths))):
        target = rng.choice([each for each in class_directories if each != path.parent])
        moved_paths.add(path.rename(target / f"{path.parent.name}-{path.name}"))
    # The library already has these contents, so nothing is encoded again.
    library = Library(shutil.copytree(library_path, setup.scratch / f"library-{seed}"))
    library.index(directory, labels=directory, **_PASSES)
    is_moved = np.array([error.path in moved_paths for error in library.find_label_errors()])
    precisions = is_moved.cumsum() / np.arange(1, len(is_moved) + 1)
    return float(precisions[is_moved].sum() / len(moved_paths))


def _measure_outliers(setup: Setup, library: Library) -> None:
    directory = setup.scratch / "receipts"
    directory.mkdir()
    for path in sorted((setup.data / "text/images").glob("receipt*"))[:_RECEIPT_COUNT]:
        shutil.copy(path, directory)
    library.index(directory, **_PASSES)
    hits = library.find_outliers()
    is_receipt = [hit.path.parent.name == directory.name for hit in hits]
    auroc = roc_auc_score(is_receipt, [hit.score for hit in hits])
    print(f"corel1k with {sum(is_receipt)} receipts: AUROC {auroc:.3f}")
