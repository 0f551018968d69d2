"""Run analyzers on their pending pictures, and store the results."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from semblant.analysis.executors import Executors
from semblant.analysis.stored_pictures import AnalysisJob, AnalyzerGroup, JobMapper, map_jobs
from semblant.common.arrays import Ids, Mask
from semblant.common.batching import iterate_batches
from semblant.datatypes.file_results import SkippedFile
from semblant.errors import PictureError
from semblant.execution.threads import commit_periodically
from semblant.media.cloud import is_cloud_only
from semblant.media.decoder_pool import DecoderPool
from semblant.media.decoder_version import get_decoder_version
from semblant.media.walk import describe_os_error
from semblant.plugins import OBJECT_ANALYZER_NAME, Analyzer
from semblant.progress import Progress, log_duration
from semblant.session.read_session import ReadSession
from semblant.storage.detections import OnlineFile, iterate_online_files
from semblant.storage.files import FileRepository, decode_path

_READ_BATCH_SIZE = 256

_logger = logging.getLogger(__name__)

_FilesBySlot = dict[int, list[OnlineFile]]


class AnalysisTask(Protocol):
    """Connect an analyzer to the storage of its results. Only the writer's thread calls it."""

    analyzer: Analyzer[Any]
    stage: str  # for `Progress`
    skip_reason: str  # precedes the cause in `SkippedFile.reason`

    def find_pending_slots(self) -> Mask:
        """Return the slots that lack a current result, and have all that it depends on."""

    def sort_slots(self, slots: list[int]) -> list[int]:
        """Return the pending `slots`, which are newest first, in the order of their analysis."""
        return slots

    def load_dependencies(self, slots: Sequence[int]) -> Sequence[Mapping[str, Any]]:
        """Return `AnalysisInput.dependencies` for each of `slots`."""

    def write_result(self, file: OnlineFile, result: Any) -> None:
        """Store the analyzer's `result` for the picture in `file`."""

    def flush_results(self) -> None:
        """Complete any writes that were deferred. It is called before each commit."""
        return


_PendingSlots = dict[AnalysisTask, Mask]


@dataclass(frozen=True)
class AnalysisRunner:
    """Analyze the pictures below `root_directories` (all if empty), where `executors` selects."""

    executors: Executors
    root_directories: Sequence[bytes]

    @property
    def _session(self) -> ReadSession:
        return self.executors.session

    def run_tasks(self, tasks: Sequence[AnalysisTask]) -> None:
        """Run each task after those that it depends on, and independent ones together."""
        while tasks:
            names = {task.analyzer.name for task in tasks}
            ready_tasks = [task for task in tasks if names.isdisjoint(task.analyzer.depends_on)]
            self._run_independent_tasks(ready_tasks)
            tasks = [task for task in tasks if task not in ready_tasks]

    def _run_independent_tasks(self, tasks: Sequence[AnalysisTask]) -> None:
        """Run `tasks`, which must not depend on each other, on their pending pictures.

        The detector gets a separate pass over the stills if it runs on a device. All others share
        one decode on the CPU.
        """
        masks = {task: task.find_pending_slots() for task in tasks}
        self._commit_results(tasks)
        slots = np.flatnonzero(np.any(list(masks.values()), axis=0))
        files_by_slot = list_online_files_by_slot(self._session, slots, self.root_directories)
        online_slots = np.fromiter(files_by_slot, np.int64)
        video_mask = self._session.frames.video_mask
        cpu_masks = {}
        for task, mask in masks.items():
            still_mask = mask & ~video_mask
            still_count = int(np.count_nonzero(still_mask[online_slots]))
            can_use_device = task.analyzer.name == OBJECT_ANALYZER_NAME and still_count
            if can_use_device and (device := self.executors.start_device_detector(still_count)):
                self._run_pass({task: still_mask}, files_by_slot, device)
                mask = mask & video_mask
            if mask[online_slots].any():
                cpu_masks[task] = mask
        if not cpu_masks:
            return
        # The decoders exit first, so that no thread waits for one after an interruption.
        with self.executors.open_analysis_executor() as executor, DecoderPool() as decoders:
            group = AnalyzerGroup([task.analyzer for task in cpu_masks], decoders)
            group.prepare_analyzers(self.executors.progress)
            self._run_pass(
                cpu_masks, files_by_slot, partial(map_jobs, executor, group.analyze_jobs)
            )

    def _run_pass(self, masks: _PendingSlots, files_by_slot: _FilesBySlot, run: JobMapper) -> None:
        """Store the outcome of `run` for each slot that is in any of `masks`, and has files.

        It commits periodically, and reports progress after each image: a still or a video's frame.
        """
        is_pending = np.any(list(masks.values()), axis=0)
        first_task = next(iter(masks))
        slots = first_task.sort_slots([slot for slot in files_by_slot if is_pending[slot]])
        stage = first_task.stage
        unit = "images" if self._session.frames.video_mask[slots].any() else "pictures"
        commit = partial(self._commit_results, list(masks))
        names = ", ".join(task.analyzer.name for task in masks)
        with (
            log_duration(_logger, f"Analyzing ({names})") as counts,
            closing(run(self._iterate_jobs(masks, slots, files_by_slot))) as outcomes,
        ):
            counts[unit] = len(slots)
            for done_count, (file, results) in enumerate(commit_periodically(outcomes, commit), 1):
                tasks = [task for task, mask in masks.items() if mask[file.slot]]
                self._write_outcome(tasks, file, results)
                self.executors.progress(Progress(stage, done_count, len(slots), unit))

    def _iterate_jobs(
        self, masks: _PendingSlots, slots: Sequence[int], files_by_slot: _FilesBySlot
    ) -> Iterator[AnalysisJob]:
        """Yield a job for each of `slots`, with the dependencies of each of its pending tasks."""
        for batch in iterate_batches(slots, _READ_BATCH_SIZE):
            _, sizes = self._session.pictures.get_ids_and_sizes(batch)
            jobs = {
                slot: AnalysisJob(files_by_slot[slot], size, {})
                for slot, size in zip(batch, sizes, strict=True)
            }
            for task, mask in masks.items():
                if task_slots := [slot for slot in batch if mask[slot]]:
                    dependencies = task.load_dependencies(task_slots)
                    for slot, values in zip(task_slots, dependencies, strict=True):
                        jobs[slot].dependencies[task.analyzer.name] = values
            yield from jobs.values()

    def _write_outcome(
        self,
        tasks: Sequence[AnalysisTask],
        file: OnlineFile,
        results: dict[str, Any] | PictureError | OSError,
    ) -> None:
        """Store each task's result or report its failure, and record whether the file decodes."""
        if not isinstance(results, OSError):
            problem = None
            if isinstance(results, PictureError):
                problem = f"searchable, but not examined further: {results}"
            files = FileRepository(self._session.db)
            files.set_decode_error(file.picture_id, problem, get_decoder_version())
        for task in tasks:
            result = results[task.analyzer.name] if isinstance(results, dict) else results
            if isinstance(result, PictureError | OSError):
                cause = describe_os_error(result) if isinstance(result, OSError) else result
                skipped_file = SkippedFile(decode_path(file.path), f"{task.skip_reason}: {cause}")
                if skipped_file not in self.executors.report.skipped[-len(tasks) :]:  # by a frame
                    self.executors.report.skipped.append(skipped_file)
            else:
                task.write_result(file, result)

    def _commit_results(self, tasks: Sequence[AnalysisTask]) -> None:
        """Flush the deferred writes of `tasks`, and commit the database."""
        for task in tasks:
            task.flush_results()
        self._session.db.commit()


def list_online_files_by_slot(
    session: ReadSession, slots: Ids, root_directories: Sequence[bytes]
) -> _FilesBySlot:
    """Return the readable files of the pictures in `slots`, most recently modified first.

    Only files below `root_directories` are listed, or all if that is empty.
    """
    prefixes = tuple(os.path.join(root, b"") for root in root_directories) or (b"",)
    space_id = session.pictures.space_id
    files_by_slot: _FilesBySlot = {}
    for file in iterate_online_files(session.db, space_id, slots.tolist(), get_decoder_version()):
        if file.path.startswith(prefixes) and not is_cloud_only(file.path):
            files_by_slot.setdefault(file.slot, []).append(file)
    return files_by_slot
