"""Score pictures against an example picture or a crop, by visual similarity and shared objects."""

from collections.abc import Mapping

import numpy as np

from semblant.common.arrays import Floats, normalize_vectors
from semblant.datatypes.evidence import TermEvidence
from semblant.ranking.calibration import LogisticModel, Signals
from semblant.ranking.config import CONFIG
from semblant.ranking.terms import CandidateBatch, HitBatch, TermScores


def compute_visual_similarity(
    batch: CandidateBatch,
    example_embeddings: Floats,
    mean_embedding: Floats,
    mean_crop_embedding: Floats,
) -> tuple[Floats, Floats]:
    """Return two similarities of the examples to `batch`, each of shape (examples, pictures).

    The first is the cosine of the global embeddings, both centered on `mean_embedding`. The second
    is the best region's inner product with the example, centered on `mean_crop_embedding`.
    """
    example_count = len(example_embeddings)
    centered_examples = normalize_vectors(example_embeddings - mean_embedding)
    queries = [mean_embedding[None], centered_examples, example_embeddings - mean_crop_embedding]
    global_similarity, region_similarity = batch.compute_similarity(np.vstack(queries))
    centered_norms = np.sqrt(1 - 2 * global_similarity[0] + mean_embedding @ mean_embedding)
    mean_products = (centered_examples @ mean_embedding)[:, None]
    cosines = (global_similarity[1 : 1 + example_count] - mean_products) / centered_norms
    return cosines, region_similarity[1 + example_count :]


def compute_example_signals(
    batch: CandidateBatch,
    example_embedding: Floats,
    mean_embedding: Floats,
    mean_crop_embedding: Floats,
    object_confidences: Mapping[str, float],
) -> dict[str, Floats]:
    """Return each picture's visual similarity to the example ("look") and its score ("fit").

    `object_confidences` has the confidence of each detector class in the example.
    """
    (visual_similarity,), (region_similarity,) = compute_visual_similarity(
        batch, example_embedding[None], mean_embedding, mean_crop_embedding
    )
    object_overlap = sum(
        np.square(confidence * batch.get_confidences(name))
        for name, confidence in object_confidences.items()
    )
    rate = CONFIG.shared_object_saturation_rate
    shared_object_score = 1 - np.exp(-rate * np.asarray(object_overlap, np.float32))
    bonus = (
        CONFIG.region_bonus_weight * region_similarity
        + CONFIG.shared_object_bonus_weight * shared_object_score
    )
    # An identical picture scores 1, which no other picture can reach.
    return {"look": visual_similarity, "fit": visual_similarity + (1 - visual_similarity) * bonus}


def build_example_query_vector(
    example_embedding: Floats, mean_embedding: Floats, mean_crop_embedding: Floats
) -> Floats:
    """Return the index query for an example: the gradient of its score at a typical hit.

    Several examples, one in each row of `example_embedding`, give one query in each row.
    """
    centered_example = example_embedding - mean_embedding
    norms = np.linalg.norm(centered_example, axis=-1, keepdims=True)
    global_gradient = (centered_example + CONFIG.typical_hit_similarity * mean_embedding) / norms**2
    region_weight = (1 - CONFIG.typical_hit_similarity) * CONFIG.region_bonus_weight
    region_gradient = region_weight * (example_embedding - mean_crop_embedding)
    return np.hstack([(1 - CONFIG.typical_hit_bonus) * global_gradient, region_gradient])


def build_crop_query_vector(crop_embedding: Floats, mean_crop_embedding: Floats) -> Floats:
    """Return the index query for a crop: its centered embedding, weighted for each row half."""
    centered_crop = crop_embedding - mean_crop_embedding
    region_weight = CONFIG.crop_region_weight
    return np.hstack([(1 - region_weight) * centered_crop, region_weight * centered_crop])


def score_crop_term(
    batch: CandidateBatch, crop_embedding: Floats, mean_crop_embedding: Floats
) -> TermScores:
    """Score `batch` against a crop of an example picture.

    Some regions score high against any crop. Subtracting `mean_crop_embedding` removes that bias.
    """
    centered_crop = crop_embedding - mean_crop_embedding
    (global_similarity,), (region_similarity,) = batch.compute_similarity(centered_crop[None])
    region_weight = CONFIG.crop_region_weight
    scores = (1 - region_weight) * global_similarity + region_weight * region_similarity
    # A crop that is far from the mean crop scores higher against every picture.
    signals = {"fit": scores, "oddity": np.linalg.norm(centered_crop)}
    return _calibrate_scores(batch.calibration_models.get("part"), signals)


def _calibrate_scores(model: LogisticModel | None, signals: Signals) -> TermScores:
    """Return the signal "fit" as the scores, with the log odds of `model` if there is one."""
    if model is None:
        return TermScores(signals["fit"], None)
    return TermScores(signals["fit"], model.compute_log_odds(signals), cutoff_log_odds=model.cutoff)


class ExampleTerm:
    """The `QueryTerm` of a whole example picture, whose objects are `object_confidences`."""

    weight = CONFIG.example_term_weight

    def __init__(
        self,
        example_embedding: Floats,
        mean_embedding: Floats,
        mean_crop_embedding: Floats,
        object_confidences: Mapping[str, float],
    ) -> None:
        self._embedding = example_embedding
        self._means = mean_embedding, mean_crop_embedding
        self._object_confidences = object_confidences
        self.concept_polarities: Mapping[str, bool] = dict.fromkeys(object_confidences, True)

    def get_query_vector(self) -> Floats:
        return build_example_query_vector(self._embedding, *self._means)

    def score_candidates(self, batch: CandidateBatch) -> TermScores:
        signals = compute_example_signals(
            batch, self._embedding, *self._means, self._object_confidences
        )
        return _calibrate_scores(batch.calibration_models.get("example"), signals)

    def explain_scores(self, batch: HitBatch) -> list[TermEvidence]:
        (similarities,), _ = compute_visual_similarity(
            batch.create_candidate_batch(), self._embedding[None], *self._means
        )
        return [
            TermEvidence(
                "example", similarity, concepts=batch.find_concepts(index, self.concept_polarities)
            )
            for index, similarity in enumerate(similarities.tolist())
        ]


class CropTerm:
    """The `QueryTerm` of a crop of an example picture."""

    weight = CONFIG.crop_term_weight

    def __init__(self, crop_embedding: Floats, mean_crop_embedding: Floats) -> None:
        self._embedding = crop_embedding
        self._mean_crop_embedding = mean_crop_embedding
        self.concept_polarities: Mapping[str, bool] = {}

    def get_query_vector(self) -> Floats:
        return build_crop_query_vector(self._embedding, self._mean_crop_embedding)

    def score_candidates(self, batch: CandidateBatch) -> TermScores:
        return score_crop_term(batch, self._embedding, self._mean_crop_embedding)

    def explain_scores(self, batch: HitBatch) -> list[TermEvidence]:
        centered_crop = self._embedding - self._mean_crop_embedding
        (similarities,), _ = batch.create_candidate_batch().compute_similarity(centered_crop[None])
        regions = batch.find_best_regions(centered_crop)
        return [
            TermEvidence("crop", similarity, region, box=region.box)
            for similarity, region in zip(similarities.tolist(), regions, strict=True)
        ]
