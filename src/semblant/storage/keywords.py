"""Store the concepts and people derived from keywords and tags, and the user's own concepts."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from semblant.datatypes.metadata import ProperNames
from semblant.storage.database import update_revision
from semblant.storage.sidecars import mark_sidecars_stale

UserConceptRow = tuple[str, str, str | None]
"""(name, label, parent name) of a concept that the built-in vocabulary lacks."""


def list_stale_keywords(db: sqlite3.Connection) -> list[tuple[int, str | None]]:
    """Return (picture id, current text) for each picture whose keyword concepts are outdated.

    The text is the picture's keywords and, on a second line, its tagged people. It is None if the
    picture has neither, or has no file.
    """
    keywords = "coalesce(sidecars.keywords, pictures.keywords, '')"
    people = "coalesce(char(10) || nullif(coalesce(sidecars.people, pictures.people), ''), '')"
    query = f"""SELECT id, CASE WHEN files THEN nullif({keywords} || {people}, '') END AS now
               FROM (
                   SELECT id FROM pictures
                   WHERE coalesce(title, caption, keywords) IS NOT NULL
                   UNION SELECT id FROM pictures WHERE people IS NOT NULL
                   UNION SELECT picture FROM sidecars WHERE coalesce(keywords, people) IS NOT NULL
                   UNION SELECT picture FROM keyworded)
               JOIN pictures USING (id) LEFT JOIN sidecars ON sidecars.picture = id
               LEFT JOIN keyworded ON keyworded.picture = id WHERE now IS NOT keyworded.keywords"""
    return db.execute(query).fetchall()


def store_keyword_concepts(
    db: sqlite3.Connection, picture_id: int, keywords: str | None, concepts: Iterable[str]
) -> None:
    """Replace a picture's keyword concepts with `concepts`, which were derived from `keywords`.

    This also deletes the picture's people. If `keywords` is None or empty, no concept is stored.
    """
    db.execute("DELETE FROM keyworded WHERE picture = ?", (picture_id,))
    if keywords:
        db.execute("INSERT INTO keyworded VALUES (?, ?)", (picture_id, keywords))
        rows = ((concept, picture_id) for concept in concepts)
        db.executemany("INSERT OR IGNORE INTO keywords VALUES (?, ?)", rows)
    update_revision(db)


def store_embedded_keywords(
    db: sqlite3.Connection, picture_id: int, keywords: str | None, names: ProperNames
) -> None:
    """Store the keywords and proper names that are embedded in a picture's file.

    If `keywords` is None, the stored keywords are unchanged. An empty string clears them.
    """
    query = "UPDATE pictures SET keywords = ?1 WHERE id = ?2 AND keywords IS NOT ?1"
    if keywords is not None and db.execute(query, (keywords or None, picture_id)).rowcount:
        mark_sidecars_stale(db, picture_id)
        update_revision(db)
    store_proper_names(db, picture_id, "embedded", names)


def store_proper_names(
    db: sqlite3.Connection, picture_id: int, source: str, names: ProperNames
) -> None:
    """Store the proper names from `source`, which is "embedded" or "sidecar".

    If the picture's merged names change, its keywords become stale.
    """
    previous_names = get_proper_names(db, picture_id)
    query = "INSERT OR REPLACE INTO proper_names VALUES (?, ?, ?)"
    db.execute(query, (picture_id, source, json.dumps(names)))
    if get_proper_names(db, picture_id) != previous_names:
        db.execute("UPDATE keyworded SET keywords = '' WHERE picture = ?", (picture_id,))


def get_proper_names(db: sqlite3.Connection, picture_id: int) -> ProperNames:
    """Return the picture's merged proper names. Sidecar entries override embedded ones."""
    query = "SELECT names FROM proper_names WHERE picture = ? ORDER BY source"
    rows = db.execute(query, (picture_id,))
    return dict(item for (names,) in rows for item in json.loads(names).items())


def insert_people(db: sqlite3.Connection, picture_id: int, names: Iterable[str]) -> None:
    """Add the people `names` to a picture. Call this after `store_keyword_concepts`.

    The rows reference the picture's row of `keyworded`, and are deleted with it.
    """
    rows = ((name, picture_id) for name in names)
    db.executemany("INSERT OR IGNORE INTO people VALUES (?, ?)", rows)


def list_person_names(db: sqlite3.Connection) -> tuple[str, ...]:
    """Return the sorted, distinct names of people, with one index lookup for each name."""
    query = """WITH RECURSIVE names (name) AS (
                   SELECT min(name) FROM people UNION ALL
                   SELECT (SELECT min(name) FROM people WHERE name > names.name)
                   FROM names WHERE name NOTNULL)
               SELECT name FROM names WHERE name NOTNULL"""
    return tuple(name for (name,) in db.execute(query))


def has_consistent_keywords(db: sqlite3.Connection) -> bool:
    """Return whether no keywords are stale, and every picture with keywords has a concept."""
    query = "SELECT 1 FROM keyworded WHERE picture NOT IN (SELECT picture FROM keywords)"
    return not list_stale_keywords(db) and not db.execute(query).fetchone()


def delete_keyword_concepts(db: sqlite3.Connection) -> None:
    """Delete the keyword concepts of all pictures, which makes their keywords stale."""
    db.execute("DELETE FROM keyworded")


def has_keyword_concepts(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM keywords").fetchone() is not None


def list_slots_with_keywords(db: sqlite3.Connection, space_id: int) -> list[int]:
    query = """SELECT slot FROM keyworded
               CROSS JOIN encodings ON space = ? AND encodings.picture = keyworded.picture"""
    return [slot for (slot,) in db.execute(query, (space_id,))]


def get_keyword_slots_by_concept(
    db: sqlite3.Connection, space_id: int, concepts: Collection[str]
) -> dict[str, list[int]]:
    """Return {concept: slots} for those of `concepts` that any picture has as a keyword."""
    query = """SELECT concept, json_group_array(slot) FROM json_each(?)
               CROSS JOIN keywords ON concept = value
               CROSS JOIN encodings ON space = ? AND encodings.picture = keywords.picture
               GROUP BY key"""
    rows = db.execute(query, (json.dumps(sorted(concepts)), space_id))
    return {concept: json.loads(slots) for concept, slots in rows}


def get_keyword_concepts(
    db: sqlite3.Connection, picture_ids: Sequence[int]
) -> dict[int, list[str]]:
    """Return {picture id: keyword concepts}, with an empty default for other pictures."""
    query = "SELECT picture, concept FROM json_each(?) CROSS JOIN keywords ON picture = value"
    concepts_by_picture = defaultdict(list)
    for picture_id, concept in db.execute(query, (json.dumps(list(picture_ids)),)):
        concepts_by_picture[picture_id].append(concept)
    return concepts_by_picture


def list_user_concepts(db: sqlite3.Connection) -> list[UserConceptRow]:
    return db.execute("SELECT name, label, parent FROM own_concepts ORDER BY name").fetchall()


def insert_user_concept(db: sqlite3.Connection, concept: UserConceptRow) -> None:
    """Insert `concept`, unless one with its name exists."""
    db.execute("INSERT OR IGNORE INTO own_concepts VALUES (?, ?, ?)", concept)


def delete_unused_user_concepts(db: sqlite3.Connection) -> None:
    """Delete the user concepts that no keyword, label or child concept references."""
    db.execute(
        """DELETE FROM own_concepts
           WHERE NOT EXISTS (SELECT 1 FROM keywords WHERE concept = name)
           AND name NOT IN (SELECT concept FROM label_postings)
           AND name NOT IN (SELECT parent FROM own_concepts WHERE parent IS NOT NULL)"""
    )
