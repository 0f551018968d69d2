"""Compare pictures with the embedding of a text."""

from functools import cache
from typing import NamedTuple

import numpy as np

from semblant.common.array_file import NamedArrays, map_arrays
from semblant.common.arrays import Floats
from semblant.encoding import Space
from semblant.ranking.attributes import (
    TextAttribute,
    compute_attribute_log_odds,
    find_text_attributes,
)
from semblant.ranking.calibration import get_calibration_path
from semblant.ranking.config import CONFIG
from semblant.ranking.terms import CandidateBatch
from semblant.vision.encoder import Baselines, EncodedText, Encoder

TEXT_TABLES_SUFFIX = "-text.arrays"
# The probability that a top hit lacks an attribute. With 0.5, the index misses a fifth of the hits.
_TYPICAL_ATTRIBUTE_DOUBT = 0.1


class VisualScores(NamedTuple):
    """The visual part of each picture's score, and the signals for the model of a match."""

    scores: Floats
    signals: dict[str, "Floats | float"]


@cache
def load_text_tables(space: Space) -> NamedArrays:
    """Return the attributes' arrays and the "breadth weights"; none if `space` is uncalibrated."""
    path = get_calibration_path(space, TEXT_TABLES_SUFFIX)
    return map_arrays(path) if path.exists() else {}


def center_text_embedding(text: EncodedText, baselines: Baselines) -> Floats:
    """Return the embedding of `text` minus a fraction of the mean text embedding.

    Some pictures and regions score high against any text. The subtraction removes that bias.
    """
    return text.vector - baselines.text * np.float32(CONFIG.text_mean_weight)


def build_text_query_vector(text_embedding: Floats, token_count: int) -> Floats:
    """Return the index query for a text: `text_embedding`, weighted for each half of a row."""
    region_weight = _interpolate_by_length(token_count, CONFIG.text_region_weights)
    return np.hstack([(1 - region_weight) * text_embedding, region_weight * text_embedding])


class TextSimilarity:
    """The visual scorer of a text, which `encoder` has encoded as `encoded_text`."""

    def __init__(self, encoded_text: EncodedText, encoder: Encoder) -> None:
        baselines = encoder.baselines()
        self.embedding = center_text_embedding(encoded_text, baselines)
        self._token_count = encoded_text.length
        self._attributes: list[TextAttribute] = []
        self._breadth = 0.0
        if tables := load_text_tables(encoder.space):
            self._attributes = find_text_attributes(encoded_text.vector - baselines.text, tables)
            self._breadth = float(tables["breadth weights"] @ encoded_text.vector)

    def get_query_vector(self) -> Floats:
        """Return the gradient of the visual score at a typical hit."""
        embedding = self.embedding
        for attribute in self._attributes:
            slope = self._get_attribute_weight(attribute) * _TYPICAL_ATTRIBUTE_DOUBT
            embedding = embedding - np.float32(slope) * attribute.substitutions.mean(axis=0)
        return build_text_query_vector(embedding, self._token_count)

    def score_pictures(self, batch: CandidateBatch) -> VisualScores:
        """Score `batch` against the text, and against the alternatives to its attributes."""
        alternatives = [self.embedding + each.substitutions for each in self._attributes]
        global_similarities, region_similarities = batch.compute_similarity(
            np.vstack([self.embedding, *alternatives])
        )
        region_weight = _interpolate_by_length(self._token_count, CONFIG.text_region_weights)
        all_fits = (1 - region_weight) * global_similarities + region_weight * region_similarities
        (fit,), *alternative_fits = np.split(all_fits, np.cumsum([1, *map(len, alternatives)])[:-1])
        hub_weight = _interpolate_by_length(self._token_count, CONFIG.hub_weights)
        scores = fit - hub_weight * batch.get_hub_scores()
        signals: dict[str, Floats | float] = {
            "fit": fit,
            "whole": global_similarities[0],
            "breadth": self._breadth,
            "log token count": float(np.log(max(self._token_count, 1))),
        }
        for attribute, fits in zip(self._attributes, alternative_fits, strict=True):
            log_odds = compute_attribute_log_odds(fit, fits)
            log_probabilities: Floats = -np.logaddexp(np.float32(0), -log_odds)
            weight = self._get_attribute_weight(attribute) * CONFIG.attribute_temperature
            scores = scores + weight * log_probabilities
            kind = "colour" if attribute.is_colour else "scene"
            attribute_signals: dict[str, Floats | float] = {
                f"has {kind}": attribute.strength,
                f"{kind} contrast": attribute.strength * log_probabilities,
                "attribute alone": attribute.exclusiveness,
                "attribute alone, contrast": attribute.exclusiveness * log_odds,
            }
            for name, values in attribute_signals.items():
                signals[name] = signals.get(name, 0) + values
        return VisualScores(scores, signals)

    def _get_attribute_weight(self, attribute: TextAttribute) -> float:
        """Return the weight of the contrast of `attribute`, relative to that of the similarity."""
        weights = CONFIG.colour_weights if attribute.is_colour else CONFIG.scene_weights
        return attribute.strength * float(_interpolate_by_length(self._token_count, weights))


def _interpolate_by_length(token_count: int, values: tuple[float, float]) -> np.float32:
    """Return a weight between `values`, which are those for a short text and for a sentence."""
    return np.float32(np.interp(token_count, CONFIG.text_token_count_range, values))
