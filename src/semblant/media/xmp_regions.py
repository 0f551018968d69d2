"""Read the named faces in MWG and Microsoft regions, and convert between their frame and ours.

Both formats describe the pixels as they are stored, before the EXIF orientation is applied. An MWG
area is a center and a size. A Microsoft rectangle is a top left corner and a size.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from PIL import Image

from semblant.datatypes.named_region import Fractions, NamedRegion
from semblant.media.decode import get_orientation
from semblant.media.proper_names import join_person_names
from semblant.media.xmp import XmpElement, XmpPacket

MWG_REGIONS_PROPERTY = "mwg-rs:Regions"

_MAX_REGION_COUNT = 1000
_MAX_ASPECT_RATIO_FACTOR = 1.1  # beyond this, the picture was cropped or rotated after tagging
_FIRST_TRANSPOSING_ORIENTATION = 5
# The orientations that mirror each axis of the upright picture, after any transposition.
_X_MIRRORING_ORIENTATIONS = (2, 3, 6, 7)
_Y_MIRRORING_ORIENTATIONS = (3, 4, 7, 8)

Size = tuple[float, float]


class StoredRegion(NamedTuple):
    """A named face as a packet has it."""

    name: str
    box: Fractions  # of the stored pixels
    applied_size: Size | None = None  # the picture's size when it was tagged, if that is declared


class PictureFrame(NamedTuple):
    """The EXIF orientation that makes a picture's stored pixels upright, and the upright size."""

    orientation: int
    width: int
    height: int

    @property
    def stored_size(self) -> tuple[int, int]:
        is_transposed = self.orientation >= _FIRST_TRANSPOSING_ORIENTATION
        return (self.height, self.width) if is_transposed else (self.width, self.height)

    def convert_to_upright(self, regions: Iterable[StoredRegion]) -> list[NamedRegion]:
        """Return `regions` in the upright picture, without those of a different crop of it."""
        named_regions = []
        for name, box, applied_size in regions:
            if applied_size is None or _has_same_shape(applied_size, self.stored_size):
                named_regions.append(NamedRegion(name, self._mirror_box(self._transpose_box(box))))
            elif _has_same_shape(applied_size, (self.width, self.height)):
                named_regions.append(NamedRegion(name, box))  # its writer applied the orientation
        return named_regions

    def convert_to_stored(self, region: NamedRegion) -> StoredRegion:
        return StoredRegion(region.name, self._transpose_box(self._mirror_box(region.box)))

    def _transpose_box(self, box: Fractions) -> Fractions:
        left, top, right, bottom = box
        is_transposed = self.orientation >= _FIRST_TRANSPOSING_ORIENTATION
        return (top, left, bottom, right) if is_transposed else box

    def _mirror_box(self, box: Fractions) -> Fractions:
        left, top, right, bottom = box
        if self.orientation in _X_MIRRORING_ORIENTATIONS:
            left, right = 1 - right, 1 - left
        if self.orientation in _Y_MIRRORING_ORIENTATIONS:
            top, bottom = 1 - bottom, 1 - top
        return left, top, right, bottom


def get_stored_orientation(header: Image.Image) -> int:
    """Return the EXIF orientation of an image whose pixels are not loaded, from 1 to 8."""
    # pillow-heif resets the tag, because libheif rotates the pixels.
    orientation = header.info.get("original_orientation") or get_orientation(header)
    return orientation if orientation in range(1, 9) else 1


def read_regions(packet: XmpPacket) -> list[StoredRegion]:
    """Return the faces of `packet` that have a name and a valid box.

    digiKam writes each face in both formats, so a name that MWG has is not read from Microsoft's.
    """
    regions = [region for _, region in iterate_mwg_regions(packet)]
    mwg_names = {region.name for region in regions}
    regions += [each for each in _iterate_microsoft_regions(packet) if each.name not in mwg_names]
    return regions[:_MAX_REGION_COUNT]


def iterate_mwg_regions(packet: XmpPacket) -> Iterator[tuple[XmpElement, StoredRegion]]:
    """Yield each named MWG face with its rdf:li element."""
    for container in packet.find_elements(MWG_REGIONS_PROPERTY):
        dimensions = container.find_field("mwg-rs:AppliedToDimensions")
        width, height = _read_numbers(dimensions, "stDim:w", "stDim:h")
        applied_size = (width, height) if width > 0 and height > 0 else None
        array = find_region_array(container)
        for item in array.children if array else ():
            if (item.get_field_text("mwg-rs:Type") or "face").lower() != "face":
                continue
            edges = _read_area(item.find_field("mwg-rs:Area"), applied_size)
            if region := _create_region(item.get_field_text("mwg-rs:Name"), edges):
                yield item, region._replace(applied_size=applied_size)


def find_region_array(container: XmpElement) -> XmpElement | None:
    """Return the array of regions in an element of MWG_REGIONS_PROPERTY, if it has one."""
    region_list = container.find_field("mwg-rs:RegionList")
    return region_list.array_element if region_list else None


def _read_area(area: XmpElement | None, applied_size: Size | None) -> Fractions:
    """Return the edges of an MWG `area`. They are NaN unless it is a rectangle."""
    x, y, width, height = _read_numbers(area, "stArea:x", "stArea:y", "stArea:w", "stArea:h")
    if area and applied_size and area.get_field_text("stArea:unit").lower().startswith("pixel"):
        x, width = x / applied_size[0], width / applied_size[0]
        y, height = y / applied_size[1], height / applied_size[1]
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _iterate_microsoft_regions(packet: XmpPacket) -> Iterator[StoredRegion]:
    for fields in packet.iterate_structs("MP:RegionInfo"):
        numbers = list(map(_parse_number, fields.get("MPReg:Rectangle", "").split(",")))
        if len(numbers) == 4:
            left, top, width, height = numbers
            edges = left, top, left + width, top + height
            if region := _create_region(fields.get("MPReg:PersonDisplayName", ""), edges):
                yield region


def _create_region(name: str, edges: Fractions) -> StoredRegion | None:
    """Return a region clipped to the picture, or None for a placeholder name or an empty box."""
    name = join_person_names([name.replace(";", ",")])
    if not name or not all(map(math.isfinite, edges)):
        return None
    left, top, right, bottom = (min(max(edge, 0.0), 1.0) for edge in edges)
    return StoredRegion(name, (left, top, right, bottom)) if left < right and top < bottom else None


def _read_numbers(struct: XmpElement | None, *field_names: str) -> list[float]:
    return [_parse_number(struct.get_field_text(name) if struct else "") for name in field_names]


def _parse_number(text: str) -> float:
    """Return `text` as a number, or NaN. Some writers use their locale's decimal comma."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _has_same_shape(size: Size, other_size: Size) -> bool:
    factor = (size[0] / size[1]) / (other_size[0] / other_size[1])
    return 1 / _MAX_ASPECT_RATIO_FACTOR <= factor <= _MAX_ASPECT_RATIO_FACTOR
