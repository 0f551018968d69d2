"""Score an attribute of a text, such as a colour, by contrast with its alternatives.

The encoder ranks any bus high for "red bus". It does know whether "red bus" fits a picture better
than "blue bus". Each attribute moves a text's embedding in a nearly constant direction. So those
directions show which attribute a text has, in any language, and give the embeddings of its
alternatives without running the encoder again.
"""

from typing import NamedTuple

import numpy as np

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats, normalize_vectors
from semblant.datatypes.metadata import COLOUR_NAMES
from semblant.ranking.config import CONFIG

# The attributes of one family exclude each other. Each is a template for a phrase about a subject.
COLOUR_FAMILY = "colour"
ATTRIBUTE_TEMPLATES = {
    COLOUR_FAMILY: [f"{colour} {{}}" for colour in COLOUR_NAMES],
    "setting": ["{} indoors", "{} outdoors"],
    "light": ["{} at night", "{} during the day"],
    "season": ["{} in spring", "{} in summer", "{} in autumn", "{} in winter"],
}


class TextAttribute(NamedTuple):
    """An attribute that a text has."""

    is_colour: bool
    strength: float  # the certainty that the text has it, above 0 and up to 1
    exclusiveness: float  # the certainty that the text says nothing else, from 0 to 1
    # Shape (alternatives, dimensions): add a row to the text's embedding to replace the attribute.
    substitutions: Floats


def find_text_attributes(centered_embedding: Floats, tables: NamedArrays) -> list[TextAttribute]:
    """Return the strongest attribute of each family that a text has.

    `centered_embedding` is the text's embedding minus the mean one. For each family, `tables` has
    its attributes' "directions", and the centered unit "embeddings" of the attributes alone.
    """
    attributes = []
    for family in ATTRIBUTE_TEMPLATES:
        directions = tables[f"{family}/directions"]
        projections = directions @ centered_embedding / np.square(directions).sum(axis=1)
        index = projections.argmax()
        cosine = tables[f"{family}/embeddings"][index] @ normalize_vectors(centered_embedding)
        is_colour = family == COLOUR_FAMILY
        if is_colour:
            strength = _rescale_value(projections[index], CONFIG.colour_projection_range)
        else:  # the cosine is low if a word merely suggests the attribute, as "coat" does winter
            strength = _rescale_value(projections[index], CONFIG.scene_projection_range)
            strength *= _rescale_value(cosine, CONFIG.scene_cosine_range)
        if strength:
            exclusiveness = _rescale_value(cosine, CONFIG.exclusive_attribute_cosine_range)
            substitutions = np.delete(directions, index, axis=0) - directions[index]
            attributes.append(TextAttribute(is_colour, strength, exclusiveness, substitutions))
    return attributes


def _rescale_value(value: float, value_range: tuple[float, float]) -> float:
    """Return the position of `value` in `value_range`, clipped to the range from 0 to 1."""
    return float(np.interp(value, value_range, (0, 1)))


def compute_attribute_log_odds(text_scores: Floats, alternative_scores: Floats) -> Floats:
    """Return the log odds that each picture has a text's attribute, and not an alternative.

    The visual scores have the shapes (pictures) and (alternatives, pictures).
    """
    logits = (alternative_scores - text_scores) / np.float32(CONFIG.attribute_temperature)
    log_odds: Floats = -np.logaddexp.reduce(logits, axis=0)
    return log_odds
