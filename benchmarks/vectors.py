"""Compare the recall and speed of the `auto` index and FAISS, on real regions and one core."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Setup, measure_call
from benchmarks.quality import load_corel5k_keywords, load_flickr8k_task, load_scored_coco_classes
from benchmarks.synthetic import SourcePictures
from semblant.index import build
from semblant.vision.siglip import SiglipEncoder

# Descriptions for `faiss.index_factory`.
HNSW_INDEX = "HNSW32"
FAST_SCAN_INDEXES = (
    "IVF1024,PQ384x4fsr,RFlat",
    "IVF2048,PQ384x4fsr,RFlat",
    "IVF1024,RaBitQfs,RFlat",
)

_NEIGHBOR_COUNT = 20
_TARGET_RECALL = 0.95
_HELD_OUT_PICTURE_COUNT = 300
_PROBE_COUNTS = (8, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 192)
_RERANK_FACTORS = (1.5, 2, 3, 4, 6, 8, 12, 24)
_EF_SEARCH_VALUES = (4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768,
                     1024, 1536, 2048, 3072)  # fmt: skip
_EFFORTS = np.geomspace(0.04, 2, 41)

# Functions from queries to neighbor ids, by setting, from the lowest effort to the highest.
Sweep = dict[str, Callable[[np.ndarray], np.ndarray]]


class OperatingPoint(NamedTuple):
    """The recall and speed of an index with one setting."""

    recall: float
    queries_per_second: float
    setting: str


Curves = dict[str, dict[str, list[OperatingPoint]]]  # by query type, then by index name


def run_suite(setup: Setup) -> None:
    """Print each index's best speed at the target recall, and plot the curves if requested."""
    vectors, sample_queries, queries_by_type = _load_vectors(setup)
    exact_index = build("exact", vectors)
    expected_ids = {
        query_type: exact_index.search(queries, _NEIGHBOR_COUNT)[1]
        for query_type, queries in queries_by_type.items()
    }
    curves: Curves = {query_type: {} for query_type in queries_by_type}
    target = f"recall@{_NEIGHBOR_COUNT} >= {_TARGET_RECALL}"
    print(f"\n{len(vectors):,} regions. Queries a second at {target}, in one batch")
    for index_name in ("auto", *FAST_SCAN_INDEXES, HNSW_INDEX):
        start = time.perf_counter()
        if index_name == "auto":
            sweeps = _build_auto_sweeps(vectors, sample_queries)
        else:
            sweeps = _build_faiss_sweeps(index_name, vectors)
        print(f"  {index_name}, built in {time.perf_counter() - start:.1f} s on all cores")
        for query_type, queries in queries_by_type.items():
            points: list[OperatingPoint] = []
            with threadpool_limits(1):
                for sweep in sweeps:
                    points += _measure_sweep(sweep, queries, expected_ids[query_type])
            curves[query_type][index_name] = points
            summary = _format_best_point(points, curves[query_type]["auto"])
            print(f"    {query_type:9}{summary}", flush=True)
    if setup.plot_path:
        _plot_curves(curves, setup.plot_path)


def _load_vectors(setup: Setup) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Return the regions to index, sample queries from COCO, and other test queries by type."""
    rng = np.random.default_rng(1)
    encoder = SiglipEncoder()

    def encode_texts(texts: list[str]) -> np.ndarray:
        return np.array([encoder.encode_text(text).vector for text in texts])

    regions = rng.permutation(SourcePictures.load_datasets(setup).encodings.regions)
    dimensions = regions.shape[-1]
    held_out_vectors = regions[:_HELD_OUT_PICTURE_COUNT].reshape(-1, dimensions)
    indexed_vectors = regions[_HELD_OUT_PICTURE_COUNT:].reshape(-1, dimensions)
    captions = json.loads((setup.data / "coco/captions.json").read_text("utf-8"))["annotations"]
    sample_texts = [annotation["caption"] for annotation in captions[::8]]
    sample_texts += load_scored_coco_classes(setup.data).keys()
    test_texts = [query.text for query in load_flickr8k_task(setup.data).queries[1::5]]
    test_texts += load_corel5k_keywords(setup.data)
    queries_by_type = {
        "text": encode_texts(test_texts),
        "pictures": rng.permutation(held_out_vectors)[: len(test_texts)],
    }
    return indexed_vectors, encode_texts(sample_texts), queries_by_type


def _build_auto_sweeps(vectors: np.ndarray, sample_queries: np.ndarray) -> list[Sweep]:
    """Build the `auto` index, and return its one sweep over `effort`."""
    index = build("auto", vectors, sample_queries)

    def search_index(effort: float, queries: np.ndarray) -> np.ndarray:
        return index.search(queries, _NEIGHBOR_COUNT, effort)[1]

    return [{f"effort {effort:.2f}": partial(search_index, effort) for effort in _EFFORTS}]


def _build_faiss_sweeps(description: str, vectors: np.ndarray) -> list[Sweep]:
    """Build a FAISS index. Return a sweep over `efSearch`, or one over `nprobe` for each factor."""
    index = faiss.index_factory(vectors.shape[1], description, faiss.METRIC_INNER_PRODUCT)
    index.train(vectors)
    index.add(vectors)

    def search_index(setting: str, queries: np.ndarray) -> np.ndarray:
        faiss.ParameterSpace().set_index_parameters(index, setting)
        return index.search(queries, _NEIGHBOR_COUNT)[1]

    def create_sweep(settings: Iterable[str]) -> Sweep:
        return {setting: partial(search_index, setting) for setting in settings}

    if description == HNSW_INDEX:
        return [create_sweep(f"efSearch={value}" for value in _EF_SEARCH_VALUES)]
    return [
        create_sweep(f"k_factor_rf={factor},nprobe={count}" for count in _PROBE_COUNTS)
        for factor in _RERANK_FACTORS
    ]


def _measure_sweep(
    sweep: Sweep, queries: np.ndarray, expected_ids: np.ndarray
) -> Iterator[OperatingPoint]:
    """Yield a point for each setting, until recall is nearly perfect or searches are slow.

    The first setting that reaches the target recall is timed up to five times; the best counts.
    """
    has_reached_target = False
    for setting, search in sweep.items():
        start = time.perf_counter()
        actual_ids = search(queries)
        times = [time.perf_counter() - start]
        recall = (actual_ids[:, :, None] == expected_ids[:, None]).any(axis=1).mean()
        if recall >= _TARGET_RECALL and not has_reached_target:
            while len(times) < 5 and sum(times) < 2:
                times.append(measure_call(search, queries).seconds)
        yield OperatingPoint(recall, len(queries) / min(times), setting)
        has_reached_target = recall >= _TARGET_RECALL
        if recall > 0.985 or (has_reached_target and min(times) > 1):
            return


def _find_fastest_point(points: Iterable[OperatingPoint]) -> OperatingPoint | None:
    """Return the fastest of `points` that reaches the target recall, or None."""
    accurate_points = (point for point in points if point.recall >= _TARGET_RECALL)
    return max(accurate_points, key=lambda point: point.queries_per_second, default=None)


def _format_best_point(points: list[OperatingPoint], auto_points: list[OperatingPoint]) -> str:
    """Return the best speed at the target recall and `auto`'s ratio to it, or the best recall."""
    fastest = _find_fastest_point(points)
    if not fastest:
        return f"reaches {max(points).recall:.3f}"
    fastest_auto = _find_fastest_point(auto_points)
    assert fastest_auto, "the auto index does not reach the target recall"
    speedup = fastest_auto.queries_per_second / fastest.queries_per_second
    return f"{fastest.queries_per_second:7,.0f}  {speedup:5.2f}x  {fastest.setting}"


def _find_pareto_front(points: list[OperatingPoint]) -> list[OperatingPoint]:
    """Return the points that are faster than all with a higher recall, by descending recall."""
    front: list[OperatingPoint] = []
    for point in sorted(points, reverse=True):
        if not front or point.queries_per_second > front[-1].queries_per_second:
            front.append(point)
    return front


def _plot_curves(curves: Curves, output_path: Path) -> None:
    """Save a plot of speed against recall, with a panel for each query type."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = dict(zip(curves, figure.subplots(1, len(curves), sharey=True), strict=True))
    for query_type, panel in panels.items():
        for index_name, points in curves[query_type].items():
            recalls, speeds, _ = zip(*_find_pareto_front(points), strict=True)
            is_auto = index_name == "auto"
            label = "Semblant auto" if is_auto else f"FAISS {index_name}"
            panel.plot(recalls, speeds, ".-", label=label, linewidth=2.5 if is_auto else 1)
        panel.set(title=f"Queries: {query_type}", yscale="log")
        panel.set(xlabel=f"recall@{_NEIGHBOR_COUNT}", xlim=(0.85, 1))
        panel.axvline(_TARGET_RECALL, color="grey", linestyle=":")
    panels["text"].set(ylabel="queries a second, on one core")
    panels["text"].legend(loc="lower left")
    figure.savefig(output_path, dpi=90)
