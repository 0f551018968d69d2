"""Read the XMP and Takeout sidecars and companion RAW files that changed since the last `index`."""

import os
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from semblant.datatypes.file_results import SkippedFile
from semblant.datatypes.metadata import Metadata, ProperNames
from semblant.datatypes.results import Report
from semblant.errors import PictureError
from semblant.ingest.local_times import convert_to_local_time
from semblant.ingest.metadata_merging import (
    add_companion_metadata,
    add_takeout_metadata,
    coalesce_fields,
    merge_copies,
)
from semblant.ingest.sidecar_sources import (
    MetadataSources,
    compute_sources_version,
    is_unavailable,
    list_metadata_sources,
)
from semblant.ingest.takeout_matching import is_takeout_name
from semblant.media.capture_dates import (
    UTC_SOURCES,
    CaptureDate,
    replace_capture_date,
    select_capture_date,
)
from semblant.storage.keywords import store_proper_names
from semblant.storage.named_regions import store_named_regions
from semblant.storage.sidecars import (
    get_embedded_metadata,
    iterate_sidecar_versions,
    mark_sidecars_up_to_date,
    store_sidecar_metadata,
)

if TYPE_CHECKING:
    from semblant.ingest.metadata_files import FileMetadata


class SourceMetadata(NamedTuple):
    """Hold the merged contents of the sources of one picture file."""

    metadata: Metadata  # of the XMP sidecars and companions
    takeout: Metadata
    dates: list[CaptureDate | None]  # of each sidecar
    proper_names: ProperNames
    errors: list[SkippedFile]
    has_sidecar: bool
    files: list["FileMetadata"]  # the XMP sidecars, newest first, and then the companions


def update_sidecars(db: sqlite3.Connection, report: Report) -> None:
    """Store the metadata of changed sidecars and companions, and add read errors to `report`.

    Unchanged sources are not opened. If no sidecar of a picture is readable, its stored values
    remain.
    """
    sources_by_picture = list_metadata_sources(db)
    stored_versions = dict(iterate_sidecar_versions(db))
    for picture_id in stored_versions.keys() - sources_by_picture.keys():
        _delete_sidecar_metadata(db, picture_id)
    is_complete = True
    for picture_id, copies in sources_by_picture.items():
        version = compute_sources_version(copies)
        if stored_versions.get(picture_id) == version:
            continue
        if any(map(is_unavailable, copies)):
            is_complete = False
        elif errors := _update_picture(db, copies, version, picture_id in stored_versions):
            report.skipped += errors
            is_complete = False
    if is_complete:
        mark_sidecars_up_to_date(db)


def discard_stale_sidecar_metadata(db: sqlite3.Connection, picture_ids: set[int]) -> None:
    """Delete the sidecar metadata of those of `picture_ids` whose sources have changed.

    `update_sidecars` would keep it while a remaining source is offline or unreadable.
    """
    sources_by_picture = list_metadata_sources(db)
    for picture_id, version in list(iterate_sidecar_versions(db)):
        copies = sources_by_picture.get(picture_id, [])
        if picture_id in picture_ids and version != compute_sources_version(copies):
            _delete_sidecar_metadata(db, picture_id)


def _delete_sidecar_metadata(db: sqlite3.Connection, picture_id: int) -> None:
    store_sidecar_metadata(db, picture_id, "", None)
    store_named_regions(db, picture_id, "sidecar", [])
    store_proper_names(db, picture_id, "sidecar", {})


def _update_picture(
    db: sqlite3.Connection, copies: list[MetadataSources], version: str, has_stored_values: bool
) -> list[SkippedFile]:
    """Read and store the sources of the `copies` of one picture, and return the read errors.

    After an error, `version` is not stored, so the next run retries. If no sidecar is readable
    either and `has_stored_values` is set, those values are kept.
    """
    from semblant.ingest.sidecar_people import merge_sidecar_people

    picture_id = copies[0].shot.picture_id
    embedded = get_embedded_metadata(db, picture_id)
    copies.sort(key=lambda copy: copy.sidecars)
    readings = [_read_sources(copy, embedded) for copy in copies]
    errors = list(dict.fromkeys(error for reading in readings for error in reading.errors))
    if errors and has_stored_values and not any(reading.has_sidecar for reading in readings):
        return errors
    embedded_date = CaptureDate.from_metadata(embedded)
    sidecar_dates = [date for reading in readings for date in reading.dates]
    date = select_capture_date([*sidecar_dates, embedded_date])
    # The XMP sidecar of any copy takes precedence over the Takeout sidecar of any other.
    metadata = merge_copies([reading.metadata for reading in readings])
    takeout = merge_copies([reading.takeout for reading in readings])
    metadata = add_takeout_metadata(metadata, embedded, takeout)
    if date and date.date_source in UTC_SOURCES:
        date = convert_to_local_time(date, coalesce_fields([metadata, embedded]))
    metadata = replace_capture_date(metadata, None if date == embedded_date else date)
    files = [file for reading in readings for file in reading.files]
    people, regions = merge_sidecar_people(db, copies, files, metadata.people, embedded.people)
    metadata = metadata._replace(people=people)
    store_sidecar_metadata(db, picture_id, "" if errors else version, metadata)
    store_named_regions(db, picture_id, "sidecar", regions)
    proper_names: ProperNames = {}
    for reading in readings:
        proper_names |= reading.proper_names
    store_proper_names(db, picture_id, "sidecar", proper_names)
    return errors


def _read_sources(sources: MetadataSources, embedded: Metadata) -> SourceMetadata:
    """Read and merge `sources`. `embedded` is the metadata in the picture's own header."""
    from semblant.ingest.metadata_files import read_companion_file, read_sidecar_file

    shot = sources.shot
    sidecars: dict[bytes, Metadata] = {}
    companions: list[Metadata] = []
    files = []
    proper_names: ProperNames = {}
    takeout, errors = _read_takeout_sidecar(sources)
    for file in (*sources.sidecars, *shot.companions):
        path = sources.get_path(file.name)
        is_companion = file in shot.companions
        try:
            content = read_companion_file(path) if is_companion else read_sidecar_file(path)
        except (PictureError, OSError) as error:
            file_type = "RAW file" if is_companion else "sidecar"
            errors.append(_create_skipped_file(path, file_type, error))
            continue
        if is_companion:
            companions.append(content.metadata)
        elif sources.matcher.is_match(shot, file.name, content.metadata, content.extension):
            sidecars[file.name] = content.metadata
        else:
            continue
        files.append(content)
        proper_names |= content.proper_names
    metadata = coalesce_fields(sidecars.values())
    if companions:
        metadata = add_companion_metadata(shot, embedded, sidecars, merge_copies(companions))
    dates = list(map(CaptureDate.from_metadata, [*sidecars.values(), takeout]))
    has_sidecar = bool(sidecars) or takeout != Metadata()
    return SourceMetadata(metadata, takeout, dates, proper_names, errors, has_sidecar, files)


def _read_takeout_sidecar(sources: MetadataSources) -> tuple[Metadata, list[SkippedFile]]:
    """Return the metadata of the first Takeout sidecar that applies, and the read errors."""
    from semblant.media.takeout import MAX_TAKEOUT_BYTES, parse_takeout_sidecar

    errors = []
    for candidate in sources.takeout_candidates:
        path = sources.get_path(candidate.name)
        try:
            with path.open("rb") as stream:
                data = stream.read(MAX_TAKEOUT_BYTES + 1)
            record = parse_takeout_sidecar(data, os.fsdecode(sources.shot.file.name))
        except (PictureError, OSError) as error:
            if isinstance(error, OSError) or is_takeout_name(candidate.name):
                errors.append(_create_skipped_file(path, "sidecar", error))
            continue
        if record and candidate.accepts_title(record.file_name):
            return record.metadata, errors
    return Metadata(), errors


def _create_skipped_file(path: Path, file_type: str, error: Exception) -> SkippedFile:
    reason = getattr(error, "strerror", error)
    return SkippedFile(path, f"a {file_type} that cannot be read: {reason}")
