"""Measure the CPU time of the single writer, without the models and the tagging."""

import hashlib
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.harness import Setup
from benchmarks.synthetic import MODELS
from semblant.analysis.batch_analyzer import BatchAnalyzer
from semblant.analysis.file_encoding import (
    EncodedPicture,
    FileOutcome,
    HashedFile,
    read_and_hash_file,
)
from semblant.analysis.job_queue import FileJob, JobQueue
from semblant.analysis.tag_writer import TagWriter
from semblant.common.batching import iterate_batches
from semblant.execution.threads import commit_periodically
from semblant.ingest.picture_writer import PictureWriter
from semblant.ingest.scan import DirectoryScan
from semblant.ontology.library_taxonomy import UserConcepts
from semblant.progress import ignore_progress
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_writer
from semblant.storage.files import FileRepository
from semblant.storage.pictures import PictureRepository, add_space
from semblant.storage.predictions import add_tagger
from semblant.vector_store.embeddings import open_embedding_appender

_SOURCE_COUNT = 256
_PICTURE_COUNT = 50_000
_BATCH_SIZE = 256


def run_suite(setup: Setup) -> None:
    """Write the results of real photographs repeatedly, each time under a new digest."""
    paths = sorted((setup.data / "coco/images").iterdir())[:_SOURCE_COUNT]
    files = [(bytes(path), read_and_hash_file(bytes(path))) for path in paths]
    results = BatchAnalyzer(MODELS, [], UserConcepts()).encode_files(files)
    print(f"\nThe writer, for each of {_PICTURE_COUNT:,} pictures")
    for _ in range(setup.round_count):
        with tempfile.TemporaryDirectory(dir=setup.scratch) as library_path:
            cpu_start, wall_start = time.process_time(), time.perf_counter()
            write_pictures(Path(library_path), results)
            cpu_ms = (time.process_time() - cpu_start) / _PICTURE_COUNT * 1000
            wall_ms = (time.perf_counter() - wall_start) / _PICTURE_COUNT * 1000
        print(f"  {cpu_ms:.3f} ms of CPU, {wall_ms:.3f} ms in all")


def write_pictures(library_path: Path, results: list[EncodedPicture]) -> None:
    """Write `_PICTURE_COUNT` pictures to a new library, cycling through `results`."""
    with open_writer(library_path) as db, closing(JobQueue()) as job_queue:
        add_space(db, MODELS.encoder.space)
        add_tagger(db, PictureRepository(db, MODELS.encoder.space), MODELS.detector.name)
        session = ReadSession(library_path, db, MODELS)
        files = FileRepository(db)
        directory_id = files.add_directory(b"/photos")
        scan = DirectoryScan(
            files,
            session.pictures.space_id,
            os.fsencode(library_path),
            job_queue,
            job_queue,
            ignore_progress,
        )

        def create_outcome(index: int) -> tuple[FileJob, FileOutcome]:
            name = b"IMG_%07d.jpg" % index
            job = FileJob(directory_id, name, b"/photos/" + name, None, 1, 1)
            file = HashedFile((1, 1, 1), hashlib.sha256(name).digest(), [])
            return job, FileOutcome(file, results[index % len(results)])

        with open_embedding_appender(library_path, session.pictures) as appender:
            writer = PictureWriter(session, scan, appender, TagWriter(session, ignore_progress))
            batches = iterate_batches(map(create_outcome, range(_PICTURE_COUNT)), _BATCH_SIZE)
            for batch in commit_periodically(batches, writer.commit_pictures):
                writer.write_batch(batch)
