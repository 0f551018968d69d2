"""Select a sample that covers both the appearance and the concepts of the selected pictures."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from semblant.common.arrays import Ids
from semblant.curation.embeddings import (
    PrincipalAxes,
    normalize_rows,
    read_embeddings,
    sample_indexes,
    transform_embeddings,
)
from semblant.curation.picture_concepts import read_concept_confidences
from semblant.curation.selection import (
    FixedRanking,
    Selection,
    SelectionRequest,
    build_ranked_hits,
    open_selection,
    validate_count,
)
from semblant.datatypes.hits import Hits
from semblant.progress import Progress
from semblant.session.read_session import ReadSession

_MAX_PARTITION_SIZE = 5000  # its similarity matrix takes 100 MB
_CANDIDATES_PER_PICTURE = 4
_PARTITION_COMPONENT_COUNT = 16


def select_diverse(request: SelectionRequest, count: int) -> Hits:
    """Return `count` of the selected pictures, or all if there are fewer, in the order chosen."""
    validate_count("count", count)
    with open_selection(request) as (session, selection, plan):
        ranking = session.get_cached(_select_sample, selection, min(count, len(selection.slots)))
        return build_ranked_hits(
            session, plan, ranking, slice(None), "coverage added to the sample"
        )


def _select_sample(session: ReadSession, selection: Selection, count: int) -> FixedRanking:
    """Sample each partition of the candidates in proportion to its size, and merge the samples."""
    if not count:
        return FixedRanking(np.empty(0, np.int64), np.empty(0, np.float32))
    candidate_count = max(_MAX_PARTITION_SIZE, _CANDIDATES_PER_PICTURE * count)
    candidates = selection.slots[sample_indexes(len(selection.slots), candidate_count)]
    selection.progress(Progress("Selecting a sample", 0, count, "pictures"))
    partitions = _partition_slots(session, selection, candidates)
    cumulative_sizes = np.cumsum([len(partition) for partition in partitions])
    slots: list[int] = []
    gains: list[float] = []
    for partition, end in zip(partitions, count * cumulative_sizes // len(candidates), strict=True):
        choices = _iterate_greedy_choices(session, partition)
        while len(slots) < end:
            index, gain = next(choices)
            slots.append(partition[index])
            gains.append(gain)
            selection.progress(Progress("Selecting a sample", len(slots), count, "pictures"))
    scores = np.array(gains, np.float32)
    order = np.argsort(-scores, kind="stable")
    return FixedRanking(np.array(slots)[order], scores[order])


def _partition_slots(session: ReadSession, selection: Selection, slots: Ids) -> list[Ids]:
    """Halve `slots` along their first principal axis, until no part exceeds the maximum size."""
    if len(slots) <= _MAX_PARTITION_SIZE:
        return [slots]
    sample = read_embeddings(session, slots[sample_indexes(len(slots), _MAX_PARTITION_SIZE)])
    axes = PrincipalAxes.fit_vectors(sample, _PARTITION_COMPONENT_COUNT)
    points = transform_embeddings(
        session, slots, axes.project_vectors, "Reading embeddings", selection.progress
    )

    def split_rows(rows: Ids) -> list[Ids]:
        if len(rows) <= _MAX_PARTITION_SIZE:
            return [slots[np.sort(rows)]]
        positions = points[rows] @ PrincipalAxes.fit_vectors(points[rows], 1).axes[:, 0]
        lower_rows, upper_rows = np.array_split(rows[np.argsort(positions, kind="stable")], 2)
        return split_rows(lower_rows) + split_rows(upper_rows)

    return split_rows(np.arange(len(slots)))


def _iterate_greedy_choices(session: ReadSession, slots: Ids) -> Iterator[tuple[int, float]]:
    """Yield the index of the picture that adds the most coverage, and that gain, until none remain.

    Coverage is each picture's cosine to its nearest chosen one (facility location), plus the
    weight of the chosen pictures' concepts. A gain can only fall, so a stale one is an upper bound.
    """
    embeddings = read_embeddings(session, slots)
    points = normalize_rows(embeddings - embeddings.mean(axis=0))
    similarities = points @ points.T
    coverage = np.zeros(len(slots), np.float32)
    confidences = read_concept_confidences(session, slots)
    concept_weights = _compute_concept_weights(confidences)

    def compute_gain(index: int) -> float:
        visual_gain = float((np.maximum(similarities[index], coverage) - coverage).sum())
        concepts = confidences[index].items()
        concept_gain = sum(concept_weights[name] * confidence for name, confidence in concepts)
        return visual_gain / len(slots) + concept_gain

    heap = [(-compute_gain(index), index) for index in range(len(slots))]
    heapq.heapify(heap)
    while heap:
        _, index = heapq.heappop(heap)
        gain = compute_gain(index)
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, index))
            continue
        np.maximum(coverage, similarities[index], out=coverage)
        for name, confidence in confidences[index].items():
            concept_weights[name] *= 1 - confidence
        yield index, gain


def _compute_concept_weights(confidences: list[dict[str, float]]) -> dict[str, float]:
    """Return weights that sum to 1, in proportion to the square root of each concept's count."""
    counts: dict[str, float] = defaultdict(float)
    for picture_confidences in confidences:
        for name, confidence in picture_confidences.items():
            counts[name] += confidence
    total = sum(count**0.5 for count in counts.values())
    return {name: count**0.5 / total for name, count in counts.items()}
