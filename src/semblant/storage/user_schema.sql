-- The schema of user.sqlite. Readers attach it to the catalogue, so no table may share a name with
-- one of schema.sql. A `digest` is that of a picture's content, so this file stays valid for a
-- catalogue that is restored or indexed anew. A `folded_name` is the name as conditions compare it.

CREATE TABLE user_state (revision INTEGER NOT NULL);  -- random, and changed by every commit
INSERT INTO user_state VALUES (random());

CREATE TABLE albums (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE
);

-- The rowid gives the order in which the pictures were added.
CREATE TABLE album_pictures (
    album INTEGER NOT NULL REFERENCES albums ON DELETE CASCADE,
    digest BLOB NOT NULL,
    UNIQUE (digest, album)
);
CREATE INDEX pictures_of_album ON album_pictures (album);

CREATE TABLE saved_searches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    options TEXT NOT NULL  -- JSON: the arguments of `Library.search` that are not pictures
);

CREATE TABLE saved_search_pictures (
    search INTEGER NOT NULL REFERENCES saved_searches ON DELETE CASCADE,
    argument TEXT NOT NULL,  -- like, relevant or irrelevant
    digest BLOB NOT NULL,
    content BLOB,  -- the file of an example that is not in the library
    UNIQUE (search, argument, digest)
);

-- The user's statement that a picture has a concept, or has neither it nor any descendant.
CREATE TABLE tag_corrections (
    digest BLOB NOT NULL,
    concept TEXT NOT NULL,
    is_present INTEGER NOT NULL,
    label TEXT NOT NULL,
    is_user_concept INTEGER NOT NULL,  -- `label` and `parent` define it, as in `own_concepts`
    parent TEXT,
    PRIMARY KEY (digest, concept)
) WITHOUT ROWID;

-- The custom concepts that changed while another process held the catalogue's writer lock. They
-- override `lessons` and its predictions, until a writer moves them there.
CREATE TABLE pending_lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,  -- JSON: the columns that identify a row of `spaces`
    concept TEXT NOT NULL,
    label TEXT,  -- NULL if the concept was deleted. This and the next four are as in `lessons`
    parent TEXT,
    adds INTEGER,
    text BLOB,
    examples BLOB,
    predictions BLOB NOT NULL,  -- PENDING_PREDICTION_DTYPE records of pending_concepts.py
    UNIQUE (space, concept)
);
