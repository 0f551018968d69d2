"""Render an embedding plot as HTML with inline SVG. It has no script, which notebooks may block."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.common.formatting import format_count
from semblant.curation.clusters import NamedCluster
from semblant.search.notebook import escape_html_text

_WIDTH_PIXELS = 1200
_HEIGHT_PIXELS = 800
_MARGIN_PIXELS = 85  # leaves room for an enlarged thumbnail
_THUMBNAIL_SIDE_PIXELS = 44
_GOLDEN_ANGLE_DEGREES = 137.5  # gives any number of clusters well-separated hues
_STYLE = """
.semblant-plot { font: 13px system-ui, sans-serif; color: #222; background: #fff; padding: 8px }
.semblant-plot > svg { display: block; width: 100%; height: auto; max-height: 85vh }
.semblant-plot ul { display: flex; flex-wrap: wrap; gap: 4px 16px; padding: 0; list-style: none }
.semblant-plot circle { fill: currentColor; fill-opacity: .7 }
.semblant-plot image { transform-box: fill-box; transform-origin: center }
.semblant-plot image:hover { transform: scale(3.5) }
.semblant-plot text { font-size: 15px; font-weight: 600; text-anchor: middle; pointer-events: none;
  fill: currentColor; stroke: #fff; stroke-width: 4px; paint-order: stroke }
.semblant-plot:not(:has(input:checked)) image { display: none }
"""
_DOCUMENT_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Embedding plot</title>
"""


def render_document(fragment: str) -> str:
    """Return a complete document that shows the result of `render_plot`."""
    return f"{_DOCUMENT_HEAD}{fragment}\n</html>\n"


def render_plot(
    paths: Sequence[Path],
    coordinates: Floats,
    cluster_indexes: Ids,
    clusters: Sequence[NamedCluster],
    thumbnails: Mapping[int, bytes],
) -> str:
    """Return an element with a point for each of `paths`, the `thumbnails` by row, and a legend."""
    extent = _WIDTH_PIXELS - 2 * _MARGIN_PIXELS, _HEIGHT_PIXELS - 2 * _MARGIN_PIXELS
    positions = _MARGIN_PIXELS + coordinates * extent
    # The file may be shared, so it has no absolute paths.
    titles = [
        f"<title>{escape_html_text(f'{path.parent.name}/{path.name}')}</title>" for path in paths
    ]
    radius = 4 if len(paths) <= 2000 else 2
    points = []
    names = []
    legend_items = []
    for index, cluster in enumerate(clusters):
        style = f'style="color:hsl({index * _GOLDEN_ANGLE_DEGREES % 360:.0f} 70% 38%)"'
        name = escape_html_text(cluster.name)
        legend_items.append(f"<li><span {style}>●</span> {name}: {len(cluster.slots):,}</li>")
        (rows,) = (cluster_indexes == index).nonzero()
        if not len(rows):
            continue
        circles = "".join(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}">{titles[row]}</circle>'
            for row, (x, y) in zip(rows, positions[rows].tolist(), strict=True)
        )
        points.append(f"<g {style}>{circles}</g>")
        x, y = np.median(positions[rows], axis=0)
        names.append(f'<text x="{x:.0f}" y="{y:.0f}" {style}>{name}</text>')
    images = [_render_image(jpeg, positions[row], titles[row]) for row, jpeg in thumbnails.items()]

    total = sum(len(cluster.slots) for cluster in clusters)
    summary = format_count(total, "picture")
    if len(paths) < total:
        summary = f"A sample of {len(paths):,} of {summary}"
    return (
        f'<div class="semblant-plot"><style>{_STYLE}</style>'
        f'<p>{summary}. <label><input type="checkbox" checked> Show thumbnails</label></p>'
        f'<svg viewBox="0 0 {_WIDTH_PIXELS} {_HEIGHT_PIXELS}" role="img" '
        f'aria-label="Pictures by similarity">{"".join(points + images + names)}</svg>'
        f"<ul>{''.join(legend_items)}</ul></div>"
    )


def _render_image(jpeg: bytes, center: Floats, title: str) -> str:
    side = _THUMBNAIL_SIDE_PIXELS
    left, top = center - side / 2
    return (
        f'<image x="{left:.0f}" y="{top:.0f}" width="{side}" height="{side}" '
        f'href="data:image/jpeg;base64,{b64encode(jpeg).decode()}">{title}</image>'
    )
