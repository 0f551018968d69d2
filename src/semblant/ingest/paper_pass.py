"""Compute the descriptors of a paper's method, and update that method's index."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from semblant.analysis.executors import Executors
from semblant.analysis.job_queue import JobQueue
from semblant.analysis.runner import AnalysisRunner, AnalysisTask, list_online_files_by_slot
from semblant.common.arrays import Floats, Mask
from semblant.datatypes.results import Report
from semblant.errors import InputError
from semblant.media.extensions import PICTURE_EXTENSIONS, get_extension
from semblant.papers.descriptor import Descriptor
from semblant.papers.descriptor_input import DescriptorInput, ModelOutputs
from semblant.papers.features.raster import RASTER_SIDE_PIXELS
from semblant.papers.registry import get_index_name, load_paper_system
from semblant.papers.repository import MAX_PAPER_PICTURES, DescriptorRepository
from semblant.papers.system import PaperSystem
from semblant.plugins import AnalysisInput, Analyzer
from semblant.progress import OnProgress, Progress
from semblant.session.read_session import ReadSession
from semblant.storage.detections import OnlineFile, get_detections
from semblant.storage.index_files import commit_method_file, get_method_file_names
from semblant.storage.region_layouts import get_region_layout
from semblant.vision.encoder import Encoder

# Pictures added or removed since a method was fitted, as a fraction of those it was fitted to.
_MAX_CHANGED_FRACTION = 0.25


class UserRegions(NamedTuple):
    """Supply region masks that replace the encoder's regions."""

    name: str  # changes whenever the regions change
    get_masks: Callable[[int], Mask | None]  # takes a slot; must be thread-safe


class PaperIndexWriter:
    """Update the index of `method` for the pictures below `root_directories` (all if empty)."""

    def __init__(
        self,
        session: ReadSession,
        method: str,
        system: PaperSystem,
        root_directories: Sequence[bytes],
        progress: OnProgress,
    ) -> None:
        self._session = session
        self._method = method
        self._index_name = get_index_name(method)
        self._system = system
        self._root_directories = root_directories
        self._progress = progress

    def check_picture_limit(self, job_queue: JobQueue) -> None:
        """Raise `InputError` if this run would take the method past `MAX_PAPER_PICTURES`.

        No file has been opened yet, so the pictures in `job_queue` are counted by extension.
        """
        session = self._session
        repository = DescriptorRepository(session)
        measured_slots = repository.get_measured_slots(self._system.descriptor_weights)
        if session.pictures.slot_count + len(job_queue) <= MAX_PAPER_PICTURES:
            return
        unmeasured_slots = np.setdiff1d(np.arange(session.pictures.slot_count), measured_slots)
        files_by_slot = list_online_files_by_slot(session, unmeasured_slots, self._root_directories)
        queued_count = sum(get_extension(job.name) in PICTURE_EXTENSIONS for job in job_queue)
        pending_count = len(files_by_slot) + queued_count
        # Embeddings count as measured, although no earlier run has checked their number.
        if not pending_count and not self._system.is_from_encoder:
            return
        measured_count = np.count_nonzero(session.searchable_mask[measured_slots])
        if pending_count + measured_count > MAX_PAPER_PICTURES:
            raise InputError(
                f"The method {self._method} takes at most {MAX_PAPER_PICTURES:,} pictures. Index "
                "a directory with fewer, or use the default method."
            )

    def update_index(self, report: Report, *, compute_descriptors: bool = True) -> None:
        """Add the measured pictures to the method's index, or refit it, and commit its file.

        With `compute_descriptors`, first measure the pictures that lack descriptors, and count
        them in `report`.
        """
        library_path = self._session.library_path
        db = self._session.db
        # A new session sees what the earlier passes stored.
        session = ReadSession(library_path, db, self._session.models)
        repository = DescriptorRepository(session)
        system = self._system
        if compute_descriptors:
            compute_missing_descriptors(
                session, system.descriptor_weights, self._root_directories, report, self._progress
            )
        slots = repository.get_measured_slots(system.descriptor_weights)
        slots = slots[session.searchable_mask[slots]]
        tagger_id = session.predictions.tagger_id
        file_name = get_method_file_names(db, tagger_id).get(self._index_name)
        retriever = repository.load_retriever(system, file_name, require_current_labels=True)
        new_slots = np.setdiff1d(slots, retriever.slots) if retriever else slots
        if retriever:
            added_count = len(retriever.slots) - retriever.fitted_picture_count + len(new_slots)
            removed_count = np.count_nonzero(~session.searchable_mask[retriever.slots])
            if added_count + removed_count > _MAX_CHANGED_FRACTION * retriever.fitted_picture_count:
                retriever = None
        if not len(slots):
            commit_method_file(library_path, db, tagger_id, self._index_name, None)
            return
        if retriever and not len(new_slots):
            return

        self._progress(Progress(f"Building {self._method}", 0, len(slots), "pictures"))
        if retriever:
            values = repository.load_values(system, new_slots)
            labels = repository.load_labels(system, new_slots)
            retriever.add_pictures(new_slots, values, labels)
        else:
            retriever = repository.fit_retriever(system, slots)
        commit_method_file(
            library_path, db, tagger_id, self._index_name, repository.save_retriever(retriever)
        )


def repair_method_indexes(
    session: ReadSession, methods: Iterable[str], has_new_vectors: bool, progress: OnProgress
) -> None:
    """Update the index of each of `methods`. With `has_new_vectors`, compute descriptors first."""
    is_within_limit = np.count_nonzero(session.searchable_mask) <= MAX_PAPER_PICTURES
    compute_descriptors = bool(has_new_vectors and is_within_limit)
    for method in methods:
        if system := load_paper_system(method):
            writer = PaperIndexWriter(session, method, system, [], progress)
            writer.update_index(Report(), compute_descriptors=compute_descriptors)


def compute_missing_descriptors(
    session: ReadSession,
    descriptors: Iterable[Descriptor],
    root_directories: Sequence[bytes],
    report: Report,
    progress: OnProgress,
    user_regions: UserRegions | None = None,
) -> None:
    """Compute and store the `descriptors` that the pictures below `root_directories` lack.

    An empty `root_directories` selects all pictures. A descriptor that needs objects is computed
    only for pictures that the detector has examined. `report` gets the count and the failures.
    """
    task = _DescriptorTask(session, list(descriptors), user_regions, report)
    executors = Executors(session, "cpu", None, False, report, progress, ExitStack())
    AnalysisRunner(executors, root_directories).run_tasks([task])


class _DescriptorAnalyzer(Analyzer[dict[Descriptor, Floats]]):
    """Compute the descriptors that each input's dependencies list as missing."""

    name = "descriptors"
    version = ""  # each descriptor has its own, in its storage key

    def __init__(
        self, encoder: Encoder, needs_encoder: bool, user_regions: UserRegions | None
    ) -> None:
        self.input_size = max(encoder.side, RASTER_SIDE_PIXELS)
        self._encoder = encoder
        self._needs_encoder = needs_encoder
        self._user_regions = user_regions

    def prepare(self, progress: OnProgress) -> None:
        if self._needs_encoder:
            self._encoder.prepare(progress)

    def analyze_batch(self, inputs: Sequence[AnalysisInput]) -> list[dict[Descriptor, Floats]]:
        return [
            self._measure_picture(picture.image, **picture.dependencies)
            for picture in inputs
            if picture.image
        ]

    def _measure_picture(
        self, image: Image, slot: int, model_outputs: ModelOutputs, missing: Sequence[Descriptor]
    ) -> dict[Descriptor, Floats]:
        """Return the values of each descriptor in `missing`, preferring the user's regions."""
        if self._user_regions and (masks := self._user_regions.get_masks(slot)) is not None:
            model_outputs = model_outputs._replace(region_masks=masks)
        descriptor_input = DescriptorInput(image, model_outputs, self._encoder, bulk=True)
        return {descriptor: descriptor.compute_values(descriptor_input) for descriptor in missing}


class _DescriptorTask(AnalysisTask):
    """Store the `descriptors` that pictures lack, and count those pictures in `report`."""

    stage = "Measuring"
    skip_reason = "not measured"

    def __init__(
        self,
        session: ReadSession,
        descriptors: Sequence[Descriptor],
        user_regions: UserRegions | None,
        report: Report,
    ) -> None:
        needs_encoder = any(descriptor.needs_objects for descriptor in descriptors)
        self.analyzer = _DescriptorAnalyzer(session.models.encoder, needs_encoder, user_regions)
        self._session = session
        self._report = report
        self._repository = DescriptorRepository(session, user_regions.name if user_regions else "")
        self._missing_masks: dict[Descriptor, Mask] = {}
        for descriptor in descriptors:
            is_measurable = session.detected_mask | (not descriptor.needs_objects)
            is_missing = session.searchable_mask & is_measurable
            is_missing[self._repository.get_measured_slots([descriptor])] = False
            self._missing_masks[descriptor] = is_missing

    def find_pending_slots(self) -> Mask:
        is_pending = np.zeros(self._session.pictures.slot_count, bool)
        for is_missing in self._missing_masks.values():
            is_pending |= is_missing
        return is_pending

    def load_dependencies(self, slots: Sequence[int]) -> list[Mapping[str, Any]]:
        return [
            {
                "slot": slot,
                "model_outputs": _load_model_outputs(self._session, slot),
                "missing": [each for each, mask in self._missing_masks.items() if mask[slot]],
            }
            for slot in slots
        ]

    def write_result(self, file: OnlineFile, result: dict[Descriptor, Floats]) -> None:
        for descriptor, values in result.items():
            storage_key = self._repository.get_storage_key(descriptor)
            self._repository.value_store.store_descriptor(storage_key, file.slot, values)
        self._report.measured += not file.is_later_frame


def _load_model_outputs(session: ReadSession, slot: int) -> ModelOutputs:
    """Return the stored regions, size, predictions and detections of the picture in `slot`."""
    (picture_id,), (size,) = session.pictures.get_ids_and_sizes([slot])
    return ModelOutputs(
        get_region_layout(session.db, session.pictures.space_id, slot, session.space.regions),
        session.get_embeddings().get_region_boxes(np.array([slot]))[0],
        size,
        session.predictions.get_predictions([slot])[slot],
        get_detections(session.db, session.predictions.detector_id, picture_id),
    )
