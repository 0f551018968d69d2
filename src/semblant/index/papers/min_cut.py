"""Hierarchical cut clustering, after Flake, Tarjan and Tsioutsiouliklis."""

from collections import Counter
from statistics import median

import numpy as np

from semblant.common.arrays import Ids
from semblant.index.papers.base import Doubles

WeightedGraph = list[dict[int, int]]
"""For each vertex, the edge weight to each neighbor. Symmetric; integers keep the cuts exact."""

_NEIGHBOR_COUNT = 6
_MAX_CLUSTER_SIZE_FACTOR = 4  # multiplies the target size


def build_neighbor_graph(distances: Doubles) -> WeightedGraph:
    """Return the nearest-neighbor graph of the square matrix `distances`.

    Each vertex adds a weight of 4096 to the edge to its nearest neighbor, a quarter of that to the
    next, and so on. The decay is steep because, with uniform weights, a cut gives either single
    vertices or the entire graph.
    """
    distances = distances + np.diag(np.full(len(distances), np.inf))
    neighbor_count = min(_NEIGHBOR_COUNT, len(distances) - 1)
    nearest_neighbors = np.argsort(distances, axis=1, kind="stable")[:, :neighbor_count]
    graph: WeightedGraph = [{} for _ in distances]
    for vertex, neighbors in enumerate(nearest_neighbors.tolist()):
        for rank, neighbor in enumerate(neighbors):
            weight = graph[vertex].get(neighbor, 0) + 4 ** (_NEIGHBOR_COUNT - rank)
            graph[vertex][neighbor] = graph[neighbor][vertex] = weight
    return graph


def cluster_by_hierarchical_cuts(graph: WeightedGraph, target_size: int) -> Ids:
    """Return the cluster of each vertex: cutGraph (Algorithm 5).

    Each round lowers alpha, cuts the graph and contracts the clusters, until their mean size
    reaches `target_size`.
    """
    clusters = np.arange(len(graph))
    max_size = _MAX_CLUSTER_SIZE_FACTOR * target_size
    alpha = max((weight for edges in graph for weight in edges.values()), default=0)
    while len(graph) * target_size > len(clusters):
        alpha = alpha * 2 // 3
        # With a lower alpha, a typical vertex's flow spreads over more than `max_size` vertices.
        if not alpha or alpha * max_size < median(sum(edges.values()) for edges in graph):
            break
        new_clusters = cluster_by_min_cuts(graph, alpha, np.bincount(clusters).tolist(), max_size)
        graph = _contract_graph(graph, new_clusters.tolist())
        clusters = new_clusters[clusters]
    return clusters


def cluster_by_min_cuts(
    graph: WeightedGraph, alpha: int, vertex_sizes: list[int], max_size: int
) -> Ids:
    """Return each vertex's cluster: its largest community whose total size is at most `max_size`.

    Communities are nested or disjoint, so a vertex that is already in one needs no cut of its own.
    """
    representative_by_vertex: dict[int, int] = {}
    for vertex in sorted(range(len(graph)), key=lambda index: -sum(graph[index].values())):
        if vertex not in representative_by_vertex:
            members = find_community(graph, vertex, alpha)
            if sum(vertex_sizes[member] for member in members) <= max_size:
                representative_by_vertex.update(dict.fromkeys(members, vertex))
    representatives = [representative_by_vertex.get(vertex, vertex) for vertex in range(len(graph))]
    return np.unique(representatives, return_inverse=True)[1]


def find_community(graph: WeightedGraph, source: int, alpha: int) -> list[int]:
    """Return the smallest source side of a minimum cut between `source` and an artificial sink.

    Every vertex has an edge of capacity `alpha` to the sink. An augmenting path ends at the first
    vertex whose sink edge is unsaturated, so the work stays near `source`. A general maximum-flow
    solver would visit the entire graph for each cut.
    """
    sink_flows = {source: alpha}
    residual_graph = {source: dict(graph[source])}
    while True:
        # Search breadth first, through the vertices whose sink edge is saturated.
        predecessors = {source: source}
        saturated = [source]
        unsaturated: list[int] = []
        for vertex in saturated:
            for neighbor, capacity in residual_graph[vertex].items():
                if capacity and neighbor not in predecessors:
                    predecessors[neighbor] = vertex
                    if sink_flows.get(neighbor) == alpha:
                        saturated.append(neighbor)
                    else:
                        unsaturated.append(neighbor)
        if not unsaturated:
            return saturated

        # Augment the flow along the path to each unsaturated vertex.
        for target in unsaturated:
            path = []
            vertex = target
            flow = alpha - sink_flows.get(target, 0)
            while flow and vertex != source:
                predecessor = predecessors[vertex]
                path.append((predecessor, vertex))
                flow = min(flow, residual_graph[predecessor][vertex])
                vertex = predecessor
            if flow:
                if target not in residual_graph:
                    residual_graph[target] = dict(graph[target])
                sink_flows[target] = sink_flows.get(target, 0) + flow
                for tail, head in path:
                    residual_graph[tail][head] -= flow
                    residual_graph[head][tail] += flow


def _contract_graph(graph: WeightedGraph, clusters: list[int]) -> WeightedGraph:
    """Return a graph with one vertex per cluster, which sums the weights between clusters."""
    cluster_edges: list[Counter[int]] = [Counter() for _ in range(max(clusters) + 1)]
    for cluster, edges in zip(clusters, graph, strict=True):
        for neighbor, weight in edges.items():
            if clusters[neighbor] != cluster:
                cluster_edges[cluster][clusters[neighbor]] += weight
    return [dict(edges) for edges in cluster_edges]
