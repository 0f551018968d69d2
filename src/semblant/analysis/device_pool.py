"""Worker processes that share one GPU.

Each takes a batch from the files to the stored layout. While one reads, hashes or packs, the
others keep the device busy. PyTorch stays out of the parent, which loads FAISS: on macOS each
brings its own OpenMP runtime, and two of those can crash a process.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from semblant.analysis.device_analyzer import DeviceAnalyzer
from semblant.analysis.file_encoding import FileOutcome
from semblant.analysis.job_queue import FileJob
from semblant.analysis.stored_pictures import AnalysisJob, AnalysisOutcome
from semblant.common.child_process import ChildProcess
from semblant.common.cores import count_usable_cores
from semblant.errors import ModelError
from semblant.execution.threads import open_thread_pool, prefetch_items

Item = TypeVar("Item")

_MAX_PROCESS_COUNT = 6
_CORES_PER_PROCESS = 2
_DEVICE_BYTES_PER_PROCESS = 4 << 30
_GPU_BATCH_SIZE = 256
_CPU_BATCH_SIZE = 8
_MAX_BATCH_BYTES = 256 << 20  # of files, which a worker holds in memory
_QUEUED_BATCHES_PER_PROCESS = 4  # so that a commit does not stall the workers


class _WorkerExitError(ModelError):
    """A worker process crashed, or exceeded its timeout."""


class DevicePool:
    """Runs `analyzer` in child processes. `library` is the directory whose content they skip."""

    def __init__(self, analyzer: DeviceAnalyzer, library: Path) -> None:
        self.label = analyzer.device_name
        self._analyzer = analyzer
        self._library = library
        self._batch_size = _CPU_BATCH_SIZE if self.label == "torch-cpu" else _GPU_BATCH_SIZE
        self._process_count = 0
        core_limit = max(1, count_usable_cores() // _CORES_PER_PROCESS)
        self._max_process_count = min(_MAX_PROCESS_COUNT, core_limit)
        self._processes: set[ChildProcess] = set()
        self._idle_processes = SimpleQueue[ChildProcess]()
        self._is_closed = False

    def start_workers(self, file_count: int) -> None:
        """Add processes until there are as many as `file_count`, cores and device memory allow."""
        batch_count = -(-file_count // self._batch_size)
        new_count = min(batch_count, self._max_process_count) - self._process_count
        if new_count <= 0:
            return
        processes = [self._start_process() for _ in range(new_count)]
        with open_thread_pool(new_count) as threads:  # each takes seconds to import PyTorch
            descriptions = list(threads.map(self._initialize_process, processes))
        self.label, memory_bytes = descriptions[0]
        # Unified memory is also the system's, so it gets a single process.
        memory_limit = max(1, (memory_bytes or 0) // _DEVICE_BYTES_PER_PROCESS)
        self._max_process_count = min(self._max_process_count, memory_limit)
        while self._process_count + len(processes) > self._max_process_count:
            self._stop_process(processes.pop())
        self._process_count += len(processes)
        for process in processes:
            self._call_worker(process, "configure_analyzer", self._process_count, True)
            self._idle_processes.put(process)

    def verify_device(self) -> None:
        """Raise ModelError unless the device computes what the CPU does."""
        process = self._idle_processes.get()
        self._call_worker(process, "verify_device")
        self._idle_processes.put(process)

    def encode_jobs(
        self, jobs: Iterable[FileJob]
    ) -> Generator[list[tuple[FileJob, FileOutcome]], None, None]:
        """Hash and encode the files of `jobs`, and yield their outcomes in batches, in order."""
        batches = self._split_batches((job, job.size) for job in jobs)
        requests = ((batch, [job.path for job in batch]) for batch in batches)
        for batch, outcomes in self._map_requests("encode_paths", requests):
            yield list(zip(batch, outcomes, strict=True))

    def detect_jobs(self, jobs: Iterable[AnalysisJob]) -> Generator[AnalysisOutcome, None, None]:
        """Run the detector on stored pictures, and yield their outcomes in order."""
        batches = self._split_batches((job, job.files[0].signature[0]) for job in jobs)
        for _, outcomes in self._map_requests("detect_files", ((None, batch) for batch in batches)):
            yield from outcomes

    def close(self) -> None:
        self._is_closed = True
        for process in list(self._processes):
            self._stop_process(process)

    def _split_batches(self, sized_items: Iterable[tuple[Item, int]]) -> Iterator[list[Item]]:
        """Group (item, file size) pairs into batches of a bounded count and total size."""
        batch: list[Item] = []
        batch_bytes = 0
        for item, file_bytes in sized_items:
            batch.append(item)
            batch_bytes += file_bytes
            if len(batch) == self._batch_size or batch_bytes >= _MAX_BATCH_BYTES:
                yield batch
                batch, batch_bytes = [], 0
        if batch:
            yield batch

    def _map_requests(
        self, method_name: str, requests: Iterable[tuple[Item, Sequence[object]]]
    ) -> Iterator[tuple[Item, Any]]:
        """For each (key, batch), yield the key and a worker's result for the batch, in order."""
        with open_thread_pool(self._process_count) as threads:
            futures = (
                (key, threads.submit(self._run_batch, method_name, batch))
                for key, batch in requests
            )
            try:
                for key, future in prefetch_items(
                    futures, self._process_count * _QUEUED_BATCHES_PER_PROCESS
                ):
                    yield key, future.result()
            except BaseException:
                self.close()  # the threads wait for the processes
                raise

    def _run_batch(self, method_name: str, batch: Sequence[object]) -> Any:
        """Return an idle worker's result for `batch`.

        If the worker exits, a new one retries the batch, with each file in an isolated decoder.
        """
        process = self._idle_processes.get()
        try:
            with suppress(_WorkerExitError):
                return self._call_worker(process, method_name, batch, file_count=len(batch))
            self._stop_process(process)
            process = self._start_process()
            self._initialize_process(process)
            self._call_worker(process, "configure_analyzer", self._process_count, False)
            return self._call_worker(process, method_name, batch, file_count=len(batch))
        finally:
            self._idle_processes.put(process)

    def _start_process(self) -> ChildProcess:
        if self._is_closed:
            raise ModelError("the device's worker processes have been stopped")
        process = ChildProcess("semblant.analysis.device_worker")
        self._processes.add(process)
        return process

    def _initialize_process(self, process: ChildProcess) -> Any:
        """Send the analyzer, and return the device's description."""
        process.send_request((self._analyzer, self._library))
        return self._call_worker(process, "describe_device")

    def _stop_process(self, process: ChildProcess) -> None:
        """Kill `process`, wait for it, and remove it from the pool."""
        self._processes.discard(process)
        process.kill_and_wait()

    def _call_worker(
        self, process: ChildProcess, method_name: str, *arguments: object, file_count: int = 0
    ) -> Any:
        """Call a method of `device_worker._Worker` in `process`, and return its result.

        `file_count` extends its timeout. Raise the worker's error, or `_WorkerExitError` if it
        exits.
        """
        response = process.send_request((method_name, arguments, file_count))
        if response is None:
            raise _WorkerExitError(
                f"the worker process of device {self._analyzer.device_name} exited with status "
                f"{process.wait_for_exit()}. To index on the CPU, use the device cpu."
            )
        if isinstance(response, Exception):
            raise response
        return response[0]
