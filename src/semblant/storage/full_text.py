"""Maintain and search the full-text index of titles, captions, keywords and catalogue fields."""

import sqlite3
from collections.abc import Iterator, Sequence

from semblant.common.text_folding import fold_text, separate_unspaced_characters
from semblant.storage.database import update_revision

_CHANGED_PICTURES = "IN (SELECT picture_id FROM text_changes)"


def update_full_text_index(db: sqlite3.Connection) -> None:
    """Index the current text of the pictures in the change log, and empty the log."""
    if not db.execute("SELECT 1 FROM text_changes").fetchone():
        return
    obsolete_texts = dict(
        db.execute(f"SELECT rowid, body FROM texts WHERE rowid {_CHANGED_PICTURES}")
    )
    current_texts = _query_texts(db, _CHANGED_PICTURES)
    # Popping each current picture leaves only the entries of pictures that have no text now.
    changed_rows = [row for row in current_texts if obsolete_texts.pop(row[0], None) != row[1]]
    db.executemany(
        "DELETE FROM texts WHERE rowid = ?", ((picture_id,) for picture_id in obsolete_texts)
    )
    db.executemany("INSERT OR REPLACE INTO texts (rowid, body) VALUES (?, ?)", changed_rows)
    if obsolete_texts or changed_rows:
        update_revision(db)
    db.execute("DELETE FROM text_changes")


def is_full_text_index_consistent(db: sqlite3.Connection) -> bool:
    """Return whether the indexed text of every picture equals its current text.

    The indexed text may be unnormalized, as format 6 stored it.
    """
    indexed_texts = dict(db.execute("SELECT rowid, body FROM texts"))
    current_texts = dict(_query_texts(db, "IS NOT NULL"))
    return indexed_texts.keys() == current_texts.keys() and all(
        text == current_texts[picture_id]
        or _normalize_indexed_text(text) == current_texts[picture_id]
        for picture_id, text in indexed_texts.items()
    )


def clear_full_text_index(db: sqlite3.Connection) -> None:
    """Delete all entries, and log every picture, so that the next update indexes them again."""
    db.execute("INSERT INTO texts (texts) VALUES ('rebuild')")  # in case the index is corrupt
    db.execute("DELETE FROM texts")
    db.execute("INSERT OR IGNORE INTO text_changes SELECT id FROM pictures")


def _query_texts(db: sqlite3.Connection, id_condition: str) -> Iterator[tuple[int, str]]:
    """Return (picture id, indexed text) for the pictures with text that meet an SQL condition."""
    rows = db.execute(
        f"""SELECT picture, group_concat(text, char(10)) FROM (
            SELECT id AS picture, coalesce(s.title, p.title, '') || char(10)
                || coalesce(s.caption, p.caption, '') || char(10)
                || coalesce(s.keywords, p.keywords, '') AS text
            FROM (SELECT id FROM pictures
                  WHERE coalesce(title, caption, keywords) IS NOT NULL AND id {id_condition}
                  UNION SELECT picture FROM sidecars WHERE picture {id_condition})
            JOIN pictures AS p USING (id) LEFT JOIN sidecars AS s ON s.picture = id
            UNION ALL SELECT picture, name FROM people WHERE picture {id_condition}
            UNION ALL SELECT picture, value FROM (
                SELECT picture, value, max(import) FROM field_values
                WHERE picture {id_condition} GROUP BY field, picture)
            WHERE typeof(value) = 'text')
        GROUP BY picture"""
    )
    return ((picture_id, _normalize_indexed_text(text)) for picture_id, text in rows)


def _normalize_indexed_text(text: str) -> str:
    """Return `text` for FTS5's tokenizer, which neither folds ø nor splits Chinese into words."""
    return text if text.isascii() else separate_unspaced_characters(fold_text(text))


def _format_match_term(word: str) -> str:
    """Return the FTS5 expression for `word`. A word of an unspaced script becomes a phrase.

    `word` is also matched as typed, because the index of format 6 holds unnormalized text.
    """
    spellings = dict.fromkeys((word, _normalize_indexed_text(word)))
    phrases = ('"' + spelling.replace('"', '""') + '"' for spelling in spellings)
    return f"({' OR '.join(phrases)})"


def search_full_text(db: sqlite3.Connection, space_id: int, words: Sequence[str]) -> list[int]:
    """Return the slots whose text contains all `words`, in any English inflection."""
    query = """SELECT slot FROM texts CROSS JOIN encodings ON space = ? AND picture = texts.rowid
               WHERE texts MATCH ?"""
    match_expression = " AND ".join(map(_format_match_term, words))
    return [slot for (slot,) in db.execute(query, (space_id, match_expression))]


def has_picture_text(db: sqlite3.Connection) -> bool:
    """Return whether words were read in any picture. `ocr.repository` has their index."""
    return bool(db.execute("SELECT 1 FROM text_vocabulary").fetchone())
