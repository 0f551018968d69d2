"""Render hits and descriptions as HTML, for display in a notebook."""

from collections.abc import Sequence
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING

from semblant.common.text import escape_control_characters
from semblant.datatypes.hits import Hit
from semblant.errors import PictureError

if TYPE_CHECKING:
    from semblant.datatypes.description import Description

_MAX_DISPLAYED_HITS = 60
_THUMBNAIL_SIDE_PIXELS = 180
_CARD_STYLE = f"margin:4px;width:{_THUMBNAIL_SIDE_PIXELS}px;font-size:11px;overflow-wrap:anywhere"


def render_hits_html(hits: Sequence[Hit]) -> str:
    """Return a grid of thumbnails of the first `hits`, followed by the number that are omitted."""
    cards = "".join(map(_render_card, hits[:_MAX_DISPLAYED_HITS]))
    omitted_count = len(hits) - _MAX_DISPLAYED_HITS
    footer = f"<p>And {omitted_count:,} more.</p>" if omitted_count > 0 else ""
    return f'<div style="display:flex;flex-wrap:wrap">{cards or "Nothing matches."}</div>{footer}'


def render_description_html(description: "Description") -> str:
    """Return the annotated picture of `description`, followed by its concepts and confidences."""
    from semblant.media.thumbnail import encode_data_uri

    concepts = ", ".join(
        f"{concept.label} {concept.confidence:.2f}" for concept in description.concepts
    )
    image_uri = encode_data_uri(description.draw())
    return f'<img src="{image_uri}" alt=""><p>{escape_html_text(concepts)}</p>'


def _render_card(hit: Hit) -> str:
    """Return a figure with the thumbnail, file name, score and explanation of `hit`."""
    from semblant.media.thumbnail import create_thumbnail, encode_data_uri
    from semblant.session.picture_sources import get_hit_path

    image = "(cannot be read)"
    with suppress(PictureError, OSError):
        thumbnail = create_thumbnail(get_hit_path(hit), _THUMBNAIL_SIDE_PIXELS, hit.box, hit.time)
        image = f'<img src="{encode_data_uri(thumbnail)}" alt="">'
    caption = (
        f"<b>{escape_html_text(hit.path.name)}</b> {hit.score:z.3f}<br>{escape_html_text(hit.why)}"
    )
    title = escape_html_text(hit.path)
    return f'<figure style="{_CARD_STYLE}" title="{title}">{image}<br>{caption}</figure>'


def escape_html_text(value: object) -> str:
    """Escape `value` for HTML, including dollar signs, which delimit formulas in a notebook."""
    return escape(escape_control_characters(value)).replace("$", "&#36;\u200b")
