"""Define a face that a picture's metadata names."""

from typing import NamedTuple

Fractions = tuple[float, float, float, float]
"""Left, top, right and bottom, from 0 to 1."""

# Of the smaller box. One program's box is tight around the face, and another's includes the hair.
_MIN_SHARED_AREA = 0.6


class NamedRegion(NamedTuple):
    """A person's name, and the box of the face in fractions of the upright picture."""

    name: str
    box: Fractions

    def has_same_face(self, other: "NamedRegion") -> bool:
        """Return whether most of the smaller of the two boxes is inside the larger."""
        left, top = map(max, self.box[:2], other.box[:2])
        right, bottom = map(min, self.box[2:], other.box[2:])
        smaller_area = min(_compute_area(self.box), _compute_area(other.box))
        return _compute_area((left, top, right, bottom)) >= _MIN_SHARED_AREA * smaller_area


def _compute_area(box: Fractions) -> float:
    left, top, right, bottom = box
    return max(right - left, 0) * max(bottom - top, 0)
