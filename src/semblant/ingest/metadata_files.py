"""Read the user's metadata from a sidecar, a companion RAW file or a picture's header."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from semblant.datatypes.metadata import DATE_FIELDS, Metadata, ProperNames
from semblant.exchange.flattened_keywords import remove_flattened_keywords
from semblant.exchange.writers.xmp_people import read_exported_faces, remove_exported_people
from semblant.exchange.writers.xmp_sidecar import is_generated_sidecar
from semblant.media import raw
from semblant.media.metadata_reader import (
    read_image_metadata,
    read_keyword_lists,
    read_packet_metadata,
    read_sidecar_extension,
    read_xmp,
)
from semblant.media.proper_names import find_proper_names
from semblant.media.xmp import XmpPacket, read_xmp_bytes
from semblant.media.xmp_keywords import KeywordLists
from semblant.media.xmp_regions import StoredRegion, read_regions


class FileMetadata(NamedTuple):
    """Hold the metadata of one file, which of its keywords are proper names, and its faces."""

    metadata: Metadata
    proper_names: ProperNames
    extension: str | None = None  # of the file that a sidecar was written for
    regions: Sequence[StoredRegion] = ()  # the user's
    exported_faces: Sequence[StoredRegion] = ()  # those that Semblant wrote into a sidecar


def read_sidecar_file(path: Path) -> FileMetadata:
    """Return the metadata of the XMP sidecar at `path`.

    Of a file that Semblant generated, only the faces are read. Raises PictureError if it is
    malformed, and OSError if it is unreadable.
    """
    data = read_xmp_bytes(path)
    packet = XmpPacket(data)
    exported_faces = read_exported_faces(packet)
    # A generated sidecar repeats the picture's old values, and would hide later edits.
    if is_generated_sidecar(data):
        extension = read_sidecar_extension(packet) if exported_faces else None
        return FileMetadata(Metadata(), {}, extension, exported_faces=exported_faces)
    packet = remove_exported_people(packet)
    keyword_lists = remove_flattened_keywords(KeywordLists.from_packet(packet))
    metadata = read_packet_metadata(packet)._replace(keywords=keyword_lists.join_user_keywords())
    proper_names = find_proper_names(packet, keyword_lists)
    extension = read_sidecar_extension(packet)
    return FileMetadata(metadata, proper_names, extension, read_regions(packet), exported_faces)


def read_companion_file(path: Path) -> FileMetadata:
    """Return the user-editable metadata of the RAW file at `path`.

    Cameras write a rating of 0, which must override nothing, so it is omitted.
    """
    with path.open("rb") as stream:
        embedded = read_embedded_file_metadata(raw.read_raw_header(stream))
    rating = embedded.metadata.rating or None
    camera_fields = dict.fromkeys((*DATE_FIELDS, "camera", "lens", "iso"))
    return embedded._replace(metadata=embedded.metadata._replace(**camera_fields, rating=rating))


def read_embedded_file_metadata(image: Image.Image) -> FileMetadata:
    """Return the metadata and proper names in the header of `image`.

    Keywords that Semblant exported, and that another program copied to the flat list, are omitted.
    """
    keyword_lists = remove_flattened_keywords(read_keyword_lists(image))
    metadata = read_image_metadata(image)._replace(keywords=keyword_lists.join_user_keywords())
    packet = read_xmp(image)
    proper_names = find_proper_names(packet, keyword_lists)
    return FileMetadata(metadata, proper_names, regions=read_regions(packet))
