"""Index the labelled datasets, and read their labels, embeddings and detections by slot."""

import csv
import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from semblant import Library
from semblant.encoding import Encoding
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.storage.database import open_reader
from semblant.storage.detections import get_detections
from semblant.storage.pictures import PictureRepository
from semblant.vector_store.embeddings import map_embeddings
from semblant.vision.detr import DetrDetector
from semblant.vision.siglip import SiglipEncoder

LIBRARY_TAXONOMY = LibraryTaxonomy(DetrDetector.name.classes)

PICTURE_DIRECTORIES = {
    "coco": "coco/images",
    "coco-fair": "coco-fair/images",
    "corel1k": "corel1k",
    "corel5k": "corel5k/images",
    "flickr8k": "flickr8k/images",
    "iapr-fit": "iapr/fit",
    "iapr-test": "iapr/test",
}
# Corel labels a tiger "cat", and an elk "bulls". A keyword of the first set removes the second set.
_KEYWORD_OVERRIDES = (
    ({"tiger", "lynx", "lion", "cougar", "leopard"}, {"cat"}),
    ({"elk", "moose", "caribou", "deer"}, {"bulls", "cow", "mule", "calf"}),
)
_PERSON_KEYWORDS = {"swimmers", "man", "woman", "girl", "athlete", "monks"}
# Corel uses these in another sense than the vocabulary does.
_IGNORED_KEYWORDS = {"formula", "aerial", "crafts", "needles", "pots", "trunk", "land"}


def is_held_out(dataset_name: str, picture_path: Path) -> bool:
    """Return whether a picture is reserved for measurement, so that no model is fitted to it."""
    if dataset_name == "coco-fair":
        return int(picture_path.stem) % 2 == 1  # the stem is COCO's image id
    return dataset_name in ("flickr8k", "iapr-test")


class IndexedDataset:
    """A dataset and its library, which is created if absent. Pictures are ordered by slot.

    Its arrays cover every picture. Models are fitted only to those in `training_mask`.
    """

    def __init__(self, name: str, data_directory: Path, libraries_directory: Path) -> None:
        self.name = name
        self._directory = data_directory / Path(PICTURE_DIRECTORIES[name]).parts[0]
        library_path = libraries_directory / name
        if not library_path.exists():
            Library(library_path).index(data_directory / PICTURE_DIRECTORIES[name], text=False)
        with open_reader(library_path) as db:
            repository = PictureRepository(db, SiglipEncoder.space)
            self.picture_count = repository.slot_count
            self.slots = np.arange(self.picture_count)
            self.embeddings = map_embeddings(library_path, repository)
            pictures_by_slot = repository.get_pictures_by_slot(range(self.picture_count))
            pictures = [pictures_by_slot[slot] for slot in range(self.picture_count)]
            detector_id = 1  # the library has only the default detector
            self.detections = [get_detections(db, detector_id, picture.id) for picture in pictures]
        self.paths = [picture.paths[0] for picture in pictures]
        self.training_mask = np.array([not is_held_out(name, path) for path in self.paths])
        self.slot_by_file_name = {
            path.name: slot for slot, picture in pictures_by_slot.items() for path in picture.paths
        }

    @cached_property
    def annotations(self) -> list[list[tuple[int, np.ndarray]]]:
        """Each COCO picture's objects, as (detector class index, box in fractions) pairs."""
        labels = json.loads((self._directory / "instances.json").read_text("utf-8"))
        images = {image["id"]: image for image in labels["images"]}
        class_indexes = {
            category["id"]: DetrDetector.name.classes.index(category["name"])
            for category in labels["categories"]
        }
        annotations: list[list[tuple[int, np.ndarray]]] = [[] for _ in self.slots]
        for annotation in labels["annotations"]:
            image = images[annotation["image_id"]]
            left, top, width, height = annotation["bbox"]
            pixel_box = left, top, left + width, top + height
            box = np.divide(pixel_box, (image["width"], image["height"]) * 2)
            slot = self.slot_by_file_name[image["file_name"]]
            annotations[slot].append((class_indexes[annotation["category_id"]], box))
        return annotations

    @cached_property
    def picture_numbers(self) -> list[int]:
        """Each picture's id in COCO or IAPR TC-12, which is the stem of its file's name."""
        return [int(path.stem) for path in self.paths]

    @cached_property
    def object_counts(self) -> np.ndarray:
        """The numbers of COCO's annotated objects, of shape (classes, pictures)."""
        counts = np.zeros((len(LIBRARY_TAXONOMY.detector_concepts), self.picture_count), int)
        for slot, annotations in enumerate(self.annotations):
            for class_index, _ in annotations:
                counts[class_index, slot] += 1
        return counts

    @cached_property
    def texts_by_slot(self) -> dict[int, list[str]]:
        """Each picture's captions, its description in IAPR TC-12, or its keywords in Corel-5K."""
        texts_by_slot = defaultdict(list)
        if self.name in ("coco", "coco-fair"):
            labels = json.loads((self._directory / "captions.json").read_text("utf-8"))
            slot_by_id = {
                int(Path(name).stem): slot for name, slot in self.slot_by_file_name.items()
            }
            for annotation in labels["annotations"]:
                slot = slot_by_id[annotation["image_id"]]
                texts_by_slot[slot].append(annotation["caption"].strip())
        elif self.name in ("iapr-fit", "iapr-test"):
            for slot, path in enumerate(self.paths):
                text = (self._directory / f"annotations/{path.stem}.eng").read_text("latin-1")
                description = text.partition("<DESCRIPTION>")[2].partition("</DESCRIPTION>")[0]
                texts_by_slot[slot].append(description.strip())
        elif self.name == "flickr8k":
            for line in (self._directory / "captions.txt").read_text("utf-8").splitlines():
                slot = self.slot_by_file_name[line.partition("#")[0]]
                texts_by_slot[slot].append(line.partition("\t")[2])
        else:
            for slot, row in self._label_rows_by_slot.items():
                texts_by_slot[slot] = _correct_corel_keywords(row["keywords"].split())
        return texts_by_slot

    @cached_property
    def themes(self) -> np.ndarray:
        """Each picture's class name in Corel-1K, or its theme in Corel-5K."""
        if self.name == "corel1k":
            return np.array([path.parent.name for path in self.paths])
        rows = self._label_rows_by_slot
        return np.array([rows[slot]["theme"] for slot in range(self.picture_count)])

    def read_all_encodings(self) -> Encoding:
        return self.embeddings.read_encodings(self.slots)

    def split_slots(self) -> list[np.ndarray]:
        """Return all slots in order, in batches of about 64."""
        return np.array_split(self.slots, self.picture_count // 64)

    def compute_mention_mask(self, concept_names: Sequence[str]) -> np.ndarray:
        """Return whether a picture's texts name a concept or a descendant: (concepts, pictures)."""
        taxonomy = LIBRARY_TAXONOMY.taxonomy
        row_by_concept = {name: row for row, name in enumerate(concept_names)}
        mask = np.zeros((len(concept_names), self.picture_count), bool)
        for slot, texts in self.texts_by_slot.items():
            for concept, _, _ in taxonomy.find_mentions(", ".join(texts)):
                for name in (concept.name, *taxonomy.get_ancestors(concept.name)):
                    if name in row_by_concept:
                        mask[row_by_concept[name], slot] = True
        return mask

    @cached_property
    def _label_rows_by_slot(self) -> dict[int, dict[str, str]]:
        with (self._directory / "labels.csv").open(encoding="utf-8", newline="") as file:
            rows = csv.DictReader(file)
            return {self.slot_by_file_name[Path(row["file"]).name]: row for row in rows}


class DatasetCache(dict[str, IndexedDataset]):
    """The datasets by name. Each is indexed and read on first use."""

    def __init__(self, data_directory: Path, libraries_directory: Path) -> None:
        super().__init__()
        self.data_directory = data_directory
        self._libraries_directory = libraries_directory

    def __missing__(self, name: str) -> IndexedDataset:
        self[name] = IndexedDataset(name, self.data_directory, self._libraries_directory)
        return self[name]


def _correct_corel_keywords(original_keywords: list[str]) -> list[str]:
    """Return the keywords sorted, without misleading ones, and with "people" if one implies it."""
    keywords = set(original_keywords) - _IGNORED_KEYWORDS
    for specific_keywords, overridden_keywords in _KEYWORD_OVERRIDES:
        if keywords & specific_keywords:
            keywords -= overridden_keywords
    if keywords & _PERSON_KEYWORDS:
        keywords.add("people")
    return sorted(keywords)
