"""Rules for merging the user's label files and keywords with the models' predictions.

A label file is authoritative for its classes in the pictures that it lists. There, a prediction of
a class or of its descendant counts only if the file gives the picture that class. If the file has
boxes, only those are counted and located. A keyword adds a concept, and excludes none.

Where several files label a picture, a later file overrides an earlier label if that label is one
of its classes or a descendant of one. It also does if it has boxes and gives the picture a
descendant of that label, because both would count the same object.
"""

import sqlite3
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from semblant.datatypes.predictions import LabelClass
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.storage.imports import list_imports
from semblant.storage.label_classes import NO_CONCEPT


class LabelFile(NamedTuple):
    """An imported label file. `id` is the id of the import."""

    id: int
    has_boxes: bool
    classes: list[LabelClass]


def list_label_files(db: sqlite3.Connection) -> list[LabelFile]:
    """Return the label files that were imported into the library of `db`."""
    label_files = []
    for label_import in list_imports(db, "labels"):
        classes = list(map(LabelClass._make, label_import.details["classes"]))
        label_files.append(LabelFile(label_import.id, label_import.details["boxed"], classes))
    return label_files


class LabelFileRule:
    """The concepts for which one label file is authoritative."""

    def __init__(self, label_file: LabelFile, library_taxonomy: LibraryTaxonomy) -> None:
        self.id, self.has_boxes, self.classes = label_file
        self._library_taxonomy = library_taxonomy

    @cached_property
    def governing_classes(self) -> Mapping[str, str]:
        """The nearest class, for each concept that is a class of the file or descends from one."""
        taxonomy = self._library_taxonomy.taxonomy
        subtrees = {
            label_class.concept: taxonomy.get_subtree(label_class.concept)
            for label_class in self.classes
            if label_class.concept != NO_CONCEPT
        }
        # A class also governs the custom concept that was taught under the same label.
        custom_concepts = self._library_taxonomy.custom_concept_by_user_concept
        for name in subtrees.keys() & custom_concepts.keys():
            subtrees[name] |= {custom_concepts[name]}
        largest_first = sorted(subtrees, key=lambda name: -len(subtrees[name]))
        return {descendant: name for name in largest_first for descendant in subtrees[name]}

    def can_rule_out_concept(self, concept: str) -> bool:
        """Return whether the file can show that `concept` is absent, without the detector.

        It can if one of its classes governs `concept`, or if they govern every detector class below
        it.
        """
        if concept in self.governing_classes:
            return True
        subtree = self._library_taxonomy.taxonomy.get_subtree(concept)
        detector_classes = subtree.intersection(self._library_taxonomy.detector_concepts)
        return bool(detector_classes) and detector_classes <= self.governing_classes.keys()
