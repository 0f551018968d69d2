"""Decide which shards get each file of a directory.

A picture goes to the shard of its content, and its sidecars and companions go with it. Any other
file goes to one shard, which counts it.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from semblant.analysis.file_encoding import read_and_hash_file
from semblant.common.file_signature import FileSignature
from semblant.errors import PictureError
from semblant.execution.threads import READER_THREAD_COUNT, open_thread_pool
from semblant.ingest.companions import match_companion
from semblant.ingest.directory_comparator import is_file_current
from semblant.ingest.local_times import localize_embedded_date
from semblant.ingest.same_stem_files import find_affected_companions, find_same_stem_pictures
from semblant.ingest.takeout_matching import TakeoutMatcher
from semblant.media.decoder_pool import DecoderPool
from semblant.media.decoder_version import get_decoder_version
from semblant.media.embedded import open_image_header
from semblant.media.extensions import get_extension, has_picture_extension, has_video_extension
from semblant.media.metadata_reader import read_image_metadata
from semblant.media.walk import DirectoryListing
from semblant.session.sidecar_matching import SidecarMatcher
from semblant.shards.shard import Shard
from semblant.storage.files import FileRepository
from semblant.storage.shard_layout import compute_shard_index


class StoredFile(NamedTuple):
    """A shard's record of a file."""

    shard_index: int
    signature: FileSignature | None  # None if the shard would process it again anyway
    is_picture: bool


class InspectionRequest(NamedTuple):
    """A new or changed file to read."""

    path: bytes
    same_stem_names: list[bytes]  # the pictures whose companion it may be
    accepts_videos: bool


class FileContent(NamedTuple):
    """What a file is: a picture or video with a `digest`, a companion of `pictures`, or neither."""

    digest: bytes | None = None
    is_video: bool = False
    pictures: Sequence[bytes] = ()


class DirectoryRouter:
    """Routes the files of `listing`. `stored_files` has the shards' records, by name.

    `pending_names` are the files that must be inspected before `divide_listing`.
    """

    def __init__(
        self,
        listing: DirectoryListing,
        stored_files: dict[bytes, list[StoredFile]],
        shard_count: int,
    ) -> None:
        self.listing = listing
        self._stored_files = stored_files
        self._shard_count = shard_count
        self._names = [name for name in listing.files if name not in listing.cloud_only_names]
        self._pictures_by_companion = find_same_stem_pictures(self._names)
        self.pending_names = {name for name in self._names if not self._list_current_files(name)}
        missing_names = [
            name
            for name in stored_files.keys() - listing.files.keys() - listing.cloud_only_names
            if os.path.join(listing.directory, name) not in listing.errors_by_path
        ]
        self.pending_names |= find_affected_companions(
            self._pictures_by_companion, [*self.pending_names, *missing_names]
        )
        self.contents: dict[bytes, FileContent] = {}  # of `pending_names`

    def list_same_stem_pictures(self, name: bytes) -> list[bytes]:
        """Return the files of which `name` may be a companion, except known non-pictures."""
        return [
            picture_name
            for picture_name in self._pictures_by_companion.get(name, ())
            if all(file.is_picture for file in self._list_current_files(picture_name))
        ]

    def find_previous_shard(self, name: bytes) -> int | None:
        """Return the shard in which the file `name` was a picture at the last scan, if any."""
        files = self._stored_files.get(name, ())
        return next((file.shard_index for file in files if file.is_picture), None)

    def divide_listing(self) -> list[DirectoryListing]:
        """Return the part of the listing for each shard."""
        picture_shards = {
            name: index for name in self._names if (index := self._route_picture(name)) is not None
        }
        other_names = [name for name in self._names if name not in picture_shards]
        sidecar_shards = route_sidecars(other_names, picture_shards)
        files_by_shard: list[dict[bytes, FileSignature]] = [{} for _ in range(self._shard_count)]
        for name, index in picture_shards.items():
            files_by_shard[index][name] = self.listing.files[name]
        for name in other_names:
            indexes = sidecar_shards.get(name) or self._route_companion(name, picture_shards)
            for index in indexes or [self._route_other_file(name)]:
                files_by_shard[index][name] = self.listing.files[name]
        # Like an excluded file, another shard's picture proves that the volume is mounted.
        is_occupied = bool(picture_shards) or any(
            has_picture_extension(name) or has_video_extension(name) for name in other_names
        )
        has_excluded_entries = self.listing.has_excluded_entries or is_occupied
        return [
            replace(self.listing, files=files, has_excluded_entries=has_excluded_entries)
            for files in files_by_shard
        ]

    def _list_current_files(self, name: bytes) -> list[StoredFile]:
        signature = self.listing.files[name]
        return [file for file in self._stored_files.get(name, ()) if file.signature == signature]

    def _route_picture(self, name: bytes) -> int | None:
        """Return the shard of the file `name` if it is a picture, or else None."""
        if content := self.contents.get(name):
            digest = content.digest
            return compute_shard_index(digest, self._shard_count) if digest else None
        files = self._list_current_files(name)
        return next((file.shard_index for file in files if file.is_picture), None)

    def _route_companion(self, name: bytes, picture_shards: dict[bytes, int]) -> set[int]:
        """Return the shards of the pictures that `name` is a companion of."""
        if content := self.contents.get(name):
            return {picture_shards[each] for each in content.pictures if each in picture_shards}
        same_stem_shards = set(map(picture_shards.get, self._pictures_by_companion.get(name, ())))
        holders = (file.shard_index for file in self._list_current_files(name))
        return {index for index in holders if index in same_stem_shards}

    def _route_other_file(self, name: bytes) -> int:
        """Return a shard that has a record of `name`, which keeps an unreadable file's picture."""
        if files := self._list_current_files(name) or self._stored_files.get(name):
            return max(files, key=lambda file: file.is_picture).shard_index
        return compute_shard_index(sha256(name).digest(), self._shard_count)


def route_sidecars(
    names: Sequence[bytes], picture_shards: dict[bytes, int]
) -> dict[bytes, set[int]]:
    """Return, for each sidecar among `names`, the shards of the pictures that it may describe."""
    xmp_names = [name for name in names if get_extension(name) == "xmp"]
    json_names = [name for name in names if get_extension(name) == "json"]
    shards_by_sidecar: dict[bytes, set[int]] = defaultdict(set)
    if xmp_names or json_names:
        xmp_matcher = SidecarMatcher(xmp_names, ())
        takeout_matcher = TakeoutMatcher(json_names)
        for picture_name, index in picture_shards.items():
            takeout_names = [each.name for each in takeout_matcher.list_candidates(picture_name)]
            for name in xmp_matcher.list_candidates(picture_name) + takeout_names:
                shards_by_sidecar[name].add(index)
    return shards_by_sidecar


def list_stored_files(
    shard: Shard, directories: Sequence[bytes], includes_videos: bool
) -> list[dict[bytes, StoredFile]]:
    """Return the shard's records of the files in each of `directories`, by name."""
    with shard.open_session() as session:
        files = FileRepository(session.db)
        space_id = session.pictures.space_id
        version = get_decoder_version()
        return [
            {
                name: StoredFile(
                    shard.index,
                    file.signature if is_file_current(file, version, includes_videos) else None,
                    file.picture_id is not None,
                )
                for name, file in files.get_directory_files(directory_id, space_id).items()
            }
            for directory_id in map(files.find_directory_id, directories)
        ]


def inspect_files(_: Shard, requests: Sequence[InspectionRequest]) -> list[FileContent]:
    """Read the files of `requests`, on any shard's machine. A companion is not read whole."""
    with open_thread_pool(READER_THREAD_COUNT) as threads, DecoderPool() as decoders:
        return list(threads.map(partial(_inspect_file, decoders), requests))


def _inspect_file(decoders: DecoderPool, request: InspectionRequest) -> FileContent:
    path, same_stem_names, accepts_videos = request
    picture_times = _read_capture_times(os.path.dirname(path), same_stem_names)
    if picture_times and (match := match_companion(path, picture_times, decoders)):
        _, picture_names = match
        return FileContent(pictures=picture_names)
    file = read_and_hash_file(path, keep_content=False, accepts_videos=accepts_videos)
    if isinstance(file, OSError) or isinstance(file.digest, PictureError):
        return FileContent()
    return FileContent(file.digest, file.is_video)


def _read_capture_times(directory: bytes, names: Sequence[bytes]) -> dict[bytes, str | None]:
    """Return the embedded capture time, or None, of those of `names` that have a valid header."""
    times = {}
    for name in names:
        with suppress(OSError, PictureError), open(os.path.join(directory, name), "rb") as stream:
            metadata = read_image_metadata(open_image_header(stream, os.fsdecode(name)))
            times[name] = localize_embedded_date(metadata).taken
    return times
