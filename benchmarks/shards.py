"""Compare a sharded library with a single one: its hits, its coordinator's cost and its writers."""

import json
import random
import shutil
import statistics
import time
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.harness import Setup
from semblant import Library, Progress
from semblant.encoding import Encoding
from semblant.execution.ray_connection import connect_to_ray
from semblant.vision.encoder import EncodedText
from semblant.vision.siglip import SiglipEncoder

_SHARD_COUNT = 4
_QUERY_COUNT = 200
_CONDITIONS = "dog", "not person", "person >= 2 and not car", "animal or vehicle", "width > 600"
_SORT_ORDERS = "relevance", "relevance", "relevance", "date", "-height, name"
_COMMITTED_PICTURE_COUNT = 8000  # below the size at which a library fits its vector index
_INDEX_OPTIONS: dict[str, Any] = {"objects": False, "text": False}


class CachingEncoder(SiglipEncoder):
    """Encodes each text once, so that the model's time hides nothing."""

    @cache  # noqa: B019
    def encode_text(self, text: str) -> EncodedText:
        return super().encode_text(text)


class InstantEncoder(SiglipEncoder):
    """Gives every picture the encoding of the first that it saw."""

    encoding: Encoding | None = None

    def encode_picture(self, image: Image.Image) -> Encoding:
        self.encoding = self.encoding or super().encode_picture(image)
        return self.encoding


def run_search_suite(setup: Setup) -> None:
    """Divide a copy of the library of `coco-fair`, and search both on a local Ray."""
    single_path = setup.libraries / "coco-fair"
    Library(single_path).index(setup.data / "coco-fair/images", text=False)
    encoder = CachingEncoder()
    single = Library(single_path, encoder=encoder)
    sharded_path = shutil.copytree(single_path, setup.scratch / "sharded")
    lines = (setup.data / "coco-fair/judged-queries.jsonl").read_text().splitlines()
    texts = [json.loads(line)["query"] for line in lines]
    picture_ids = [hit.id for hit in single.search(sort="name", limit=None)]
    with connect_to_ray("local", deque()), Library(sharded_path, encoder=encoder) as sharded:
        sharded.index(shards=_SHARD_COUNT, ray="local", text=False)
        compare_hits(single, sharded, generate_queries(texts, picture_ids))
        shards = [Library(shard.path, encoder=encoder) for shard in sharded.status().shards]
        compare_search_times(sharded, shards, texts)


def generate_queries(texts: Sequence[str], picture_ids: Sequence[int]) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    for _ in range(_QUERY_COUNT):
        marks = rng.sample(picture_ids, 5)
        parts = [
            {"text": rng.choice(texts)},
            {"text": rng.choice(texts)},
            {"where": rng.choice(_CONDITIONS)},
            {"like": marks[0]},
            {"relevant": marks[1:3], "irrelevant": marks[3:]},
        ]
        query = {"sort": rng.choice(_SORT_ORDERS), "offset": rng.choice([0, 0, 0, 20])}
        for part in rng.sample(parts, rng.randint(1, 2)):
            query |= part
        yield query | {"cutoff": rng.random() < 0.5, "exact": True}


def compare_hits(single: Library, sharded: Library, queries: Iterator[dict[str, Any]]) -> None:
    same_count = 0
    hit_count = 0
    max_difference = 0.0
    for query in queries:
        expected, actual = single.search(**query), sharded.search(**query)
        hit_count += len(expected)
        if [hit.id for hit in actual] == [hit.id for hit in expected]:
            same_count += actual.total == expected.total
        else:
            print("  different:", query)
        differences = [abs(a.score - b.score) for a, b in zip(actual, expected, strict=False)]
        max_difference = max([max_difference, *differences])
    print(f"\n{same_count} of {_QUERY_COUNT} queries have the same hits, order and total")
    print(f"  {hit_count:,} hits, whose scores differ by at most {max_difference:.1e}")


def compare_search_times(sharded: Library, shards: Sequence[Library], texts: Sequence[str]) -> None:
    """Print this process's CPU time for a warm search, whose text is already encoded."""

    def measure_milliseconds(library: Library, text: str) -> float:
        library.search(text, cutoff=False)
        start = time.process_time()
        library.search(text, cutoff=False)
        return (time.process_time() - start) * 1000

    coordinator_times = [measure_milliseconds(sharded, text) for text in texts]
    shard_times = [max(measure_milliseconds(each, text) for each in shards) for text in texts]
    print(f"\nCPU time of {len(texts)} warm searches, in ms: median, 95th percentile")
    for name, times in (("coordinator", coordinator_times), ("slowest shard", shard_times)):
        print(f"  {name:14}{statistics.median(times):6.1f}{np.percentile(times, 95):6.1f}")


def run_commit_suite(setup: Setup) -> None:
    """Index tiny files with an instant encoder, in one shard and in two, on a local Ray."""
    directory = setup.scratch / "pictures"
    directory.mkdir()
    rng = np.random.default_rng(0)
    for index in range(_COMMITTED_PICTURE_COUNT):
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(
            directory / f"{index}.jpg"
        )
    paths = (setup.scratch / f"library {number}" for number in count())
    print(f"\nPictures committed a second, of {_COMMITTED_PICTURE_COUNT:,}: first pass, whole run")
    with connect_to_ray("local", deque()):
        for _ in range(setup.round_count):
            one, two = (measure_commit_rates(next(paths), directory, each) for each in (1, 2))
            print(f"  1 shard {one.round()}, 2 shards {two.round()}, ratio {(two / one).round(2)}")


def measure_commit_rates(library_path: Path, directory: Path, shard_count: int) -> np.ndarray:
    """Return the rates of the first pass and of the whole run, in actors that have started."""
    assignment_end_time = 0.0

    def record_progress(progress: Progress) -> None:
        nonlocal assignment_end_time
        if progress.stage == "Assigning to shards":
            assignment_end_time = time.perf_counter()

    warm_up_directory = library_path.with_suffix(".warm-up")
    warm_up_directory.mkdir()
    for index in range(16):
        Image.new("RGB", (8, 8), (index * 15, 0, 0)).save(warm_up_directory / f"{index}.jpg")
    with Library(library_path, encoder=InstantEncoder(), progress=record_progress) as library:
        library.index(warm_up_directory, shards=shard_count, ray="local", **_INDEX_OPTIONS)
        start_time = time.perf_counter()
        report = library.index(directory, **_INDEX_OPTIONS)
        end_time = time.perf_counter()
    return report.added / (end_time - np.array([assignment_end_time, start_time]))
