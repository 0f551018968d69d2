"""Hashing, decoding and encoding single files. None of it uses the database, so any thread may."""

import errno
import io
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from PIL.Image import Image

from semblant.common.file_signature import FileSignature, get_file_signature
from semblant.datatypes.metadata import Metadata
from semblant.datatypes.predictions import PackedTags
from semblant.encoding import Encoding
from semblant.errors import PictureError
from semblant.execution.threads import READER_THREAD_COUNT, open_thread_pool
from semblant.media.decode import DecodedPicture, reduce_image
from semblant.media.decoded_video import SampledFrame, SampledVideo
from semblant.media.decoder_pool import DecoderPool
from semblant.media.dominant_colour import find_dominant_colour
from semblant.media.formats import require_indexable_format
from semblant.media.hashing import compute_picture_digest
from semblant.media.pixel_statistics import STATISTICS_SAMPLE_SIDE, measure_picture
from semblant.media.sketch import create_sketch
from semblant.media.video_formats import detect_video_format
from semblant.storage.detections import DetectionRecord
from semblant.storage.region_layouts import LayoutRecord, pack_region_layout
from semblant.vector_store.embeddings import EmbeddingRecord, QuantizedBatch
from semblant.vision.drafts import is_draft_model
from semblant.vision.encoder import Encoder

MAX_BUFFERED_FILE_BYTES = 64 << 20

Error = TypeVar("Error", bound=Exception)
Decoded = TypeVar("Decoded")


class DeferredVideoError(PictureError):
    """The file is a video, which is hashed and encoded in a later pass, or not at all."""


class HashedFile(NamedTuple):
    signature: FileSignature
    digest: bytes | PictureError
    # The content, until it is decoded: many drives keep no cache between two opens.
    buffered_content: list[bytes]
    is_video: bool = False


class StoredEncoding(NamedTuple):
    vectors: EmbeddingRecord
    layout: LayoutRecord | None


class EncodedPicture(NamedTuple):
    """A picture in the stored layout, so that the writer has nothing to compute."""

    width: int
    height: int
    metadata: Metadata
    sketch: bytes
    vectors: EmbeddingRecord
    layout: LayoutRecord | None
    tags: PackedTags | None = None  # if None, the writer computes them
    detections: DetectionRecord | None = None
    time: float | None = None  # of a video's frame, in seconds
    later_frames: "tuple[EncodedPicture, ...]" = ()  # if this is a video's first frame
    is_draft: bool = False


EncodeResult = EncodedPicture | PictureError | OSError
HashedPath = tuple[bytes, HashedFile]
# Applies a function to a video's frames, in order: `map`, or that method of a thread pool.
FrameMapper = Callable[..., Iterator[EncodedPicture]]


class FileOutcome(NamedTuple):
    file: HashedFile | OSError
    result: EncodeResult | None  # None if the content did not need to be encoded


def read_and_hash_file(
    path: bytes, keep_content: bool = True, *, accepts_videos: bool = False
) -> HashedFile | OSError:
    """Return the file's signature and digest, or the OSError that reading it raised.

    If it is not a picture, the digest is a PictureError. With `keep_content`, a file of up to
    `MAX_BUFFERED_FILE_BYTES` is also kept for the decoder, unless it is a video. Without
    `accepts_videos`, a video is not read, and its digest is a DeferredVideoError.
    """
    name = os.fsdecode(path)
    try:
        with open(path, "rb") as stream:
            signature = get_file_signature(os.fstat(stream.fileno()))
            try:
                if detect_video_format(stream):
                    if not accepts_videos:
                        raise DeferredVideoError("it is a video")
                    return HashedFile(signature, compute_picture_digest(stream, name), [], True)
                if signature[0] > MAX_BUFFERED_FILE_BYTES or not keep_content:
                    return HashedFile(signature, compute_picture_digest(stream, name), [])
                require_indexable_format(stream, name)
                content = stream.read()
                digest = compute_picture_digest(io.BytesIO(content), name)
                return HashedFile(signature, digest, [content])
            except PictureError as error:
                return HashedFile(signature, _clear_traceback_frames(error), [])
    except OSError as error:
        return error


def read_and_hash_files(paths: Sequence[bytes]) -> list[HashedFile | OSError]:
    """Hash files in this thread, and keep their content for a decoder in this process."""
    return [read_and_hash_file(path) for path in paths]


def hash_videos(paths: Sequence[bytes]) -> list[HashedFile | OSError]:
    """Hash files in this thread, including videos."""
    return [read_and_hash_file(path, keep_content=False, accepts_videos=True) for path in paths]


def hash_files_concurrently(paths: Sequence[bytes]) -> list[HashedFile | OSError]:
    """Hash files with several threads, without keeping their content."""
    with open_thread_pool(READER_THREAD_COUNT) as threads:
        return list(threads.map(partial(read_and_hash_file, keep_content=False), paths))


def encode_files(
    encoder: Encoder, decoders: DecoderPool, map_frames: FrameMapper, files: Sequence[HashedPath]
) -> list[EncodeResult]:
    """Call `encode_file` for each of `files`, and leave their tags to the writer."""
    return [encode_file(path, file, encoder, decoders, map_frames) for path, file in files]


def encode_file(
    path: bytes,
    file: HashedFile,
    encoder: Encoder,
    decoders: DecoderPool,
    map_frames: FrameMapper = map,
) -> EncodeResult:
    """Decode and encode one picture or video on the CPU. A load failure is returned, not raised.

    The result has its pixel statistics but no tags. `file.buffered_content` is consumed.
    """
    side = get_decode_side(encoder)
    if file.is_video:
        sample_video = partial(decoders.sample_video, min_side=side)
        video = _decode_unchanged(path, file.signature, sample_video)
        return video if isinstance(video, Exception) else _encode_video(video, encoder, map_frames)
    picture = decode_file(path, file.signature, side, decoders, file.buffered_content)
    if isinstance(picture, Exception):
        return picture
    return _encode_picture(picture, encoder)


def _encode_video(video: SampledVideo, encoder: Encoder, map_frames: FrameMapper) -> EncodedPicture:
    """Return the first frame of `video`, with the video's metadata and its later frames."""

    def encode_frame(frame: SampledFrame) -> EncodedPicture:
        metadata = video.metadata if frame is video.frames[0] else Metadata()
        picture = DecodedPicture(frame.image, video.width, video.height, metadata)
        return _encode_picture(picture, encoder)._replace(time=frame.time)

    first_frame, *later_frames = map_frames(encode_frame, video.frames)
    return first_frame._replace(later_frames=tuple(later_frames))


def _encode_picture(picture: DecodedPicture, encoder: Encoder) -> EncodedPicture:
    """Measure and encode `picture`, which was decoded at `get_decode_side`."""
    image = reduce_for_encoder(picture.image, encoder)
    sharpness, monochrome = measure_picture(picture.image)
    metadata = picture.metadata._replace(
        colour=find_dominant_colour(image), sharpness=sharpness, monochrome=monochrome
    )
    vectors, layout = encode_image(image, encoder)
    return EncodedPicture(
        picture.width,
        picture.height,
        metadata,
        create_sketch(image),
        vectors,
        layout,
        is_draft=is_draft_model(encoder),
    )


def get_decode_side(encoder: Encoder) -> int:
    """Return the minimum side of a decoded image, for `encoder` and the pixel statistics."""
    return max(encoder.side, STATISTICS_SAMPLE_SIDE)


def reduce_for_encoder(image: Image, encoder: Encoder) -> Image:
    """Return `image`, which was decoded at `get_decode_side`, as if decoded for `encoder` alone."""
    return image if get_decode_side(encoder) == encoder.side else reduce_image(image, encoder.side)


def encode_image(image: Image, encoder: Encoder) -> StoredEncoding:
    """Return the embeddings and the region layout of `image`, in the stored layout."""
    encoding = encoder.encode_picture(image)
    (vectors,) = QuantizedBatch.from_encodings(Encoding.stack_encodings([encoding])).pack_records()
    layout = None if encoding.members is None else pack_region_layout(encoding.members)
    return StoredEncoding(vectors, layout)


def select_new_files(
    paths: Sequence[bytes],
    files: Sequence[HashedFile | OSError],
    is_encoded: Callable[[bytes], bool],
) -> list[HashedPath]:
    """Return (path, file) for the first file of each digest for which `is_encoded` is false.

    `paths` and `files` are parallel. Files that are unreadable or not pictures are omitted.
    """
    files_by_digest: dict[bytes, HashedPath] = {}
    for path, file in zip(paths, files, strict=True):
        digest = file.digest if isinstance(file, HashedFile) else None
        if isinstance(file, HashedFile) and isinstance(digest, bytes) and not is_encoded(digest):
            files_by_digest.setdefault(digest, (path, file))
    return list(files_by_digest.values())


def pair_outcomes(
    files: Iterable[HashedFile | OSError],
    new_files: Sequence[HashedPath],
    results: Iterator[EncodeResult],
) -> Iterator[FileOutcome]:
    """Yield each file's outcome, given a result for each file that `select_new_files` returned.

    A later copy of a new file shares its failure, or else needs no result.
    """
    pending_digests = {file.digest for _, file in new_files}
    failures: dict[object, EncodeResult] = {}
    for file in files:
        if isinstance(file, OSError):
            yield FileOutcome(file, None)
            continue
        result = next(results) if file.digest in pending_digests else failures.get(file.digest)
        pending_digests.discard(file.digest)
        if isinstance(result, Exception):
            failures[file.digest] = result
        yield FileOutcome(file._replace(buffered_content=[]), result)


def require_unchanged(path: bytes, expected: FileSignature) -> None:
    """Raise OSError if the file changed after it was hashed.

    Otherwise the results for one content would be stored permanently under another's digest.
    """
    if get_file_signature(os.stat(path)) != expected:
        raise create_changed_file_error()


def create_changed_file_error() -> OSError:
    return OSError(errno.EBUSY, "it is being written; the next scan will take it")


def decode_file(
    path: bytes,
    expected_signature: FileSignature,
    side: int,
    decoders: DecoderPool,
    buffered_content: list[bytes] | None = None,
    time: float | None = None,
) -> DecodedPicture | PictureError | OSError:
    """Decode a file to at least `side` pixels each way. A failure is returned, not raised.

    Content in `buffered_content` is used instead of the file, and is removed from that list. For a
    video, `time` selects the frame.
    """

    def decode_content(file: Path) -> DecodedPicture:
        source = buffered_content.pop() if buffered_content else file
        return decoders.decode_picture(source, file.name, side, time=time)

    return _decode_unchanged(path, expected_signature, decode_content)


def _decode_unchanged(
    path: bytes, expected_signature: FileSignature, decode: Callable[[Path], Decoded]
) -> Decoded | PictureError | OSError:
    """Return the result or the failure of `decode`, or an OSError if the file has changed."""
    outcome: Decoded | PictureError
    try:
        try:
            outcome = decode(Path(os.fsdecode(path)))
        except PictureError as error:
            outcome = _clear_traceback_frames(error)
        require_unchanged(path, expected_signature)
    except OSError as error:
        return _clear_traceback_frames(error)
    return outcome


def _clear_traceback_frames(error: Error) -> Error:
    """Return `error` without its frames' locals, which would keep a file's content in memory."""
    chained_error: BaseException | None = error
    while chained_error:
        traceback.clear_frames(chained_error.__traceback__)
        chained_error = chained_error.__context__
    return error
