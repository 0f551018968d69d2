"""Define a picture's metadata, as opposed to the concepts that it depicts."""

from typing import NamedTuple

COLOUR_NAMES = tuple("black grey white red orange brown yellow green blue purple pink".split())
FORMAT_NAMES = (
    *"jpeg png webp heic avif tiff gif bmp jpeg2000 psd ppm raw jxl".split(),
    *"mp4 mov mkv webm avi mpeg 3gp".split(),
)
FILE_NAME_SOURCE = "file name"  # a value of `date_source`
KEYWORD_SEPARATOR = "; "
DATE_FIELDS = ("taken", "date_source", "utc_offset")
POSITION_FIELDS = ("latitude", "longitude")
PLACE_FIELDS = ("sublocation", "city", "region", "country")
PIXEL_FIELDS = ("colour", "sharpness", "monochrome")  # measured, and not read from a header
UNDECODABLE_SHARPNESS = -1  # stored for an indexed picture that cannot be decoded again
MEDIA_TYPES = ("picture", "video")
ORIENTATIONS = ("landscape", "portrait", "square")
# The SQL for the effective date. A sidecar's is stored only if it outranks the embedded one.
TAKEN_EXPRESSION = "coalesce(sidecars.taken, pictures.taken, pictures.file_name_date)"

ProperNames = dict[str, str]
"""The category (person, group, pet or place) of each case-folded keyword that is a name."""


class Metadata(NamedTuple):
    """The metadata of a picture. None means that a value is unknown."""

    taken: str | None = None  # in local time: 2021-06-30T17:05:00, 2021-06-30, 2021-06 or 2021
    camera: str | None = None
    lens: str | None = None
    rating: int | None = None  # stars; 0 is unrated, and -1 rejected
    colour: str | None = None  # the dominant colour, from COLOUR_NAMES
    title: str | None = None
    caption: str | None = None
    keywords: str | None = None  # joined by KEYWORD_SEPARATOR, which no keyword contains
    date_source: str | None = None  # where `taken` was read
    utc_offset: int | None = None  # of `taken`, in minutes
    iso: int | None = None
    format: str | None = None  # from FORMAT_NAMES
    people: str | None = None  # the names of tagged people, joined like `keywords`
    latitude: float | None = None  # degrees north; known only together with `longitude`
    longitude: float | None = None  # degrees east
    sublocation: str | None = None  # this and the next three are as the file spells them
    city: str | None = None
    region: str | None = None
    country: str | None = None  # its name, or else its ISO code
    sharpness: float | None = None  # from 0 (blurred) to 100
    monochrome: bool | None = None
    duration: float | None = None  # in seconds; known for every video, and for no still
