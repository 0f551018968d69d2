"""The clustering of faces, against plain implementations."""

import random

import numpy as np
import pytest
from fake_faces import (
    WEAK_FACE_SIDE,
    create_fake_embedding,
    find_person,
    get_person_stems,
    write_face_picture,
)
from scipy.cluster.hierarchy import fcluster, linkage

from benchmarks.faces import cluster_in_batches, generate_faces
from semblant import Box
from semblant.common.arrays import normalize_vectors
from semblant.faces import neighbours
from semblant.faces.clustering import update_clusters
from semblant.faces.database import open_face_writer, write_transaction
from semblant.faces.embeddings import EncodedFace
from semblant.faces.linkage import MIN_LINK_SIMILARITY
from semblant.faces.repository import FrameKey, replace_faces

BOX = Box(0, 0, 1, 1)


def to_sets(clusters):
    return set(map(frozenset, clusters))


@pytest.mark.parametrize("batch_size", [7, 300])
def test_any_order_gives_the_clusters_of_average_linkage(batch_size):
    faces, _ = generate_faces(300, seed=0)
    tree = linkage([face.embedding for face in faces], "average", "cosine")
    labels = fcluster(tree, 1 - MIN_LINK_SIMILARITY, "distance")
    expected = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
    pictures = {index: [face._replace(quality=1)] for index, face in enumerate(faces)}
    order = random.Random(batch_size).sample(list(pictures), len(pictures))

    assert to_sets(cluster_in_batches(pictures, order, batch_size)) == to_sets(expected)


def test_a_later_face_corrects_an_early_merge():
    angles = np.radians([0, 55, 75, 80])  # the first two are similar enough only on their own
    embeddings = np.pad(np.stack([np.cos(angles), np.sin(angles)], 1), ((0, 0), (0, 126)))
    pictures = {index: [EncodedFace(BOX, 1, row)] for index, row in enumerate(embeddings)}
    assert to_sets(cluster_in_batches(pictures, [0, 1], 1)) == to_sets([[0, 1]])

    assert to_sets(cluster_in_batches(pictures, [0, 1, 2, 3], 1)) == to_sets([[0], [1, 2, 3]])


@pytest.mark.parametrize("is_incremental", [False, True])
def test_the_frames_of_a_video_weigh_as_much_as_one_photograph(tmp_path, is_incremental):
    def create_face(degrees):
        radians = np.radians(degrees)
        return EncodedFace(BOX, 1, np.pad([np.cos(radians), np.sin(radians)], (0, 126)))

    # The last photograph resembles the others, but not the video.
    frames = [(FrameKey(100 + index, 100, index, b""), 40) for index in range(250)]
    photographs = [(FrameKey(index, index, None, b""), 0) for index in range(3)]
    last_photograph = FrameKey(3, 3, None, b""), -45
    with open_face_writer(tmp_path) as db:
        for batch in (frames + photographs, [last_photograph]):
            with write_transaction(db):
                for key, degrees in batch:
                    replace_faces(db, key, [create_face(degrees)])
            if is_incremental:
                update_clusters(db)
        update_clusters(db)

        assert db.execute("SELECT size FROM face_clusters").fetchall() == [(254,)]


def test_a_large_cluster_keeps_growing():
    pictures = {
        variant: [EncodedFace(BOX, 1, create_fake_embedding(1, variant))] for variant in range(500)
    }

    assert to_sets(cluster_in_batches(pictures, list(pictures), 50)) == to_sets([pictures])


def test_similar_people_in_the_same_pictures_stay_apart():
    def create_sibling(identity, variant):
        embedding = create_fake_embedding(identity, variant) + create_fake_embedding(9, 0) * 1.1
        return EncodedFace(BOX, 1, normalize_vectors(embedding[None])[0])

    separate = {index: [create_sibling(index % 2, index)] for index in range(6)}
    together = {index: [create_sibling(0, index), create_sibling(1, index)] for index in range(3)}

    assert len(cluster_in_batches(separate, list(separate), 6)) == 1
    assert len(cluster_in_batches(together, list(together), 3)) == 2


@pytest.mark.usefixtures("fake_faces")
def test_weak_faces_start_no_cluster_but_join_a_later_one(lib, tmp_path):
    album = tmp_path / "album"
    for stem in ("tiny1", "tiny2"):
        write_face_picture(album / f"{stem}.png", (1, 10, 10), side=WEAK_FACE_SIDE)
    write_face_picture(album / "other.png", (2, 10, 10), side=WEAK_FACE_SIDE)
    lib.index(album, faces=True)
    assert lib.list_people() == []

    write_face_picture(album / "large.png", (1, 10, 10))
    lib.index()

    assert get_person_stems(find_person(lib, "large")) == {"large", "tiny1", "tiny2"}
    assert len(lib.list_people()) == 1


def test_the_partitioned_search_finds_nearly_all_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "_PARTITION_SIZE", 50)
    monkeypatch.setattr(neighbours, "_EXACT_ROW_COUNT", 10)
    identities = np.arange(4000) // 2
    vectors = np.stack(
        [create_fake_embedding(*pair) for pair in zip(identities, range(4000), strict=True)]
    )

    rows, similarities = neighbours.find_neighbours(vectors, vectors, 3, 0.5)

    assert (rows[:, 0] == np.arange(4000)).all()
    assert np.mean(rows[:, 1] == np.arange(4000) ^ 1) > 0.9
    assert (rows[:, 2] == -1).all()
    assert similarities[:, 0] == pytest.approx(1, abs=1e-5)
