"""Compare directories with the database, without opening any file."""

import os
from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING

from semblant.analysis.job_queue import FileJob, JobQueue
from semblant.common.file_signature import FileSignature
from semblant.datatypes.file_results import SkippedFile
from semblant.datatypes.results import Report
from semblant.errors import InputError
from semblant.ingest.directory_comparator import DirectoryComparator
from semblant.ingest.removals import PendingRemovals
from semblant.ingest.roots import MissingRoots, anchor_exclude_pattern, require_directory
from semblant.ingest.volumes import VolumeTracker
from semblant.media.exclusions import ExclusionRules
from semblant.media.extensions import has_picture_extension, has_video_extension
from semblant.media.walk import (
    DirectoryListing,
    describe_os_error,
    is_within_directory,
    iterate_reaching_ancestors,
    walk_directory_tree,
)
from semblant.progress import OnProgress, Progress
from semblant.storage.files import FileKey, FileRepository, decode_path
from semblant.storage.history import FileHistory
from semblant.storage.previews import delete_previews

if TYPE_CHECKING:
    from semblant.ingest.assigned_files import AssignedFiles


class DirectoryScan:
    """Find the new, changed and missing files, and record the outcome for each in `report`.

    `scan_directories` fills `job_queue`, and `companion_queue` with the RAW files and videos that
    share their stem with a picture. The rows of missing files remain until `finish_scan`, since the
    files may only have moved. A shard scans its `assigned_files` instead of the file system.
    """

    def __init__(
        self,
        files: FileRepository,
        space_id: int,
        library_path: bytes,
        job_queue: JobQueue,
        companion_queue: JobQueue,
        progress: OnProgress,
        *,
        includes_videos: bool = True,
        assigned_files: "AssignedFiles | None" = None,
    ) -> None:
        self.assigned_files = assigned_files
        self.report = Report()
        self.includes_videos = includes_videos
        self._files = files
        self._space_id = space_id
        self._library_path = library_path
        self._job_queue = job_queue
        self._companion_queue = companion_queue
        self._exclusions = ExclusionRules()
        self._progress = progress
        self._history = FileHistory(files.db)
        self._removals = PendingRemovals(files, self._history, space_id)
        self._comparator = DirectoryComparator(
            files,
            space_id,
            job_queue,
            companion_queue,
            self._removals,
            self.report,
            includes_videos,
        )
        self._overwritten_pictures: set[int] = set()
        # The old key of a moved file, by picture id, between `claim_move` and `record_file`.
        self._move_sources: dict[int, FileKey] = {}
        self._listed_file_count = 0
        self._roots = files.get_root_directories()
        self._scanned_roots: set[bytes] = set()
        self._new_roots: set[bytes] = set()
        self._offline_anchors: set[bytes] = set()

    def scan_directories(self, directories: Sequence[bytes], exclude: Sequence[str]) -> None:
        """Call `register_roots`, and queue the new and changed files below those roots."""
        assigned_files = self.assigned_files
        missing_roots = (
            assigned_files.missing_roots if assigned_files else MissingRoots(self._files)
        )
        for root in self.register_roots(directories, exclude):
            self._scan_tree(root, missing_roots)
        if self._job_queue or self._companion_queue:
            for root in self._scanned_roots:
                self._files.set_unfinished(root, True)

    def register_roots(self, directories: Sequence[bytes], exclude: Sequence[str]) -> list[bytes]:
        """Return the directories whose walks cover `directories`, or all roots if it is empty.

        Each directory becomes a root, and gets the `exclude` patterns. Raise `InputError` if a new
        one does not exist, or if a pattern of an ancestor excludes one.
        """
        requested_roots = set(directories or self._roots)
        walk_roots = sorted(
            root
            for root in requested_roots
            if requested_roots.isdisjoint(self._iterate_ancestors(root))
        )
        self._new_roots = requested_roots - self._roots
        for directory in self._new_roots:
            require_directory(directory)
        for root in self._roots - requested_roots:
            # The root was moved and replaced with a link, which no other walk would follow.
            if os.path.realpath(root) in requested_roots and self._roots.isdisjoint(
                self._iterate_ancestors(root)
            ):
                self._removals.add_root(root)
        for directory in requested_roots:
            self._add_root(directory)
            self._files.update_exclusions(
                directory, [anchor_exclude_pattern(pattern, directory) for pattern in exclude]
            )
        self._exclusions = ExclusionRules(self._files.list_exclusions())
        for directory in directories:
            if matched_pattern := self._exclusions.match_path_or_ancestor(directory):
                raise InputError(
                    f"{decode_path(directory)} is excluded by the pattern "
                    f"{os.fsdecode(matched_pattern)!r} of an ancestor directory. "
                    "To clear that directory's patterns, index it with `exclude=''`."
                )
        return walk_roots

    def record_file(
        self,
        key: FileKey,
        signature: FileSignature,
        previous_picture_id: int | None,
        picture_id: int | None,
        error_message: str | None = None,
    ) -> None:
        """Store that the file `key` contains `picture_id`, and record any overwrite or move.

        `previous_picture_id` is its content at the last scan. For a file without a picture,
        `picture_id` is None, and `error_message` has the decoding error, if any.
        """
        self._record_overwrite(key, previous_picture_id, picture_id)
        if picture_id in self._move_sources:
            self._history.record_move(self._move_sources.pop(picture_id), key)
        self._files.store_file(
            key, signature, picture_id, error_message, self._comparator.decoder_version
        )

    def pass_over_video(self, job: FileJob, signature: FileSignature) -> None:
        """Count the video of `job` as passed over, until a scan that includes videos.

        An indexed file keeps its picture only if it is unchanged, as when another encoder has
        indexed it.
        """
        self.report.passed_over += 1
        if job.previous_picture_id and self._files.is_file_unchanged(decode_path(job.path)):
            self._comparator.listing_digests.pop(job.directory_id, None)
            return
        key = (job.directory_id, job.name)
        self._record_overwrite(key, job.previous_picture_id, None)
        self._files.store_file(key, signature, None, None, self._comparator.excluded_video_version)

    def _record_overwrite(
        self, key: FileKey, previous_picture_id: int | None, picture_id: int | None
    ) -> None:
        """Add to the history that the file `key` now contains `picture_id`, if that is a change."""
        if previous_picture_id != picture_id and (
            previous_picture_id or key in self._comparator.changed_non_pictures
        ):
            is_rename = picture_id is not None and (
                picture_id in self._move_sources or self._removals.has_missing_file(picture_id)
            )
            self._history.record_overwrite(
                key, previous_picture_id, picture_id, is_rename=is_rename
            )
            if previous_picture_id:
                self._overwritten_pictures.add(previous_picture_id)

    def postpone_job(self, job: FileJob, error: OSError) -> None:
        """Report `job` as skipped with the read `error`, without storing its file.

        The next scan retries it. If its directory has disappeared, its roots also remain
        unfinished.
        """
        self.report.skipped.append(SkippedFile(decode_path(job.path), describe_os_error(error)))
        self._comparator.listing_digests.pop(job.directory_id, None)
        if not os.path.isdir(os.path.dirname(job.path)):  # its volume was unmounted
            self._scanned_roots -= {
                root for root in self._roots if is_within_directory(job.path, root)
            }

    def claim_move(self, picture_id: int) -> bool:
        """Treat a new file of `picture_id` as a move, if one of that picture's files is missing.

        If so, delete the missing file's row and return True. The next `record_file` call for
        `picture_id` must be that of the new file.
        """
        source_key = self._removals.pop_missing_file(picture_id)
        if not source_key and (source_key := self._removals.pop_unscanned_file(picture_id)):
            self._comparator.listing_digests.pop(source_key[0], None)
        if source_key:
            self._move_sources[picture_id] = source_key
        return source_key is not None

    def count_non_picture(self, path: bytes, error_message: str | None) -> None:
        """Count `path` in the report as skipped (with an error), a companion, or passed over."""
        self._comparator.count_non_picture(path, error_message)

    def finish_scan(self) -> Report:
        """Delete the missing files' rows, mark the roots as finished, and return the report.

        Also store the listing digests, and delete orphaned previews.
        """
        self.report.missing += self._removals.apply_removals()
        if self._job_queue.accepts_all_paths:
            for directory_id, digest in self._comparator.listing_digests.items():
                self._files.set_listing_digest(directory_id, digest)
        library_path = decode_path(self._library_path)
        affected_pictures = self._overwritten_pictures | self._removals.get_picture_ids()
        delete_previews(library_path, self._files.find_orphaned_digests(affected_pictures))
        for root in self._scanned_roots:
            self._files.set_unfinished(root, False)
        self.report.offline = [
            decode_path(anchor)
            for anchor in sorted(self._offline_anchors)
            if self._files.count_subtree_picture_files(anchor)
        ]
        self.report.skipped.sort(key=lambda skipped: skipped.path)
        return self.report

    def _add_root(self, path: bytes) -> None:
        self._files.add_root_directory(path)
        self._roots.add(path)

    def _iterate_ancestors(self, directory: bytes) -> Iterator[bytes]:
        """Yield the ancestors of `directory` from which a walk reaches it."""
        library_path = (
            self.assigned_files.library_path if self.assigned_files else self._library_path
        )
        return iterate_reaching_ancestors(directory, library_path)

    def _scan_tree(self, root_directory: bytes, missing_roots: MissingRoots) -> None:
        """Walk `root_directory`, queue its new and changed files, and collect the missing ones.

        Mount points become roots. Known directories on a volume that seems unmounted are marked
        offline instead of removed.
        """
        # The known directories in which no file has been listed yet.
        unseen_directories = self._files.get_directory_ids(root_directory)
        stored_digests = self._files.get_listing_digests(root_directory)
        volumes = VolumeTracker(root_directory, self._roots, self._files.get_directory_identities())
        # The directories whose only entries are unreachable.
        unreadable_listings: dict[bytes, DirectoryListing] = {}
        # New non-pictures, such as Thumbs.db, do not prove that a volume is mounted.
        deferred_listings: list[DirectoryListing] = []
        was_scanned_before = bool(unseen_directories)

        def accept_listing(listing: DirectoryListing) -> None:
            """Treat the directory of `listing` as mounted, and compare its files."""
            volumes.mark_occupied(listing.directory)
            if listing.files or listing.cloud_only_names:
                path = listing.directory
                directory_id = unseen_directories.pop(path, None) or self._files.add_directory(path)
                self._compare_listing(listing, directory_id, stored_digests.get(directory_id))

        for listing in self._walk_tree(root_directory, missing_roots, unseen_directories):
            if listing.is_mount:
                self._add_root(listing.directory)
            if listing.directory in self._roots:
                self._scanned_roots.add(listing.directory)
            volumes.add_listing(listing)
            has_files = listing.files or listing.cloud_only_names
            if listing.errors_by_path and not has_files:
                unreadable_listings[listing.directory] = listing
            if not (has_files or listing.has_excluded_entries):
                continue
            if (
                was_scanned_before
                and volumes.find_offline_anchors(listing.directory)
                and self._has_only_new_non_pictures(listing, unseen_directories)
            ):
                deferred_listings.append(listing)
            else:
                accept_listing(listing)
        for listing in deferred_listings:
            anchors = volumes.find_offline_anchors(listing.directory)
            if not any(map(self._files.count_subtree_picture_files, anchors)):
                accept_listing(listing)
        self._files.set_directory_identities(volumes.get_changed_identities())
        if os.path.lexists(root_directory):
            self.report.skipped += [
                SkippedFile(decode_path(path), reason)
                for path, reason in volumes.unreachable_paths.items()
            ]
        self._resolve_unseen_directories(
            root_directory, unseen_directories, unreadable_listings, volumes
        )

    def _resolve_unseen_directories(
        self,
        root_directory: bytes,
        unseen_directories: dict[bytes, int],
        unreadable_listings: dict[bytes, DirectoryListing],
        volumes: VolumeTracker,
    ) -> None:
        """Mark each of `unseen_directories` as offline, or else schedule its removal.

        They are the known directories in which the walk listed no file, as {path: id}. Files that
        are only unreadable keep their rows. Roots that are now excluded are scheduled for removal
        too.
        """
        for root in self._roots:
            is_in_tree = is_within_directory(root, root_directory)
            if is_in_tree and self._exclusions.match_path_or_ancestor(root):
                self._removals.add_root(root)
        for path, directory_id in unseen_directories.items():
            walk_starts = {path, *self._iterate_ancestors(path)}
            if self._exclusions.match_path_or_ancestor(path) or self._roots.isdisjoint(walk_starts):
                self._removals.add_directory(directory_id)
            elif root_directory not in walk_starts:
                continue  # it is in an ignored directory that is a root of its own
            elif anchors := volumes.find_offline_anchors(path):
                self._files.set_offline(directory_id, True)
                self._offline_anchors.add(anchors[-1])
            elif path in unreadable_listings:
                self._comparator.compare_files(unreadable_listings[path], directory_id)
            else:
                self._removals.add_directory(directory_id)

    def _compare_listing(
        self, listing: DirectoryListing, directory_id: int, stored_digest: bytes | None
    ) -> None:
        """Remove the cloud-only files from `listing`, compare the rest, and report progress."""
        for name in listing.cloud_only_names:
            listing.files.pop(name, None)
        self.report.cloud_only += len(listing.cloud_only_names)
        self._comparator.compare_listing(listing, directory_id, stored_digest)
        self._listed_file_count += len(listing.files)
        self._progress(Progress("Scanning", self._listed_file_count, None, "files"))

    def _walk_tree(
        self,
        root_directory: bytes,
        missing_roots: MissingRoots,
        known_directories: Container[bytes],
    ) -> Iterator[DirectoryListing]:
        """Yield the listings at and below `root_directory`, without the excluded entries.

        If a new directory is one of `missing_roots` at another path, it becomes a root with the
        same exclude patterns, which apply to the rest of the walk.
        """
        initial_exclusions = self._exclusions
        previous_roots = set(self._roots) - self._new_roots
        if self.assigned_files:
            listings = self.assigned_files.iterate_listings(root_directory)
        else:
            listings = walk_directory_tree(root_directory, self._library_path, initial_exclusions)
        for listing in listings:
            directory = listing.directory
            is_new = directory not in known_directories and directory not in previous_roots
            if is_new and (patterns := missing_roots.find_exclude_patterns(directory)):
                self._add_root(directory)
                self._files.update_exclusions(directory, patterns)
                self._exclusions = ExclusionRules(self._files.list_exclusions())
            if self._exclusions is not initial_exclusions:
                if self._exclusions.match_path_or_ancestor(directory):
                    continue
                listing.files = {
                    name: signature
                    for name, signature in listing.files.items()
                    if not self._exclusions.match_path(os.path.join(directory, name))
                }
            yield listing

    def _has_only_new_non_pictures(
        self, listing: DirectoryListing, directory_ids: dict[bytes, int]
    ) -> bool:
        """Return whether every file of `listing` is a non-picture that is new or has changed."""
        if (
            listing.has_excluded_entries
            or listing.cloud_only_names
            or any(map(has_picture_extension, listing.files))
            or any(map(has_video_extension, listing.files))
        ):
            return False
        directory_id = directory_ids.get(listing.directory, 0)
        known_files = self._files.get_directory_files(directory_id, self._space_id)
        for name, signature in listing.files.items():
            known_file = known_files.get(name)
            if known_file and (known_file.picture_id or known_file.signature == signature):
                return False
        return True
