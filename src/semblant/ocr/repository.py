"""Store the text of pictures, the queue of unread pictures, and the index of words."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from semblant.datatypes.box import Box
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME, TextLine
from semblant.ocr.words import list_line_words
from semblant.storage.database import update_revision

_IN_JSON_ARRAY = "IN (SELECT value FROM json_each(?))"


class TextRepository:
    """Access the text of the pictures in the space `space_id`.

    A picture is unread, read, or neither if the gate has passed over it.
    """

    def __init__(self, db: sqlite3.Connection, space_id: int) -> None:
        self._db = db
        self._space_id = space_id

    def list_unread_slots(self) -> list[int]:
        """Return the slots that the pass has yet to consider."""
        return self._list_slots("SELECT picture FROM unread_pictures")

    def list_read_slots(self) -> list[int]:
        """Return the slots that were read, whether or not they have text."""
        return self._list_slots("SELECT picture FROM picture_texts")

    def find_slots(self, expression: str) -> list[int]:
        """Return the slots whose words match the FTS5 `expression`."""
        query = "SELECT rowid AS picture FROM picture_words WHERE picture_words MATCH ?"
        return self._list_slots(query, expression)

    def select_known_words(self, words: Iterable[str]) -> list[str]:
        """Return those of `words` that are in the vocabulary of all pictures."""
        query = f"SELECT word FROM text_vocabulary WHERE word {_IN_JSON_ARRAY}"
        return [word for (word,) in self._db.execute(query, (json.dumps(list(words)),))]

    def find_containing_words(self, part: str, limit: int) -> list[str]:
        """Return the `limit` shortest words that contain `part`, of 3 or more letters or digits."""
        query = """SELECT word FROM text_trigrams WHERE text_trigrams MATCH ?
                   ORDER BY length(word), word LIMIT ?"""
        return [word for (word,) in self._db.execute(query, (f'"{part}"', limit))]

    def get_texts_by_slot(self, slots: Sequence[int]) -> dict[int, str]:
        """Return the field `text`, the lines joined by spaces, of the `slots` that were read."""
        return {slot: text.replace("\n", " ") for slot, text, _ in self._select_rows(slots)}

    def get_lines_by_slot(self, slots: Sequence[int]) -> dict[int, list[TextLine]]:
        """Return the lines of those of `slots` that were read."""
        return {
            slot: [
                TextLine(line, Box(*box))
                for line, box in zip(text.split("\n"), json.loads(boxes), strict=False)
            ]
            for slot, text, boxes in self._select_rows(slots)
        }

    def store_lines(self, picture_id: int, lines: Sequence[TextLine]) -> None:
        """Store and index the `lines` of a picture that was not read before."""
        text = "\n".join(line.text for line in lines)
        boxes = json.dumps([line.box for line in lines], separators=(",", ":"))
        row = picture_id, text, boxes, _compute_checksum(text, boxes)
        self._db.execute("INSERT INTO picture_texts VALUES (?, ?, ?, ?)", row)
        _index_text(self._db, picture_id, text)
        self.dequeue_pictures([picture_id])

    def dequeue_pictures(self, picture_ids: Sequence[int]) -> None:
        """Remove `picture_ids` from the unread pictures, and update the revision."""
        query = f"DELETE FROM unread_pictures WHERE picture {_IN_JSON_ARRAY}"
        self._db.execute(query, (json.dumps(list(picture_ids)),))
        update_revision(self._db)

    def _list_slots(self, picture_query: str, *parameters: str) -> list[int]:
        """Return the slots of the ids in the column `picture` of `picture_query`."""
        query = f"""SELECT slot FROM ({picture_query}) CROSS JOIN encodings USING (picture)
                    WHERE space = ?"""
        return [slot for (slot,) in self._db.execute(query, (*parameters, self._space_id))]

    def _select_rows(self, slots: Sequence[int]) -> sqlite3.Cursor:
        """Return (slot, text, boxes) for those of `slots` that were read."""
        query = f"""SELECT slot, text, boxes FROM encodings CROSS JOIN picture_texts USING (picture)
                    WHERE space = ? AND slot {_IN_JSON_ARRAY}"""
        return self._db.execute(query, (self._space_id, json.dumps(list(slots))))


def format_alternatives(spellings: Iterable[str]) -> str:
    """Return the FTS5 expression for any of `spellings`: index words, joined by spaces."""
    phrases = (f'"{spelling}"' for spelling in spellings)
    return f"({' OR '.join(phrases)})"


def count_pending_text(db: sqlite3.Connection) -> dict[str, int]:
    """Return {"text": the number of unread pictures that have a file}, or {} if there are none."""
    # SQLite counts a whole table without reading its rows. That is corrected for the pictures
    # without files, and for the videos of which only later frames are unread.
    query = """SELECT (SELECT count(*) FROM unread_pictures)
               - (SELECT count(*) FROM pictures CROSS JOIN unread_pictures ON picture = id
                  WHERE files = 0)
               + (SELECT count(DISTINCT id) FROM frames CROSS JOIN unread_pictures USING (picture)
                  CROSS JOIN pictures ON id = video
                  WHERE files > 0 AND id NOT IN (SELECT picture FROM unread_pictures))"""
    count: int = db.execute(query).fetchone()[0]
    return {TEXT_ANALYZER_NAME: count} if count else {}


def restore_text_rows(
    db: sqlite3.Connection, rows: Iterable[Mapping[str, Any]], done_ids: Sequence[int]
) -> None:
    """Store another library's `rows` of `picture_texts`. `done_ids` are no longer unread."""
    for row in rows:
        db.execute("INSERT INTO picture_texts VALUES (:picture, :text, :boxes, :checksum)", row)
        _index_text(db, row["picture"], row["text"])
    TextRepository(db, 0).dequeue_pictures(done_ids)


def find_corrupt_texts(db: sqlite3.Connection) -> list[int]:
    """Return the ids of the pictures whose text does not match its checksum."""
    rows = db.execute("SELECT picture, text, boxes, checksum FROM picture_texts")
    return [
        picture_id
        for picture_id, text, boxes, checksum in rows
        if checksum != _compute_checksum(text, boxes)
    ]


def requeue_pictures(db: sqlite3.Connection, picture_ids: Sequence[int]) -> None:
    """Delete the text of `picture_ids`, which makes them unread."""
    rows = [(picture_id,) for picture_id in picture_ids]
    db.executemany("DELETE FROM picture_texts WHERE picture = ?", rows)
    db.executemany("INSERT OR IGNORE INTO unread_pictures VALUES (?)", rows)


def requeue_rejected_pictures(db: sqlite3.Connection, picture_ids: Sequence[int]) -> None:
    """Make those of `picture_ids` unread that have no result, so that the gate sees them again."""
    query = """INSERT OR IGNORE INTO unread_pictures SELECT value FROM json_each(?)
               WHERE value NOT IN (SELECT picture FROM picture_texts)"""
    db.execute(query, (json.dumps(picture_ids),))


def is_word_index_consistent(db: sqlite3.Connection) -> bool:
    """Return whether the index has exactly the words of each text, and the vocabulary has them."""
    query = """SELECT text, (SELECT words FROM picture_words WHERE rowid = picture)
               FROM picture_texts WHERE text != ''"""
    missing_word_query = """SELECT 1 FROM json_each(?)
                            WHERE value NOT IN (SELECT word FROM text_vocabulary)"""
    text_count = 0
    for text, indexed_words in db.execute(query):
        words = _list_text_words(text)
        if indexed_words != " ".join(words):
            return False
        if db.execute(missing_word_query, (json.dumps(words),)).fetchone():
            return False
        text_count += 1
    return bool(db.execute("SELECT count(*) FROM picture_words").fetchone()[0] == text_count)


def rebuild_word_index(db: sqlite3.Connection) -> None:
    """Index every stored text again."""
    db.execute("INSERT INTO picture_words (picture_words) VALUES ('rebuild')")  # if it is corrupt
    db.execute("DELETE FROM picture_words")
    db.execute("DELETE FROM text_vocabulary")
    db.execute("INSERT INTO text_trigrams (text_trigrams) VALUES ('rebuild')")
    for picture_id, text in db.execute("SELECT picture, text FROM picture_texts"):
        _index_text(db, picture_id, text)


def _index_text(db: sqlite3.Connection, picture_id: int, text: str) -> None:
    if not text:
        return
    words = _list_text_words(text)
    query = "INSERT INTO picture_words (rowid, words) VALUES (?, ?)"
    db.execute(query, (picture_id, " ".join(words)))
    query = "INSERT OR IGNORE INTO text_vocabulary (word) SELECT value FROM json_each(?)"
    db.execute(query, (json.dumps(words),))


def _list_text_words(text: str) -> list[str]:
    return [word for line in text.split("\n") for word in list_line_words(line)]


def _compute_checksum(text: str, boxes: str) -> int:
    return zlib.crc32(ascii((text, boxes)).encode())
