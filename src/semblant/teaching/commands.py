"""Store and delete custom concepts, and apply them to the stored vectors."""

import dataclasses
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from semblant.analysis.custom_concept_writer import (
    apply_pending_concepts,
    commit_concept_changes,
    commit_pending_changes,
)
from semblant.analysis.tag_writer import TagWriter
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.hits import Hit
from semblant.datatypes.results import Taught
from semblant.encoding import Encoding
from semblant.errors import InputError, LibraryBusyError
from semblant.media.decode import PictureSource
from semblant.media.extensions import PICTURE_EXTENSIONS
from semblant.progress import OnProgress
from semblant.ranking.calibration import load_calibration_models
from semblant.session.picture_sources import (
    decode_example,
    find_slot_by_content,
    get_requested_time,
    require_stored_picture,
    resolve_hit,
    sample_example_video,
    select_moment,
)
from semblant.session.read_session import ReadSession
from semblant.session.video_frames import select_example_frames
from semblant.storage.custom_concepts import ConceptChanges
from semblant.storage.database import open_reader, open_writer, translate_storage_errors
from semblant.storage.permissions import PRIVATE_FILE_MODE
from semblant.storage.pictures import PictureRepository, add_space
from semblant.storage.postings import QUANTIZED_PRESENCE_THRESHOLD
from semblant.storage.predictions import add_tagger
from semblant.teaching.conflicts import find_concept_conflict, is_shadowing_built_in_concept
from semblant.teaching.learning import (
    build_custom_concept_name,
    create_custom_concept,
    extend_custom_concept,
    find_custom_concept,
)
from semblant.vision.model_pair import ModelPair

MAX_TEACHING_EXAMPLES = 200

_logger = logging.getLogger(__name__)


def teach_concept(
    library_path: Path,
    label: str,
    examples: Sequence[PictureSource | Hit | int | Encoding],
    is_a: str | None,
    models: ModelPair,
    progress: OnProgress,
    *,
    extend: bool = False,
    replace: bool = True,
) -> Taught:
    """Store the custom concept `label`, learned from `examples`, and predict it for all pictures.

    `is_a` names its parent concept. With `extend`, the examples are added to those of an existing
    concept. Without `replace`, raise `ConceptConflictError` instead of discarding earlier examples
    or shadowing a built-in concept. Raise `InputError` for an invalid `label`, too many examples,
    an uncalibrated encoder, or `extend` without such a concept.
    """
    if os.path.splitext(label)[1][1:].lower() in PICTURE_EXTENSIONS:
        raise InputError(
            f"{label!r} is a file name. Give the concept's name first, then the examples."
        )
    name = build_custom_concept_name(label)
    check_example_count(len(examples))
    if "taught by name" not in load_calibration_models(models.encoder.space):
        raise InputError(
            f"Teaching requires an encoder with a calibration, "
            f"and {models.encoder.space.model} has none."
        )
    with _open_teaching_session(library_path, models, progress) as (session, commit_changes):
        previous_concept = find_custom_concept(session, label)
        encodings = [
            example if isinstance(example, Encoding) else encode_example(session, example)
            for example in examples
        ]
        if not extend:
            custom_concept = create_custom_concept(session, label, is_a, encodings)
        elif previous_concept:
            custom_concept = extend_custom_concept(session, previous_concept, is_a, encodings)
            check_example_count(len(custom_concept.example_embeddings))
        else:
            raise InputError(f"cannot extend {label!r}: no concept of that name was taught")
        conflict = find_concept_conflict(session, previous_concept, custom_concept)
        if conflict and not replace:
            raise conflict.create_error()
        changes = _list_subtree_concepts(session, name) | {name: custom_concept}
        session = commit_changes(changes)
        parent_label = (
            session.library_taxonomy.taxonomy[custom_concept.parent].label
            if custom_concept.parent
            else None
        )
        taught = Taught(
            custom_concept.label,
            name,
            is_a=parent_label,
            name_used=custom_concept.label_embedding is not None,
            replaces=is_shadowing_built_in_concept(session, custom_concept),
            pictures=count_concept_pictures(session, name),
            example_count=len(custom_concept.example_embeddings),
            discarded_example_count=conflict.discarded_example_count if conflict else 0,
            notes=conflict.create_notes() if conflict else (),
        )
    for note in taught.notes:  # logged too, for callers that ignore the result
        _logger.warning("%s", note)
    return taught


def unteach_concept(
    library_path: Path, label: str, models: ModelPair, progress: OnProgress
) -> None:
    """Delete the custom concept `label`, and recompute the predictions of its descendants.

    Raise `InputError` if no such concept was taught.
    """
    name = build_custom_concept_name(label)
    with _open_teaching_session(library_path, models, progress) as (session, commit_changes):
        subtree = _list_subtree_concepts(session, name)
        if name not in subtree:
            raise InputError(f"{label!r} was not taught. To list taught concepts: semblant status")
        children = {
            child.concept: dataclasses.replace(
                child, parent=subtree[name].parent, extends_parent=False
            )
            for child in subtree.values()
            if child.parent == name
        }
        commit_changes({**subtree, **children, name: None})


def replace_custom_concepts(
    library_path: Path,
    custom_concepts: Sequence[CustomConcept],
    models: ModelPair,
    progress: OnProgress,
) -> None:
    """Make `custom_concepts`, which another shard has, the library's only ones."""
    with open_reader(library_path) as db:
        current_concepts = ReadSession(library_path, db, models).custom_concepts
    if changes := find_concept_changes(current_concepts, custom_concepts):
        with _open_teaching_session(library_path, models, progress) as (_, commit_changes):
            commit_changes(changes)


def find_concept_changes(
    old_concepts: Sequence[CustomConcept], new_concepts: Sequence[CustomConcept]
) -> ConceptChanges:
    """Return the changes from `old_concepts` to `new_concepts`, with the descendants of each."""
    old_by_name = {each.concept: each for each in old_concepts}
    changes: dict[str, CustomConcept | None] = {
        each.concept: each
        for each in new_concepts
        if not _is_same_concept(each, old_by_name.pop(each.concept, None))
    }
    changes |= dict.fromkeys(old_by_name)
    while children := [
        each for each in new_concepts if each.parent in changes and each.concept not in changes
    ]:
        changes |= {each.concept: each for each in children}
    return changes


def count_concept_pictures(session: ReadSession, name: str) -> int:
    """Count the pictures for which the custom concept `name` is predicted."""
    confidences = session.predictions.get_quantized_confidences([name])
    is_present = (confidences >= QUANTIZED_PRESENCE_THRESHOLD) & session.searchable_mask
    return session.frames.count_pictures(is_present)


def _is_same_concept(first: CustomConcept, second: CustomConcept | None) -> bool:
    return second is not None and all(
        map(np.array_equal, vars(first).values(), vars(second).values())
    )


@contextmanager
def _open_teaching_session(
    library_path: Path, models: ModelPair, progress: OnProgress
) -> Iterator[tuple[ReadSession, Callable[[ConceptChanges], ReadSession]]]:
    """Yield a session, and a function that commits changes and returns a session that has them.

    If another process holds the writer lock, the changes are committed as pending concepts. Only
    another teaching command is waited for, because the changes depend on the current concepts.
    """
    from filelock import FileLock

    with open_reader(library_path):  # a missing library must not get a lock file
        pass
    with ExitStack() as stack:
        stack.enter_context(translate_storage_errors(library_path))
        stack.enter_context(FileLock(library_path / "teaching.lock", mode=PRIVATE_FILE_MODE))
        models.encoder.prepare(progress)
        try:
            writer = stack.enter_context(open_writer(library_path, create=False))
        except LibraryBusyError:
            writer = None
        if writer:
            _update_stored_tags(library_path, writer, models, progress)

        def open_session() -> ReadSession:
            db = writer or stack.enter_context(open_reader(library_path))
            return ReadSession(library_path, db, models)

        def commit_changes(changes: ConceptChanges) -> ReadSession:
            commit = commit_concept_changes if writer else commit_pending_changes
            commit(session, changes)
            return open_session()

        session = open_session()
        yield session, commit_changes


def _update_stored_tags(
    library_path: Path, writer: sqlite3.Connection, models: ModelPair, progress: OnProgress
) -> None:
    """Register `models`, recompute their stale tags, and store their pending concepts."""
    add_space(writer, models.encoder.space)
    add_tagger(writer, PictureRepository(writer, models.encoder.space), models.detector.name)
    session = ReadSession(library_path, writer, models)
    TagWriter(session, progress).update_stale_tags()
    apply_pending_concepts(session, progress)


def _list_subtree_concepts(session: ReadSession, name: str) -> dict[str, CustomConcept]:
    """Return, by name, the custom concept `name` and its custom descendants, if it exists.

    Their predictions depend on its position in the taxonomy.
    """
    if not session.library_taxonomy.is_custom_concept(name):
        return {}
    subtree = session.library_taxonomy.taxonomy.get_subtree(name)
    return {each.concept: each for each in session.custom_concepts if each.concept in subtree}


def check_example_count(count: int) -> None:
    """Raise `InputError` if `count` exceeds `MAX_TEACHING_EXAMPLES`."""
    if count > MAX_TEACHING_EXAMPLES:
        raise InputError(f"a concept has at most {MAX_TEACHING_EXAMPLES} examples, got {count}")


def encode_example(session: ReadSession, example: PictureSource | Hit | int) -> Encoding:
    """Return the stored vectors of `example` if it is indexed, or else encode it.

    For an id or a hit, the stored vectors are used even if the file has changed. A video stands for
    the frame of its hit, or else for its most typical frame.
    """
    encoder = session.models.encoder
    source = resolve_hit(session.pictures, example) if isinstance(example, Hit) else example
    time = get_requested_time(example, None)
    if isinstance(source, int):
        slot = require_stored_picture(session.pictures, source)[0]
    elif (known_slot := find_slot_by_content(source, session.pictures)) is not None:
        slot = known_slot
    else:
        pixel_source = select_moment(source, time)
        if video := sample_example_video(pixel_source, encoder.side):
            frames = select_example_frames(video.frames)
            encodings = [encoder.encode_picture(frame.image) for frame in frames]
            return _select_typical_frame(Encoding.stack_encodings(encodings))
        return encoder.encode_picture(decode_example(pixel_source, encoder.side).image)
    if time is None:
        slots = session.frames.list_slots(slot)
    else:
        slots = [session.frames.find_nearest_frame(slot, time)]
    return _select_typical_frame(session.get_embeddings().read_encodings(np.array(slots)))


def _select_typical_frame(frames: Encoding) -> Encoding:
    """Return the one of the stacked `frames` whose global embedding is nearest to their mean."""
    index = int((frames.whole @ frames.whole.mean(axis=0)).argmax())
    return Encoding(frames.whole[index], frames.regions[index], frames.boxes[index])
