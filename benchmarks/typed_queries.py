"""Measure counts and negations in words against the labels of coco-fair's held-out pictures."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.harness import Setup
from semblant import Library
from semblant.evaluation.metrics import Judged

_MIN_RELEVANT_COUNT = 5
_TOP_COUNT = 20
_NUMBER_WORDS = "one", "two", "three", "four"
_PLURALS = {"person": "people", "sheep": "sheep", "bus": "buses", "bench": "benches"}
_COUNTED_CLASSES = """person dog cat horse sheep cow elephant zebra giraffe bird car bus train
    airplane boat bicycle motorcycle chair bench pizza laptop umbrella clock bed""".split()
# Each text, with the classes that it requires (any one of them) and those that it excludes.
_NEGATIONS = (
    ("man not wearing a tie", "person", "tie"),
    ("a person who isn't holding an umbrella", "person", "umbrella"),
    ("table without people", "dining table", "person"),
    ("a table with no chairs", "dining table", "chair"),
    ("bus -cars", "bus", "car"),
    ("people-free train", "train", "person"),
    ("an empty bench", "bench", "person"),
    ("a bed with nobody in it", "bed", "person"),
    ("animals but not cats or dogs", "bird,horse,sheep,cow,elephant,bear,zebra,giraffe", "cat,dog"),
    ("vehicles except cars", "bicycle,motorcycle,airplane,bus,train,truck,boat", "car"),
    ("Mann ohne Krawatte", "person", "tie"),
    ("Tisch, aber keine Stühle", "dining table", "chair"),
    ("un homme qui ne porte pas de cravate", "person", "tie"),
    ("une voiture sans personne", "car", "person"),
    ("un hombre que no lleva corbata", "person", "tie"),
    ("mesa sin gente", "dining table", "person"),
    ("uomo senza ombrello", "person", "umbrella"),
    ("treno senza persone", "train", "person"),
    ("homem sem gravata", "person", "tie"),
    ("mesa sem cadeiras", "dining table", "chair"),
    ("мужчина без галстука", "person", "tie"),
    ("поезд без людей", "train", "person"),
    ("ネクタイをしていない男性", "person", "tie"),
    ("人のいないテーブル", "dining table", "person"),
    ("不戴领带的男人", "person", "tie"),
    ("没有人的火车", "train", "person"),
)


class LabelledPictures(NamedTuple):
    """The file names of some pictures, and their numbers of objects by class and file name."""

    names: set[str]
    counts_by_class: dict[str, Counter[str]]


def load_labels(dataset_directory: Path, id_parity: int) -> LabelledPictures:
    """Return the labels of the pictures whose id modulo 2 is `id_parity`. Odd ids are held out."""
    labels = json.loads((dataset_directory / "instances.json").read_text("utf-8"))
    images = (image for image in labels["images"] if image["id"] % 2 == id_parity)
    names_by_id = {image["id"]: image["file_name"] for image in images}
    class_names = {category["id"]: category["name"] for category in labels["categories"]}
    counts_by_class: dict[str, Counter[str]] = defaultdict(Counter)
    for annotation in labels["annotations"]:
        if name := names_by_id.get(annotation["image_id"]):
            counts_by_class[class_names[annotation["category_id"]]][name] += 1
    return LabelledPictures(set(names_by_id.values()), counts_by_class)


def measure_counts(library: Library, labels: LabelledPictures) -> dict[str, float]:
    """Return the F1 of each count in words that has enough relevant pictures."""
    scores = {}
    for text, expected in _iterate_count_queries(labels):
        if len(expected) >= _MIN_RELEVANT_COUNT:
            names = _search_names(library, text, labels, limit=None)
            scores[text] = Judged.of(names, expected).f1()
    return scores


def measure_negations(library: Library, labels: LabelledPictures) -> dict[str, tuple[float, float]]:
    """Return the shares of the first hits that lack the object, and that also have the subject."""
    shares = {}
    for text, required_classes, excluded_classes in _NEGATIONS:
        names = _search_names(library, text, labels, limit=4 * _TOP_COUNT)[:_TOP_COUNT]
        right_names = set(names) - _list_pictures_with(labels, excluded_classes)
        subject_names = right_names & _list_pictures_with(labels, required_classes)
        hit_count = max(len(names), 1)
        shares[text] = len(right_names) / hit_count, len(subject_names) / hit_count
    return shares


def run_suite(setup: Setup) -> None:
    """Print the mean of each measure."""
    library = setup.index_dataset(setup.data / "coco-fair/images")
    labels = load_labels(setup.data / "coco-fair", id_parity=1)
    count_scores = measure_counts(library, labels).values()
    without_object, with_subject = zip(*measure_negations(library, labels).values(), strict=True)
    print()
    for name, values in (
        ("counts in words, F1", count_scores),
        ("negations, first 20 without the object", without_object),
        ("negations, also with the subject", with_subject),
    ):
        print(f"{name:44}{fmean(values):6.3f} over {len(values)} queries", flush=True)


def _iterate_count_queries(labels: LabelledPictures) -> Iterator[tuple[str, set[str]]]:
    """Yield each text, such as "two dogs", with the names of the pictures that it describes."""
    for class_name in _COUNTED_CLASSES:
        counts = labels.counts_by_class[class_name]
        plural = _PLURALS.get(class_name, f"{class_name}s")
        for count, word in enumerate(_NUMBER_WORDS, 1):
            text = f"{word} {class_name if count == 1 else plural}"
            yield text, {name for name in counts if counts[name] == count}


def _list_pictures_with(labels: LabelledPictures, class_names: str) -> set[str]:
    return {name for each in class_names.split(",") for name in labels.counts_by_class[each]}


def _search_names(
    library: Library, text: str, labels: LabelledPictures, limit: int | None
) -> list[str]:
    names = (hit.path.name for hit in library.search(text, limit=limit))
    return [name for name in names if name in labels.names]
