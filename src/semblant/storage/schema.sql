-- Paths and names are raw file system bytes, which need not be valid text.
-- Table and column names are part of the library format, so some differ from those in Python.

-- The directories that the user indexed, and the mount points inside them. Each can go offline.
CREATE TABLE roots (
    path BLOB PRIMARY KEY,
    unfinished INTEGER NOT NULL DEFAULT 0  -- its indexing is in progress, or was interrupted
) WITHOUT ROWID;

-- The volume and inode of each root and followed link, when a scan last found files below it.
CREATE TABLE directory_identities (path BLOB PRIMARY KEY, identity TEXT NOT NULL);

-- Patterns of the paths that a scan excludes below a root.
CREATE TABLE exclusions (
    root BLOB NOT NULL REFERENCES roots ON DELETE CASCADE,
    pattern BLOB NOT NULL,
    PRIMARY KEY (root, pattern)
) WITHOUT ROWID;

CREATE TABLE folders (
    id INTEGER PRIMARY KEY,
    path BLOB NOT NULL UNIQUE,
    offline INTEGER NOT NULL DEFAULT 0,
    listing BLOB,  -- a digest of its files' names and signatures, while all of them are indexed
    picture_files INTEGER NOT NULL DEFAULT 0
);

-- One row for each distinct content. All data about a picture references this id.
-- The row outlives its files until `forget`, so that a restored file is not encoded again.
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest BLOB NOT NULL UNIQUE,  -- SHA-256 of the whole file
    width INTEGER NOT NULL,       -- in pixels, after applying the orientation
    height INTEGER NOT NULL,
    taken TEXT,                   -- ISO 8601, in local time, at the precision of the source
    camera TEXT,
    lens TEXT,
    rating INTEGER,
    colour TEXT,
    title TEXT,
    caption TEXT,
    keywords TEXT,
    files INTEGER NOT NULL DEFAULT 0,
    date_source TEXT,
    iso INTEGER,
    people TEXT,
    latitude REAL,
    longitude REAL,
    sublocation TEXT,
    city TEXT,
    region TEXT,
    country TEXT,
    utc_offset INTEGER,
    format TEXT,
    sharpness REAL,
    monochrome INTEGER,
    file_name_date TEXT,          -- derived from the names of its files, if taken is NULL
    location TEXT,                -- derived from the position and the written place names
    duration REAL                 -- in seconds, of a video
);
CREATE INDEX pictures_with_text ON pictures (id) WHERE coalesce(title, caption, keywords) IS NOT NULL;
CREATE INDEX pictures_without_files ON pictures (id) WHERE files = 0;
CREATE INDEX unmeasured_pictures ON pictures (id) WHERE sharpness IS NULL;
CREATE INDEX pictures_with_people ON pictures (id) WHERE people IS NOT NULL;

-- The sampled frames of videos. A video's own picture is its first frame. Each further frame is a
-- picture without files, whose digest is the video's followed by the time.
CREATE TABLE frames (
    picture INTEGER PRIMARY KEY REFERENCES pictures,
    video INTEGER NOT NULL REFERENCES pictures,
    time REAL NOT NULL  -- in seconds
);
CREATE INDEX frames_of_video ON frames (video);

-- Tiny thumbnails, which confirm near-duplicates.
CREATE TABLE sketches (
    picture INTEGER PRIMARY KEY REFERENCES pictures,
    sketch BLOB NOT NULL
);

-- Every scanned file, so that an unchanged one is never opened again.
-- If picture and problem are both NULL, it is another type, such as a sidecar or a companion RAW.
CREATE TABLE files (
    folder INTEGER NOT NULL REFERENCES folders ON DELETE CASCADE,
    name BLOB NOT NULL,
    size INTEGER NOT NULL,
    modified INTEGER NOT NULL,  -- nanoseconds
    changed INTEGER NOT NULL,
    picture INTEGER REFERENCES pictures,
    problem TEXT,
    decoder INTEGER NOT NULL,   -- the decoder version; a different one retries non-pictures
    PRIMARY KEY (folder, name)
) WITHOUT ROWID;
CREATE INDEX files_of_picture ON files (picture) WHERE picture IS NOT NULL;
CREATE INDEX other_files ON files (folder, name) WHERE picture IS NULL;
CREATE INDEX skipped_files ON files (folder, name) WHERE problem IS NOT NULL;

CREATE TRIGGER picture_file_added AFTER INSERT ON files WHEN new.picture IS NOT NULL BEGIN
    UPDATE folders SET picture_files = picture_files + 1 WHERE id = new.folder;
END;
CREATE TRIGGER picture_file_removed AFTER DELETE ON files WHEN old.picture IS NOT NULL BEGIN
    UPDATE folders SET picture_files = picture_files - 1 WHERE id = old.folder;
END;

-- The videos of Live Photos, and the picture files that they belong to.
CREATE TABLE companion_videos (
    folder INTEGER NOT NULL,
    name BLOB NOT NULL,
    picture_name BLOB NOT NULL,
    PRIMARY KEY (folder, picture_name, name),
    FOREIGN KEY (folder, name) REFERENCES files ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX companion_videos_by_name ON companion_videos (folder, name);

CREATE TRIGGER file_added AFTER INSERT ON files BEGIN
    UPDATE pictures SET files = files + 1 WHERE id = new.picture;
    UPDATE folders SET listing = NULL WHERE id = new.folder AND listing IS NOT NULL;
    UPDATE revision SET value = random();
END;
CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
    UPDATE pictures SET files = files - 1 WHERE id = old.picture;
    UPDATE folders SET listing = NULL WHERE id = old.folder AND listing IS NOT NULL;
    UPDATE revision SET value = random();
END;
CREATE TRIGGER folder_moved_away AFTER UPDATE OF offline ON folders BEGIN
    UPDATE revision SET value = random();
END;

-- One embedding space per encoder. The first `slots` records of its two vector files are valid.
CREATE TABLE spaces (
    id INTEGER PRIMARY KEY,
    model TEXT NOT NULL,
    revision TEXT NOT NULL,
    preprocessing TEXT NOT NULL,
    dimensions INTEGER NOT NULL,
    regions INTEGER NOT NULL,
    slots INTEGER NOT NULL DEFAULT 0,
    UNIQUE (model, revision, preprocessing, dimensions, regions)
);

CREATE TABLE encodings (
    space INTEGER NOT NULL REFERENCES spaces,
    picture INTEGER NOT NULL REFERENCES pictures,
    slot INTEGER NOT NULL,
    checksum INTEGER,  -- CRC-32 of its two records. NULL for an erased slot: see erasure.py
    PRIMARY KEY (picture, space),
    UNIQUE (space, slot)
) WITHOUT ROWID;

-- The shapes of the encoder's regions: the region of each cell of a uniform grid, row by row.
CREATE TABLE layouts (
    space INTEGER NOT NULL REFERENCES spaces,
    slot INTEGER NOT NULL,
    columns INTEGER NOT NULL,
    cells BLOB NOT NULL,  -- uint8
    UNIQUE (space, slot)
);

CREATE TABLE detectors (
    id INTEGER PRIMARY KEY,
    model TEXT NOT NULL,
    revision TEXT NOT NULL,
    UNIQUE (model, revision)
);

CREATE TABLE detections (
    detector INTEGER NOT NULL REFERENCES detectors,
    picture INTEGER NOT NULL REFERENCES pictures,
    found BLOB NOT NULL,  -- rows of a uint16 class, a float16 score, and a box of 4 uint16
    masks BLOB,           -- optional: a square bitmap for each row, compressed with zlib
    mask_side INTEGER,
    UNIQUE (picture, detector)
);

-- The approximate results of `index --fast`. The kind is a DraftKind of drafts.py.
CREATE TABLE drafts (
    kind TEXT NOT NULL,
    picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
    PRIMARY KEY (picture, kind)
) WITHOUT ROWID;

-- The version of each registered analyzer that last analyzed a picture.
CREATE TABLE analyses (
    picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
    analyzer TEXT NOT NULL,
    version TEXT NOT NULL,  -- with those of its dependencies
    checksum INTEGER NOT NULL,  -- CRC-32 of its items
    PRIMARY KEY (picture, analyzer)
) WITHOUT ROWID;

-- What an analyzer found: any number of items for each picture, or for each frame of a video.
CREATE TABLE analysis_items (
    picture INTEGER NOT NULL,
    analyzer TEXT NOT NULL,
    position INTEGER NOT NULL,
    time REAL,             -- of a video frame, in seconds
    box TEXT,              -- JSON: left, top, right and bottom, in pixels
    fields TEXT NOT NULL,  -- JSON: the value of each field
    data BLOB,
    UNIQUE (picture, analyzer, position),
    FOREIGN KEY (picture, analyzer) REFERENCES analyses ON DELETE CASCADE
);

-- Custom concepts. `text` is the label's embedding and `examples` those of the examples, in
-- float32. `adds` is CustomConcept.extends_parent.
CREATE TABLE lessons (
    space INTEGER NOT NULL REFERENCES spaces,
    concept TEXT NOT NULL,
    label TEXT NOT NULL,
    parent TEXT,
    adds INTEGER NOT NULL,
    text BLOB,
    examples BLOB NOT NULL,
    UNIQUE (space, concept)
);

-- Metadata from a picture's XMP and JSON sidecars. A value that is not NULL overrides the embedded one.
CREATE TABLE sidecars (
    picture INTEGER PRIMARY KEY REFERENCES pictures,
    version TEXT NOT NULL,  -- changes with the sidecars' paths and signatures
    taken TEXT,
    camera TEXT,
    lens TEXT,
    rating INTEGER,
    title TEXT,
    caption TEXT,
    keywords TEXT,
    date_source TEXT,
    iso INTEGER,
    people TEXT,
    latitude REAL,
    longitude REAL,
    sublocation TEXT,
    city TEXT,
    region TEXT,
    country TEXT
);

-- Each picture's effective keywords and people, and the concepts that were derived from them.
CREATE TABLE keyworded (
    picture INTEGER PRIMARY KEY REFERENCES pictures,
    keywords TEXT NOT NULL
);
CREATE TABLE keywords (
    concept TEXT NOT NULL,
    picture INTEGER NOT NULL REFERENCES keyworded ON DELETE CASCADE,
    PRIMARY KEY (concept, picture)
) WITHOUT ROWID;
CREATE INDEX keywords_of_picture ON keywords (picture);

-- The keywords that name a person, pet or place, as JSON. The source is embedded or sidecar.
CREATE TABLE proper_names (
    picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
    source TEXT NOT NULL,
    names TEXT NOT NULL,
    PRIMARY KEY (picture, source)
) WITHOUT ROWID;

-- Pictures whose files an older release may have misread, until `index` has read them again.
CREATE TABLE outdated_pictures (
    picture INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE
);

-- User concepts: labels and keywords that the vocabulary lacks. A WordNet concept has its parents
-- in WordNet.
CREATE TABLE own_concepts (
    name TEXT PRIMARY KEY,
    label TEXT NOT NULL,
    parent TEXT
) WITHOUT ROWID;

CREATE TABLE imports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,     -- labels or metadata
    source BLOB NOT NULL,
    details TEXT NOT NULL,  -- JSON: the classes, or the data type of each field
    max_picture_id INTEGER NOT NULL DEFAULT 0,  -- of the library, at the time of the import
    UNIQUE (kind, source)
);

-- A label file's entry for a picture. `things` is its annotations: see labels.py for the layouts.
CREATE TABLE labelled (
    import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    entry INTEGER NOT NULL,
    picture INTEGER NOT NULL,
    things BLOB NOT NULL,
    details TEXT NOT NULL  -- JSON
);
CREATE INDEX labelled_pictures ON labelled (picture, import DESC, entry);
CREATE TABLE label_postings (
    import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    concept TEXT NOT NULL,
    entries BLOB NOT NULL,
    UNIQUE (import, concept)
);

CREATE TABLE field_values (
    field TEXT NOT NULL,
    picture INTEGER NOT NULL,
    import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    value,  -- a date is ISO 8601, at the precision of the source
    PRIMARY KEY (field, picture, import)
) WITHOUT ROWID;
CREATE INDEX values_of_picture ON field_values (picture);

-- The picture ids of files whose content changed, until their imported data is transferred.
CREATE TABLE edits (
    old INTEGER NOT NULL,
    new INTEGER NOT NULL,
    relation TEXT NOT NULL DEFAULT 'previous'  -- see history.py
);

-- Where each deleted, excluded or overwritten picture was. A later row has a higher rowid.
CREATE TABLE former_files (
    directory BLOB NOT NULL,
    name BLOB NOT NULL,
    picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE,
    is_earlier_version INTEGER NOT NULL,  -- of the file that is at this path now
    UNIQUE (directory, name, picture)
);
CREATE INDEX former_files_of_picture ON former_files (picture);

-- The SHA-256 of each path given to a `forget` whose data may remain in the library's files.
CREATE TABLE pending_erasures (path_digest BLOB PRIMARY KEY);

-- The pictures that the text pass has yet to read or to pass over.
CREATE TABLE unread_pictures (picture INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE);
CREATE TRIGGER unread_picture_added AFTER INSERT ON pictures BEGIN
    INSERT INTO unread_pictures VALUES (new.id);
END;

-- What the text pass read. `text` has a line for each of `boxes`, and is empty without any.
CREATE TABLE picture_texts (
    picture INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE,
    text TEXT NOT NULL,
    boxes TEXT NOT NULL,
    checksum INTEGER NOT NULL
);

-- The folded words of each text that is not empty. The rowid is the picture id.
CREATE VIRTUAL TABLE picture_words USING fts5(words, tokenize = 'ascii', columnsize = 0);
CREATE TRIGGER picture_words_removed AFTER DELETE ON picture_texts BEGIN
    DELETE FROM picture_words WHERE rowid = old.picture;
END;

-- The distinct words of `picture_words`, and an index of their substrings.
CREATE TABLE text_vocabulary (id INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE);
CREATE VIRTUAL TABLE text_trigrams USING fts5(
    word, content = text_vocabulary, content_rowid = id, tokenize = 'trigram', columnsize = 0
);
CREATE TRIGGER text_word_added AFTER INSERT ON text_vocabulary BEGIN
    INSERT INTO text_trigrams (rowid, word) VALUES (new.id, new.word);
END;

-- The full-text index of titles, captions, keywords and field values. The rowid is the picture id.
CREATE VIRTUAL TABLE texts USING fts5(body, tokenize = 'porter unicode61 remove_diacritics 2');

-- The change log of `texts`: the pictures whose text may have changed since it was last updated.
-- Rows of `sidecars` and `field_values` get new text only by being deleted and inserted again.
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

-- The people in each picture: those that its metadata tags, and its keywords that name a person.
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

-- The faces that a picture's metadata names. The source is embedded or sidecar, and the box is in
-- fractions of the upright picture. Detected faces are in another database: see face_schema.sql.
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

-- The change log of `named_regions`, which the face pass consumes.
CREATE TABLE region_changes (picture_id INTEGER PRIMARY KEY);
CREATE TRIGGER named_region_added AFTER INSERT ON named_regions BEGIN
    INSERT INTO region_changes SELECT new.picture
    WHERE new.picture NOT IN (SELECT picture_id FROM region_changes);
END;
CREATE TRIGGER named_region_removed AFTER DELETE ON named_regions BEGIN
    INSERT INTO region_changes SELECT old.picture
    WHERE old.picture NOT IN (SELECT picture_id FROM region_changes);
END;

-- The change log of `pictures.file_name_date`: the undated pictures that gained or lost a file.
CREATE TABLE file_name_changes (picture_id INTEGER PRIMARY KEY);
CREATE TRIGGER file_names_changed AFTER UPDATE OF files ON pictures
WHEN new.taken IS NULL BEGIN
    INSERT INTO file_name_changes SELECT new.id
    WHERE new.id NOT IN (SELECT picture_id FROM file_name_changes);
END;

-- Has its one row while `sidecars` is known to agree with `files`, so that a rescan can skip it.
CREATE TABLE sidecars_up_to_date (id INTEGER PRIMARY KEY CHECK (id = 1));
CREATE TRIGGER sidecar_source_added AFTER INSERT ON files BEGIN
    DELETE FROM sidecars_up_to_date WHERE id = 1;
END;
CREATE TRIGGER sidecar_source_removed AFTER DELETE ON files BEGIN
    DELETE FROM sidecars_up_to_date WHERE id = 1;
END;

-- Each folded name, in any language, of the places that `pictures.location` mentions.
CREATE TABLE location_names (
    name TEXT NOT NULL,
    place TEXT NOT NULL,
    is_prominent INTEGER NOT NULL,
    PRIMARY KEY (name, place)
) WITHOUT ROWID;

-- The change log of `pictures.location`.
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

-- Copies of fields and file names, for 1,024 slots each: see column_blocks.py. A change to `files`
-- also updates `pictures`.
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

-- The files of a space's vector index, which is derived from its vectors.
CREATE TABLE index_files (
    space INTEGER NOT NULL REFERENCES spaces,
    place INTEGER NOT NULL,  -- 0 is the codebook, and the segments follow in order
    name TEXT NOT NULL,
    PRIMARY KEY (space, place)
) WITHOUT ROWID;

-- A tagger is a pair of encoder and detector. The tables below are derived for each tagger from
-- embeddings, detections and custom concepts.
CREATE TABLE taggers (
    id INTEGER PRIMARY KEY,
    space INTEGER NOT NULL REFERENCES spaces,
    detector INTEGER NOT NULL REFERENCES detectors,
    version TEXT NOT NULL DEFAULT '',  -- of the vocabulary and its calibration
    done INTEGER NOT NULL DEFAULT 0,   -- the slots below this one are tagged by that version
    UNIQUE (space, detector)
);

-- The tagging state of each slot, in blocks of 16,384 slots.
CREATE TABLE taggings (
    tagger INTEGER NOT NULL,
    block INTEGER NOT NULL,
    states BLOB NOT NULL,  -- by slot: a TAGGING_STATE_DTYPE record of predictions.py
    UNIQUE (tagger, block)
);

CREATE TABLE concepts (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

-- Predictions, as zlib-compressed rows: a uint32 concept, a uint16 confidence in thousandths, a
-- byte for the source (0 detected, 1 inferred, 2 taught), and a box of 4 uint32 in pixels.
CREATE TABLE findings (
    tagger INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    found BLOB NOT NULL,
    UNIQUE (tagger, slot)
);

-- The inverted index of predictions. An entry is a uint32 slot, the maximum confidence and a uint16
-- object count. An entry that reaches the presence threshold also has an extent: twice the minimum
-- and maximum box center, in uint32.
CREATE TABLE postings (
    tagger INTEGER NOT NULL,
    concept INTEGER NOT NULL,
    block INTEGER NOT NULL,
    entries BLOB NOT NULL,
    extents BLOB NOT NULL,
    UNIQUE (tagger, concept, block)
);

-- The features that the papers' methods compute from a picture's pixels, regions and objects.
CREATE TABLE descriptors (
    tagger INTEGER NOT NULL,
    name TEXT NOT NULL,     -- with its version
    slot INTEGER NOT NULL,
    numbers BLOB NOT NULL,  -- float32
    UNIQUE (tagger, name, slot)
);

-- The file that contains a method's fitted state. An empty name means that it must be refitted.
CREATE TABLE method_files (
    tagger INTEGER NOT NULL,
    method TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (tagger, method)
) WITHOUT ROWID;

-- The latest changes to any data that affects the RDF: see change_log.py.
CREATE TABLE change_log (
    sequence INTEGER PRIMARY KEY,
    picture_id INTEGER,
    token INTEGER DEFAULT (random())
);
INSERT INTO change_log DEFAULT VALUES;

-- Changes with any data that affects search results or the RDF.
-- It is random, so that a restored backup cannot repeat a revision.
CREATE TABLE revision (
    value INTEGER NOT NULL,
    texts INTEGER  -- read only by the migration: in format 6, the revision that `texts` was up to
);
INSERT INTO revision VALUES (random(), NULL);
