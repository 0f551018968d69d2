"""Reader of COCO JSON files of instances or captions."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any, TypeVar

from semblant.errors import InputError
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.outlines import (
    Outline,
    Polygons,
    RunLengthMask,
    compute_polygon_bounds,
)
from semblant.exchange.datasets.types import Dataset, DatasetCategory, ObjectAnnotation
from semblant.exchange.parsing.file_tree import FileTree
from semblant.exchange.parsing.text import (
    format_short_repr,
    make_line_error,
    read_file_head,
    read_text_file,
)

_Value = TypeVar("_Value")
_Item = dict[str, Any]

_COCO_LIST_KEY = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')
_COCO_FIELD_KEY = re.compile(rb'"(file_name|image_id|coco_url|supercategory)"\s*:')
_NUMBER_TYPES = (float, int)
_MAX_FLOAT = sys.float_info.max  # a JSON integer may be larger
_CREDIT_KEYS = ("license", "flickr_url", "coco_url", "date_captured")
_INVALID_ITEM_ERRORS = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


def find_coco_sources(tree: FileTree) -> list[Path]:
    """Return the JSON files in `tree` whose first bytes have COCO's keys."""
    heads = ((path, read_file_head(path)) for path in tree.find_by_suffix(".json"))
    return [
        path for path, head in heads if _COCO_LIST_KEY.search(head) and _COCO_FIELD_KEY.search(head)
    ]


def read_coco_dataset(source: Path, builder: DatasetBuilder) -> Dataset:
    """Read the COCO file `source`, omitting what a Semblant export marked as detected."""
    document = _load_document(source)
    classes = _read_categories(source, document["categories"], builder)
    declared_labels = {label for label, _ in classes.values()}
    entries_by_id = _read_images(source, document["images"], declared_labels, builder)
    _read_annotations(source, document["annotations"], entries_by_id, classes, builder.notes)
    detected_ids = {item["id"] for item in document["images"] if item.get("source") == "detected"}
    entries = [
        entry
        for entry in entries_by_id.values()
        if entry.id not in detected_ids or entry.annotations or entry.labels or entry.captions
    ]
    if entries_by_id and not entries:
        raise InputError(
            f'All of {source} is machine-made. To make an annotation yours, remove its "source".'
        )
    _drop_detector_categories(document["categories"], entries, builder)
    paths_by_name = builder.resolve_names([entry.name for entry in entries], source)
    dataset = builder.build_dataset("coco", entries, paths_by_name)
    licences = document.get("licenses")
    return replace(dataset, licences=tuple(licences) if isinstance(licences, list) else ())


def _read_categories(
    source: Path, items: list[_Item], builder: DatasetBuilder
) -> dict[Any, tuple[str, Any]]:
    """Add `items` to `builder.classes`, and return each one's (label, id), keyed by id.

    Raises InputError if an item is malformed, or two different labels have one id.
    """
    classes: dict[Any, tuple[str, Any]] = {}
    for item in items:
        with _translate_item_errors(source, "category", item):
            name = _get_text(item, "name")
            label = builder.normalize_label(name)
            registered_label, _ = _register_id(classes, item["id"], (label, item["id"]))
            if registered_label != label:
                raise ValueError(f"{format_short_repr(registered_label)} has the same id")
            supercategory = item.get("supercategory")
            if supercategory is not None:
                supercategory = str(supercategory)
            builder.classes[item["id"]] = DatasetCategory(item["id"], name, supercategory)
    return classes


def _read_images(
    source: Path, items: list[_Item], declared_labels: set[str], builder: DatasetBuilder
) -> dict[Any, DatasetEntry]:
    """Return an entry for each of the COCO images `items`, keyed by id.

    Of an image's "labels", only those in `declared_labels` are kept. Raises InputError if an item
    is malformed, or two different file names have one id.
    """
    entries_by_id: dict[Any, DatasetEntry] = {}
    for item in items:
        with _translate_item_errors(source, "image", item):
            entry = _parse_image(item)
            registered_name = _register_id(entries_by_id, entry.id, entry).name
            if registered_name != entry.name:
                raise ValueError(f"{format_short_repr(registered_name)} has the same id")
            if isinstance(names := item.get("labels"), list):  # exported labels without a box
                labels = (builder.normalize_label(name) for name in names if isinstance(name, str))
                entry.labels += (label for label in labels if label in declared_labels)
    return entries_by_id


def _read_annotations(
    source: Path,
    items: list[_Item],
    entries_by_id: dict[Any, DatasetEntry],
    classes: dict[Any, tuple[str, Any]],
    notes: list[str],
) -> None:
    """Add each of `items` to its image's entry, as an annotation, a label or a caption.

    Detections and items with an unknown "image_id" are skipped, and counted in `notes`. A malformed
    item raises InputError.
    """
    orphan_count = detection_count = 0
    try:  # outside the loop, which may run millions of times
        for item in items:
            image_id = item["image_id"]
            entry = entries_by_id.get(image_id) or entries_by_id.get(_convert_id_type(image_id))
            if entry is None:
                orphan_count += 1
            elif item.get("source") == "detected":
                detection_count += 1
            elif "category_id" not in item and "caption" in item:
                entry.captions.append(_get_text(item, "caption"))
            else:
                category_id = item["category_id"]
                category = classes.get(category_id) or classes.get(_convert_id_type(category_id))
                if category is None:
                    raise ValueError(f"no category has the id {format_short_repr(category_id)}")
                label, class_id = category
                if annotation := _parse_annotation(item, label, class_id):
                    entry.annotations.append(annotation)
                else:
                    entry.labels.append(label)
    except _INVALID_ITEM_ERRORS as error:
        raise _make_item_error(source, "annotation", item, error) from error
    if orphan_count:
        notes.append(f'Annotations skipped, their image_id not in "images": {orphan_count:,}.')
    if detection_count:
        notes.append(
            f"Machine-made annotations skipped: {detection_count:,}. "
            'To keep one, remove its "source".'
        )


def _drop_detector_categories(
    categories: list[_Item], entries: list[DatasetEntry], builder: DatasetBuilder
) -> None:
    """Remove from `builder.classes` the `categories` that an export marked as detected.

    A category stays if an annotation of `entries` uses it.
    """
    detected = [item for item in categories if item.get("source") == "detected"]
    if not detected:
        return
    used_labels = {annotation.label for entry in entries for annotation in entry.annotations}
    for item in detected:
        if builder.normalize_label(str(item["name"])) not in used_labels:
            builder.classes.pop(item["id"], None)


def _load_document(source: Path) -> dict[str, list[_Item]]:
    """Return the JSON in `source`. Absent "categories" become an empty list.

    Raises InputError for invalid JSON, or if "images", "annotations" or "categories" is not a list.
    """
    text = read_text_file(source)
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        excerpt = format_short_repr(text[error.pos : error.pos + 20])
        problem = f"not valid JSON at {excerpt} ({error.msg}). Correct it, or export it again."
        raise make_line_error(source, error.lineno, problem) from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{source} is nested too deeply or has a number with too many digits."
        ) from error
    document = {"categories": []} | (document if isinstance(document, dict) else {})
    for key in ("images", "annotations", "categories"):
        if not isinstance(document.get(key), list):
            raise InputError(
                f'{source} has no list named "{key}". Give a COCO file of instances or captions.'
            )
    return dict(document)


def _parse_image(item: _Item) -> DatasetEntry:
    """Return the entry of a COCO image. Its frame is None unless `item` has a valid size."""
    name_key = "coco_url" if "file_name" not in item and "coco_url" in item else "file_name"
    name = _get_text(item, name_key)
    width = float(item.get("width") or 0)
    height = float(item.get("height") or 0)
    frame = (width, height) if 0 < width < inf and 0 < height < inf else None
    credit = {key: item[key] for key in _CREDIT_KEYS if key in item}
    return DatasetEntry(name, id=item["id"], frame=frame, declared_name=name, credit=credit)


def _parse_annotation(item: _Item, label: str, class_id: Any) -> ObjectAnnotation | None:
    """Return the annotation in `item`, or None if it has neither a box nor an outline.

    Raises one of `_INVALID_ITEM_ERRORS` if either is malformed.
    """
    segmentation = item.get("segmentation")
    outline = _parse_outline(segmentation) if segmentation else None
    if bbox := item.get("bbox"):
        try:
            left, top, width, height = map(float, bbox if isinstance(bbox, list) else ())
        except (TypeError, ValueError):
            left = top = width = height = inf
        if not (0 <= width < inf and 0 <= height < inf and -inf < left + top < inf):
            raise ValueError(
                f"its bbox {format_short_repr(bbox)} is not [left, top, width, height]"
            )
        box = left, top, left + width, top + height
    elif isinstance(outline, Polygons):
        box = compute_polygon_bounds([float(value) for ring in outline.rings for value in ring])
    elif outline:
        box = None
    else:
        return None
    is_crowd = item.get("iscrowd") in (1, "1", "true")
    area: Any = item.get("area")
    if type(area) not in _NUMBER_TYPES or not 0 <= area <= _MAX_FLOAT:
        area = _parse_area(area)
    # The NamedTuple constructor is a Python function, and would take a tenth of the reading time.
    return tuple.__new__(
        ObjectAnnotation, (label, box, item.get("id"), outline, is_crowd, class_id, area)
    )


def _parse_area(value: Any) -> float | None:
    """Return `value`, which converters may quote, as a finite non-negative number, or None.

    An invalid area is not an error, because it can be computed from the box or outline.
    """
    if value is None:
        return None
    try:
        area = float(value)
    except _INVALID_ITEM_ERRORS:
        return None
    return area if 0 <= area < inf else None


def _parse_outline(segmentation: Any) -> Outline | None:
    """Return a COCO `segmentation` as run lengths or polygons, or None if all rings are empty.

    Raises ValueError if it is neither a dict nor a list.
    """
    if isinstance(segmentation, dict):
        return RunLengthMask(segmentation["counts"], segmentation["size"])
    if not isinstance(segmentation, list):
        raise ValueError(
            f"its segmentation {format_short_repr(segmentation)} is neither polygons nor runs"
        )
    rings = segmentation if isinstance(segmentation[0], list) else [segmentation]
    return Polygons(rings) if any(rings) else None


def _get_text(item: _Item, key: str) -> str:
    """Return `item[key]`, a string or an integer, as text.

    Raises ValueError for another type, and for blank text unless `key` is "caption".
    """
    value = item[key]
    if not isinstance(value, str | int) or (key != "caption" and not str(value).strip()):
        raise ValueError(f"its {key} is {format_short_repr(value)}")
    return str(value)


def _convert_id_type(item_id: Any) -> Any:
    """Return a numeric string as an int, any other string stripped, and a number as a string.

    Converters write the same id as 7 in one list and as "7" in another.
    """
    if isinstance(item_id, str):
        return int(item_id) if item_id.strip().isdecimal() else item_id.strip()
    return str(item_id)


def _register_id(values_by_id: dict[Any, _Value], item_id: Any, value: _Value) -> _Value:
    """Store `value` under `item_id` unless that id is present, and return the stored value.

    Raises ValueError unless `item_id` is a string or a number.
    """
    if not isinstance(item_id, str | int | float):
        raise ValueError(f"its id is {format_short_repr(item_id)}")
    return values_by_id.setdefault(item_id, value)


@contextmanager
def _translate_item_errors(source: Path, item_type: str, item: object) -> Iterator[None]:
    """Translate `_INVALID_ITEM_ERRORS` into an InputError that identifies `item`."""
    try:
        yield
    except _INVALID_ITEM_ERRORS as error:
        raise _make_item_error(source, item_type, item, error) from error


def _make_item_error(source: Path, item_type: str, item: object, error: Exception) -> InputError:
    """Return an InputError that identifies `item` by id, because JSON is often a single line."""
    if isinstance(item, dict) and "id" in item:
        identity = f"with id {format_short_repr(item['id'])}"
    else:
        identity = format_short_repr(item)
    if not isinstance(item, dict):
        problem = "it is not an object"
    elif isinstance(error, KeyError):
        problem = f'it has no "{error.args[0]}"'
    else:
        problem = str(error)
    return InputError(f"{source}, the {item_type} {identity}: {problem}. Correct it or remove it.")
