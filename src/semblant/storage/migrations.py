"""Upgrade the database schema. The writer does so when it opens a library.

Readers never migrate, so their queries must work on every format from `MIN_FORMAT_VERSION` on.
`create_compatibility_views` gives them the metadata columns that an older format lacks.
"""

import sqlite3

MIN_FORMAT_VERSION = 6

# The script that produces each format from the previous one. A released script never changes.
_MIGRATIONS = {
    7: """
        ALTER TABLE edits ADD COLUMN relation TEXT NOT NULL DEFAULT 'previous';
        ALTER TABLE imports ADD COLUMN max_picture_id INTEGER NOT NULL DEFAULT 0;
        UPDATE imports SET max_picture_id = (SELECT coalesce(max(id), 0) FROM pictures);
        CREATE TABLE former_files (
            directory BLOB NOT NULL,
            name BLOB NOT NULL,
            picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
            is_earlier_version INTEGER NOT NULL,
            UNIQUE (directory, name, picture)
        );
        CREATE INDEX former_files_of_picture ON former_files (picture);
        CREATE TABLE proper_names (
            picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
            source TEXT NOT NULL,
            names TEXT NOT NULL,
            PRIMARY KEY (picture, source)
        ) WITHOUT ROWID;
        CREATE TABLE outdated_pictures (
            picture INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE
        );
        INSERT INTO outdated_pictures SELECT id FROM pictures WHERE length(digest) = 32;
        CREATE TABLE directory_identities (path BLOB PRIMARY KEY, identity TEXT NOT NULL);
        CREATE TABLE pending_erasures (path_digest BLOB PRIMARY KEY);
        CREATE TABLE drafts (
            kind TEXT NOT NULL,
            picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
            PRIMARY KEY (picture, kind)
        ) WITHOUT ROWID;
        CREATE TABLE analyses (
            picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
            analyzer TEXT NOT NULL,
            version TEXT NOT NULL,
            checksum INTEGER NOT NULL,
            PRIMARY KEY (picture, analyzer)
        ) WITHOUT ROWID;
        CREATE TABLE analysis_items (
            picture INTEGER NOT NULL,
            analyzer TEXT NOT NULL,
            position INTEGER NOT NULL,
            time REAL,
            box TEXT,
            fields TEXT NOT NULL,
            data BLOB,
            UNIQUE (picture, analyzer, position),
            FOREIGN KEY (picture, analyzer) REFERENCES analyses ON DELETE CASCADE
        );
        CREATE TABLE unread_pictures (
            picture INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE
        );
        INSERT INTO unread_pictures SELECT id FROM pictures;
        CREATE TRIGGER unread_picture_added AFTER INSERT ON pictures BEGIN
            INSERT INTO unread_pictures VALUES (new.id);
        END;
        CREATE TABLE picture_texts (
            picture INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE,
            text TEXT NOT NULL,
            boxes TEXT NOT NULL,
            checksum INTEGER NOT NULL
        );
        CREATE VIRTUAL TABLE picture_words USING fts5(words, tokenize = 'ascii', columnsize = 0);
        CREATE TRIGGER picture_words_removed AFTER DELETE ON picture_texts BEGIN
            DELETE FROM picture_words WHERE rowid = old.picture;
        END;
        CREATE TABLE text_vocabulary (id INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE);
        CREATE VIRTUAL TABLE text_trigrams USING fts5(
            word, content = text_vocabulary, content_rowid = id,
            tokenize = 'trigram', columnsize = 0
        );
        CREATE TRIGGER text_word_added AFTER INSERT ON text_vocabulary BEGIN
            INSERT INTO text_trigrams (rowid, word) VALUES (new.id, new.word);
        END;
        CREATE TABLE change_log (
            sequence INTEGER PRIMARY KEY,
            picture_id INTEGER,
            token INTEGER DEFAULT (random())
        );
        INSERT INTO change_log DEFAULT VALUES;
        CREATE TABLE text_changes (picture_id INTEGER PRIMARY KEY);
        CREATE TRIGGER picture_text_added AFTER INSERT ON pictures
        WHEN coalesce(new.title, new.caption, new.keywords) IS NOT NULL BEGIN
            INSERT INTO text_changes SELECT new.id
            WHERE new.id NOT IN (SELECT picture_id FROM text_changes);
        END;
        CREATE TRIGGER picture_text_changed
        AFTER UPDATE OF title, caption, keywords ON pictures BEGIN
            INSERT INTO text_changes SELECT new.id
            WHERE new.id NOT IN (SELECT picture_id FROM text_changes);
        END;
        CREATE TRIGGER picture_text_removed AFTER DELETE ON pictures BEGIN
            INSERT INTO text_changes SELECT old.id
            WHERE old.id NOT IN (SELECT picture_id FROM text_changes);
        END;
        CREATE TRIGGER sidecar_text_added AFTER INSERT ON sidecars BEGIN
            INSERT INTO text_changes SELECT new.picture
            WHERE new.picture NOT IN (SELECT picture_id FROM text_changes);
        END;
        CREATE TRIGGER sidecar_text_removed AFTER DELETE ON sidecars BEGIN
            INSERT INTO text_changes SELECT old.picture
            WHERE old.picture NOT IN (SELECT picture_id FROM text_changes);
        END;
        CREATE TRIGGER field_value_added AFTER INSERT ON field_values BEGIN
            INSERT INTO text_changes SELECT new.picture
            WHERE new.picture NOT IN (SELECT picture_id FROM text_changes);
        END;
        CREATE TRIGGER field_value_removed AFTER DELETE ON field_values BEGIN
            INSERT INTO text_changes SELECT old.picture
            WHERE old.picture NOT IN (SELECT picture_id FROM text_changes);
        END;
        INSERT INTO text_changes
        SELECT id FROM (SELECT id FROM pictures UNION SELECT rowid FROM texts)
        WHERE (SELECT texts IS NOT value FROM revision);
        ALTER TABLE pictures ADD COLUMN date_source TEXT;
        ALTER TABLE pictures ADD COLUMN iso INTEGER;
        ALTER TABLE pictures ADD COLUMN people TEXT;
        ALTER TABLE pictures ADD COLUMN latitude REAL;
        ALTER TABLE pictures ADD COLUMN longitude REAL;
        ALTER TABLE pictures ADD COLUMN sublocation TEXT;
        ALTER TABLE pictures ADD COLUMN city TEXT;
        ALTER TABLE pictures ADD COLUMN region TEXT;
        ALTER TABLE pictures ADD COLUMN country TEXT;
        ALTER TABLE pictures ADD COLUMN utc_offset INTEGER;
        ALTER TABLE pictures ADD COLUMN format TEXT;
        ALTER TABLE pictures ADD COLUMN sharpness REAL;
        ALTER TABLE pictures ADD COLUMN monochrome INTEGER;
        ALTER TABLE pictures ADD COLUMN file_name_date TEXT;
        ALTER TABLE pictures ADD COLUMN location TEXT;
        ALTER TABLE pictures ADD COLUMN duration REAL;
        CREATE TABLE frames (
            picture INTEGER PRIMARY KEY REFERENCES pictures,
            video INTEGER NOT NULL REFERENCES pictures,
            time REAL NOT NULL
        );
        CREATE INDEX frames_of_video ON frames (video);
        CREATE TABLE companion_videos (
            folder INTEGER NOT NULL,
            name BLOB NOT NULL,
            picture_name BLOB NOT NULL,
            PRIMARY KEY (folder, picture_name, name),
            FOREIGN KEY (folder, name) REFERENCES files ON DELETE CASCADE
        ) WITHOUT ROWID;
        CREATE INDEX companion_videos_by_name ON companion_videos (folder, name);
        ALTER TABLE sidecars ADD COLUMN date_source TEXT;
        ALTER TABLE sidecars ADD COLUMN iso INTEGER;
        ALTER TABLE sidecars ADD COLUMN people TEXT;
        ALTER TABLE sidecars ADD COLUMN latitude REAL;
        ALTER TABLE sidecars ADD COLUMN longitude REAL;
        ALTER TABLE sidecars ADD COLUMN sublocation TEXT;
        ALTER TABLE sidecars ADD COLUMN city TEXT;
        ALTER TABLE sidecars ADD COLUMN region TEXT;
        ALTER TABLE sidecars ADD COLUMN country TEXT;
        CREATE INDEX unmeasured_pictures ON pictures (id) WHERE sharpness IS NULL;
        CREATE INDEX pictures_with_people ON pictures (id) WHERE people IS NOT NULL;
        CREATE TABLE people (
            name TEXT NOT NULL,
            picture INTEGER NOT NULL REFERENCES keyworded ON DELETE CASCADE,
            PRIMARY KEY (name, picture)
        ) WITHOUT ROWID;
        CREATE INDEX people_of_picture ON people (picture);
        CREATE TRIGGER person_added AFTER INSERT ON people BEGIN
            INSERT INTO text_changes SELECT new.picture
            WHERE new.picture NOT IN (SELECT picture_id FROM text_changes);
        END;
        CREATE TRIGGER person_removed AFTER DELETE ON people BEGIN
            INSERT INTO text_changes SELECT old.picture
            WHERE old.picture NOT IN (SELECT picture_id FROM text_changes);
        END;
        CREATE TABLE named_regions (
            picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
            source TEXT NOT NULL,
            name TEXT NOT NULL,
            x0 REAL NOT NULL,
            y0 REAL NOT NULL,
            x1 REAL NOT NULL,
            y1 REAL NOT NULL
        );
        CREATE INDEX named_regions_of_picture ON named_regions (picture);
        CREATE TABLE region_changes (picture_id INTEGER PRIMARY KEY);
        CREATE TRIGGER named_region_added AFTER INSERT ON named_regions BEGIN
            INSERT INTO region_changes SELECT new.picture
            WHERE new.picture NOT IN (SELECT picture_id FROM region_changes);
        END;
        CREATE TRIGGER named_region_removed AFTER DELETE ON named_regions BEGIN
            INSERT INTO region_changes SELECT old.picture
            WHERE old.picture NOT IN (SELECT picture_id FROM region_changes);
        END;
        CREATE TABLE file_name_changes (picture_id INTEGER PRIMARY KEY);
        CREATE TRIGGER file_names_changed AFTER UPDATE OF files ON pictures
        WHEN new.taken IS NULL BEGIN
            INSERT INTO file_name_changes SELECT new.id
            WHERE new.id NOT IN (SELECT picture_id FROM file_name_changes);
        END;
        CREATE TABLE sidecars_up_to_date (id INTEGER PRIMARY KEY CHECK (id = 1));
        CREATE TRIGGER sidecar_source_added AFTER INSERT ON files BEGIN
            DELETE FROM sidecars_up_to_date WHERE id = 1;
        END;
        CREATE TRIGGER sidecar_source_removed AFTER DELETE ON files BEGIN
            DELETE FROM sidecars_up_to_date WHERE id = 1;
        END;
        CREATE TABLE location_names (
            name TEXT NOT NULL,
            place TEXT NOT NULL,
            is_prominent INTEGER NOT NULL,
            PRIMARY KEY (name, place)
        ) WITHOUT ROWID;
        CREATE TABLE location_changes (picture_id INTEGER PRIMARY KEY);
        CREATE TRIGGER picture_location_added AFTER INSERT ON pictures
        WHEN coalesce(new.latitude, new.sublocation, new.city, new.region, new.country) IS NOT NULL
        BEGIN
            INSERT INTO location_changes SELECT new.id
            WHERE new.id NOT IN (SELECT picture_id FROM location_changes);
        END;
        CREATE TRIGGER picture_location_changed
        AFTER UPDATE OF latitude, longitude, sublocation, city, region, country ON pictures BEGIN
            INSERT INTO location_changes SELECT new.id
            WHERE new.id NOT IN (SELECT picture_id FROM location_changes);
        END;
        CREATE TRIGGER picture_location_removed AFTER DELETE ON pictures
        WHEN old.location IS NOT NULL BEGIN
            INSERT INTO location_changes SELECT old.id
            WHERE old.id NOT IN (SELECT picture_id FROM location_changes);
        END;
        CREATE TRIGGER sidecar_location_added AFTER INSERT ON sidecars BEGIN
            INSERT INTO location_changes SELECT new.picture
            WHERE new.picture NOT IN (SELECT picture_id FROM location_changes);
        END;
        CREATE TRIGGER sidecar_location_removed AFTER DELETE ON sidecars BEGIN
            INSERT INTO location_changes SELECT old.picture
            WHERE old.picture NOT IN (SELECT picture_id FROM location_changes);
        END;
        INSERT INTO file_name_changes SELECT id FROM pictures WHERE taken IS NULL;
        UPDATE sidecars SET version = '';
        ALTER TABLE folders ADD COLUMN picture_files INTEGER NOT NULL DEFAULT 0;
        UPDATE folders SET picture_files = (SELECT count(picture) FROM files WHERE folder = id);
        CREATE INDEX skipped_files ON files (folder, name) WHERE problem IS NOT NULL;
        CREATE TRIGGER picture_file_added AFTER INSERT ON files WHEN new.picture IS NOT NULL BEGIN
            UPDATE folders SET picture_files = picture_files + 1 WHERE id = new.folder;
        END;
        CREATE TRIGGER picture_file_removed AFTER DELETE ON files WHEN old.picture IS NOT NULL BEGIN
            UPDATE folders SET picture_files = picture_files - 1 WHERE id = old.folder;
        END;
        CREATE TABLE column_blocks (
            space INTEGER NOT NULL REFERENCES spaces,
            block INTEGER NOT NULL,
            name TEXT NOT NULL,
            data BLOB NOT NULL,
            UNIQUE (space, block, name)
        );
        CREATE TRIGGER picture_columns_changed AFTER UPDATE ON pictures BEGIN
            DELETE FROM column_blocks WHERE (space, block) IN (
                SELECT space, slot / 1024 FROM encodings WHERE picture = new.id);
        END;
        CREATE TRIGGER sidecar_columns_added AFTER INSERT ON sidecars BEGIN
            DELETE FROM column_blocks WHERE (space, block) IN (
                SELECT space, slot / 1024 FROM encodings WHERE picture = new.picture);
        END;
        CREATE TRIGGER sidecar_columns_removed AFTER DELETE ON sidecars BEGIN
            DELETE FROM column_blocks WHERE (space, block) IN (
                SELECT space, slot / 1024 FROM encodings WHERE picture = old.picture);
        END;
        CREATE TRIGGER slot_reassigned AFTER UPDATE OF picture ON encodings BEGIN
            DELETE FROM column_blocks WHERE space = old.space AND block = old.slot / 1024;
        END;
        -- Format 7 folds and segments text that is not ASCII.
        INSERT OR IGNORE INTO text_changes
        SELECT rowid FROM texts WHERE length(body) < length(CAST(body AS BLOB));
    """,
}

FORMAT_VERSION = max(_MIGRATIONS)

_NULL_SIDECAR_COLUMNS = """NULL AS date_source, NULL AS iso, NULL AS people, NULL AS latitude,
    NULL AS longitude, NULL AS sublocation, NULL AS city, NULL AS region, NULL AS country"""
# A temporary view takes precedence over the table of the same name.
_COMPATIBILITY_VIEWS = {
    "pictures": f"""SELECT *, {_NULL_SIDECAR_COLUMNS}, NULL AS utc_offset, NULL AS format,
        NULL AS sharpness, NULL AS monochrome, NULL AS file_name_date, NULL AS location,
        NULL AS duration FROM main.pictures""",
    "sidecars": f"SELECT *, {_NULL_SIDECAR_COLUMNS} FROM main.sidecars",
    "change_log": "SELECT 0 AS sequence, NULL AS picture_id, value AS token FROM revision",
    "folders": """SELECT *, (SELECT count(picture) FROM files WHERE folder = id) AS picture_files
        FROM main.folders""",
    "column_blocks": "SELECT NULL AS space, NULL AS block, NULL AS name, NULL AS data WHERE 0",
    "outdated_pictures": "SELECT id AS picture FROM main.pictures",
    "companion_videos": "SELECT NULL AS folder, NULL AS name, NULL AS picture_name WHERE 0",
    "drafts": "SELECT NULL AS kind, NULL AS picture WHERE 0",
    "frames": "SELECT NULL AS picture, NULL AS video, NULL AS time WHERE 0",
    "people": "SELECT NULL AS name, NULL AS picture WHERE 0",
    "named_regions": """SELECT NULL AS picture, NULL AS source, NULL AS name, NULL AS x0,
        NULL AS y0, NULL AS x1, NULL AS y1 WHERE 0""",
    "unread_pictures": "SELECT id AS picture FROM main.pictures",
    "picture_texts": "SELECT 0 AS picture, '' AS text, '' AS boxes, 0 AS checksum WHERE 0",
    "text_vocabulary": "SELECT NULL AS word WHERE 0",
    "location_names": "SELECT NULL AS name, NULL AS place, NULL AS is_prominent WHERE 0",
    "location_changes": "SELECT NULL AS picture_id WHERE 0",
}


def create_compatibility_views(db: sqlite3.Connection) -> None:
    """Make the metadata that an unmigrated `db` lacks read as NULL, on this connection only."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'people'").fetchone():
        for name, query in _COMPATIBILITY_VIEWS.items():
            db.execute(f"CREATE TEMP VIEW {name} AS {query}")


def migrate_database(db: sqlite3.Connection, stored_format: int) -> None:
    """Upgrade `db` from `stored_format` to `FORMAT_VERSION` in one transaction."""
    versions = range(stored_format + 1, FORMAT_VERSION + 1)
    script = "".join(_MIGRATIONS[version] for version in versions)
    if script:
        db.executescript(f"BEGIN; {script} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
