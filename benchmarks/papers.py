"""Measure how many of the nearest region vectors the papers' indexes find."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.harness import Setup
from benchmarks.synthetic import SourcePictures
from semblant.common.arrays import normalize_vectors
from semblant.index import build

_INDEX_CONFIGURATIONS: list[tuple[str, dict[str, Any]]] = [
    ("c-tree", {}),
    ("ic-tree", {}),
    ("gp-tree", {}),
    ("gp-graph", {}),
    ("gp-graph", {"cut": "linkage"}),
    ("ksh", {}),
]
_QUERY_COUNT = 200


def run_suite(setup: Setup) -> None:
    """Print each index's build time and recall@20. Queries are regions of held-out pictures."""
    rng = np.random.default_rng(0)
    source_regions = SourcePictures.load_datasets(setup).encodings.regions
    regions = normalize_vectors(rng.permutation(source_regions))
    queries = regions[:_QUERY_COUNT, 0]
    vectors = np.concatenate(regions[_QUERY_COUNT:])
    expected_ids = build("exact", vectors).search(queries)[1]

    def compute_recall(actual_ids: Iterable[np.ndarray]) -> float:
        pairs = zip(expected_ids, actual_ids, strict=True)
        return float(np.mean([np.isin(expected, actual) for expected, actual in pairs]))

    print(f"\n{len(vectors):,} regions: build, retrieve's recall@20 and size, search at 0.25 and 1")
    for kind, options in _INDEX_CONFIGURATIONS:
        start = time.perf_counter()
        index: Any = build(kind, vectors, **options)  # only the papers' indexes have `retrieve`
        print(f"  {kind:9}{options.get('cut', ''):8}{time.perf_counter() - start:5.0f} s", end="")
        retrieved_ids = [index.retrieve(query) for query in queries]
        mean_size = np.mean([len(ids) for ids in retrieved_ids])
        print(f"{compute_recall(retrieved_ids):8.3f}{mean_size:8.0f}", end="")
        recalls = [compute_recall(index.search(queries, 20, effort)[1]) for effort in (0.25, 1)]
        print(*(f"{recall:8.3f}" for recall in recalls))
