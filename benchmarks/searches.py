"""Measure everyday searches, colours and captions on pictures that nothing was fitted to."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.harness import Setup
from calibration.datasets import PICTURE_DIRECTORIES, is_held_out
from calibration.judged_searches import (
    COLLECTION_DATASETS,
    compute_recall_and_precision,
    read_judged_searches,
)
from semblant import Hit, Library
from semblant.datatypes.metadata import COLOUR_NAMES

_COLOUR_PATTERN = re.compile(rf"(?<!and )(?<!, )\b({'|'.join(COLOUR_NAMES)}) ([a-z]+)")
# These follow a colour in captions, but are no things, or only the start of a thing's name.
_NON_NOUNS = {
    *COLOUR_NAMES,
    *"a and at colored double fire in is of on teddy tennis the to with".split(),
}
_MIN_COLOUR_PICTURES = 2  # of the phrase's colour, and of other colours
_PROBABILITY_BIN_EDGES = 0.1, 0.3, 0.5, 0.7, 0.9
_CAPTION_HIT_COUNT = 16  # enough to hold a held-out picture


class HeldOutSearch:
    """Search `library`, and keep the hits among `numbers`, which are the stems of file names."""

    def __init__(self, library: Library, numbers: Collection[int]) -> None:
        self.library = library
        self.numbers = numbers

    def find_hits(self, text: str, cutoff: bool, limit: int | None = None) -> dict[int, Hit]:
        """Return the hits by their numbers, best first."""
        hits = self.library.search(text, cutoff=cutoff, limit=limit, exact=True)
        return {int(hit.path.stem): hit for hit in hits if int(hit.path.stem) in self.numbers}


def measure_judged_searches(collections: Mapping[str, HeldOutSearch]) -> dict[str, float]:
    """Return recall and precision, and how well the hits' probabilities are calibrated."""
    results = []
    empty_results: dict[str, list[bool]] = defaultdict(list)
    labels_by_bin: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    unjudged_shares = []
    for search in read_judged_searches():
        if search.collection not in collections:
            continue
        hits = collections[search.collection].find_hits(search.query, cutoff=True)
        labels = search.labels or dict.fromkeys(hits, False)  # names and nonsense have no match
        is_returned = np.array([number in hits for number in labels], bool)
        results.append((np.array(list(labels.values()), bool), is_returned))
        if search.kind.startswith("absent") and not any(labels.values()):
            empty_results[search.kind].append(not hits)
        if first_hits := list(hits)[:10]:
            unjudged_shares.append(fmean(number not in labels for number in first_hits))
        for number in hits.keys() & labels.keys():
            if (probability := hits[number].probability) is not None:
                bin_index = int(np.digitize(probability, _PROBABILITY_BIN_EDGES))
                labels_by_bin[bin_index].append((probability, labels[number]))
    recall, precision = compute_recall_and_precision(results)
    metrics = {
        "true matches returned": recall,
        "returned hits that are right": precision,
        "unjudged among the first 10 hits": fmean(unjudged_shares),
    }
    for kind, values in empty_results.items():
        metrics[f"{len(values)} of kind {kind}: nothing returned"] = fmean(values)
    for _, pairs in sorted(labels_by_bin.items()):
        mean_probability, share = np.mean(pairs, axis=0)
        metrics[f"{len(pairs)} hits of mean probability {mean_probability:.2f}: right"] = share
    return metrics


def measure_colours(search: HeldOutSearch, captions: Mapping[int, list[str]]) -> dict[str, float]:
    """Return the mean AUC of "red bus" for that caption, against buses of other colours."""
    numbers_by_noun: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for number in search.numbers:
        text = " ".join(captions[number]).lower().replace("gray", "grey")
        for colour, noun in _COLOUR_PATTERN.findall(text):
            if noun not in _NON_NOUNS:
                numbers_by_noun[noun][colour].add(number)
    areas = []
    for noun, numbers_by_colour in numbers_by_noun.items():
        for colour, positives in numbers_by_colour.items():
            negatives = set().union(*numbers_by_colour.values()) - positives
            if min(len(positives), len(negatives)) >= _MIN_COLOUR_PICTURES:
                hits = search.find_hits(f"{colour} {noun}", cutoff=False)
                areas.append(
                    fmean(hits[p].score > hits[n].score for p in positives for n in negatives)
                )
    return {f"{len(areas)} coloured things: AUC": fmean(areas)}


def measure_captions(search: HeldOutSearch, captions: Mapping[int, list[str]]) -> dict[str, float]:
    """Return the share of the pictures that their first caption ranks first."""
    is_first = [
        list(search.find_hits(captions[number][0], False, _CAPTION_HIT_COUNT))[:1] == [number]
        for number in search.numbers
    ]
    return {f"{len(is_first)} captions: R@1": fmean(is_first)}


def measure_near_misses(library: Library, rows: Iterable[dict[str, str]]) -> dict[str, float]:
    """Return the share of SugarCrepe's `rows` whose caption outscores its negative."""

    def score_text(text: str, file_name: str) -> float:
        (hit,) = library.search(text, where=f'name = "{file_name}"', cutoff=False)
        return hit.score

    is_right = [
        score_text(row["caption"], row["file"]) > score_text(row["negative"], row["file"])
        for row in rows
    ]
    return {f"{len(is_right)} SugarCrepe pairs: accuracy": fmean(is_right)}


def read_captions(data_directory: Path) -> dict[int, list[str]]:
    """Return the captions of coco-fair by picture number."""
    labels = json.loads((data_directory / "coco-fair/captions.json").read_text("utf-8"))
    captions = defaultdict(list)
    for annotation in labels["annotations"]:
        captions[annotation["image_id"]].append(annotation["caption"])
    return captions


def read_near_misses(data_directory: Path, numbers: Collection[int]) -> list[dict[str, str]]:
    """Return SugarCrepe's rows for the pictures `numbers`."""
    lines = (data_directory / "coco-fair/sugarcrepe.jsonl").read_text("utf-8").splitlines()
    return [row for row in map(json.loads, lines) if int(Path(row["file"]).stem) in numbers]


def open_held_out_collections(setup: Setup) -> dict[str, HeldOutSearch]:
    """Index the datasets that have held-out pictures, and return a search for each collection."""
    collections = {}
    for collection in ("coco-test", "iapr-test"):
        (name,) = COLLECTION_DATASETS[collection]
        directory = setup.data / PICTURE_DIRECTORIES[name]
        library = Library(setup.libraries / name)
        library.index(directory.resolve())
        numbers = {int(path.stem) for path in directory.iterdir() if is_held_out(name, path)}
        collections[collection] = HeldOutSearch(library, numbers)
    return collections


def run_suite(setup: Setup) -> None:
    """Print each measure."""
    collections = open_held_out_collections(setup)
    coco = collections["coco-test"]
    captions = read_captions(setup.data)
    metrics = (
        measure_judged_searches(collections)
        | measure_colours(coco, captions)
        | measure_captions(coco, captions)
        | measure_near_misses(coco.library, read_near_misses(setup.data, coco.numbers))
    )
    print()
    for name, value in metrics.items():
        print(f"{name:52}{value:6.3f}", flush=True)
