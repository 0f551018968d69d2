"""Decide which picture a sidecar describes. Cameras reuse names, so the name is not enough."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from semblant.datatypes.dates import is_same_time_in_any_zone
from semblant.datatypes.metadata import Metadata
from semblant.media.extensions import is_raw_file_name
from semblant.storage.sidecars import Shot


class SidecarMatcher:
    """Match the sidecars of one directory with its shots, ignoring the letter case of names."""

    def __init__(self, sidecar_names: Iterable[bytes], shots: Iterable[Shot]) -> None:
        self._sidecar_names = defaultdict(list)
        for name in sorted(sidecar_names):
            base_name = get_lowercase_stem(name)
            self._sidecar_names[base_name].append(name)
            if is_raw_file_name(base_name):
                self._sidecar_names[get_lowercase_stem(base_name)].append(name)
        self._shots = defaultdict(list)
        for shot in shots:
            self._shots[get_lowercase_stem(shot.file.name)].append(shot)

    def list_candidates(self, picture_name: bytes) -> list[bytes]:
        """Return the existing sidecars that may describe `picture_name`, for `is_match` to decide.

        For a.jpg, these are a.jpg.xmp, a.xmp and a.RAW.xmp, where RAW is any RAW extension.
        """
        keys = picture_name.lower(), get_lowercase_stem(picture_name)
        names = (name for key in keys for name in self._sidecar_names.get(key, ()))
        return list(dict.fromkeys(names))

    def get_same_stem_shots(self, shot: Shot) -> list[Shot]:
        """Return the other shots that a.xmp could describe."""
        return [other for other in self._shots[get_lowercase_stem(shot.file.name)] if other != shot]

    def is_match(self, shot: Shot, name: bytes, metadata: Metadata, extension: str | None) -> bool:
        """Return whether the sidecar `name`, whose content is `metadata`, describes `shot`.

        `extension` is that of the file that the sidecar says it was written for, if it says so.
        """
        target = get_lowercase_stem(name)
        if target == shot.file.name.lower():
            return True
        other_shots = self.get_same_stem_shots(shot)
        if target == get_lowercase_stem(shot.file.name):
            if not extension:
                return _is_undeclared_match(metadata, shot, other_shots)
            target += b"." + extension.encode().lower()
        if target in _list_file_names(shot):
            return True
        if any(target in _list_file_names(other) for other in other_shots):
            return False
        # The file that it was written for is absent, so every value must agree.
        includes_shot = (shot.taken or "").startswith(metadata.taken or "")
        is_same_time = includes_shot or _is_same_time(metadata, shot)
        return is_same_time and not _is_other_camera(metadata, shot)


def get_lowercase_stem(name: bytes) -> bytes:
    """Return `name` in lower case, without its last extension."""
    return os.path.splitext(name)[0].lower()


def _is_undeclared_match(metadata: Metadata, shot: Shot, other_shots: Sequence[Shot]) -> bool:
    """Return whether a.xmp, which declares no extension, describes `shot`, not `other_shots`."""
    if _is_same_time(metadata, shot):
        return True
    if any(_is_same_time(metadata, other) for other in other_shots):
        return False
    if not is_raw_file_name(shot.file.name) and any(
        is_raw_file_name(other.file.name) for other in other_shots
    ):
        return False  # by convention a.xmp belongs to the RAW file
    # A different date alone is a correction of the camera's clock.
    return not (metadata.taken and shot.taken and _is_other_camera(metadata, shot))


def _list_file_names(shot: Shot) -> list[bytes]:
    """Return the lowercase names of the shot's picture file and companions."""
    return [file.name.lower() for file in (shot.file, *shot.companions)]


def _is_same_time(metadata: Metadata, shot: Shot) -> bool:
    """Return whether the sidecar's capture time equals the shot's, apart from a time zone."""
    return is_same_time_in_any_zone(metadata.taken, shot.taken)


def _is_other_camera(metadata: Metadata, shot: Shot) -> bool:
    """Return whether both name a camera, and the two differ. Either may omit the manufacturer."""
    if not metadata.camera or not shot.camera:
        return False
    shorter, longer = sorted((metadata.camera.casefold(), shot.camera.casefold()), key=len)
    return not longer.endswith(shorter)
