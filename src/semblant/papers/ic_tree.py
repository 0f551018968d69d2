"""Define SBIR_iCT (Thanh and others): each region descends an iC-Tree and votes for pictures."""

from typing import TYPE_CHECKING

import numpy as np

from semblant.common.arrays import Floats, Mask
from semblant.papers.descriptor import NormalizedDescriptor, PerRegionDescriptor
from semblant.papers.system import PaperSystem

if TYPE_CHECKING:
    from semblant.papers.descriptor_input import DescriptorInput

# Shape and position, and then the means, deviations and skewnesses of two colour spaces.
REGION_WEIGHTS = (0.4,) * 9 + ((1.0,) * 6 + (0.5,) * 3) * 2


class RegionDescriptor(PerRegionDescriptor, NormalizedDescriptor):
    """Describe each region by its shape, position and colour moments."""

    name = "regions"
    shape = (-1, len(REGION_WEIGHTS))
    needs_regions = True
    weights = REGION_WEIGHTS

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        """Return (regions, features). The row of an empty region is NaN."""
        from semblant.papers.features.regions import compute_region_features

        masks = descriptor_input.compute_region_masks()
        nonempty_mask = masks.max(axis=(1, 2))
        return pad_empty_regions(
            nonempty_mask, compute_region_features(descriptor_input.raster, masks[nonempty_mask])
        )


def pad_empty_regions(nonempty_mask: Mask, rows: Floats) -> Floats:
    """Return one row per region: `rows` where `nonempty_mask` is true, and NaN elsewhere."""
    table = np.full((len(nonempty_mask), rows.shape[1]), np.nan, np.float32)
    table[nonempty_mask] = rows
    return table


METHOD = PaperSystem({RegionDescriptor(): 1}, "ic-tree", narrows_by_query_words=False)
