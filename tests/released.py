"""The queries whose answers at commit ff38be3 are stored in libraries/ff38be3.

libraries/make_released.py imports this module under that commit, so it may use only the public
interface. A change to a query or a model here invalidates the stored answers.
"""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from semblant import Library
from semblant.detections import Detections, DetectorName
from semblant.encoding import Encoding, Space
from semblant.vision.encoder import Baselines, EncodedText

FIXTURE_DIRECTORY = Path(__file__).with_name("libraries") / "ff38be3"
PAPER_METHODS = ("gp-sir", "ic-tree", "kernel")
# The fields and RDF properties that the release lacks. The answers omit them.
ADDED_NAMES = """date_source month format iso people location place sharpness monochrome type
    duration text pending album wrong_tags""".split()
ROUNDING_TOLERANCE = 1e-4
DIMENSIONS = 16
REGION_BOXES = np.array([(0, 0, 0.5, 1), (0.5, 0, 1, 1)], np.float32)
XMP_TEMPLATE = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description xmp:Rating="{rating}"
xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:subject><rdf:Bag><rdf:li>{keyword}</rdf:li></rdf:Bag></dc:subject>
<dc:title><rdf:Alt><rdf:li xml:lang="x-default">{title}</rdf:li></rdf:Alt></dc:title>
<dc:description><rdf:Alt><rdf:li xml:lang="x-default">{caption}</rdf:li></rdf:Alt></dc:description>
</rdf:Description></rdf:RDF></x:xmpmeta>"""
SIDECAR = XMP_TEMPLATE.format(rating=4, keyword="Canaveral", title="Launch", caption="At night")


def generate_vectors(count, seed):
    """Return unit vectors in 40 clusters. NumPy never changes the stream of `RandomState`."""
    centres = np.random.RandomState(0).normal(size=(40, DIMENSIONS))
    random = np.random.RandomState(seed)
    vectors = centres[random.randint(40, size=count)] + random.normal(0, 0.3, (count, DIMENSIONS))
    return normalize_vectors(vectors)


def normalize_vectors(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def decode_picture_number(image):
    red, green, _ = image.getpixel((0, 0))
    return 256 * red + green


class SyntheticEncoder:
    """Looks vectors up by the number that a picture's colour encodes, or by a text's length."""

    space = Space(
        model="synthetic", revision="1", preprocessing="none", dimensions=DIMENSIONS, regions=2
    )
    side = 8

    def __init__(self):
        self._vectors = generate_vectors(101, seed=1), generate_vectors(103, seed=2)

    def prepare(self, progress):
        pass

    def encode_picture(self, image):
        number = decode_picture_number(image)
        regions = np.stack([vectors[number % len(vectors)] for vectors in self._vectors])
        whole = normalize_vectors(regions.sum(axis=0))
        return Encoding(whole=whole, regions=regions, boxes=REGION_BOXES, members=None)

    def encode_example(self, image):
        return self.encode_picture(image).whole

    def encode_patches(self, image, *, bulk):
        return np.tile(self.encode_example(image), (8, 8, 1))

    def encode_text(self, text):
        return EncodedText(vector=self._vectors[0][len(text) % 101], length=1, cut=False)

    def baselines(self):
        zeros = np.zeros(DIMENSIONS, np.float32)
        return Baselines(text=zeros, part=zeros)


class SyntheticDetector:
    """Detects a person in every third picture, and a dog in every 200th."""

    name = DetectorName(model="synthetic", revision="1", classes=("person", "dog"))
    side = 8

    def prepare(self, progress):
        pass

    def detect(self, image, *, bulk):
        number = decode_picture_number(image)
        classes = np.flatnonzero([number % 3 == 0, number % 200 == 0])
        scores = np.full(len(classes), 0.95, np.float32)
        return Detections(classes=classes, scores=scores, boxes=REGION_BOXES[classes], masks=None)


def open_library(name, path, **options):
    """Open the library at `path` with the models of the fixture `name`."""
    if name == "synthetic":
        options |= {"encoder": SyntheticEncoder(), "detector": SyntheticDetector()}
    return Library(path, **options)


def unpack_fixture(name, output_directory):
    shutil.unpack_archive(FIXTURE_DIRECTORY / f"{name}.zip", output_directory)
    return output_directory


def load_answers(name):
    return json.loads((FIXTURE_DIRECTORY / f"{name}.json").read_text("utf-8"))


def flatten_answers(value, path=""):
    """Return each scalar in the JSON `value` by its path. An empty container is a scalar."""
    if not value or not isinstance(value, dict | list):
        return {path: value}
    scalars = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        scalars |= flatten_answers(item, f"{path}/{key}")
    return scalars


def assert_answers_match(actual, expected, example_score_tolerance=ROUNDING_TOLERANCE):
    """Compare two JSON values, with a tolerance for float32 rounding."""

    def get_tolerance(path):
        is_example_score = "'like'" in path and "/scores/" in path
        return example_score_tolerance if is_example_score else ROUNDING_TOLERANCE

    actual, expected = flatten_answers(actual), flatten_answers(expected)
    differences = [
        f"{path}: expected {expected.get(path)!r}, got {actual.get(path)!r}"
        for path in expected | actual
        if actual.get(path) != pytest.approx(expected.get(path), abs=get_tolerance(path))
    ]
    assert not differences, "\n".join(differences)


# Integers are picture ids. None of these queries runs an int8 model, so scores are reproducible.
LIBRARY_QUERIES = {
    "synthetic": [
        {"text": "x" * 7},
        {"text": "x" * 30, "where": "not person"},
        {"like": 17},
        {"like": 4321, "cutoff": False, "exact": True},
        {"like": 17, "relevant": [40], "irrelevant": [41]},
        {"where": "dog and person"},
        {"where": "given:lawn"},
        {"where": "canaveral and rating = 4"},
        {"where": "artist = NASA and price > 12"},
    ],
    "photographs": [
        {"like": 3, "cutoff": False},
        {"relevant": [3, 5], "irrelevant": [7], "cutoff": False},
        *({"like": like, "method": method} for method in PAPER_METHODS for like in (3, 8)),
        *({"like": 5, "method": method, "cutoff": False} for method in PAPER_METHODS),
        {"where": "chelsea"},
        {"where": "masonry"},
        {"where": "animal or vehicle"},
        {"where": "person = 1 and not cat"},
        {"where": "given:lawn or given:saucer"},
        {"where": "canaveral and rating = 4 and title = Launch"},
        {"where": "keyword = espresso and taken = 2021-06-30 and camera = acme and lens = prime"},
        {"where": "caption contains morning"},
        {"where": "artist = NASA and price > 12 and acquired = 1999 and framed = true"},
        {"where": "colour = grey and orientation = square"},
    ],
}


def select_attributes(result, names):
    return {name: getattr(result, name) for name in names.split()}


def summarize_hits(hits):
    return select_attributes(hits, "exact pending unsure") | {
        "ids": [hit.id for hit in hits],
        "scores": [hit.score for hit in hits],
        "boxes": [hit.box for hit in hits],
        "note_count": len(hits.notes),
    }


def summarize_picture(picture):
    summary = select_attributes(picture, "id digest width height size fields")
    return summary | {
        "metadata": {
            name: value for name, value in picture.metadata.items() if name not in ADDED_NAMES
        },
        "paths": [path.as_posix() for path in (picture.path, *picture.copies)],
        "objects": [select_attributes(item, "concept source box") for item in picture.objects],
        "concepts": {item.concept: (item.source, item.confidence) for item in picture.concepts},
    }


def collect_library_answers(name, library):
    """Return what `library` answers, as JSON values, by the name of each question."""
    status = library.status()
    answers = {
        "status": select_attributes(status, "pictures files unexamined methods taught fields"),
        "imports": [path.name for path in status.imports],
        "excluded": [folder.excluded for folder in status.folders],
        "concepts": {item.concept: item.pictures for item in library.concepts()},
    }
    for query in LIBRARY_QUERIES[name]:
        answers[f"search {query}"] = summarize_hits(library.search(**query, limit=10))
    for picture_id in range(1, status.pictures + 1, status.pictures // 20 + 1):
        answers[f"picture {picture_id}"] = summarize_picture(library.picture(picture_id))
    if name == "photographs":
        answers["duplicates"] = [group.ids for group in library.duplicates()]
        answers["vectors"] = library.vectors()[1][:, 0].tolist()
        table = list(csv.reader(io.StringIO(library.export("csv"))))
        column_count = sum(name not in ADDED_NAMES for name in table[0])
        answers["csv"] = [row[:column_count] for row in table]  # added columns must be the last
        coco = json.loads(library.export("coco", where="given:saucer"))
        answers["coco"] = coco["annotations"]
        rows = library.sparql(
            "SELECT ?property (COUNT(*) AS ?count) { ?image sem:path [] ; ?property [] } "
            "GROUP BY ?property ORDER BY ?property"
        )
        answers["sparql"] = [
            row
            for row in rows
            if row["property"].removeprefix("urn:semblant:terms#") not in ADDED_NAMES
        ]
    return json.loads(json.dumps(answers))


def collect_index_answers(index):
    """Return what `index` answers now and after an insertion, which depends on its options."""
    queries, answers = generate_vectors(5, seed=4), {}
    for stage in ("loaded", "extended"):
        scores, ids = index.search(queries, k=5, effort=0.1)
        answers[stage] = {"length": len(index), "next_id": index.next_id}
        answers[stage] |= {"ids": ids.tolist(), "scores": scores.tolist()}
        if hasattr(index, "retrieve"):
            answers[stage]["retrieved"] = sorted(index.retrieve(queries[0])[:20].tolist())
        if hasattr(index, "leaves"):
            answers[stage]["leaf_sizes"] = [len(leaf.ids) for leaf in index.leaves()]
        index.add(generate_vectors(40, seed=5))
    return answers


# File names stand for the sample photographs.
RANKING_QUERIES = {
    "words: object": {"text": "a tabby cat"},
    "words: scene": {"text": "stars and galaxies in deep space"},
    "words: negation": {"text": "a person without a camera"},
    "example": {"like": "motorcycle_left.png"},
    "example: texture": {"like": "gravel.png"},
    "box": {"like": "motorcycle_left.png", "box": (420, 220, 700, 470)},
    "example and words": {"like": "gravel.png", "text": "a brick wall"},
    "condition: count": {"where": "person = 1"},
    "condition: hierarchy": {"where": "(animal or cup) and not person"},
    "condition and words": {"text": "a spacesuit", "where": "person"},
    "feedback: relevant": {"relevant": ["grass.png", "gravel.png"]},
    "feedback: both": {"text": "a texture", "relevant": ["brick.png"], "irrelevant": ["grass.png"]},
    **{method: {"like": "motorcycle_left.png", "method": method} for method in PAPER_METHODS},
}


def search_samples(library, sample_directory, query, **options):
    """Return the score of each hit by its file name, best first."""
    arguments = dict(query)
    if "like" in query:
        arguments["like"] = sample_directory / query["like"]
    for key in query.keys() & {"relevant", "irrelevant"}:
        arguments[key] = [sample_directory / name for name in query[key]]
    return {hit.path.name: hit.score for hit in library.search(**arguments, **options)}
