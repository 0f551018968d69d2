"""Identify the RDF snapshot of a database state, without the imports that writing one needs."""

import sqlite3
import zlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from semblant.filters.fields import list_analyzer_fields, list_picture_fields
from semblant.ontology.vocabulary import ONTOLOGY_DATA_DIRECTORY
from semblant.progress import OnProgress
from semblant.storage.change_log import get_log_position
from semblant.storage.database import get_revision
from semblant.storage.pictures import PictureRepository
from semblant.vision.model_pair import ModelPair

if TYPE_CHECKING:
    from semblant.rdf.snapshot_writer import LibrarySnapshotWriter

_SNAPSHOT_VERSION = 6  # increment this when the same database would produce different triples


class SnapshotSource:
    """The `SnapshotWriter` of the state that `db` reads. It delegates the writing."""

    def __init__(
        self,
        library: Path,
        db: sqlite3.Connection,
        models: ModelPair,
        progress: OnProgress,
        include_coordinates: bool,
    ) -> None:
        self._library = library
        self._db = db
        self._models = models
        self._progress = progress
        self._include_coordinates = include_coordinates
        self.revision = hash((get_revision(db), get_log_position(db)))
        self.variant = _compute_variant(db, models, include_coordinates)

    def build_store(self, directory: Path) -> None:
        self._writer.build_store(directory)

    def update_store(self, base_directory: Path, directory: Path) -> bool:
        return self._writer.update_store(base_directory, directory)

    @cached_property
    def _writer(self) -> "LibrarySnapshotWriter":
        from semblant.rdf.snapshot_writer import LibrarySnapshotWriter
        from semblant.session.read_session import ReadSession

        session = ReadSession(self._library, self._db, self._models)
        return LibrarySnapshotWriter(session, self._progress, self._include_coordinates)


def _compute_variant(db: sqlite3.Connection, models: ModelPair, include_coordinates: bool) -> str:
    """Return a text that identifies the inputs of the RDF that are not in the database."""
    fields = [
        (field.source, field.analyzer_name, field.name, field.value_type.kind)
        for field in (*list_picture_fields(include_coordinates), *list_analyzer_fields())
    ]
    vocabulary_crc = zlib.crc32(Path(ONTOLOGY_DATA_DIRECTORY, "vocabulary.tsv").read_bytes())
    inputs = fields, models.detector.name.classes
    schema_crc = zlib.crc32(ascii(inputs).encode(), vocabulary_crc)
    pictures = PictureRepository(db, models.encoder.space)
    tagger_id, *_ = pictures.get_tagger_row(models.detector.name)
    return f"{pictures.space_id}-{tagger_id}-{_SNAPSHOT_VERSION}-{schema_crc:08x}"
