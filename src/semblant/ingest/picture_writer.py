"""Store the outcomes of the encoder's pass, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from semblant.analysis.file_encoding import (
    DeferredVideoError,
    EncodedPicture,
    FileOutcome,
    HashedFile,
    create_changed_file_error,
)
from semblant.analysis.job_queue import FileJob
from semblant.analysis.tag_writer import TagWriter
from semblant.errors import NotAPictureError, PictureError
from semblant.ingest.assigned_files import AssignedFiles
from semblant.ingest.local_times import localize_embedded_date
from semblant.ingest.scan import DirectoryScan
from semblant.session.read_session import ReadSession
from semblant.storage.detections import find_examined_pictures, insert_detections
from semblant.storage.drafts import DraftKind, add_drafts
from semblant.storage.frames import add_frames, create_frame_digest
from semblant.storage.pictures import PictureRecord, PictureRepository
from semblant.storage.region_layouts import insert_region_layouts
from semblant.vector_store.embeddings import EmbeddingAppender


@dataclass(frozen=True)
class PictureWriter:
    """Write encoded pictures to the database and vector files, and record their files in `scan`."""

    session: ReadSession
    scan: DirectoryScan
    appender: EmbeddingAppender
    tag_writer: TagWriter

    def write_batch(self, batch: Sequence[tuple[FileJob, FileOutcome]]) -> None:
        """Store the new pictures in `batch`, and record and count each job's file; do not commit.

        A result for content that is already stored is discarded.
        """
        reserved_ids: dict[bytes, int] = {}
        if self.scan.assigned_files:
            batch, reserved_ids = _apply_reservations(
                batch, self.scan.assigned_files, self.session.pictures
            )
        results_by_digest = {
            file.digest: result
            for _, (file, result) in batch
            if isinstance(file, HashedFile)
            and isinstance(file.digest, bytes)
            and isinstance(result, EncodedPicture)
        }
        new_pictures = {
            digest: result
            for digest, result in results_by_digest.items()
            if not self.session.pictures.find_id_and_slot(digest)
        }
        new_ids = self._insert_pictures(new_pictures, reserved_ids) if new_pictures else {}
        for digest, result in new_pictures.items():
            if result.time is not None:
                frames = _expand_frames({digest: result})
                times = {new_ids[key]: frame.time for key, frame in frames.items()}
                add_frames(self.session.db, new_ids[digest], times)
        for job, outcome in batch:
            self._record_file(job, outcome, new_ids)

    def commit_pictures(self) -> None:
        """Commit the pictures with their tags. The vectors reach the disk first."""
        self.appender.sync_files()
        self.tag_writer.tag_new_slots(self.session.pictures.slot_count)
        self.session.db.commit()

    def _insert_pictures(
        self, new_pictures: dict[bytes, EncodedPicture], reserved_ids: dict[bytes, int]
    ) -> dict[bytes, int]:
        """Store `new_pictures` with their frames, vectors, detections and tags.

        Return the ids of the pictures and the frames, by digest.
        """
        results_by_digest = _expand_frames(new_pictures)
        requested_ids = {
            frame_digest: frame_id
            for digest in reserved_ids.keys() & new_pictures.keys()
            for frame_id, frame_digest in enumerate(
                _expand_frames({digest: new_pictures[digest]}), reserved_ids[digest]
            )
        }
        db = self.session.db
        pictures = self.session.pictures
        results_by_slot = dict(enumerate(results_by_digest.values(), pictures.slot_count))
        self.appender.append_records([result.vectors for result in results_by_slot.values()])
        records = [
            PictureRecord(
                digest,
                result.width,
                result.height,
                localize_embedded_date(result.metadata),
                result.sketch,
                result.vectors.checksum,
                requested_ids.get(digest),
            )
            for digest, result in results_by_digest.items()
        ]
        picture_ids = pictures.add_pictures(records)
        draft_ids = [
            picture_id
            for picture_id, result in zip(picture_ids, results_by_slot.values(), strict=True)
            if result.is_draft
        ]
        add_drafts(db, DraftKind.EMBEDDINGS, draft_ids)
        layouts = {slot: result.layout for slot, result in results_by_slot.items() if result.layout}
        insert_region_layouts(db, pictures.space_id, layouts)
        detector_id = self.session.predictions.detector_id
        examined_ids = find_examined_pictures(db, detector_id, picture_ids)
        detections = {}
        tags = {}
        for picture_id, (slot, result) in zip(picture_ids, results_by_slot.items(), strict=True):
            # Stored detections take precedence, so the tag writer computes the tags from those.
            if result.tags and picture_id not in examined_ids:
                tags[slot] = result.tags
                if result.detections:
                    detections[picture_id] = result.detections
        insert_detections(db, detector_id, detections)
        self.scan.report.examined += len(detections)
        self.tag_writer.add_computed_tags(tags)
        return dict(zip(results_by_digest, picture_ids, strict=True))

    def _record_file(self, job: FileJob, outcome: FileOutcome, new_ids: dict[bytes, int]) -> None:
        """Record the job's file as a picture or a non-picture, or postpone it after a read error.

        `new_ids` has the ids of the pictures that this batch inserted, by digest.
        """
        file, result = outcome
        if isinstance(file, OSError):
            self.scan.postpone_job(job, file)
        elif isinstance(result, OSError):
            self.scan.postpone_job(job, result)
        elif isinstance(file.digest, DeferredVideoError):
            return
        elif isinstance(file.digest, PictureError):
            self._record_non_picture(job, file, file.digest)
        elif isinstance(result, PictureError):
            self._record_non_picture(job, file, result)
        elif file.digest in new_ids:
            self._record_picture(job, file, new_ids[file.digest], is_encoded=result is not None)
        elif id_and_slot := self.session.pictures.find_id_and_slot(file.digest):
            self._record_picture(job, file, id_and_slot[0], is_encoded=result is not None)
        else:
            assert file.is_video, "a picture without a result has content that is stored"
            self.scan.pass_over_video(job, file.signature)

    def _record_non_picture(self, job: FileJob, file: HashedFile, error: PictureError) -> None:
        """Record a file without a picture: as skipped, or as passed over for a NotAPictureError."""
        error_message = None if isinstance(error, NotAPictureError) else str(error)
        self.scan.record_file(
            (job.directory_id, job.name),
            file.signature,
            job.previous_picture_id,
            None,
            error_message,
        )
        self.scan.count_non_picture(job.path, error_message)

    def _record_picture(
        self, job: FileJob, file: HashedFile, picture_id: int, *, is_encoded: bool
    ) -> None:
        """Record that the job's file contains `picture_id`, and count the change in the report.

        `is_encoded` means that its content was encoded in this run, so it is not counted as
        unchanged.
        """
        report = self.scan.report
        if job.previous_picture_id == picture_id and not is_encoded:
            report.unchanged += 1
        elif job.previous_picture_id is not None:
            report.updated += 1
        elif self.scan.claim_move(picture_id):
            report.moved += 1
        else:
            report.added += 1
        self.scan.record_file(
            (job.directory_id, job.name), file.signature, job.previous_picture_id, picture_id
        )


def _apply_reservations(
    batch: Sequence[tuple[FileJob, FileOutcome]],
    assigned_files: AssignedFiles,
    pictures: PictureRepository,
) -> tuple[list[tuple[FileJob, FileOutcome]], dict[bytes, int]]:
    """Return `batch` for a shard, and the reserved picture ids by digest.

    A file whose content is neither reserved for it nor among `pictures` gets a read error, because
    that content may belong to another shard.
    """
    checked_batch = []
    reserved_ids: dict[bytes, int] = {}
    for job, outcome in batch:
        if isinstance(outcome.file, HashedFile) and isinstance(outcome.file.digest, bytes):
            reserved = assigned_files.pictures_by_path.get(job.path)
            if reserved and reserved.digest == outcome.file.digest:
                reserved_ids.setdefault(reserved.digest, reserved.picture_id)
            elif not pictures.find_id_and_slot(outcome.file.digest):
                outcome = FileOutcome(create_changed_file_error(), None)
        checked_batch.append((job, outcome))
    return checked_batch, reserved_ids


def _expand_frames(results_by_digest: dict[bytes, EncodedPicture]) -> dict[bytes, EncodedPicture]:
    """Return `results_by_digest` with each video followed by its later frames, by their digests."""
    expanded_results = {}
    for digest, result in results_by_digest.items():
        expanded_results[digest] = result
        for frame in result.later_frames:
            expanded_results[create_frame_digest(digest, frame.time or 0)] = frame
    return expanded_results
