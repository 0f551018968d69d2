"""Import a label file into the database."""

import json
from itertools import chain, repeat
from math import nan
from operator import attrgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids
from semblant.datatypes.predictions import LabelClass
from semblant.datatypes.results import ImportReport
from semblant.exchange.datasets import read_dataset
from semblant.exchange.datasets.outlines import Polygons, RunLengthMask
from semblant.exchange.datasets.types import (
    Dataset,
    DatasetCategory,
    LabelledPicture,
    ObjectAnnotation,
)
from semblant.exchange.parsing.text import format_name_list, guard_bulk_read, normalize_name
from semblant.ingest.concept_resolver import ConceptResolver
from semblant.media.decode import read_file_orientation
from semblant.session.read_session import ReadSession
from semblant.storage.captions import insert_captions, insert_image_details
from semblant.storage.files import ListedFile
from semblant.storage.imports import add_import
from semblant.storage.keywords import delete_unused_user_concepts
from semblant.storage.label_classes import NO_CONCEPT, find_supercategory_indexes
from semblant.storage.label_migration import LABEL_IMPORT_VERSION
from semblant.storage.labels import (
    OBJECT_ANNOTATION_DTYPE,
    insert_label_entries,
    insert_label_postings,
)
from semblant.storage.postings import StructuredArray

_NO_BOX = (nan,) * 4
# By EXIF orientation that swaps the axes: whether x and y are mirrored after the swap.
_MIRRORED_AXES_BY_ORIENTATION = {
    5: (False, False),
    6: (True, False),
    7: (True, True),
    8: (False, True),
}


def import_labels(
    session: ReadSession,
    source_path: Path,
    files: dict[Path, ListedFile],
    layout: str | None,
    column: str | None,
    encoding: str | None = None,
) -> ImportReport:
    """Store the labels at `source_path` for the pictures in `files`, without committing.

    `layout`, `column` and `encoding` are passed to `read_dataset`.
    """
    # The data set has no local name, so it is freed before garbage collection resumes.
    with guard_bulk_read(source_path):
        return _store_dataset(
            session,
            source_path,
            read_dataset(
                source_path, layout=layout, column=column, files=[*files], encoding=encoding
            ),
            files,
        )


def _store_dataset(
    session: ReadSession, source_path: Path, dataset: Dataset, files: dict[Path, ListedFile]
) -> ImportReport:
    """Store the labels, captions and details of `dataset` as the import of `source_path`."""
    db = session.db
    pictures = dataset.pictures
    resolver = ConceptResolver.from_database(db)
    picture_files = [files[picture.path] for picture in pictures]
    picture_ids = [file.picture_id for file in picture_files]
    annotations_per_picture = [_get_annotations(picture) for picture in pictures]
    annotations = list(chain.from_iterable(annotations_per_picture))
    categories = _list_categories(dataset)
    if not annotations and any(picture.captions for picture in pictures):
        categories = []  # a caption file annotates none of the categories that it declares

    annotation_counts = list(map(len, annotations_per_picture))
    picture_indexes = np.repeat(np.arange(len(pictures)), annotation_counts)
    table = _build_annotation_table(annotations, categories)
    table["box"] = _compute_pixel_boxes(table["edges"], pictures, picture_files, picture_indexes)
    classes = _assign_concepts(categories, table, resolver)
    import_details = {
        "version": LABEL_IMPORT_VERSION,
        "boxed": not np.isnan(table["edges"]).all(),
        "licences": dataset.licences,
        "classes": classes,
    }
    import_id = add_import(db, "labels", source_path, import_details)

    details = map(_serialize_details, pictures, annotations_per_picture, repeat(dataset.outlined))
    if categories:
        tables = np.split(table, np.searchsorted(picture_indexes, range(1, len(pictures))))
        insert_label_entries(db, import_id, zip(picture_ids, tables, details, strict=True))
        concepts = [label_class.concept for label_class in classes]
        insert_label_postings(db, import_id, concepts, picture_indexes, table)
    else:  # entries would override the labels of earlier imports, and disable the detector
        insert_image_details(db, import_id, zip(picture_ids, details, strict=True))
    captions = (picture.captions for picture in pictures)
    insert_captions(db, import_id, zip(picture_ids, captions, strict=True))
    delete_unused_user_concepts(db)
    return _create_report(source_path, dataset, picture_files, resolver.created_labels)


def _create_report(
    source_path: Path, dataset: Dataset, picture_files: list[ListedFile], created_labels: list[str]
) -> ImportReport:
    """Return the report of an import. `picture_files` has the file of each of its pictures."""
    notes = [*dataset.notes]
    distinct_count = len({file.picture_id for file in picture_files})
    if distinct_count < len(picture_files):
        notes.append(
            "Files with the same bytes as an earlier one, whose labels are the ones searched: "
            f"{len(picture_files) - distinct_count:,}."
        )
    scaled_count = sum(
        picture.frame not in (None, (1, 1), (file.width, file.height), (file.height, file.width))
        for picture, file in zip(dataset.pictures, picture_files, strict=True)
    )
    if scaled_count:
        notes.append(
            "Pictures of another size than the labels say, whose boxes are scaled: "
            f"{scaled_count:,}."
        )
    if created_labels:
        notes.append(
            f"Not in WordNet, and now concepts of their own: {format_name_list(created_labels)}."
        )
    return ImportReport(source_path, distinct_count, dataset.missing, tuple(notes))


def _get_annotations(picture: LabelledPicture) -> tuple[ObjectAnnotation, ...]:
    """Return the picture's objects, then an annotation without a box for each other label."""
    object_labels = set(map(attrgetter("label"), picture.things))
    picture_annotations = (
        ObjectAnnotation(label, None) for label in picture.labels if label not in object_labels
    )
    return (*picture.things, *picture_annotations)


def _list_categories(dataset: Dataset) -> list[DatasetCategory]:
    """Return the categories that `dataset` declares, used or not, then the undeclared ones."""
    declared_names = {normalize_name(category.name) for category in dataset.classes}
    used_labels = dict.fromkeys(label for picture in dataset.pictures for label in picture.labels)
    undeclared_categories = [
        DatasetCategory("", label) for label in used_labels if label not in declared_names
    ]
    return [*dataset.classes, *undeclared_categories]


def _assign_concepts(
    categories: list[DatasetCategory], annotations: StructuredArray, resolver: ConceptResolver
) -> list[LabelClass]:
    """Give each category a concept, except a supercategory that has no annotations.

    Roboflow adds such a root category, named after the data set. It labels nothing, so it must
    not rule out the concept of that name.
    """
    classes = [LabelClass(NO_CONCEPT, *category) for category in categories]
    annotated_indexes = set(np.unique(annotations["class"]).tolist())
    group_indexes = set(find_supercategory_indexes(classes)) - annotated_indexes
    indexes = [index for index in range(len(classes)) if index not in group_indexes]
    concepts = resolver.resolve_classes([classes[index].name for index in indexes])
    for index, concept in zip(indexes, concepts, strict=True):
        classes[index] = classes[index]._replace(concept=concept)
    return classes


def _build_annotation_table(
    annotations: list[ObjectAnnotation], categories: list[DatasetCategory]
) -> StructuredArray:
    """Return a record for each annotation, with every field but "box" set.

    "class" is an index into `categories`, found by id, or else by the first matching name.
    """
    indexes_by_name: dict[str, int] = {}
    for index, category in enumerate(categories):
        indexes_by_name.setdefault(normalize_name(category.name), index)
    indexes_by_id = {
        category.id: index for index, category in enumerate(categories) if category.id != ""
    }
    count = len(annotations)
    table = np.empty(count, OBJECT_ANNOTATION_DTYPE)
    class_indexes = (
        indexes_by_id[annotation.class_id]
        if annotation.class_id in indexes_by_id
        else indexes_by_name[annotation.label]
        for annotation in annotations
    )
    table["class"] = np.fromiter(class_indexes, np.uint32, count)
    table["crowd"] = np.fromiter(map(attrgetter("crowd"), annotations), bool, count)
    edges = chain.from_iterable(annotation.box or _NO_BOX for annotation in annotations)
    table["edges"] = np.fromiter(edges, np.float64, 4 * count).reshape(-1, 4)
    table["area"] = np.array(list(map(attrgetter("area"), annotations)), np.float64)
    return table


def _compute_pixel_boxes(
    edges: NDArray[np.float64],
    pictures: tuple[LabelledPicture, ...],
    files: list[ListedFile],
    picture_indexes: Ids,
) -> Ids:
    """Return `edges`, given in the frames of `pictures`, as boxes in pixels of the upright files.

    `picture_indexes` is sorted, and has an index into `pictures` and `files` for each row of
    `edges`. A box is never empty, and never outside its picture. The result has shape (rows, 4):
    left, top, right, bottom.
    """
    sizes = np.array([(file.width, file.height) for file in files])
    frames = np.array(
        [picture.frame or size for picture, size in zip(pictures, sizes.tolist(), strict=True)],
        float,
    )
    corners = np.nan_to_num(edges).reshape(-1, 2, 2) / frames[picture_indexes, None]
    is_transposed = (frames == sizes[:, ::-1]).all(axis=1) & (sizes[:, 0] != sizes[:, 1])
    # These pictures were labelled in their stored orientation, and not upright.
    for picture_index in np.flatnonzero(is_transposed).tolist():
        if mirrored_axes := _MIRRORED_AXES_BY_ORIENTATION.get(
            read_file_orientation(pictures[picture_index].path)
        ):
            rows = slice(*np.searchsorted(picture_indexes, [picture_index, picture_index + 1]))
            swapped_corners = corners[rows, :, ::-1]
            corners[rows] = np.sort(
                np.where(mirrored_axes, 1 - swapped_corners, swapped_corners), axis=1
            )
    picture_sizes = sizes[picture_indexes]
    pixels = np.rint(corners.clip(0, 1) * picture_sizes[:, None]).astype(np.int64)
    top_left = np.minimum(pixels[:, 0], picture_sizes - 1)
    return np.hstack([top_left, np.maximum(pixels[:, 1], top_left + 1)])


def _serialize_details(
    picture: LabelledPicture, annotations: tuple[ObjectAnnotation, ...], has_outlines: bool
) -> str:
    """Return the JSON with which an export reproduces the picture's entry in the label file."""
    details: dict[str, object] = {
        "name": picture.name,
        "id": picture.id,
        "frame": picture.frame,
        "path": str(picture.path),
        "credit": picture.credit or {},
        "ids": [annotation.id for annotation in annotations],
    }
    if has_outlines:
        details["outlines"] = [_serialize_outline(annotation) for annotation in annotations]
    return json.dumps(details, separators=(",", ":"))


def _serialize_outline(annotation: ObjectAnnotation) -> object:
    """Return the annotation's outline in COCO's `segmentation` format, or None."""
    if isinstance(annotation.outline, RunLengthMask):
        return annotation.outline._asdict()
    return annotation.outline.rings if isinstance(annotation.outline, Polygons) else None
