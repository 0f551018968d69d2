"""Predict a custom concept from its label, its example pictures or both."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from semblant.common.arrays import Floats, Ids, normalize_vectors
from semblant.datatypes.box import Box
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.predictions import ABSENCE_THRESHOLD, ConceptPrediction
from semblant.detections import DetectorName
from semblant.encoding import Encoding
from semblant.ontology.library_taxonomy import LibraryTaxonomy, UserConcepts
from semblant.ontology.taxonomy import Concept
from semblant.ranking.calibration import load_mean_embedding
from semblant.ranking.example_terms import compute_visual_similarity
from semblant.ranking.match_boxes import compute_match_boxes
from semblant.ranking.terms import CandidateBatch
from semblant.vision.encoder import Encoder

_IDENTICAL_SIMILARITY = 0.95  # from this similarity up, a picture is treated as the example itself
_PICTURE_BATCH_SIZE = 256
_EXAMPLE_BATCH_SIZE = 16
_PEAK_SCORE_RANGE = 8, 13  # a higher one indicates a typical picture, which must not be penalized


def compute_name_signals(batch: CandidateBatch, label_embedding: Floats) -> dict[str, Floats]:
    """Return each picture's global and best region similarity to a label, and its peak score.

    These are the calibration signals of a custom concept that is taught by name.
    """
    (global_similarity,), (region_similarity,) = batch.compute_similarity(label_embedding[None])
    return {
        "whole": global_similarity,
        "region": region_similarity,
        "whole peak": batch.get_peak_scores().clip(*_PEAK_SCORE_RANGE),
    }


def compute_example_set_signals(
    batch: CandidateBatch,
    example_embeddings: Floats,
    mean_embedding: Floats,
    mean_crop_embedding: Floats,
) -> dict[str, Floats]:
    """Return the calibration signals of `batch` for a custom concept's examples.

    Very similar examples define a narrow concept, so the "spread" signal sets the threshold.
    """
    example_count = len(example_embeddings)
    similarity_sums: Floats = np.zeros((2, 1), np.float32)  # visual, then region
    best_similarity: Floats = np.full(1, -1, np.float32)
    for start in range(0, example_count, _EXAMPLE_BATCH_SIZE):
        examples = example_embeddings[start : start + _EXAMPLE_BATCH_SIZE]
        visual_similarity, region_similarity = compute_visual_similarity(
            batch, examples, mean_embedding, mean_crop_embedding
        )
        batch_sums = np.stack([visual_similarity.sum(axis=0), region_similarity.sum(axis=0)])
        similarity_sums = similarity_sums + batch_sums
        best_similarity = np.maximum(best_similarity, visual_similarity.max(axis=0))
    centered_examples = normalize_vectors(example_embeddings - mean_embedding)
    cosine_sum = np.square(centered_examples.sum(axis=0)).sum()  # over all ordered pairs
    mean_pairwise_cosine = (cosine_sum / example_count - 1) / max(example_count - 1, 1)
    return {
        "mean look": similarity_sums[0] / example_count,
        "best look": best_similarity,
        "mean part": similarity_sums[1] / example_count,
        "spread": 1 - mean_pairwise_cosine,
        "alone": np.asarray(example_count == 1, np.float32),
    }


def compute_custom_concept_probabilities(
    batch: CandidateBatch,
    custom_concept: CustomConcept,
    mean_embedding: Floats,
    mean_crop_embedding: Floats,
) -> Floats:
    """Return the probability of `custom_concept` in each picture of `batch`; 1 for its examples."""
    models = batch.calibration_models
    label_embedding = custom_concept.label_embedding
    examples = custom_concept.example_embeddings
    signals = {} if label_embedding is None else compute_name_signals(batch, label_embedding)
    if not len(examples):
        return models["taught by name"].compute_probabilities(signals)
    signals |= compute_example_set_signals(batch, examples, mean_embedding, mean_crop_embedding)
    probabilities = models["taught by examples"].compute_probabilities(signals)
    if label_embedding is not None:  # a vague label must not lower the examples' probability
        combined_probabilities = models["taught by both"].compute_probabilities(signals)
        probabilities = np.maximum(probabilities, combined_probabilities)
    return np.where(signals["best look"] >= _IDENTICAL_SIMILARITY, np.float32(1), probabilities)


def predict_custom_concept(
    batch: CandidateBatch,
    custom_concept: CustomConcept,
    library_taxonomy: LibraryTaxonomy,
    encoder: Encoder,
    select_pictures: Callable[[Ids], tuple[Encoding, Sequence[tuple[int, int]]]],
) -> Iterator[tuple[int, ConceptPrediction]]:
    """Yield (index in `batch`, prediction) for each picture that may contain `custom_concept`.

    `select_pictures` takes indexes in `batch`, and returns those pictures' encodings and sizes.
    `batch.get_confidences` must exclude descendants, so that no custom concept depends on another.
    """
    mean_crop_embedding = encoder.baselines().part
    probabilities = compute_custom_concept_probabilities(
        batch, custom_concept, load_mean_embedding(encoder.space), mean_crop_embedding
    )
    detector_class = library_taxonomy.find_detector_ancestor(custom_concept.concept)
    if detector_class and not custom_concept.extends_parent:
        # Examples of a dog on a sofa must not make the sofa alone match. The examples themselves,
        # whose probability is 1, are exempt.
        capped_probabilities = np.minimum(probabilities, batch.get_confidences(detector_class))
        probabilities = np.where(probabilities < 1, capped_probabilities, probabilities)
    region_query = custom_concept.label_embedding
    if region_query is None:
        region_query = custom_concept.example_embeddings.mean(axis=0) - mean_crop_embedding
    candidate_indexes = np.flatnonzero(probabilities >= ABSENCE_THRESHOLD)
    for start in range(0, len(candidate_indexes), _PICTURE_BATCH_SIZE):
        indexes = candidate_indexes[start : start + _PICTURE_BATCH_SIZE]
        encodings, sizes = select_pictures(indexes)
        boxes = compute_match_boxes(encodings.regions @ region_query, encodings.boxes).tolist()
        for index, box, size in zip(indexes.tolist(), boxes, sizes, strict=True):
            confidence = round(float(probabilities[index]), 3)
            pixel_box = Box.from_fractions(box, *size)
            yield index, ConceptPrediction(custom_concept.concept, confidence, "taught", pixel_box)


def build_library_taxonomy(
    custom_concepts: Sequence[CustomConcept],
    detector_name: DetectorName,
    user_concepts: UserConcepts | None = None,
) -> LibraryTaxonomy:
    """Return the built-in taxonomy, extended with `custom_concepts` and `user_concepts`."""
    concepts = [
        Concept(
            custom_concept.concept,
            custom_concept.label,
            (custom_concept.parent,) if custom_concept.parent else (),
            None,
            is_found_by_label=not custom_concept.extends_parent,
        )
        for custom_concept in custom_concepts
    ]
    return LibraryTaxonomy(detector_name.classes, concepts, user_concepts)
