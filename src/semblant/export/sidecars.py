"""Write XMP sidecars with the predicted concepts, in place or to a mirror directory."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path

from semblant.datatypes.file_results import SkippedFile, WrittenFiles
from semblant.datatypes.hits import Hit
from semblant.datatypes.predictions import PRESENCE_THRESHOLD, ExportRecord
from semblant.errors import InputError, PictureError
from semblant.exchange.writers.xmp_sidecar import has_valid_sidecar_checksum
from semblant.export.sidecar_updates import SidecarDirectory, SidecarUpdate
from semblant.filters.fields import ALBUM_FIELD
from semblant.media.output_files import create_directories, open_output_file, replace_if_unchanged
from semblant.media.walk import describe_os_error
from semblant.media.xmp import MAX_XMP_BYTES
from semblant.progress import OnProgress
from semblant.session.export_records import iterate_export_batches
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.storage.files import FileRepository
from semblant.vision.model_pair import ModelPair

ALBUM_KEYWORD_LEVEL = "Albums"
CACHED_DIRECTORY_COUNT = 256
TIMESTAMP_RESOLUTION_SECONDS = 2  # on FAT, the coarsest

UpdateWriter = Callable[[list[SidecarUpdate]], list[Path]]


def write_sidecars_to_mirror(
    session: ReadSession, records: Iterable[ExportRecord], mirror_directory: Path
) -> WrittenFiles:
    """Write the sidecars of `records` below `mirror_directory`, in the pictures' directory tree.

    Only an unedited sidecar from an earlier export is overwritten. A file that fails is reported as
    skipped.
    """
    root_directory = FileRepository(session.db).get_common_directory()
    return _export_records(
        session, records, partial(_write_to_mirror, root_directory, mirror_directory)
    )


def write_sidecars_in_place(
    library_path: Path,
    hits: Sequence[Hit] | None,
    include_coordinates: bool,
    models: ModelPair,
    progress: OnProgress,
) -> WrittenFiles:
    """Merge the predicted concepts, as keywords, into the sidecars beside the pictures.

    `hits` is None for all pictures. Missing sidecars are created, and only those get coordinates,
    with `include_coordinates`. A file that fails is reported as skipped.
    """
    with open_reader(library_path) as db:
        session = ReadSession(library_path, db, models)
        records = chain.from_iterable(
            iterate_export_batches(
                session, hits, progress, PRESENCE_THRESHOLD, include_coordinates=include_coordinates
            )
        )
        return _export_records(session, records, _write_in_place)


def _export_records(
    session: ReadSession, records: Iterable[ExportRecord], write_updates: UpdateWriter
) -> WrittenFiles:
    """Pass the sidecar updates of each file of `records` to `write_updates`.

    The present predictions, the added tags and the albums become keywords. A file that fails is
    reported as skipped.
    """
    library_taxonomy = session.library_taxonomy
    get_branch = cache(
        lambda concept: library_taxonomy.taxonomy.get_label_path(
            library_taxonomy.get_display_concept(concept)
        )
    )
    get_directory = lru_cache(CACHED_DIRECTORY_COUNT)(partial(SidecarDirectory, session.db))
    written_paths = []
    skipped = []
    for record in records:
        facts = (fact for fact in record.facts if fact.source != "given")
        branches = [
            get_branch(fact.concept) for fact in facts if fact.confidence >= PRESENCE_THRESHOLD
        ]
        branches += map(get_branch, record.added_concepts)
        if albums := record.fields.get(ALBUM_FIELD.key):
            album_names = albums.split(ALBUM_FIELD.value_type.delimiter)
            branches += [[ALBUM_KEYWORD_LEVEL, name] for name in album_names]
        for path in record.paths:
            try:
                updates = get_directory(path.parent).build_updates(path, branches, record)
                written_paths += write_updates(updates)
            except (InputError, PictureError) as error:
                skipped.append(SkippedFile(path, str(error)))
            except OSError as error:
                skipped.append(SkippedFile(path, describe_os_error(error)))
    return WrittenFiles(tuple(dict.fromkeys(written_paths)), tuple(skipped))


def _write_to_mirror(
    root_directory: Path, mirror_directory: Path, updates: list[SidecarUpdate]
) -> list[Path]:
    """Write `updates` below `mirror_directory`, by their paths relative to `root_directory`.

    Only an unedited sidecar from an earlier export is overwritten. Return the written paths.
    """
    targets = [
        mirror_directory / os.path.relpath(update.path, root_directory) for update in updates
    ]
    for target, update in zip(targets, updates, strict=True):
        create_directories(target.parent)
        with open_output_file(
            target, lambda old_file: has_valid_sidecar_checksum(old_file.read(MAX_XMP_BYTES))
        ) as stream:
            stream.write(update.data)
    return targets


def _write_in_place(updates: list[SidecarUpdate]) -> list[Path]:
    """Write `updates` unless all are unchanged, and return their paths in either case.

    The newest sidecar of a picture takes precedence, so the modification times preserve the order
    of `updates`, which is oldest first.
    """
    if any(update.data != update.previous_data for update in updates):
        now = time.time()
        for age, update in enumerate(reversed(updates)):
            replace_if_unchanged(update.path, update.previous_data, update.data)
            if age:
                os.utime(update.path, (now, now - age * TIMESTAMP_RESOLUTION_SECONDS))
    return [update.path for update in updates]
