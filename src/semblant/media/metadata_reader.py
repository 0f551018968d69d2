"""Read metadata from EXIF, IPTC, XMP and sidecars. An invalid value is treated as unknown."""

import re
from contextlib import suppress
from itertools import starmap
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from semblant.datatypes.metadata import Metadata
from semblant.media import iptc
from semblant.media.capture_dates import (
    DIGITISED_SUFFIX,
    EXIF_SOURCE,
    CaptureDate,
    parse_capture_date,
    replace_capture_date,
    select_capture_date,
)
from semblant.media.place_names import read_place_names
from semblant.media.positions import read_exif_position, read_xmp_position
from semblant.media.proper_names import read_tagged_people
from semblant.media.raw import IS_RAW_INFO_KEY, ISO_SPEED_TAGS
from semblant.media.xmp import XmpPacket
from semblant.media.xmp_keywords import KeywordLists, normalize_single_line

_FORMAT_ALIASES = {"mpo": "jpeg", "heif": "heic"}
_MAX_16_BIT_ISO = 65535  # a higher speed is in another tag
_RATINGS = {str(stars): stars for stars in range(-1, 6)}
_MAX_TEXT_LENGTH = 200
_MAX_CAPTION_LENGTH = 10_000
# Default text that cameras and encoders write in caption fields.
_BOILERPLATE_PATTERN = re.compile(
    r"(?-i:[A-Z ]*)digital ?(still )?camera|sony dsc"
    r"|(samsung|<samsung .*>|<kenox .*>|<digimax .*>|<vluu .*>)( csc| camera pictures)?"
    r"|dcim[\\/]\d{3}\w+([\\/][\w.]*)?|exif_jpeg_\w+|lead technologies inc\. v[\d.]+"
    r"|created with (the )?gimp|file written by adobe photoshop.{1,8}|default|[-_.?]*",
    re.IGNORECASE,
)

_ExifTags = dict[int, Any]


def read_image_metadata(image: Image.Image) -> Metadata:
    """Return the metadata embedded in `image`. Text fields prefer XMP, then IPTC, then EXIF."""
    exif = _read_exif_tags(image)
    xmp = read_xmp(image)
    iptc_values = iptc.read_iptc(image)
    title = select_user_text(
        *xmp.get_values("dc:title") or (),
        *iptc_values.get(iptc.TITLE_DATASET, ()),
        _decode_windows_text(exif.get(Tag.XPTitle)),
    )
    caption = select_user_text(
        *xmp.get_values("dc:description") or (),
        *iptc_values.get(iptc.CAPTION_DATASET, ()),
        _decode_exif_text(exif.get(Tag.ImageDescription)),
        _decode_windows_text(exif.get(Tag.XPComment)),
        _decode_windows_text(exif.get(Tag.XPSubject)),
    )
    metadata = _read_capture_metadata(exif, xmp, str(exif.get(Tag.Rating, 0)))
    metadata = replace_capture_date(metadata, _read_date(exif, xmp, iptc_values, "XMP"))
    metadata = _replace_place_names(metadata, read_place_names(xmp, iptc_values), blank=None)
    return metadata._replace(
        format=_get_format_name(image),
        people=read_tagged_people(xmp) or None,
        title=normalize_single_line(title) or None,
        caption=caption or None,
        keywords=_merge_keyword_lists(exif, xmp, iptc_values).join_user_keywords() or None,
    )


def read_keyword_lists(image: Image.Image) -> KeywordLists:
    """Return the keywords of `image` with their hierarchy, which `Metadata` does not keep."""
    return _merge_keyword_lists(_read_exif_tags(image), read_xmp(image), iptc.read_iptc(image))


def parse_sidecar_metadata(data: bytes) -> Metadata:
    """Parse the XMP `data` as `read_packet_metadata` does. Raises PictureError if malformed."""
    return read_packet_metadata(XmpPacket(data))


def read_sidecar_extension(xmp: XmpPacket) -> str | None:
    """Return the extension of the file that a sidecar was written for, if it declares one."""
    declared = xmp.get_values("photoshop:SidecarForExtension") or xmp.get_values("crs:RawFileName")
    return declared[0].rpartition(".")[2].strip() if declared else None


def read_packet_metadata(xmp: XmpPacket) -> Metadata:
    """Return the metadata in `xmp`. An absent field is None, and an explicitly empty one is ""."""
    titles = xmp.get_values("dc:title")
    captions = xmp.get_values("dc:description")
    metadata = _read_capture_metadata({}, xmp, "")
    metadata = replace_capture_date(metadata, _read_date({}, xmp, {}, "XMP sidecar"))
    # A sidecar's place replaces the whole embedded one, so that two places are never mixed.
    metadata = _replace_place_names(metadata, read_place_names(xmp, {}), blank="")
    return metadata._replace(
        people=read_tagged_people(xmp),
        title=None if titles is None else normalize_single_line(select_user_text(*titles)),
        caption=None if captions is None else select_user_text(*captions),
        keywords=KeywordLists.from_packet(xmp).join_user_keywords(),
    )


def _read_exif_tags(image: Image.Image) -> _ExifTags:
    """Return the readable tags of the main and the Exif directory of `image`, by tag number.

    The tags of the GPS directory are a dictionary under `IFD.GPSInfo`.
    """
    exif: _ExifTags = {}
    with suppress(Exception):  # malformed EXIF raises many types; the earlier tags are still valid
        exif.update(image.getexif())
    with suppress(Exception):
        exif.update(image.getexif().get_ifd(IFD.Exif))
    if not isinstance(exif.get(IFD.GPSInfo), dict):  # a RAW file's has been read already
        exif[IFD.GPSInfo] = {}
        with suppress(Exception):
            exif[IFD.GPSInfo] = image.getexif().get_ifd(IFD.GPSInfo)
    return exif


def read_xmp(image: Image.Image) -> XmpPacket:
    """Return the XMP packet of `image`, parsed leniently. It is empty if `image` has none."""
    data = image.info.get("xmp") or image.info.get("XML:com.adobe.xmp")  # a PNG's plain text
    if isinstance(data, str):
        data = data.encode("latin-1", "replace")
    return XmpPacket(data if isinstance(data, bytes) else b"", strict=False)


def _read_capture_metadata(exif: _ExifTags, xmp: XmpPacket, default_rating: str) -> Metadata:
    """Return a `Metadata` with only the camera, lens, ISO speed, position and rating.

    EXIF takes precedence over XMP. The rating is XMP's, or else `default_rating`.
    """

    def get_text(tag: int, *property_names: str) -> str:
        return _get_exif_text(exif, tag) or _get_xmp_text(xmp, *property_names)

    camera = join_camera_name(get_text(Tag.Make, "tiff:Make"), get_text(Tag.Model, "tiff:Model"))
    lens = get_text(Tag.LensModel, "exifEX:LensModel", "aux:Lens")
    rating = _get_xmp_text(xmp, "xmp:Rating") or default_rating
    position = read_exif_position(exif.get(IFD.GPSInfo, {})) or read_xmp_position(xmp)
    latitude, longitude = position or (None, None)
    return Metadata(
        camera=camera or None,
        lens=lens or None,
        rating=_RATINGS.get(rating.removesuffix(".0")),
        iso=_read_iso_speed(exif, xmp),
        latitude=latitude,
        longitude=longitude,
    )


def join_camera_name(make: str, model: str) -> str:
    # Some models repeat the maker: "NIKON CORPORATION" makes the "NIKON D750".
    model_includes_make = make.lower().split()[:1] == model.lower().split()[:1]
    return model if model_includes_make else f"{make} {model}".strip()


def _read_date(
    exif: _ExifTags, xmp: XmpPacket, iptc_values: dict[int, list[str]], xmp_source: str
) -> CaptureDate | None:
    """Return the time of capture, or else of digitising. `xmp_source` names `xmp` as a source.

    EXIF's plain DateTime is that of the last edit, and so is not used.
    """
    original = _get_exif_text(exif, Tag.DateTimeOriginal, Tag.OffsetTimeOriginal)
    digitised = _get_exif_text(exif, Tag.DateTimeDigitized, Tag.OffsetTimeDigitized)
    texts_and_sources = (
        (original, EXIF_SOURCE),
        (_get_xmp_text(xmp, "exif:DateTimeOriginal"), xmp_source),
        (_get_xmp_text(xmp, "photoshop:DateCreated"), xmp_source),
        (iptc.get_date_text(iptc_values, iptc.CREATED_DATASETS), "IPTC"),
        (digitised, EXIF_SOURCE + DIGITISED_SUFFIX),
        (_get_xmp_text(xmp, "exif:DateTimeDigitized"), xmp_source + DIGITISED_SUFFIX),
        (_get_xmp_text(xmp, "xmp:CreateDate"), xmp_source + DIGITISED_SUFFIX),
        (iptc.get_date_text(iptc_values, iptc.DIGITISED_DATASETS), "IPTC" + DIGITISED_SUFFIX),
    )
    return select_capture_date(starmap(parse_capture_date, texts_and_sources))


def _read_iso_speed(exif: _ExifTags, xmp: XmpPacket) -> int | None:
    """Return the first positive ISO speed, preferring one that did not overflow its tag."""
    values = [exif.get(tag) for tag in ISO_SPEED_TAGS]
    values.append(_get_xmp_text(xmp, "exifEX:PhotographicSensitivity", "exif:ISOSpeedRatings"))
    texts = (str(value[0] if isinstance(value, tuple) and value else value) for value in values)
    speeds = [int(text) for text in texts if re.fullmatch("[1-9][0-9]{0,7}", text)]
    return min(speeds, key=lambda speed: speed == _MAX_16_BIT_ISO, default=None)


def _replace_place_names(
    metadata: Metadata, names: list[str] | None, blank: str | None
) -> Metadata:
    """Return `metadata` with `names` as its sublocation, city, region and country.

    An empty name is stored as `blank`. If `names` is None, `metadata` is returned unchanged.
    """
    if not names:
        return metadata
    sublocation, city, region, country = (truncate_line(name) or blank for name in names)
    return metadata._replace(sublocation=sublocation, city=city, region=region, country=country)


def _get_format_name(image: Image.Image) -> str | None:
    """Return the format of the file that `image` was opened from, as in FORMAT_NAMES."""
    if image.info.get(IS_RAW_INFO_KEY):
        return "raw"
    name = (image.format or "").lower()
    return _FORMAT_ALIASES.get(name, name) or None


def _get_exif_text(exif: _ExifTags, *tags: int) -> str:
    """Return the concatenated text of `tags`, each as one truncated line."""
    return "".join(truncate_line(_decode_exif_text(exif.get(tag))) for tag in tags)


def _get_xmp_text(xmp: XmpPacket, *property_names: str) -> str:
    """Return the first value of the first of `property_names` that has one, as a truncated line."""
    for values in map(xmp.get_values, property_names):
        if values:
            return truncate_line(values[0])
    return ""


def _merge_keyword_lists(
    exif: _ExifTags, xmp: XmpPacket, iptc_values: dict[int, list[str]]
) -> KeywordLists:
    """Return the keyword lists of `xmp`. An empty flat list falls back to IPTC, then to EXIF."""
    lists = KeywordLists.from_packet(xmp)
    iptc_keywords = iptc_values.get(iptc.KEYWORDS_DATASET)
    exif_keywords = list(filter(None, _decode_windows_text(exif.get(Tag.XPKeywords)).split(";")))
    # Not their union: a program that edits only XMP leaves removed keywords in the others.
    return lists._replace(flat=lists.flat or iptc_keywords or exif_keywords or None)


def select_user_text(*candidates: str) -> str:
    """Return the first of `candidates` that is not a camera's or encoder's default text.

    Its length is limited, and its whitespace normalized within each line. Returns an empty string
    if there is none.
    """
    for candidate in filter(None, candidates):
        lines = candidate[:_MAX_CAPTION_LENGTH].splitlines()
        text = "\n".join(map(normalize_single_line, lines)).strip()
        if len(text) > _MAX_TEXT_LENGTH or not _BOILERPLATE_PATTERN.fullmatch(text):
            return text
    return ""


def truncate_line(text: str) -> str:
    """Return at most `_MAX_TEXT_LENGTH` characters of `text`, normalized to a single line."""
    return normalize_single_line(text[:_MAX_TEXT_LENGTH])


def _decode_exif_text(value: object) -> str:
    """Decode the `value` of an EXIF text tag. Return an empty string for any other type."""
    if isinstance(value, str):  # Pillow reads EXIF as Latin-1
        value = value.encode("latin-1", "replace")
    return iptc.decode_metadata_text(value) if isinstance(value, bytes) else ""


def _decode_windows_text(value: object) -> str:
    """Decode the `value` of a Windows XP* tag, which is UTF-16LE whatever the file's byte order."""
    text = value.decode("utf-16-le", "ignore") if isinstance(value, bytes) else ""
    return text.partition("\0")[0].lstrip("\ufeff")
