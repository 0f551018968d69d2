"""Partition a grid of pixels in two by a minimum s-t cut."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from semblant.common.arrays import Floats, Ids, Mask

_CAPACITY_PER_UNIT_COST = 32  # SciPy's maximum flow needs integer capacities


class GridEdges(NamedTuple):
    """Pairs of pixels, as row-major indices, and the cost of separating each pair."""

    first_pixels: Ids
    second_pixels: Ids
    costs: Floats


def compute_contrast_edges(colours: Floats, strength: float) -> GridEdges:
    """Return Boykov and Jolly's edges between the 8-neighbors of `colours` (rows, columns, 3).

    An edge of length 1 costs `strength` between equal colours, and less as they differ more.
    """
    row_count, column_count, _ = colours.shape
    ids = np.arange(row_count * column_count).reshape(row_count, column_count)
    axial_pairs = [(ids[:, :-1], ids[:, 1:]), (ids[:-1], ids[1:])]
    diagonal_pairs = [(ids[:-1, :-1], ids[1:, 1:]), (ids[:-1, 1:], ids[1:, :-1])]
    first, second = np.hstack([np.reshape(pair, (2, -1)) for pair in axial_pairs + diagonal_pairs])
    row_offsets = first // column_count - second // column_count
    column_offsets = first % column_count - second % column_count
    lengths = np.hypot(row_offsets, column_offsets)
    flat_colours = colours.reshape(ids.size, -1)
    contrasts = np.square(flat_colours[first] - flat_colours[second]).sum(axis=1)
    mean_contrast = contrasts.mean() if contrasts.any() else 1
    costs = strength * np.exp(-contrasts / (2 * mean_contrast)) / lengths
    return GridEdges(first, second, costs.astype(np.float32))


def compute_minimum_cut(gains: Floats, edges: GridEdges) -> Mask:
    """Return the mask that maximizes its pixels' `gains` minus the costs of the `edges` it cuts."""
    source = gains.size
    sink = gains.size + 1
    pixels = np.arange(gains.size)
    has_gain = gains.ravel() > 0
    tails = np.concatenate(
        [edges.first_pixels, edges.second_pixels, np.where(has_gain, source, pixels)]
    )
    heads = np.concatenate(
        [edges.second_pixels, edges.first_pixels, np.where(has_gain, pixels, sink)]
    )
    costs = np.concatenate([edges.costs, edges.costs, np.abs(gains.ravel())])
    capacities = csr_array(
        (
            np.rint(costs * _CAPACITY_PER_UNIT_COST).astype(np.int32),
            (tails.astype(np.int32), heads.astype(np.int32)),
        ),
        shape=(sink + 1, sink + 1),
    )
    residuals = capacities - maximum_flow(capacities, source, sink).flow
    is_reachable = np.zeros(sink + 1, bool)
    is_reachable[breadth_first_order(residuals > 0, source, return_predecessors=False)] = True
    return is_reachable[:source].reshape(gains.shape)
