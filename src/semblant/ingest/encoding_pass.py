"""Run the encoder over the queued files.

One stage hashes the files, and the next decodes and encodes new content, in threads or on a
cluster. On a GPU, worker processes do both. Only the calling thread writes. Each stage runs a
bounded distance ahead of the next. Videos follow the pictures, and never go to a GPU's workers.
"""

import logging
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from semblant.analysis.executors import DETECTOR_CORE_SECONDS, ENCODER_CORE_SECONDS, Executors
from semblant.analysis.file_encoding import (
    DeferredVideoError,
    EncodeResult,
    FileOutcome,
    HashedFile,
    HashedPath,
    encode_file,
)
from semblant.analysis.index_writer import IndexWriter
from semblant.analysis.job_queue import FileJob, JobQueue
from semblant.common.batching import iterate_batches
from semblant.errors import PictureError
from semblant.execution.threads import commit_periodically
from semblant.ingest.picture_writer import PictureWriter
from semblant.media.decoder_pool import DecoderPool
from semblant.progress import OnProgress, Progress, log_duration
from semblant.storage.frames import get_video_file_sizes
from semblant.vision.encoder import Encoder

# A large file counts as several items in the prefetch queues.
_BYTES_PER_WEIGHT_UNIT = 2 << 20
_MAX_PREFETCH_WEIGHT = 8

_CLUSTER_WRITE_BATCH_SIZE = 32

_logger = logging.getLogger(__name__)

OutcomeBatches = Generator[list[tuple[FileJob, FileOutcome]], None, None]


class _EncodeRequest(NamedTuple):
    job: FileJob
    file: HashedFile | OSError
    # Receives the result of the first file with this content. Copies share the list.
    results: list[EncodeResult]


def _get_prefetch_weight(job: FileJob) -> float:
    """Return how many items the file of `job` counts as in a prefetch queue."""
    return max(1, min(job.size / _BYTES_PER_WEIGHT_UNIT, _MAX_PREFETCH_WEIGHT))


@dataclass
class EncoderPass:
    """Encode queued files where `executors` selects, and store the outcomes through `writer`."""

    writer: PictureWriter
    index_writer: IndexWriter
    executors: Executors
    progress: OnProgress

    @property
    def encoder(self) -> Encoder:
        return self.writer.session.models.encoder

    @property
    def includes_videos(self) -> bool:
        """Whether new videos are encoded. Those that are already encoded are always recorded."""
        return self.writer.scan.includes_videos

    def encode_jobs(self, job_queue: JobQueue) -> None:
        """Encode and store each file of `job_queue`, committing periodically."""
        with closing(JobQueue()) as video_queue:
            self._encode_pictures(job_queue, video_queue)
            if video_queue:
                batches = self._encode_files(video_queue, for_videos=True)
                self._write_batches(batches, "Indexing videos", len(video_queue))

    def _encode_pictures(self, job_queue: JobQueue, video_queue: JobQueue) -> None:
        """Encode and store the files of `job_queue`, but move its videos to `video_queue`."""
        core_seconds = ENCODER_CORE_SECONDS
        if self.executors.detects_new_pictures:
            core_seconds += DETECTOR_CORE_SECONDS
        device_pool = self.executors.get_device_pool(len(job_queue), core_seconds)
        batches = (
            device_pool.encode_jobs(job_queue) if device_pool else self._encode_files(job_queue)
        )
        stage = f"Indexing on {device_pool.label}" if device_pool else "Indexing"
        batches = self._defer_videos(batches, video_queue)
        # Each refit of the vector index would stall a GPU, so it waits for the end of the pass.
        self._write_batches(batches, stage, len(job_queue), updates_index=not device_pool)

    def _defer_videos(self, batches: OutcomeBatches, video_queue: JobQueue) -> OutcomeBatches:
        """Yield `batches`, and add to `video_queue` the jobs of the videos that must be hashed.

        Without `includes_videos`, only a file of an indexed video's size is, since it may have been
        moved or touched. The others are passed over.
        """
        db = self.writer.session.db
        known_sizes = set() if self.includes_videos else get_video_file_sizes(db)
        with closing(batches):
            for batch in batches:
                for job, (file, _) in batch:
                    if isinstance(file, OSError) or not isinstance(file.digest, DeferredVideoError):
                        continue
                    if self.includes_videos or job.size in known_sizes:
                        video_queue.add_job(job)
                    else:
                        self.writer.scan.pass_over_video(job, file.signature)
                yield batch

    def _write_batches(
        self, batches: OutcomeBatches, stage: str, file_count: int, *, updates_index: bool = True
    ) -> None:
        """Store `batches`, which have `file_count` files, and report the progress of `stage`."""

        def commit_progress() -> None:
            """Commit the pictures written so far and, with `updates_index`, index their vectors."""
            self.writer.commit_pictures()
            if updates_index:
                self.index_writer.update_index()

        done_count = 0
        with log_duration(_logger, stage) as counts, DecoderPool() as decoders, closing(batches):
            counts["files"] = file_count
            for batch in commit_periodically(batches, commit_progress):
                self.writer.write_batch(list(self._retry_read_errors(batch, decoders)))
                done_count += len(batch)
                self.progress(Progress(stage, done_count, file_count, "files"))

    def _retry_read_errors(
        self, batch: list[tuple[FileJob, FileOutcome]], decoders: DecoderPool
    ) -> Iterator[tuple[FileJob, FileOutcome]]:
        """Yield `batch`, encoding again each hashed file whose result is an `OSError`.

        Copies share one result, so a file may carry the read error of another.
        """
        for job, (file, result) in batch:
            if isinstance(result, OSError) and isinstance(file, HashedFile):
                result = encode_file(job.path, file, self.encoder, decoders)
            yield job, FileOutcome(file, result)

    def _encode_files(self, job_queue: JobQueue, *, for_videos: bool = False) -> OutcomeBatches:
        """Hash each job's file, encode the new content, and yield the outcomes in batches."""
        results_by_digest: dict[object, list[EncodeResult]] = {}
        write_batch_size = _CLUSTER_WRITE_BATCH_SIZE if self.executors.cluster else 1
        with (
            self.executors.open_file_hasher(
                _get_prefetch_weight, for_videos=for_videos
            ) as hash_files,
            self.executors.open_file_encoder(
                lambda request: _get_prefetch_weight(request.job), for_videos=for_videos
            ) as encode_files,
            closing(hash_files((job, job.path) for job in job_queue)) as hashed_files,
        ):
            requests = self._iterate_requests(hashed_files, len(job_queue), results_by_digest)
            with closing(encode_files(requests)) as responses:
                for responses_batch in iterate_batches(responses, write_batch_size):
                    batch = []
                    for (job, file, results), result in responses_batch:
                        if result is not None:
                            results.append(result)
                        batch.append((job, FileOutcome(file, results[0] if results else None)))
                    yield batch
                    for _, (file, _) in batch:  # the library now knows their content
                        if isinstance(file, HashedFile):
                            results_by_digest.pop(file.digest, None)

    def _iterate_requests(
        self,
        hashed_files: Iterable[tuple[FileJob, HashedFile | OSError]],
        file_count: int,
        results_by_digest: dict[object, list[EncodeResult]],
    ) -> Iterator[tuple[_EncodeRequest, HashedPath | None]]:
        """Yield (request, file to encode) for each file; the latter only for new content.

        It is None if the file is unreadable, is not a picture, or has content that is stored or
        being encoded. `results_by_digest` tracks the content being encoded, and is updated in
        place. The encoder is prepared at the first new content.
        """
        is_encoder_prepared = False
        for done_count, (job, file) in enumerate(hashed_files, 1):
            if self.executors.cluster:  # which hashes a whole round before it encodes any file
                self.progress(Progress("Hashing", done_count, file_count, "files"))
            if (
                isinstance(file, OSError)
                or isinstance(file.digest, PictureError)
                or (file.is_video and not self.includes_videos)
            ):
                yield _EncodeRequest(job, file, []), None
            elif file.digest in results_by_digest or self._is_encoded(file.digest):
                file.buffered_content.clear()
                yield _EncodeRequest(job, file, results_by_digest.get(file.digest, [])), None
            else:
                if not is_encoder_prepared:
                    self.encoder.prepare(self.progress)
                    is_encoder_prepared = True
                results = results_by_digest.setdefault(file.digest, [])
                yield _EncodeRequest(job, file, results), (job.path, file)

    def _is_encoded(self, digest: bytes) -> bool:
        return self.writer.session.pictures.find_id_and_slot(digest) is not None
