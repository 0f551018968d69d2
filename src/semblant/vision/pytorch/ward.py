"""Ward's clustering of a batch of pictures on the device. It equals that of `vision.regions`."""

from math import isqrt

import torch

from semblant.common.arrays import Array
from semblant.vision.regions import get_position_costs
from semblant.vision.siglip.checkpoint import REGION_COUNT

_ROUNDS_PER_CHECK = 4  # each check for completion waits for the device


def cluster_patches(cosines: Array) -> Array:
    """Map the patches' cosines (pictures, patches, patches) to (pictures, regions, patches).

    The result is true where a region contains a patch.
    """
    patch_count = cosines.shape[1]
    position_costs = torch.tensor(get_position_costs(isqrt(patch_count))).to(cosines)
    parents, merge_costs = _build_dendrograms((2 - 2 * cosines).clamp(min=0) + position_costs)
    # Undoing the most costly merges gives exactly REGION_COUNT clusters, even where costs tie.
    roots = merge_costs.topk(REGION_COUNT).indices
    labels = parents.scatter(1, roots, roots)
    for _ in range(patch_count.bit_length()):
        labels = labels.gather(1, labels)
    return labels[:, None] == roots[..., None]


def _build_dendrograms(costs: Array) -> tuple[Array, Array]:
    """Merge all patches, given their squared distances.

    A cluster is named by its first patch. Returns two arrays (pictures, patches): the cluster that
    each one was merged into, and the cost of that merge, which is infinite for the last cluster.

    Ward's linkage is reducible, so merging all mutual nearest neighbours in each round gives the
    dendrogram of the sequential algorithm, in about 25 rounds instead of 195.
    """
    indices = torch.arange(costs.shape[1], device=costs.device).expand(costs.shape[:2])
    parents = indices.clone()
    sizes = costs.new_ones(indices.shape)
    merge_costs = torch.full_like(sizes, torch.inf)
    # The squared distances between centroids, plus the variances of both clusters.
    mean_distances = costs
    for round_index in range(1, costs.shape[1]):
        is_active = parents == indices
        nearest_costs, nearest = _compute_ward_costs(mean_distances, sizes, is_active).min(dim=2)
        is_mutual = is_active & (nearest.gather(1, nearest) == indices)
        partners = torch.where(is_mutual, nearest, indices)
        is_absorbed = partners < indices
        parents = torch.where(is_absorbed, partners, parents)
        merge_costs = torch.where(is_absorbed, nearest_costs, merge_costs)
        partner_sizes = sizes.gather(1, partners) * (partners > indices)
        sizes = sizes + partner_sizes
        for _ in range(2):  # rows, and then columns
            partner_rows = mean_distances.take_along_dim(partners[..., None], dim=1)
            weights = (partner_sizes / sizes)[..., None]
            mean_distances = mean_distances.lerp(partner_rows, weights).mT
        if round_index % _ROUNDS_PER_CHECK == 0 and not is_absorbed.any():
            break
    return parents, merge_costs


def _compute_ward_costs(mean_distances: Array, sizes: Array, is_active: Array) -> Array:
    """Return the cost of merging each two clusters. It is infinite unless both are active.

    The result is exactly symmetric, which guarantees a pair of mutual nearest neighbours.
    """
    variances = torch.where(is_active, mean_distances.diagonal(dim1=1, dim2=2), -torch.inf)
    halves = mean_distances - variances[..., None]
    costs = (halves + halves.mT) / (1 / sizes[..., None] + 1 / sizes[:, None])
    costs.diagonal(dim1=1, dim2=2).fill_(torch.inf)
    return costs
