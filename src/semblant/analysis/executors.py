"""Where one run of `index` executes its models: in its own threads, on a GPU, or on Ray."""

import logging
import platform
import shutil
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from semblant.common.cores import count_usable_cores
from semblant.datatypes.results import Report
from semblant.errors import ModelError
from semblant.execution.executor import Executor, PreemptibleExecutor, ThreadExecutor
from semblant.execution.threads import (
    PREFETCH_ITEMS_PER_CORE,
    READER_THREAD_COUNT,
    open_thread_pool,
)
from semblant.progress import OnProgress, Progress
from semblant.session.read_session import ReadSession
from semblant.vision.detr import DetrDetector
from semblant.vision.siglip import SiglipEncoder

if TYPE_CHECKING:  # these import Pillow, which a run without new work does not need
    from semblant.analysis.batch_analyzer import BatchAnalyzer
    from semblant.analysis.device_analyzer import DeviceAnalyzer
    from semblant.analysis.device_pool import DevicePool
    from semblant.analysis.file_encoding import HashedPath
    from semblant.analysis.stored_pictures import JobMapper
    from semblant.execution.ray_cluster import RayCluster

# Estimates, which decide whether a job is worth the start-up of a GPU that nobody asked for.
ENCODER_CORE_SECONDS = 0.1
DETECTOR_CORE_SECONDS = 0.3
_DEVICE_STARTUP_SECONDS = 20

# A round is what a cluster is given at once, and a batch what one of its tasks gets.
_FILE_ROUND_SIZE = 1 << 18
_ANALYSIS_ROUND_SIZE = 1 << 15  # a job can carry 14 KB of vectors
_VIDEO_ROUND_SIZE = 1 << 12  # a result can carry 100 frames
_VIDEO_BATCH_SIZE = 4
_HASH_BATCH_SIZE = 256
_CPU_BATCH_SIZE = 64
_GPU_BATCH_SIZE = 256

_logger = logging.getLogger(__name__)

Item = TypeVar("Item")
# `Executor.map_batches`, with its function bound.
RequestMapper = Callable[
    [Iterable[tuple[Any, Item | None]]], Generator[tuple[Any, Any], None, None]
]


@dataclass
class Executors:
    """Selects and starts workers. `device` None selects a GPU if the job is large enough."""

    session: ReadSession
    device: str | None
    cluster: "RayCluster | None"
    detects_new_pictures: bool  # the detector would examine every picture that is encoded
    report: Report
    progress: OnProgress
    stack: ExitStack
    _device_pool: "DevicePool | None" = None

    @property
    def has_device_detector(self) -> bool:
        """Whether the detector is the default one, which alone has a PyTorch implementation."""
        return type(self.session.models.detector) is DetrDetector

    @contextmanager
    def open_file_hasher(
        self, get_key_weight: Callable[[Any], float], *, for_videos: bool = False
    ) -> Iterator[RequestMapper[bytes]]:
        """Yield a mapper from paths to hashed files. `get_key_weight` limits a local prefetch.

        Videos are hashed only with `for_videos`.
        """
        from semblant.analysis.file_encoding import (
            hash_files_concurrently,
            hash_videos,
            read_and_hash_files,
        )

        if self.cluster and for_videos:
            executor = self._create_ray_executor(_VIDEO_ROUND_SIZE, _VIDEO_BATCH_SIZE)
            yield partial(executor.map_batches, hash_videos)
            return
        if self.cluster:
            executor = self._create_ray_executor(_FILE_ROUND_SIZE, _HASH_BATCH_SIZE)
            yield partial(executor.map_batches, hash_files_concurrently)
            return
        with open_thread_pool(READER_THREAD_COUNT) as pool:
            executor = ThreadExecutor(pool, 4 * READER_THREAD_COUNT, get_key_weight)
            yield partial(executor.map_batches, hash_videos if for_videos else read_and_hash_files)

    @contextmanager
    def open_file_encoder(
        self, get_key_weight: Callable[[Any], float], *, for_videos: bool = False
    ) -> Iterator[RequestMapper["HashedPath"]]:
        """Yield a mapper from hashed files to their `EncodeResult`, on the cluster or in threads.

        `get_key_weight` gives each request's share of the local prefetch limit. With `for_videos`,
        the cluster gets small batches, and does not use a PyTorch device.
        """
        from semblant.analysis.batch_analyzer import BatchAnalyzer
        from semblant.analysis.file_encoding import encode_files
        from semblant.media.decoder_pool import DecoderPool

        encoder = self.session.models.encoder
        encoder_batch_size = getattr(encoder, "batch", 0)
        if self.cluster and for_videos:
            executor = self._create_ray_executor(
                _VIDEO_ROUND_SIZE, _VIDEO_BATCH_SIZE, use_gpu=encoder_batch_size > 0
            )
            yield partial(
                executor.map_batches, BatchAnalyzer.from_session(self.session).encode_files
            )
            return
        if self.cluster:
            analyzer = self._create_cluster_analyzer()
            use_gpu = self._uses_cluster_gpu or encoder_batch_size > 0
            executor = self._create_ray_executor(_FILE_ROUND_SIZE, use_gpu=use_gpu)
            yield partial(executor.map_batches, analyzer.encode_files)
            return
        core_count = count_usable_cores()
        _logger.info("Executor for encoding: threads on %d cores", core_count)
        prefetch_weight = core_count * PREFETCH_ITEMS_PER_CORE + 2 * encoder_batch_size
        thread_count = core_count + encoder_batch_size
        # A video's thread waits for its frames, so these need a pool of their own. That pool and
        # the decoders exit first, so that no thread waits for them after an interruption.
        with (
            open_thread_pool(thread_count) as file_pool,
            open_thread_pool(thread_count) as frame_pool,
            DecoderPool() as decoders,
        ):
            executor = PreemptibleExecutor(
                ThreadExecutor(file_pool, prefetch_weight, get_key_weight)
            )
            encode_batch = partial(encode_files, encoder, decoders, frame_pool.map)
            yield partial(executor.map_batches, encode_batch)

    @contextmanager
    def open_analysis_executor(self) -> Iterator[Executor]:
        """Yield the executor for analyzers that run on a CPU."""
        if self.cluster:
            yield self._create_ray_executor(_ANALYSIS_ROUND_SIZE)
            return
        with open_thread_pool(core_count := count_usable_cores()) as pool:
            _logger.info("Executor for analysis: threads on %d cores", core_count)
            yield PreemptibleExecutor(ThreadExecutor(pool, core_count * PREFETCH_ITEMS_PER_CORE))

    def start_device_detector(self, picture_count: int) -> "JobMapper | None":
        """Return a mapper that decodes and detects on a PyTorch device, or None to use the CPU."""
        from semblant.analysis.stored_pictures import map_jobs

        if not self.has_device_detector:
            return None
        if self.cluster and self.device not in (None, "cpu"):
            executor = self._create_ray_executor(
                _ANALYSIS_ROUND_SIZE, use_gpu=self._uses_cluster_gpu
            )
            return partial(map_jobs, executor, self._create_cluster_device_analyzer().detect_files)
        if pool := self.get_device_pool(picture_count, DETECTOR_CORE_SECONDS):
            self._download_detector()
            return pool.detect_jobs
        return None

    @property
    def _uses_cluster_gpu(self) -> bool:
        return self.device not in (None, "cpu", "torch-cpu")

    def _create_ray_executor(
        self, round_size: int, max_batch_size: int = _CPU_BATCH_SIZE, *, use_gpu: bool = False
    ) -> Executor:
        """Return an executor on the cluster. With `use_gpu`, `max_batch_size` is not used."""
        from semblant.execution.ray_cluster import RayExecutor

        assert self.cluster
        batch_size = _GPU_BATCH_SIZE if use_gpu else max_batch_size
        _logger.info(
            "Executor: Ray on %s, batch size %d", "GPUs" if use_gpu else "CPUs", batch_size
        )
        return RayExecutor(self.cluster, round_size, batch_size, use_gpu)

    def _create_cluster_analyzer(self) -> "BatchAnalyzer":
        """Return a `DeviceAnalyzer` if a PyTorch device was requested, or else a CPU analyzer."""
        from semblant.analysis.batch_analyzer import BatchAnalyzer

        if self.device in (None, "cpu"):
            return BatchAnalyzer.from_session(self.session)
        return self._create_cluster_device_analyzer()

    def _create_cluster_device_analyzer(self) -> "DeviceAnalyzer":
        # Ray shows a worker only the GPU that it has been given.
        return self._create_device_analyzer(str(self.device).partition(":")[0])

    def get_device_pool(self, file_count: int, core_seconds_per_file: float) -> "DevicePool | None":
        """Return the device's worker pool, sized for `file_count`, or None to use the CPU or Ray.

        The first call starts it. If no device was requested, a GPU is tried only when the job would
        take the CPU longer than its start-up. If that fails, the report gets a note, and later
        calls return None.
        """
        if self.cluster or self.device == "cpu" or not file_count:
            return None
        if self._device_pool:
            self._device_pool.start_workers(file_count)
        elif self.device:
            self._device_pool = self._start_pool(self.device, file_count, verifies=False)
        else:
            cpu_seconds = file_count * core_seconds_per_file / count_usable_cores()
            if cpu_seconds > _DEVICE_STARTUP_SECONDS and (device := find_gpu()):
                try:
                    self._device_pool = self._start_pool(device, file_count, verifies=True)
                except ModelError as error:
                    self.device = "cpu"
                    self.report.notes.append(f"The GPU was not used: {error}")
        return self._device_pool

    def _start_pool(self, device: str, file_count: int, *, verifies: bool) -> "DevicePool":
        """Download the models, start workers on `device`, and record the device in the report.

        `stack` closes the pool. With `verifies`, raise ModelError unless the device agrees with the
        CPU.
        """
        from semblant.analysis.device_pool import DevicePool

        analyzer = self._create_device_analyzer(device)
        self._download_models()
        self.progress(Progress(f"Starting {device}", 0, None, "steps"))
        with ExitStack() as stack:
            pool = stack.enter_context(closing(DevicePool(analyzer, self.session.library_path)))
            pool.start_workers(file_count)
            if verifies:
                pool.verify_device()
            self.stack.enter_context(stack.pop_all())
        self.report.device = pool.label
        _logger.info("Executor: PyTorch processes on %s", pool.label)
        return pool

    def _create_device_analyzer(self, device: str) -> "DeviceAnalyzer":
        """Return an analyzer for `device`. It also detects if `detects_new_pictures` and it can."""
        from semblant.analysis.device_analyzer import DeviceAnalyzer

        analyzer = DeviceAnalyzer.from_session(self.session)
        analyzer.device_name = device
        analyzer.detects_objects = self.detects_new_pictures and self.has_device_detector
        return analyzer

    def _download_models(self) -> None:
        """Fetch the files that the workers will load, because they cannot report progress."""
        encoder = self.session.models.encoder
        encoder.prepare(self.progress)
        if isinstance(encoder, SiglipEncoder):
            encoder.cache.fetch_published_files(self.progress)
        if self.detects_new_pictures:
            self._download_detector()

    def _download_detector(self) -> None:
        """Fetch the default detector's files unless cached. Do nothing for another detector."""
        detector = self.session.models.detector
        if isinstance(detector, DetrDetector):
            detector.cache.fetch_published_files(self.progress)


def find_gpu() -> str | None:
    """Return "cuda" or "mps" if the machine appears to have that GPU, without importing PyTorch.

    Return None if it has neither, or if the PyTorch extra is not installed.
    """
    from semblant.vision.pytorch import has_torch_extra

    if not has_torch_extra():
        return None
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return "mps"
    return "cuda" if shutil.which("nvidia-smi") else None
