"""Store the items that registered analyzers found, and the version that found them."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from semblant.datatypes.box import Box
from semblant.datatypes.field import has_value_kind
from semblant.datatypes.people import FACE_ANALYZER_NAME
from semblant.detections import DetectorName
from semblant.plugins import (
    OBJECT_ANALYZER_NAME,
    AnalysisItem,
    AnalyzerField,
    FieldValue,
    ItemAnalyzer,
    load_analyzers,
)
from semblant.storage.database import get_format
from semblant.storage.faces import count_pending_face_pictures
from semblant.storage.frames import count_pending_pictures

_FIRST_FORMAT_WITH_ANALYSES = 7
_ItemRow = tuple[float | None, str | None, str, bytes | None]  # time, box, fields, data


class AnalysisRepository:
    """Access the results of `analyzer`. Those of an older version are readable until replaced.

    `detector` is part of the version of an analyzer that depends on objects.
    """

    def __init__(
        self, db: sqlite3.Connection, analyzer: ItemAnalyzer, detector: DetectorName
    ) -> None:
        self._db = db
        self._name = analyzer.name
        self._version = _compute_version(analyzer, detector)
        self._has_tables = _has_analysis_tables(db)
        self._pending_condition = "1"
        if self._has_tables:
            self._pending_condition = """NOT EXISTS (SELECT 1 FROM analyses
                WHERE analyses.picture = {id} AND analyzer = :name AND version = :version)"""

    def count_pending_pictures(self) -> int:
        """Count the pictures that have a file, but no result of the current version."""
        parameters = {"name": self._name, "version": self._version}
        return count_pending_pictures(self._db, self._pending_condition, parameters)

    def list_pending_slots(self, space_id: int) -> list[int]:
        """Return the slots of the stills and frames that `count_pending_pictures` counts."""
        condition = self._pending_condition.format(id="encodings.picture")
        query = f"""SELECT slot FROM encodings LEFT JOIN frames USING (picture)
                    CROSS JOIN pictures ON id = coalesce(video, encodings.picture)
                    WHERE space = :space AND files > 0 AND {condition}"""
        return [slot for (slot,) in self._execute_query(query, space=space_id)]

    def get_field_values_by_slot(
        self, space_id: int, field: AnalyzerField, slots: Sequence[int] | None = None
    ) -> dict[int, FieldValue]:
        """Return the value of `field` for each of `slots` that has one. None selects all slots.

        Of several items, texts are joined by newlines, and otherwise the first value counts. A
        value that an older version stored with another type is ignored.
        """
        if not self._has_tables:
            return {}
        slot_condition = (
            "" if slots is None else "AND slot IN (SELECT value FROM json_each(:slots))"
        )
        # SQLite's json_extract truncates a text at a null, and returns surrogates as invalid UTF-8.
        query = f"""SELECT slot, fields FROM encodings CROSS JOIN analysis_items USING (picture)
                    WHERE space = :space {slot_condition} AND analyzer = :name
                    ORDER BY slot, position"""
        values: dict[int, FieldValue] = {}
        for slot, fields_json in self._execute_query(
            query, space=space_id, slots=json.dumps(slots)
        ):
            value = json.loads(fields_json).get(field.name)
            if not has_value_kind(value, field.value_type):
                continue
            if slot not in values:
                values[slot] = value
            elif field.value_type == "text":
                values[slot] = f"{values[slot]}\n{value}"
        return values

    def get_items(self, picture_id: int) -> list[AnalysisItem]:
        """Return a picture's items, in the order in which the analyzer returned them."""
        query = """SELECT time, box, fields, data FROM analysis_items
                   WHERE picture = :picture AND analyzer = :name ORDER BY position"""
        return [
            AnalysisItem(json.loads(fields), Box(*json.loads(box)) if box else None, time, data)
            for time, box, fields, data in self._execute_query(query, picture=picture_id)
        ]

    def replace_items(self, picture_id: int, items: Sequence[AnalysisItem]) -> None:
        """Store `items` as the picture's current result. The caller updates the revision."""
        rows = [_pack_item(item) for item in items]
        key = (picture_id, self._name)
        delete_analyses(self._db, [key])
        self._db.execute(
            "INSERT INTO analyses VALUES (?, ?, ?, ?)",
            (*key, self._version, _compute_checksum(rows)),
        )
        self._db.executemany(
            "INSERT INTO analysis_items VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((*key, position, *row) for position, row in enumerate(rows)),
        )

    def _execute_query(self, query: str, **parameters: Any) -> sqlite3.Cursor:
        """Execute `query` with `parameters`, and the analyzer's as :name and :version."""
        return self._db.execute(query, {"name": self._name, "version": self._version, **parameters})


def count_pending_pictures_by_analyzer(
    db: sqlite3.Connection, detector: DetectorName
) -> dict[str, int]:
    """Return the number of pending pictures of each registered or enabled analyzer, by name."""
    counts = {
        name: AnalysisRepository(db, analyzer, detector).count_pending_pictures()
        for name, analyzer in load_analyzers().items()
    }
    if (face_count := count_pending_face_pictures(db)) is not None:
        counts[FACE_ANALYZER_NAME] = face_count
    return counts


def find_corrupt_analyses(db: sqlite3.Connection) -> list[tuple[int, str]]:
    """Return (picture id, analyzer name) for each result that does not match its checksum."""
    if not _has_analysis_tables(db):
        return []
    query = """SELECT picture, analyzer, checksum, position, time, box, fields, data
               FROM analyses LEFT JOIN analysis_items USING (picture, analyzer)
               ORDER BY picture, analyzer, position"""
    return [
        (picture_id, name)
        for (picture_id, name, checksum), rows in groupby(db.execute(query), lambda row: row[:3])
        if checksum != _compute_checksum(row[4:] for row in rows if row[3] is not None)
    ]


def delete_analyses(db: sqlite3.Connection, keys: Iterable[tuple[int, str]]) -> None:
    """Delete the result of each (picture id, analyzer name), which makes it pending."""
    db.executemany("DELETE FROM analyses WHERE picture = ? AND analyzer = ?", keys)


def _has_analysis_tables(db: sqlite3.Connection) -> bool:
    return get_format(db) >= _FIRST_FORMAT_WITH_ANALYSES


def _compute_version(analyzer: ItemAnalyzer, detector: DetectorName) -> str:
    """Return a text that changes with the version of `analyzer`, and of all its dependencies."""
    version = str(analyzer.version)
    for name in analyzer.depends_on:
        if name == OBJECT_ANALYZER_NAME:
            version += f" ({name} {detector.model} {detector.revision})"
        else:
            version += f" ({name} {_compute_version(load_analyzers()[name], detector)})"
    return version


def _pack_item(item: AnalysisItem) -> _ItemRow:
    """Return the columns (time, box as JSON, fields as JSON, data) that store `item`."""
    return (
        None if item.time is None else float(item.time) + 0.0,  # SQLite stores -0.0 as 0.0
        None if item.box is None else json.dumps([int(edge) for edge in item.box]),
        json.dumps(dict(item.values), allow_nan=False),
        None if item.data is None else bytes(item.data),
    )


def _compute_checksum(rows: Iterable[_ItemRow]) -> int:
    """Return the CRC-32 of `rows`, which depends on their order."""
    return zlib.crc32(ascii(list(rows)).encode())
