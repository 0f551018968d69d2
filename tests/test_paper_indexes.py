"""The invariants of the papers' indexes, and the behavior specific to each algorithm."""

import inspect
import sys
from itertools import combinations
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.spatial.distance import cdist, pdist

from semblant.errors import InputError
from semblant.index import build, load
from semblant.index.papers import gp_graph, hash_functions
from semblant.index.papers.min_cut import build_neighbor_graph, cluster_by_min_cuts, find_community
from semblant.index.papers.splits import reassign_by_neighbor_vote

MAX_NODE_SIZE = 8
TREE_CONFIGURATIONS = {
    "c-tree": ("c-tree", {"node_size": MAX_NODE_SIZE}),
    "c-tree in three": ("c-tree", {"node_size": MAX_NODE_SIZE, "parts": 3}),
    "ic-tree": (
        "ic-tree",
        {"node_size": MAX_NODE_SIZE, "quantile": 0.1, "neighbours": 2, "seed": 3},
    ),
    "gp-tree": ("gp-tree", {"leaf_size": MAX_NODE_SIZE, "branches": 6}),
    "min-cut": ("gp-graph", {"leaf_size": MAX_NODE_SIZE, "cluster_size": 3}),
    "linkage": ("gp-graph", {"leaf_size": MAX_NODE_SIZE, "cut": "linkage", "threshold": 3}),
}
FAST_KSH_OPTIONS = {"bits": 12, "anchors": 40, "sample_size": 200}
parametrize_trees = pytest.mark.parametrize(
    ("kind", "options"), TREE_CONFIGURATIONS.values(), ids=TREE_CONFIGURATIONS
)


def generate_blobs(count, seed=0, dimensions=6):
    """Return `count` vectors from 10 Gaussian clusters, whose centers do not depend on `seed`."""
    rng = np.random.default_rng(seed)
    centers = 3 * np.random.default_rng(0).normal(size=(10, dimensions))
    noise = rng.normal(size=(count, dimensions))
    return (centers[rng.integers(10, size=count)] + noise).astype(np.float32)


DATASETS = {
    "blobs": generate_blobs(400),
    "identical": np.full((400, 3), 0.1),
    "duplicates": generate_blobs(20)[np.arange(400) % 20],
    "half zeros": generate_blobs(400) * (np.arange(400) % 2)[:, None],  # both 0 and -0
    "sorted": np.arange(400)[:, None],
    "tiny": generate_blobs(400) * 1e-40,
    "every scale": generate_blobs(400) * np.logspace(-30, 30, 400)[:, None],
}


def get_sorted_leaf_ids(index):
    return sorted(sorted(leaf.ids.tolist()) for leaf in index.leaves())


def build_incrementally(kind, vectors, **options):
    index = build(kind, np.empty((0, len(vectors[0]))), **options)
    for vector in vectors:
        index.add(vector)
    return index


def assert_tree_invariants(index, vectors, expected_ids):
    """Assert that the tree contains exactly `expected_ids`, with valid centers and node sizes."""
    vectors = np.float32(vectors).astype(np.float64)
    nodes = index.nodes()
    subtree_ids = {}
    for node_index, node in reversed(list(enumerate(nodes))):
        assert not (node.children and len(node.ids))
        assert all(nodes[child].depth == node.depth + 1 for child in node.children)
        descendant_ids = [subtree_ids[child] for child in node.children]
        subtree_ids[node_index] = np.concatenate([node.ids, *descendant_ids])
        if len(expected_ids):
            points = vectors[subtree_ids[node_index]]
            assert np.abs(node.centre - points.mean(axis=0)).max() <= 1e-9 * np.abs(points).max()
    assert sorted(subtree_ids[0]) == sorted(expected_ids)
    leaves = index.leaves()
    if index.kind in ("c-tree", "ic-tree"):
        assert len({leaf.depth for leaf in leaves}) == 1
        assert max(len(node.children) + len(node.ids) for node in nodes) <= MAX_NODE_SIZE
    else:
        for leaf in leaves:
            distinct_vectors = {tuple(vectors[vector_id]) for vector_id in leaf.ids}
            assert len(distinct_vectors) <= MAX_NODE_SIZE
    if index.kind == "gp-graph":
        assert sorted(np.concatenate(index.clusters())) == list(range(len(leaves)))


@parametrize_trees
@pytest.mark.parametrize("vectors", DATASETS.values(), ids=DATASETS)
def test_tree_invariants_hold_after_add_remove_and_load(kind, options, vectors, tmp_path):
    index = build_incrementally(kind, vectors[:40], **options)
    index.add(vectors[40:300])
    assert_tree_invariants(index, vectors, range(300))
    removed_ids = np.random.default_rng(1).permutation(300)[:200]
    index.remove(removed_ids[0])
    index.remove(removed_ids)
    index.save(tmp_path / "index")
    index = load(tmp_path / "index")
    retained_ids = np.setdiff1d(range(300), removed_ids)
    assert_tree_invariants(index, vectors, retained_ids)
    index.add(vectors[300:350])
    assert_tree_invariants(index, vectors, [*retained_ids, *range(300, 350)])
    index.remove(range(350))
    assert_tree_invariants(index, vectors, [])
    assert not len(index.retrieve(vectors[0]))
    index.add(vectors[350:])
    assert_tree_invariants(index, vectors, range(350, 400))


@pytest.mark.parametrize(
    ("kind", "options"),
    [*TREE_CONFIGURATIONS.values(), ("ksh", FAST_KSH_OPTIONS)],
    ids=[*TREE_CONFIGURATIONS, "ksh"],
)
def test_a_loaded_index_matches_the_original_after_additions(kind, options, tmp_path):
    is_supervised = kind in ("ic-tree", "ksh")
    if is_supervised:
        options = options | {"labels": [{f"tag {n % 20}", n % 7} for n in range(200)]}
    index = build(kind, generate_blobs(200), **options)
    index.add(generate_blobs(20, 1))
    index.save(tmp_path / "index")
    loaded_index = load(tmp_path / "index")
    for count in (0, 10, 300):
        add_options = {"labels": np.arange(count) % 9} if is_supervised else {}
        index.add(generate_blobs(count, 2), **add_options)
        loaded_index.add(generate_blobs(count, 2), **add_options)
        for query in generate_blobs(10, 3):
            assert index.retrieve(query).tolist() == loaded_index.retrieve(query).tolist()


@parametrize_trees
def test_retrieve_returns_the_leaf_or_its_cluster_sorted_by_distance(kind, options):
    vectors = generate_blobs(300)
    index = build(kind, vectors, **options)
    nodes = index.nodes()
    leaves = index.leaves()
    clusters = index.clusters() if kind == "gp-graph" else np.arange(len(leaves))[:, None]
    ids_by_cluster = [np.concatenate([leaves[i].ids for i in cluster]) for cluster in clusters]
    for query in generate_blobs(20, 1):
        node = nodes[0]
        while node.children:
            children = [nodes[child] for child in node.children]
            node = min(children, key=lambda child: np.linalg.norm(child.centre - query))
        (expected,) = (ids for ids in ids_by_cluster if node.ids[0] in ids)
        expected_order = sorted(expected, key=lambda i: np.linalg.norm(vectors[i] - query))
        assert index.retrieve(query).tolist() == expected_order
        assert index.search(query, k=1, effort=1e-6)[1][0, 0] in expected


@pytest.mark.parametrize("name", ["sorted", "identical", "every scale"])
def test_c_tree_nodes_have_a_minimum_size(name):
    nodes = build("c-tree", DATASETS[name], node_size=15).nodes()
    assert min(len(node.children) + len(node.ids) for node in nodes[1:]) >= 4


def test_only_the_ic_tree_creates_a_leaf_for_a_distant_vector():
    vectors = [[0], [1], [10], [11], [100]]
    assert get_sorted_leaf_ids(build("c-tree", vectors, node_size=3)) == [[0, 1], [2, 3, 4]]
    assert get_sorted_leaf_ids(build("ic-tree", vectors, node_size=3, threshold=20)) == [
        [0, 1],
        [2, 3],
        [4],
    ]


def test_neighbor_vote_uses_labels_only_to_break_ties():
    points = np.array([[0.0], [1], [2], [3], [4], [5]])
    assert reassign_by_neighbor_vote(points, np.array([0, 0, 1, 0, 1, 1]), 2, None)[2] == 0

    assignments = np.array([0, 0, 0, 1, 1, 1])
    assert reassign_by_neighbor_vote(points, assignments, 2, None).tolist() == assignments.tolist()

    labels = np.array([1, 0, 1, 1, 1, 1])
    new_assignments = reassign_by_neighbor_vote(points, assignments, 2, labels[:, None] == labels)
    assert new_assignments.tolist() == [0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("labels", "expected_ids"), [("aaaabbb", [0, 1, 2, 3]), ("aaabbbb", [0, 1, 2])]
)
def test_labels_decide_an_ic_tree_split(labels, expected_ids):
    vectors = [[0], [1], [2], [4], [5.9], [7], [8]]
    index = build("ic-tree", vectors, labels=list(labels), node_size=6, neighbours=2)
    assert get_sorted_leaf_ids(index)[0] == expected_ids


def test_gp_tree_splits_at_the_farthest_pair_and_creates_leaves_beyond_the_threshold():
    vectors = [[0], [1], [5], [12], [2], [40], [3]]
    index = build_incrementally("gp-tree", vectors, leaf_size=3, threshold=10)
    leaves = sorted((leaf.depth, leaf.ids.tolist()) for leaf in index.leaves())
    assert leaves == [(1, [3]), (1, [5]), (2, [0, 1, 4]), (2, [2, 6])]


def test_gp_tree_depth_and_fanout_are_bounded_on_degenerate_input():
    assert len(build("gp-tree", np.ones((5000, 2))).nodes()) == 1
    assert build("gp-tree", np.arange(5000)[:, None], leaf_size=8).nodes()[-1].depth < 30
    nodes = build("gp-tree", generate_blobs(500), threshold=0, branches=10).nodes()
    assert max(len(node.children) for node in nodes) == 10


def test_a_deep_tree_does_not_exceed_the_recursion_limit(tmp_path):
    index = build_incrementally("gp-graph", np.arange(300)[:, None], leaf_size=1, threshold=np.inf)
    assert index.nodes()[-1].depth > 150
    original_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 100)
    try:
        index.remove(index.add([300]))
        index.save(tmp_path / "index")
        assert load(tmp_path / "index").retrieve([300])[0] == 299
    finally:
        sys.setrecursionlimit(original_limit)


def build_adjacency_matrix(graph):
    return np.array([[edges.get(neighbor, 0) for neighbor in range(len(graph))] for edges in graph])


@pytest.mark.parametrize("seed", range(8))
def test_find_community_matches_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(3 ** rng.integers(4, size=(8, 8)) * (rng.random((8, 8)) < 0.4), 1)
    weights += weights.T
    graph = [
        {neighbor: weight for neighbor, weight in enumerate(row) if weight}
        for row in weights.tolist()
    ]
    subsets = [list(subset) for size in range(1, 9) for subset in combinations(range(8), size)]
    cuts = [weights[subset].sum() - weights[np.ix_(subset, subset)].sum() for subset in subsets]
    for alpha in (1, 2, 5, 12):
        candidates = [
            (cut + alpha * len(subset), len(subset), subset)
            for cut, subset in zip(cuts, subsets, strict=True)
        ]
        for source in range(8):
            _, _, expected = min(candidate for candidate in candidates if source in candidate[2])
            assert sorted(find_community(graph, source, alpha)) == expected


@pytest.mark.parametrize("alpha", [30, 200, 1000])
def test_communities_agree_with_scipys_maximum_flow(alpha):
    graph = build_neighbor_graph(cdist(generate_blobs(80), generate_blobs(80)))
    capacities = np.pad(build_adjacency_matrix(graph), (0, 1), constant_values=alpha).astype(
        np.int32
    )
    for source in range(0, 80, 4):
        residual_capacities = (
            capacities - maximum_flow(csr_array(capacities), source, 80).flow.toarray()
        )
        reachable = breadth_first_order(
            csr_array(residual_capacities), source, return_predecessors=False
        )
        assert sorted(find_community(graph, source, alpha)) == sorted(reachable)


def test_lowering_alpha_merges_each_triangle_and_then_both():
    graph = [
        {neighbor: 30 for neighbor in range(6) if neighbor != n and neighbor // 3 == n // 3}
        for n in range(6)
    ]
    graph[2][3] = graph[3][2] = 6
    for alpha, max_size, expected_count in ((100, 6, 6), (10, 6, 2), (1, 6, 1), (10, 2, 6)):
        assert len(set(cluster_by_min_cuts(graph, alpha, [1] * 6, max_size))) == expected_count


def test_linkage_clusters_are_maximal_with_a_diameter_of_at_most_height():
    index = build("gp-graph", generate_blobs(400), leaf_size=MAX_NODE_SIZE, cut="linkage", height=5)
    centers = np.array([leaf.centre for leaf in index.leaves()])
    clusters = index.clusters()
    assert max(pdist(centers[cluster]).max(initial=0) for cluster in clusters) <= 5
    assert min(cdist(centers[a], centers[b]).max() for a, b in combinations(clusters, 2)) > 5


@pytest.mark.parametrize("cut", ["min-cut", "linkage"])
@pytest.mark.parametrize("max_block_size", [50, 2048])
def test_gp_graph_has_higher_recall_than_gp_tree(cut, max_block_size, monkeypatch):
    monkeypatch.setattr(gp_graph, "_MAX_BLOCK_SIZE", max_block_size)
    vectors = generate_blobs(800)
    queries = generate_blobs(50, 1)
    tree = build("gp-tree", vectors, leaf_size=MAX_NODE_SIZE)
    graph = build("gp-graph", vectors, leaf_size=MAX_NODE_SIZE, cut=cut)
    assert_tree_invariants(graph, vectors, range(800))
    assert 3 <= len(graph.leaves()) / len(graph.clusters()) <= 8
    true_neighbors = cdist(queries, vectors).argsort()[:, :20]

    def measure_recall(index):
        pairs = zip(true_neighbors, queries, strict=True)
        return np.mean([np.isin(neighbors, index.retrieve(query)) for neighbors, query in pairs])

    assert measure_recall(graph) > 2 * measure_recall(tree)


def test_labels_increase_ksh_precision():
    vectors = np.random.default_rng(0).normal(size=(700, 12))
    labels = (vectors[:, 0] > 0) + 2 * (vectors[:, 1] > 0)

    def measure_precision(**options):
        index = build("ksh", vectors[:600], **FAST_KSH_OPTIONS, **options)
        return np.mean(
            [labels[index.retrieve(vectors[n])[:50]] == labels[n] for n in range(600, 700)]
        )

    unlabelled_precision = measure_precision()
    assert measure_precision(labels=labels[:600]) > unlabelled_precision + 0.3
    assert measure_precision(labels=[*labels[:150], *[None] * 450]) > unlabelled_precision + 0.2


def test_ksh_without_labels_preserves_nearest_neighbors():
    vectors = generate_blobs(1000)
    queries = generate_blobs(50, 1)
    index = build_incrementally("ksh", vectors, **FAST_KSH_OPTIONS)
    pairs = zip(cdist(queries, vectors).argmin(axis=1), queries, strict=True)
    assert np.mean([nearest_id in index.retrieve(query)[:100] for nearest_id, query in pairs]) > 0.9


def test_ksh_computes_eigenvectors_once_and_then_uses_warm_starts(monkeypatch):
    eigenvector_spy = Mock(wraps=hash_functions._compute_top_eigenvector)
    monkeypatch.setattr(hash_functions, "_compute_top_eigenvector", eigenvector_spy)
    index = build("ksh", generate_blobs(200), **FAST_KSH_OPTIONS)
    initial_functions = index._functions
    index.add(generate_blobs(100, 1))
    assert index._functions is initial_functions
    index.add(generate_blobs(100, 2))
    assert index._functions is not initial_functions
    assert eigenvector_spy.call_count == FAST_KSH_OPTIONS["bits"]


def test_ksh_gradient_steps_fit_the_labels_better_than_eigenvectors_alone(monkeypatch):
    vectors = generate_blobs(200).astype(np.float64)
    is_similar = cdist(vectors, vectors) < 4

    def measure_error():
        functions = hash_functions.train_hash_functions(vectors, is_similar, vectors[:30], 16, None)
        codes = np.sign(functions.project_vectors(vectors))
        return np.square(codes @ codes.T / 16 - np.where(is_similar, 1, -1)).mean()

    optimized_error = measure_error()
    monkeypatch.setattr(hash_functions, "_MAX_GRADIENT_STEPS", 0)
    assert optimized_error < measure_error()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("vectors", DATASETS.values(), ids=DATASETS)
def test_ksh_trains_on_degenerate_input_without_warnings(vectors):
    index = build_incrementally("ksh", vectors[:5], **FAST_KSH_OPTIONS)
    index.remove(range(5))
    index.add(vectors)
    assert sorted(index.retrieve(vectors[7])) == list(range(5, 405))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("c-tree", {"node_size": 2}),
        ("c-tree", {"parts": 2.5}),
        ("c-tree", {"seed": -1}),
        ("ic-tree", {"neighbours": 0}),
        ("ic-tree", {"quantile": 2}),
        ("ic-tree", {"labels": ["too", "few"]}),
        ("gp-tree", {"threshold": np.nan}),
        ("gp-tree", {"leaf_size": True}),
        ("gp-graph", {"cut": "ward"}),
        ("gp-graph", {"height": 1}),
        ("ksh", {"bits": "64"}),
        ("ksh", {"labels": "abc"}),
        ("ksh", {"labels": 3}),
        ("ksh", {"labels": [[["unhashable"]]] * 3}),
    ],
)
def test_error_names_the_invalid_option(kind, options):
    with pytest.raises(InputError, match=next(iter(options))):
        build(kind, generate_blobs(3), **options)
