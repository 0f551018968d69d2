"""Convert pictures to the input of SigLIP's picture tower."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from semblant.vision.siglip.checkpoint import (
    PATCH_COUNT,
    PATCH_GRID_SIDE,
    PATCH_SIDE_PIXELS,
    SIGLIP_SIDE_PIXELS,
)

if TYPE_CHECKING:
    from PIL.Image import Image


def extract_patches(image: "Image") -> NDArray[np.uint8]:
    """Resize the RGB `image` to a square, and return it as (1, patches, bytes per patch)."""
    from PIL.Image import Resampling

    pixels = np.asarray(image.resize((SIGLIP_SIDE_PIXELS, SIGLIP_SIDE_PIXELS), Resampling.BILINEAR))
    return (
        pixels.reshape(PATCH_GRID_SIDE, PATCH_SIDE_PIXELS, PATCH_GRID_SIDE, PATCH_SIDE_PIXELS * 3)
        .swapaxes(1, 2)
        .reshape(1, PATCH_COUNT, -1)
    )
