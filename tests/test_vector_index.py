"""The `VectorIndex` contract, for every kind of index."""

import copy
import pickle

import numpy as np
import pytest
from support import compute_mean_recall, generate_clustered_vectors

from semblant import InputError
from semblant.common.array_file import map_arrays, write_arrays
from semblant.index import KINDS, build, load

FAST_OPTIONS = {"ksh": {"bits": 24, "anchors": 60, "sample_size": 300}}
QUERIES = generate_clustered_vectors(30, seed=1)

pytestmark = pytest.mark.parametrize("kind", KINDS)


def get_vector_count(kind):
    """Return a count at which `kind` does not fall back to an exact search."""
    return 30_000 if kind == "auto" else 1500


def build_index(kind, vectors):
    return build(kind, vectors, **FAST_OPTIONS.get(kind, {}))


@pytest.fixture(scope="module")
def index_cache():
    return {}


@pytest.fixture
def index_and_vectors(kind, index_cache):
    """Return an index and its vectors. They are shared, so tests must not modify them."""
    if kind not in index_cache:
        vectors = generate_clustered_vectors(get_vector_count(kind))
        index_cache[kind] = build_index(kind, vectors), vectors
    return index_cache[kind]


def find_expected_ids(vectors, allowed_ids, k=10):
    scores = QUERIES @ vectors[allowed_ids].T
    return allowed_ids[np.argsort(-scores)[:, :k]]


def search_individually(index, k=10, **options):
    """Return the scores and ids for `QUERIES`, from one call to `search` per query."""
    results = [index.search(query, k, **options) for query in QUERIES]
    scores, ids = zip(*results, strict=True)
    return np.vstack(scores), np.vstack(ids)


def assert_search_is_correct(index, vectors, allowed_ids, min_recall=None, **options):
    """Assert that the results are allowed, distinct, exactly scored, sorted and of `min_recall`.

    Only exact and auto guarantee a recall. For the others, random results would reach at most 0.2.
    """
    min_recall = min_recall or {"exact": 1, "auto": 0.95}.get(index.kind, 0.5)
    scores, ids = search_individually(index, **options)
    assert ids.shape == (len(QUERIES), min(10, len(allowed_ids)))
    assert np.isin(ids, allowed_ids).all()
    assert all(len(set(row)) == len(row) for row in ids.tolist())
    np.testing.assert_allclose(scores, np.vecdot(vectors[ids], QUERIES[:, None]), atol=1e-5)
    assert (np.diff(scores) <= 0).all()
    assert compute_mean_recall(ids, find_expected_ids(vectors, allowed_ids)) >= min_recall


def test_search_returns_the_top_ids_with_exact_scores(index_and_vectors):
    index, vectors = index_and_vectors
    assert_search_is_correct(index, vectors, np.arange(len(vectors)))


def test_high_effort_gives_exact_results(index_and_vectors):
    index, vectors = index_and_vectors
    assert_search_is_correct(index, vectors, np.arange(len(vectors)), min_recall=1, effort=1000)


def test_result_count_at_extreme_effort_and_k(index_and_vectors):
    index, vectors = index_and_vectors
    assert index.search(QUERIES[0], 200, effort=1e-9)[1].min() >= 0
    assert index.search(QUERIES, 0)[1].shape == (30, 0)
    assert sorted(index.search(QUERIES[0], 10**9)[1][0]) == list(range(len(vectors)))


@pytest.mark.parametrize("allowed_fraction", [0.002, 0.05, 0.6])
def test_search_returns_only_allowed_ids(index_and_vectors, allowed_fraction):
    index, vectors = index_and_vectors
    allowed = np.random.default_rng(2).random(len(vectors)) < allowed_fraction
    assert_search_is_correct(index, vectors, np.flatnonzero(allowed), allowed=allowed)


def test_additions_and_removals_persist_after_save_and_load(kind, tmp_path):
    vectors = generate_clustered_vectors(get_vector_count(kind))
    total_count = len(vectors)
    initial_count = total_count * 2 // 3
    removed_count = total_count // 5
    path = tmp_path / "index"
    index = build_index(kind, vectors[:0])
    assert index.search(QUERIES)[1].shape == (30, 0)

    index.add(vectors[:initial_count])
    index.remove(range(removed_count))
    index.save(path)
    expected = index.search(QUERIES[0])
    index = load(path)
    np.testing.assert_array_equal(index.search(QUERIES[0]), expected)

    for ids in np.split(np.arange(initial_count, total_count), [1, 300, total_count // 3 - 50]):
        np.testing.assert_array_equal(index.add(vectors[ids]), ids)
    index.save(path)
    for checked_index in (index, load(path)):
        assert len(checked_index) == total_count - removed_count
        assert_search_is_correct(checked_index, vectors, np.arange(removed_count, total_count))


@pytest.mark.parametrize("copy_index", [copy.copy, lambda index: pickle.loads(pickle.dumps(index))])
def test_a_copy_is_independent_of_the_original(index_and_vectors, copy_index):
    index, vectors = index_and_vectors
    index.search(QUERIES[0])
    index_copy = copy_index(index)
    index_copy.remove(set(range(100)))
    assert index_copy.add([]).size == 0
    assert index_copy.next_id == len(vectors)
    assert index_copy.dimensions == 64
    assert_search_is_correct(index_copy, vectors, np.arange(100, len(vectors)))
    assert_search_is_correct(index, vectors, np.arange(len(vectors)))


def test_an_index_is_usable_after_removing_all_vectors(kind):
    vectors = generate_clustered_vectors(get_vector_count(kind) // 5)
    index = build_index(kind, vectors)
    index.remove(np.arange(len(vectors)))
    assert index.search(QUERIES)[1].shape == (30, 0)
    new_ids = index.add(QUERIES[0])
    assert index.search(QUERIES[0])[1][0].tolist() == new_ids.tolist()


@pytest.mark.parametrize("value", [0, 1])
def test_identical_vectors_give_distinct_ids(kind, value):
    index = build_index(kind, np.full((get_vector_count(kind) // 2, 64), value))
    for query in (np.arange(64), np.zeros(64)):
        (scores,), (ids,) = index.search(query, 5)
        assert len(set(ids)) == 5
        assert scores.tolist() == [value * query.sum()] * 5


def test_invalid_arguments_raise_descriptive_errors(kind, index_and_vectors, tmp_path):
    index, vectors = index_and_vectors
    (tmp_path / "junk").write_text("junk")
    index.save(tmp_path / "truncated")
    (tmp_path / "truncated").write_bytes((tmp_path / "truncated").read_bytes()[:-200])
    for invalid_call, message in [
        (lambda: build("other", vectors), "no index of the kind"),
        (lambda: build(kind, vectors, speed=3), "no option 'speed'"),
        (lambda: build(kind, vectors, sample_queries=[[1, 2]]), r"shape \(count, 64\)"),
        (lambda: index.search([[1, 2]]), r"shape \(count, 64\)"),
        (lambda: index.search(QUERIES, -1), "an integer"),
        (lambda: index.search(QUERIES, effort=0), "above 0"),
        (lambda: index.search(QUERIES, allowed=[1, 2]), f"{len(vectors)} bools"),
        (lambda: index.add(np.full((1, 64), np.nan)), "NaN"),
        (lambda: index.remove([-1]), f"from 0 to {len(vectors) - 1}"),
        (lambda: index.save(tmp_path / "missing/index"), "Cannot save"),
        (lambda: load(tmp_path / "junk"), "Cannot load"),
        (lambda: load(tmp_path / "truncated"), "Cannot load"),
    ]:
        with pytest.raises(InputError, match=message):
            invalid_call()


def test_load_error_names_the_missing_or_invalid_array(kind, tmp_path):
    path = tmp_path / "index"
    build(kind, generate_clustered_vectors(12, dimensions=4)).save(path)
    valid_arrays = {name: array.copy() for name, array in map_arrays(path).items()}
    corruptions = [
        ("rows", np.empty((12, 0), np.float32)),
        ("present", np.ones(11, bool)),
        ("parts", np.array(10**15)),
        ("settings", np.array("[" * 5000)),
        ("children", np.array([-1])),
        ("leaf_ids", np.arange(1, 13)),
        ("label_starts", np.array([0, 5, 0])),
        ("mean", np.zeros(5)),
        *((name, array[None]) for name, array in valid_arrays.items()),
        *((name, None) for name in valid_arrays),
    ]
    for name, array in corruptions:
        if name in valid_arrays:
            arrays = valid_arrays | {name: array}
            write_arrays(path, {key: value for key, value in arrays.items() if value is not None})
            with pytest.raises(InputError, match=f"array named {name}"):
                load(path)
