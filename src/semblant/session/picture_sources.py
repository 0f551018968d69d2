"""Resolve and decode a picture that the caller supplies to search by, describe or teach with."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

from semblant.datatypes.box import Box
from semblant.datatypes.hits import Hit
from semblant.errors import InputError, NotFoundError, PictureError
from semblant.media.cloud import is_cloud_only
from semblant.media.decode import DecodedPicture, PictureSource, open_source_stream
from semblant.media.decoded_video import SampledVideo
from semblant.media.decoder_pool import DecoderPool, decode_safely
from semblant.media.hashing import compute_picture_digest
from semblant.media.verification import has_digest
from semblant.media.video_formats import detect_video_format
from semblant.media.walk import describe_os_error
from semblant.storage.database import has_database, open_reader
from semblant.storage.files import FileRepository
from semblant.storage.frames import list_frames
from semblant.storage.pictures import PictureRepository, StoredPicture
from semblant.vision.model_pair import ModelPair

_MAX_PATHS_CHECKED = 8


class VideoMoment(NamedTuple):
    """The frame of the video `source` that is displayed at `time` seconds."""

    source: Path | bytes
    time: float


PixelSource: TypeAlias = PictureSource | VideoMoment


def select_moment(source: PictureSource, time: float | None) -> PixelSource:
    """Return the frame of `source` at `time`, or `source` if `time` is None.

    Raise InputError if there is a `time` and `source` is not a video.
    """
    if time is None:
        return source
    if not (isinstance(source, Path | bytes) and is_video_source(source)):
        raise create_still_time_error(time)
    return VideoMoment(source, time)


def create_still_time_error(time: float) -> InputError:
    return InputError(
        f"`time=` selects a frame of a video, but the picture is a still; got {time:g}."
    )


def is_video_source(source: Path | bytes) -> bool:
    """Return whether `source` is a video. Raise PictureError if it cannot be read."""
    with _translate_read_errors(source), open_source_stream(source) as stream:
        return bool(detect_video_format(stream))


def sample_example_video(source: PixelSource, side: int) -> SampledVideo | None:
    """Return the frames that `index` would sample at `side`, or None unless `source` is a video."""
    if not (isinstance(source, Path | bytes) and is_video_source(source)):
        return None
    with _translate_read_errors(source), DecoderPool() as decoders:
        return decoders.sample_video(source, side)


def get_first_frame_time(db: sqlite3.Connection, picture_id: int) -> float | None:
    """Return the time of a video's first sampled frame, or None for a still."""
    return next((time for _, time in list_frames(db, picture_id)), None)


def get_requested_time(picture: object, time: float | None) -> float | None:
    """Return `time`, or if that is None and `picture` is a hit, the hit's time."""
    return picture.time if time is None and isinstance(picture, Hit) else time


def require_stored_picture(
    pictures: PictureRepository, picture_id: int
) -> tuple[int, StoredPicture]:
    """Return the slot and the record of `picture_id`, with an existing file as its first path.

    Raise NotFoundError if the picture is not encoded in this space or has no file record.
    """
    slots = pictures.get_slots_by_picture_id([picture_id] if 0 < picture_id < 2**63 else [])
    for slot, stored in pictures.get_pictures_by_slot(list(slots.values())).items():
        if existing_path := next(filter(os.path.isfile, stored.paths[:_MAX_PATHS_CHECKED]), None):
            stored.paths.sort(key=existing_path.__ne__)
        return slot, stored
    raise NotFoundError(f"The library has no picture with the id {picture_id}.")


def find_unchanged_paths(
    db: sqlite3.Connection, paths: Iterable[Path], digest: bytes
) -> Iterator[Path]:
    """Yield those of a picture's `paths` that are local, and still have this `digest`.

    A file is read only if its size or times differ from those of the last scan.
    """
    files = FileRepository(db)
    local_paths = _filter_local_paths(paths)
    return (
        path for path in local_paths if files.is_file_unchanged(path) or has_digest(path, digest)
    )


def _filter_local_paths(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the `paths` that are not cloud-only, because opening such a file would download it."""
    return (path for path in paths if not is_cloud_only(os.fsencode(path)))


def get_unchanged_path(
    db: sqlite3.Connection, picture: StoredPicture, *, allow_download: bool = False
) -> Path:
    """Return a file that still has the content of `picture`, or raise PictureError.

    With `allow_download`, a cloud-only file is downloaded if no local file has that content.
    """
    for path in find_unchanged_paths(db, picture.paths, picture.digest):
        return path
    if allow_download:
        for path in picture.paths:
            if is_cloud_only(os.fsencode(path)) and has_digest(path, picture.digest):
                return path
    raise _create_unavailable_error(picture.paths[0])


def resolve_hit(pictures: PictureRepository, hit: Hit) -> int | Path:
    """Return the id of the content of `hit`, or if this library lacks it, a file that has it.

    The digest decides, because `hit` can predate a scan or come from another library. Raise
    PictureError if there is no such file either.
    """
    for stored in pictures.find_pictures_by_digest([bytes.fromhex(hit.digest)]):
        return stored.id
    return get_hit_path(hit)


def get_hit_path(hit: Hit) -> Path:
    """Return a file of `hit` that still has its content, or raise PictureError."""
    for path in _filter_local_paths((hit.path, *hit.copies)):
        if has_digest(path, bytes.fromhex(hit.digest)):
            return path
    raise _create_unavailable_error(hit.path)


def resolve_picture_source(
    library: Path, picture: PictureSource | Hit | int, models: ModelPair, time: float | None = None
) -> PixelSource:
    """Replace an id or a hit with the path of a file that still has its content.

    Of a video, the frame at `time` is selected; by default a hit's, or an id's first. Raise
    NotFoundError for an unknown id, and PictureError if no file has the content.
    """
    time = get_requested_time(picture, time)
    if not isinstance(picture, Hit | int):
        return select_moment(picture, time)
    if isinstance(picture, Hit) and not has_database(library):
        return select_moment(get_hit_path(picture), time)
    with open_reader(library) as db:
        pictures = PictureRepository(db, models.encoder.space)
        resolved = resolve_hit(pictures, picture) if isinstance(picture, Hit) else picture
        if isinstance(resolved, Path):
            return select_moment(resolved, time)
        path = get_unchanged_path(db, require_stored_picture(pictures, resolved)[1])
        return select_moment(path, get_first_frame_time(db, resolved) if time is None else time)


def _create_unavailable_error(path: Path) -> PictureError:
    """Return an error that says whether `path` is cloud-only, modified or unreadable."""
    if is_cloud_only(os.fsencode(path)):
        return PictureError(f"{path} is only in the cloud. Download it first.")
    if os.access(path, os.R_OK):
        return PictureError(
            f"{path} has changed since it was indexed. Run `semblant index`, then search again."
        )
    return PictureError(f"Cannot read {path}: it is offline, deleted or not readable.")


def find_slot_by_content(source: PictureSource, pictures: PictureRepository) -> int | None:
    """Return the slot of the picture with the same file content as `source`, or None.

    Such a picture does not need to be encoded. Only paths and bytes are looked up. Raise
    PictureError if `source` cannot be read as a picture.
    """
    digest = compute_source_digest(source)
    id_and_slot = pictures.find_id_and_slot(digest) if digest else None
    return id_and_slot[1] if id_and_slot else None


def compute_source_digest(source: object) -> bytes | None:
    """Return the digest of a path or of bytes, and otherwise None. Raise PictureError."""
    if not isinstance(source, Path | bytes):
        return None
    with _translate_read_errors(source), open_source_stream(source) as stream:
        return compute_picture_digest(stream, "")


def decode_example(
    source: PixelSource,
    side: int,
    box: Box | None = None,
    *,
    force_child_process: bool = False,
    can_demosaic: bool = False,
) -> DecodedPicture:
    """Decode `source`, or its crop `box`, for a model whose input size is `side` pixels.

    A whole video gives its first sampled frame. Raise a PictureError that names `source` if it
    cannot be read.
    """
    source, time = split_moment(source)
    with _translate_read_errors(source):
        return decode_safely(
            source,
            side,
            box,
            time=time,
            force_child_process=force_child_process,
            can_demosaic=can_demosaic,
        )


def split_moment(source: PixelSource) -> tuple[PictureSource, float | None]:
    """Return the file of `source` and its frame's time: a whole video's first, a still's None."""
    if isinstance(source, VideoMoment):
        return source
    video = sample_example_video(source, 1)
    return source, video.frames[0].time if video else None


@contextmanager
def _translate_read_errors(source: PictureSource) -> Iterator[None]:
    """Convert I/O and decoding errors in the block to a PictureError that names `source`."""
    try:
        if isinstance(source, Path) and source.exists() and not source.is_file():
            raise PictureError("not a file")
        yield
    except (PictureError, OSError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else error
        name = source if isinstance(source, Path) else "the picture"
        raise PictureError(f"Cannot read {name}: {cause}.") from error
