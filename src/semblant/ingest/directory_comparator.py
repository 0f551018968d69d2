"""Compare one directory's listing with its rows in the database, and queue what changed."""

import hashlib
import marshal
import os
from dataclasses import dataclass, field

from semblant.analysis.job_queue import FileJob, JobQueue
from semblant.datatypes.file_results import SkippedFile
from semblant.datatypes.results import Report
from semblant.ingest.removals import PendingRemovals
from semblant.ingest.same_stem_files import find_affected_companions, find_same_stem_pictures
from semblant.media.decoder_version import get_decoder_version
from semblant.media.extensions import get_picture_stem, is_raw_file_name
from semblant.media.walk import DirectoryListing
from semblant.storage.companions import is_companion_video
from semblant.storage.files import FileKey, FileRepository, KnownFile, decode_path


def is_file_current(known_file: KnownFile, decoder_version: int, includes_videos: bool) -> bool:
    """Return whether `known_file` needs no further processing, as long as it is unchanged."""
    if known_file.picture_id:
        return known_file.is_encoded
    is_excluded_video = not includes_videos and known_file.decoder_version == -decoder_version
    return is_excluded_video or known_file.decoder_version == decoder_version


@dataclass
class DirectoryComparator:
    """Queue new and changed files, collect missing ones, and count the others in `report`."""

    files: FileRepository
    space_id: int
    job_queue: JobQueue
    companion_queue: JobQueue  # RAW files and videos that may belong to a picture
    removals: PendingRemovals
    report: Report
    includes_videos: bool = True
    decoder_version: int = field(default_factory=get_decoder_version)
    # The listing digests to store, by directory id, once all their files are recorded.
    listing_digests: dict[int, bytes] = field(default_factory=dict)
    # Changed files that contained no picture at the last scan, such as half-saved ones.
    changed_non_pictures: set[FileKey] = field(default_factory=set)

    @property
    def excluded_video_version(self) -> int:
        """The decoder version that is stored for a video that a scan without videos passed over.

        With `includes_videos` it equals `decoder_version`, so those records are not current.
        """
        return self.decoder_version if self.includes_videos else -self.decoder_version

    def compare_listing(
        self, listing: DirectoryListing, directory_id: int, stored_digest: bytes | None
    ) -> None:
        """Queue the new and changed files of `listing`, collect missing ones, and count the rest.

        If its digest equals `stored_digest`, nothing has changed, and the files are only counted.
        Otherwise the directory is marked online, and an error-free listing's digest is added to
        `listing_digests`.
        """
        state = marshal.dumps((self.space_id, self.excluded_video_version, listing.files), 2)
        digest = hashlib.sha256(state).digest()[:16]
        if digest == stored_digest:
            non_pictures = self.files.list_non_picture_files(directory_id)
            self.report.unchanged += len(listing.files) - len(non_pictures)
            for name, error_message in non_pictures:
                self.count_non_picture(os.path.join(listing.directory, name), error_message)
            return
        self.files.set_offline(directory_id, False)
        self.compare_files(listing, directory_id)
        # The digest does not cover the rows that are kept for these files.
        if not listing.errors_by_path and not listing.cloud_only_names:
            self.listing_digests[directory_id] = digest

    def compare_files(self, listing: DirectoryListing, directory_id: int) -> None:
        """Queue, collect or count each file as `compare_listing` does, without using a digest.

        The directory's stored listing digest is cleared.
        """
        self.files.set_listing_digest(directory_id, None)
        known_files = self.files.get_directory_files(directory_id, self.space_id)
        changed_names = {
            name
            for name, signature in listing.files.items()
            if not (known_file := known_files.get(name))
            or known_file.signature != signature
            or not is_file_current(known_file, self.decoder_version, self.includes_videos)
        }
        missing_names = [
            name
            for name in known_files.keys() - listing.files.keys() - listing.cloud_only_names
            if os.path.join(listing.directory, name) not in listing.errors_by_path
        ]
        for name in missing_names:
            self.removals.add_file((directory_id, name), known_files[name].picture_id)
        if changed_names or missing_names:
            self._queue_jobs(listing, directory_id, known_files, changed_names, missing_names)
        for name in listing.files.keys() - changed_names:
            if known_files[name].picture_id:
                self.report.unchanged += 1
            else:
                self.count_non_picture(
                    os.path.join(listing.directory, name), known_files[name].error_message
                )

    def count_non_picture(self, path: bytes, error_message: str | None) -> None:
        """Count `path` in the report as skipped (with an error), a companion, or passed over."""
        if error_message:
            self.report.skipped.append(SkippedFile(decode_path(path), error_message))
        elif is_raw_file_name(path) or (
            get_picture_stem(path) and is_companion_video(self.files.db, path)
        ):
            self.report.companions += 1
        else:
            self.report.passed_over += 1

    def _queue_jobs(
        self,
        listing: DirectoryListing,
        directory_id: int,
        known_files: dict[bytes, KnownFile],
        changed_names: set[bytes],
        missing_names: list[bytes],
    ) -> None:
        """Queue a job for each of `changed_names`, which this method extends in place.

        It adds each possible companion that has the stem of a changed or missing picture, and so
        may have gained or lost it. Those with a same-stem picture go to `companion_queue`.
        """
        pictures_by_companion = find_same_stem_pictures(listing.files)
        affected_names = find_affected_companions(
            pictures_by_companion, [*changed_names, *missing_names]
        )
        for name in affected_names - changed_names:
            self.files.mark_stale((directory_id, name))  # in case this run is interrupted
            changed_names.add(name)
        for name in changed_names:
            previous_picture_id = known_files[name].picture_id if name in known_files else None
            if name in known_files and not previous_picture_id:
                self.changed_non_pictures.add((directory_id, name))
            same_stem_names = pictures_by_companion.get(name, [])
            path = os.path.join(listing.directory, name)
            size, modified_time, _ = listing.files[name]
            job = FileJob(
                directory_id,
                name,
                path,
                previous_picture_id,
                size,
                modified_time,
                b"/".join(same_stem_names),
            )
            queue = self.companion_queue if same_stem_names else self.job_queue
            queue.add_job(job)
