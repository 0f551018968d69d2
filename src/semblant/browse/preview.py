"""Create and cache JPEG previews of pictures."""

from contextlib import suppress
from pathlib import Path

from semblant.datatypes.box import Box
from semblant.datatypes.hits import Hit
from semblant.datatypes.results import Preview
from semblant.errors import InputError, PictureError
from semblant.media.decode import PictureSource
from semblant.media.sketch import render_sketch
from semblant.media.thumbnail import compute_fitted_size, encode_jpeg, resize_to_fit
from semblant.session.picture_sources import (
    PixelSource,
    create_still_time_error,
    decode_example,
    find_unchanged_paths,
    get_hit_path,
    get_requested_time,
    require_stored_picture,
    resolve_hit,
    resolve_picture_source,
    select_moment,
)
from semblant.storage.database import has_database, open_reader
from semblant.storage.frames import list_frames
from semblant.storage.pictures import PictureRepository
from semblant.storage.previews import read_cached_preview, store_preview
from semblant.vision.model_pair import ModelPair

_MAX_CACHED_PREVIEW_PIXELS = 640
_MAX_PREVIEW_PIXELS = 4096
_MAX_SKETCH_PREVIEW_PIXELS = 120
_REGION_JPEG_QUALITY = 92  # it is viewed magnified


def get_or_create_preview(
    library_path: Path,
    picture: PictureSource | Hit | int,
    size: int,
    models: ModelPair,
    time: float | None = None,
) -> Preview:
    """Return an upright JPEG of `picture`, at most `size` pixels on each side.

    Small previews of indexed pictures are cached, so they remain available while a volume is
    offline. If an indexed picture has no cached preview and no unchanged file, its stored sketch is
    rendered, with `stand_in` set. `picture` may be an id. Raise `InputError` unless `size` is from
    1 to `_MAX_PREVIEW_PIXELS`. A video shows the frame at `time`: by default a hit's, or else its
    first sampled one. Only sampled frames are cached.
    """
    _validate_size(size)
    time = get_requested_time(picture, time)
    if isinstance(picture, Hit) and not has_database(library_path):
        picture = get_hit_path(picture)
    if not isinstance(picture, Hit | int):
        return _create_preview(select_moment(picture, time), size)
    with open_reader(library_path) as db:
        pictures = PictureRepository(db, models.encoder.space)
        id_or_path = resolve_hit(pictures, picture) if isinstance(picture, Hit) else picture
        if isinstance(id_or_path, Path):
            return _create_preview(select_moment(id_or_path, time), size)
        slot, stored_picture = require_stored_picture(pictures, id_or_path)
        original_size = stored_picture.width, stored_picture.height
        slot, sampled_time = _find_sampled_frame(pictures, stored_picture.id, slot, time)
        time = sampled_time if time is None else time
        if cached_jpeg := read_cached_preview(library_path, stored_picture.digest, size, time):
            return Preview(cached_jpeg, *original_size)
        (sketch,) = pictures.get_sketches([slot])
        path = next(find_unchanged_paths(db, stored_picture.paths, stored_picture.digest), None)
    with suppress(PictureError):
        if path is not None:
            preview = _create_preview(select_moment(path, time), size)
            if size <= _MAX_CACHED_PREVIEW_PIXELS and time == sampled_time:
                store_preview(library_path, stored_picture.digest, size, preview.jpeg, time)
            return preview
    sketch_size = compute_fitted_size(original_size, min(size, _MAX_SKETCH_PREVIEW_PIXELS))
    return Preview(encode_jpeg(render_sketch(sketch, sketch_size)), *original_size, stand_in=True)


def create_region_preview(
    library_path: Path,
    picture: PictureSource | Hit | int,
    box: Box,
    size: int,
    models: ModelPair,
    time: float | None,
) -> Preview:
    """Return a JPEG of `box`, which is in the upright original's pixels, that fits in `size`.

    It has up to the original's resolution, so a RAW file may be demosaiced. Raise `PictureError` if
    no unchanged file is available.
    """
    _validate_size(size)
    source = resolve_picture_source(library_path, picture, models, time)
    box_size = max(1, box.right - box.left), max(1, box.bottom - box.top)
    min_side = min(compute_fitted_size(box_size, size))
    decoded = decode_example(source, min_side, box, force_child_process=True, can_demosaic=True)
    jpeg = encode_jpeg(resize_to_fit(decoded.image, size), _REGION_JPEG_QUALITY)
    return Preview(jpeg, decoded.width, decoded.height)


def _validate_size(size: int) -> None:
    if not isinstance(size, int) or not 0 < size <= _MAX_PREVIEW_PIXELS:
        raise InputError(
            f"size must be an integer from 1 to {_MAX_PREVIEW_PIXELS:,} pixels, got {size!r:.40}."
        )


def _find_sampled_frame(
    pictures: PictureRepository, picture_id: int, slot: int, time: float | None
) -> tuple[int, float | None]:
    """Return the slot and the time of the frame nearest to `time`, or of the first for None.

    A still returns (`slot`, None), or raises `InputError` if there is a `time`.
    """
    time_by_id = dict(list_frames(pictures.db, picture_id))
    if not time_by_id:
        if time is not None:
            raise create_still_time_error(time)
        return slot, None
    slot_by_id = pictures.get_slots_by_picture_id(list(time_by_id))
    frame_id = min(slot_by_id, key=lambda each: abs(time_by_id[each] - (time or 0)))
    return slot_by_id[frame_id], time_by_id[frame_id]


def _create_preview(source: PixelSource, size: int) -> Preview:
    """Decode `source` in a child process, and return a preview that fits in `size` pixels."""
    picture = decode_example(source, max(1, size * 2 // 3), force_child_process=True)
    return Preview(encode_jpeg(resize_to_fit(picture.image, size)), picture.width, picture.height)
