"""Define Wang and Wang's method: fused colour, texture, shape and semantic features, hashed.

Kernel PCA reduces the fused descriptors to the vectors that are hashed.
"""

from typing import TYPE_CHECKING

import numpy as np

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats
from semblant.papers.descriptor import Descriptor, NormalizedDescriptor
from semblant.papers.features import colour, points, texture
from semblant.papers.settings import PaperSettings
from semblant.papers.system import PaperSystem
from semblant.papers.thesaurus import SemanticDescriptor

if TYPE_CHECKING:
    from semblant.papers.descriptor_input import DescriptorInput


class ColourMomentsDescriptor(NormalizedDescriptor):
    """Describe a picture by the first three moments of each CIE-Lab channel."""

    name = "moments"

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        return colour.compute_colour_moments(descriptor_input.raster)


class DominantColourDescriptor(Descriptor):
    """Describe a picture by its dominant colours, compared by a quadratic-form distance."""

    name = "dominant"
    shape = (colour.DOMINANT_COLOUR_COUNT, 4)
    is_vector = False

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        return colour.compute_dominant_lab_colours(descriptor_input.raster)

    def transform_values(self, values: Floats, fitted_parameters: NamedArrays) -> Floats:
        """Append to each picture's colours a row that holds their quadratic form with itself."""
        self_products = colour.compute_quadratic_form(values, values)
        return np.hstack(
            [values, np.broadcast_to(self_products[:, None, None], (len(values), 1, 4))]
        )

    def compute_distances(self, query: Floats, table: Floats) -> Floats:
        """Return the square root of equation 14, from `query` to each row of `table`."""
        cross_products = colour.compute_quadratic_form(query[:-1], table[:, :-1])
        result: Floats = np.sqrt((query[-1, 0] + table[:, -1, 0] - 2 * cross_products).clip(0))
        return result


class ColourHistogramDescriptor(Descriptor):
    """Describe a picture by its HSV histogram, compared by histogram intersection."""

    name = "histogram"
    is_vector = False

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        return colour.compute_colour_histogram(descriptor_input.raster)

    def compute_distances(self, query: Floats, table: Floats) -> Floats:
        return colour.compute_intersection_distances(query, table)


class LocalHistogramDescriptor(Descriptor):
    """Describe a picture by the colour histograms around its clustered feature points."""

    name = "points"
    shape = (points.POINT_CLUSTER_COUNT, colour.COLOUR_BIN_COUNT)
    is_vector = False

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        return points.compute_local_histograms(descriptor_input.raster)

    def compute_distances(self, query: Floats, table: Floats) -> Floats:
        return points.compute_local_histogram_distances(query, table)


class GaborDescriptor(NormalizedDescriptor):
    """Describe texture by the mean and deviation of each Gabor filter's magnitude."""

    name = "gabor"

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        return texture.compute_gabor_features(descriptor_input.raster)


class FractalDescriptor(NormalizedDescriptor):
    """Describe texture by five box-counting fractal dimensions."""

    name = "fractal"

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        return texture.compute_fractal_dimensions(descriptor_input.raster)


class ShapeDescriptor(NormalizedDescriptor):
    """Describe shape by Hu's seven invariant moments of the edge map."""

    name = "shape"

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        return texture.compute_invariant_moments(descriptor_input.raster)


_COLOUR_WEIGHTS = {
    ColourMomentsDescriptor(): 1.0,
    DominantColourDescriptor(): 1.0,
    ColourHistogramDescriptor(): 1.0,
    LocalHistogramDescriptor(): 1.0,
}
_OTHER_WEIGHTS = {
    GaborDescriptor(): 2.0,
    FractalDescriptor(): 1.0,
    ShapeDescriptor(): 0.5,
    SemanticDescriptor(): 1.0,
}

METHOD = PaperSystem(_COLOUR_WEIGHTS | _OTHER_WEIGHTS, "ksh", settings=PaperSettings(rerank=True))
