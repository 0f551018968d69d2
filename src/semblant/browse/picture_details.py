"""Look up a library's pictures by id or digest."""

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from semblant.datatypes.description import ConceptDescription
from semblant.datatypes.predictions import ConceptFact, ConceptPrediction
from semblant.datatypes.results import PictureDetails, PictureIdentity, PictureObject
from semblant.datatypes.user_data import TagCorrection
from semblant.errors import InputError, PictureError
from semblant.filters.fields import list_fields
from semblant.ontology.definitions import find_definition
from semblant.ontology.taxonomy import Taxonomy
from semblant.session.cache import SessionCache
from semblant.session.field_values import get_analyzer_values
from semblant.session.people import join_names, list_picture_appearances
from semblant.session.picture_facts import get_concept_facts
from semblant.session.picture_sources import get_unchanged_path, require_stored_picture
from semblant.session.picture_text import get_text_lines
from semblant.session.read_session import ReadSession
from semblant.session.video_facts import merge_frame_facts, merge_frame_values
from semblant.storage.catalogue_values import get_catalogue_rows
from semblant.storage.companions import find_companion_files
from semblant.storage.database import open_reader
from semblant.storage.faces import get_faces_by_picture
from semblant.storage.fields import iterate_picture_fields
from semblant.storage.files import FileRepository
from semblant.storage.pictures import PictureRepository
from semblant.storage.user_data import get_album_names_by_slot
from semblant.vision.model_pair import ModelPair


def get_picture_details(
    library_path: Path,
    picture_id: int,
    models: ModelPair,
    cache: SessionCache,
    *,
    verify: bool = False,
) -> PictureDetails:
    """Return the files, metadata, catalogue fields, objects and concepts of `picture_id`.

    With `verify`, `path` is a file whose content is unchanged, and `PictureError` is raised if
    there is none or if a companion has changed. Unreadable files are not verified. An unknown
    `picture_id` raises `NotFoundError`.
    """
    with open_reader(library_path) as db:
        session = ReadSession(library_path, db, models, cache)
        slot, stored_picture = require_stored_picture(session.pictures, picture_id)
        paths = stored_picture.paths
        if verify and os.access(paths[0], os.R_OK):
            unchanged_path = get_unchanged_path(db, stored_picture, allow_download=True)
            paths.sort(key=lambda path: path != unchanged_path)
        (picture,) = iterate_picture_fields(db, session.pictures.space_id, [picture_id])
        frame_slots = session.frames.list_slots(slot)
        analyzer_values = get_analyzer_values(session, frame_slots)
        metadata = picture.fields | merge_frame_values(list(analyzer_values.values()))
        metadata["people"] = join_names(list_picture_appearances(session, [slot])[0])
        library_taxonomy = session.library_taxonomy
        facts = []
        fact_times = []
        frame_times = session.frames.get_times(frame_slots)
        facts_by_frame = list(get_concept_facts(session, frame_slots).values())
        for fact, frame_index in merge_frame_facts(facts_by_frame):
            facts.append(fact._replace(concept=library_taxonomy.get_display_concept(fact.concept)))
            fact_times.append(frame_times[frame_index])
        catalogue_row = get_catalogue_rows(db, [picture_id])[picture_id]
        faces = get_faces_by_picture(db, [picture_id])[picture_id]
        text_lines = get_text_lines(session, slot)
        album_names = get_album_names_by_slot(db, session.pictures.space_id, [slot])[slot]
        corrections = session.tag_corrections.by_slot.get(slot, ())
        companions = tuple(find_companion_files(db, paths[:1])[paths[0]])
        if verify:
            _verify_companions(db, companions)

    taxonomy = library_taxonomy.taxonomy
    best_facts = {fact.concept: fact for fact in reversed(facts)}
    catalogue_values = {
        field.name: field.value_type.decode_value(catalogue_row[field.name])
        for field in list_fields(library_taxonomy)
        if field.source == "catalogue" and catalogue_row.get(field.name) is not None
    }
    return PictureDetails(
        id=picture_id,
        digest=stored_picture.digest.hex(),
        path=paths[0],
        width=stored_picture.width,
        height=stored_picture.height,
        size=stored_picture.file_size,
        copies=tuple(paths[1:]),
        companions=companions,
        offline=stored_picture.is_offline,
        metadata={
            name: value
            for name, value in metadata.items()
            if value is not None and name not in ("width", "height", "month", "text")
        },
        fields=catalogue_values,
        objects=tuple(
            PictureObject(
                taxonomy[fact.concept].label,
                fact.concept,
                fact.confidence,
                fact.source,
                fact.box,
                time,
            )
            for fact, time in zip(facts, fact_times, strict=True)
            if fact.box and fact.count_status == "counted"
        ),
        concepts=tuple(
            describe_concept(fact, taxonomy) for fact in facts if fact is best_facts[fact.concept]
        ),
        faces=tuple(faces),
        text_lines=tuple(text_lines or ()),
        albums=tuple(album_names),
        corrections=tuple(
            TagCorrection(picture_id, paths[0], label, concept, is_present)
            for _, concept, is_present, label in corrections
        ),
    )


def _verify_companions(db: sqlite3.Connection, paths: Sequence[Path]) -> None:
    """Raise `PictureError` if a readable file in `paths` has changed since it was indexed.

    Companion files have no stored digest, so their size and timestamps are compared.
    """
    for path in paths:
        if os.access(path, os.R_OK) and not FileRepository(db).is_file_unchanged(path):
            raise PictureError(f"{path} has changed since it was indexed. Run `semblant index`.")


def identify_pictures(
    library_path: Path, digests: Sequence[str], models: ModelPair
) -> list[PictureIdentity]:
    """Return the indexed pictures whose hexadecimal SHA-256 is among `digests`.

    Unknown digests are omitted. Raise `InputError` if one is not hexadecimal.
    """
    try:
        binary_digests = list(map(bytes.fromhex, digests))
    except (TypeError, ValueError):
        raise InputError(f"digests must be SHA-256 in hexadecimal, got {digests!r:.80}.") from None
    with open_reader(library_path) as db:
        pictures = PictureRepository(db, models.encoder.space).find_pictures_by_digest(
            binary_digests
        )
    return [
        PictureIdentity(
            picture.id, picture.digest.hex(), picture.paths[0], picture.width, picture.height
        )
        for picture in pictures
    ]


def describe_concept(
    fact: ConceptFact | ConceptPrediction, taxonomy: Taxonomy
) -> ConceptDescription:
    """Return the concept of `fact` with its confidence, source, hypernyms and definition."""
    concept = taxonomy[fact.concept]
    hypernym_labels = taxonomy.get_hypernym_labels(fact.concept)
    return ConceptDescription(
        concept.label,
        concept.name,
        fact.confidence,
        fact.source,
        hypernym_labels,
        find_definition(concept),
    )
