"""Rank the files of near-identical pictures, and find those that can be deleted."""

import math
import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from semblant.datatypes.metadata import FILE_NAME_SOURCE
from semblant.duplicates.adjustments import NO_ADJUSTMENTS
from semblant.duplicates.redundancy import PictureVersion, find_redundant_ids, rank_versions
from semblant.duplicates.variants import Variant
from semblant.errors import PictureError
from semblant.media.aliases import PhysicalFile
from semblant.media.animation import may_be_animated
from semblant.media.bundles import is_in_application_bundle
from semblant.media.companion_index import CompanionIndex
from semblant.media.enlargement import compute_error_ratio
from semblant.media.extensions import RAW_EXTENSIONS, get_extension
from semblant.session.picture_sources import decode_example
from semblant.storage.comparisons import get_comparison, put_comparison
from semblant.storage.pictures import StoredPicture

# Formats for sensor data, layers, pages or views, of which only one picture is compared.
CONTAINER_EXTENSIONS = RAW_EXTENSIONS | {"psd", "tif", "tiff", "mpo"}
ANNOTATION_FIELDS = ("rating", "title", "caption", "keywords", "people", "location")


class GroupMember(NamedTuple):
    """One picture of a group, with its usable files."""

    version: PictureVersion
    digest: bytes
    sharpness: float | None
    files: list[PhysicalFile]  # the one to keep comes first
    protected_paths: set[Path]
    companion_keys: dict[Path, set[Hashable]]  # by the first path of each file


def create_member(
    picture: StoredPicture,
    files: list[PhysicalFile],
    variant: Variant,
    slot: int,
    fields: Mapping[str, Any],
    companions: CompanionIndex,
) -> GroupMember:
    """Return the group member for `picture`, and sort `files` in place, the one to keep first.

    Unprotected files come first, then those with more companions. A file is opened, to test for
    animation, only if `variant` has other pictures.
    """
    paths = [path for file in files for path in file.paths]
    companion_keys: dict[Path, set[Hashable]] = {}
    for file in files:
        keys = {key for path in file.paths for key in companions.get_companion_keys(path)}
        companion_keys[file.paths[0]] = keys
    protected_paths = {path for file in files if _is_protected(file) for path in file.paths}
    files.sort(
        key=lambda file: (file.paths[0] in protected_paths, -len(companion_keys[file.paths[0]]))
    )
    version = PictureVersion(
        picture_id=picture.id,
        width=picture.width,
        height=picture.height,
        byte_count=picture.file_size,
        # A messenger names a copy after the day on which it was sent.
        capture_time=None if fields["date_source"] == FILE_NAME_SOURCE else fields["taken"],
        modification_time=min(file.modification_time for file in files),
        annotations=frozenset((name, fields[name]) for name in ANNOTATION_FIELDS if fields[name]),
        extent=variant.extents[slot],
        is_protected=protected_paths.issuperset(paths),
        may_hold_more_data=any(get_extension(path) in CONTAINER_EXTENSIONS for path in paths),
        may_be_animated=len(variant.extents) > 1 and may_be_animated(paths[0]),
        adjustments=variant.adjustments.get(slot, NO_ADJUSTMENTS),
    )
    return GroupMember(
        version, picture.digest, fields["sharpness"], files, protected_paths, companion_keys
    )


def _is_protected(file: PhysicalFile) -> bool:
    """Return whether `file` may be an alias, or belongs to an application bundle."""
    paths = {*file.paths, file.target}
    return file.may_be_alias or any(is_in_application_bundle(os.fsencode(path)) for path in paths)


def _get_or_compute_error_ratio(library: Path, larger: GroupMember, smaller: GroupMember) -> float:
    """Return `compute_error_ratio` of two members, or NaN if one cannot be decoded.

    The result is cached in `library`, because it needs both pictures decoded at full size.
    """
    error_ratio = get_comparison(library, larger.digest, smaller.digest)
    if error_ratio is None:
        side = max(larger.version.width, larger.version.height)
        paths = larger.files[0].target, smaller.files[0].target
        try:
            images = [decode_example(path, side).image for path in paths]
        except PictureError:
            return math.nan
        error_ratio = compute_error_ratio(*images)
        put_comparison(library, larger.digest, smaller.digest, error_ratio)
    return error_ratio


def rank_members(
    library: Path, members: Sequence[GroupMember]
) -> tuple[list[GroupMember], list[Path]]:
    """Return the near-identical `members` with the best first, and their redundant files.

    A file is redundant only if it is unprotected, and retained files have all its companions.
    """
    members_by_id = {member.version.picture_id: member for member in members}

    def get_error_ratio(larger: PictureVersion, smaller: PictureVersion) -> float:
        return _get_or_compute_error_ratio(
            library, members_by_id[larger.picture_id], members_by_id[smaller.picture_id]
        )

    versions = rank_versions([member.version for member in members], get_error_ratio)
    redundant_ids = find_redundant_ids(versions, get_error_ratio)
    ranked_members = [members_by_id[version.picture_id] for version in versions]
    retained_companion_keys: set[Hashable] = set()
    extras: list[Path] = []
    for member in ranked_members:
        for index, file in enumerate(member.files):
            path = file.paths[0]
            if path in member.protected_paths:
                continue
            is_redundant = index > 0 or member.version.picture_id in redundant_ids
            if is_redundant and member.companion_keys[path] <= retained_companion_keys:
                extras.append(path)
            else:
                retained_companion_keys |= member.companion_keys[path]
    return ranked_members, extras
