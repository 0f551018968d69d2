"""Rerun the experiments of GP-SIR on COCO, and of the iC-Tree on IAPR TC-12."""

import csv
import hashlib
import random
from pathlib import Path
from typing import Any

from benchmarks.harness import Setup
from semblant.evaluation import evaluate
from semblant.exchange.datasets import read_dataset
from semblant.exchange.datasets.types import LabelledPicture

# The number of queries for each range of directories, in Table 1 of Thanh and others.
_IAPR_QUERY_COUNTS = {
    range(11): 2239,
    range(11, 21): 1820,
    range(21, 31): 1491,
    range(31, 41): 1542,
}
_IAPR_DIRECTORY = "iapr/full"


def run_coco_suite(setup: Setup) -> None:
    """Print the GP-Tree beside its graph for two leaf sizes, and then every method's variants."""
    labels_path = setup.data / "coco-fair/instances.json"
    library = setup.libraries / "coco-fair"
    for leaf_size in (64, 256):
        settings = {"M": leaf_size, "sizes": (100, 600)}
        print_evaluation(labels_path, library, paper="gp-sir", settings=settings)
    print_evaluation(labels_path, library, method="variants", settings={"sizes": (100, 600)})


def run_iapr_sample_suite(setup: Setup) -> None:
    """Print the IAPR tables for a sample of 7,092 pictures, each a query against the others."""
    labels_path = setup.scratch / "iapr-sample.csv"
    with labels_path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["file", "keywords"])
        for picture in sample_iapr_pictures(setup.data / _IAPR_DIRECTORY):
            writer.writerow([picture.path, ";".join(picture.labels)])
    print_iapr_tables(labels_path, setup.libraries / "iapr", pictures=setup.data / _IAPR_DIRECTORY)


def run_iapr_full_suite(setup: Setup) -> None:
    """Print the IAPR tables for 7,092 random queries against the whole collection."""
    query_count = sum(_IAPR_QUERY_COUNTS.values())
    library = setup.libraries / "iapr-full"
    print_iapr_tables(setup.data / _IAPR_DIRECTORY, library, queries=query_count)


def sample_iapr_pictures(directory: Path) -> list[LabelledPicture]:
    """Return distinct pictures with keywords, as many from each range as the paper has queries."""
    pictures_by_digest: dict[bytes, LabelledPicture] = {}
    for picture in read_dataset(directory, layout="iapr").pictures:
        if picture.labels:
            digest = hashlib.sha256(picture.path.read_bytes()).digest()
            pictures_by_digest.setdefault(digest, picture)
    rng = random.Random(0)
    sample = []
    for directory_numbers, count in _IAPR_QUERY_COUNTS.items():
        candidates = [
            picture
            for picture in pictures_by_digest.values()
            if int(picture.path.parent.name) in directory_numbers
        ]
        sample += rng.sample(candidates, count)
    return sample


def print_iapr_tables(dataset: Path, library: Path, **options: Any) -> None:
    """Print every method's variants, and then the iC-Tree beside the C-Tree."""
    print_evaluation(dataset, library, method="variants", **options)
    print_evaluation(dataset, library, paper="ic-tree", repeats=1, **options)


def print_evaluation(dataset: Path, library: Path, **options: Any) -> None:
    print(f"\n{evaluate(dataset, library=library, **options).table()}", flush=True)
