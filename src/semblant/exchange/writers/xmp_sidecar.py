"""Merging of generated keywords into XMP sidecars, without losing or hiding user metadata."""

import hashlib
import re
from collections.abc import Sequence

from semblant.common.text import escape_control_characters
from semblant.datatypes.metadata import KEYWORD_SEPARATOR, Metadata
from semblant.errors import InputError, PictureError
from semblant.exchange.flattened_keywords import find_flattened_keywords, remove_flattened_keywords
from semblant.exchange.writers.xmp_edits import (
    add_xmp_property,
    append_xmp_entries,
    insert_xmp_comment,
    remove_xmp_entries,
)
from semblant.exchange.writers.xmp_people import (
    PicturePeople,
    add_people,
    read_exported_faces,
    remove_exported_people,
)
from semblant.media.xmp import XMP_NAMESPACES, XmpPacket
from semblant.media.xmp_keywords import (
    DIGIKAM_KEYWORDS_PROPERTY,
    FLAT_KEYWORDS_PROPERTY,
    GENERATED_KEYWORD_ROOT,
    LIGHTROOM_KEYWORDS_PROPERTY,
    KeywordLists,
    KeywordPath,
    fold_keyword_case,
    is_generated_keyword,
    normalize_single_line,
    split_keyword_path,
)

_EMPTY_SIDECAR = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="Semblant">
 <rdf:RDF xmlns:rdf="{XMP_NAMESPACES["rdf"]}">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
""".encode()
_MERGED_MARKER = "Semblant checksum "
_GENERATED_MARKER = "Semblant made this file; checksum "
_CHECKSUM_PLACEHOLDER = "0" * 32
_CHECKSUM_COMMENT = re.compile(
    f"<!-- (?:{_MERGED_MARKER}|{_GENERATED_MARKER})([0-9a-f]{{32}}) -->".encode()
)
# XMP has no escape for keyword separators, so each is replaced by its full-width form.
_FULL_WIDTH_SEPARATORS = {ord(separator): ord(separator) + 0xFEE0 for separator in "|/,;"}


def merge_sidecar_keywords(
    existing: bytes | None,
    label_paths: Sequence[Sequence[str]],
    embedded_metadata: Metadata | None = None,
    embedded_keywords: KeywordLists | None = None,
    extension: str | None = None,
    coordinates: tuple[float, float] | None = None,
    people: PicturePeople | None = None,
) -> bytes:
    """Return the sidecar `existing`, or a new one, with `label_paths` as its `Semblant|` keywords.

    `embedded_metadata` is the metadata in the picture file, which a sidecar would otherwise hide.
    `embedded_keywords` has its keywords with their hierarchy, which `embedded_metadata` lacks. A
    new sidecar declares that it belongs to the file with `extension`, and has the latitude and
    longitude in `coordinates`. The faces of `people` replace those of an earlier export. The result
    contains its checksum. Raises InputError if `existing` cannot be parsed. An unmodified sidecar
    that Semblant created is replaced by a new one.
    """
    embedded_metadata = embedded_metadata or Metadata()
    if embedded_keywords is None:
        keywords = embedded_metadata.keywords
        embedded_keywords = KeywordLists(keywords.split(KEYWORD_SEPARATOR) if keywords else None)
    generated_paths = {
        tuple(map(fold_keyword_case, path)): path
        for path in map(_make_generated_path, label_paths)
        if len(path) > 1
    }
    previous_faces = read_exported_faces(XmpPacket(existing or b"", strict=False))
    if existing and is_generated_sidecar(existing):
        existing = None
    marker = _MERGED_MARKER if existing else _GENERATED_MARKER
    try:
        if existing:
            packet = remove_exported_people(XmpPacket(_remove_checksum_comments(existing)))
        else:
            packet = _create_packet(embedded_metadata, extension, coordinates)
        packet = _replace_generated_keywords(
            packet, list(generated_paths.values()), embedded_keywords
        )
        if people:
            packet = add_people(packet, people, previous_faces)
    except PictureError as error:
        raise InputError(
            f"The sidecar cannot be read ({error}), so what it holds could be lost. Save it "
            "again from the program that made it, or move it away."
        ) from error
    placeholder_comment = marker + _CHECKSUM_PLACEHOLDER
    data = insert_xmp_comment(packet, placeholder_comment)
    return data.replace(placeholder_comment.encode(), marker.encode() + _compute_checksum(data))


def has_valid_sidecar_checksum(data: bytes) -> bool:
    """Return whether `data` is the unmodified output of `merge_sidecar_keywords`."""
    match = _CHECKSUM_COMMENT.search(data)
    if match is None:
        return False
    checksum = match[1]
    return checksum == _compute_checksum(data.replace(checksum, _CHECKSUM_PLACEHOLDER.encode()))


def is_generated_sidecar(data: bytes) -> bool:
    """Return whether Semblant created `data` without a user's sidecar, and it is unmodified."""
    return f"<!-- {_GENERATED_MARKER}".encode() in data and has_valid_sidecar_checksum(data)


def _create_packet(
    metadata: Metadata, extension: str | None, coordinates: tuple[float, float] | None
) -> XmpPacket:
    """Return a new packet with `coordinates`, and the rating, title and caption of `metadata`.

    `extension` identifies the picture file that the sidecar belongs to.
    """
    packet = XmpPacket(_EMPTY_SIDECAR)
    if extension:
        packet = add_xmp_property(packet, "photoshop:SidecarForExtension", extension)
    if coordinates:
        latitude, longitude = coordinates
        packet = add_xmp_property(packet, "exif:GPSLatitude", _format_degrees(latitude, "NS"))
        packet = add_xmp_property(packet, "exif:GPSLongitude", _format_degrees(longitude, "EW"))
    if metadata.rating:
        packet = add_xmp_property(packet, "xmp:Rating", str(metadata.rating))
    for name, text in (("dc:title", metadata.title), ("dc:description", metadata.caption)):
        if text:
            normalized_text = "\n".join(map(normalize_single_line, text.splitlines()))
            packet = append_xmp_entries(packet, name, "Alt", [normalized_text])
    return packet


def _format_degrees(degrees: float, directions: str) -> str:
    """Return `degrees` as XMP's degrees and minutes, such as "48,51.504000N".

    `directions` has the letter for a positive value, then the one for a negative value.
    """
    whole_degrees, minutes = divmod(round(abs(degrees) * 60, 6), 60)
    return f"{whole_degrees:.0f},{minutes:.6f}{directions[degrees < 0]}"


def _replace_generated_keywords(
    packet: XmpPacket, generated_paths: list[KeywordPath], embedded_keywords: KeywordLists
) -> XmpPacket:
    """Return `packet` with `generated_paths` instead of its previous generated keywords.

    The user's keywords are copied into each list that would otherwise hide them. They come from
    `embedded_keywords` if `packet` does not declare them.
    """
    original = KeywordLists.from_packet(packet)
    declares_user_keywords = original.join_user_keywords() is not None
    user_keywords = original if declares_user_keywords else embedded_keywords
    user_paths = remove_flattened_keywords(user_keywords).list_user_keyword_paths()
    packet = _remove_generated_keywords(packet, original)
    remaining = KeywordLists.from_packet(packet)
    if not declares_user_keywords and user_paths:
        user_levels = list(dict.fromkeys(level for path in user_paths for level in path))
        packet = append_xmp_entries(packet, FLAT_KEYWORDS_PROPERTY, "Bag", user_levels)
    elif declares_user_keywords and not user_paths and remaining.flat is None:
        # The sidecar must still declare that the user has no keywords.
        packet = append_xmp_entries(packet, FLAT_KEYWORDS_PROPERTY, "Bag", [])

    properties = [(LIGHTROOM_KEYWORDS_PROPERTY, "Bag", "|", remaining.lightroom)]
    # digiKam's list hides the others, so it is written only if one already exists.
    if original.digikam is not None or embedded_keywords.digikam is not None:
        properties.append((DIGIKAM_KEYWORDS_PROPERTY, "Seq", "/", remaining.digikam))
    generated_levels = {fold_keyword_case(level) for path in generated_paths for level in path}
    for name, array_type, separator, entries in properties:
        if not declares_user_keywords or (generated_paths and not entries):
            copied_paths = user_paths  # a new list would hide the user's other keywords
        else:
            # A flat user keyword that equals a generated level would be read as a flattened copy.
            listed_levels = {
                fold_keyword_case(level)
                for entry in entries or ()
                for level in split_keyword_path(entry, separator)
            }
            ambiguous_levels = generated_levels - listed_levels
            copied_paths = [
                path
                for path in user_paths
                if len(path) == 1 and fold_keyword_case(path[0]) in ambiguous_levels
            ]
        if new_entries := [separator.join(path) for path in copied_paths + generated_paths]:
            packet = append_xmp_entries(packet, name, array_type, new_entries)
    return packet


def _remove_generated_keywords(packet: XmpPacket, keyword_lists: KeywordLists) -> XmpPacket:
    """Return `packet`, whose keywords are `keyword_lists`, without the generated ones.

    Their flattened copies are removed too, because they would then be read as user keywords.
    """
    if flattened := find_flattened_keywords(keyword_lists):
        return remove_xmp_entries(
            packet, FLAT_KEYWORDS_PROPERTY, lambda entry: normalize_single_line(entry) in flattened
        )
    if not any(is_generated_keyword(entry) for entries in keyword_lists for entry in entries or ()):
        return packet
    copies = keyword_lists.find_flattened_copies()
    packet = remove_xmp_entries(
        packet,
        FLAT_KEYWORDS_PROPERTY,
        lambda entry: (
            is_generated_keyword(entry) or fold_keyword_case(normalize_single_line(entry)) in copies
        ),
    )
    for name in (LIGHTROOM_KEYWORDS_PROPERTY, DIGIKAM_KEYWORDS_PROPERTY):
        packet = remove_xmp_entries(
            packet,
            name,
            lambda entry: is_generated_keyword(entry) or entry == GENERATED_KEYWORD_ROOT,
        )
    return packet


def _make_generated_path(labels: Sequence[str]) -> KeywordPath:
    """Return the keyword path of `labels` below the generated root, sanitized for XMP."""
    levels = (
        normalize_single_line(escape_control_characters(label.strip())).translate(
            _FULL_WIDTH_SEPARATORS
        )
        for label in labels
    )
    return GENERATED_KEYWORD_ROOT, *filter(None, levels)


def _remove_checksum_comments(data: bytes) -> bytes:
    """Return the packet in `data` without checksum comments and the whitespace before them."""
    *chunks, last_chunk = _CHECKSUM_COMMENT.split(XmpPacket(data).data)[::2]
    return b"".join([*(chunk.rstrip() for chunk in chunks), last_chunk])


def _compute_checksum(data: bytes) -> bytes:
    """Return the first 32 hexadecimal digits of the SHA-256 of `data`, in ASCII."""
    return hashlib.sha256(data).hexdigest()[: len(_CHECKSUM_PLACEHOLDER)].encode()
