"""Log which pictures change, so that the RDF store can be updated instead of rebuilt.

The writer's temporary triggers append to the table `change_log`. Readers cannot write, so no entry
is ever consumed: the oldest are dropped, and a store that has fallen behind them is rebuilt.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

MAX_ENTRY_COUNT = 250_000  # about 5 MB, or the entries of 50,000 new pictures
_TRIM_INTERVAL = 1000  # entries

_OWN_PICTURE = "SELECT {row}.picture"
_NO_PICTURE = "SELECT NULL"

# For each table that the RDF reads, a query for the id of each picture whose triples a row
# affects. `{row}` is the trigger's old or new row. A NULL id marks a change to the ontology.
LOGGED_TABLES = {
    "analysis_items": _OWN_PICTURE,
    "encodings": _OWN_PICTURE,
    "field_values": _OWN_PICTURE,
    "files": "SELECT {row}.picture WHERE {row}.picture NOTNULL",
    "findings": """SELECT picture FROM taggers CROSS JOIN encodings USING (space)
                   WHERE taggers.id = {row}.tagger AND slot = {row}.slot""",
    "folders": "SELECT picture FROM files WHERE folder = {row}.id AND picture NOTNULL",
    "frames": "SELECT {row}.video",
    "imports": _NO_PICTURE,
    "keywords": _OWN_PICTURE,
    "labelled": _OWN_PICTURE,
    "lessons": _NO_PICTURE,
    "named_regions": _OWN_PICTURE,
    "outdated_pictures": _OWN_PICTURE,
    "own_concepts": _NO_PICTURE,
    "people": _OWN_PICTURE,
    "picture_texts": _OWN_PICTURE,
    "pictures": "SELECT {row}.id WHERE {row}.files",
    "sidecars": _OWN_PICTURE,
    "unread_pictures": _OWN_PICTURE,
}
# Columns of those tables that are often updated, and that no triple depends on.
_IGNORED_COLUMNS = {
    "files": {"changed", "decoder", "problem"},
    "folders": {"listing", "picture_files"},
    "pictures": {"files"},  # the triggers of `files` log its changes
}
# A trigger costs the writer a statement journal, so it has none for inserts into these tables.
# They come in one transaction with a row of `files`, or from a repair, which starts a new log.
_IGNORED_INSERTS = {"encodings", "pictures", "unread_pictures"}

# The tables that the RDF may read although they have no triggers, and why.
_UNLOGGED_TABLES = {
    "change_log": "is the log",
    "concepts": "only gains rows, for `findings` to reference",
    "detectors": "only gains rows, and selects the tagger",
    **dict.fromkeys(
        ("face_clusters", "face_rejections", "face_scans", "face_state", "faces"),
        "is in the face database, which is compared by checksums",
    ),
    **dict.fromkeys(
        ("album_pictures", "albums", "pending_lessons", "tag_corrections", "user_state"),
        "is in the user's database, which is compared by checksums",
    ),
    "json_each": "is a function",
    "postings": "is written together with `findings`",
    "revision": "identifies cached values",
    "spaces": "selects the store",
    "sqlite_master": "changes only with a migration, which starts a new log",
    "taggers": "selects the store",
    "taggings": "is written together with `findings`",
}


class LogPosition(NamedTuple):
    """A log entry. Its `token` is random, so a restored backup cannot repeat the position."""

    sequence: int
    token: int


def create_change_log_triggers(db: sqlite3.Connection) -> None:
    """Log the changes that the connection `db` makes to LOGGED_TABLES, until it closes."""
    statements = [
        f"""CREATE TEMP TRIGGER trim_change_log AFTER INSERT ON main.change_log
            WHEN new.sequence % {_TRIM_INTERVAL} = 0 BEGIN
                DELETE FROM change_log WHERE sequence <= new.sequence - {MAX_ENTRY_COUNT};
            END;"""
    ]
    for table, id_query in LOGGED_TABLES.items():
        old_ids = id_query.format(row="old")
        new_ids = id_query.format(row="new")
        events = {
            "INSERT": new_ids,
            "DELETE": old_ids,
            _format_update_event(db, table): f"{old_ids} UNION {new_ids}",
        }
        if table in _IGNORED_INSERTS:
            del events["INSERT"]
        for number, (event, ids) in enumerate(events.items()):
            statements.append(
                f"""CREATE TEMP TRIGGER log_{table}_{number} AFTER {event} ON main.{table} BEGIN
                        INSERT INTO change_log (picture_id) {ids};
                    END;"""
            )
    db.executescript(f"BEGIN; {' '.join(statements)} COMMIT;")


def _format_update_event(db: sqlite3.Connection, table: str) -> str:
    """Return the trigger event for an update of any column of `table` that is not ignored."""
    if table not in _IGNORED_COLUMNS:
        return "UPDATE"
    columns = {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}
    return f"UPDATE OF {', '.join(columns - _IGNORED_COLUMNS[table])}"


def reset_change_log(db: sqlite3.Connection) -> None:
    """Start a new log, so that every existing RDF store is rebuilt instead of updated."""
    db.execute("DELETE FROM change_log")
    db.execute("INSERT INTO change_log DEFAULT VALUES")


def get_log_position(db: sqlite3.Connection) -> LogPosition:
    """Return the last entry, which identifies the state of all logged tables."""
    query = "SELECT sequence, token FROM change_log ORDER BY sequence DESC LIMIT 1"
    return LogPosition(*db.execute(query).fetchone())


def has_log_position(db: sqlite3.Connection, position: LogPosition) -> bool:
    """Return whether the log has `position`, and therefore every change after it."""
    query = "SELECT 1 FROM change_log WHERE sequence = ? AND token = ?"
    return db.execute(query, position).fetchone() is not None


def list_changed_picture_ids(db: sqlite3.Connection, position: LogPosition) -> list[int]:
    """Return the ascending ids of the pictures logged after `position`; for a frame, its video."""
    query = """SELECT DISTINCT coalesce(video, picture_id)
               FROM change_log LEFT JOIN frames ON picture = picture_id
               WHERE sequence > ? AND picture_id NOTNULL ORDER BY 1"""
    return [picture_id for (picture_id,) in db.execute(query, (position.sequence,))]


@contextmanager
def require_logged_reads(db: sqlite3.Connection) -> Iterator[None]:
    """Raise RuntimeError if the block tries to read a table of `db` whose changes are not logged.

    A store that depends on such a table would silently become stale.
    """
    allowed_tables = LOGGED_TABLES.keys() | _UNLOGGED_TABLES.keys()
    denied_tables = []

    def authorize_access(action: int, table: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and table not in allowed_tables:
            denied_tables.append(table)
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    db.set_authorizer(authorize_access)
    try:
        yield
    finally:
        db.set_authorizer(None)
        if denied_tables:
            raise RuntimeError(
                f"The RDF reads a table that {__name__}.LOGGED_TABLES lacks: {denied_tables[0]}"
            )
