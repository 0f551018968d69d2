"""Walk the directories once, and send each shard its files and the ids of its new pictures."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence

from semblant.common.batching import iterate_batches
from semblant.ingest.assigned_files import ReservedPicture
from semblant.media.walk import DirectoryListing
from semblant.progress import Progress
from semblant.shards.group import ShardGroup
from semblant.shards.routing import (
    DirectoryRouter,
    FileContent,
    InspectionRequest,
    StoredFile,
    inspect_files,
    list_stored_files,
)
from semblant.shards.spool import append_listings, append_reservations
from semblant.storage.shard_layout import compute_shard_index
from semblant.video.scene_selection import MAX_FRAME_COUNT

_MAX_BATCH_ENTRIES = 20_000  # files and directories
_INSPECTION_BATCH_SIZE = 512  # for each shard


class FileAssigner:
    """Assigns files to the shards of `group`.

    Without `includes_videos`, a video is hashed only if it has one of `video_sizes`, since it may
    be an indexed one that has moved. `hashed_count` counts the new and changed pictures' files, and
    `replaced_count` those of them that changed their shard.
    """

    def __init__(
        self, group: ShardGroup, includes_videos: bool, video_sizes: Container[int]
    ) -> None:
        self._group = group
        self._includes_videos = includes_videos
        self._video_sizes = video_sizes
        self._done_count = 0
        self.hashed_count = 0
        self.replaced_count = 0
        self._db = sqlite3.connect("")  # spills to a temporary file
        self._db.execute("CREATE TABLE pictures (is_unpaired, is_video, modified, path, digest)")

    def assign_listings(self, root: bytes, listings: Iterable[DirectoryListing]) -> None:
        """Divide the `listings` of the walk of `root` among the shards."""
        self._group.call_all(append_listings, root, [])  # the walk may list nothing
        for batch in _batch_listings(listings):
            routers = self._create_routers(batch)
            self._inspect_pending_files(routers)
            parts_by_shard = zip(*(router.divide_listing() for router in routers), strict=True)
            arguments = {index: (root, list(parts)) for index, parts in enumerate(parts_by_shard)}
            self._group.call_indexes(append_listings, arguments)

    def reserve_ids(self, next_id: int) -> None:
        """Give the new pictures ids from `next_id` on, in the order of one library's encoding."""
        shard_count = self._group.layout.count
        query = """SELECT path, digest, is_video FROM pictures
                   ORDER BY is_unpaired, is_video, modified DESC, path"""
        self._group.call_all(append_reservations, {})
        for rows in iterate_batches(self._db.execute(query), _MAX_BATCH_ENTRIES):
            reservations: dict[int, dict[bytes, ReservedPicture]] = defaultdict(dict)
            for path, digest, is_video in rows:
                index = compute_shard_index(digest, shard_count)
                reservations[index][path] = ReservedPicture(digest, next_id)
                next_id += MAX_FRAME_COUNT if is_video else 1
            arguments = {index: (pictures,) for index, pictures in reservations.items()}
            self._group.call_indexes(append_reservations, arguments)

    def close(self) -> None:
        self._db.close()

    def _create_routers(self, listings: Sequence[DirectoryListing]) -> list[DirectoryRouter]:
        directories = [listing.directory for listing in listings]
        files_by_shard = self._group.call_all(list_stored_files, directories, self._includes_videos)
        routers = []
        for listing, *shard_files in zip(listings, *files_by_shard, strict=True):
            stored_files: dict[bytes, list[StoredFile]] = defaultdict(list)
            for files in shard_files:
                for name, file in files.items():
                    stored_files[name].append(file)
            routers.append(DirectoryRouter(listing, dict(stored_files), self._group.layout.count))
        return routers

    def _inspect_pending_files(self, routers: Sequence[DirectoryRouter]) -> None:
        """Have the shards read the pending files of `routers`, and record their contents."""
        shard_count = self._group.layout.count
        pending = [(router, name) for router in routers for name in sorted(router.pending_names)]
        self._report_progress(sum(len(router.listing.files) for router in routers) - len(pending))
        for batch in iterate_batches(pending, _INSPECTION_BATCH_SIZE * shard_count):
            requests = [self._create_request(router, name) for router, name in batch]
            arguments = {index: (requests[index::shard_count],) for index in range(shard_count)}
            for index, contents in self._group.call_indexes(inspect_files, arguments).items():
                for (router, name), content in zip(
                    batch[index::shard_count], contents, strict=True
                ):
                    self._record_content(router, name, content)
            self._report_progress(len(batch))

    def _create_request(self, router: DirectoryRouter, name: bytes) -> InspectionRequest:
        size, _, _ = router.listing.files[name]
        return InspectionRequest(
            os.path.join(router.listing.directory, name),
            router.list_same_stem_pictures(name),
            accepts_videos=self._includes_videos or size in self._video_sizes,
        )

    def _record_content(self, router: DirectoryRouter, name: bytes, content: FileContent) -> None:
        router.contents[name] = content
        if not content.digest:
            return
        index = compute_shard_index(content.digest, self._group.layout.count)
        self.hashed_count += 1
        self.replaced_count += router.find_previous_shard(name) not in (None, index)
        _, modified_time, _ = router.listing.files[name]
        is_unpaired = bool(router.list_same_stem_pictures(name))
        path = os.path.join(router.listing.directory, name)
        row = is_unpaired, content.is_video, modified_time, path, content.digest
        self._db.execute("INSERT INTO pictures VALUES (?, ?, ?, ?, ?)", row)

    def _report_progress(self, file_count: int) -> None:
        self._done_count += file_count
        self._group.progress(Progress("Assigning to shards", self._done_count, None, "files"))


def _batch_listings(listings: Iterable[DirectoryListing]) -> Iterator[list[DirectoryListing]]:
    batch = []
    entry_count = 0
    for listing in listings:
        batch.append(listing)
        entry_count += 1 + len(listing.files)
        if entry_count >= _MAX_BATCH_ENTRIES:
            yield batch
            batch = []
            entry_count = 0
    if batch:
        yield batch
