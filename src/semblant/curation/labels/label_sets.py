"""Load the imported labels as arrays, with one set for all files that have the same classes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask
from semblant.concepts.user_labels import LabelFileRule
from semblant.curation.embeddings import iterate_batch_indexes
from semblant.progress import OnProgress
from semblant.session.concept_arrays import get_label_file_ids
from semblant.session.picture_facts import LabelLayer, resolve_label_layers
from semblant.session.read_session import ReadSession
from semblant.storage.label_classes import NO_CONCEPT
from semblant.storage.labels import OBJECT_ANNOTATION_DTYPE, iterate_label_entries

_MIN_MULTI_LABEL_SHARE = 0.05  # of the entries; with fewer, a second label is an exception


@dataclass(frozen=True)
class LabelSet:
    """The entries and annotations of label files that have the same classes.

    Identical files are one picture, but each has its own entry, because their labels may differ.
    """

    class_names: list[str]
    class_concepts: list[str]
    has_boxes: bool
    # One row for each entry:
    slots: Ids
    picture_ids: Ids
    sizes: Ids  # the width and the height
    positions: Ids  # among the picture's entries, in the order of `iterate_label_entries`
    overridden_masks: dict[int, Mask]  # by entry: the classes that a later file governs, if any
    # One row for each annotation, ordered by entry:
    entry_indexes: Ids
    classes: Ids
    boxes: Floats  # as fractions of the picture; NaN for a label without a box
    is_crowd: Mask

    @cached_property
    def class_counts(self) -> Ids:
        """The number of annotations of each class."""
        return np.bincount(self.classes, minlength=len(self.class_names))

    @cached_property
    def is_multi_label(self) -> bool:
        """Whether a picture can have several classes, so that one can be missing."""
        has_several = np.bincount(self.entry_indexes, minlength=len(self.slots)) > 1
        return self.has_boxes or bool(has_several.mean() >= _MIN_MULTI_LABEL_SHARE)


class _Entry(NamedTuple):
    """One entry of a label file, without the annotations that a later file overrides."""

    rule: LabelFileRule
    slot: int
    picture_id: int
    size: tuple[int, int]
    position: int
    later_rules: tuple[LabelFileRule, ...]
    annotations: bytes  # records of OBJECT_ANNOTATION_DTYPE


def load_label_sets(session: ReadSession, progress: OnProgress) -> list[LabelSet]:
    """Return the labels of the pictures that have a file. Keywords are not included."""
    keys_by_rule = {
        rule: (rule.has_boxes, frozenset(label_class.concept for label_class in rule.classes))
        for rule in session.label_rules
    }
    slots = np.flatnonzero((session.get_cached(get_label_file_ids) > 0) & session.has_files_mask)
    entries_by_key = defaultdict(list)
    for batch in iterate_batch_indexes(len(slots), "Reading labels", progress):
        for entry in _iterate_entries(session, slots[batch].tolist()):
            entries_by_key[keys_by_rule[entry.rule]].append(entry)
    return [_build_label_set(entries) for entries in entries_by_key.values()]


def _iterate_entries(session: ReadSession, slots: list[int]) -> Iterator[_Entry]:
    """Yield the entries of the labelled `slots`."""
    picture_ids, sizes = session.pictures.get_ids_and_sizes(slots)
    all_entries = list(iterate_label_entries(session.db, picture_ids))
    layers_by_picture = resolve_label_layers(session, all_entries)
    groups = groupby(all_entries, lambda entry: entry.picture_id)
    for slot, size, (picture_id, entries) in zip(slots, sizes, groups, strict=True):
        layers = layers_by_picture[picture_id]
        import_ids = [layer.rule.id for layer in layers]
        for position, entry in enumerate(entries):
            layer_index = import_ids.index(entry.import_id)
            layer: LabelLayer = layers[layer_index]
            annotations = entry.annotations
            if len(layer.effective_indexes) < len(layer.entry.annotations):
                if entry is not layer.entry:
                    continue  # the entry of an identical file is overridden too
                annotations = annotations[layer.effective_indexes]
            later_rules = tuple(later_layer.rule for later_layer in layers[:layer_index])
            data = annotations.tobytes()
            yield _Entry(layer.rule, slot, picture_id, size, position, later_rules, data)


def _build_label_set(entries: list[_Entry]) -> LabelSet:
    """Convert `entries`, whose files have the same concepts in any order, to arrays."""
    names_by_concept: dict[str, str] = {}
    for label_class in entries[0].rule.classes:
        if label_class.concept != NO_CONCEPT:
            names_by_concept.setdefault(label_class.concept, label_class.name)
    indexes_by_concept = {concept: index for index, concept in enumerate(names_by_concept)}

    blobs = [entry.annotations for entry in entries]
    annotations = np.frombuffer(b"".join(blobs), OBJECT_ANNOTATION_DTYPE)
    annotation_counts = [len(blob) // OBJECT_ANNOTATION_DTYPE.itemsize for blob in blobs]
    entry_indexes = np.repeat(np.arange(len(entries)), annotation_counts)
    import_ids = np.array([entry.rule.id for entry in entries])[entry_indexes]
    classes = np.empty(len(annotations), np.int64)
    for rule in {entry.rule for entry in entries}:
        class_indexes = np.array([indexes_by_concept.get(each.concept, 0) for each in rule.classes])
        classes[import_ids == rule.id] = class_indexes[annotations["class"][import_ids == rule.id]]

    sizes = np.array([entry.size for entry in entries])
    boxes = np.divide(annotations["box"], np.tile(sizes, 2)[entry_indexes], dtype=np.float32)
    boxes[np.isnan(annotations["edges"][:, 0])] = np.nan
    masks_by_rules = {
        rules: np.isin(
            list(names_by_concept), [name for rule in rules for name in rule.governing_classes]
        )
        for rules in {entry.later_rules for entry in entries}
    }
    return LabelSet(
        class_names=list(names_by_concept.values()),
        class_concepts=list(names_by_concept),
        has_boxes=entries[0].rule.has_boxes,
        slots=np.array([entry.slot for entry in entries]),
        picture_ids=np.array([entry.picture_id for entry in entries]),
        sizes=sizes,
        positions=np.array([entry.position for entry in entries]),
        overridden_masks={
            index: masks_by_rules[entry.later_rules]
            for index, entry in enumerate(entries)
            if entry.later_rules
        },
        entry_indexes=entry_indexes,
        classes=classes,
        boxes=boxes,
        is_crowd=annotations["crowd"].copy(),
    )
