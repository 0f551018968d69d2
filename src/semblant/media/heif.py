"""Restore the EXIF orientation of HEIF files whose container specifies no transformation."""

from contextlib import suppress
from typing import BinaryIO

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from semblant.media.boxes import iterate_child_boxes

TRANSFORM_BOX_TYPES = (b"irot", b"imir")
# The path to the item properties, with the bytes that precede each box's children.
PROPERTY_BOX_PATH = ((b"meta", 4), (b"iprp", 0), (b"ipco", 0))


def restore_exif_orientation(image: Image.Image, stream: BinaryIO) -> None:
    """Restore the EXIF orientation of `image` in place, unless its pixels are already rotated.

    libheif applies only `irot` and `imir`, and pillow-heif resets the tag even without them.
    """
    orientation = image.info.get("original_orientation")
    if not orientation or _has_transform_box(stream):
        return
    with suppress(Exception):  # malformed EXIF raises many types, and the pixels are still valid
        exif = image.getexif()
        tags = exif.get_ifd(IFD.Exif)
        transposed_size = tags.get(Tag.ExifImageHeight), tags.get(Tag.ExifImageWidth)
        # Some converters rotate the pixels and copy the EXIF unchanged.
        if image.width == image.height or image.size != transposed_size:
            exif[Tag.Orientation] = orientation


def _has_transform_box(stream: BinaryIO) -> bool:
    """Return whether the item properties of the HEIF in `stream` include a rotation or mirror."""
    return any(
        box[0] in TRANSFORM_BOX_TYPES for box in iterate_child_boxes(stream, PROPERTY_BOX_PATH)
    )
