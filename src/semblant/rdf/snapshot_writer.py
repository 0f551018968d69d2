"""Build the RDF store of a library, or derive it from an earlier one and the change log."""

import logging
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from pyoxigraph import Quad

from semblant.errors import LibraryError
from semblant.progress import OnProgress
from semblant.rdf.iris import IriGenerator
from semblant.rdf.library_turtle import generate_library_ontology
from semblant.rdf.oxigraph import parse_turtle
from semblant.rdf.snapshot_state import (
    SnapshotState,
    collect_definitions,
    has_changed_definition,
    read_snapshot_state,
    write_snapshot_state,
)
from semblant.rdf.stored_triples import StoredPictures
from semblant.rdf.triple_store import copy_triple_store, create_triple_store, edit_triple_store
from semblant.rdf.turtle import TURTLE_PREFIXES, generate_keyword_turtle, generate_picture_turtle
from semblant.session.export_records import iterate_export_batches
from semblant.session.read_session import ReadSession
from semblant.session.user_fields import compute_user_data_checksums
from semblant.storage.change_log import (
    get_log_position,
    has_log_position,
    list_changed_picture_ids,
)
from semblant.storage.person_queries import compute_face_checksums

_logger = logging.getLogger(__name__)

_BUILD_BYTES_PER_PICTURE = 40_000  # the peak, while the store is being compressed
# A build is faster than an update of a larger fraction of the pictures.
_MAX_CHANGED_FRACTION = 0.25
_MIN_CHANGED_COUNT_FOR_BUILD = 200


class LibrarySnapshotWriter:
    """Writes the RDF of the state that `session` reads to an empty directory."""

    def __init__(
        self, session: ReadSession, progress: OnProgress, include_coordinates: bool
    ) -> None:
        self._session = session
        self._progress = progress
        self._include_coordinates = include_coordinates
        self._position = get_log_position(session.db)

    def build_store(self, directory: Path) -> None:
        """Write all triples. Raise LibraryError if the disk has too little free space."""
        picture_count = int(self._session.searchable_mask.sum())  # with the frames of videos
        _require_free_space(directory, picture_count * _BUILD_BYTES_PER_PICTURE)
        _logger.info("Building the RDF store. Pictures: %d.", picture_count)
        used_concepts: set[str] = set()
        ontology_chunks: list[str] = []

        def generate_chunks() -> Iterator[str]:
            yield from self._generate_picture_chunks(None, used_concepts)
            ontology_chunks.extend(self._generate_ontology_chunks(used_concepts))
            yield from ontology_chunks

        create_triple_store(directory, _parse_chunks(generate_chunks()))
        definitions = collect_definitions(self._session)
        self._write_state(directory, definitions, ontology_chunks)

    def update_store(self, base_directory: Path, directory: Path) -> bool:
        """Write the snapshot `base_directory` with the logged changes, or return False.

        It fails if the log does not continue from that snapshot, a shared definition or too many
        pictures have changed, or the snapshot is corrupt.
        """
        db = self._session.db
        try:
            base_state = read_snapshot_state(base_directory)
            if not has_log_position(db, base_state.position):
                return False
            picture_ids = list_changed_picture_ids(db, base_state.position)
            picture_ids = sorted({*picture_ids, *self._find_unlogged_changes(base_state)})
            max_count = self._session.pictures.slot_count * _MAX_CHANGED_FRACTION
            if len(picture_ids) > max(max_count, _MIN_CHANGED_COUNT_FOR_BUILD):
                return False
            definitions = collect_definitions(self._session)
            if has_changed_definition(base_state.definitions, definitions):
                return False
            _logger.info("Updating the RDF store. Changed pictures: %d.", len(picture_ids))
            ontology_chunks = self._apply_changes(
                base_directory, directory, picture_ids, base_state.ontology_chunks
            )
        except (OSError, RuntimeError, zlib.error) as error:
            _logger.info("Cannot update the RDF store %s: %s", base_directory, error)
            return False
        self._write_state(directory, definitions, ontology_chunks)
        return True

    @cached_property
    def _slot_checksums(self) -> dict[int, int]:
        """A checksum of each slot's faces, albums and corrections, which have no change log."""
        checksums = compute_face_checksums(self._session.db, self._session.pictures.space_id)
        for slot, checksum in compute_user_data_checksums(self._session).items():
            checksums[slot] = checksums.get(slot, 0) ^ checksum
        return checksums

    def _find_unlogged_changes(self, base_state: SnapshotState) -> list[int]:
        """Return the ids of the pictures and videos whose checksums differ from `base_state`'s."""
        differences = dict(base_state.slot_checksums).items() ^ self._slot_checksums.items()
        slots = np.array([slot for slot, _ in differences], np.int64)
        video_slots = self._session.frames.get_video_slots(slots).tolist()
        return self._session.pictures.get_ids_and_sizes(video_slots)[0]

    def _write_state(
        self, directory: Path, definitions: dict[str, str], ontology_chunks: list[str]
    ) -> None:
        slot_checksums = list(self._slot_checksums.items())
        state = SnapshotState(self._position, definitions, ontology_chunks, slot_checksums)
        write_snapshot_state(directory, state)

    def _apply_changes(
        self,
        base_directory: Path,
        directory: Path,
        picture_ids: Sequence[int],
        old_ontology_chunks: list[str],
    ) -> list[str]:
        """Copy the base store, replace `picture_ids` and the ontology, and return its chunks."""
        taxonomy = self._session.library_taxonomy
        old_pictures = StoredPictures(base_directory, picture_ids)
        used_concepts = {
            concept.name
            for concept in taxonomy.taxonomy
            if taxonomy.is_keyword_only(concept.name)
            and old_pictures.is_concept_used_elsewhere(concept.name)
        }
        copy_triple_store(base_directory, directory)
        with edit_triple_store(directory) as editor:
            # All removals come first, because a file can pass from one picture to another.
            editor.remove_triples(old_pictures.iterate_triples())
            picture_chunks = self._generate_picture_chunks(picture_ids, used_concepts)
            editor.add_triples(_parse_chunks(picture_chunks))
            ontology_chunks = list(self._generate_ontology_chunks(used_concepts))
            editor.remove_triples(_parse_chunks(set(old_ontology_chunks) - set(ontology_chunks)))
            editor.add_triples(_parse_chunks(set(ontology_chunks) - set(old_ontology_chunks)))
        return ontology_chunks

    def _generate_picture_chunks(
        self, picture_ids: Sequence[int] | None, used_concepts: set[str]
    ) -> Iterator[str]:
        """Return the chunks of `generate_picture_turtle` for `picture_ids`, or if None for all."""
        record_batches = iterate_export_batches(
            self._session,
            None,
            self._progress,
            include_coordinates=self._include_coordinates,
            picture_ids=picture_ids,
        )
        return generate_picture_turtle(
            self._session.library_taxonomy,
            chain.from_iterable(record_batches),
            IriGenerator(),
            self._include_coordinates,
            used_concepts,
        )

    def _generate_ontology_chunks(self, used_concepts: set[str]) -> Iterator[str]:
        yield from generate_library_ontology(self._session, self._include_coordinates)
        yield from generate_keyword_turtle(self._session.library_taxonomy, used_concepts)


def _parse_chunks(chunks: Iterable[str]) -> Iterator[Quad]:
    return parse_turtle(chain([TURTLE_PREFIXES], chunks))


def _require_free_space(directory: Path, required_bytes: float) -> None:
    """Raise LibraryError if the disk of `directory` has fewer than `required_bytes` free."""
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise LibraryError(
            f"SPARQL on this library needs about {required_bytes / 1e9:.1f} GB of disk for its "
            f"store, and {free_bytes / 1e9:.1f} are free. Free disk space, or search with `where=`."
        )
