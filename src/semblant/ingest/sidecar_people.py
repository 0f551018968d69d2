"""Merge the named regions of a picture's sidecars with its embedded ones."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress

from semblant.datatypes.metadata import KEYWORD_SEPARATOR
from semblant.datatypes.named_region import NamedRegion
from semblant.errors import PictureError
from semblant.ingest.metadata_files import FileMetadata
from semblant.ingest.sidecar_sources import MetadataSources
from semblant.media.cloud import is_cloud_only
from semblant.media.embedded import open_image_header
from semblant.media.proper_names import join_person_names
from semblant.media.xmp_regions import PictureFrame, get_stored_orientation
from semblant.storage.named_regions import get_picture_size, list_source_regions


def merge_sidecar_people(
    db: sqlite3.Connection,
    copies: Sequence[MetadataSources],
    files: Sequence[FileMetadata],
    sidecar_people: str | None,
    embedded_people: str | None,
) -> tuple[str | None, list[NamedRegion]]:
    """Return the people and the regions that override the embedded ones, or (None, []).

    `files` are the sidecars and companions of the `copies` of one picture, in order of precedence.
    The faces that Semblant exported add to the user's, and replace a name for the same face.
    """
    stored_regions = next((file.regions for file in files if file.regions), ())
    stored_faces = next((file.exported_faces for file in files if file.exported_faces), ())
    if sidecar_people is None and not stored_faces:
        return None, []
    picture_id = copies[0].shot.picture_id
    people = embedded_people if sidecar_people is None else sidecar_people
    names = people.split(KEYWORD_SEPARATOR) if people else []
    regions = list_source_regions(db, picture_id, "embedded")
    faces = []
    if (stored_regions or stored_faces) and (orientation := _read_orientation(copies)):
        frame = PictureFrame(orientation, *get_picture_size(db, picture_id))
        faces = frame.convert_to_upright(stored_faces)
        regions = frame.convert_to_upright(stored_regions) or regions
    replaced_regions = [region for region in regions if any(map(region.has_same_face, faces))]
    replaced_names = {region.name for region in replaced_regions}
    names = [name for name in names if name not in replaced_names]
    folded_names = set(map(str.casefold, names))
    regions = [region for region in regions if region.name.casefold() in folded_names]
    return join_person_names([*names, *(face.name for face in stored_faces)]), regions + faces


def _read_orientation(copies: Sequence[MetadataSources]) -> int | None:
    """Return the EXIF orientation from the first of `copies` that is local and readable."""
    for copy in copies:
        path = copy.get_path(copy.shot.file.name)
        with suppress(PictureError, OSError):
            if not is_cloud_only(bytes(path)):
                with path.open("rb") as stream:
                    return get_stored_orientation(open_image_header(stream, path.name))
    return None
