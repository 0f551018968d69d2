"""COCO JSON export: the user's labels as they were imported, and otherwise the detections."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import eq
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semblant.datatypes.predictions import PRESENCE_THRESHOLD, ExportRecord, LabelClass
from semblant.ontology.library_taxonomy import LibraryTaxonomy

_INFO = {"description": "Exported by Semblant. What has the source detected is machine-made."}
_JSON_PREFIX = json.dumps({"info": _INFO}).removesuffix("}")

# COCO's category ids end at 90. A generated id in that range would be read as one of its classes.
_FIRST_GENERATED_CATEGORY_ID = 91
_INTEGER_PATTERN = re.compile(r"0|-?[1-9][0-9]{0,38}")

CocoItem = dict[str, Any]


class ImportedLabels(NamedTuple):
    """The labels that one label file gives to one picture."""

    import_id: int
    annotations: NDArray[np.void]  # records of "class", "crowd", "edges", "area" and "box"
    details: Any
    indexes: Sequence[int]  # of the `annotations` to export


class ExportedPicture(NamedTuple):
    """A picture's record, with the imported data that its COCO items are built from."""

    record: ExportRecord
    # From the latest label file: one item for each identical picture file that it lists.
    imported_labels: list[ImportedLabels]
    # The labels from earlier label files that still apply.
    earlier_labels: list[ImportedLabels]
    # From a file without labels, such as captions. Used if there are no imported labels.
    image_details: CocoItem


def write_coco_json(
    pictures: Iterable[ExportedPicture],
    classes: Mapping[int, Sequence[LabelClass]],
    licences: list[CocoItem],
    library_taxonomy: LibraryTaxonomy,
    coco_categories: Mapping[str, CocoItem],
    root_directory: Path,
    output: IO[bytes],
) -> None:
    """Write `pictures` to `output` as one COCO document.

    `classes` has each label file's classes, keyed by import id. `coco_categories` has COCO's id
    and name for each concept that is one of its classes. File names that no label file declared
    are relative to `root_directory`.
    """
    categories = _CategoryRegistry(classes, library_taxonomy, coco_categories)
    annotation_writer = _AnnotationWriter(output)
    image_ids = _IdAllocator()
    images = []
    deferred_images = []
    output.write(f'{_JSON_PREFIX}, "annotations": [\n'.encode())
    for picture in pictures:
        for image, annotations in _build_images(picture, root_directory, categories):
            images.append(image)
            # Every imported id must be known before any id is generated.
            if image_ids.claim_id(image):
                annotation_writer.add_annotations(image, annotations)
            else:
                deferred_images.append((image, annotations))
    for image, annotations in deferred_images:
        image_ids.generate_id(image)
        annotation_writer.add_annotations(image, annotations)
    annotation_writer.write_deferred_annotations()
    unique_licences = list({json.dumps(licence): licence for licence in licences}.values())
    tail = json.dumps(
        {"images": images, "categories": categories.items, "licenses": unique_licences}
    )
    output.write(f"\n], {tail[1:]}\n".encode())


def _build_images(
    picture: ExportedPicture, root_directory: Path, categories: "_CategoryRegistry"
) -> list[tuple[CocoItem, list[CocoItem]]]:
    """Return the COCO `images` entries of `picture`, each with its `annotations` entries.

    There is one entry for each identical file that the latest label file lists, and at least one.
    Labels from an earlier label file are added to the first entry with the same width and height,
    or get a new entry. Detected boxes are included unless the user's labels replace them. File
    names are relative to `root_directory`, and `categories` assigns the category ids.
    """
    record, latest_labels, earlier_labels, image_details = picture
    size = record.fields["width"], record.fields["height"]
    all_labels = latest_labels + earlier_labels
    # A label file that lists the picture with no annotations also replaces the detections.
    has_user_boxes = any(
        not labels.indexes or not np.isnan(labels.annotations["edges"][labels.indexes]).all()
        for labels in all_labels
    )
    if not all_labels:
        all_labels = [ImportedLabels(0, np.empty(0, np.void), image_details, ())]
    images: list[tuple[CocoItem, list[CocoItem]]] = []
    images_by_size: dict[tuple[float, float], tuple[CocoItem, list[CocoItem]]] = {}
    for index, labels in enumerate(all_labels):
        details = labels.details
        frame = (latest_labels and details.get("frame")) or size  # detected boxes are in pixels
        scale = np.array(size * 2 if frame == [1, 1] else (1,) * 4)  # YOLO's are fractions
        width, height = map(_round_coordinate, np.multiply(frame, scale[:2]).tolist())
        if index >= len(latest_labels) and (width, height) in images_by_size:
            image, annotations = images_by_size[width, height]
        else:
            image = {
                "id": details.get("id"),
                "file_name": _select_file_name(record.paths, details, root_directory),
                "width": width,
                "height": height,
                **details.get("credit", {}),
            }
            if record.coordinates:
                image["latitude"], image["longitude"] = record.coordinates
            if not latest_labels:
                image["source"] = "detected"
            annotations = []
            if not has_user_boxes:
                annotations += _iter_detected_annotations(record, categories)
            images.append((image, annotations))
            images_by_size.setdefault((width, height), (image, annotations))
        annotations += _iter_imported_annotations(labels, scale, image, categories)
    return images


def _select_file_name(paths: list[Path], details: CocoItem, root_directory: Path) -> str:
    """Return the COCO "file_name" of the picture whose identical files are at `paths`.

    It is the name that the label file declared in `details`, unless the file has since been
    renamed. Otherwise it is the path that best matches the imported one, relative to
    `root_directory`.
    """
    imported_parts = Path(details.get("path", "")).parts[::-1]
    path = max(paths, key=lambda path: list(map(eq, path.parts[::-1], imported_parts)))
    declared_name: str | None = details.get("name")
    if declared_name and (path.name,) == imported_parts[:1]:
        return declared_name
    return Path(os.path.relpath(path, root_directory)).as_posix()


def _iter_imported_annotations(
    labels: ImportedLabels, scale: NDArray[Any], image: CocoItem, categories: "_CategoryRegistry"
) -> Iterator[CocoItem]:
    """Yield the COCO annotations of `labels`, with coordinates multiplied by `scale`.

    A label with neither a box nor an outline is appended to `image["labels"]` instead. `scale` has
    a factor for each of left, top, right and bottom.
    """
    import_id, annotations, details, indexes = labels
    rows = annotations.tolist()
    outlines = details.get("outlines")
    for index in indexes:
        class_index, is_crowd, edges, area, _ = rows[index]
        category = categories.get_imported_category(import_id, class_index)
        outline = outlines and outlines[index]
        has_box = not np.isnan(edges[0])
        if not has_box and not outline:
            image.setdefault("labels", []).append(category["name"])
            continue
        item = {
            "id": details["ids"][index],
            "category_id": category["id"],
            "iscrowd": int(is_crowd),
        }
        if has_box:
            left, top, right, bottom = (edges * scale).tolist()
            item["bbox"] = list(map(_round_coordinate, (left, top, right - left, bottom - top)))
            item["area"] = _round_coordinate((right - left) * (bottom - top))
        if not math.isnan(area):
            item["area"] = area
        if isinstance(outline, list) and scale[0] > 1:
            outline = [(np.reshape(ring, (-1, 2)) * scale[:2]).ravel().tolist() for ring in outline]
        if outline:
            item["segmentation"] = outline
        yield item


def _iter_detected_annotations(
    record: ExportRecord, categories: "_CategoryRegistry"
) -> Iterator[CocoItem]:
    """Yield a COCO annotation for each detected box that reaches `PRESENCE_THRESHOLD`."""
    for fact in record.facts:
        if fact.source == "detected" and fact.confidence >= PRESENCE_THRESHOLD and fact.box:
            left, top, right, bottom = fact.box
            yield {
                "category_id": categories.get_or_add_category(fact.concept)["id"],
                "iscrowd": 0,
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "score": fact.confidence,
                "source": "detected",
            }


def _round_coordinate(number: float) -> float:
    """Return `number` to 9 decimal places, as an int if it is integral.

    This removes the floating-point error from adding a width to an edge on import.
    """
    number = round(number, 9)
    return int(number) if number == int(number) else number


class _IdAllocator:
    """Unique ids for one list of COCO items.

    If two label files use the same id, the second item gets a new one, and keeps the original as
    "given_id". 7 and "7" are the same id, because readers often convert one to the other.
    """

    def __init__(self, first_generated_id: int = 1) -> None:
        self._used_ids: set[object] = set()
        self._last_generated_id = first_generated_id - 1

    def claim_id(self, item: CocoItem) -> bool:
        """Reserve the id of `item` and return True, or return False if it is absent or used."""
        item_id = item.get("id")
        if isinstance(item_id, str) and _INTEGER_PATTERN.fullmatch(item_id):
            item_id = int(item_id)
        if item_id in (None, "") or item_id in self._used_ids:
            return False
        self._used_ids.add(item_id)
        return True

    def generate_id(self, item: CocoItem) -> None:
        """Assign the next unused id to `item`, moving any existing id to "given_id"."""
        if item.get("id") not in (None, ""):
            item["given_id"] = item["id"]
        self._last_generated_id += 1
        while self._last_generated_id in self._used_ids:
            self._last_generated_id += 1
        item["id"] = self._last_generated_id
        self._used_ids.add(self._last_generated_id)


class _AnnotationWriter:
    """A streaming writer of the elements of the "annotations" array."""

    def __init__(self, output: IO[bytes]) -> None:
        self._output = output
        self._ids = _IdAllocator()
        self._separator = ""
        self._deferred_annotations: list[CocoItem] = []

    def add_annotations(self, image: CocoItem, annotations: list[CocoItem]) -> None:
        """Link `annotations` to `image` and write them, deferring those that need a new id."""
        for annotation in annotations:
            annotation["image_id"] = image["id"]
            if self._ids.claim_id(annotation):
                self._write_annotation(annotation)
            else:
                self._deferred_annotations.append(annotation)

    def write_deferred_annotations(self) -> None:
        """Write the deferred annotations with generated ids, once all others are written."""
        for annotation in self._deferred_annotations:
            self._ids.generate_id(annotation)
            self._write_annotation(annotation)

    def _write_annotation(self, annotation: CocoItem) -> None:
        self._output.write(f"{self._separator}{json.dumps(annotation)}".encode())
        self._separator = ",\n"


class _CategoryRegistry:
    """The "categories" array: the imported classes, merged by name, then the detected concepts."""

    def __init__(
        self,
        classes: Mapping[int, Sequence[LabelClass]],
        library_taxonomy: LibraryTaxonomy,
        coco_categories: Mapping[str, CocoItem],
    ) -> None:
        self.items: list[CocoItem] = []
        self._ids = _IdAllocator(_FIRST_GENERATED_CATEGORY_ID)
        self._library_taxonomy = library_taxonomy
        self._coco_categories = coco_categories
        self._items_by_concept: dict[str, CocoItem] = {}
        self._by_imported_class: dict[tuple[int, int], CocoItem] = {}
        deferred = []
        for import_id in sorted(classes, reverse=True):  # the latest label file keeps its ids
            items_by_name = {item["name"].casefold(): item for item in self.items}
            for class_index, label_class in enumerate(classes[import_id]):
                if not (item := items_by_name.get(label_class.name.casefold())):
                    item = {"id": label_class.id, "name": label_class.name}
                    if label_class.supercategory:
                        item["supercategory"] = label_class.supercategory
                    self.items.append(item)
                    if not self._ids.claim_id(item):
                        deferred.append((item, label_class.concept))
                self._by_imported_class[import_id, class_index] = item
                self._items_by_concept.setdefault(label_class.concept, item)
        for item, concept in deferred:
            self._assign_id(item, concept)

    def get_imported_category(self, import_id: int, class_index: int) -> CocoItem:
        return self._by_imported_class[import_id, class_index]

    def get_or_add_category(self, concept: str) -> CocoItem:
        """Return the category of the detected `concept`, adding one if it has none."""
        if concept not in self._items_by_concept:
            coco_name = self._coco_categories.get(concept, {}).get("name")
            item = {
                "name": coco_name or self._library_taxonomy.taxonomy[concept].label,
                "source": "detected",
            }
            self._assign_id(item, concept)
            self._items_by_concept[concept] = item
            self.items.append(item)
        return self._items_by_concept[concept]

    def _assign_id(self, item: CocoItem, concept: str) -> None:
        """Set the id of `item`: COCO's id for `concept`, or else a generated one.

        COCO's is used only if it is free and `item` has no id.
        """
        coco_category = self._coco_categories.get(concept, {})
        if item.get("id", "") == "" and self._ids.claim_id(coco_category):
            item["id"] = coco_category["id"]
        else:
            self._ids.generate_id(item)
