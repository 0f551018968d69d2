"""Define GP-SIR (Hai, Thanh and Lang): object features in a GP-Tree with a graph of leaves."""

from typing import TYPE_CHECKING

import numpy as np

from semblant.common.arrays import Floats
from semblant.papers.descriptor import Descriptor
from semblant.papers.system import PaperSystem

if TYPE_CHECKING:
    from semblant.papers.descriptor_input import DescriptorInput

# An object's position varies more than its appearance, and is less informative.
# The keys are block names of `compute_object_features`. Other blocks have weight 1.
_BLOCK_WEIGHTS = {
    "area": 0.1,
    "place": 0.3,
    "background": 0.5,
    "perimeter": 0.25,
    "dominant colour": 0.3,
}


class ObjectDescriptor(Descriptor):
    """Describe the colour, texture and position of a picture's objects and background."""

    name = "objects"
    needs_objects = True

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        """Return the weighted square roots of the object features, concatenated.

        Square roots prevent a histogram's largest bin from dominating the distance.
        """
        from semblant.papers.features.objects import compute_object_features

        blocks = compute_object_features(
            descriptor_input.raster, descriptor_input.compute_object_mask()
        ).items()
        return np.concatenate(
            [np.sqrt(block) * _BLOCK_WEIGHTS.get(name, 1) for name, block in blocks]
        )


METHOD = PaperSystem({ObjectDescriptor(): 1}, "gp-graph", uses_query_words=True)
