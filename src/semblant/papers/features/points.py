"""Compute colour histograms around clustered feature points (Wang and Wang, abstract and 2.1)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, linkage

from semblant.common.arrays import Floats, Ids
from semblant.papers.features.colour import COLOUR_BIN_COUNT, compute_colour_bins
from semblant.papers.features.raster import (
    RASTER_SIDE_PIXELS,
    Raster,
    compute_sobel_gradients,
    convert_to_lab_array,
)

POINT_CLUSTER_COUNT = 4

_MAX_POINT_COUNT = 80
_WINDOW_RADIUS = 5  # pixels around a point that contribute to its histogram
_HARRIS_K = 0.05  # the sensitivity constant of the corner response
_HARRIS_SIGMA = 1.2  # pixels
_MIN_CORNER_RESPONSE = 1e-10
_POSITION_WEIGHT = 0.3  # of the picture's side, relative to 100 units of CIE-Lab


def detect_feature_points(raster: Raster) -> Ids:
    """Return at most `_MAX_POINT_COUNT` Harris corners as (row, column), the strongest first."""
    gradient_y, gradient_x = compute_sobel_gradients(raster)
    products = np.stack([gradient_y * gradient_y, gradient_x * gradient_x, gradient_y * gradient_x])
    tensor_yy, tensor_xx, tensor_xy = ndimage.gaussian_filter(products, _HARRIS_SIGMA, axes=(1, 2))
    response = tensor_yy * tensor_xx - tensor_xy**2 - _HARRIS_K * (tensor_yy + tensor_xx) ** 2
    peaks = (response == ndimage.maximum_filter(response, 5)) & (response > _MIN_CORNER_RESPONSE)
    return np.argwhere(peaks)[np.argsort(-response[peaks], kind="stable")[:_MAX_POINT_COUNT]]


def compute_local_histograms(raster: Raster) -> Floats:
    """Return a colour histogram for each cluster of feature points, as (clusters, bins).

    Each sums to its cluster's fraction of the points. The largest cluster comes first.
    """
    points = detect_feature_points(raster)
    if len(points) < 2:  # a featureless picture is described by an even grid
        points = np.argwhere(np.ones((4, 4))) * (RASTER_SIDE_PIXELS // 4) + RASTER_SIDE_PIXELS // 8
    rows, columns = points.T
    # Equation 1: a weighted distance over colour and position.
    colours = _extract_windows(convert_to_lab_array(raster))[rows, columns].mean(axis=(-1, -2))
    dendrogram = linkage(
        np.hstack([colours, points * (_POSITION_WEIGHT / RASTER_SIDE_PIXELS)]), "ward"
    )
    clusters = fcluster(dendrogram, POINT_CLUSTER_COUNT, "maxclust") - 1
    bins = (
        _extract_windows(compute_colour_bins(raster))[rows, columns]
        + clusters[:, None, None] * COLOUR_BIN_COUNT
    )
    flat_counts = np.bincount(bins.ravel(), minlength=POINT_CLUSTER_COUNT * COLOUR_BIN_COUNT)
    counts = flat_counts.reshape(POINT_CLUSTER_COUNT, COLOUR_BIN_COUNT)
    counts = counts[np.argsort(-counts.sum(axis=1), kind="stable")]
    return np.asarray(counts / bins.size, np.float32)


def compute_local_histogram_distances(query: Floats, histograms: Floats) -> Floats:
    """Return the distance from `query` (clusters, bins) to each picture in `histograms`.

    Each cluster of either picture is matched to the other picture's cluster with the largest
    histogram intersection, and the two directions are averaged.
    """
    query_weights = query.sum(axis=-1)
    cluster_weights = histograms.sum(axis=-1)
    normalized = histograms / cluster_weights[..., None].clip(1e-9)
    intersections_by_cluster = []
    for histogram, weight in zip(query, query_weights, strict=True):
        is_occupied = histogram > 0
        minimums = np.minimum(
            normalized[..., is_occupied], histogram[is_occupied] / max(weight, 1e-9)
        )
        intersections_by_cluster.append(minimums.sum(axis=-1))
    intersections = np.stack(intersections_by_cluster)  # (query clusters, pictures, clusters)
    forward_similarity = query_weights @ intersections.max(axis=2)
    backward_similarity = np.vecdot(cluster_weights, intersections.max(axis=0))
    distances: Floats = 1 - (forward_similarity + backward_similarity) / 2
    return distances


def _extract_windows(values: np.ndarray) -> np.ndarray:
    """Return the edge-padded square window around each pixel, in two new trailing axes."""
    margins = [(_WINDOW_RADIUS, _WINDOW_RADIUS)] * 2 + [(0, 0)] * (values.ndim - 2)
    padded = np.pad(values, margins, mode="edge")
    return sliding_window_view(padded, (2 * _WINDOW_RADIUS + 1,) * 2, axis=(0, 1))
