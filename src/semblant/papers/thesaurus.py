"""Compute Wang and Wang's semantic vector (2.2): TF-IDF over kernel K-means region clusters."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats, Ids, normalize_vectors
from semblant.index.rows import split_into_batches
from semblant.papers.descriptor import NormalizedDescriptor
from semblant.papers.ic_tree import REGION_WEIGHTS, pad_empty_regions
from semblant.papers.nystrom import fit_kernel_pca
from semblant.papers.settings import PaperSettings

if TYPE_CHECKING:
    from semblant.papers.descriptor_input import DescriptorInput

_FEATURE_WEIGHTS = REGION_WEIGHTS + (0.6,) * 24  # the region features, then the Gabor filters
_MAX_SAMPLED_REGIONS = 1 << 14  # also the batch size for assigning visual words
_MIN_REGIONS_PER_WORD = 4  # with fewer, a small library's pictures would share no word


class SemanticDescriptor(NormalizedDescriptor):
    """Describe a picture by a TF-IDF vector of visual words, which are clusters of regions."""

    name = "semantic"
    shape = (-1, len(_FEATURE_WEIGHTS))
    is_vector = False
    needs_regions = True
    setting_names = ("words", "mix", "landmarks", "components")
    # Normalized, so that a typical region's vector has length 1.
    weights = tuple(np.divide(_FEATURE_WEIGHTS, np.linalg.norm(_FEATURE_WEIGHTS)))

    def compute_values(self, descriptor_input: "DescriptorInput") -> Floats:
        """Return each region's features and log Gabor magnitudes. An empty region's row is NaN."""
        from semblant.papers.features.regions import (
            compute_region_features,
            compute_region_textures,
        )

        masks = descriptor_input.compute_region_masks()
        nonempty_mask = masks.max(axis=(1, 2))
        raster = descriptor_input.raster
        features = compute_region_features(raster, masks[nonempty_mask])
        textures = np.log(compute_region_textures(raster, masks[nonempty_mask]) + 1e-3)
        return pad_empty_regions(nonempty_mask, np.hstack([features, textures]))

    def fit_parameters(self, values: Floats, settings: PaperSettings) -> NamedArrays:
        """Return the normalization, kernel PCA projection, word centers and IDF for `values`."""
        from semblant.index.papers.splits import run_k_means

        rng = np.random.default_rng(settings.seed)
        parameters = super().fit_parameters(values, settings)
        picture_indices, region_indices = np.nonzero(~np.isnan(values[..., 0]))
        rows = super().transform_values(values[picture_indices, region_indices], parameters)
        sample = rng.permutation(rows)[:_MAX_SAMPLED_REGIONS]
        parameters |= {
            "landmarks": sample[: settings.landmarks],
            "mix": np.array(settings.mix, "f4"),
        }
        gram = _compute_mixed_kernel(parameters["landmarks"], parameters)
        parameters["matrix"], _ = fit_kernel_pca(gram, settings.components)
        points = _project_regions(sample, parameters)
        word_count = min(settings.words, -(-len(points) // _MIN_REGIONS_PER_WORD))
        parameters["centres"] = run_k_means(points, word_count, rng)[1]
        words = _assign_visual_words(rows, parameters)
        picture_word_pairs = np.unique(picture_indices * word_count + words)
        document_frequencies = np.bincount(picture_word_pairs % word_count, minlength=word_count)
        # Smoothing keeps a word that is in all pictures above weight 0, so that no vector is zero.
        idf = np.log((len(values) + 2) / (document_frequencies + 1)).astype(np.float32)
        return parameters | {"idf": idf}

    def transform_values(self, values: Floats, fitted_parameters: NamedArrays) -> Floats:
        """Return unit TF-IDF vectors. A word's frequency is the square root of its total area."""
        picture_indices, region_indices = np.nonzero(~np.isnan(values[..., 0]))
        rows = values[picture_indices, region_indices]
        word_areas = np.zeros((len(values), len(fitted_parameters["idf"])), np.float32)
        normalized_rows = super().transform_values(rows, fitted_parameters)
        words = _assign_visual_words(normalized_rows, fitted_parameters)
        np.add.at(word_areas, (picture_indices, words), rows[:, 0])  # column 0 is the area
        return normalize_vectors(np.sqrt(word_areas) * fitted_parameters["idf"])

    def compute_distances(self, query: Floats, table: Floats) -> Floats:
        """Return cosine distances: equation 7, with the square roots that a cosine requires."""
        return 1 - table @ query


def _assign_visual_words(rows: Floats, parameters: NamedArrays) -> Ids:
    """Return the index of the nearest word center for each normalized region in `rows`."""
    from semblant.index.papers.splits import find_nearest_centers

    words = [
        find_nearest_centers(_project_regions(batch, parameters), parameters["centres"])
        for batch in split_into_batches(rows, _MAX_SAMPLED_REGIONS)
    ]
    return np.concatenate(words)


def _project_regions(rows: Floats, parameters: NamedArrays) -> NDArray[np.float64]:
    """Return the normalized regions in `rows` in the kernel PCA space of the word centers."""
    return np.asarray(_compute_mixed_kernel(rows, parameters) @ parameters["matrix"], np.float64)


def _compute_mixed_kernel(rows: Floats, parameters: NamedArrays) -> Floats:
    """Return the kernel of `rows` with the fitted landmarks, as (rows, landmarks).

    It mixes a Gaussian kernel, for near points, with a quadratic one, for distant points.
    """
    landmarks = parameters["landmarks"]
    mix = parameters["mix"]
    products = rows @ landmarks.T
    squared_distances = (
        np.vecdot(rows, rows)[:, None] + np.vecdot(landmarks, landmarks) - 2 * products
    )
    result: Floats = mix * np.exp(-squared_distances) + (1 - mix) * np.square((products + 1) / 2)
    return result
