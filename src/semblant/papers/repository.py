"""Store the papers' data in a library: descriptors in the database, retrievers in index files."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce

import numpy as np

from semblant.common.arrays import Ids, compute_pairwise_iou
from semblant.datatypes.predictions import PERSON_CONCEPT
from semblant.index import get_default_options
from semblant.papers.descriptor import Descriptor
from semblant.papers.fused_metric import DescriptorArrays
from semblant.papers.retrieval import PaperRetriever, VectorLabels
from semblant.papers.system import PaperSystem
from semblant.session.picture_facts import get_concept_facts
from semblant.session.read_session import ReadSession
from semblant.storage.descriptors import DescriptorStore
from semblant.storage.index_files import map_index_files, write_index_file
from semblant.storage.keywords import get_keyword_concepts

MAX_PAPER_PICTURES = 50_000

_FORMAT_VERSION = 1  # increment when descriptor values or the index file's format change


class DescriptorRepository:
    """Load a library's descriptor values, and fit, load and save retrievers.

    `region_source` identifies the regions in use if they are not the encoder's, such as a data
    set's segments. Descriptors that need regions are stored separately for each source.
    """

    def __init__(self, session: ReadSession, region_source: str = "") -> None:
        self._session = session
        self._region_source = region_source
        self.value_store = DescriptorStore(session.db, session.predictions.tagger_id)

    def get_storage_key(self, descriptor: Descriptor) -> str:
        """Return the name under which `value_store` stores the values of `descriptor`."""
        region_source = self._region_source if descriptor.needs_regions else ""
        return f"{descriptor.name} {_FORMAT_VERSION} {region_source}".strip()

    def get_measured_slots(self, descriptors: Iterable[Descriptor]) -> Ids:
        """Return the sorted slots that have stored values for all `descriptors`."""
        slot_arrays = (
            self.value_store.list_slots(self.get_storage_key(descriptor))
            for descriptor in descriptors
            if not descriptor.is_from_encoder
        )
        return reduce(np.intersect1d, slot_arrays, np.arange(self._session.pictures.slot_count))

    def load_values(self, system: PaperSystem, slots: Ids) -> DescriptorArrays:
        """Return the raw values of every descriptor of `system`, with one row per slot."""
        values = {}
        for descriptor in system.descriptor_weights:
            if descriptor.is_from_encoder:
                values[descriptor.name] = descriptor.read_values(
                    self._session.get_embeddings(), slots
                )
            else:
                rows = self.value_store.get_descriptors(self.get_storage_key(descriptor), slots)
                values[descriptor.name] = rows.reshape(len(slots), *descriptor.shape)
        return values

    def load_labels(self, system: PaperSystem, slots: Ids) -> VectorLabels | None:
        """Return training labels for `slots`, or None if the system's index takes no labels."""
        if "labels" not in get_default_options(system.index_kind):
            return None
        # The regions of another source all get their picture's labels.
        if not system.is_per_region or (self._region_source and system.needs_regions):
            return self._load_picture_labels(slots)
        return self._load_region_labels(slots)

    def fit_retriever(self, system: PaperSystem, slots: Ids) -> PaperRetriever:
        """Return a new retriever, fitted to the stored values and labels of `slots`."""
        return PaperRetriever.from_values(
            system, slots, self.load_values(system, slots), self.load_labels(system, slots)
        )

    def load_retriever(
        self, system: PaperSystem, file_name: str | None, require_current_labels: bool = False
    ) -> PaperRetriever | None:
        """Return the retriever stored in the index file `file_name`.

        Return None if the file is missing, corrupt or of another format version, or if
        `require_current_labels` is true and the labels have changed since it was saved.
        """
        for arrays in map_index_files(self._session.library_path, [file_name] if file_name else []):
            with suppress(KeyError, ValueError):
                if require_current_labels:
                    label_checksum = self._compute_label_checksum(system, arrays["slots"])
                    if arrays["learnt"] != label_checksum:
                        return None
                if arrays["version"] == _FORMAT_VERSION:
                    return PaperRetriever.from_arrays(system, arrays)
        return None

    def save_retriever(self, retriever: PaperRetriever) -> str:
        """Write `retriever` to a new index file in the library, and return the file's name."""
        version_fields = {
            "version": _FORMAT_VERSION,
            "learnt": self._compute_label_checksum(retriever.system, retriever.slots),
        }
        arrays = retriever.to_arrays() | version_fields
        file_name, _ = write_index_file(self._session.library_path, arrays)
        return file_name

    def _load_picture_labels(self, slots: Ids) -> VectorLabels:
        """Return, for each region of `slots`, all the concepts of its picture.

        Inferred concepts and "person" are omitted.
        """
        facts_by_slot = get_concept_facts(self._session, slots.tolist())
        region_count = self._session.space.regions
        labels = []
        for slot in slots.tolist():
            concepts = [
                fact.concept
                for fact in facts_by_slot[slot]
                if fact.source != "inferred" and fact.concept != PERSON_CONCEPT
            ]
            labels.append([concepts] * region_count)
        return labels

    def _load_region_labels(self, slots: Ids) -> VectorLabels:
        """Return, for each region of `slots`, the concept whose box has the highest IoU with it.

        A region that overlaps no box gets an empty list.
        """
        facts_by_slot = get_concept_facts(self._session, slots.tolist())
        _, sizes = self._session.pictures.get_ids_and_sizes(slots.tolist())
        boxes_by_picture = self._session.get_embeddings().get_region_boxes(slots)
        labels = []
        for slot, size, region_boxes in zip(slots.tolist(), sizes, boxes_by_picture, strict=True):
            facts = [fact for fact in facts_by_slot[slot] if fact.box]
            pixel_boxes = np.array([fact.box for fact in facts]).reshape(-1, 4)
            fact_boxes = np.divide(pixel_boxes, size * 2, dtype="f4")
            overlaps = compute_pairwise_iou(region_boxes, fact_boxes)
            labels.append([[facts[row.argmax()].concept] if row.any() else [] for row in overlaps])
        return labels

    def _compute_label_checksum(self, system: PaperSystem, slots: Ids) -> int:
        """Return a CRC-32 of the sources of the labels of `slots`, or 0 if `system` uses none."""
        if "labels" not in get_default_options(system.index_kind):
            return 0
        session = self._session
        parts = [
            session.detected_mask[slots].tobytes(),
            session.predictions.tagging_version.encode(),
        ]
        parts += [
            custom_concept.concept.encode() + custom_concept.example_embeddings.tobytes()
            for custom_concept in session.custom_concepts
        ]
        parts += [str(rule.id).encode() for rule in session.label_rules]
        if session.has_keywords:
            picture_ids, _ = session.pictures.get_ids_and_sizes(slots.tolist())
            if keyword_concepts := get_keyword_concepts(session.db, picture_ids):
                parts.append(repr(sorted(keyword_concepts.items())).encode())
        return zlib.crc32(b"".join(parts))
