"""Index a data set's pictures in a library, which caches their encodings for later runs."""

import hashlib
import os
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.common.file_signature import get_file_signature
from semblant.common.paths import get_cache_directory
from semblant.datatypes.results import Report
from semblant.errors import InputError
from semblant.evaluation.plan import EvaluationPlan
from semblant.exchange.datasets.outlines import MatlabMask
from semblant.exchange.datasets.types import Dataset, LabelledPicture
from semblant.ingest.options import IndexOptions
from semblant.ingest.paper_pass import UserRegions, compute_missing_descriptors
from semblant.ingest.run import index_directories
from semblant.papers.features.raster import RASTER_SIDE_PIXELS
from semblant.papers.repository import DescriptorRepository
from semblant.progress import OnProgress
from semblant.session.read_session import ReadSession
from semblant.storage.database import has_database, open_reader, open_writer
from semblant.storage.files import FileRepository, decode_path
from semblant.vision.model_pair import ModelPair


def resolve_evaluation_library(
    dataset: Dataset, requested_path: Path | None
) -> tuple[Path, list[Path]]:
    """Return the path of the library to use for `dataset`, and the directories to scan.

    `requested_path` is used if it has no library yet, or if its root directories contain all the
    pictures. Otherwise the data set gets a separate library inside it, or inside the cache
    directory if `requested_path` is None.
    """
    directories = sorted({_resolve_picture_path(picture).parent for picture in dataset.pictures})
    if requested_path and not has_database(requested_path):
        return requested_path, directories
    if requested_path:
        with open_reader(requested_path) as db:
            roots = set(map(decode_path, FileRepository(db).get_root_directories()))
        containing_roots = [_find_containing_root(directory, roots) for directory in directories]
        if all(containing_roots):
            return requested_path, sorted(set(filter(None, containing_roots)))
    name = hashlib.sha256(os.fsencode(dataset.folder)).hexdigest()[:16]
    return (requested_path or get_cache_directory()) / "eval" / name, directories


def index_dataset(
    dataset: Dataset,
    plan: EvaluationPlan,
    library_path: Path,
    directories: list[Path],
    models: ModelPair,
    progress: OnProgress,
) -> Report:
    """Store the encodings, detections and descriptors that `plan` needs and the library lacks.

    Only the pictures of `dataset` within `directories` are indexed. Return the indexing report.
    """
    included_paths = {os.fsencode(_resolve_picture_path(picture)) for picture in dataset.pictures}
    report = index_directories(
        library_path,
        directories,
        IndexOptions(plan.needs_objects and "all", text=False),
        models,
        progress,
        included_paths,
    )
    descriptors = {
        descriptor
        for _, system in plan.systems
        if system
        for descriptor in system.descriptor_weights
    }
    with open_writer(library_path) as db:
        session = ReadSession(library_path, db, models)
        root_directories = list(map(os.fsencode, directories))
        dataset_regions = DatasetRegions(session, _group_pictures_by_slot(session, dataset))
        region_source = dataset_regions.get_region_source(plan)
        compute_missing_descriptors(
            session, descriptors, root_directories, report, progress, region_source
        )
    return report


class EvaluationCorpus:
    """Hold the data set's pictures that every system of the plan can rank, in path order.

    Files with identical bytes are one picture. `slots`, `paths`, `labels` and `file_groups` are
    parallel sequences, and a "corpus index" is a position in them.
    """

    def __init__(self, session: ReadSession, dataset: Dataset, plan: EvaluationPlan) -> None:
        """Select the usable pictures of `dataset`. Raise `InputError` if fewer than two remain."""
        files_by_slot = _group_pictures_by_slot(session, dataset)
        self.session = session
        self.dataset_regions = DatasetRegions(session, files_by_slot)
        region_source = self.dataset_regions.get_region_source(plan)
        self.descriptor_repository = DescriptorRepository(
            session, region_source.name if region_source else ""
        )
        usable_mask = session.detected_mask | (not plan.needs_objects)
        for _, system in plan.systems:
            descriptors = system.descriptor_weights if system else ()
            measured_slots = self.descriptor_repository.get_measured_slots(descriptors)
            usable_mask = usable_mask & np.isin(np.arange(len(usable_mask)), measured_slots)
        self.file_groups = [copies for slot, copies in files_by_slot.items() if usable_mask[slot]]
        if len(self.file_groups) < 2:
            raise InputError(f"Fewer than two pictures of {dataset.folder} can be read.")
        self.slots: Ids = np.array([slot for slot in files_by_slot if usable_mask[slot]])
        self.paths = [copies[0].path for copies in self.file_groups]
        self.labels = [
            sorted({label for file in copies for label in file.labels})
            for copies in self.file_groups
        ]
        self.classes = sorted({label for labels in self.labels for label in labels})
        indices_by_label = defaultdict(list)
        for index, labels in enumerate(self.labels):
            for label in labels:
                indices_by_label[label].append(index)
        self.indices_by_label = {label: np.array(indices_by_label[label]) for label in self.classes}
        self.duplicate_count = sum(map(len, self.file_groups)) - len(self.file_groups)
        self.unreadable_count = len(dataset.pictures) - len(self.file_groups) - self.duplicate_count


class DatasetRegions:
    """Provide a data set's annotated segments as a replacement for the encoder's regions.

    `get_region_labels(slot)` returns the label of each region, the largest region first.
    """

    def __init__(
        self, session: ReadSession, files_by_slot: dict[int, list[LabelledPicture]]
    ) -> None:
        self._files_by_slot = files_by_slot
        self._max_region_count = session.space.regions
        self.get_region_labels = cache(
            lambda slot: [label for label, _ in self._rasterize_largest_segments(slot)]
        )

    def get_region_source(self, plan: EvaluationPlan) -> UserRegions | None:
        """Return these regions if `plan` sets regions=given and a system uses them, else None."""
        needs_regions = any(system.needs_regions for _, system in plan.systems if system)
        if plan.protocol.regions != "given" or not needs_regions:
            return None
        return UserRegions(self._source_digest, self._rasterize_region_masks)

    @cached_property
    def _source_digest(self) -> str:
        """A short hash that changes when any annotation or mask file changes."""
        digest = hashlib.sha256()
        for slot, (picture, *_) in self._files_by_slot.items():
            mask_paths = (
                annotation.outline.path
                for annotation in picture.things
                if isinstance(annotation.outline, MatlabMask)
            )
            signatures = [get_file_signature(path.stat()) for path in mask_paths if path.exists()]
            digest.update(ascii((slot, picture.frame, picture.things, signatures)).encode())
        return digest.hexdigest()[:16]

    def _rasterize_region_masks(self, slot: int) -> Mask | None:
        """Return the masks of `slot`, padded with empty ones, or None if it has no segments."""
        masks = [mask for _, mask in self._rasterize_largest_segments(slot)]
        if not masks:
            return None
        empty_mask = np.zeros((RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS), bool)
        return np.stack(masks + [empty_mask] * (self._max_region_count - len(masks)))

    def _rasterize_largest_segments(self, slot: int) -> list[tuple[str, Mask]]:
        """Return (label, mask) for the largest non-empty segments of `slot`, the largest first."""
        if slot not in self._files_by_slot:
            return []
        picture = self._files_by_slot[slot][0]
        segments = picture.rasterize_segments(RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS)
        segments = [(label, mask) for label, mask in segments if mask.any()]
        segments.sort(key=lambda segment: -np.count_nonzero(segment[1]))
        return segments[: self._max_region_count]


def _group_pictures_by_slot(
    session: ReadSession, dataset: Dataset
) -> dict[int, list[LabelledPicture]]:
    """Return the data set's files by library slot, omitting files that are not indexed."""
    files_by_slot = defaultdict(list)
    for picture in dataset.pictures:
        slot = session.pictures.find_slot_by_path(os.fsencode(_resolve_picture_path(picture)))
        if slot is not None:
            files_by_slot[slot].append(picture)
    return dict(files_by_slot)


def _resolve_picture_path(picture: LabelledPicture) -> Path:
    """Return the path as the library stores it, with symlinks resolved in its directory only."""
    return Path(os.path.realpath(picture.path.parent), picture.path.name)


def _find_containing_root(directory: Path, roots: set[Path]) -> Path | None:
    """Return the innermost of `roots` that is `directory` or an ancestor of it, or None."""
    return next((path for path in (directory, *directory.parents) if path in roots), None)
