"""Merge the user's labels, keywords and corrections with the models' predictions, by picture.

`concepts.user_labels` describes the rules, and `session.concept_arrays` applies them by concept.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from semblant.concepts.user_labels import LabelFileRule
from semblant.datatypes.box import Box
from semblant.datatypes.predictions import (
    PRESENCE_THRESHOLD,
    ConceptFact,
    ConceptSource,
    CountStatus,
)
from semblant.session.concept_arrays import get_overruled_concepts
from semblant.session.read_session import ReadSession
from semblant.storage.keywords import get_keyword_concepts
from semblant.storage.labels import LabelEntry, iterate_label_entries
from semblant.storage.postings import StructuredArray


class PictureFacts(NamedTuple):
    """A picture's concepts after merging, and the inputs of the merge."""

    facts: list[ConceptFact]  # labels and keywords first, then by descending confidence
    model_facts: list[ConceptFact] | None  # before merging; None without any of the user's data
    rules: list[LabelFileRule]  # of the label files that list the picture


class LabelLayer(NamedTuple):
    """One label file's entry for a picture."""

    rule: LabelFileRule
    entry: LabelEntry
    effective_indexes: list[int]  # of the annotations that no later file overrides


def get_concept_facts(
    session: ReadSession, slots: Sequence[int], min_confidence: float = PRESENCE_THRESHOLD
) -> dict[int, list[ConceptFact]]:
    """Return each slot's merged facts, omitting predictions below `min_confidence`."""
    return {
        slot: picture_facts.facts
        for slot, picture_facts in get_picture_facts(session, slots, min_confidence).items()
    }


def get_picture_facts(
    session: ReadSession, slots: Sequence[int], min_confidence: float = PRESENCE_THRESHOLD
) -> dict[int, PictureFacts]:
    """Return each slot's merged and unmerged facts, omitting predictions below `min_confidence`."""
    model_facts_by_slot = _get_model_facts(session, slots, min_confidence)
    corrections = session.tag_corrections
    if not (session.label_rules or session.has_keywords or corrections):
        return {slot: PictureFacts(facts, None, []) for slot, facts in model_facts_by_slot.items()}
    video_slots = session.frames.get_video_slots(np.array(slots, np.int64))
    picture_ids, _ = session.pictures.get_ids_and_sizes(video_slots.tolist())
    distinct_ids = list(dict.fromkeys(picture_ids))
    entries = iterate_label_entries(session.db, distinct_ids)
    layers_by_picture = resolve_label_layers(session, entries)
    keywords_by_picture = get_keyword_concepts(session.db, distinct_ids)
    overruled_concepts = get_overruled_concepts(session)
    facts_by_slot = {}
    for slot, video_slot, picture_id in zip(slots, video_slots.tolist(), picture_ids, strict=True):
        layers = layers_by_picture[picture_id]
        keyword_concepts = keywords_by_picture[picture_id]
        model_facts = model_facts_by_slot[slot]
        if layers or keyword_concepts or video_slot in corrections.by_slot:
            if overruled := overruled_concepts.get(slot):
                keyword_concepts = [name for name in keyword_concepts if name not in overruled]
            facts = _merge_facts(session, model_facts, layers, keyword_concepts, video_slot)
            facts_by_slot[slot] = PictureFacts(facts, model_facts, [layer.rule for layer in layers])
        else:
            facts_by_slot[slot] = PictureFacts(model_facts, None, [])
    return facts_by_slot


def _get_model_facts(
    session: ReadSession, slots: Sequence[int], min_confidence: float
) -> dict[int, list[ConceptFact]]:
    """Return each slot's predictions as facts, omitting concepts that the taxonomy lacks."""
    taxonomy = session.library_taxonomy.taxonomy
    get_count_status = session.get_cached(create_count_status_lookup)
    predictions_by_slot = session.predictions.get_predictions(slots, min_confidence)
    facts_by_slot = {}
    for slot in slots:
        facts_by_slot[slot] = [
            ConceptFact(*prediction, get_count_status(prediction.concept, prediction.source))
            for prediction in predictions_by_slot[slot]
            if prediction.concept in taxonomy
        ]
    return facts_by_slot


def resolve_label_layers(
    session: ReadSession, entries: Iterable[LabelEntry]
) -> dict[int, list[LabelLayer]]:
    """Return {picture id: layers}, marking in each layer the labels that no later file overrides.

    A layer is a picture's first entry in one label file. `entries` must list the latest file first,
    and the layers are in that order.
    """
    rules = {rule.id: rule for rule in session.label_rules}
    get_lineage = session.get_cached(create_lineage_lookup)
    layers_by_picture: dict[int, list[LabelLayer]] = defaultdict(list)
    boxed_concepts: dict[int, set[str]] = defaultdict(set)  # by picture, with their ancestors
    for entry in entries:
        rule, later_layers = rules[entry.import_id], layers_by_picture[entry.picture_id]
        if later_layers and later_layers[-1].rule is rule:
            continue
        concepts = [rule.classes[index].concept for index in entry.annotations["class"].tolist()]
        effective_concepts = {
            concept
            for concept in set(concepts) - boxed_concepts[entry.picture_id]
            if not any(concept in layer.rule.governing_classes for layer in later_layers)
        }
        if rule.has_boxes:
            boxed_concepts[entry.picture_id].update(*map(get_lineage, effective_concepts))
        indexes = [index for index, name in enumerate(concepts) if name in effective_concepts]
        later_layers.append(LabelLayer(rule, entry, indexes))
    return layers_by_picture


def create_lineage_lookup(session: ReadSession) -> Callable[[str], set[str]]:
    """Return a memoized function from a concept to the set of itself and its ancestors."""
    taxonomy = session.library_taxonomy.taxonomy
    return cache(lambda name: set(taxonomy.get_lineage(name)))


def _merge_facts(
    session: ReadSession,
    model_facts: list[ConceptFact],
    layers: list[LabelLayer],
    keyword_concepts: list[str],
    video_slot: int,
) -> list[ConceptFact]:
    """Return one picture's labels and keywords, then the `model_facts` that are not overridden.

    The corrections of the picture or video in `video_slot` apply to all of them.
    """
    get_lineage = session.get_cached(create_lineage_lookup)
    facts = []
    boxless_concepts = list(keyword_concepts)
    labelled_concepts: set[str] = set()  # with their ancestors
    for rule, entry, effective_indexes in layers:
        annotations = entry.annotations[effective_indexes]
        concepts = [rule.classes[index].concept for index in annotations["class"].tolist()]
        labelled_concepts.update(*map(get_lineage, set(concepts)))
        if rule.has_boxes:
            facts += _create_annotation_facts(concepts, annotations)
        else:
            boxless_concepts += concepts
    facts += _filter_model_facts(model_facts, layers, labelled_concepts)

    corrections = session.tag_corrections
    if rejected := corrections.list_concepts(video_slot, is_present=False):
        facts = [fact for fact in facts if get_lineage(fact.concept).isdisjoint(rejected)]
        boxless_concepts = [
            name for name in boxless_concepts if get_lineage(name).isdisjoint(rejected)
        ]
    boxless_concepts += corrections.list_concepts(video_slot, is_present=True)

    counted_concepts: set[str] = set()  # with their ancestors
    for fact in facts:
        if fact.count_status == "counted" and fact.confidence >= PRESENCE_THRESHOLD:
            counted_concepts.update(get_lineage(fact.concept))
    for concept in dict.fromkeys(boxless_concepts):
        # A label without a box may refer to an object that is already counted.
        counted_concept = session.library_taxonomy.find_detector_ancestor(concept) or concept
        status: CountStatus = "repeated" if counted_concept in counted_concepts else "uncounted"
        facts.append(ConceptFact(concept, 1.0, "given", None, status))
    return sorted(facts, key=lambda fact: (fact.source != "given", -fact.confidence))


def _create_annotation_facts(
    concepts: list[str], annotations: StructuredArray
) -> list[ConceptFact]:
    """Return a fact for each annotation and its concept. Crowds and boxless ones are uncounted."""
    boxless_flags = np.isnan(annotations["edges"][:, 0]).tolist()
    crowd_flags = annotations["crowd"].tolist()
    boxes = annotations["box"].tolist()
    facts = []
    for concept, is_boxless, is_crowd, box in zip(
        concepts, boxless_flags, crowd_flags, boxes, strict=True
    ):
        status: CountStatus = "uncounted" if is_boxless or is_crowd else "counted"
        facts.append(ConceptFact(concept, 1.0, "given", None if is_boxless else Box(*box), status))
    return facts


def _filter_model_facts(
    model_facts: list[ConceptFact], layers: list[LabelLayer], labelled_concepts: set[str]
) -> Iterator[ConceptFact]:
    """Yield the `model_facts` that the label files do not override.

    A fact that a file's class governs remains only if that class is in `labelled_concepts`. If the
    file has boxes, the fact must also be narrower than the class, and it loses its box.
    """
    for fact in model_facts:
        rules = [layer.rule for layer in layers if fact.concept in layer.rule.governing_classes]
        if not rules:
            yield fact
            continue
        latest_rule = rules[0]
        governing_class = latest_rule.governing_classes[fact.concept]
        if governing_class not in labelled_concepts:
            continue
        if not latest_rule.has_boxes:
            yield fact
        elif governing_class != fact.concept:
            yield fact._replace(box=None, count_status="repeated")


def create_count_status_lookup(
    session: ReadSession,
) -> Callable[[str, ConceptSource], CountStatus]:
    """Return a memoized function from (concept, source) to the count status of a prediction."""
    return cache(session.library_taxonomy.get_count_status)
