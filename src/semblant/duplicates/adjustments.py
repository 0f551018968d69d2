"""Measure the slight edits that leave two pictures near-identical, so that neither is an extra."""

from typing import NamedTuple

from semblant.duplicates.edits import Appearance, measure_tilt

# Resizing and recompressing 40 photographs stayed below these, down to a JPEG quality of 15.
_MAX_TILT_ERROR_DEGREES = 0.3
_MAX_BRIGHTNESS_ERROR = 1  # grey levels
_MAX_CONTRAST_ERROR = 3  # likewise
_MAX_COLOR_ERROR = 1.5  # likewise; or the following fraction of the saturation, if that is more
_MAX_RELATIVE_COLOR_ERROR = 0.08


class Adjustments(NamedTuple):
    """How a picture differs from a reference, in multiples of what recompression can change."""

    tilt: float = 0
    brightness: float = 0
    contrast: float = 0
    blue_chroma: float = 0
    red_chroma: float = 0
    saturation: float = 0

    def differs_from(self, other: "Adjustments") -> bool:
        """Return whether an edit separates two pictures that have the same reference."""
        return any(
            abs(value - other_value) > 1 for value, other_value in zip(self, other, strict=True)
        )


NO_ADJUSTMENTS = Adjustments()


def measure_adjustments(reference: Appearance, copy: Appearance) -> Adjustments:
    """Return the adjustments of `copy`, whose appearance is relative to `reference`."""
    shadow_shift, _, highlight_shift = copy.tone_shifts.tolist()
    max_color_error = max(_MAX_COLOR_ERROR, _MAX_RELATIVE_COLOR_ERROR * reference.saturation)
    blue_chroma, red_chroma, saturation = (copy.color_shifts / max_color_error).tolist()
    return Adjustments(
        tilt=float(measure_tilt(copy.transform, reference.aspect_ratio)) / _MAX_TILT_ERROR_DEGREES,
        brightness=float(copy.tone_shifts.mean()) / _MAX_BRIGHTNESS_ERROR,
        contrast=(highlight_shift - shadow_shift) / _MAX_CONTRAST_ERROR,
        blue_chroma=blue_chroma,
        red_chroma=red_chroma,
        saturation=saturation,
    )
