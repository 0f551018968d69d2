"""Select the JPEG files that a hardware decoder reads as libjpeg does."""

from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from PIL import JpegImagePlugin

from semblant.datatypes.metadata import Metadata
from semblant.media.decode import get_orientation
from semblant.media.formats import open_picture
from semblant.media.metadata_reader import read_image_metadata

_START_OF_IMAGE = b"\xff\xd8"
_END_OF_IMAGE = b"\xff\xd9"
_BASELINE_FRAME_MARKER = 0xC0
_START_OF_SCAN_MARKER = 0xDA
_YCBCR_COMPONENT_IDS = [1, 2, 3]
_MIN_SIDE = 64
_MAX_SIDE = 16_384
_MAX_PIXEL_COUNT = 64_000_000


class BaselineJpeg(NamedTuple):
    """A parsed JPEG whose pixels are still compressed."""

    data: bytearray  # up to the end marker, without appended images or video
    width: int  # of the upright picture
    height: int
    orientation: int  # EXIF's
    icc_profile: bytes | None
    metadata: Metadata


def parse_baseline_jpeg(content: bytes) -> BaselineJpeg | None:
    """Parse the header of a complete, baseline YCbCr JPEG with standard chroma subsampling.

    Returns None for any other content, which `decode_picture` then reads or rejects with a reason.
    """
    with suppress(Exception):  # a corrupt header fails in many ways
        scan_offset = _find_baseline_scan(content)
        end_offset = content.index(_END_OF_IMAGE, scan_offset) + len(_END_OF_IMAGE)
        image = open_picture(BytesIO(content), "")
        if isinstance(image, JpegImagePlugin.JpegImageFile) and _is_supported(image):
            orientation = get_orientation(image)
            width, height = image.size[::-1] if 5 <= orientation <= 8 else image.size
            data = bytearray(memoryview(content)[:end_offset])
            icc_profile = image.info.get("icc_profile")
            return BaselineJpeg(
                data, width, height, orientation, icc_profile, read_image_metadata(image)
            )
    return None


def _find_baseline_scan(content: bytes) -> int:
    """Return the offset of the first scan. Raises ValueError unless the frame is baseline."""
    offset = len(_START_OF_IMAGE)
    is_baseline = False
    while content.startswith(_START_OF_IMAGE) and content[offset] == 0xFF:
        marker = content[offset + 1]
        if marker == _START_OF_SCAN_MARKER and is_baseline:
            return offset
        is_baseline |= marker == _BASELINE_FRAME_MARKER
        offset += 2 + int.from_bytes(content[offset + 2 : offset + 4])
    raise ValueError("content is not a baseline JPEG")


def _is_supported(image: JpegImagePlugin.JpegImageFile) -> bool:
    """Return whether `image` is YCbCr with standard subsampling, and within the size limits."""
    return (
        [component[0] for component in image.layer] == _YCBCR_COMPONENT_IDS
        and image.info.get("adobe_transform") != 0  # 0 means that the components are RGB
        and JpegImagePlugin.get_sampling(image) >= 0
        and _MIN_SIDE <= min(image.size) <= max(image.size) <= _MAX_SIDE
        and image.width * image.height <= _MAX_PIXEL_COUNT
    )
