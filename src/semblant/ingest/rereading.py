"""Read the headers of indexed pictures again, for keyword context and what a release lacked."""

import sqlite3
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from semblant.analysis.file_encoding import decode_file
from semblant.common.file_signature import FileSignature, get_file_signature
from semblant.datatypes.metadata import Metadata
from semblant.errors import PictureError
from semblant.execution.threads import (
    READER_THREAD_COUNT,
    commit_periodically,
    open_thread_pool,
    prefetch_items,
)
from semblant.ingest.metadata_files import FileMetadata, read_embedded_file_metadata
from semblant.media.array_image import ArrayImage
from semblant.media.bit_depth import has_16_bit_colour
from semblant.media.cloud import is_placeholder
from semblant.media.decode import DecodedPicture, get_orientation
from semblant.media.decoder_pool import DecoderPool
from semblant.media.dominant_colour import find_dominant_colour
from semblant.media.embedded import open_image_header
from semblant.media.sketch import create_sketch
from semblant.media.xmp_regions import PictureFrame, get_stored_orientation
from semblant.progress import OnProgress, Progress
from semblant.session.read_session import ReadSession
from semblant.storage.erasure import erase_slots
from semblant.storage.files import decode_path
from semblant.storage.keywords import store_embedded_keywords
from semblant.storage.named_regions import get_picture_size, store_named_regions
from semblant.storage.pictures import list_picture_repositories
from semblant.storage.previews import delete_previews
from semblant.storage.rereading import (
    PictureFiles,
    mark_up_to_date,
    replace_appearance,
    update_header_metadata,
)
from semblant.storage.sidecars import mark_sidecars_stale
from semblant.vector_store.embeddings import zero_embeddings


class PictureHeader(NamedTuple):
    """Hold what was read from the header of one of a picture's files."""

    path: bytes
    signature: FileSignature
    embedded: FileMetadata
    orientation: int
    may_be_misdecoded: bool  # by the release that wrote format 6


def classify_keywords(
    db: sqlite3.Connection, jobs: Sequence[PictureFiles], progress: OnProgress
) -> None:
    """Read each job's header, and store its keywords, its proper names and its named regions.

    Flattened copies of Semblant's exported keywords are dropped.
    """
    with closing(_read_headers(jobs, "Reading keywords", progress)) as headers:
        for job, header in headers:
            store_embedded_keywords(
                db, job.picture_id, header.embedded.metadata.keywords, header.embedded.proper_names
            )
            _store_regions(db, job.picture_id, header)


def reread_pictures(
    session: ReadSession, jobs: Sequence[PictureFiles], progress: OnProgress
) -> None:
    """Store the current metadata of each job's picture, and mark it as up to date.

    One that now decodes differently loses its vectors, so the scan that follows encodes it again.
    An unreadable one remains outdated. Commits periodically.
    """
    db = session.db
    with DecoderPool() as decoders, closing(_read_headers(jobs, "Upgrading", progress)) as headers:
        for job, header in commit_periodically(headers, db.commit):
            _store_header(db, job.picture_id, header)
            if header.may_be_misdecoded:
                picture = decode_file(
                    header.path, header.signature, session.models.encoder.side, decoders
                )
                if isinstance(picture, OSError):
                    continue
                if isinstance(picture, DecodedPicture):
                    _invalidate_if_changed(db, session.library_path, job, picture)
            mark_up_to_date(db, job.picture_id)


def reread_headers(
    db: sqlite3.Connection, jobs: Sequence[PictureFiles], progress: OnProgress
) -> None:
    """Store the metadata in each job's header, without decoding, and mark it as up to date.

    A picture that an older release may have decoded incorrectly remains outdated.
    """
    with closing(_read_headers(jobs, "Upgrading", progress)) as headers:
        for job, header in headers:
            _store_header(db, job.picture_id, header)
            if not header.may_be_misdecoded:
                mark_up_to_date(db, job.picture_id)


def _store_header(db: sqlite3.Connection, picture_id: int, header: PictureHeader) -> None:
    """Update a picture's metadata from `header`, and its keywords and regions if that has any."""
    embedded = header.embedded
    update_header_metadata(db, picture_id, embedded.metadata)
    keywords = embedded.metadata.keywords or None
    if keywords or embedded.metadata.people:
        store_embedded_keywords(db, picture_id, keywords, embedded.proper_names)
        _store_regions(db, picture_id, header)


def _store_regions(db: sqlite3.Connection, picture_id: int, header: PictureHeader) -> None:
    if regions := header.embedded.regions:
        frame = PictureFrame(header.orientation, *get_picture_size(db, picture_id))
        store_named_regions(db, picture_id, "embedded", frame.convert_to_upright(regions))
        mark_sidecars_stale(db, picture_id)


def _invalidate_if_changed(
    db: sqlite3.Connection, library_path: Path, job: PictureFiles, picture: DecodedPicture
) -> None:
    """Erase the vectors and previews of a picture if it now decodes differently, and commit.

    The picture keeps its id, and with it the user's labels and catalogue rows.
    """
    size = picture.width, picture.height
    colour = find_dominant_colour(picture.image)
    if not replace_appearance(db, job.picture_id, size, colour, create_sketch(picture.image)):
        return
    delete_previews(library_path, [job.digest])
    erased_slots = [
        (pictures, list(pictures.get_slots_by_picture_id([job.picture_id]).values()))
        for pictures in list_picture_repositories(db)
    ]
    for pictures, slots in erased_slots:
        erase_slots(pictures, slots)
    db.commit()
    for pictures, slots in erased_slots:
        zero_embeddings(library_path, pictures, slots, allow_growth=False)


def _read_headers(
    jobs: Sequence[PictureFiles], stage: str, progress: OnProgress
) -> Generator[tuple[PictureFiles, PictureHeader], None, None]:
    """Yield each job with its header, reporting progress as `stage`.

    A picture whose files are all missing, changed or cloud-only is skipped until a later run.
    """
    with open_thread_pool(READER_THREAD_COUNT) as readers:
        futures = ((job, readers.submit(_read_header, job)) for job in jobs)
        prefetched = prefetch_items(futures, 2 * READER_THREAD_COUNT)
        for done_count, (job, future) in enumerate(prefetched, 1):
            if header := future.result():
                yield job, header
            progress(Progress(stage, done_count, len(jobs), "pictures"))


def _read_header(job: PictureFiles) -> PictureHeader | None:
    """Return the header of the job's first file that is readable, local and unchanged, if any.

    If the header is invalid, the result has empty metadata.
    """
    for encoded_path, expected_signature in job.online_files:
        path = decode_path(encoded_path)
        with suppress(OSError):
            status = path.stat()
            if get_file_signature(status) != expected_signature or is_placeholder(status):
                continue
            with path.open("rb") as stream:
                try:
                    image = open_image_header(stream, path.name)
                except PictureError:
                    return PictureHeader(
                        encoded_path, expected_signature, FileMetadata(Metadata(), {}), 1, False
                    )
                may_be_misdecoded = _may_be_misdecoded(image)
                return PictureHeader(
                    encoded_path,
                    expected_signature,
                    read_embedded_file_metadata(image),
                    get_stored_orientation(image),
                    may_be_misdecoded,
                )
    return None


def _may_be_misdecoded(image: Image.Image) -> bool:
    """Return whether the release that wrote format 6 may have decoded `image` incorrectly."""
    if image.format == "HEIF":
        return get_orientation(image) != 1
    return has_16_bit_colour(image) or isinstance(image, ArrayImage)
