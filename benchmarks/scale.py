"""Measure the recall, time, memory and disk use of searches in large synthetic libraries."""

import math
import os
import shutil
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import count, zip_longest
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.harness import (
    SEMBLANT_PROGRAM,
    Measurement,
    Setup,
    compare_runs,
    measure_call,
    measure_command,
    read_process_megabytes,
)
from benchmarks.quality import load_corel5k_keywords, load_flickr8k_task, load_scored_coco_classes
from benchmarks.rclip import create_rclip_runners
from benchmarks.synthetic import SourcePictures, get_or_create_synthetic_library
from calibration.judged_searches import read_judged_searches
from semblant import Library
from semblant.encoding import Encoding
from semblant.vision.siglip import SiglipEncoder

CONDITIONS = (
    None,
    "not person",
    "person >= 2 and not car",
    "animal",
    "taken = 2015 and rating = 5",
    "taken = 2015-06 and rating = 5",
)
_EXACT_SCORING_BUDGET = 16_000_000  # pictures times texts, for the exact hits of each condition
_ADDED_PICTURE_COUNT = 1000
_NEGATED_OR_VAGUE_TEXTS = (
    "no cat,sad,park without children,green,not a plane,in winter,no flowers,pattern".split(",")
)


def run_suite(setup: Setup) -> None:
    """Print the measurements for each library size, then the time to add pictures to each."""
    print("\nThese libraries are synthetic: see benchmarks/synthetic.py.")
    texts = list(generate_query_texts(setup.data))
    sizes = setup.library_sizes or (100_000, 1_000_000)
    paths_by_size = {size: get_or_create_synthetic_library(setup, size) for size in sizes}
    for size, library_path in paths_by_size.items():
        disk_bytes = sum(path.stat().st_size for path in library_path.rglob("*") if path.is_file())
        print(f"\n{size:,} pictures, {disk_bytes / size / 1000:.1f} KB each", flush=True)
        _benchmark_warm_search(library_path, size, texts[:160])
        _benchmark_cold_search(setup, library_path, size)
        text_count = max(20, _EXACT_SCORING_BUDGET // max(size, 100_000))
        _benchmark_recall(setup, library_path, texts[:text_count])
    _benchmark_adding(setup, paths_by_size)


def run_cold_search_suite(setup: Setup) -> None:
    """Print only the time of a search as a new process, by default of 100,000 pictures."""
    for size in setup.library_sizes or (100_000,):
        _benchmark_cold_search(setup, get_or_create_synthetic_library(setup, size), size)


def generate_query_texts(data_directory: Path) -> Iterator[str]:
    """Yield captions, keywords and class names in turn, with a few negated or vague texts."""
    captions = [query.text for query in load_flickr8k_task(data_directory).queries[3::17]]
    keywords = load_corel5k_keywords(data_directory)[3::5]
    class_names = list(load_scored_coco_classes(data_directory))[1::2]
    unusual_texts: list[str | None] = []
    for text in _NEGATED_OR_VAGUE_TEXTS:
        unusual_texts += [text, None, None]  # one in every third round
    for texts in zip_longest(captions, keywords, class_names, unusual_texts):
        yield from filter(None, texts)


def _list_everyday_texts(max_count: int) -> list[str]:
    """Return queries of the held-out judged searches, of all kinds."""
    searches = read_judged_searches()
    texts = [search.query for search in searches if search.collection.endswith("-test")]
    return texts[:: math.ceil(len(texts) / max_count)]


def _create_caching_encoder() -> SiglipEncoder:
    """Return an encoder that encodes each text only once."""
    encoder = SiglipEncoder()
    encoder.encode_text = cache(encoder.encode_text)  # type: ignore[method-assign]
    return encoder


def _benchmark_recall(setup: Setup, library_path: Path, texts: list[str]) -> None:
    """Print the recall@20 of approximate search, for each condition and type of query."""
    library = Library(library_path, encoder=_create_caching_encoder())
    examples = sorted((setup.data / "coco-masks/images").iterdir())[-(len(texts) // 8) :]
    queries_by_type: dict[str, list[dict[str, Any]]] = {
        "words": [{"text": text} for text in texts],
        "everyday": [{"text": text} for text in _list_everyday_texts(len(texts))],
        "example": [{"like": example} for example in examples],
        "boxed part": [{"like": example, "box": (60, 60, 260, 220)} for example in examples],
    }
    headers = [f"{name} ({len(queries)})" for name, queries in queries_by_type.items()]
    print(f"  Recall@20 against exact=True{'':12}share", end="")
    print("".join(f"{header:>17}" for header in headers))
    for where in CONDITIONS:
        selectivity = 1.0
        if where:
            selectivity = library.search(where=where, limit=0).total / library.status().pictures
        print(f"    {where or 'no filter':35}{selectivity:8.2%}", end="")
        for queries in queries_by_type.values():
            recalls = []
            for query in queries:
                expected_ids = {hit.id for hit in library.search(**query, where=where, exact=True)}
                if expected_ids:
                    actual_ids = {hit.id for hit in library.search(**query, where=where)}
                    recalls.append(len(expected_ids & actual_ids) / len(expected_ids))
            print(f"{statistics.mean(recalls):17.3f}" if recalls else f"{'no hits':>17}", end="")
        print(flush=True)


def _benchmark_warm_search(library_path: Path, size: int, texts: list[str]) -> None:
    """Compare searches in an open library with a NumPy scan of `size` vectors."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        future = executor.submit(_time_warm_searches, library_path, texts)
        times_by_condition, peak_megabytes = future.result()
    vectors = np.random.default_rng(0).random((size, SiglipEncoder.space.dimensions), np.float32)

    def scan_vectors(query: np.ndarray) -> np.ndarray:
        return np.argpartition(vectors @ query, -20)

    scan_seconds = statistics.median(
        measure_call(scan_vectors, query).seconds for query in vectors[:30].copy()
    )
    print(f"  Warm, without encoding. A NumPy scan takes {scan_seconds * 1000:.1f} ms.")
    print(f"{'median':>48}{'mean':>9}{'ratio':>8}   median at first, from disk if need be")
    for where, (uncached_times, cached_times) in times_by_condition.items():
        median = statistics.median(cached_times)
        mean = statistics.mean(cached_times)
        print(f"    {where or 'no filter':35}{median * 1000:6.1f} ms{mean * 1000:6.1f} ms", end="")
        print(f"{scan_seconds / median:7.2f}x{statistics.median(uncached_times) * 1000:8.1f} ms")
    print(f"    peak memory {peak_megabytes:,.0f} MB", flush=True)


def _time_warm_searches(
    library_path: Path, texts: list[str]
) -> tuple[dict[str | None, list[list[float]]], float]:
    """Return two lists of search seconds for each condition, and this process's peak megabytes.

    For each list, the first half of `texts` warms up a new `Library`, and the rest are timed.
    The second `Library` finds its files in the page cache.
    """
    encoder = _create_caching_encoder()
    for text in texts:
        encoder.encode_text(text)
    times_by_condition: dict[str | None, list[list[float]]] = {where: [] for where in CONDITIONS}
    for where in CONDITIONS:
        for _ in range(2):
            with Library(library_path, encoder=encoder) as library:
                times = [measure_call(library.search, text, where=where).seconds for text in texts]
            times_by_condition[where].append(times[len(times) // 2 :])
    return times_by_condition, read_process_megabytes(os.getpid(), "VmHWM")


def _benchmark_cold_search(setup: Setup, library_path: Path, size: int) -> None:
    """Compare `search` as a new process with rclip on an index of the same `size`."""
    directory = setup.scratch / f"photos-{size}"
    text = "a dog running on a beach"
    command: list[str | Path] = [SEMBLANT_PROGRAM, "search", "--library", library_path, text]
    runs = {
        "semblant": partial(measure_command, command),
        "with a where": partial(measure_command, [*command, "--where", "not person"]),
    }
    for rclip in create_rclip_runners(setup):
        rclip.create_synthetic_index(directory, size)
        runs[rclip.name] = partial(rclip.measure_search, directory, text)
    compare_runs("A search by words as a new process", runs, 5 * setup.round_count)


def _benchmark_adding(setup: Setup, paths_by_size: dict[int, Path]) -> None:
    """Time adding pictures to each library. A stub encoder returns precomputed encodings."""
    sources = SourcePictures.load_datasets(setup)
    rng = np.random.default_rng()
    run_numbers = count()
    pending_encodings: list[Encoding] = []

    class StubEncoder(SiglipEncoder):
        def encode_picture(self, image: Image.Image) -> Encoding:
            return pending_encodings.pop()

    encoder = StubEncoder()

    def measure_adding(library_path: Path) -> Measurement:
        directory = setup.scratch / f"added-{next(run_numbers)}"
        directory.mkdir()
        for index in range(_ADDED_PICTURE_COUNT):
            Image.frombytes("RGB", (32, 32), rng.bytes(3072)).save(directory / f"{index}.png")
            base_indexes = rng.integers(sources.picture_count, size=1)
            batch = sources.blend_encodings(base_indexes, np.array([0.9]), rng)
            pending_encodings.append(Encoding(batch.whole[0], batch.regions[0], batch.boxes[0]))
        library = Library(library_path, encoder=encoder)
        measurement = measure_call(library.index, directory, objects=False, text=False)
        library.forget(directory)
        shutil.rmtree(directory)
        return measurement

    runs = {f"to {size:,}": partial(measure_adding, path) for size, path in paths_by_size.items()}
    title = f"Adding {_ADDED_PICTURE_COUNT:,} pictures, without the models"
    compare_runs(title, runs, 2 * setup.round_count + 1)
