"""Store the custom concepts that users taught, by embedding space."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from semblant.datatypes.custom_concept import CustomConcept

ConceptChanges = Mapping[str, CustomConcept | None]
"""The new definition of each changed concept by name, or None if it is deleted."""


def list_custom_concepts(
    db: sqlite3.Connection, space_id: int, dimensions: int
) -> list[CustomConcept]:
    """Return the custom concepts of a space in the catalogue, sorted by concept name."""
    query = """SELECT concept, label, parent, adds, text, examples FROM lessons
               WHERE space = ? ORDER BY concept"""
    return [decode_custom_concept(row, dimensions) for row in db.execute(query, (space_id,))]


def store_custom_concept(
    db: sqlite3.Connection, space_id: int, custom_concept: CustomConcept
) -> None:
    """Insert `custom_concept`, replacing any stored concept with the same name."""
    row = (space_id, *encode_custom_concept(custom_concept))
    db.execute("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def delete_custom_concept(db: sqlite3.Connection, space_id: int, concept: str) -> None:
    db.execute("DELETE FROM lessons WHERE space = ? AND concept = ?", (space_id, concept))


def merge_concept_changes(
    custom_concepts: Iterable[CustomConcept], changes: ConceptChanges
) -> list[CustomConcept]:
    """Return `custom_concepts` with `changes` applied, sorted by concept name."""
    concepts_by_name = {**{each.concept: each for each in custom_concepts}, **changes}
    return [concept for name in sorted(concepts_by_name) if (concept := concepts_by_name[name])]


def encode_custom_concept(custom_concept: CustomConcept) -> tuple[object, ...]:
    """Return the columns of `lessons` for `custom_concept`, without the space."""
    label_blob = None
    if custom_concept.label_embedding is not None:
        label_blob = custom_concept.label_embedding.astype("<f4").tobytes()
    return (
        custom_concept.concept,
        custom_concept.label,
        custom_concept.parent,
        custom_concept.extends_parent,
        label_blob,
        custom_concept.example_embeddings.astype("<f4").tobytes(),
    )


def decode_custom_concept(row: Sequence[Any], dimensions: int) -> CustomConcept:
    """Invert `encode_custom_concept`, for embeddings of `dimensions` components."""
    concept, label, parent, extends_parent, label_blob, examples_blob = row
    return CustomConcept(
        concept,
        label,
        parent,
        bool(extends_parent),
        np.frombuffer(label_blob, "<f4") if label_blob else None,
        np.frombuffer(examples_blob, "<f4").reshape(-1, dimensions),
    )
