"""Create a library of any size without encoding, by blending real pictures' vectors.

The real pictures come first, unchanged. Each later picture blends a real base picture with two
others, relative to the mean, so that the variance stays the same. It inherits the base picture's
objects and concepts, with noise added to their confidences. Dates and ratings are random, and the
files do not exist.
"""

import hashlib
import os
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Setup
from semblant.analysis.index_writer import IndexWriter
from semblant.common.arrays import compute_log_odds, compute_sigmoid, normalize_vectors
from semblant.concepts.tagging import compute_tagging_version
from semblant.datatypes.metadata import Metadata
from semblant.encoding import Encoding
from semblant.progress import ignore_progress
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader, open_writer
from semblant.storage.files import FileRepository
from semblant.storage.pictures import PictureRecord, PictureRepository, add_space
from semblant.storage.postings import CONFIDENCE_SCALE, SLOTS_PER_BLOCK
from semblant.storage.predictions import add_tagger
from semblant.vector_store.embeddings import (
    EmbeddingAppender,
    QuantizedBatch,
    open_embedding_appender,
)
from semblant.vision.detr import DetrDetector
from semblant.vision.model_pair import ModelPair
from semblant.vision.siglip import SiglipEncoder

MODELS = ModelPair(SiglipEncoder(), DetrDetector())

_SOURCE_DIRECTORIES = "coco/images", "corel1k", "flickr8k/images", "corel5k/images"
_FIRST_DATE = datetime(2010, 1, 1)
_DATE_RANGE_DAYS = 5000
_BASE_WEIGHT_RANGE = 0.75, 0.97  # the cosine to the base picture, after subtracting the mean
_CONFIDENCE_NOISE = 0.7  # the standard deviation, in log odds
_BLEND_BATCH_SIZE = 64
_FILES_PER_DIRECTORY = 1000
_FILE_SIGNATURE = 3 << 20, 1 << 60, 1 << 60


class SourceRecord(NamedTuple):
    """The database columns that a synthetic picture copies from its base picture."""

    width: int
    height: int
    colour: str
    sketch: bytes
    detections: bytes


@dataclass
class SourcePictures:
    """The stored data of real pictures. Each array and list has an item for each picture."""

    encodings: Encoding
    tagging_states: np.ndarray
    prediction_rows: list[np.ndarray]
    records: list[SourceRecord]
    concept_ids: dict[str, int]  # by name; `prediction_rows` uses these ids

    def __post_init__(self) -> None:
        self.picture_count = len(self.tagging_states)
        self._mean_global_embedding = self.encodings.whole.mean(axis=0)
        self._mean_region_embedding = self.encodings.regions.mean(axis=(0, 1))

    @classmethod
    def load_datasets(cls, setup: Setup) -> "SourcePictures":
        """Return the pictures of the four datasets, indexing them first if necessary."""
        batches = []
        tagging_states = []
        prediction_rows = []
        records: list[SourceRecord] = []
        concept_ids: dict[str, int] = {}
        record_query = """SELECT width, height, colour, sketch, found FROM encodings
                          JOIN pictures ON id = encodings.picture JOIN sketches USING (picture)
                          JOIN detections USING (picture) ORDER BY slot"""
        for directory in _SOURCE_DIRECTORIES:
            library_path = setup.index_dataset(setup.data / directory).path
            with open_reader(library_path) as db:
                session = ReadSession(library_path, db, MODELS)
                slots = np.arange(session.pictures.slot_count)
                batches.append(session.get_embeddings().read_encodings(slots))
                tagging_states.append(session.predictions.get_tagging_states())
                names_by_id = dict(db.execute("SELECT id, name FROM concepts"))
                row_slots, rows = session.predictions.get_prediction_rows(slots.tolist())
                rows = rows.copy()
                rows["concept"] = [
                    concept_ids.setdefault(names_by_id[stored_id], len(concept_ids) + 1)
                    for stored_id in rows["concept"].tolist()
                ]
                prediction_rows += np.split(rows, np.searchsorted(row_slots, slots[1:]))
                records += map(SourceRecord._make, db.execute(record_query))
        encodings = Encoding(
            np.concatenate([batch.whole for batch in batches]),
            np.concatenate([batch.regions for batch in batches]),
            np.concatenate([batch.boxes for batch in batches]),
        )
        return cls(encodings, np.concatenate(tagging_states), prediction_rows, records, concept_ids)

    def blend_encodings(
        self, base_indexes: np.ndarray, base_weights: np.ndarray, rng: np.random.Generator
    ) -> Encoding:
        """Return a batch that blends each picture of `base_indexes` with two random pictures.

        The squares of the three weights sum to 1, so a base weight of 1 copies the base picture.
        """
        other_indexes = rng.integers(self.picture_count, size=(2, len(base_indexes)))
        other_weights = np.sqrt((1 - base_weights**2) / 2)
        weights = np.array([base_weights, other_weights, other_weights], np.float32)

        def blend_vectors(vectors: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
            total = mean * (1 - weights.sum(axis=0))
            for weight, indexes in zip(weights, (base_indexes, *other_indexes), strict=True):
                total = total + weight * vectors[indexes]
            return normalize_vectors(total)

        sources = self.encodings
        return Encoding(
            blend_vectors(sources.whole, self._mean_global_embedding, weights[..., None]),
            blend_vectors(sources.regions, self._mean_region_embedding, weights[..., None, None]),
            sources.boxes[base_indexes],
        )


def get_or_create_synthetic_library(setup: Setup, size: int) -> Path:
    """Return the path of the synthetic library of `size` pictures, cached in `setup.libraries`."""
    library_path = setup.libraries / f"synthetic-{size}"
    if not library_path.exists():
        _write_library(library_path, size, SourcePictures.load_datasets(setup))
        start = time.perf_counter()
        with open_writer(library_path) as db:
            IndexWriter(ReadSession(library_path, db, MODELS), ignore_progress).update_index()
        print(f"The index of {size:,} pictures took {time.perf_counter() - start:.0f} s.")
    return library_path


def _write_library(library_path: Path, size: int, sources: SourcePictures) -> None:
    """Create a library of `size` tagged pictures, without its vector index."""
    rng = np.random.default_rng(size)
    space = MODELS.encoder.space
    with open_writer(library_path) as db:
        add_space(db, space)
        add_tagger(db, PictureRepository(db, space), MODELS.detector.name)
        db.executemany("INSERT INTO concepts (name, id) VALUES (?, ?)", sources.concept_ids.items())
        session = ReadSession(library_path, db, MODELS)
        with open_embedding_appender(library_path, session.pictures) as appender:
            for start in range(0, size, SLOTS_PER_BLOCK):
                slots = np.arange(start, min(start + SLOTS_PER_BLOCK, size))
                is_synthetic = slots >= sources.picture_count
                random_indexes = rng.integers(sources.picture_count, size=len(slots))
                base_indexes = np.where(is_synthetic, random_indexes, slots)
                random_weights = rng.uniform(*_BASE_WEIGHT_RANGE, len(slots))
                base_weights = np.where(is_synthetic, random_weights, 1)
                checksums = _append_embeddings(appender, sources, base_indexes, base_weights, rng)
                records = [sources.records[index] for index in base_indexes]
                _insert_pictures(session, slots, records, checksums, rng)
                _store_predictions(session, slots, sources, base_indexes, rng)
                db.commit()
            appender.sync_files()
        db.execute("DELETE FROM unread_pictures")  # or each rescan would run the text pass's gate
        session.predictions.set_tagging_progress(compute_tagging_version(space), size)
        db.commit()


def _append_embeddings(
    appender: EmbeddingAppender,
    sources: SourcePictures,
    base_indexes: np.ndarray,
    base_weights: np.ndarray,
    rng: np.random.Generator,
) -> list[int]:
    """Append a blended encoding for each of `base_indexes`, and return the records' checksums."""
    checksums = []
    for start in range(0, len(base_indexes), _BLEND_BATCH_SIZE):
        batch = slice(start, start + _BLEND_BATCH_SIZE)
        encodings = sources.blend_encodings(base_indexes[batch], base_weights[batch], rng)
        records = QuantizedBatch.from_encodings(encodings).pack_records()
        appender.append_records(records)
        checksums += [record.checksum for record in records]
    return checksums


def _insert_pictures(
    session: ReadSession,
    slots: np.ndarray,
    records: list[SourceRecord],
    checksums: list[int],
    rng: np.random.Generator,
) -> None:
    """Insert a picture, a file and detections for each slot, with a random date and rating."""
    files = FileRepository(session.db)
    root = os.fsencode(session.library_path / "made up")
    files.add_root_directory(root)
    directory_ids = files.get_directory_ids(root)
    day_offsets = rng.uniform(0, _DATE_RANGE_DAYS, len(slots))
    ratings = rng.integers(6, size=len(slots))
    for slot, day_offset, rating, source, checksum in zip(
        slots.tolist(), day_offsets, ratings.tolist(), records, checksums, strict=True
    ):
        taken = (_FIRST_DATE + timedelta(day_offset)).isoformat(timespec="seconds")
        digest = hashlib.sha256(b"%d" % slot).digest()
        metadata = Metadata(taken, rating=rating, colour=source.colour)
        record = PictureRecord(
            digest, source.width, source.height, metadata, source.sketch, checksum
        )
        (picture_id,) = session.pictures.add_pictures([record])
        directory = os.path.join(root, b"%d" % (slot // _FILES_PER_DIRECTORY))
        if directory not in directory_ids:
            directory_ids[directory] = files.add_directory(directory)
        file_key = directory_ids[directory], b"IMG_%07d.jpg" % slot
        files.store_file(file_key, _FILE_SIGNATURE, picture_id, None, decoder_version=1)
        row = session.predictions.detector_id, picture_id, source.detections
        session.db.execute("INSERT INTO detections VALUES (?, ?, ?, NULL, NULL)", row)


def _store_predictions(
    session: ReadSession,
    slots: np.ndarray,
    sources: SourcePictures,
    base_indexes: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Store each base picture's predictions for its slot, with noise if the slot is synthetic."""
    rows_per_slot = [sources.prediction_rows[index] for index in base_indexes]
    row_slots = slots.repeat([len(slot_rows) for slot_rows in rows_per_slot])
    rows = np.concatenate(rows_per_slot)
    noise = rng.normal(0, _CONFIDENCE_NOISE, len(rows))
    noise[row_slots < sources.picture_count] = 0
    log_odds = compute_log_odds(rows["confidence"] / CONFIDENCE_SCALE) + noise
    rows["confidence"] = np.rint(compute_sigmoid(log_odds) * CONFIDENCE_SCALE)
    session.predictions.store_block(slots, sources.tagging_states[base_indexes], row_slots, rows)
