"""Check and repair the integrity of the database."""

import sqlite3
from contextlib import suppress

_ACTUAL_FILE_COUNT = "(SELECT count(*) FROM files WHERE picture = pictures.id)"
_ACTUAL_DIRECTORY_COUNT = "(SELECT count(picture) FROM files WHERE folder = folders.id)"
# What a foreign key cannot express: a required child row, a gapless sequence or a blob's length.
_QUERY_BY_CORRUPTION = {
    "the record of some vectors is lost": """SELECT 1 FROM spaces WHERE (slots, slots) != (
        SELECT count(*), coalesce(max(slot) + 1, 0) FROM encodings WHERE space = spaces.id)""",
    "a picture's sketch is lost": """SELECT 1 FROM pictures
        WHERE files AND NOT EXISTS (SELECT 1 FROM sketches WHERE picture = id)""",
    "the record of a video's frame is lost": """SELECT 1 FROM pictures
        WHERE (duration NOTNULL OR length(digest) > 32)
        AND NOT EXISTS (SELECT 1 FROM frames WHERE picture = id)""",
    "a picture's detections are truncated": "SELECT 1 FROM detections WHERE length(found) % 12",
    "a picture's descriptor is truncated": """SELECT 1 FROM descriptors
        GROUP BY tagger, name HAVING min(length(numbers)) != max(length(numbers))""",
}


def find_database_corruption(db: sqlite3.Connection) -> str | None:
    """Return a description of the first corruption detected in `db`, or None."""
    try:
        (result,) = db.execute("PRAGMA main.integrity_check(1)").fetchone()
        if result != "ok":
            return " ".join(result.split())
        for table, _, parent_table, _ in db.execute("PRAGMA main.foreign_key_check"):
            return f"a row of {table} lacks its row of {parent_table}"
        for description, query in _QUERY_BY_CORRUPTION.items():
            if db.execute(query).fetchone():
                return description
        return None
    except sqlite3.DatabaseError as error:
        return str(error)


def rebuild_sqlite_indexes(db: sqlite3.Connection) -> None:
    """Run REINDEX, ignoring errors. It is the only repair for a corrupt database file."""
    with suppress(sqlite3.DatabaseError):
        db.execute("REINDEX")


def count_incorrect_file_counts(db: sqlite3.Connection) -> int:
    """Count the pictures and directories whose stored file count differs from their records."""
    query = f"""SELECT (SELECT count(*) FROM pictures WHERE files != {_ACTUAL_FILE_COUNT}) + (
                SELECT count(*) FROM folders WHERE picture_files != {_ACTUAL_DIRECTORY_COUNT})"""
    count: int = db.execute(query).fetchone()[0]
    return count


def count_unencoded_pictures(db: sqlite3.Connection) -> int:
    """Count the pictures that have files but no embeddings, because a repair erased them."""
    query = """SELECT count(*) FROM pictures
               WHERE files AND NOT EXISTS (SELECT 1 FROM encodings WHERE picture = id)"""
    count: int = db.execute(query).fetchone()[0]
    return count


def repair_file_counts(db: sqlite3.Connection) -> None:
    """Set each picture's and directory's stored file count to its number of file records."""
    db.execute(f"UPDATE folders SET picture_files = {_ACTUAL_DIRECTORY_COUNT}")
    db.execute(
        f"UPDATE pictures SET files = {_ACTUAL_FILE_COUNT} WHERE files != {_ACTUAL_FILE_COUNT}"
    )
