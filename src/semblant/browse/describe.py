"""Describe what the models find in one picture, which need not be in a library."""

import os
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from semblant.browse.picture_details import describe_concept
from semblant.common.arrays import Mask, resize_mask
from semblant.datatypes.box import Box
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.description import Description, Part
from semblant.datatypes.location import LocationSource
from semblant.datatypes.metadata import FILE_NAME_SOURCE, Metadata
from semblant.datatypes.people import Face
from semblant.datatypes.text_line import TextLine
from semblant.detections import Detections
from semblant.encoding import Encoding
from semblant.locations.locator import Locator
from semblant.media.decode import DecodedPicture, PictureSource
from semblant.media.drawing import DrawingOverlay, draw_overlays
from semblant.media.file_name_dates import parse_file_name_date
from semblant.ocr.gate import compute_gate_margins
from semblant.ocr.reader import INPUT_SIZE, TextReader
from semblant.progress import OnProgress
from semblant.search.notebook import render_description_html
from semblant.search.picture_analysis import analyze_picture
from semblant.session.picture_sources import (
    PixelSource,
    decode_example,
    find_slot_by_content,
    select_moment,
    split_moment,
)
from semblant.session.picture_text import get_text_lines
from semblant.session.read_session import ReadSession
from semblant.storage.database import has_database, has_face_database, open_reader
from semblant.storage.faces import get_faces_by_picture
from semblant.storage.fields import iterate_picture_fields
from semblant.storage.files import FileRepository
from semblant.vector_store.similarity import compute_batch_similarity
from semblant.vision.encoder import Encoder
from semblant.vision.model_pair import ModelPair


class StoredDetails(NamedTuple):
    """What a library adds to the description of a picture."""

    custom_concepts: list[CustomConcept]
    fields: dict[str, Any]
    faces: tuple[Face, ...] = ()
    text_lines: list[TextLine] | None = None  # None if the text was not read


def read_stored_details(
    library_path: Path, source: PictureSource, models: ModelPair, time: float | None
) -> StoredDetails:
    """Return the library's details of `source`, or of its frame at `time`. It may not exist."""
    if not has_database(library_path):
        return StoredDetails([], {})
    with open_reader(library_path) as db:
        session = ReadSession(library_path, db, models)
        details = StoredDetails(session.custom_concepts, _get_stored_fields(session, source))
        if (slot := _find_stored_frame(session, source, time)) is None:
            return details
        text_lines = get_text_lines(session, slot, all_frames=False)
        return details._replace(faces=_get_stored_faces(session, slot), text_lines=text_lines)


def describe_picture(
    pixel_source: PixelSource,
    read_details: Callable[..., StoredDetails],
    models: ModelPair,
    progress: OnProgress,
) -> Description:
    """Run the models on `pixel_source`, and return its objects, regions, concepts and text.

    `read_details(source, time=)` supplies the library's custom concepts, and an indexed file's date
    and location, which take its sidecars into account. Masks are computed on first use.
    """
    source, time = split_moment(pixel_source)
    pixel_source = select_moment(source, time)
    custom_concepts, stored_fields, faces, text_lines = read_details(source, time=time)
    picture, encoding, detections, predictions, library_taxonomy, tagger = analyze_picture(
        pixel_source, None, custom_concepts, models, progress
    )
    size = picture.width, picture.height
    if text_lines is None:
        text_lines = _read_text(pixel_source, encoding, size, models.encoder)
    best_predictions = {prediction.concept: prediction for prediction in reversed(predictions)}
    taxonomy = library_taxonomy.taxonomy
    segmenter = _ObjectSegmenter(picture, detections, models.encoder)

    objects = tuple(
        Part(
            taxonomy[name].label, name, confidence, box, cache(partial(segmenter.create_mask, box))
        )
        for name, confidence, prediction_source, box in predictions
        if prediction_source == "detected"
    )
    regions = []
    regions_by_concept = tagger.assign_regions_to_concepts(encoding, list(best_predictions))
    for name, region_indexes in regions_by_concept.items():
        prediction = best_predictions[name]
        box, grid_mask = _find_region_component(encoding, region_indexes, prediction.box, size)
        get_mask = cache(partial(resize_mask, grid_mask, *size))
        regions.append(Part(taxonomy[name].label, name, prediction.confidence, box, get_mask))

    def draw_description() -> Image.Image:
        """Return the decoded image with the objects' masks, and the other concepts' boxes."""
        overlays = [segmenter.create_overlay(part, include_mask=True) for part in objects]
        object_concepts = {part.concept for part in objects}
        overlays += [
            segmenter.create_overlay(part, include_mask=False)
            for part in regions
            if part.concept not in object_concepts
        ]
        overlays += [segmenter.create_face_overlay(face) for face in faces if face.name]
        return draw_overlays(picture.image, overlays)

    concepts = tuple(
        describe_concept(prediction, taxonomy)
        for prediction in predictions
        if prediction is best_predictions[prediction.concept]
    )
    label_counts = Counter(part.label for part in objects)
    label_counts.update(part.label for part in regions if part.label not in label_counts)
    return Description(
        *size,
        objects,
        tuple(regions),
        concepts,
        dict(label_counts.most_common()),
        stored_fields.get("location") or _compute_location(picture.metadata),
        *_select_date(stored_fields, picture.metadata, source),
        draw_description,
        render_description_html,
        faces,
        tuple(text_lines),
        time,
    )


def _get_stored_fields(session: ReadSession, source: PictureSource) -> dict[str, Any]:
    """Return the library's fields for `source`; empty unless it is an indexed, unchanged file."""
    if not isinstance(source, Path):
        return {}
    files = FileRepository(session.db)
    for path in (source.absolute(), source.resolve()):
        if (file := files.find_picture_file(os.fsencode(path))) and files.is_file_unchanged(path):
            _, picture_id = file
            pictures = iterate_picture_fields(session.db, session.pictures.space_id, [picture_id])
            return next((picture.fields for picture in pictures), {})
    return {}


def _find_stored_frame(
    session: ReadSession, source: PictureSource, time: float | None
) -> int | None:
    """Return the slot with the content of `source`; for a video, of a frame sampled at `time`."""
    slot = find_slot_by_content(source, session.pictures)
    if slot is None:
        return None
    slot = session.frames.find_nearest_frame(slot, time)
    return slot if session.frames.get_times([slot]) == [time] else None


def _get_stored_faces(session: ReadSession, slot: int) -> tuple[Face, ...]:
    """Return the faces of the picture or frame in `slot`."""
    if not has_face_database(session.db):
        return ()
    (time,) = session.frames.get_times([slot])
    (picture_id,), _ = session.pictures.get_ids_and_sizes(session.frames.list_slots(slot)[:1])
    faces = get_faces_by_picture(session.db, [picture_id])[picture_id]
    return tuple(face for face in faces if face.time == time)


def _read_text(
    source: PixelSource, encoding: Encoding, size: tuple[int, int], encoder: Encoder
) -> list[TextLine]:
    """Return the lines of text in `source`, or none if the gate rejects its `encoding`."""
    compute_similarity = partial(compute_batch_similarity, Encoding.stack_encodings([encoding]))
    if compute_gate_margins(encoder.space, compute_similarity, [size])[0] < 0:
        return []
    return TextReader().read_lines(decode_example(source, INPUT_SIZE, None).image, size)


def _select_date(
    stored_fields: dict[str, Any], embedded: Metadata, source: PictureSource
) -> tuple[str | None, str | None]:
    """Return the date and its source, from the library, the file's header or the file's name.

    The first that has one is used. The date is None if none has.
    """
    if stored_fields.get("date_source"):
        return stored_fields["taken"], stored_fields["date_source"]
    if not embedded.taken and isinstance(source, Path):
        name_date = parse_file_name_date(source.name)
        return name_date, name_date and FILE_NAME_SOURCE
    return embedded.taken, embedded.date_source


def _compute_location(metadata: Metadata) -> str | None:
    """Return the location label for the coordinates or place names in `metadata`, or None."""
    source = LocationSource._make(getattr(metadata, name) for name in LocationSource._fields)
    return None if source.is_empty else Locator().compute_locations([source])[0]


class _ObjectSegmenter:
    """Compute and cache object masks, given boxes in pixels of the original picture.

    The masks are computed in the decoded image, which may be smaller than the original.
    """

    def __init__(self, picture: DecodedPicture, detections: Detections, encoder: Encoder) -> None:
        self._picture = picture
        self._detections = detections
        self._encoder = encoder
        self._get_box_mask = cache(self._compute_box_mask)

    def create_mask(self, box: Box) -> Mask:
        """Return the mask of the object in `box`, at the size of the whole original picture."""
        mask = np.zeros((self._picture.height, self._picture.width), bool)
        box_size = box.right - box.left, box.bottom - box.top
        box_mask = resize_mask(self._get_box_mask(box), *box_size)
        mask[box.top : box.bottom, box.left : box.right] = box_mask
        return mask

    def create_overlay(self, part: Part, *, include_mask: bool) -> DrawingOverlay:
        """Return the overlay of the label, score and box of `part`, in pixels of the decoded image.

        With `include_mask`, it also has the object's mask, which is computed on first use.
        """
        mask = Image.fromarray(self._get_box_mask(part.box)).convert("L") if include_mask else None
        return DrawingOverlay(f"{part.label} {part.score:.2f}", self._scale_box(part.box), mask)

    def create_face_overlay(self, face: Face) -> DrawingOverlay:
        """Return the overlay of the name and box of `face`, in pixels of the decoded image."""
        return DrawingOverlay(face.name or "", self._scale_box(face.box), None)

    def _compute_box_mask(self, box: Box) -> Mask:
        """Return the mask of the object in `box`, covering only that box of the decoded image."""
        from semblant.vision.masks import compute_object_mask

        return compute_object_mask(
            self._picture.image, self._scale_box(box), self._detections, self._encoder
        )

    def _scale_box(self, box: Box) -> Box:
        """Convert `box` from pixels of the original picture to pixels of the decoded image."""
        fractions = np.divide(box, (self._picture.width, self._picture.height) * 2)
        return Box.from_fractions(fractions.tolist(), *self._picture.image.size)


def _find_region_component(
    encoding: Encoding, region_indexes: list[int], reference_box: Box, size: tuple[int, int]
) -> tuple[Box, Mask]:
    """Return the connected component of the given regions that overlaps `reference_box` most.

    The result is its box, in pixels of a picture of `size`, and its mask over the encoder's grid.
    """
    from scipy import ndimage

    assert encoding.members is not None
    components, _ = ndimage.label(encoding.members[region_indexes].any(axis=0))
    cell_box = Box.from_fractions(np.divide(reference_box, size * 2).tolist(), *components.T.shape)
    weights = np.full(components.shape, 0.01)
    weights[cell_box.top : cell_box.bottom, cell_box.left : cell_box.right] = 1
    component_weights = np.bincount(components.ravel(), weights.ravel())[1:]  # 0 is the background
    grid_mask = components == component_weights.argmax() + 1
    cell_coordinates = np.argwhere(grid_mask.T)
    corners = (
        np.array([cell_coordinates.min(axis=0), cell_coordinates.max(axis=0) + 1])
        / grid_mask.T.shape
    )
    return Box.from_fractions(corners.ravel().tolist(), *size), grid_mask
