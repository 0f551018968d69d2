"""Build the rows and the sample queries of the default method's vector index.

A row is a picture's global embedding concatenated with one of its region embeddings. Any weighted
sum of the two similarities is then one inner product with a term's query vector.
"""

import numpy as np

from semblant.common.arrays import Floats, Ids, normalize_vectors
from semblant.encoding import Space
from semblant.index.auto.source import WeightedQueries
from semblant.ranking.calibration import load_concept_vectors, load_mean_embedding
from semblant.ranking.example_terms import build_crop_query_vector, build_example_query_vector
from semblant.ranking.text_similarity import build_text_query_vector, center_text_embedding
from semblant.vector_store.embeddings import StoredEmbeddings
from semblant.vision.encoder import EncodedText, Encoder

_SAMPLE_QUERY_COUNT = 2048  # of each kind
_BASIS_TOKEN_COUNTS = 2, 2, 2, 12  # mostly short, because short queries are harder to answer
# For each kind of phrase: concept count, token count, and distance from the mean text embedding.
_PHRASE_KINDS = ((1, 2, 0.5), (2, 6, 0.7), (4, 12, 0.8))


def build_index_rows(embeddings: StoredEmbeddings, row_ids: Ids) -> Floats:
    """Return an array of shape (rows, 2 * dimensions). A row id is slot * region count + region."""
    region_count = embeddings.region_records.shape[1]
    dimensions = embeddings.global_embeddings.shape[1]
    slots, slot_indexes = np.unique(row_ids // region_count, return_inverse=True)
    records = embeddings.region_records.reshape(-1).take(row_ids)
    rows = np.empty((len(row_ids), 2, dimensions), np.float32)
    rows[:, 0] = embeddings.global_embeddings[slots].astype(np.float32)[slot_indexes]
    np.multiply(records["codes"], records["scale"][:, None], out=rows[:, 1])
    return rows.reshape(len(row_ids), -1)


def build_query_basis(space: Space) -> Floats:
    """Return query vectors, one in each row, that span the text queries of `space`.

    In any query, the global half and the region half have nearly the same direction.
    """
    identity = np.eye(space.dimensions, dtype="f4")
    return np.vstack([build_text_query_vector(identity, count) for count in _BASIS_TOKEN_COUNTS])


def sample_query_vectors(
    embeddings: StoredEmbeddings, slots: Ids, encoder: Encoder
) -> list[WeightedQueries]:
    """Return a deterministic sample of typical queries, in one weighted group for each kind.

    The kinds are examples and crops drawn from `slots`, and phrases built from the vocabulary.
    """
    generator = np.random.default_rng(0)
    baselines = encoder.baselines()
    region_count = embeddings.region_records.shape[1]
    samples = generator.integers(len(slots) * region_count, size=_SAMPLE_QUERY_COUNT)
    slot_indexes, region_indexes = divmod(samples, region_count)
    row_ids = slots[slot_indexes] * region_count + region_indexes
    global_embeddings, region_embeddings = np.hsplit(build_index_rows(embeddings, row_ids), 2)

    mean_embedding = load_mean_embedding(encoder.space)
    example_queries = build_example_query_vector(global_embeddings, mean_embedding, baselines.part)
    crop_embeddings = normalize_vectors(global_embeddings + region_embeddings)
    crop_queries = build_crop_query_vector(crop_embeddings, baselines.part)
    groups = [WeightedQueries(example_queries, 0.2), WeightedQueries(crop_queries, 0.1)]

    concept_vectors = load_concept_vectors(encoder.space)
    if not len(concept_vectors):
        return groups
    for concept_count, token_count, distance in _PHRASE_KINDS:
        shape = concept_count, _SAMPLE_QUERY_COUNT
        offsets = normalize_vectors(generator.choice(concept_vectors, shape).sum(axis=0)) * distance
        phrases = EncodedText(normalize_vectors(baselines.text + offsets), token_count, cut=False)
        queries = build_text_query_vector(center_text_embedding(phrases, baselines), token_count)
        groups.append(WeightedQueries(queries, 0.25))
    return groups
