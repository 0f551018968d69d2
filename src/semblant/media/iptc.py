"""Read text, dates and place names in IPTC's legacy binary format (IIM)."""

import re
from contextlib import suppress

from PIL import Image, TiffTags

TITLE_DATASET = 5
KEYWORDS_DATASET = 25
CAPTION_DATASET = 120
CREATED_DATASETS = (55, 60)  # a date and a time
DIGITISED_DATASETS = (62, 63)

_PHOTOSHOP_RESOURCE_ID = 0x0404
_TIFF_TAG = 33723
_MAX_IPTC_BYTES = 1 << 18
_CHARACTER_SET_DATASET = (1, 90)  # (record, dataset)
# Keyed by the last bytes of the ISO 2022 escape. `decode_metadata_text` handles Latin-1 by default.
_ENCODINGS = {b"%G": "utf-8"} | {
    f"{designator}{letter}".encode(): f"iso8859-{part}"
    for letter, part in zip("BCDLGFHMb", (2, 3, 4, 5, 6, 7, 8, 9, 15), strict=True)
    for designator in "-."
}


def read_iptc(image: Image.Image) -> dict[int, list[str]]:
    """Return the text values in the application record of `image`, by dataset number.

    Parsing stops at the first truncated or malformed dataset.
    """
    data = b""
    with suppress(Exception):  # each malformed container raises different types
        data = _read_iptc_block(image)[:_MAX_IPTC_BYTES]
    values_by_dataset: dict[int, list[str]] = {}
    offset = 0
    encoding = None
    while len(header := data[offset : offset + 5]) == 5 and header[0] == 0x1C:
        record, dataset = header[1:3]
        value_size = int.from_bytes(header[3:])
        offset += 5
        if value_size & 0x8000:  # extended form: the low bits give the size of the length field
            length_field_size = value_size - 0x8000
            value_size = int.from_bytes(data[offset : offset + length_field_size])
            offset += length_field_size
        value = data[offset : offset + value_size]
        offset += value_size
        if offset > len(data):
            break
        if (record, dataset) == _CHARACTER_SET_DATASET:
            encoding = _ENCODINGS.get(value.rstrip(b"\0")[-2:])
        elif record == 2 and dataset <= CAPTION_DATASET:  # later ones include binary previews
            values_by_dataset.setdefault(dataset, []).append(decode_metadata_text(value, encoding))
    return values_by_dataset


def get_date_text(values_by_dataset: dict[int, list[str]], datasets: tuple[int, int]) -> str:
    """Return the (date, time) `datasets` as one ISO 8601 text, unvalidated; empty if absent."""
    date, time = (values_by_dataset.get(dataset, [""])[0].strip() for dataset in datasets)
    date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date)
    time = re.sub(r"^(\d\d)(\d\d)(\d\d)", r"\1:\2:\3", time)
    return f"{date}T{time}" if time else date


def decode_metadata_text(value: bytes, encoding: str | None = None) -> str:
    """Decode an IPTC or EXIF `value` up to its first NUL.

    Without `encoding`, try UTF-8, which newer programs write, and then Windows-1252.
    """
    value = value.partition(b"\0")[0]
    try:
        return value.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        return value.decode(encoding or "cp1252", "replace")


def _read_iptc_block(image: Image.Image) -> bytes:
    """Return the IIM bytes from a TIFF tag, a PNG text chunk or a Photoshop resource.

    The result is empty if `image` has none. This changes the declared type of its TIFF tag.
    """
    if (tags := getattr(image, "tag_v2", None)) and _TIFF_TAG in tags:
        # Photoshop declares these bytes as 32-bit integers; Pillow would keep only the first.
        tags.tagtype[_TIFF_TAG] = TiffTags.UNDEFINED
        return bytes(tags[_TIFF_TAG])
    if profile := image.info.get("Raw profile type iptc"):  # PNG: a name, a length, hexadecimal
        data = bytes.fromhex(profile.split(maxsplit=2)[2])
        if data.startswith(b"\x1c"):
            return data
        resource = data.partition(b"8BIM" + _PHOTOSHOP_RESOURCE_ID.to_bytes(2))[2]
        padded_name_size = (resource[0] + 2) & ~1  # a Pascal string, padded to an even size
        return resource[padded_name_size + 4 :]  # skip the 4-byte length too
    return bytes(image.info.get("photoshop", {}).get(_PHOTOSHOP_RESOURCE_ID, b""))
