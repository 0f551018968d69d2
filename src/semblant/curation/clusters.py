"""Cluster pictures by k-means, and name each cluster by the concepts that distinguish it."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.curation.embeddings import (
    PrincipalAxes,
    iterate_batch_indexes,
    read_embeddings,
    sample_indexes,
)
from semblant.curation.picture_concepts import read_concept_confidences
from semblant.curation.selection import (
    Selection,
    SelectionRequest,
    iterate_pictures,
    open_selection,
    validate_count,
)
from semblant.datatypes.curation import PictureCluster
from semblant.errors import InputError
from semblant.index.papers.splits import run_k_means
from semblant.ontology.taxonomy import Taxonomy
from semblant.progress import Progress
from semblant.session.read_session import ReadSession

_MAX_CLUSTER_COUNT = 2000
_MAX_DEFAULT_CLUSTER_COUNT = 50
_MIN_TRAINING_SIZE = 4096
_TRAINING_SIZE_PER_CLUSTER = 10
_COMPONENT_COUNT_RANGE = 16, 128
_TOTAL_SEED_COUNT = 200  # of all runs of k-means together
_NAMING_SAMPLE_SIZE = 200  # of each cluster
_MIN_CONCEPT_SHARE = 0.1
_MAX_CONCEPT_COUNT = 8
_NAME_CONCEPT_COUNT = 3


class NamedCluster(NamedTuple):
    """A `PictureCluster` whose pictures are slots."""

    name: str
    concepts: dict[str, float]
    slots: Ids


def cluster_pictures(request: SelectionRequest, count: int | None) -> list[PictureCluster]:
    """Return at most `count` clusters of the selected pictures, the largest first."""
    with open_selection(request) as (session, selection, _):
        clusters = []
        done_count = 0
        for name, concepts, slots in get_clusters(session, selection, count):
            pictures = [(each.id, each.paths[0]) for each in iterate_pictures(session, slots)]
            clusters.append(PictureCluster(name, dict(concepts), *zip(*pictures, strict=True)))
            done_count += len(slots)
            request.progress(
                Progress("Listing files", done_count, len(selection.slots), "pictures")
            )
        return clusters


def get_clusters(
    session: ReadSession, selection: Selection, count: int | None
) -> list[NamedCluster]:
    """Return the cached clusters. The default `count` is the cube root of the picture count."""
    picture_count = len(selection.slots)
    if count is None:
        count = min(max(round(math.cbrt(picture_count)), 1), _MAX_DEFAULT_CLUSTER_COUNT)
    validate_count("count", count, minimum=1)
    count = min(count, picture_count)
    if count > _MAX_CLUSTER_COUNT:
        raise InputError(f"count must be at most {_MAX_CLUSTER_COUNT:,} clusters, got {count:,}.")
    return session.get_cached(_compute_clusters, selection, count) if count else []


def _compute_clusters(session: ReadSession, selection: Selection, count: int) -> list[NamedCluster]:
    """Fit the centers to a sample, and assign every picture to its nearest one."""
    slots = selection.slots
    selection.progress(Progress("Clustering", 0, len(slots), "pictures"))
    training_size = max(_MIN_TRAINING_SIZE, _TRAINING_SIZE_PER_CLUSTER * count)
    sample = read_embeddings(session, slots[sample_indexes(len(slots), training_size)])
    # Further components hold the variation within the clusters, which would split them.
    axes = PrincipalAxes.fit_vectors(sample, int(np.clip(2 * count, *_COMPONENT_COUNT_RANGE)))
    centers = _fit_centers(axes.project_vectors(sample), count)

    assignments = np.empty(len(slots), np.int64)
    typicalities = np.empty(len(slots), np.float32)
    for batch in iterate_batch_indexes(len(slots), "Clustering", selection.progress):
        points = axes.project_vectors(read_embeddings(session, slots[batch]))
        scores = points @ centers.T - np.vecdot(centers, centers) / 2
        assignments[batch] = scores.argmax(axis=1)
        typicalities[batch] = scores.max(axis=1)
    order = np.lexsort((-typicalities, assignments))
    members = np.split(slots[order], np.flatnonzero(np.diff(assignments[order])) + 1)
    return _name_clusters(session, sorted(members, key=len, reverse=True))


def _fit_centers(points: Floats, count: int) -> Floats:
    """Return the centers of the run of k-means that has the least squared error."""
    rng = np.random.default_rng(0)
    doubles = points.astype(np.float64)
    run_count = int(np.clip(_TOTAL_SEED_COUNT // count, 1, 20))
    runs = (run_k_means(doubles, count, rng) for _ in range(run_count))
    _, centers = min(runs, key=lambda run: ((doubles - run[1][run[0]]) ** 2).sum())
    return centers.astype(np.float32)


def _name_clusters(session: ReadSession, members: list[Ids]) -> list[NamedCluster]:
    """Name each array of slots in `members`, from the concepts of a sample of it."""
    cluster_shares = []
    overall_shares: dict[str, float] = {}
    picture_count = sum(map(len, members))
    for slots in members:
        sample = slots[sample_indexes(len(slots), _NAMING_SAMPLE_SIZE)]
        counts = Counter(
            name for each in read_concept_confidences(session, sample) for name in each
        )
        shares = {name: count / len(sample) for name, count in counts.items()}
        cluster_shares.append(shares)
        for name, share in shares.items():
            overall_shares[name] = overall_shares.get(name, 0) + share * len(slots) / picture_count

    clusters = []
    name_counts: Counter[str] = Counter()
    for slots, shares in zip(members, cluster_shares, strict=True):
        concepts = _select_concepts(session.library_taxonomy.taxonomy, shares, overall_shares)
        name = ", ".join(list(concepts)[:_NAME_CONCEPT_COUNT]) or "unnamed"
        name_counts[name] += 1
        unique_name = name if name_counts[name] == 1 else f"{name} ({name_counts[name]})"
        clusters.append(NamedCluster(unique_name, concepts, slots))
    return clusters


def _select_concepts(
    taxonomy: Taxonomy, shares: dict[str, float], overall_shares: dict[str, float]
) -> dict[str, float]:
    """Return {label: share} for the concepts that are frequent in a cluster and rare elsewhere.

    A concept is omitted if it is an ancestor of an earlier one, because it would add nothing.
    """

    def get_sort_key(name: str) -> tuple[float, int, str]:
        distinctiveness = shares[name] * math.log1p(shares[name] / overall_shares[name])
        return -distinctiveness, -len(taxonomy.get_lineage(name)), name

    shares_by_label: dict[str, float] = {}
    implied_concepts: set[str] = set()
    frequent_concepts = [name for name, share in shares.items() if share >= _MIN_CONCEPT_SHARE]
    for name in sorted(frequent_concepts, key=get_sort_key):
        if name not in implied_concepts and len(shares_by_label) < _MAX_CONCEPT_COUNT:
            shares_by_label.setdefault(taxonomy[name].label, shares[name])
            implied_concepts.update(taxonomy.get_lineage(name))
    return shares_by_label
