"""Define descriptors: the features computed for a picture, and the distance between them."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats, Ids
from semblant.encoding import Encoding
from semblant.papers.settings import PaperSettings
from semblant.vector_store.embeddings import StoredEmbeddings

if TYPE_CHECKING:
    from semblant.papers.descriptor_input import DescriptorInput

_MIN_STANDARD_DEVIATION = 1e-4  # smaller deviations are rounding error


class Descriptor:
    """Describe a picture, by default as one vector that is compared by Euclidean distance.

    `compute_values` returns one picture's raw values. `fit_parameters` learns from the values of
    many pictures, stacked along the first axis. `transform_values` then converts raw values to the
    rows of a table, which `compute_distances` compares.
    """

    name: ClassVar[str]
    shape: ClassVar[tuple[int, ...]] = (-1,)  # of one picture's values
    is_vector: ClassVar[bool] = True  # its rows can be indexed directly, without kernel PCA
    is_per_region: ClassVar[bool] = False  # a row has one vector per region, NaN if it is empty
    is_from_encoder: ClassVar[bool] = False  # stored by the encoder pass; use `read_values`
    needs_regions: ClassVar[bool] = False
    needs_objects: ClassVar[bool] = False
    setting_names: ClassVar[tuple[str, ...]] = ()  # the `PaperSettings` fields that affect it

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        """Return one picture's raw values, as an array of `shape`."""
        raise NotImplementedError

    def read_values(self, embeddings: StoredEmbeddings, slots: Ids) -> Floats:
        """Return the raw values of `slots` from stored embeddings, if `is_from_encoder`."""
        raise NotImplementedError

    def select_values(self, encoding: Encoding) -> Floats:
        """Return one picture's raw values from its `encoding`, if `is_from_encoder`."""
        raise NotImplementedError

    def fit_parameters(self, values: Floats, settings: PaperSettings) -> NamedArrays:
        """Return the parameters of `transform_values`, fitted to many pictures' raw `values`.

        There are none by default.
        """
        return {}

    def transform_values(self, values: Floats, fitted_parameters: NamedArrays) -> Floats:
        """Return one table row for each picture in the raw `values`: by default, its values."""
        return values

    def compute_distances(self, query: Floats, table: Floats) -> Floats:
        """Return the distance from the row `query` to each row of `table`: by default Euclidean."""
        offsets = table - query
        result: Floats = np.sqrt(np.vecdot(offsets, offsets))
        return result


class NormalizedDescriptor(Descriptor):
    """Standardize each feature over the library (z-score), then multiply it by `weights`."""

    weights: ClassVar[float | tuple[float, ...]] = 1

    def fit_parameters(self, values: Floats, settings: PaperSettings) -> NamedArrays:
        """Return each feature's "mean", and its "scale": weight / standard deviation.

        NaN values, which mark empty regions, are ignored.
        """
        rows = values.reshape(-1, values.shape[-1])
        deviations = np.nanstd(rows, axis=0, dtype=np.float64).clip(_MIN_STANDARD_DEVIATION)
        scales = (self.weights / deviations).astype(np.float32)
        return {"mean": np.nanmean(rows, axis=0), "scale": scales}

    def transform_values(self, values: Floats, fitted_parameters: NamedArrays) -> Floats:
        """Return `values` less the fitted mean, times the fitted scale."""
        result: Floats = (values - fitted_parameters["mean"]) * fitted_parameters["scale"]
        return result


class PerRegionDescriptor(Descriptor):
    """Describe a picture with one vector per region."""

    is_per_region = True

    def compute_distances(self, query: Floats, table: Floats) -> Floats:
        """Return the distance from the picture `query` to each picture in `table`.

        It is the mean, over the query's non-empty regions, of the Euclidean distance to the
        picture's nearest region. So it is not symmetric.
        """
        query_regions = query[~np.isnan(query[:, 0])]
        table_regions = table.swapaxes(0, 1)  # (regions, pictures, dimensions)
        # Squared distances, less the query's squared norms, which do not affect the minimum.
        partial_distances = (
            table_regions @ (-2 * query_regions.T)
            + np.vecdot(table_regions, table_regions)[..., None]
        )
        query_squared_norms = np.vecdot(query_regions, query_regions)
        nearest = np.fmin.reduce(partial_distances, axis=0) + query_squared_norms
        result: Floats = np.sqrt(nearest.clip(0)).mean(axis=1)
        return result


class GlobalEmbeddingDescriptor(Descriptor):
    """Describe a picture by the encoder's global embedding."""

    name = "encoder"
    is_from_encoder = True

    def read_values(self, embeddings: StoredEmbeddings, slots: Ids) -> Floats:
        return embeddings.global_embeddings[slots].astype(np.float32)

    def select_values(self, encoding: Encoding) -> Floats:
        return encoding.whole


class RegionEmbeddingDescriptor(PerRegionDescriptor):
    """Describe a picture by the encoder's region embeddings."""

    name = "encoder-regions"
    is_from_encoder = True

    def read_values(self, embeddings: StoredEmbeddings, slots: Ids) -> Floats:
        return embeddings.read_encodings(slots).regions

    def select_values(self, encoding: Encoding) -> Floats:
        return encoding.regions


GLOBAL_EMBEDDING_DESCRIPTOR = GlobalEmbeddingDescriptor()
