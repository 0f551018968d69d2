"""Decide whether a RAW file or a video is the companion of a picture in its directory."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from semblant.analysis.job_queue import FileJob, JobQueue
from semblant.common.file_signature import FileSignature, get_file_signature
from semblant.datatypes.dates import MAX_CLOCK_ERROR_SECONDS, has_time_of_day
from semblant.errors import PictureError
from semblant.execution.threads import (
    READER_THREAD_COUNT,
    commit_periodically,
    open_thread_pool,
    prefetch_items,
)
from semblant.ingest.scan import DirectoryScan
from semblant.media.decoder_pool import DecoderPool
from semblant.media.embedded import open_image_header
from semblant.media.extensions import is_raw_file_name
from semblant.media.formats import can_be_raw
from semblant.media.live_photos import is_live_photo, read_content_identifier
from semblant.media.metadata_reader import read_image_metadata
from semblant.media.raw import read_raw_header
from semblant.progress import OnProgress, Progress
from semblant.storage.companions import add_companion_video
from semblant.storage.files import FileRepository, decode_path

_PictureTimes = dict[bytes, str | None]  # the capture time of each picture, by file name
# A file's signature, and the names of the pictures that it belongs to.
_Match = tuple[FileSignature, list[bytes]]


def pair_companions(
    candidate_queue: JobQueue,
    unpaired_job_queue: JobQueue,
    scan: DirectoryScan,
    files: FileRepository,
    commit: Callable[[], None],
    progress: OnProgress,
) -> None:
    """Record each companion in `candidate_queue`, and add the other jobs to `unpaired_job_queue`.

    A companion is compared with the pictures that have its stem, so those must be indexed first.
    `commit` is called periodically.
    """
    with open_thread_pool(READER_THREAD_COUNT) as readers, DecoderPool() as decoders:

        def submit_job(job: FileJob) -> tuple[FileJob, Future[_Match | None]]:
            times = files.get_dates_taken(job.directory_id, job.same_stem_names.split(b"/"))
            return job, readers.submit(match_companion, job.path, times, decoders)

        prefetched = prefetch_items(map(submit_job, candidate_queue), 2 * READER_THREAD_COUNT)
        for done_count, (job, future) in enumerate(commit_periodically(prefetched, commit), 1):
            if match := future.result():
                signature, picture_names = match
                key = (job.directory_id, job.name)
                scan.record_file(key, signature, job.previous_picture_id, None)
                if not is_raw_file_name(job.name):
                    add_companion_video(files.db, key, picture_names)
                scan.count_non_picture(job.path, None)
            else:
                unpaired_job_queue.add_job(job)
            progress(Progress("Pairing companions", done_count, len(candidate_queue), "files"))


def match_companion(
    encoded_path: bytes, picture_times: _PictureTimes, decoders: DecoderPool
) -> _Match | None:
    """Return the match of a file, or None if it belongs to none of `picture_times`.

    An unreadable file belongs to none. The encoder's pass reports it.
    """
    path = decode_path(encoded_path)
    with suppress(OSError, PictureError):
        signature = get_file_signature(path.stat())
        if is_raw_file_name(path):
            picture_names = _match_raw_file(path, picture_times)
        else:
            picture_names = _match_video(path, picture_times, decoders)
        if picture_names:
            return signature, picture_names
    return None


def _match_raw_file(path: Path, picture_times: _PictureTimes) -> list[bytes]:
    with open(bytes(path), "rb") as stream:
        if not can_be_raw(stream, path.name):
            return []
        raw_time = read_image_metadata(read_raw_header(stream)).taken
    return [name for name, time in picture_times.items() if _is_same_shot(raw_time, time)]


def _match_video(path: Path, picture_times: _PictureTimes, decoders: DecoderPool) -> list[bytes]:
    video = decoders.read_video_header(path)
    picture_names = []
    for name, time in picture_times.items():
        identifier = None
        if video.content_identifier:
            picture_path = path.with_name(os.fsdecode(name))
            with picture_path.open("rb") as stream:
                identifier = read_content_identifier(open_image_header(stream, picture_path.name))
        if is_live_photo(os.fsencode(path.name), video, time, identifier):
            picture_names.append(name)
    return picture_names


def _is_same_shot(raw_time: str | None, picture_time: str | None) -> bool:
    """Return whether the capture times of a RAW file and a picture with the same stem match.

    Without `raw_time` the stem decides, because some formats store the time where only their
    codec can read it.
    """
    if not raw_time or not picture_time:
        return not raw_time
    if not has_time_of_day(raw_time) or not has_time_of_day(picture_time):
        return raw_time.startswith(picture_time) or picture_time.startswith(raw_time)
    difference = datetime.fromisoformat(raw_time) - datetime.fromisoformat(picture_time)
    return abs(difference.total_seconds()) <= MAX_CLOCK_ERROR_SECONDS
