"""Run the stages of one `index` command."""

import logging
import sqlite3
from collections.abc import Container, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from semblant.analysis.executors import Executors
from semblant.analysis.index_writer import IndexWriter
from semblant.analysis.job_queue import JobQueue
from semblant.analysis.tag_writer import TagWriter
from semblant.common.paths import encode_real_path
from semblant.datatypes.results import Report
from semblant.encoding import Space
from semblant.errors import InputError
from semblant.ingest.annotation_transfer import transfer_annotations
from semblant.ingest.drafts import list_upgradable_detection_slots, upgrade_draft_embeddings
from semblant.ingest.metadata_update import commit_keywords_and_full_text, update_file_metadata
from semblant.ingest.options import IndexOptions
from semblant.ingest.partial_reports import attach_report_on_preemption
from semblant.ingest.roots import match_root_spelling, require_directory
from semblant.ingest.scan import DirectoryScan
from semblant.ingest.upgrade import measure_old_pictures, upgrade_moved_pictures, upgrade_pictures
from semblant.ocr.repository import count_pending_text
from semblant.papers.registry import load_paper_system
from semblant.plugins import ItemAnalyzer, load_analyzers
from semblant.progress import OnProgress, log_duration
from semblant.session.concept_arrays import get_label_file_ids
from semblant.session.read_session import ReadSession
from semblant.session.stored_columns import update_stored_columns
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.database import (
    FACE_DATABASE_FILE_NAME,
    has_database,
    is_shard,
    is_sharded,
    open_writer,
)
from semblant.storage.erasure import delete_unused_spaces
from semblant.storage.files import FileRepository, ListedFile, decode_path
from semblant.storage.imports import list_imported_picture_ids
from semblant.storage.label_migration import migrate_label_imports
from semblant.storage.pictures import PictureRepository, add_space
from semblant.storage.predictions import add_tagger
from semblant.vector_store.embeddings import EmbeddingAppender, open_embedding_appender
from semblant.vision.drafts import create_draft_models
from semblant.vision.model_pair import ModelPair

if TYPE_CHECKING:
    from semblant.analysis.runner import AnalysisTask
    from semblant.ingest.assigned_files import AssignedFiles

_logger = logging.getLogger(__name__)


class _JobQueues(NamedTuple):
    """Hold the new and changed files of one run."""

    files: JobQueue
    possible_companions: JobQueue  # RAW files and videos that share their stem with a picture
    unpaired_files: JobQueue  # those of `possible_companions` that are not companions


def index_directories(
    library_path: Path,
    directories: Sequence[Path],
    options: IndexOptions,
    models: ModelPair,
    progress: OnProgress,
    allowed_paths: Container[bytes] | None = None,
    assigned_files: "AssignedFiles | None" = None,
) -> Report:
    """Index `directories`, or all known roots if it is empty, creating the library if necessary.

    The stages are: scan, encode, update the metadata and the vector index, import the user's
    files, run the detector and the registered analyzers, update the index of a paper's method,
    read text, and store the concepts that were taught meanwhile. With `allowed_paths`, no other
    file is added. A shard requires `assigned_files`.
    """
    if not assigned_files and is_shard(library_path):
        raise InputError(
            f"{library_path} is a shard. Index its library instead: {library_path.parent.parent}"
        )
    paper_system = load_paper_system(options.method)
    analyzers = list(load_analyzers().values())
    method_needs_objects = bool(paper_system and paper_system.needs_objects)
    directories = directories or _get_default_directories(library_path, options)
    if method_needs_objects and not options.objects:
        raise InputError(
            f"{options.method} describes a picture by its objects, so it requires object detection."
        )
    roots = [encode_real_path(directory) for directory in directories]
    encoded_library_path = encode_real_path(library_path)
    validate_roots(library_path, roots)
    _require_device_support(options.device)
    if options.fast:
        models = create_draft_models(models)
    space = models.encoder.space
    examines_labelled = options.objects == "all" or method_needs_objects
    # The detector skips the pictures of a label file, which is imported only after encoding.
    detects_new_pictures = examines_labelled or bool(options.objects and not options.labels)

    with ExitStack() as stack:
        cluster = None
        if options.ray:
            from semblant.execution.ray_cluster import RayCluster

            cluster = RayCluster(options.ray, stack)
        db = stack.enter_context(open_writer(library_path))
        uses_faces = options.faces or (library_path / FACE_DATABASE_FILE_NAME).exists()
        if uses_faces:
            from semblant.faces.run import prepare_face_database

            prepare_face_database(library_path, db, options.faces)
        queues = _open_job_queues(allowed_paths, stack)
        session = _create_session(library_path, db, space, models)
        files = FileRepository(db)
        pictures = session.pictures
        tag_writer = TagWriter(session, progress)
        roots = [match_root_spelling(root, files.get_root_directories()) for root in roots]
        if allowed_paths is None:
            upgrade_pictures(session, roots, progress)

        with open_embedding_appender(library_path, pictures) as appender:
            scan = DirectoryScan(
                files,
                pictures.space_id,
                encoded_library_path,
                queues.files,
                queues.possible_companions,
                progress,
                includes_videos=options.videos,
                assigned_files=assigned_files,
            )
            stack.enter_context(attach_report_on_preemption(scan.report))
            with log_duration(_logger, "Scanning") as counts:
                scan.scan_directories(roots, options.exclude)
                counts["new or changed files"] = len(queues.files) + len(queues.possible_companions)
            if paper_system:
                from semblant.ingest.paper_pass import PaperIndexWriter

                paper_writer = PaperIndexWriter(
                    session, options.method, paper_system, roots, progress
                )
                paper_writer.check_picture_limit(queues.files)
            tag_writer.update_stale_tags()
            index_writer = IndexWriter(session, progress)
            executors = Executors(
                session, options.device, cluster, detects_new_pictures, scan.report, progress, stack
            )
            _encode_queued_files(queues, scan, appender, tag_writer, index_writer, executors)

        report = scan.finish_scan()
        with log_duration(_logger, "Updating the metadata"):
            if allowed_paths is None:
                upgrade_moved_pictures(db, roots, progress)
            _update_user_metadata(session, report, progress)
        index_writer.update_index()
        _import_user_files(session, options, roots, report)
        if allowed_paths is None:
            measure_old_pictures(db, roots, progress)
        update_stored_columns(pictures)
        upgrade_draft_embeddings(executors, tag_writer, roots)
        tasks = _create_item_tasks(session, analyzers, report)
        if options.objects:
            tasks[:0] = _create_detection_tasks(tag_writer, executors, examines_labelled)
        if tasks:
            from semblant.analysis.runner import AnalysisRunner

            AnalysisRunner(executors, roots).run_tasks(tasks)
        if uses_faces:
            from semblant.faces.run import run_face_pass

            run_face_pass(executors, roots, is_requested=bool(options.faces))
        if paper_system:
            paper_writer.update_index(report)
        if options.text == "all" or (options.text and count_pending_text(db)):
            _read_text(executors, roots, reads_all=options.text == "all")
        if USER_DATABASE.exists_in(library_path):
            from semblant.analysis.custom_concept_writer import apply_pending_concepts

            apply_pending_concepts(ReadSession(library_path, db, models), progress)
    return report


def _get_default_directories(library_path: Path, options: IndexOptions) -> list[Path]:
    """Return the picture directory of `options.labels` for a new library, or else an empty list.

    An empty list selects all known roots.
    """
    if not options.labels or has_database(library_path):
        return []
    from semblant.exchange.datasets import read_dataset

    dataset = read_dataset(
        options.labels, layout=options.layout, column=options.column, encoding=options.encoding
    )
    return [dataset.folder]


def validate_roots(library_path: Path, roots: Sequence[bytes]) -> None:
    """Raise `InputError` if a root is the library, or if a new library has no valid `roots`."""
    if encode_real_path(library_path) in roots:
        raise InputError(f"{library_path} cannot be both the library and a picture directory.")
    # A mistyped path must not create an empty library.
    if not (has_database(library_path) or is_sharded(library_path)):
        if not roots:
            raise InputError("No directory has been indexed. Add one: semblant index FOLDER")
        for root in roots:
            require_directory(root)


def _require_device_support(device: str | None) -> None:
    """Raise an error if `device` is a GPU and PyTorch is not installed."""
    if device not in (None, "cpu"):
        from semblant.vision.pytorch import require_torch_extra

        require_torch_extra()


def _open_job_queues(allowed_paths: Container[bytes] | None, stack: ExitStack) -> _JobQueues:
    """Return empty queues that accept only `allowed_paths`, if given, and close with `stack`."""
    return _JobQueues._make(
        stack.enter_context(closing(JobQueue(allowed_paths))) for _ in _JobQueues._fields
    )


def _create_session(
    library_path: Path, db: sqlite3.Connection, space: Space, models: ModelPair
) -> ReadSession:
    """Delete unused spaces, register `space` and the tagger of `models`, and return a session."""
    delete_unused_spaces(db)
    add_space(db, space)
    add_tagger(db, PictureRepository(db, space), models.detector.name)
    return ReadSession(library_path, db, models)


def _encode_queued_files(
    queues: _JobQueues,
    scan: DirectoryScan,
    appender: EmbeddingAppender,
    tag_writer: TagWriter,
    index_writer: IndexWriter,
    executors: Executors,
) -> None:
    """Encode and store `queues.files`, then the possible companions that have no picture."""
    if not queues.files and not queues.possible_companions:
        return
    from semblant.ingest.companions import pair_companions
    from semblant.ingest.encoding_pass import EncoderPass
    from semblant.ingest.picture_writer import PictureWriter

    db = executors.session.db
    progress = executors.progress
    picture_writer = PictureWriter(executors.session, scan, appender, tag_writer)
    encoder_pass = EncoderPass(picture_writer, index_writer, executors, progress)
    picture_writer.commit_pictures()  # stores the roots, even if the run is interrupted at once
    encoder_pass.encode_jobs(queues.files)
    pair_companions(
        queues.possible_companions,
        queues.unpaired_files,
        scan,
        FileRepository(db),
        db.commit,
        progress,
    )
    encoder_pass.encode_jobs(queues.unpaired_files)


def _update_user_metadata(session: ReadSession, report: Report, progress: OnProgress) -> None:
    """Update the stored labels, catalogue rows, sidecars and keywords after a scan, and commit."""
    report.notes += migrate_label_imports(session.db)
    transfer_annotations(session, report)
    update_file_metadata(session.db, report, progress)
    commit_keywords_and_full_text(session.db)


def _import_user_files(
    session: ReadSession, options: IndexOptions, roots: Sequence[bytes], report: Report
) -> None:
    """Import `options.labels` and `options.metadata` in one transaction, and update `report`."""
    db = session.db
    if options.labels:
        from semblant.ingest.label_import import import_labels

        source_path = decode_path(encode_real_path(options.labels))
        files = _get_import_candidates(db, source_path, roots)
        report.labels = import_labels(
            session, source_path, files, options.layout, options.column, options.encoding
        )
    if options.metadata:
        from semblant.ingest.catalogue_import import import_catalogue

        source_path = decode_path(encode_real_path(options.metadata))
        files = _get_import_candidates(db, source_path, roots)
        report.metadata = import_catalogue(
            session,
            source_path,
            files,
            options.key,
            options.dates,
            options.decimal,
            options.encoding,
        )
    if report.labels or report.metadata:
        commit_keywords_and_full_text(db)


def _get_import_candidates(
    db: sqlite3.Connection, source_path: Path, roots: Sequence[bytes]
) -> dict[Path, ListedFile]:
    """Return the picture files that the import of `source_path` may refer to, by path.

    These are the files below `roots` (all files if it is empty), and those of the pictures that an
    earlier import of `source_path` annotated.
    """
    previous_picture_ids = list_imported_picture_ids(db, source_path) if roots else ()
    return FileRepository(db).get_picture_files(roots, previous_picture_ids)


def _read_text(executors: Executors, roots: Sequence[bytes], *, reads_all: bool) -> None:
    """Run the text pass on the pictures below `roots`. `reads_all` disables its gate."""
    from semblant.analysis.runner import AnalysisRunner
    from semblant.analysis.text_pass import TextTask

    old_session = executors.session
    # A new session sees the pictures and files that this run added.
    session = ReadSession(old_session.library_path, old_session.db, old_session.models)
    task = TextTask(session, reads_all, executors.report, executors.progress)
    AnalysisRunner(executors, roots).run_tasks([task])


def _create_item_tasks(
    session: ReadSession, analyzers: Sequence[ItemAnalyzer], report: Report
) -> "list[AnalysisTask]":
    """Return a task for each of `analyzers`. Without any, the task's module is not imported."""
    if not analyzers:
        return []
    from semblant.analysis.item_task import ItemTask

    return [ItemTask(session, analyzer, report) for analyzer in analyzers]


def _create_detection_tasks(
    tag_writer: TagWriter, executors: Executors, examines_labelled: bool
) -> "list[AnalysisTask]":
    """Return the detector's task, which skips labelled pictures unless `examines_labelled`.

    If every picture has its detections, return no task, so that the decoders are not imported.
    """
    session = executors.session
    draft_slots = list_upgradable_detection_slots(session)
    if not draft_slots and session.predictions.get_tagging_states()["detected"].all():
        return []
    from semblant.analysis.detection_pass import DetectionTask

    # A new session sees the labels that this run imported.
    label_session = ReadSession(
        session.library_path, session.db, session.models, ignore_user_data=examines_labelled
    )
    is_skipped = get_label_file_ids(label_session) > 0
    return [DetectionTask(executors, tag_writer, is_skipped, draft_slots)]
