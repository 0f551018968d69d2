"""Compute the similarity of query vectors to pictures' global and region embeddings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids, compute_inner_products
from semblant.encoding import Encoding
from semblant.vector_store.embeddings import StoredEmbeddings

_PICTURE_BATCH_SIZE = 128  # a batch fits in one core's CPU cache


class SimilarityScores(NamedTuple):
    """Inner products with the global embedding and the best region, each (queries, pictures)."""

    global_similarity: Floats
    region_similarity: Floats


SimilarityFunction = Callable[[Floats], SimilarityScores]
"""Score a fixed set of pictures against query vectors of shape (queries, dimensions)."""


def compute_stored_similarity(
    embeddings: StoredEmbeddings, slots: Ids, queries: Floats
) -> SimilarityScores:
    """Score the pictures in `slots` against `queries`, of shape (queries, dimensions)."""
    global_scores, region_scores = np.empty((2, len(queries), len(slots)), np.float32)
    for start in range(0, len(slots), _PICTURE_BATCH_SIZE):
        batch_slice = slice(start, start + _PICTURE_BATCH_SIZE)
        batch = embeddings.read_slots(slots[batch_slice])
        global_scores[:, batch_slice] = compute_inner_products(queries, batch.global_embeddings)
        region_scores[:, batch_slice] = compute_region_similarities(batch, queries).max(axis=2)
    return SimilarityScores(global_scores, region_scores)


def compute_region_similarities(embeddings: StoredEmbeddings, queries: Floats) -> Floats:
    """Return the inner product of each query and region, of shape (queries, pictures, regions)."""
    codes = embeddings.region_records["codes"]
    scales = embeddings.region_records["scale"]
    products = compute_inner_products(queries, codes.reshape(-1, codes.shape[2]))
    similarities: Floats = products.reshape(len(queries), *scales.shape) * scales
    return similarities


def compute_batch_similarity(encodings: Encoding, queries: Floats) -> SimilarityScores:
    """Score a batch of in-memory `encodings` against `queries`, of shape (queries, dimensions)."""
    picture_count, region_count, dimensions = encodings.regions.shape
    products = queries @ encodings.regions.reshape(-1, dimensions).T
    global_scores = queries @ encodings.whole.T
    region_scores = products.reshape(-1, picture_count, region_count).max(axis=2)
    return SimilarityScores(global_scores, region_scores)
