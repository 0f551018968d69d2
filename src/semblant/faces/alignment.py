"""Crop a face at any angle and scale.

A point is the complex number x + iy, so one multiplication both rotates and scales it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Landmarks = NDArray[np.complex128]  # the eyes, the nose and the corners of the mouth

_ALIGNED_SIDE_PIXELS = 112
_MAX_OVERSAMPLING = 3
# The landmarks of SFace's training crops.
_TEMPLATE = np.array(
    [
        38.2946 + 51.6963j,
        73.5318 + 51.5014j,
        56.0252 + 71.7366j,
        41.5493 + 92.3655j,
        70.7299 + 92.2041j,
    ]
)


class SquareView(NamedTuple):
    """A square crop of `side` pixels around the point `center` of an image."""

    center: complex
    step: complex  # the image's offset for one pixel to the right in the crop
    side: int

    def map_points(self, points: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """Convert `points` from the crop to the image."""
        return self.center + self.step * (points - complex(self.side, self.side) / 2)

    def crop_image(self, image: Image.Image) -> Image.Image:
        """Return the crop, which is black outside `image`."""
        # The transform does not filter, so a large face is sampled finely and then averaged.
        oversampling = min(max(1, round(abs(self.step))), _MAX_OVERSAMPLING)
        step = self.step / oversampling
        (origin,) = self.map_points(np.zeros(1, complex))
        coefficients = (step.real, -step.imag, origin.real, step.imag, step.real, origin.imag)
        size = (self.side * oversampling,) * 2
        crop = image.transform(
            size, Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR
        )
        return crop.reduce(oversampling)


def fit_aligned_view(landmarks: Landmarks) -> SquareView:
    """Return the input crop of SFace: the one in which `landmarks` best fit its template."""
    offsets = landmarks - landmarks.mean()
    step = np.vdot(offsets, offsets) / np.vdot(offsets, _TEMPLATE)
    crop_center = complex(_ALIGNED_SIDE_PIXELS, _ALIGNED_SIDE_PIXELS) / 2
    center = landmarks.mean() + step * (crop_center - _TEMPLATE.mean())
    return SquareView(complex(center), complex(step), _ALIGNED_SIDE_PIXELS)
