"""Find the video file of a picture, and transcode it in a child process."""

import math
import threading
from collections.abc import Generator
from pathlib import Path

from semblant.common.child_process import ChildProcess
from semblant.datatypes.video_file import VideoFile
from semblant.errors import InputError, NotFoundError, PictureError, SemblantError
from semblant.media.cloud import is_cloud_only
from semblant.media.video_formats import detect_video_format
from semblant.session.picture_sources import get_unchanged_path, require_stored_picture
from semblant.storage.companions import find_companion_videos
from semblant.storage.database import open_reader
from semblant.storage.files import FileRepository
from semblant.storage.pictures import PictureRepository
from semblant.vision.model_pair import ModelPair

MAX_TRANSCODER_COUNT = 4

# Browsers play QuickTime and 3GP files only under the type of MP4.
_MEDIA_TYPE_BY_FORMAT = {
    "mkv": "video/x-matroska",
    "webm": "video/webm",
    "avi": "video/x-msvideo",
    "mpeg": "video/mpeg",
}
_DEFAULT_MEDIA_TYPE = "video/mp4"

_transcoder_slots = threading.Semaphore(MAX_TRANSCODER_COUNT)


def get_video_file(library_path: Path, picture_id: int, models: ModelPair) -> VideoFile:
    """Return an unchanged local file of the video `picture_id`, or of a Live Photo's video.

    Raise NotFoundError for an unknown id or a still without a video, and PictureError if the file
    is unavailable.
    """
    with open_reader(library_path) as db:
        _, picture = require_stored_picture(PictureRepository(db, models.encoder.space), picture_id)
        companions = [video for _, video in find_companion_videos(db, picture.paths)]
        path = next(filter(FileRepository(db).is_file_unchanged, companions), None)
        if path is None or is_cloud_only(bytes(path)):
            path = get_unchanged_path(db, picture)
    try:
        with path.open("rb") as stream:
            format_name = detect_video_format(stream)
    except OSError as error:
        raise PictureError(f"Cannot read {path}: {error.strerror}.") from error
    if not format_name:
        raise NotFoundError(f"The picture with the id {picture_id} has no video.")
    return VideoFile(path, _MEDIA_TYPE_BY_FORMAT.get(format_name, _DEFAULT_MEDIA_TYPE))


def transcode_video(path: Path, start_time: float) -> Generator[bytes, None, None]:
    """Yield the chunks of a WebM of the video at `path`, from `start_time` seconds on.

    The child process works only as far ahead as its pipe holds, and closing the generator kills it.
    Raise PictureError if the video cannot be decoded, and SemblantError if `MAX_TRANSCODER_COUNT`
    transcoders are running.
    """
    if not 0 <= start_time < math.inf:
        raise InputError(f"start must be a finite number of seconds from 0, got {start_time}.")
    if not _transcoder_slots.acquire(blocking=False):
        raise SemblantError(
            f"{MAX_TRANSCODER_COUNT} videos are being transcoded, which is the limit. "
            "Close one, and try again."
        )
    try:
        yield from _receive_chunks(path, start_time)
    finally:
        _transcoder_slots.release()


def _receive_chunks(path: Path, start_time: float) -> Generator[bytes, None, None]:
    worker = ChildProcess("semblant.video.transcoder_worker")
    try:
        message = worker.send_request((path, start_time))
        while isinstance(message, bytes):
            yield message
            message = worker.receive_message()
        if message is not None:
            raise message
        if exit_status := worker.wait_for_exit():
            raise PictureError(
                f"Cannot transcode {path}: its process ended with status {exit_status}."
            )
    finally:
        worker.kill_and_wait()
