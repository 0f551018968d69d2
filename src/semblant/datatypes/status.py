"""Define the result of `Library.status`."""

from dataclasses import dataclass, field
from pathlib import Path

from semblant.datatypes.file_results import SkippedFile


@dataclass(frozen=True)
class DirectoryStatus:
    """The state of one indexed root directory."""

    path: Path
    files: int  # that are pictures
    offline: bool
    unfinished: bool  # its indexing is in progress, or was interrupted
    excluded: tuple[str, ...]  # patterns


@dataclass(frozen=True)
class ShardStatus:
    """The state of one shard. If it has a `problem`, the library's counts omit its pictures."""

    index: int
    path: Path  # on its node
    host: str | None
    pictures: int | None
    problem: str | None  # why it did not answer


@dataclass(frozen=True)
class Status:
    """The contents and configuration of a library."""

    library: Path
    format: int
    revision: str  # changes whenever search results may change
    pictures: int  # copies count once
    files: int
    unexamined: int  # pictures that the detector has not processed
    size: int  # of the library, in bytes
    models: tuple[str, ...]
    methods: tuple[str, ...]  # the papers' methods that the library was indexed for
    taught: tuple[str, ...]
    imports: tuple[Path, ...]  # label files and catalogues
    fields: dict[str, str] = field(hash=False)  # the type of each catalogue column
    folders: tuple[DirectoryStatus, ...]
    skipped: tuple[SkippedFile, ...]
    # For each registered analyzer, the pictures that its current version has not processed.
    pending: dict[str, int] = field(default_factory=dict, hash=False)
    faces: bool = False  # `index` finds faces
    videos: int = 0  # those of `pictures` that are videos
    drafts: int = 0  # pictures with results of `index(fast=True)`
    pending_videos: int = 0  # files that an older release or `videos=False` passed over
    shards: tuple[ShardStatus, ...] = ()  # empty unless the library is sharded
