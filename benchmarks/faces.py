"""Measure the accuracy of face clustering on labelled pictures, and its time on synthetic faces."""

import itertools
import random
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.harness import Setup, measure_call
from semblant import Box, Library
from semblant.common.arrays import Floats, Ids, normalize_vectors
from semblant.common.batching import iterate_batches
from semblant.faces.clustering import update_clusters
from semblant.faces.database import open_face_writer, write_transaction
from semblant.faces.embeddings import EMBEDDING_SIZE, EncodedFace, unpack_embeddings
from semblant.faces.repository import FrameKey, replace_faces

_ORDER_COUNT = 3
_BATCH_SIZES = (1, 20, 200)
_FACE_COUNTS = (10_000, 100_000)
_ADDED_FACE_COUNT = 10
_STRANGER_SHARE = 0.55
_FACES_PER_ACQUAINTANCE = 45
_WEAK_SHARE = 0.2
# With these, the cosines of one person and of two people are distributed like those of SFace.
_NOISE_RANGE = (0.55, 0.95)
_COMMON_COMPONENT = 0.4


def benchmark_accuracy(setup: Setup) -> None:
    """Print the pair precision and recall of `list_people`, and of other orders of adding."""
    library = Library(setup.libraries / "faces")
    library.index(setup.data / "faces", objects=False, text=False, faces=True)
    paths, _ = library.vectors()
    people = library.list_people()
    labels = {
        picture_id: int(path.parent.name)
        for person in people
        for picture_id, path in zip(person.picture_ids, person.paths, strict=True)
    }
    # A picture in which nobody was recognized still counts for the recall.
    listed_paths = {path for person in people for path in person.paths}
    for index, path in enumerate(set(paths) - listed_paths, 1):
        labels[-index] = int(path.parent.name)
    print("\nPairs of pictures in one cluster: precision and recall")
    _print_scores("index", [[person.picture_ids for person in people]], labels)
    faces_by_picture = read_stored_faces(library.path)
    for batch_size in _BATCH_SIZES:
        orders = [
            random.Random(seed).sample(list(faces_by_picture), len(faces_by_picture))
            for seed in range(_ORDER_COUNT)
        ]
        results = [cluster_in_batches(faces_by_picture, order, batch_size) for order in orders]
        _print_scores(f"batches of {batch_size}, worst of {_ORDER_COUNT} orders", results, labels)


def benchmark_clustering_time(setup: Setup) -> None:
    """Print the time to cluster each number of synthetic faces, and then to add a few."""
    print("\nClustering synthetic faces: median seconds, including the database's writes")
    first_median = 0.0
    for face_count in setup.library_sizes or _FACE_COUNTS:
        rounds = [_measure_clustering(face_count, seed) for seed in range(setup.round_count)]
        seconds, added_seconds, precision, recall = np.median(rounds, axis=0)
        first_median = first_median or seconds
        print(
            f"  {face_count:>9,} faces {seconds:7.2f} s {seconds / first_median:5.1f}x, "
            f"{_ADDED_FACE_COUNT} more {added_seconds:5.2f} s, "
            f"precision {precision:.3f}, recall {recall:.3f}",
            flush=True,
        )


def read_stored_faces(library_path: Path) -> dict[int, list[EncodedFace]]:
    """Return the faces that have an embedding, by picture id."""
    faces_by_picture = defaultdict(list)
    query = "SELECT picture, quality, embedding, x0, y0, x1, y1 FROM faces WHERE embedding NOTNULL"
    with closing(sqlite3.connect(library_path / "faces.sqlite")) as db:
        for picture_id, quality, blob, *edges in db.execute(query):
            face = EncodedFace(Box(*edges), quality, unpack_embeddings([blob])[0])
            faces_by_picture[picture_id].append(face)
    return faces_by_picture


def cluster_in_batches(
    faces_by_picture: Mapping[int, Sequence[EncodedFace]], order: Sequence[int], batch_size: int
) -> list[list[int]]:
    """Add the pictures to an empty face database in `order`, and return each cluster's pictures."""
    with tempfile.TemporaryDirectory() as directory, open_face_writer(Path(directory)) as db:
        db.execute("PRAGMA synchronous = OFF")
        for batch in iterate_batches(order, batch_size):
            _store_faces(db, ((picture_id, faces_by_picture[picture_id]) for picture_id in batch))
            update_clusters(db)
        pictures_by_cluster = defaultdict(list)
        query = "SELECT cluster, picture FROM faces WHERE cluster NOTNULL"
        for cluster_id, picture_id in db.execute(query):
            pictures_by_cluster[cluster_id].append(picture_id)
    return list(pictures_by_cluster.values())


def generate_faces(face_count: int, seed: int) -> tuple[list[EncodedFace], Ids]:
    """Return faces and their identities: strangers seen once, and others by Zipf's law."""
    generator = np.random.default_rng(seed)
    weights = 1 / np.arange(1, face_count // _FACES_PER_ACQUAINTANCE + 2)
    identities = generator.choice(len(weights), face_count, p=weights / weights.sum())
    is_stranger = generator.random(face_count) < _STRANGER_SHARE
    identities[is_stranger] = len(weights) + np.arange(is_stranger.sum())

    def draw_directions(count: int) -> Floats:
        return normalize_vectors(generator.standard_normal((count, EMBEDDING_SIZE), np.float32))

    centers = draw_directions(identities.max() + 1) + _COMMON_COMPONENT * draw_directions(1)
    noise = generator.uniform(*_NOISE_RANGE, (face_count, 1)) * draw_directions(face_count)
    embeddings = normalize_vectors(normalize_vectors(centers)[identities] + noise)
    qualities = np.where(generator.random(face_count) < _WEAK_SHARE, 0.3, 0.8).tolist()
    box = Box(0, 0, 1, 1)
    return [EncodedFace(box, *pair) for pair in zip(qualities, embeddings, strict=True)], identities


def score_pairs(
    clusters: Iterable[Collection[int]], labels: Mapping[int, int]
) -> tuple[float, float]:
    """Return the precision and recall of the pairs of pictures in `labels` that share a cluster."""
    found_pairs = {
        pair
        for cluster in clusters
        for pair in itertools.combinations(sorted(labels.keys() & set(cluster)), 2)
    }
    correct_count = sum(labels[first] == labels[second] for first, second in found_pairs)
    return correct_count / len(found_pairs), correct_count / _count_pairs(list(labels.values()))


def _count_pairs(keys: Sequence[int] | Ids) -> int:
    """Count the pairs of equal `keys`."""
    _, counts = np.unique(keys, return_counts=True)
    return int((counts * (counts - 1) // 2).sum())


def _print_scores(
    title: str, results: Sequence[Sequence[Collection[int]]], labels: Mapping[int, int]
) -> None:
    """Print the lowest precision and recall of `results`, for each split of `labels`."""
    cells = []
    for split, parities in (("tuning", {0}), ("held out", {1}), ("all", {0, 1})):
        split_labels = {key: label for key, label in labels.items() if label % 2 in parities}
        precision, recall = np.min([score_pairs(each, split_labels) for each in results], axis=0)
        cells.append(f"{split} {precision:.3f} {recall:.3f}")
    print(f"  {title:36}{',  '.join(cells)}", flush=True)


def _store_faces(
    db: sqlite3.Connection, pictures: Iterable[tuple[int, Sequence[EncodedFace]]]
) -> None:
    with write_transaction(db):
        for picture_id, faces in pictures:
            replace_faces(db, FrameKey(picture_id, picture_id, None, b""), faces)


def _measure_clustering(face_count: int, seed: int) -> tuple[float, float, float, float]:
    """Return the seconds for `face_count` faces and for a few more, the precision and recall."""
    faces, identities = generate_faces(face_count + _ADDED_FACE_COUNT, seed)
    pictures = [(picture_id, [face]) for picture_id, face in enumerate(faces)]
    with tempfile.TemporaryDirectory() as directory, open_face_writer(Path(directory)) as db:
        _store_faces(db, pictures[:face_count])
        seconds = measure_call(update_clusters, db).seconds
        _store_faces(db, pictures[face_count:])
        added_seconds = measure_call(update_clusters, db).seconds
        query = "SELECT coalesce(cluster, -id) FROM faces ORDER BY picture"
        clusters = np.array([cluster_id for (cluster_id,) in db.execute(query)])
    correct_count = _count_pairs(clusters * (identities.max() + 1) + identities)
    precision = correct_count / _count_pairs(clusters)
    return seconds, added_seconds, precision, correct_count / _count_pairs(identities)
