"""Merge the user's labels, keywords and corrections with the predictions, as arrays by slot.

`session.picture_facts` applies the same rules by picture. Neither can replace the other: a
condition reads one concept's postings for all pictures, and a hit reads all of one picture's rows.

A `concept` includes its descendants. A `source` of "given" selects only labels and keywords,
"detected" selects only predictions, and an empty one selects both. The labels, keywords and text
of a video apply to each of its frames. With PERSON_SOURCE, `concept` is a list of people's names.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, Mask
from semblant.concepts.user_labels import LabelFileRule
from semblant.filters.syntax_tree import FULL_TEXT_SOURCE, PERSON_SOURCE
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.session.cache import Value
from semblant.session.tag_corrections import TagCorrections
from semblant.session.video_frames import VideoFrames
from semblant.storage.database import has_face_database
from semblant.storage.full_text import search_full_text
from semblant.storage.keywords import get_keyword_slots_by_concept, list_slots_with_keywords
from semblant.storage.labels import get_effective_label_entries, get_label_postings
from semblant.storage.pictures import PictureRepository
from semblant.storage.postings import CONFIDENCE_SCALE, StructuredArray
from semblant.storage.predictions import PredictionRepository

ObjectCounts = tuple[NDArray[np.uint32], Mask]
"""By slot: the number of counted objects, and whether there are also uncounted ones."""


class ConceptSession(Protocol):
    """The members of `ReadSession` that this module uses."""

    db: sqlite3.Connection
    pictures: PictureRepository
    predictions: PredictionRepository
    ignore_user_data: bool

    @property
    def library_taxonomy(self) -> LibraryTaxonomy: ...

    @property
    def label_rules(self) -> list[LabelFileRule]: ...

    @property
    def frames(self) -> VideoFrames: ...

    @property
    def has_keywords(self) -> bool: ...

    @property
    def tag_corrections(self) -> TagCorrections: ...

    @property
    def detected_mask(self) -> Mask: ...

    @property
    def inferred_mask(self) -> Mask: ...

    def get_cached(self, compute_value: Callable[..., Value], *args: Hashable) -> Value: ...


def compute_merged_confidences(
    session: ConceptSession, source: str, concept: str
) -> NDArray[np.uint16]:
    """Return each slot's maximum confidence in `concept`, multiplied by CONFIDENCE_SCALE.

    A label or keyword has confidence 1. If `source` is FULL_TEXT_SOURCE, `concept` is a string of
    words, and a full-text match has confidence 1.
    """
    confidences = np.zeros(session.pictures.slot_count, np.uint16)
    if source == PERSON_SOURCE:
        from semblant.session.people import compute_person_mask

        confidences[session.get_cached(compute_person_mask, concept)] = CONFIDENCE_SCALE
        return confidences
    if source == FULL_TEXT_SOURCE:
        if not session.ignore_user_data:
            matches = search_full_text(session.db, session.pictures.space_id, concept.split())
            confidences[session.frames.expand_slots(matches)] = CONFIDENCE_SCALE
        return confidences
    for names, is_valid in _iterate_prediction_groups(session, source, concept, for_boxes=False):
        predicted = session.predictions.get_quantized_confidences(names)
        np.maximum(confidences, predicted, out=confidences, where=is_valid)
    for slots, _ in _iterate_corrected_label_postings(session, source, concept):
        confidences[slots] = CONFIDENCE_SCALE
    for slots in _get_keyword_slots(session, source, concept).values():
        confidences[slots] = CONFIDENCE_SCALE
    return confidences


def count_merged_objects(session: ConceptSession, source: str, concept: str) -> ObjectCounts:
    """Return each slot's object count for `concept`, and the mask of slots with uncounted ones."""
    if source == PERSON_SOURCE:
        from semblant.session.people import compute_person_boxes

        boxes = session.get_cached(compute_person_boxes, concept)
        return boxes.counts, boxes.has_boxless
    counts, has_uncounted, boxless_labels = session.get_cached(_count_objects, source, concept)
    has_uncounted = has_uncounted.copy()
    for name, slots in boxless_labels:
        if source == "given":
            has_uncounted[slots] = True
            continue
        # A label without a box may refer to an object that is already counted.
        counted_concept = session.library_taxonomy.find_detector_ancestor(name) or name
        related_counts, _, _ = session.get_cached(_count_objects, source, counted_concept)
        has_uncounted[slots] |= related_counts[slots] == 0
    return counts, has_uncounted


def compute_merged_center_ranges(
    session: ConceptSession, source: str, concept: str, axis: int
) -> Floats:
    """Return the minimum and maximum box center of `concept` on `axis` (0 is x, 1 is y).

    The shape is (2, slots). Values are pixels, or NaN where the concept has no box.
    """
    if source == PERSON_SOURCE:
        from semblant.session.people import compute_person_boxes

        return session.get_cached(compute_person_boxes, concept).center_ranges[axis]
    ranges = np.full((2, session.pictures.slot_count), np.nan, np.float32)
    minimums, maximums = ranges
    for names, is_valid in _iterate_prediction_groups(session, source, concept, for_boxes=True):
        predicted = session.predictions.get_center_ranges(names, axis)
        np.fmin(minimums, predicted[0], out=minimums, where=is_valid)
        np.fmax(maximums, predicted[1], out=maximums, where=is_valid)
    for slots, postings in _iterate_corrected_label_postings(session, source, concept):
        np.fmin.at(minimums, slots, postings["centres"][:, 0, axis])
        np.fmax.at(maximums, slots, postings["centres"][:, 1, axis])
    return ranges


def compute_examined_mask(session: ConceptSession, source: str, concept: str) -> Mask:
    """Return the mask of the slots in which a lack of evidence means that `concept` is absent."""
    if source == PERSON_SOURCE:
        from semblant.session.people import compute_people_examined_mask

        return session.get_cached(compute_people_examined_mask)
    library_taxonomy = session.library_taxonomy
    if source != "detected" and library_taxonomy.is_keyword_only(concept):
        return np.ones(session.pictures.slot_count, bool)
    if source == "given":
        return session.get_cached(get_user_labelled_mask)
    is_examined = (
        session.detected_mask if library_taxonomy.is_detectable(concept) else session.inferred_mask
    )
    is_examined = is_examined & (not library_taxonomy.is_user_concept(concept))
    for rule in _select_label_rules(session, source):
        if rule.can_rule_out_concept(concept):
            is_examined |= session.get_cached(_compute_coverage_mask, rule.id)
    if source != "detected" and session.tag_corrections:
        is_examined |= session.tag_corrections.compute_rejected_mask(concept)
    return is_examined


def get_label_file_ids(session: ConceptSession) -> Ids:
    """Return the id of each slot's latest label import, or 0."""
    latest_import_ids = np.zeros(session.pictures.slot_count, np.int64)
    slots, import_ids, _ = session.get_cached(_read_effective_entries).T
    np.maximum.at(latest_import_ids, slots, import_ids)
    return session.frames.copy_to_frames(latest_import_ids)


def get_user_labelled_mask(session: ConceptSession) -> Mask:
    """Return the mask of the slots that have a label entry, keywords or a correction."""
    is_labelled: Mask = session.get_cached(get_label_file_ids) > 0
    if session.has_keywords:
        is_labelled[list_slots_with_keywords(session.db, session.pictures.space_id)] = True
    is_labelled[list(session.tag_corrections.by_slot)] = True
    return session.frames.copy_to_frames(is_labelled)


def get_overruled_concepts(session: ConceptSession) -> dict[int, set[str]]:
    """Return {slot: keyword concepts} for the people whose face the user has named otherwise."""
    if not has_face_database(session.db):
        return {}
    from semblant.session.people import find_overruled_concepts

    return session.get_cached(find_overruled_concepts)


def _read_effective_entries(session: ConceptSession) -> Ids:
    """Return a row (slot, import id, first entry index) for each import of each labelled slot."""
    if not session.label_rules:
        return np.empty((0, 3), np.int64)
    return get_effective_label_entries(session.db, session.pictures.space_id)


def _select_label_rules(session: ConceptSession, source: str) -> list[LabelFileRule]:
    """Return the rules of the label files that apply to `source`."""
    return [] if source == "detected" else session.label_rules


def _compute_coverage_mask(session: ConceptSession, import_id: int) -> Mask:
    """Return the mask of the pictures that the import lists."""
    slots, import_ids, _ = session.get_cached(_read_effective_entries).T
    coverage = np.zeros(session.pictures.slot_count, bool)
    coverage[slots[import_ids == import_id]] = True
    return session.frames.copy_to_frames(coverage)


def _count_objects(
    session: ConceptSession, source: str, concept: str
) -> tuple[NDArray[np.uint32], Mask, list[tuple[str, Ids]]]:
    """Return the `ObjectCounts` of `concept` without boxless labels, followed by those labels.

    Boxless labels are (concept, slots) pairs from keywords and from label files without boxes.
    """
    library_taxonomy = session.library_taxonomy
    counts = np.zeros(session.pictures.slot_count, np.uint32)
    has_uncounted = np.zeros(session.pictures.slot_count, bool)
    for names, is_valid in _iterate_prediction_groups(session, source, concept, for_boxes=True):
        detector_concepts = set(names).intersection(library_taxonomy.detector_concepts)
        counts += session.predictions.count_objects(detector_concepts) * is_valid
        uncounted_concepts = [
            name
            for name in names
            if library_taxonomy.get_count_status(name, "inferred") == "uncounted"
        ]
        has_uncounted |= session.predictions.get_uncounted_mask(uncounted_concepts) & is_valid
    boxless_labels = list(_get_keyword_slots(session, source, concept).items())
    for rule in _select_label_rules(session, source):
        class_concepts = {label_class.concept for label_class in rule.classes}
        for name in class_concepts & library_taxonomy.taxonomy.get_subtree(concept):
            slots, postings = _get_corrected_postings(session, rule, [name])
            counts[slots] += postings["counted"]
            if rule.has_boxes:
                has_uncounted[slots] |= postings["uncounted"]
            else:
                boxless_labels.append((name, slots))
    return counts, has_uncounted, boxless_labels


def _iterate_prediction_groups(
    session: ConceptSession, source: str, concept: str, *, for_boxes: bool
) -> Iterator[tuple[Collection[str], Mask | bool]]:
    """Yield the groups of `_group_by_label_rules`, less the slots where they are marked wrong."""
    for names, is_valid in _group_by_label_rules(session, source, concept, for_boxes=for_boxes):
        if source == "detected":
            yield names, is_valid
            continue
        for subgroup, is_accepted in session.tag_corrections.group_concepts(names):
            yield subgroup, is_valid & is_accepted


def _group_by_label_rules(
    session: ConceptSession, source: str, concept: str, *, for_boxes: bool
) -> Iterator[tuple[Collection[str], Mask | bool]]:
    """Yield groups of `concept` and its descendants, with the slots where predictions are valid.

    The second item is a mask, or True for all slots. Where a label file has a class that governs a
    concept, the latest such file overrides the predictions. They remain valid only if it confirms
    that class, and they add information: boxes that the file lacks (with `for_boxes`), or otherwise
    a narrower concept.
    """
    if source == "given":
        return
    subtree = session.library_taxonomy.taxonomy.get_subtree(concept)
    rules = [
        rule
        for rule in _select_label_rules(session, source)
        if subtree & rule.governing_classes.keys()
    ]
    if not rules:
        yield subtree, True
        return
    rules.sort(key=lambda rule: -rule.id)
    is_covered = np.logical_or.reduce(
        [session.get_cached(_compute_coverage_mask, rule.id) for rule in rules]
    )
    yield subtree, ~is_covered
    names_by_governing_classes = defaultdict(list)
    for name in subtree:
        governing_classes = tuple(rule.governing_classes.get(name) for rule in rules)
        names_by_governing_classes[governing_classes].append(name)
    for governing_classes, names in names_by_governing_classes.items():
        is_ungoverned = is_covered.copy()
        is_confirmed = np.zeros_like(is_covered)
        for rule, governing_class in zip(rules, governing_classes, strict=True):
            if governing_class is None:
                continue
            is_governed = is_ungoverned & session.get_cached(_compute_coverage_mask, rule.id)
            is_ungoverned &= ~is_governed
            # A label of a class inside the subtree already implies `concept`, so predictions of
            # its descendants add nothing.
            adds_information = not rule.has_boxes if for_boxes else governing_class not in subtree
            if adds_information:
                for slots in _iterate_labelled_slots(session, governing_class):
                    is_confirmed[slots] |= is_governed[slots]
        is_valid = is_ungoverned | is_confirmed
        if is_valid.any():
            yield names, is_valid


def _iterate_labelled_slots(session: ConceptSession, concept: str) -> Iterator[Ids]:
    """Yield, for each label file, the slots with an effective label of `concept`."""
    for rule in session.label_rules:
        yield _find_labelled_slots(session, rule.id, concept)


def _iterate_corrected_label_postings(
    session: ConceptSession, source: str, concept: str
) -> Iterator[tuple[Ids, StructuredArray]]:
    """Yield the result of `_get_corrected_postings` for `concept` in each label file."""
    for rule in _select_label_rules(session, source):
        subtree = session.library_taxonomy.taxonomy.get_subtree(concept)
        yield _get_corrected_postings(session, rule, subtree)


def _get_corrected_postings(
    session: ConceptSession, rule: LabelFileRule, concepts: Collection[str]
) -> tuple[Ids, StructuredArray]:
    """Return the result of `_get_effective_postings`, less the labels that are marked wrong."""
    parts = []
    for names, is_accepted in session.tag_corrections.group_concepts(concepts):
        slots, postings = _get_effective_postings(session, rule, names)
        if not isinstance(is_accepted, bool):
            slots, postings = slots[is_accepted[slots]], postings[is_accepted[slots]]
        parts.append((slots, postings))
    slot_parts, posting_parts = zip(*parts, strict=True)
    return np.concatenate(slot_parts), np.concatenate(posting_parts)


def _get_effective_postings(
    session: ConceptSession, rule: LabelFileRule, concepts: Collection[str]
) -> tuple[Ids, StructuredArray]:
    """Return the slots and postings of `concepts` in the file of `rule`, less overridden ones."""
    if not session.get_cached(_find_later_imports, rule.id):
        return _read_postings(session, rule, concepts)
    parts = [_read_postings(session, rule, [])]  # gives the dtypes if no class matches
    for concept in {label_class.concept for label_class in rule.classes}.intersection(concepts):
        slots, postings = _read_postings(session, rule, [concept])
        is_effective = ~_find_overridden_slots(session, rule, concept)[slots]
        parts.append((slots[is_effective], postings[is_effective]))
    slot_parts, posting_parts = zip(*parts, strict=True)
    return np.concatenate(slot_parts), np.concatenate(posting_parts)


def _find_later_imports(session: ConceptSession, import_id: int) -> set[int]:
    """Return the ids of the later label imports that share a picture with `import_id`."""
    slots, import_ids, _ = session.get_cached(_read_effective_entries).T
    is_shared = session.get_cached(_compute_coverage_mask, import_id)[slots]
    return set(np.unique(import_ids[is_shared & (import_ids > import_id)]).tolist())


def _find_overridden_slots(session: ConceptSession, rule: LabelFileRule, concept: str) -> Mask:
    """Return the mask of slots where a later import overrides `rule`'s labels of `concept`."""
    is_overridden = np.zeros(session.pictures.slot_count, bool)
    later_import_ids = session.get_cached(_find_later_imports, rule.id)
    for later_rule in session.label_rules:
        if later_rule.id not in later_import_ids:
            continue
        if concept in later_rule.governing_classes:
            is_overridden |= session.get_cached(_compute_coverage_mask, later_rule.id)
        elif later_rule.has_boxes:
            labelled_slots = session.get_cached(_find_labelled_slots, later_rule.id, concept)
            is_overridden[labelled_slots] = True
    return is_overridden


def _find_labelled_slots(session: ConceptSession, import_id: int, concept: str) -> Ids:
    """Return the slots that have an effective label of `concept` in the import."""
    (rule,) = (rule for rule in session.label_rules if rule.id == import_id)
    subtree = session.library_taxonomy.taxonomy.get_subtree(concept)
    slots, _ = _get_effective_postings(session, rule, subtree)
    return slots


def _read_postings(
    session: ConceptSession, rule: LabelFileRule, concepts: Collection[str]
) -> tuple[Ids, StructuredArray]:
    """Return the slots and postings of `concepts` in one import, ignoring later imports."""
    postings = get_label_postings(session.db, rule.id, concepts)
    slot_by_entry = session.get_cached(_build_entry_slot_table, rule.id)
    slots = slot_by_entry.take(postings["entry"], mode="clip")
    indexes, frame_slots = session.frames.expand_rows(slots[slots >= 0])
    return frame_slots, postings[slots >= 0][indexes]


def _build_entry_slot_table(session: ConceptSession, import_id: int) -> Ids:
    """Return the slot of each entry of an import, indexed by entry.

    An entry that is not in effect has -1, as does an extra last element for clipped indexes.
    """
    effective_entries = session.get_cached(_read_effective_entries)
    slots, _, entry_indexes = effective_entries[effective_entries[:, 1] == import_id].T
    slot_by_entry = np.full(entry_indexes.max(initial=0) + 2, -1)
    slot_by_entry[entry_indexes] = slots
    return slot_by_entry


def _get_keyword_slots(session: ConceptSession, source: str, concept: str) -> dict[str, Ids]:
    """Return {concept: slots} for the keywords and added tags of `concept` and its descendants."""
    corrections = session.tag_corrections
    if source == "detected" or not (session.has_keywords or corrections):
        return {}
    subtree = session.library_taxonomy.taxonomy.get_subtree(concept)
    slots_by_concept = get_keyword_slots_by_concept(session.db, session.pictures.space_id, subtree)
    if slots_by_concept and (overruled_concepts := get_overruled_concepts(session)):
        slots_by_concept = {
            name: [slot for slot in slots if name not in overruled_concepts.get(slot, ())]
            for name, slots in slots_by_concept.items()
        }
    merged_slots = corrections.get_added_slots(subtree)
    for name, slots in slots_by_concept.items():
        accepted_slots = corrections.omit_rejected_slots(name, session.frames.expand_slots(slots))
        merged_slots[name] = np.append(merged_slots.get(name, accepted_slots[:0]), accepted_slots)
    return merged_slots
