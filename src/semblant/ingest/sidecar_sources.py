"""List the sidecars and companion RAW files of each picture, without opening them."""

import hashlib
import os
import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from semblant.ingest.takeout_matching import TakeoutCandidate, TakeoutMatcher
from semblant.media.cloud import is_cloud_only
from semblant.media.extensions import is_raw_file_name
from semblant.session.sidecar_matching import SidecarMatcher
from semblant.storage.files import decode_path
from semblant.storage.sidecars import (
    DirectoryShots,
    FileVersion,
    Shot,
    iterate_directory_shots,
)


class MetadataSources(NamedTuple):
    """Hold a picture file, and the files in its directory that may contain its metadata."""

    directory: DirectoryShots
    matcher: SidecarMatcher
    shot: Shot
    sidecars: list[FileVersion]  # XMP, newest first
    takeout_candidates: list[TakeoutCandidate]

    @property
    def json_files(self) -> list[FileVersion]:
        return [self.directory.json_files[each.name] for each in self.takeout_candidates]

    def get_path(self, name: bytes) -> Path:
        return decode_path(self.directory.path, name)


def list_metadata_sources(db: sqlite3.Connection) -> dict[int, list[MetadataSources]]:
    """Return, by picture id, the sources of each file that has a sidecar or a companion."""
    sources_by_picture = defaultdict(list)
    for directory in iterate_directory_shots(db, is_raw_file_name):
        matcher = SidecarMatcher(directory.sidecars, directory.shots)
        takeout_matcher = TakeoutMatcher(directory.json_files)
        for shot in directory.shots:
            sidecars = [
                directory.sidecars[name] for name in matcher.list_candidates(shot.file.name)
            ]
            sidecars.sort(reverse=True)
            takeout_candidates = takeout_matcher.list_candidates(shot.file.name)
            if sidecars or takeout_candidates or shot.companions:
                sources = MetadataSources(directory, matcher, shot, sidecars, takeout_candidates)
                sources_by_picture[shot.picture_id].append(sources)
    return sources_by_picture


def is_unavailable(sources: MetadataSources) -> bool:
    """Return whether the directory is offline, or a sidecar or companion is cloud-only."""
    files = *sources.sidecars, *sources.json_files, *sources.shot.companions
    return sources.directory.is_offline or any(
        is_cloud_only(os.path.join(sources.directory.path, file.name)) for file in files
    )


def compute_sources_version(copies: list[MetadataSources]) -> str:
    """Return a digest that changes whenever the sources of a picture's `copies` change."""
    state = []
    for copy in copies:
        other_shots = copy.matcher.get_same_stem_shots(copy.shot)
        state.append((copy.directory.path, copy.shot, copy.sidecars, copy.json_files, other_shots))
    return hashlib.sha256(ascii(state).encode()).hexdigest()[:16]
