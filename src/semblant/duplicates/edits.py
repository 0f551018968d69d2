"""Describe how one picture was edited from another, and name those edits."""

import math
from dataclasses import dataclass, field

import numpy as np

from semblant.common.arrays import Floats

ROTATED = "rotated"
MIRRORED = "mirrored"
CROPPED = "cropped"
STRAIGHTENED = "straightened"
GREYSCALE = "greyscale"

MIN_STRAIGHTENING_DEGREES = 0.6
_MAX_CROPPED_AREA = 0.96
# These are in grey levels.
_MIN_TONE_SHIFT = 3
_MIN_GREYSCALE_TONE_SHIFT = 20  # the formulas for greyscale differ by less
_MIN_CONTRAST_SHIFT = 7
_MIN_COLOR_SHIFT = 4
_MAX_GREY_SATURATION = 0.7
_MIN_COLOR_SATURATION = 1.5


@dataclass(frozen=True, eq=False)
class Appearance:
    """A picture, relative to a reference that all pictures of its group share."""

    aspect_ratio: float
    saturation: float
    # To the reference's coordinates, as `coarse_search.py` defines it.
    transform: Floats = field(default_factory=lambda: np.eye(3, dtype=np.float32))
    # The picture's values less the reference's, as in `SketchDifferences`.
    tone_shifts: Floats = field(default_factory=lambda: np.zeros(3, np.float32))
    color_shifts: Floats = field(default_factory=lambda: np.zeros(3, np.float32))

    @property
    def area(self) -> float:
        """The area that the picture shows, where that of the reference is 1."""
        return float(abs(np.linalg.det(self.transform)))


def list_edits(original: Appearance, copy: Appearance) -> tuple[str, ...]:
    """Return the names of the edits that turn `original` into `copy`."""
    return (*_list_geometric_edits(original, copy), *_list_tonal_edits(original, copy))


def has_other_proportions(original: Appearance, copy: Appearance, tolerance: float = 0.03) -> bool:
    """Return whether the aspect ratios differ by over `tolerance`, other than by a rotation."""
    change = abs(math.log(copy.aspect_ratio)) - abs(math.log(original.aspect_ratio))
    return abs(change) > tolerance


def measure_tilt(transforms: Floats, source_aspect_ratios: Floats | float) -> Floats:
    """Return the degrees by which each of `transforms` exceeds a right angle, from -45 to 45."""
    angles = np.arctan2(transforms[..., 1, 0] * source_aspect_ratios, transforms[..., 0, 0])
    degrees: Floats = (np.degrees(angles) + 45) % 90 - 45
    return degrees


def measure_straightening(transforms: Floats, source_aspect_ratios: Floats | float) -> Floats:
    """Return the magnitude of `measure_tilt`."""
    degrees: Floats = abs(measure_tilt(transforms, source_aspect_ratios))
    return degrees


def _list_geometric_edits(original: Appearance, copy: Appearance) -> list[str]:
    transform = np.linalg.solve(original.transform, copy.transform)
    is_transposed = abs(transform[0, 1]) > abs(transform[0, 0])
    is_mirrored = np.linalg.det(transform) < 0
    edits = []
    if is_transposed or (transform[0, 0] < 0 and not is_mirrored):
        edits.append(ROTATED)
    if is_mirrored:
        edits.append(MIRRORED)
    if measure_straightening(transform, original.aspect_ratio) >= MIN_STRAIGHTENING_DEGREES:
        edits.append(STRAIGHTENED)
        if not has_other_proportions(original, copy):
            return edits  # cropping the corners is a part of straightening
    if copy.area < _MAX_CROPPED_AREA * original.area:
        edits.append(CROPPED)
    return edits


def _list_tonal_edits(original: Appearance, copy: Appearance) -> list[str]:
    lower_saturation, higher_saturation = sorted([original.saturation, copy.saturation])
    is_one_grey = (
        lower_saturation < _MAX_GREY_SATURATION and higher_saturation > _MIN_COLOR_SATURATION
    )
    shifts = copy.tone_shifts - original.tone_shifts
    mean_shift = shifts.mean()
    contrast_shift = abs(shifts[-1] - shifts[0])
    min_shift = _MIN_GREYSCALE_TONE_SHIFT if is_one_grey else _MIN_TONE_SHIFT
    edits = []
    if abs(mean_shift) >= min_shift and abs(mean_shift) > contrast_shift / 3:
        edits.append("brightened" if mean_shift > 0 else "darkened")
    elif contrast_shift >= max(min_shift, _MIN_CONTRAST_SHIFT):
        edits.append("contrast")
    if is_one_grey:
        edits.append(GREYSCALE if copy.saturation == lower_saturation else "recoloured")
    elif not edits and abs(copy.color_shifts - original.color_shifts).max() >= _MIN_COLOR_SHIFT:
        edits.append("recoloured")
    return edits
