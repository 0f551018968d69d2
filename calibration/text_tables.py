"""Compute the text embeddings that ranking needs: those of attributes, and the caption bank."""

from collections.abc import Sequence

import numpy as np

from calibration.datasets import IndexedDataset
from semblant.common.array_file import write_arrays
from semblant.common.arrays import normalize_vectors
from semblant.ranking.attributes import ATTRIBUTE_TEMPLATES, COLOUR_FAMILY
from semblant.ranking.calibration import get_calibration_path
from semblant.ranking.hubness import CAPTION_BANK_SUFFIX, compute_soft_maxima
from semblant.ranking.text_similarity import (
    TEXT_TABLES_SUFFIX,
    center_text_embedding,
    load_text_tables,
)
from semblant.vision.encoder import Encoder

_COLOUR_SUBJECTS = (
    "bear bowl building bus car cat chair couch dog dress frisbee hat horse jacket plate shirt "
    "stove surfboard table train truck umbrella wall"
).split()
_SCENE_SUBJECTS = (
    "people, a dog, a street, a table, a child, trees, a car, a building, a landscape, a photo"
).split(", ")
_CAPTIONS_PER_PICTURE = 2


def write_text_tables(encoder: Encoder, breadth_weights: np.ndarray) -> None:
    """Write each attribute's direction and its own embedding, and `breadth_weights`."""

    def encode_texts(templates: Sequence[str], subject: str) -> np.ndarray:
        texts = [template.format(subject).strip() for template in templates]
        return np.array([encoder.encode_text(text).vector for text in texts])

    tables = {"breadth weights": breadth_weights.astype(np.float32)}
    for family, templates in ATTRIBUTE_TEMPLATES.items():
        subjects = _COLOUR_SUBJECTS if family == COLOUR_FAMILY else _SCENE_SUBJECTS
        mean_embeddings = np.mean([encode_texts(templates, each) for each in subjects], axis=0)
        tables[f"{family}/directions"] = mean_embeddings - mean_embeddings.mean(axis=0)
        own_embeddings = encode_texts(templates, "") - encoder.baselines().text
        tables[f"{family}/embeddings"] = normalize_vectors(own_embeddings)
    write_arrays(get_calibration_path(encoder.space, TEXT_TABLES_SUFFIX), tables)
    load_text_tables.cache_clear()


def write_caption_bank(
    encoder: Encoder, captioned_datasets: Sequence[IndexedDataset], reference: IndexedDataset
) -> None:
    """Write int8 embeddings of the training pictures' captions, and the typical hub score.

    That score is the mean over the pictures of `reference`, which no caption describes.
    """
    encoded_captions = [
        encoder.encode_text(" ".join(caption.split()))
        for dataset in captioned_datasets
        for slot in np.flatnonzero(dataset.training_mask)
        for caption in dataset.texts_by_slot[slot][:_CAPTIONS_PER_PICTURE]
    ]
    baselines = encoder.baselines()
    vectors = np.array([center_text_embedding(caption, baselines) for caption in encoded_captions])
    quantization_steps = np.abs(vectors).max(axis=1) / 127
    arrays = {
        "codes": np.rint(vectors / quantization_steps[:, None]).astype(np.int8),
        "steps": quantization_steps,
        "typical_score": compute_soft_maxima(vectors, reference.read_all_encodings().whole).mean(),
    }
    write_arrays(get_calibration_path(encoder.space, CAPTION_BANK_SUFFIX), arrays)
