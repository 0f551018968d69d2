"""Summarize a library, for `status`."""

from pathlib import Path

from semblant.datatypes.status import Status
from semblant.detections import DetectorName
from semblant.ocr.repository import count_pending_text
from semblant.storage.analyses import count_pending_pictures_by_analyzer
from semblant.storage.catalogue_values import get_catalogue_field_kinds
from semblant.storage.database import get_format, get_library_size_bytes, get_revision, open_reader
from semblant.storage.drafts import count_draft_pictures
from semblant.storage.faces import is_face_pass_enabled
from semblant.storage.files import FileRepository
from semblant.storage.frames import count_videos
from semblant.storage.imports import list_imports
from semblant.storage.pending_videos import count_pending_videos
from semblant.storage.pictures import (
    count_pictures,
    count_pictures_pending_detection,
    list_custom_concept_labels,
    list_indexed_methods,
    list_model_names,
)


def read_status(library_path: Path, detector_name: DetectorName) -> Status:
    """Return the library's status. Pending pictures are those of the detector `detector_name`."""
    with open_reader(library_path) as db:
        files = FileRepository(db)
        return Status(
            library=library_path,
            format=get_format(db),
            revision=f"{get_revision(db) % 2**64:016x}",
            pictures=count_pictures(db),
            videos=count_videos(db),
            pending_videos=count_pending_videos(db),
            drafts=count_draft_pictures(db),
            files=files.count_picture_files(),
            unexamined=count_pictures_pending_detection(db, detector_name),
            size=get_library_size_bytes(library_path),
            models=list_model_names(db),
            methods=list_indexed_methods(db),
            taught=list_custom_concept_labels(db),
            imports=tuple(
                imported.source_path
                for kind in ("labels", "metadata")
                for imported in list_imports(db, kind)
            ),
            fields=get_catalogue_field_kinds(db),
            folders=files.summarize_root_directories(),
            skipped=files.list_skipped_files(),
            pending=count_pending_pictures_by_analyzer(db, detector_name) | count_pending_text(db),
            faces=is_face_pass_enabled(db),
        )
