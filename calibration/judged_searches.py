"""Read the judged searches: everyday queries, each with model-labelled pictures.

A picture that is not listed for a query is unjudged. The searches of a collection whose name ends
in "-test" are held out: nothing is fitted to their pictures or to their queries.
"""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

JUDGMENTS_PATH = Path(__file__).with_name("judged-searches.tsv")
COLLECTION_DATASETS = {
    "coco-fit": ("coco", "coco-fair"),
    "coco-test": ("coco-fair",),
    "iapr-fit": ("iapr-fit",),
    "iapr-test": ("iapr-test",),
}


class JudgedSearch(NamedTuple):
    """A query on the pictures of `collection`."""

    collection: str
    kind: str  # such as "broad", "colour" or "absent-thing"
    query: str
    labels: dict[int, bool]  # whether a picture is relevant, by the number that is its file's stem


def read_judged_searches() -> list[JudgedSearch]:
    """Return the searches that the repository holds."""
    with JUDGMENTS_PATH.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        JudgedSearch(
            row["collection"],
            row["kind"],
            row["query"],
            _build_labels(row["relevant"].split(), row["irrelevant"].split()),
        )
        for row in rows
    ]


def read_dataset_searches(data_directory: Path) -> list[JudgedSearch]:
    """Return the searches that come with `coco-fair`. Their labels include held-out pictures."""
    lines = (data_directory / "coco-fair/judged-queries.jsonl").read_text("utf-8").splitlines()
    return [
        JudgedSearch(
            "coco-fit", row["kind"], row["query"], _build_labels(row["relevant"], row["irrelevant"])
        )
        for row in map(json.loads, lines)
    ]


def _build_labels(relevant: Iterable[str], irrelevant: Iterable[str]) -> dict[int, bool]:
    """Return the label of each picture. The arguments are file names or their stems."""
    labels = dict.fromkeys(relevant, True) | dict.fromkeys(irrelevant, False)
    return {int(Path(name).stem): label for name, label in labels.items()}


def compute_recall_and_precision(
    results: Iterable[tuple[np.ndarray, np.ndarray]],
) -> tuple[float, float]:
    """Return the means over the searches for which each is defined.

    A result has two masks over a search's judged pictures: the relevant ones and the returned ones.
    """
    recalls = []
    precisions = []
    for is_relevant, is_returned in results:
        if is_relevant.any():
            recalls.append(is_returned[is_relevant].mean())
        if is_returned.any():
            precisions.append(is_relevant[is_returned].mean())
    return float(np.mean(recalls)), float(np.mean(precisions))
