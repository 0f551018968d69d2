"""Choose the sidecars to write for a picture, and build their new content."""

import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

from semblant.datatypes.metadata import Metadata
from semblant.datatypes.named_region import NamedRegion
from semblant.datatypes.predictions import ExportRecord
from semblant.errors import InputError, PictureError
from semblant.exchange.writers.xmp_people import PicturePeople
from semblant.exchange.writers.xmp_sidecar import is_generated_sidecar, merge_sidecar_keywords
from semblant.media import raw
from semblant.media.cloud import is_cloud_only, parse_stub_name
from semblant.media.embedded import open_image_header
from semblant.media.extensions import get_extension, is_raw_file_name
from semblant.media.metadata_reader import (
    read_image_metadata,
    read_keyword_lists,
    read_packet_metadata,
    read_sidecar_extension,
    read_xmp,
)
from semblant.media.xmp import XmpPacket, read_xmp_bytes
from semblant.media.xmp_keywords import KeywordLists
from semblant.media.xmp_regions import PictureFrame, get_stored_orientation, read_regions
from semblant.session.people import list_names
from semblant.session.sidecar_matching import SidecarMatcher, get_lowercase_stem
from semblant.storage.sidecars import Shot, read_directory_shots


class SidecarUpdate(NamedTuple):
    """Hold the current and the new content of one sidecar."""

    path: Path
    previous_data: bytes | None  # None if the file does not exist
    data: bytes


class SidecarDirectory:
    """Match the indexed pictures of a directory with the sidecars that it contains now."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._path = path
        all_names = (parse_stub_name(name) or name for name in os.listdir(os.fsencode(path)))
        names = (name for name in all_names if get_extension(name) == "xmp")
        shots = read_directory_shots(db, os.fsencode(path), is_raw_file_name).shots
        self._shots = {shot.file.name: shot for shot in shots}
        self._matcher = SidecarMatcher(names, shots)

    def build_updates(
        self, path: Path, branches: list[list[str]], record: ExportRecord
    ) -> list[SidecarUpdate]:
        """Return the new content of each sidecar of the picture at `path`, without writing it.

        `branches`, paths of labels, replace the generated keywords, and the named faces of `record`
        the exported ones. A new sidecar also gets its coordinates. New sidecars come first, then
        the existing ones from the oldest. Raise `InputError` if a file is cloud-only or a sidecar
        cannot be parsed.
        """
        shot = self._shots[os.fsencode(path.name)]
        self._require_local_files(shot)
        existing_sidecars = self._read_sidecars(shot)
        user_sidecars = {
            sidecar_path: data
            for sidecar_path, data in existing_sidecars.items()
            if not is_generated_sidecar(data)
        }
        raw_paths = [
            self._get_path(file.name)
            for file in (shot.file, *shot.companions)
            if is_raw_file_name(file.name)
        ]
        new_paths = self._choose_new_paths(shot, raw_paths, existing_sidecars, bool(user_sidecars))
        current_keywords = _find_newest_keywords(list(user_sidecars.values()))
        people = _collect_people(path, record)
        updates = []
        for target in dict.fromkeys([*new_paths, *existing_sidecars]):
            is_for_raw = raw_paths and target.stem.lower() != path.name.lower()
            source = raw_paths[0] if is_for_raw else path
            metadata, keyword_lists = _read_embedded_metadata(source, is_companion=source != path)
            extension = source.suffix[1:].upper() if is_for_raw else None
            previous_data = existing_sidecars.get(target)
            data = merge_sidecar_keywords(
                previous_data,
                branches,
                metadata,
                current_keywords or keyword_lists,
                extension,
                record.coordinates,
                people,
            )
            updates.append(SidecarUpdate(target, previous_data, data))
        return updates

    def _get_path(self, name: bytes) -> Path:
        return self._path / os.fsdecode(name)

    def _require_local_files(self, shot: Shot) -> None:
        """Raise `InputError` if a file of `shot`, or a candidate sidecar, is cloud-only."""
        names = [file.name for file in (shot.file, *shot.companions)]
        for path in map(self._get_path, names + self._matcher.list_candidates(shot.file.name)):
            if is_cloud_only(os.fsencode(path)):
                raise InputError(f"{path.name} is only in the cloud. Download it and export again.")

    def _read_sidecars(self, shot: Shot) -> dict[Path, bytes]:
        """Return the sidecars that describe `shot`, oldest first."""
        paths = map(self._get_path, self._matcher.list_candidates(shot.file.name))
        contents = {path: read_xmp_bytes(path) for path in sorted(paths, key=os.path.getmtime)}
        return {
            path: data for path, data in contents.items() if self._describes_shot(shot, path, data)
        }

    def _describes_shot(self, shot: Shot, path: Path, data: bytes) -> bool:
        """Return whether the sidecar at `path`, with the content `data`, describes `shot`.

        A sidecar that cannot be parsed counts as a match.
        """
        try:
            packet = XmpPacket(data)
        except PictureError:  # `merge_sidecar_keywords` reports it, or replaces an empty file
            return True
        metadata = read_packet_metadata(packet)
        extension = read_sidecar_extension(packet)
        return self._matcher.is_match(shot, os.fsencode(path.name), metadata, extension)

    def _choose_new_paths(
        self,
        shot: Shot,
        raw_paths: list[Path],
        existing_sidecars: dict[Path, bytes],
        has_user_sidecar: bool,
    ) -> list[Path]:
        """Return the paths of the sidecars to create for `shot`, which may be none.

        Add a.jpg.xmp if there are no `existing_sidecars`. For a RAW file, add a.xmp, which Adobe's
        programs read, unless the user has a sidecar, or another sidecar or RAW file has that stem.
        """
        paths = [] if existing_sidecars else [self._get_path(shot.file.name + b".xmp")]
        stem = get_lowercase_stem(shot.file.name)
        is_stem_taken = stem in map(
            get_lowercase_stem, self._matcher.list_candidates(shot.file.name)
        ) or any(
            is_raw_file_name(other.file.name) or other.companions
            for other in self._matcher.get_same_stem_shots(shot)
        )
        if raw_paths and not has_user_sidecar and not is_stem_taken:
            paths.append(raw_paths[0].with_suffix(".xmp"))
        return paths


def _read_embedded_metadata(path: Path, *, is_companion: bool) -> tuple[Metadata, KeywordLists]:
    """Return the metadata and keywords in the header of `path`, a RAW file if `is_companion`."""
    with path.open("rb") as stream:
        image = (
            raw.read_raw_header(stream) if is_companion else open_image_header(stream, path.name)
        )
        return read_image_metadata(image), read_keyword_lists(image)


def _collect_people(path: Path, record: ExportRecord) -> PicturePeople | None:
    """Return the people of `record` for the sidecars of its file `path`, or None without any."""
    if not record.people:
        return None
    names = list_names(record.people)
    faces = [appearance for appearance in record.people if appearance.source == "face"]
    width, height = record.fields["width"], record.fields["height"]
    if record.fields.get("duration") is not None:  # a region cannot say which frame it is in
        return PicturePeople(names, list_names(faces), [], PictureFrame(1, width, height), [])
    regions = [
        NamedRegion(face.name, (left / width, top / height, right / width, bottom / height))
        for face in faces
        for left, top, right, bottom in filter(None, [face.box])
    ]
    with path.open("rb") as stream:
        header = open_image_header(stream, path.name)
        frame = PictureFrame(get_stored_orientation(header), width, height)
        embedded_regions = read_regions(read_xmp(header))
    return PicturePeople(names, list_names(faces), regions, frame, embedded_regions)


def _find_newest_keywords(sidecars: list[bytes]) -> KeywordLists | None:
    """Return the keywords of the last of `sidecars` that declares the user's keywords, or None.

    These are in effect, and a rewritten sidecar without keywords must not override them.
    """
    for data in reversed(sidecars):
        keyword_lists = KeywordLists.from_packet(XmpPacket(data, strict=False))
        if keyword_lists.join_user_keywords() is not None:
            return keyword_lists
    return None
