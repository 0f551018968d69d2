"""Fit the models for the cut-off of a search by example, and for `teach`."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from calibration.datasets import LIBRARY_TAXONOMY, IndexedDataset
from calibration.fitting import TrainingRows, fit_logistic_model
from semblant.concepts.custom_concepts import compute_example_set_signals, compute_name_signals
from semblant.concepts.tagging import create_tagged_batch
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.datatypes.box import Box
from semblant.media.decode import decode_picture
from semblant.ranking.calibration import LogisticModel, load_mean_embedding
from semblant.ranking.example_terms import compute_example_signals, score_crop_term
from semblant.ranking.terms import CandidateBatch
from semblant.ranking.text_similarity import center_text_embedding
from semblant.vision.siglip import SiglipEncoder

ENCODER = SiglipEncoder()

_EXAMPLE_RECALL = 0.9  # of the pictures in an example's class, in corel1k
_CROP_COUNT = 300
_CROP_CUTOFF = -1.39  # odds of 1 to 4: omitting a match is worse than showing a near miss
_NAME_SIGNAL_NAMES = ["whole", "region", "whole peak"]
_EXAMPLE_SIGNAL_NAMES = ["mean look", "best look", "mean part", "spread", "alone"]
_encode_text = cache(ENCODER.encode_text)


def create_candidate_batch(dataset: IndexedDataset, tagger: VocabularyTagger) -> CandidateBatch:
    """Return all pictures of `dataset` as a search would see them after tagging by `tagger`."""
    row_by_concept = {name: row for row, name in enumerate(tagger.concept_names)}
    confidences = np.zeros((len(row_by_concept), dataset.picture_count), np.float32)
    all_tags = []
    for slots in dataset.split_slots():
        encodings = dataset.embeddings.read_encodings(slots)
        detections = [dataset.detections[slot] for slot in slots]
        batch_tags = tagger.compute_tags(encodings, detections, [(1, 1)] * len(slots))
        all_tags += batch_tags
        for slot, tags in zip(slots, batch_tags, strict=True):
            # In reverse, a concept's highest confidence is written last.
            for prediction in reversed(tags.predictions):
                confidences[row_by_concept[prediction.concept], slot] = prediction.confidence

    @cache
    def get_confidences(concept: str) -> np.ndarray:
        subtree = LIBRARY_TAXONOMY.taxonomy.get_subtree(concept)
        rows = [row_by_concept[name] for name in subtree if name in row_by_concept]
        return confidences[rows].max(axis=0, initial=0)

    encodings = dataset.read_all_encodings()
    return create_tagged_batch(ENCODER.space, encodings, all_tags, get_confidences)


def fit_example_model(corel: IndexedDataset, candidates: CandidateBatch) -> LogisticModel:
    """Return the model of whether a picture is in the same class as an example."""
    mean_embedding, mean_crop_embedding = _load_mean_embeddings()
    batches = []
    for slot in range(0, corel.picture_count, 5):
        embedding = corel.embeddings.global_embeddings[slot].astype(np.float32)
        object_confidences = {
            name: candidates.get_confidences(name)[slot]
            for name in LIBRARY_TAXONOMY.detector_concepts[1:]  # all but person
        }
        signals = compute_example_signals(
            candidates, embedding, mean_embedding, mean_crop_embedding, object_confidences
        )
        labels = corel.themes == corel.themes[slot]
        mask = corel.slots != slot
        batches.append(TrainingRows.from_arrays(signals, labels, groups=slot // 5, mask=mask))
    model, _ = fit_logistic_model("example", *batches, signal_names=["fit"])
    return _set_cutoff_for_recall(model, batches, _EXAMPLE_RECALL)


def fit_crop_model(coco: IndexedDataset, candidates: CandidateBatch) -> LogisticModel:
    """Return the model of whether a picture contains the class of a cropped object."""
    large_objects = []
    for path, annotations in zip(coco.paths, coco.annotations, strict=True):
        for class_index, box in annotations:
            is_person = class_index == 0
            if not is_person and min(box[2:] - box[:2]) > 0.15:
                large_objects.append((path, class_index, box))
    paths, class_indexes, boxes = zip(*large_objects[::-3][:_CROP_COUNT], strict=True)
    mean_crop_embedding = ENCODER.baselines().part
    with ThreadPoolExecutor() as executor:
        embeddings = list(executor.map(_encode_crop, paths, boxes))
    batches = []
    for class_index, embedding in zip(class_indexes, embeddings, strict=True):
        signals = {
            "fit": score_crop_term(candidates, embedding, mean_crop_embedding).scores,
            "oddity": np.asarray(np.linalg.norm(embedding - mean_crop_embedding)),
        }
        labels = coco.object_counts[class_index] > 0
        batches.append(TrainingRows.from_arrays(signals, labels, class_index))
    model, _ = fit_logistic_model("part", *batches)
    return model._replace(cutoff=_CROP_CUTOFF)


def _encode_crop(path: Path, fractional_box: np.ndarray) -> np.ndarray:
    """Return the global embedding of the part of a picture file inside `fractional_box`."""
    picture = decode_picture(path, 1)
    box = Box.from_fractions(fractional_box.tolist(), picture.width, picture.height)
    return ENCODER.encode_picture(decode_picture(path, ENCODER.side, box).image).whole


def fit_custom_concept_models(
    datasets: dict[str, IndexedDataset], candidates: dict[str, CandidateBatch]
) -> dict[str, LogisticModel]:
    """Return the models for a concept that is taught by name, by examples, or by both."""
    rng = np.random.default_rng(0)
    mean_embedding, mean_crop_embedding = _load_mean_embeddings()
    name_batches = []
    example_batches = []
    for group, (dataset, concept, labels) in enumerate(_list_teachable_concepts(datasets)):
        if not 10 <= labels.sum() < len(labels) / 2:
            continue
        encoded_text = _encode_text(LIBRARY_TAXONOMY.taxonomy[concept].prompt)
        name_vector = center_text_embedding(encoded_text, ENCODER.baselines())
        name_signals = compute_name_signals(candidates[dataset.name], name_vector)
        name_batches.append(TrainingRows.from_arrays(name_signals, labels, group))
        if dataset.name == "coco":
            continue  # its objects are often tiny, and no user would choose those as examples
        for example_count in (1, 2, 3, 5, 8):
            example_slots = rng.choice(np.flatnonzero(labels), example_count, replace=False)
            examples = dataset.embeddings.global_embeddings[example_slots].astype(np.float32)
            signals = name_signals | compute_example_set_signals(
                candidates[dataset.name], examples, mean_embedding, mean_crop_embedding
            )
            mask = ~np.isin(dataset.slots, example_slots)
            example_batches.append(TrainingRows.from_arrays(signals, labels, group, mask=mask))
    models = {}
    for name, batches, signal_names in (
        ("taught by name", name_batches, _NAME_SIGNAL_NAMES),
        ("taught by examples", example_batches, _EXAMPLE_SIGNAL_NAMES),
        ("taught by both", example_batches, _NAME_SIGNAL_NAMES + _EXAMPLE_SIGNAL_NAMES),
    ):
        models[name], _ = fit_logistic_model(name, *batches, signal_names=signal_names)
    return models


def _list_teachable_concepts(
    datasets: dict[str, IndexedDataset],
) -> list[tuple[IndexedDataset, str, np.ndarray]]:
    """Return (dataset, concept name, label of each picture) for reliably labelled concepts.

    Those are Corel's animals and vehicles, and COCO's classes.
    """
    taxonomy = LIBRARY_TAXONOMY.taxonomy
    corel = datasets["corel5k"]
    coco = datasets["coco"]
    subtrees = taxonomy.get_subtree("animal.n.01") | taxonomy.get_subtree("vehicle.n.01")
    corel_concepts = [name for name in sorted(subtrees) if taxonomy[name].prompt]
    corel_pairs = zip(corel_concepts, corel.compute_mention_mask(corel_concepts), strict=True)
    coco_pairs = zip(LIBRARY_TAXONOMY.detector_concepts, coco.object_counts > 0, strict=True)
    return [
        *((corel, concept, labels) for concept, labels in corel_pairs),
        *((coco, concept, labels) for concept, labels in coco_pairs),
    ]


def _load_mean_embeddings() -> tuple[np.ndarray, np.ndarray]:
    """Return the mean embedding of pictures, and that of crops."""
    return load_mean_embedding(ENCODER.space), ENCODER.baselines().part


def _set_cutoff_for_recall(
    model: LogisticModel, batches: list[TrainingRows], recall: float
) -> LogisticModel:
    """Return `model` with the cut-off that `recall` of the positive rows pass."""
    positive_log_odds = np.concatenate(
        [model.compute_log_odds(batch.signals)[batch.labels] for batch in batches]
    )
    return model._replace(cutoff=round(float(np.quantile(positive_log_odds, 1 - recall)), 5))
