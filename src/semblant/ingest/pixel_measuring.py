"""Decode indexed pictures again, to measure their sharpness and whether they are monochrome."""

import sqlite3
from collections.abc import Sequence

from semblant.analysis.file_encoding import decode_file
from semblant.common.cores import count_usable_cores
from semblant.datatypes.metadata import UNDECODABLE_SHARPNESS
from semblant.errors import PictureError
from semblant.execution.executor import PreemptibleExecutor, ThreadExecutor
from semblant.execution.threads import (
    PREFETCH_ITEMS_PER_CORE,
    commit_periodically,
    open_thread_pool,
)
from semblant.media.cloud import is_cloud_only
from semblant.media.decode import DecodedPicture
from semblant.media.decoder_pool import DecoderPool
from semblant.media.pixel_statistics import STATISTICS_SAMPLE_SIDE, PixelStatistics, measure_picture
from semblant.progress import OnProgress, Progress
from semblant.storage.rereading import PictureFiles, store_pixel_statistics


def measure_pictures(
    db: sqlite3.Connection, jobs: Sequence[PictureFiles], progress: OnProgress
) -> None:
    """Store the statistics of the pictures of `jobs`.

    A missing or cloud-only file is retried by a later run, and an undecodable one is not.
    """
    thread_count = count_usable_cores()
    with DecoderPool() as decoders, open_thread_pool(thread_count) as threads:
        executor = ThreadExecutor(threads, PREFETCH_ITEMS_PER_CORE * thread_count)
        results = PreemptibleExecutor(executor).map_batches(
            lambda batch: [_measure_files(job, decoders) for job in batch],
            ((job, job) for job in jobs),
        )
        for done_count, (job, result) in enumerate(commit_periodically(results, db.commit), 1):
            if isinstance(result, PictureError):
                store_pixel_statistics(db, job.picture_id, UNDECODABLE_SHARPNESS, None)
            elif result:
                store_pixel_statistics(db, job.picture_id, *result)
            progress(Progress("Measuring sharpness", done_count, len(jobs), "pictures"))


def _measure_files(
    job: PictureFiles, decoders: DecoderPool
) -> PixelStatistics | PictureError | None:
    """Measure the job's first file that is local, unchanged and readable, if there is one."""
    for path, signature in job.online_files:
        if not is_cloud_only(path):
            picture = decode_file(path, signature, STATISTICS_SAMPLE_SIDE, decoders)
            if isinstance(picture, DecodedPicture):
                return measure_picture(picture.image)
            if isinstance(picture, PictureError):
                return picture
    return None
