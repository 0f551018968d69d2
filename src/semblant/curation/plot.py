"""Plot the selected pictures by similarity, colored by cluster."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from semblant.browse.preview import get_or_create_preview
from semblant.common.arrays import Floats
from semblant.curation import plot_html
from semblant.curation.clusters import get_clusters
from semblant.curation.embeddings import read_embeddings, sample_indexes
from semblant.curation.layout import compute_layout
from semblant.curation.selection import SelectionRequest, iterate_pictures, open_selection
from semblant.datatypes.curation import EmbeddingPlot
from semblant.errors import InputError, PictureError
from semblant.media.output_files import open_output_file
from semblant.progress import Progress
from semblant.storage.exports import is_recorded_export, record_export_digest

_MAX_POINT_COUNT = 10_000  # each is an element of the document
_THUMBNAIL_GRID_SHAPE = 14, 9  # columns and rows
_THUMBNAIL_SIDE_PIXELS = 128


def plot_embeddings(
    request: SelectionRequest, output_path: Path | None, cluster_count: int | None
) -> EmbeddingPlot:
    """Return the plot. `output_path` gets its HTML, and may replace only an earlier export."""
    if output_path is None:
        return _create_plot(request, cluster_count)
    can_overwrite = partial(is_recorded_export, request.library_path)
    with open_output_file(output_path, can_overwrite) as stream:
        plot = _create_plot(request, cluster_count)
        stream.write(plot.html.encode())
    record_export_digest(request.library_path, output_path)
    return plot


def _create_plot(request: SelectionRequest, cluster_count: int | None) -> EmbeddingPlot:
    with open_selection(request) as (session, selection, _):
        clusters = get_clusters(session, selection, cluster_count)
        slots = selection.slots[sample_indexes(len(selection.slots), _MAX_POINT_COUNT)]
        cluster_by_slot = np.zeros(session.pictures.slot_count, np.int64)
        for index, cluster in enumerate(clusters):
            cluster_by_slot[cluster.slots] = index
        coordinates = compute_layout(read_embeddings(session, slots), request.progress)
        pictures = list(iterate_pictures(session, slots))
    paths = tuple(picture.paths[0] for picture in pictures)
    thumbnails = _create_thumbnails(request, [picture.id for picture in pictures], coordinates)
    cluster_indexes = cluster_by_slot[slots]
    fragment = plot_html.render_plot(paths, coordinates, cluster_indexes, clusters, thumbnails)
    return EmbeddingPlot(
        paths,
        coordinates,
        cluster_indexes,
        tuple(cluster.name for cluster in clusters),
        total=len(selection.slots),
        html=plot_html.render_document(fragment),
        _fragment=fragment,
    )


def _create_thumbnails(
    request: SelectionRequest, picture_ids: list[int], coordinates: Floats
) -> dict[int, bytes]:
    """Return {row: JPEG} for the picture nearest to the center of each occupied cell of a grid.

    A picture that is offline or unreadable is omitted.
    """
    column_count, _ = _THUMBNAIL_GRID_SHAPE
    cells, offsets = np.divmod(coordinates.clip(0, 0.999) * _THUMBNAIL_GRID_SHAPE, 1)
    order = np.argsort(np.linalg.norm(offsets - 0.5, axis=1), kind="stable")
    _, first_indexes = np.unique((cells @ (1, column_count))[order], return_index=True)
    thumbnails = {}
    for done_count, row in enumerate(order[first_indexes].tolist(), 1):
        with suppress(PictureError, InputError):
            preview = get_or_create_preview(
                request.library_path, picture_ids[row], _THUMBNAIL_SIDE_PIXELS, request.models, None
            )
            thumbnails[row] = preview.jpeg
        request.progress(
            Progress("Creating thumbnails", done_count, len(first_indexes), "pictures")
        )
    return thumbnails
