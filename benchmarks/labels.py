"""Check that conditions agree with imported labels, and time the import of a large label file."""

import json
import random
import shutil
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import Setup, measure_call
from benchmarks.quality import count_coco_objects
from benchmarks.synthetic import get_or_create_synthetic_library
from semblant import Library

_BOX_COUNT = 1_000_000


def find_failed_conditions(setup: Setup) -> tuple[int, list[str]]:
    """Return the number of conditions tested on `coco`, and those whose hits contradict it."""
    library = _copy_library(
        setup.index_dataset(setup.data / "coco/images"), setup.scratch / "labelled"
    )
    library.index(text=False, labels=setup.data / "coco/instances.json")
    paths = set((setup.data / "coco/images").iterdir())
    expected_paths = {}
    for name, counts in count_coco_objects(setup.data).items():
        expected_paths[name] = set(counts)
        expected_paths[f"not {name}"] = paths - set(counts)
        for count in {0, 1, *counts.values()}:
            expected_paths[f"{name} = {count}"] = {path for path in paths if counts[path] == count}
        expected_paths[f"{name} >= 2"] = {path for path in paths if counts[path] >= 2}
    failed_conditions = []
    for condition, expected in expected_paths.items():
        actual = {hit.path for hit in library.search(where=condition, limit=None)}
        if actual != expected:
            failed_conditions.append(condition)
    return len(expected_paths), failed_conditions


def run_suite(setup: Setup) -> None:
    """Print the failed conditions, and the import time for a small and a large library."""
    condition_count, failed_conditions = find_failed_conditions(setup)
    print(f"\nOf {condition_count} conditions on coco, these contradict it: {failed_conditions}")
    coco_labels = json.loads((setup.data / "coco/instances.json").read_text("utf-8"))
    large_library = Library(get_or_create_synthetic_library(setup, 100_000))
    labels_path = setup.scratch / "big.json"
    for original in (setup.index_dataset(setup.data / "coco/images"), large_library):
        library = _copy_library(original, setup.scratch / original.path.name)
        picture_paths, _ = library.vectors()
        write_random_labels(labels_path, picture_paths, coco_labels, _BOX_COUNT)
        with labels_path.open() as stream:
            parse_seconds = measure_call(json.load, stream).seconds
        start = time.perf_counter()
        label_report = library.index(objects=False, text=False, labels=labels_path).labels
        import_seconds = time.perf_counter() - start
        assert label_report
        search_seconds = measure_call(library.search, where="person >= 2 and not car").seconds
        print(
            f"{_BOX_COUNT:,} boxes on {label_report.pictures:,} pictures: {import_seconds:.1f} s "
            f"against json.load's {parse_seconds:.1f} s ({import_seconds / parse_seconds:.1f}x). "
            f"The first condition then takes {search_seconds:.2f} s."
        )


def _copy_library(library: Library, destination: Path) -> Library:
    return Library(shutil.copytree(library.path, destination))


def write_random_labels(
    output_path: Path, picture_paths: list[Path], coco_labels: dict[str, Any], box_count: int
) -> None:
    """Write a COCO file that assigns `box_count` boxes from `coco_labels` to random pictures."""
    rng = random.Random(0)
    images = [
        {"id": index, "file_name": f"{path.parent.name}/{path.name}", "width": 640, "height": 640}
        for index, path in enumerate(picture_paths)
    ]
    sampled_annotations = rng.choices(coco_labels["annotations"], k=box_count)
    annotations = [
        annotation | {"id": index, "image_id": rng.randrange(len(picture_paths))}
        for index, annotation in enumerate(sampled_annotations)
    ]
    output_path.write_text(json.dumps(coco_labels | {"images": images, "annotations": annotations}))
