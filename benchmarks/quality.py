"""Compare the ranking quality of the public `search` with plain cosine ranking in float32."""

import csv
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.harness import Setup
from benchmarks.plain import PlainPipeline
from semblant import Library
from semblant.evaluation.metrics import Judged

MIN_PICTURES_PER_CLASS = 5


@dataclass(frozen=True)
class RetrievalQuery:
    """A text or an example picture, with the pictures that are relevant to it."""

    relevant_paths: set[Path]
    text: str = ""
    example_path: Path | None = None


@dataclass(frozen=True)
class RetrievalTask:
    """Queries on a directory of pictures, and the metric that scores the first `limit` hits."""

    name: str
    picture_directory: Path
    queries: list[RetrievalQuery] = field(repr=False)
    metric: Callable[[Judged], float] = Judged.average_precision
    limit: int | None = None


def load_flickr8k_task(data_directory: Path) -> RetrievalTask:
    """Return the task of finding each Flickr8k picture by each of its first two captions."""
    directory = data_directory / "flickr8k/images"
    queries = []
    for line in (data_directory / "flickr8k/captions.txt").read_text("utf-8").splitlines():
        key, caption = line.split("\t")
        file_name, caption_index = key.split("#")
        if int(caption_index) < 2:
            queries.append(RetrievalQuery({directory / file_name}, text=caption))
    metric = partial(Judged.recall, k=1)
    return RetrievalTask("flickr8k, captions, R@1", directory, queries, metric, limit=1)


def load_corel1k_task(data_directory: Path) -> RetrievalTask:
    """Return the task of finding the rest of each Corel-1K picture's class."""
    directory = data_directory / "corel1k"
    classes = [set(class_directory.iterdir()) for class_directory in sorted(directory.iterdir())]
    return RetrievalTask("corel1k, by example, mAP", directory, _create_example_queries(classes))


def load_corel5k_task(data_directory: Path) -> RetrievalTask:
    """Return the task of finding the rest of every tenth Corel-5K picture's theme."""
    paths_by_theme = defaultdict(set)
    for row in _read_corel5k_labels(data_directory):
        paths_by_theme[row["theme"]].add(data_directory / "corel5k" / row["file"])
    queries = _create_example_queries(paths_by_theme.values())[::10]
    return RetrievalTask("corel5k, by example, mAP", data_directory / "corel5k/images", queries)


def load_corel5k_keywords(data_directory: Path) -> list[str]:
    """Return the distinct keywords of Corel-5K, sorted."""
    rows = _read_corel5k_labels(data_directory)
    return sorted({keyword for row in rows for keyword in row["keywords"].split()})


def _read_corel5k_labels(data_directory: Path) -> list[dict[str, str]]:
    with (data_directory / "corel5k/labels.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def load_coco_task(data_directory: Path) -> RetrievalTask:
    """Return the task of finding the pictures of each COCO class by its name."""
    classes = load_scored_coco_classes(data_directory)
    queries = [RetrievalQuery(set(counts), text=name) for name, counts in classes.items()]
    return RetrievalTask("coco, class names, mAP", data_directory / "coco/images", queries)


def load_coco_examples_task(data_directory: Path) -> RetrievalTask:
    """Return the task of finding the pictures that share a class with each COCO picture.

    This is the strict rule: sharing only the class person does not make a picture relevant.
    """
    relevant_by_path: dict[Path, set[Path]] = defaultdict(set)
    for name, counts in count_coco_objects(data_directory).items():
        if name != "person":
            for path in counts:
                relevant_by_path[path].update(counts.keys() - {path})
    queries = [
        RetrievalQuery(relevant_paths, example_path=path)
        for path, relevant_paths in sorted(relevant_by_path.items())
        if relevant_paths
    ]
    metric = partial(Judged.average_precision, k=50)
    directory = data_directory / "coco/images"
    return RetrievalTask("coco, by example, mAP@50", directory, queries, metric, limit=50)


TASK_LOADERS = (
    load_flickr8k_task,
    load_corel1k_task,
    load_corel5k_task,
    load_coco_task,
    load_coco_examples_task,
)


def count_coco_objects(
    data_directory: Path, dataset_name: str = "coco"
) -> dict[str, Counter[Path]]:
    """Return the number of annotated objects, by class name and then by picture path."""
    labels = json.loads((data_directory / dataset_name / "instances.json").read_text("utf-8"))
    directory = data_directory / dataset_name / "images"
    paths = {image["id"]: directory / image["file_name"] for image in labels["images"]}
    class_names = {category["id"]: category["name"] for category in labels["categories"]}
    counts_by_class = {name: Counter[Path]() for name in class_names.values()}
    for annotation in labels["annotations"]:
        counts = counts_by_class[class_names[annotation["category_id"]]]
        counts[paths[annotation["image_id"]]] += 1
    return counts_by_class


def load_scored_coco_classes(data_directory: Path) -> dict[str, Counter[Path]]:
    """Return `count_coco_objects` without person and the classes that have too few pictures."""
    return {
        name: counts
        for name, counts in count_coco_objects(data_directory).items()
        if name != "person" and len(counts) >= MIN_PICTURES_PER_CLASS
    }


def _create_example_queries(classes: Iterable[set[Path]]) -> list[RetrievalQuery]:
    """Return a query for each picture, to which the other pictures of its class are relevant."""
    return [
        RetrievalQuery(class_paths - {path}, example_path=path)
        for class_paths in classes
        for path in sorted(class_paths)
    ]


def measure_ranking_quality(task: RetrievalTask, library: Library) -> float:
    """Return the mean of the task's metric for `library.search`, without the cut-off."""

    def rank_paths(query: RetrievalQuery) -> list[Path]:
        text = query.text or None
        hits = library.search(text, like=query.example_path, limit=task.limit, cutoff=False)
        return [hit.path for hit in hits]

    return _compute_mean_metric(task, map(rank_paths, task.queries))


def run_suite(setup: Setup) -> None:
    """Print each task's score for Semblant and for the plain pipeline."""
    plain = PlainPipeline()
    encode_directory = cache(
        lambda directory: plain.encode_pictures(sorted(directory.rglob("*.jpg")))
    )
    print(f"\n{'':28}queries  Semblant  float32 cosine")
    for load_task in TASK_LOADERS:
        task = load_task(setup.data)
        score = measure_ranking_quality(task, setup.index_dataset(task.picture_directory))
        baseline_rankings = _rank_by_cosine(task, plain, encode_directory(task.picture_directory))
        baseline_score = _compute_mean_metric(task, baseline_rankings)
        print(f"{task.name:28}{len(task.queries):7}{score:10.4f}{baseline_score:16.4f}", flush=True)


def _rank_by_cosine(
    task: RetrievalTask, plain: PlainPipeline, embeddings: np.ndarray
) -> Iterator[list[Path]]:
    """Yield each query's ranking. `embeddings` has a row for each JPEG, in sorted path order."""
    paths = sorted(task.picture_directory.rglob("*.jpg"))
    query_vectors = []
    for query in task.queries:
        if query.example_path:
            query_vectors.append(embeddings[paths.index(query.example_path)])
        else:
            query_vectors.append(plain.encode_texts([query.text])[0])
    for query, scores in zip(task.queries, np.array(query_vectors) @ embeddings.T, strict=True):
        yield [paths[row] for row in np.argsort(-scores) if paths[row] != query.example_path]


def _compute_mean_metric(task: RetrievalTask, rankings: Iterable[list[Path]]) -> float:
    """Return the mean of the task's metric, given a ranking for each of its queries."""
    pairs = zip(rankings, task.queries, strict=True)
    return fmean(task.metric(Judged.of(ranking, query.relevant_paths)) for ranking, query in pairs)
