"""Define a rectangle on a picture."""

from collections.abc import Sequence
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle in pixels of the upright picture. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def from_fractions(cls, fractions: Sequence[float], width: int, height: int) -> "Box":
        """Convert left, top, right, bottom from `fractions` (0 to 1) of a picture to pixels.

        The box is never empty, and never outside the picture of `width` by `height` pixels.
        """
        left = min(round(fractions[0] * width), width - 1)
        top = min(round(fractions[1] * height), height - 1)
        right = round(fractions[2] * width)
        bottom = round(fractions[3] * height)
        return cls(left, top, max(right, left + 1), max(bottom, top + 1))
