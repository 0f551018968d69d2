"""Read the confidence and area of each object of a concept."""

from collections.abc import Iterator

import numpy as np

from semblant.common.arrays import Ids
from semblant.common.batching import iterate_batches
from semblant.datatypes.predictions import OBJECT_MEASURE_SCALE, PRESENCE_THRESHOLD, CountStatus
from semblant.filters.evaluator import ObjectMeasures
from semblant.filters.syntax_tree import split_source_qualifier
from semblant.session.concept_arrays import get_user_labelled_mask
from semblant.session.picture_facts import get_picture_facts
from semblant.session.read_session import ReadSession
from semblant.storage.postings import CONFIDENCE_SCALE, QUANTIZED_PRESENCE_THRESHOLD
from semblant.storage.predictions import STORED_CONCEPT_SOURCES

_BATCH_SIZE = 2048  # pictures


def read_object_measures(session: ReadSession, concept: str) -> ObjectMeasures:
    """Return the objects of `concept`, which may have a source qualifier.

    Of a countable concept, only a counted object has an area, and a repeated one is omitted.
    """
    source, name = split_source_qualifier(concept)
    present_slots = np.flatnonzero(session.get_confidences(concept) >= PRESENCE_THRESHOLD)
    # The stored rows lack the concepts that were taught while another process was writing.
    needs_merge = np.full(len(present_slots), bool(session.pending_concepts))
    if source != "detected":
        needs_merge |= get_user_labelled_mask(session)[present_slots]
    merged_objects = _iterate_merged_objects(session, source, name, present_slots[needs_merge])
    parts = [
        np.fromiter(merged_objects, (np.int64, 3)),
        *_iterate_predicted_objects(session, name, present_slots[~needs_merge]),
    ]
    slots, confidences, areas = np.concatenate(parts).T
    return ObjectMeasures(slots, {"confidence": confidences, "area": areas})


def _iterate_predicted_objects(session: ReadSession, name: str, all_slots: Ids) -> Iterator[Ids]:
    """Yield arrays with the slot, confidence and area of each prediction of the concept `name`."""
    library_taxonomy = session.library_taxonomy
    concept_ids = session.predictions.get_concept_ids()
    is_countable = library_taxonomy.can_count(name)
    # Both are indexed by the stored concept and source.
    is_object = np.zeros(
        (max(concept_ids.values(), default=0) + 1, len(STORED_CONCEPT_SOURCES)), bool
    )
    has_area = np.zeros_like(is_object)
    for concept in concept_ids.keys() & library_taxonomy.taxonomy.get_subtree(name):
        statuses = [
            library_taxonomy.get_count_status(concept, source) for source in STORED_CONCEPT_SOURCES
        ]
        is_object[concept_ids[concept]] = [_is_object(each, is_countable) for each in statuses]
        has_area[concept_ids[concept]] = [_has_area(each, is_countable) for each in statuses]

    for batch in iterate_batches(all_slots.tolist(), _BATCH_SIZE):
        slots, rows = session.predictions.get_prediction_rows(batch)
        is_selected = is_object[rows["concept"], rows["source"]]
        is_selected &= rows["confidence"] >= QUANTIZED_PRESENCE_THRESHOLD
        slots, rows = slots[is_selected], rows[is_selected]
        picture_areas = np.prod(_read_sizes(session, batch), axis=1)[np.searchsorted(batch, slots)]
        box_areas = np.prod(rows["box"][:, 2:] - rows["box"][:, :2], axis=1, dtype=np.int64)
        areas = np.minimum(box_areas, picture_areas) * OBJECT_MEASURE_SCALE / picture_areas
        areas[~has_area[rows["concept"], rows["source"]]] = -1
        confidences = rows["confidence"] / CONFIDENCE_SCALE * OBJECT_MEASURE_SCALE
        yield np.rint(np.column_stack([slots, confidences, areas])).astype(np.int64)


def _iterate_merged_objects(
    session: ReadSession, source: str, name: str, all_slots: Ids
) -> Iterator[tuple[int, int, int]]:
    """Yield the slot, confidence and area of each object, with the user's data merged in."""
    subtree = session.library_taxonomy.taxonomy.get_subtree(name)
    is_countable = session.library_taxonomy.can_count(name)
    for slots in iterate_batches(all_slots.tolist(), _BATCH_SIZE):
        facts_by_slot = get_picture_facts(session, slots)
        for slot, size in zip(slots, _read_sizes(session, slots), strict=True):
            facts, model_facts, _ = facts_by_slot[slot]
            if source == "detected" and model_facts is not None:
                facts = model_facts
            for fact in facts:
                is_selected = fact.concept in subtree and (
                    source != "given" or fact.source == source
                )
                if is_selected and _is_object(fact.count_status, is_countable):
                    has_area = fact.box and _has_area(fact.count_status, is_countable)
                    area = fact.compute_area(*size) if has_area else -1
                    yield slot, round(fact.confidence * OBJECT_MEASURE_SCALE), area


def _is_object(status: CountStatus, is_countable: bool) -> bool:
    return status != "repeated" or not is_countable


def _has_area(status: CountStatus, is_countable: bool) -> bool:
    return status == "counted" or not is_countable


def _read_sizes(session: ReadSession, slots: list[int]) -> list[tuple[int, int]]:
    video_slots = session.frames.get_video_slots(np.array(slots, np.int64))
    return session.pictures.get_ids_and_sizes(video_slots.tolist())[1]
