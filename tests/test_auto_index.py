"""Recall, concurrency and the FAISS code layout of the default index."""

import copy
import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import compute_mean_recall, generate_clustered_vectors, run_python_code

from semblant.common.arrays import normalize_vectors
from semblant.index import build, load
from semblant.index.auto.codebook import QuantizedRows
from semblant.index.auto.scan import SegmentScanner
from semblant.index.auto.segment import build_segment, materialize_segment, merge_segments

VECTORS = generate_clustered_vectors(40_000)
QUERIES = generate_clustered_vectors(60, seed=1)


@pytest.fixture(scope="module")
def auto_index():
    return build("auto", VECTORS)


def measure_recall(index, vectors, queries, allowed=None, **options):
    """Return the mean recall@20. Queries run singly, because a batch would be searched exactly."""
    actual_ids = [index.search(query, allowed=allowed, **options)[1][0] for query in queries]
    _, expected_ids = build("exact", vectors).search(queries, allowed=allowed)
    return compute_mean_recall(actual_ids, expected_ids)


def test_recall_increases_with_effort(auto_index):
    assert measure_recall(auto_index, VECTORS, QUERIES, effort=0.05) < 0.9
    assert measure_recall(auto_index, VECTORS, QUERIES) >= 0.95


@pytest.mark.parametrize("allowed_fraction", [0.001, 0.01, 0.1, 0.5, 0.99])
@pytest.mark.parametrize("filter_type", ["random", "directional"])
def test_recall_with_a_filter(auto_index, allowed_fraction, filter_type):
    if filter_type == "directional":
        values = VECTORS[:, 9]
    else:
        values = np.random.default_rng(3).random(len(VECTORS))
    allowed = values <= np.quantile(values, allowed_fraction)
    assert measure_recall(auto_index, VECTORS, QUERIES, allowed) >= 0.95


def test_sample_queries_give_recall_for_out_of_distribution_queries():
    shifted_vectors = generate_clustered_vectors(560, center_seed=5)[:, ::-1] + 0.2
    sample_queries, queries = np.split(shifted_vectors, [500])
    index = build("auto", VECTORS, sample_queries)
    assert measure_recall(index, VECTORS, queries) >= 0.95


@pytest.mark.parametrize(
    "transform",
    [
        lambda vectors, rng: rng.normal(size=vectors.shape),
        lambda vectors, rng: vectors * rng.lognormal(size=(len(vectors), 1)),
        lambda vectors, rng: vectors * 1e12,
        lambda vectors, rng: vectors * 1e-12,
        lambda vectors, rng: vectors[np.argsort(vectors[:, 0])] + 3,
        lambda vectors, rng: vectors[:, :17],
    ],
    ids=["no structure", "uneven lengths", "huge", "tiny", "sorted and off center", "odd width"],
)
def test_tuning_reaches_the_target_recall_on_any_distribution(transform):
    vectors = transform(generate_clustered_vectors(30_060), np.random.default_rng(4))
    queries = vectors[::501]
    vectors = np.delete(vectors, slice(None, None, 501), axis=0)
    assert measure_recall(build("auto", vectors), vectors, queries) >= 0.95


def test_near_duplicates_with_indistinguishable_codes_are_ranked():
    near_duplicates = normalize_vectors(
        VECTORS[0] + np.random.default_rng(5).normal(0, 0.004, (630, 64)).astype("f4")
    )
    vectors = np.vstack([VECTORS, near_duplicates[30:]])
    assert measure_recall(build("auto", vectors), vectors, near_duplicates[:30]) >= 0.95


@pytest.mark.parametrize("removed_count", [0, 35_000])
@pytest.mark.parametrize("added_count", [200, 2000, 20_000])
def test_recall_after_distribution_drift(auto_index, added_count, removed_count):
    drifted_vectors = generate_clustered_vectors(added_count + 60, center_seed=7)[:, ::-1]
    queries, new_vectors = np.split(drifted_vectors, [60])
    auto_index = copy.copy(auto_index)
    auto_index.remove(range(removed_count))
    for batch in np.split(new_vectors, 4):
        auto_index.add(batch)
    vectors = np.vstack([VECTORS, new_vectors])
    allowed = np.arange(len(vectors)) >= removed_count
    assert measure_recall(auto_index, vectors, queries, allowed) >= 0.95


def test_recall_when_a_filter_excludes_the_neighborhood_of_the_query(auto_index):
    similarities = VECTORS @ VECTORS[0]
    queries = VECTORS[similarities > 0.6][:30]
    assert measure_recall(auto_index, VECTORS, queries, similarities < 0.4) >= 0.95
    assert measure_recall(auto_index, VECTORS, queries, similarities < 0) >= 0.95


def test_a_vector_with_a_large_norm_is_found():
    vectors = VECTORS.copy()
    vectors[5] *= 100
    index = build("auto", vectors)
    actual_ids = [index.search(query, 1)[1].item() for query in QUERIES]
    expected_ids = (QUERIES @ vectors.T).argmax(axis=1)
    assert np.mean(actual_ids == expected_ids) >= 0.95


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_can_search(auto_index, tmp_path):
    auto_index.save(tmp_path / "index")
    code = """
import multiprocessing, sys, numpy, semblant.index
def search(_):
    return index.search(numpy.ones((2, 64)))[1].tolist()
index = semblant.index.load(sys.argv[1])
expected = search(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(search, [0]).get(30) == expected)
"""
    assert run_python_code(code, tmp_path / "index") == "True\n"


def test_an_added_vector_is_searchable_immediately():
    index = build("auto", VECTORS[:30_000])
    for vector in generate_clustered_vectors(300, seed=6):
        new_ids = index.add(vector)
        _, ids = index.search(vector, 5)
        assert ids[0, :1].tolist() == new_ids.tolist()


def test_concurrent_searches_on_repeatedly_loaded_and_freed_indexes(auto_index, tmp_path):
    auto_index.save(tmp_path / "index")
    expected = [auto_index.search(query) for query in QUERIES]
    for _ in range(4):
        with ThreadPoolExecutor(4) as executor:
            actual = list(executor.map(load(tmp_path / "index").search, QUERIES))
        np.testing.assert_array_equal(actual, expected)
        gc.collect()


@pytest.mark.parametrize("code_size", [1, 3, 96])
def test_faiss_scores_match_the_packed_codes(code_size):
    """Segments use FAISS's internal layout, which no public FAISS function produces."""
    rng = np.random.default_rng(code_size)
    row_count = 900
    leaf_count = 6
    codes = rng.integers(256, size=(row_count, code_size), dtype=np.uint8)
    leaves = rng.choice([0, 1, 4], row_count).astype(np.uint16)
    separate_segments = []
    for start, end in ((0, 500), (500, 501), (501, row_count)):
        ids = np.arange(start, end)
        rows = QuantizedRows(leaves[ids], codes[ids], np.ones(len(ids)))
        segment = build_segment(start, end, ids, rows, leaf_count, outlier_threshold=2)
        separate_segments.append(materialize_segment(segment))
    merged_segment = materialize_segment(merge_segments(separate_segments, code_size))

    bit_weights = rng.normal(size=(1, 8 * code_size))
    centroid_scores = rng.normal(size=(1, leaf_count))
    signs = np.unpackbits(codes, axis=1, bitorder="little") * 2.0 - 1
    expected_scores = (bit_weights @ signs.T + centroid_scores[:, leaves])[0]
    is_allowed = np.arange(row_count) % 7 > 0
    for segments in (separate_segments, [merged_segment]):
        (ids,) = SegmentScanner(segments, 8 * code_size).scan_leaves(
            bit_weights.astype("f4"),
            np.arange(leaf_count)[None],
            centroid_scores.astype("f4"),
            is_allowed,
            row_count,
        )
        ids = ids[ids >= 0]
        assert sorted(ids) == np.flatnonzero(is_allowed).tolist()
        assert np.diff(expected_scores[ids]).max() < 0.1 * expected_scores.std()
