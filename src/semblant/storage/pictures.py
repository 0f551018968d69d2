"""Store pictures, and the slots at which each embedding space has their vectors."""

import json
import os
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

from semblant.datatypes.metadata import Metadata
from semblant.detections import DetectorName
from semblant.encoding import Space
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.files import decode_path

_SPACE_COLUMNS = "(model, revision, preprocessing, dimensions, regions)"
_METADATA_COLUMNS = ", ".join(Metadata._fields)


@dataclass
class StoredPicture:
    """A picture that has at least one file."""

    id: int
    digest: bytes
    width: int
    height: int
    file_size: int  # of its first file, in bytes
    is_offline: bool  # all its files are offline
    duration: float | None  # of a video, in seconds
    paths: list[Path] = field(default_factory=list)  # the online ones, if there are any


class PictureRecord(NamedTuple):
    """The data that `PictureRepository.add_pictures` stores about a newly encoded picture."""

    digest: bytes
    width: int
    height: int
    metadata: Metadata
    sketch: bytes
    vector_checksum: int
    id: int | None = None  # None takes the next one


def count_pictures(db: sqlite3.Connection) -> int:
    """Count the pictures that have at least one file."""
    query = """SELECT (SELECT count(*) FROM pictures)
                    - (SELECT count(*) FROM pictures WHERE files = 0)"""
    count: int = db.execute(query).fetchone()[0]
    return count


def get_max_picture_id(db: sqlite3.Connection) -> int:
    """Return the highest id that any picture has had, or 0."""
    query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'pictures'"
    picture_id: int = db.execute(query).fetchone()[0]
    return picture_id


def list_model_names(db: sqlite3.Connection) -> tuple[str, ...]:
    """Return the names of the encoders, then the detectors, that have stored results."""
    query = """SELECT model FROM spaces WHERE slots > 0 UNION ALL SELECT model FROM detectors
               WHERE EXISTS (SELECT 1 FROM detections WHERE detector = id)"""
    return tuple(name for (name,) in db.execute(query))


def list_indexed_methods(db: sqlite3.Connection) -> tuple[str, ...]:
    """Return the sorted names of the papers' methods that the library was indexed with."""
    query = "SELECT DISTINCT method FROM method_files ORDER BY 1"
    return tuple(name for (name,) in db.execute(query))


def count_pictures_pending_detection(db: sqlite3.Connection, detector: DetectorName) -> int:
    """Count the pictures that have a file, but no label entry and no result from `detector`."""
    query = "SELECT id FROM detectors WHERE model = ? AND revision = ?"
    (detector_id,) = db.execute(query, (detector.model, detector.revision)).fetchone() or (0,)
    is_detected = "EXISTS (SELECT 1 FROM detections WHERE picture = {} AND detector = :detector)"
    # SQLite counts a whole table without reading its rows, so the exceptions are subtracted.
    detected_count_query = f"""SELECT (SELECT count(*) FROM detections)
        - (SELECT count(*) FROM detectors CROSS JOIN detections ON detector = id
           WHERE id != :detector)
        - (SELECT count(*) FROM pictures WHERE files = 0 AND {is_detected.format("id")})"""
    labelled_count_query = f"""SELECT count(DISTINCT id) FROM labelled
        CROSS JOIN pictures ON id = picture WHERE files > 0 AND NOT {is_detected.format("id")}"""
    unfinished_video_count_query = f"""SELECT count(DISTINCT id) FROM frames
        CROSS JOIN pictures ON id = video WHERE files > 0
        AND {is_detected.format("id")} AND NOT {is_detected.format("frames.picture")}
        AND NOT EXISTS (SELECT 1 FROM labelled WHERE picture = id)"""
    query = f"""SELECT ({detected_count_query}) + ({labelled_count_query})
                - ({unfinished_video_count_query})"""
    finished_count: int = db.execute(query, {"detector": detector_id}).fetchone()[0]
    return count_pictures(db) - finished_count


def list_custom_concept_labels(db: sqlite3.Connection) -> tuple[str, ...]:
    """Return the sorted labels of the custom concepts of all spaces, including pending changes."""
    space_key = f"json_array({_SPACE_COLUMNS[1:-1]})"
    query = f"SELECT {space_key}, concept, label FROM lessons JOIN spaces ON spaces.id = space"
    rows = db.execute(query).fetchall()
    rows += USER_DATABASE.fetch_rows(db, "SELECT space, concept, label FROM pending_lessons")
    labels = {(*json.loads(space), concept): label for space, concept, label in rows}
    return tuple(sorted(set(filter(None, labels.values()))))


def add_space(db: sqlite3.Connection, space: Space) -> None:
    """Insert `space`, unless it already exists."""
    db.execute(
        f"INSERT OR IGNORE INTO spaces {_SPACE_COLUMNS} VALUES (?, ?, ?, ?, ?)", astuple(space)
    )


def list_picture_repositories(db: sqlite3.Connection) -> list["PictureRepository"]:
    """Return a repository for each stored embedding space, oldest first."""
    rows = db.execute(f"SELECT {_SPACE_COLUMNS[1:-1]} FROM spaces ORDER BY id").fetchall()
    return [PictureRepository(db, Space(*row)) for row in rows]


class PictureRepository:
    """Access the pictures of one embedding space.

    A slot is the index of a picture's records in the space's vector files. For a space that is not
    stored, `space_id` and `slot_count` are 0.
    """

    def __init__(self, db: sqlite3.Connection, space: Space) -> None:
        self.db = db
        self.space = space
        query = f"SELECT id, slots FROM spaces WHERE {_SPACE_COLUMNS} = (?, ?, ?, ?, ?)"
        row: tuple[int, int] = db.execute(query, astuple(space)).fetchone() or (0, 0)
        self.space_id, self.slot_count = row

    def get_tagger_row(self, detector: DetectorName) -> tuple[int, int, str, int]:
        """Return the tagger's id, detector id, version and tagged slot count; zeros if absent."""
        query = """SELECT taggers.id, detector, version, done
                   FROM taggers JOIN detectors ON detectors.id = detector
                   WHERE space = ? AND model = ? AND revision = ?"""
        cursor = self.db.execute(query, (self.space_id, detector.model, detector.revision))
        return cursor.fetchone() or (0, 0, "", 0)

    def find_id_and_slot(self, digest: bytes) -> tuple[int, int] | None:
        """Return (picture id, slot) for the content `digest`, or None if it is not encoded."""
        query = """SELECT id, slot FROM pictures JOIN encodings ON space = ? AND picture = id
                   WHERE digest = ?"""
        row: tuple[int, int] | None = self.db.execute(query, (self.space_id, digest)).fetchone()
        return row

    def add_pictures(self, records: Sequence[PictureRecord]) -> list[int]:
        """Assign the next slots to pictures that are new to this space, and return their ids.

        A picture that another space has encoded keeps its id and its metadata.
        """
        insert_picture = f"""INSERT OR IGNORE INTO pictures
                             (id, digest, width, height, {_METADATA_COLUMNS})
                             VALUES (?, ?, ?, ?{", ?" * len(Metadata._fields)})"""
        picture_ids = []
        for digest, width, height, metadata, _, _, picture_id in records:
            cursor = self.db.execute(insert_picture, (picture_id, digest, width, height, *metadata))
            if cursor.rowcount:
                picture_ids.append(cursor.lastrowid)
            else:
                query = "SELECT id FROM pictures WHERE digest = ?"
                picture_ids.append(cursor.execute(query, (digest,)).fetchone()[0])
        sketch_rows = zip(picture_ids, (record.sketch for record in records), strict=True)
        self.db.executemany("INSERT OR IGNORE INTO sketches VALUES (?, ?)", sketch_rows)
        stored_ids = cast(list[int], picture_ids)
        self.add_slots(stored_ids, [record.vector_checksum for record in records])
        return stored_ids

    def add_slots(self, picture_ids: Sequence[int], vector_checksums: Sequence[int]) -> None:
        """Assign the next slots to the stored pictures `picture_ids`."""
        encoding_rows = (
            (self.space_id, picture_id, self.slot_count + index, vector_checksums[index])
            for index, picture_id in enumerate(picture_ids)
        )
        self.db.executemany("INSERT INTO encodings VALUES (?, ?, ?, ?)", encoding_rows)
        self.slot_count += len(picture_ids)
        self.db.execute(
            "UPDATE spaces SET slots = ? WHERE id = ?", (self.slot_count, self.space_id)
        )

    def list_slots_without_files(self) -> list[int]:
        """Return the slots of the pictures that have no file, including erased slots."""
        return self._list_slots_where("files = 0")

    def list_erased_slots(self) -> list[int]:
        return self._list_slots_where("files = 0 AND checksum IS NULL")

    def list_slots_with_copies(self) -> list[int]:
        """Return the slots of the pictures that have more than one file."""
        return self._list_slots_where("files > 1")

    def get_vector_checksums(self, start: int, end: int) -> list[int | None]:
        """Return the checksum of each slot in [`start`, `end`), or None for an erased slot."""
        query = """SELECT checksum FROM encodings WHERE space = ? AND slot >= ? AND slot < ?
                   ORDER BY slot"""
        return [checksum for (checksum,) in self.db.execute(query, (self.space_id, start, end))]

    def set_vector_checksums(self, checksums_by_slot: Mapping[int, int]) -> None:
        rows = ((checksum, self.space_id, slot) for slot, checksum in checksums_by_slot.items())
        self.db.executemany("UPDATE encodings SET checksum = ? WHERE space = ? AND slot = ?", rows)

    def has_unencoded_pictures(self) -> bool:
        """Return whether any picture that has a file lacks a slot in this space."""
        query = """SELECT 1 FROM pictures WHERE files AND NOT EXISTS (
                   SELECT 1 FROM encodings WHERE space = ? AND picture = id)"""
        return self.db.execute(query, (self.space_id,)).fetchone() is not None

    def get_ids_and_sizes(self, slots: Sequence[int]) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the picture ids and the (width, height) pairs, in the order of `slots`."""
        query = """SELECT pictures.id, width, height
                   FROM json_each(?) CROSS JOIN encodings ON space = ? AND slot = value
                   CROSS JOIN pictures ON pictures.id = picture ORDER BY key"""
        rows = self.db.execute(query, (json.dumps(list(slots)), self.space_id)).fetchall()
        return [row[0] for row in rows], [row[1:] for row in rows]

    def get_sketches(self, slots: Sequence[int]) -> list[bytes]:
        """Return the stored sketch of each slot, skipping erased slots."""
        query = """SELECT sketch FROM json_each(?)
                   CROSS JOIN encodings ON space = ? AND slot = value
                   CROSS JOIN sketches USING (picture)"""
        rows = self.db.execute(query, (json.dumps(list(slots)), self.space_id))
        return [sketch for (sketch,) in rows]

    def find_pictures_by_digest(self, digests: Sequence[bytes]) -> list[StoredPicture]:
        """Return the pictures with these `digests` that are encoded and have a file."""
        slots = [
            id_and_slot[1] for id_and_slot in map(self.find_id_and_slot, digests) if id_and_slot
        ]
        return list(self.get_pictures_by_slot(slots).values())

    def get_digest(self, slot: int) -> bytes:
        """Return the content digest of the picture in `slot`."""
        query = """SELECT digest FROM encodings JOIN pictures ON id = picture
                   WHERE space = ? AND slot = ?"""
        digest: bytes = self.db.execute(query, (self.space_id, slot)).fetchone()[0]
        return digest

    def get_slots_by_picture_id(self, picture_ids: Sequence[int]) -> dict[int, int]:
        """Return {picture id: slot} for those of `picture_ids` that this space has encoded."""
        query = """SELECT picture, slot FROM json_each(?)
                   CROSS JOIN encodings ON space = ? AND picture = value"""
        return dict(self.db.execute(query, (json.dumps(list(picture_ids)), self.space_id)))

    def find_slot_by_path(self, path: bytes) -> int | None:
        """Return the slot of the picture that the file `path` had at the last scan, or None."""
        query = """SELECT slot FROM folders JOIN files ON folder = folders.id
                   JOIN encodings ON space = ? AND encodings.picture = files.picture
                   WHERE path = ? AND name = ?"""
        row = self.db.execute(query, (self.space_id, *os.path.split(path))).fetchone()
        return int(row[0]) if row else None

    def get_pictures_by_slot(self, slots: Sequence[int]) -> dict[int, StoredPicture]:
        """Return {slot: picture} for those of `slots` whose picture has a file."""
        query = """SELECT slot, pictures.id, digest, width, height, size, offline, duration,
                   folders.path, name
                   FROM json_each(?) CROSS JOIN encodings ON space = ? AND slot = value
                   JOIN pictures ON pictures.id = encodings.picture
                   JOIN files ON files.picture = pictures.id
                   JOIN folders ON folders.id = folder
                   ORDER BY offline, folders.path, length(name), name"""
        pictures_by_slot: dict[int, StoredPicture] = {}
        rows = self.db.execute(query, (json.dumps(list(slots)), self.space_id))
        for row in rows:
            slot, picture_id, digest, width, height, size, is_offline, duration, *path_parts = row
            candidate = StoredPicture(
                picture_id, digest, width, height, size, bool(is_offline), duration
            )
            stored = pictures_by_slot.setdefault(slot, candidate)
            if is_offline == stored.is_offline:
                stored.paths.append(decode_path(*path_parts))
        return pictures_by_slot

    def _list_slots_where(self, condition: str) -> list[int]:
        """Return the slots whose picture and encoding rows satisfy the SQL `condition`."""
        query = f"""SELECT slot FROM pictures CROSS JOIN encodings ON space = ? AND picture = id
                    WHERE {condition}"""
        return [slot for (slot,) in self.db.execute(query, (self.space_id,))]
