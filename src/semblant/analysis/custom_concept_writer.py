"""Store changes to custom concepts, with their predictions for all stored pictures."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from semblant.common.arrays import Ids
from semblant.concepts.custom_concepts import predict_custom_concept
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.predictions import ConceptPrediction
from semblant.encoding import Encoding
from semblant.progress import OnProgress
from semblant.session.read_session import ReadSession
from semblant.storage.attached_writer import open_user_transaction
from semblant.storage.custom_concepts import (
    ConceptChanges,
    delete_custom_concept,
    merge_concept_changes,
    store_custom_concept,
)
from semblant.storage.database import open_reader
from semblant.storage.pending_concepts import (
    delete_pending_concepts,
    list_pending_concepts,
    store_pending_concept,
)
from semblant.storage.postings import dequantize_confidences


def commit_concept_changes(writer_session: ReadSession, changes: ConceptChanges) -> None:
    """Commit `changes` and their predictions to the catalogue."""
    session = _create_changed_session(writer_session, changes)
    for name, custom_concept in changes.items():
        if custom_concept:
            store_custom_concept(session.db, session.pictures.space_id, custom_concept)
        else:
            delete_custom_concept(session.db, session.pictures.space_id, name)
    predictions = chain.from_iterable(_predict_concept(session, each) for each in changes.values())
    session.predictions.replace_concept_predictions(changes.keys(), predictions)
    session.db.commit()


def commit_pending_changes(reader_session: ReadSession, changes: ConceptChanges) -> None:
    """Commit `changes` and their predictions to the user's database, as pending concepts."""
    session = _create_changed_session(reader_session, changes)
    predictions = {name: list(_predict_concept(session, each)) for name, each in changes.items()}
    with open_user_transaction(session.library_path) as user_db:
        for name, custom_concept in changes.items():
            store_pending_concept(user_db, session.space, name, custom_concept, predictions[name])


def apply_pending_concepts(writer_session: ReadSession, progress: OnProgress) -> None:
    """Move the pending concepts to the catalogue, whose slots must all be tagged.

    An interrupted call can be repeated, because the pending rows are deleted last.
    """
    library_path = writer_session.library_path
    with open_reader(library_path) as reader:
        pending = list_pending_concepts(reader, writer_session.space)
    if not pending:
        return
    writer_session.models.encoder.prepare(progress)
    commit_concept_changes(writer_session, {each.name: each.custom_concept for each in pending})
    with open_user_transaction(library_path) as user_db:
        delete_pending_concepts(user_db, pending)


def _create_changed_session(session: ReadSession, changes: ConceptChanges) -> ReadSession:
    """Return a new session on the connection of `session`, whose taxonomy has `changes`."""
    changed_session = ReadSession(session.library_path, session.db, session.models)
    changed_session.custom_concepts = merge_concept_changes(session.custom_concepts, changes)
    return changed_session


def _predict_concept(
    session: ReadSession, custom_concept: CustomConcept | None
) -> Iterator[tuple[int, ConceptPrediction]]:
    """Yield (slot, prediction) for each picture that may contain `custom_concept`, if any."""
    if custom_concept is None:
        return
    embeddings = session.get_embeddings()
    candidates = session.create_candidate_batch(np.arange(session.pictures.slot_count))
    candidates = candidates._replace(
        get_confidences=lambda concept: dequantize_confidences(
            session.predictions.get_quantized_confidences([concept])
        )
    )

    def load_encodings_and_sizes(slots: Ids) -> tuple[Encoding, Sequence[tuple[int, int]]]:
        encodings = embeddings.read_encodings(slots)
        _, sizes = session.pictures.get_ids_and_sizes(slots.tolist())
        return encodings, sizes

    yield from predict_custom_concept(
        candidates,
        custom_concept,
        session.library_taxonomy,
        session.models.encoder,
        load_encodings_and_sizes,
    )
