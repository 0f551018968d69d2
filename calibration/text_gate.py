"""Fit the gate of the text pass: python -m calibration.text_gate LIBRARIES

The labels are what the reader finds in the training pictures of `coco` and `coco-fair`, and are
cached in LIBRARIES. Rendered screenshots are further positive examples.
"""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.screenshots import write_screenshots
from benchmarks.text import has_readable_word
from calibration.datasets import DatasetCache, IndexedDataset
from semblant.encoding import Encoding
from semblant.ocr.gate import get_gate_path
from semblant.ocr.reader import TextReader
from semblant.vision.siglip import SiglipEncoder

TARGET_RECALL = 0.94  # of the photographs with a readable word, in cross-validation
FOLD_COUNT = 4
REGULARIZATION = 0.3
SCREENSHOTS_PER_STYLE = 15
# The region vector starts from, and is regularized toward, the mean embedding of these texts.
PRIOR_TEXTS = (
    "text",
    "a sign with words",
    "letters",
    "a logo with a brand name",
    "printed words on a label",
    "a watermark with a name",
)
PRIOR_SCALE = 30


class Examples(NamedTuple):
    """Pictures' embeddings, and whether each has a readable word."""

    global_embeddings: np.ndarray  # (pictures, dimensions)
    region_embeddings: np.ndarray  # (pictures, regions, dimensions)
    labels: np.ndarray

    def select_rows(self, mask: np.ndarray) -> "Examples":
        return Examples(*(array[mask] for array in self))


def label_dataset(dataset: IndexedDataset, cache_path: Path) -> Examples:
    """Return the training pictures of `dataset`, reading those that `cache_path` lacks."""
    texts = json.loads(cache_path.read_text("utf-8")) if cache_path.exists() else {}
    slots = np.flatnonzero(dataset.training_mask)
    paths = [dataset.paths[slot] for slot in slots]
    reader = TextReader()
    for path in paths:
        if path.name not in texts:
            image = Image.open(path).convert("RGB")
            texts[path.name] = [line.text for line in reader.read_lines(image, image.size)]
    cache_path.write_text(json.dumps(texts), "utf-8")
    encodings = dataset.embeddings.read_encodings(slots)
    labels = np.array([has_readable_word(texts[path.name]) for path in paths])
    return Examples(encodings.whole, encodings.regions, labels)


def encode_screenshots(encoder: SiglipEncoder, directory: Path) -> Examples:
    """Return the screenshots in `directory`, which are rendered if it does not exist."""
    if not directory.exists():
        write_screenshots(directory, SCREENSHOTS_PER_STYLE, seed=0)
    paths = sorted(directory.iterdir())
    encodings = Encoding.stack_encodings([encoder.encode_picture(Image.open(p)) for p in paths])
    return Examples(encodings.whole, encodings.regions, np.ones(len(paths), bool))


def compute_features(examples: Examples, weights: np.ndarray) -> np.ndarray:
    """Return each global embedding and best region, of shape (pictures, 2, dimensions)."""
    best_indexes = (examples.region_embeddings @ weights[1]).argmax(axis=1)
    best_regions = examples.region_embeddings[np.arange(len(best_indexes)), best_indexes]
    return np.stack([examples.global_embeddings, best_regions], axis=1)


def compute_scores(examples: Examples, weights: np.ndarray) -> np.ndarray:
    return np.tensordot(compute_features(examples, weights), weights, 2)


def fit_weights(examples: Examples, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the weights and the bias of a logistic regression that is regularized to `prior`."""

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights = parameters[1:].reshape(prior.shape).astype(np.float32)
        features = compute_features(examples, weights)
        logits = np.tensordot(features, weights, 2) + parameters[0]
        errors = expit(logits) - examples.labels
        deviation = weights - prior
        loss = np.sum(np.logaddexp(0, logits) - examples.labels * logits)
        gradient = np.tensordot(errors, features, 1) + REGULARIZATION * deviation
        penalty = REGULARIZATION / 2 * np.sum(deviation**2)
        return loss + penalty, np.r_[errors.sum(), gradient.ravel()]

    start = np.r_[-compute_scores(examples, prior).mean(), prior.ravel()]
    solution = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"maxfun": 60}).x
    return solution[1:].reshape(prior.shape).astype(np.float32), solution[0]


def main() -> None:
    if len(sys.argv) != 2 or "SEMBLANT_DATA" not in os.environ:
        sys.exit(__doc__)
    libraries = Path(sys.argv[1]).absolute()
    datasets = DatasetCache(Path(os.environ["SEMBLANT_DATA"]).resolve(), libraries)
    encoder = SiglipEncoder()
    parts = [
        label_dataset(datasets[name], libraries / f"{name}-text.json")
        for name in ("coco", "coco-fair")
    ]
    photograph_count = sum(len(part.labels) for part in parts)
    parts.append(encode_screenshots(encoder, libraries / "screenshots"))
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    text_embedding = np.mean([encoder.encode_text(text).vector for text in PRIOR_TEXTS], axis=0)
    direction = PRIOR_SCALE * (text_embedding - encoder.baselines().text)
    prior = np.array([np.zeros_like(direction), direction], np.float32)

    folds = np.arange(len(examples.labels)) % FOLD_COUNT
    logits = np.zeros(len(folds))
    for fold in range(FOLD_COUNT):
        weights, bias = fit_weights(examples.select_rows(folds != fold), prior)
        logits[folds == fold] = compute_scores(examples.select_rows(folds == fold), weights) + bias
    photograph_logits, screenshot_logits = np.split(logits, [photograph_count])
    positive_logits = photograph_logits[examples.labels[:photograph_count]]
    min_logit = np.quantile(positive_logits, 1 - TARGET_RECALL)
    print(f"Photographs that are read: {np.mean(photograph_logits >= min_logit):.1%}")
    print(f"Screenshots that are read: {np.mean(screenshot_logits >= min_logit):.1%}")
    weights, bias = fit_weights(examples, prior)
    np.savez(get_gate_path(encoder.space), weights=weights, threshold=np.float32(min_logit - bias))


if __name__ == "__main__":
    main()
