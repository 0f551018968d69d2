"""Record what an RDF snapshot was made from, so that the next one can start from it."""

import json
import zlib
from pathlib import Path
from typing import NamedTuple

from semblant.filters.fields import list_fields
from semblant.session.read_session import ReadSession
from semblant.storage.change_log import LogPosition
from semblant.storage.postings import PostingRepository

_STATE_FILE_NAME = "state.json.zlib"


class SnapshotState(NamedTuple):
    """The inputs of a snapshot that its triples do not tell."""

    position: LogPosition
    definitions: dict[str, str]  # see `collect_definitions`
    ontology_chunks: list[str]  # the Turtle of everything but the pictures
    slot_checksums: list[tuple[int, int]]  # (slot, checksum): attached databases have no log


def write_snapshot_state(directory: Path, state: SnapshotState) -> None:
    (directory / _STATE_FILE_NAME).write_bytes(zlib.compress(json.dumps(state).encode(), 1))


def read_snapshot_state(directory: Path) -> SnapshotState:
    """Return the state of the snapshot `directory`. Raise zlib.error if it is corrupt."""
    position, *values = json.loads(zlib.decompress((directory / _STATE_FILE_NAME).read_bytes()))
    return SnapshotState(LogPosition(*position), *values)


def collect_definitions(session: ReadSession) -> dict[str, str]:
    """Return, by a descriptive key, everything shared that a picture's triples depend on.

    A key appears or disappears only together with the rows of the pictures that depend on it, and
    those are logged. A key whose value changes can affect any picture.
    """
    taxonomy = session.library_taxonomy.taxonomy
    postings = PostingRepository(session.db, session.predictions.tagger_id)
    # A prediction is omitted for as long as the taxonomy lacks its concept.
    definitions = {f"concept {name}": "" for name in postings.list_concepts()}
    for concept in taxonomy:
        definitions[f"concept {concept.name}"] = ascii(concept.parents)
    for field in list_fields(session.library_taxonomy):
        definition = f"{field.value_type.kind} {field.has_dates}"
        definitions[f"field {field.source} {field.name}"] = definition
    # The predictions of pending concepts are not logged.
    definitions["pending concepts"] = ascii([each.id for each in session.pending_concepts])
    for rule in session.label_rules:
        definitions[f"labels {rule.id}"] = ascii((rule.has_boxes, rule.classes))
        for name, governing_class in rule.governing_classes.items():
            definitions[f"labels {rule.id} {name}"] = governing_class
    return definitions


def has_changed_definition(old: dict[str, str], new: dict[str, str]) -> bool:
    """Return whether a key that is in both `old` and `new` has different values."""
    return any(old[key] != new[key] for key in old.keys() & new.keys())
