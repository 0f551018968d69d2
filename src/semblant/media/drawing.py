"""Draw boxes, masks and labels on a copy of a picture."""

import colorsys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from PIL import Image, ImageDraw, ImageFont
from PIL.ExifTags import Base as Tag

from semblant.datatypes.box import Box
from semblant.errors import InputError
from semblant.media.output_files import open_output_file

_FORMAT_BY_SUFFIX = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_SOFTWARE_SIGNATURE = "Drawn by Semblant"  # in EXIF; marks a file that may be overwritten
_HUE_STEP = 0.618  # the golden ratio keeps consecutive hues far apart


class DrawingOverlay(NamedTuple):
    """The label, box and mask to draw for one object or region."""

    text: str
    box: Box
    mask: Image.Image | None  # mode "L", stretched over the box; None marks a region


def draw_overlays(image: Image.Image, overlays: Sequence[DrawingOverlay]) -> Image.Image:
    """Return a copy of `image` with `overlays` drawn on it.

    An object gets a tinted mask, an outline and a label above it. A region gets a centered label.
    """
    canvas = image.copy()
    draw = ImageDraw.Draw(canvas)
    line_width = max(1, max(canvas.size) // 400)
    font = ImageFont.load_default(max(11, max(canvas.size) // 55))
    colours = [_get_overlay_colour(index) for index in range(len(overlays))]
    for (_, box, mask), colour in zip(overlays, colours, strict=True):
        if mask:
            alpha = mask.resize((box.right - box.left, box.bottom - box.top))
            canvas.paste(colour, box, alpha.point(lambda value: value * 2 // 5))
            draw.rectangle(box, outline=colour, width=line_width)
    for (text, box, mask), colour in reversed(list(zip(overlays, colours, strict=True))):
        width, height = draw.textbbox((0, 0), text, font)[2:]
        left = box.left if mask else (box.left + box.right - width) / 2
        top = box.top - height if mask else (box.top + box.bottom - height) / 2
        left = max(0, min(left, canvas.width - width))
        top = max(0, top)
        draw.rectangle((left, top, left + width, top + height), colour if mask else "black")
        draw.text((left, top), text, "black" if mask else "white", font)
    return canvas


def _get_overlay_colour(index: int) -> tuple[int, ...]:
    """Return a bright RGB colour whose hue is far from those of adjacent indexes."""
    channels = colorsys.hsv_to_rgb(index * _HUE_STEP % 1, 0.7, 1)
    return tuple(round(255 * channel) for channel in channels)


def save_drawing(image: Image.Image, path: Path) -> None:
    """Write `image` to `path` in the format of its suffix, overwriting only an earlier drawing.

    Raises InputError if the suffix is unsupported, another file is at `path`, or writing fails.
    """
    if path.suffix.lower() not in _FORMAT_BY_SUFFIX:
        suffixes = ", ".join(_FORMAT_BY_SUFFIX)
        raise InputError(f"The name of a drawing must end in one of {suffixes}.")
    exif = Image.Exif()
    exif[Tag.Software] = _SOFTWARE_SIGNATURE
    with open_output_file(path, _is_drawing) as stream:
        image.save(stream, _FORMAT_BY_SUFFIX[path.suffix.lower()], exif=exif, quality=90)


def _is_drawing(file: IO[bytes]) -> bool:
    """Return whether `file` has the EXIF signature that `save_drawing` writes."""
    with suppress(Exception):  # an unreadable file is not a drawing
        image = Image.open(file, formats=list(_FORMAT_BY_SUFFIX.values()))
        return bool(image.getexif()[Tag.Software] == _SOFTWARE_SIGNATURE)
    return False
