"""Build the conditions on one object's confidence and area."""

import math
import re
from decimal import Decimal

from semblant.datatypes.predictions import OBJECT_MEASURE_SCALE, PRESENCE_THRESHOLD
from semblant.filters.syntax_tree import MeasureBounds
from semblant.filters.value_types import get_comparison_bounds

_FRACTION_PATTERN = re.compile(r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+) ?(%?)")


def parse_measure_bounds(name: str, operator: str, value: str) -> MeasureBounds:
    """Return the bounds of the comparison `name operator value`, such as `area > 10%`.

    Raise `ValueError`, with a message for the user, if a part of it is invalid.
    """
    name = name.lower()
    if name not in ("confidence", "area"):
        raise ValueError("An object has a confidence and an area, as in: dog(area > 10%)")
    if operator in ("!=", "contains"):
        raise ValueError(f"Compare {name} with =, <, <=, > or >=.")
    match = _FRACTION_PATTERN.fullmatch(value)
    fraction = Decimal(match[1]) / (100 if match[2] else 1) if match else None
    if fraction is None or fraction > 1:
        raise ValueError(f"The {name} is a fraction from 0 to 1, or a percentage: 0.8 or 80%.")
    if name == "confidence" and fraction < PRESENCE_THRESHOLD:
        raise ValueError(
            f"An object has a confidence of {PRESENCE_THRESHOLD} or more. "
            "`unsure=True` lists the pictures with a weaker detection of a concept."
        )
    scaled = fraction * OBJECT_MEASURE_SCALE
    minimum, maximum = get_comparison_bounds(operator, math.ceil(scaled), math.floor(scaled))
    return MeasureBounds(name, minimum or 0, OBJECT_MEASURE_SCALE if maximum is None else maximum)
