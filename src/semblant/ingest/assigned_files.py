"""Define the files that a sharded library assigns to one of its shards, for one run of `index`."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from semblant.ingest.roots import MissingRoots
from semblant.media.walk import DirectoryListing


class ReservedPicture(NamedTuple):
    """The content for which a file was assigned, and the id that it gets if it is new."""

    digest: bytes
    picture_id: int  # a video's later frames take the following ids


class AssignedFiles(NamedTuple):
    """What a shard scans instead of the file system."""

    iterate_listings: Callable[[bytes], Iterator[DirectoryListing]]  # takes a root directory
    pictures_by_path: Mapping[bytes, ReservedPicture]  # of the new and changed files
    missing_roots: MissingRoots  # of all shards
    library_path: bytes  # of the sharded library, which the walk omitted
