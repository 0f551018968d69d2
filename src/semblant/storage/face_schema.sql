-- The schema of faces.sqlite. Readers attach it to the catalogue, so no table may share a name with
-- one of schema.sql. Each column `picture` is an id of the catalogue's `pictures`.

CREATE TABLE face_state (
    revision INTEGER NOT NULL,  -- random, and changed by every commit
    is_enabled INTEGER NOT NULL,
    version TEXT NOT NULL       -- of the models that computed the stored embeddings
);
INSERT INTO face_state VALUES (random(), 0, '');

-- The pictures and frames that the models of face_state.version have analyzed.
CREATE TABLE face_scans (
    picture INTEGER PRIMARY KEY,
    digest BLOB NOT NULL  -- lets `check` detect a catalogue that was restored without this file
);

-- A person is one or more clusters, and has the id, name and visibility of the root cluster.
CREATE TABLE face_clusters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER,  -- the root: by merged_into if is_pinned, and otherwise by region_name
    region_name TEXT,  -- the most frequent among its faces

    -- The user's decisions. Clustering never deletes a pinned cluster, nor merges two.
    is_pinned INTEGER NOT NULL DEFAULT 0,
    name TEXT,  -- overrides region_name. An empty one means that the user removed the name
    name_source INTEGER,  -- the merged cluster that the name was copied from
    merged_into INTEGER,
    is_hidden INTEGER NOT NULL DEFAULT 0,

    is_stale INTEGER NOT NULL DEFAULT 1,  -- region_name, size and mean must be computed again
    size INTEGER NOT NULL DEFAULT 0,  -- the number of faces in the mean
    built_size INTEGER NOT NULL DEFAULT 0,  -- its size when it was last built from single faces
    mean BLOB  -- of the embeddings of its faces of high quality, in float16
);
CREATE INDEX clusters_of_person ON face_clusters (person);
CREATE INDEX stale_clusters ON face_clusters (id) WHERE is_stale;
CREATE INDEX pinned_clusters ON face_clusters (id) WHERE is_pinned;
CREATE INDEX named_clusters ON face_clusters (id) WHERE coalesce(name, region_name) IS NOT NULL;

CREATE TABLE faces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    picture INTEGER NOT NULL,
    frame INTEGER NOT NULL,  -- in a video, the id of the frame in `pictures`; otherwise `picture`
    time REAL,  -- in a video, in seconds
    x0 INTEGER NOT NULL,  -- the box, in pixels of the upright picture
    y0 INTEGER NOT NULL,
    x1 INTEGER NOT NULL,
    y1 INTEGER NOT NULL,
    quality REAL NOT NULL,  -- from 0 to 1
    cluster INTEGER REFERENCES face_clusters,
    is_pending INTEGER NOT NULL DEFAULT 1,  -- it is new or changed since the last clustering
    is_pinned INTEGER NOT NULL DEFAULT 0,  -- a decision keeps it in its cluster
    is_assigned INTEGER NOT NULL DEFAULT 0,  -- that decision was about this face alone
    region_name TEXT,  -- from the catalogue's named_regions
    embedding BLOB  -- a unit vector in float16. NULL if it is unusable, or was of an older version
);
CREATE INDEX faces_of_picture ON faces (picture);
CREATE INDEX faces_of_frame ON faces (frame);
CREATE INDEX faces_of_cluster ON faces (cluster, picture, quality);
CREATE INDEX pending_faces ON faces (id) WHERE is_pending;
CREATE INDEX assigned_faces ON faces (id) WHERE is_assigned;

-- The user removed `face` from the person that `cluster` belongs to.
CREATE TABLE face_rejections (
    face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
    cluster INTEGER NOT NULL REFERENCES face_clusters ON DELETE CASCADE,
    PRIMARY KEY (face, cluster)
) WITHOUT ROWID;
CREATE INDEX rejections_of_cluster ON face_rejections (cluster);

CREATE TRIGGER face_removed AFTER DELETE ON faces BEGIN
    UPDATE face_clusters SET is_stale = 1, mean = NULL WHERE id = old.cluster AND NOT is_stale;
END;
CREATE TRIGGER face_changed AFTER UPDATE OF cluster, region_name, embedding ON faces BEGIN
    UPDATE face_clusters SET is_stale = 1, mean = NULL
    WHERE id IN (old.cluster, new.cluster) AND NOT is_stale;
END;
