"""Read what the models stored about a batch of labelled pictures, in the label set's classes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from semblant.common.arrays import Floats, Ids, Mask, compute_box_areas
from semblant.curation.embeddings import PrincipalAxes, normalize_rows, read_embeddings
from semblant.curation.labels.label_sets import LabelSet
from semblant.detections import Detections
from semblant.encoding import Encoding
from semblant.session.read_session import ReadSession
from semblant.storage.detections import get_detections
from semblant.storage.postings import dequantize_confidences

_COMPONENT_COUNT = 256
_POOLING_BATCH_SIZE = 64  # pictures, whose regions in float32 fit in the processor's cache
_REGION_IOU_EXPONENT = 3  # a higher one gives more of a box's embedding to its best region
_MATCH_IOU_RANGE = 0.3, 0.7  # from no evidence about a box to full evidence
_NO_DETECTIONS = Detections(
    np.empty(0, np.int64), np.empty(0, np.float32), np.empty((0, 4), np.float32)
)


class ClassMapping:
    """The relation of a label set's classes to the stored concepts and the detector's classes."""

    def __init__(self, session: ReadSession, label_set: LabelSet) -> None:
        library_taxonomy = session.library_taxonomy
        concept_ids = session.predictions.get_concept_ids()
        detector_concepts = library_taxonomy.detector_concepts
        class_count = len(label_set.class_concepts)
        # By stored concept id: the nearest class of which the concept is a kind, or -1.
        self.class_by_concept_id = np.full(max(concept_ids.values(), default=0) + 1, -1)
        # The same by detector class.
        self.class_by_detector_class = np.full(len(detector_concepts), -1)
        # (classes, detector classes): whether the one is a kind of the other, in either direction.
        self.is_related = np.zeros((class_count, len(detector_concepts)), bool)
        subtrees = list(map(library_taxonomy.taxonomy.get_subtree, label_set.class_concepts))
        for index in sorted(range(class_count), key=lambda index: -len(subtrees[index])):
            stored_concepts = concept_ids.keys() & subtrees[index]
            self.class_by_concept_id[[concept_ids[name] for name in stored_concepts]] = index
            is_descendant = np.isin(detector_concepts, list(subtrees[index]))
            self.class_by_detector_class[is_descendant] = index
            lineage = library_taxonomy.taxonomy.get_lineage(label_set.class_concepts[index])
            self.is_related[index] = is_descendant | np.isin(detector_concepts, lineage)
        self.is_predicted = np.isin(range(class_count), self.class_by_concept_id)


class BoxPairs(NamedTuple):
    """Each pair of a labelled box and a detection in the same picture."""

    box_indexes: Ids
    detection_indexes: Ids
    ious: Floats
    intersections: Floats  # as fractions of the picture's area


class LabelBatch:
    """The `entries` of a label set, with lazily loaded evidence. A row is an index into them.

    Its points are on the principal axes of the batch `training_batch`, or by default on its own.
    """

    def __init__(
        self,
        session: ReadSession,
        label_set: LabelSet,
        mapping: ClassMapping,
        entries: Ids,
        training_batch: "LabelBatch | None" = None,
    ) -> None:
        self._session = session
        self._training_batch = training_batch
        self.label_set = label_set
        self.mapping = mapping
        self.entries = entries
        self.slots = label_set.slots[entries]
        rows, annotations = _join_on_keys(entries, label_set.entry_indexes)
        self.is_labelled = np.zeros((len(entries), len(label_set.class_names)), bool)
        self.is_labelled[rows, label_set.classes[annotations]] = True

        has_box = ~np.isnan(label_set.boxes[annotations, 0])
        self.box_rows = rows[has_box]
        self.boxes = label_set.boxes[annotations[has_box]]
        self.box_classes = label_set.classes[annotations[has_box]]
        self.is_crowd = label_set.is_crowd[annotations[has_box]]
        self.has_boxless_label = np.zeros_like(self.is_labelled)
        self.has_boxless_label[rows[~has_box], label_set.classes[annotations[~has_box]]] = True

    @cached_property
    def is_overridden(self) -> Mask:
        """(rows, classes): whether a later label file governs the class in that picture."""
        is_overridden = np.zeros_like(self.is_labelled)
        for row, entry in enumerate(self.entries.tolist()):
            if entry in self.label_set.overridden_masks:
                is_overridden[row] = self.label_set.overridden_masks[entry]
        return is_overridden

    @cached_property
    def embeddings(self) -> Floats:
        """The global embedding of each row."""
        return read_embeddings(self._session, self.slots)

    @cached_property
    def picture_points(self) -> Floats:
        """The projection of `embeddings`."""
        return (self._training_batch or self)._picture_axes.project_vectors(self.embeddings)

    @cached_property
    def box_points(self) -> Floats:
        """The projection of each box's embedding."""
        return (self._training_batch or self)._box_axes.project_vectors(self._box_embeddings)

    @cached_property
    def _picture_axes(self) -> PrincipalAxes:
        return PrincipalAxes.fit_vectors(self.embeddings, _COMPONENT_COUNT)

    @cached_property
    def _box_axes(self) -> PrincipalAxes:
        return PrincipalAxes.fit_vectors(self._box_embeddings, _COMPONENT_COUNT)

    @cached_property
    def confidences(self) -> Floats:
        """(rows, classes): the stored predictions, which never depend on the labels."""
        rows, frame_slots = self._session.frames.expand_rows(self.slots)
        distinct_slots = np.unique(frame_slots).tolist()
        prediction_slots, predictions = self._session.predictions.get_prediction_rows(
            distinct_slots
        )
        classes = self.mapping.class_by_concept_id[predictions["concept"]]
        relevant_indexes = np.flatnonzero(classes >= 0)
        frames, matches = _join_on_keys(frame_slots, prediction_slots[relevant_indexes])
        indexes = relevant_indexes[matches]
        confidences = np.zeros(self.is_labelled.shape, np.float32)
        values = dequantize_confidences(predictions["confidence"][indexes])
        np.maximum.at(confidences, (rows[frames], classes[indexes]), values)
        return confidences

    @cached_property
    def _box_embeddings(self) -> Floats:
        """For each box, the mean of its picture's region embeddings, weighted by their overlap."""
        parts = []
        for start in range(0, len(self.slots), _POOLING_BATCH_SIZE):
            end = start + _POOLING_BATCH_SIZE
            batch = self._session.get_embeddings().read_quantized_batch(self.slots[start:end])
            boxes = slice(*np.searchsorted(self.box_rows, [start, end]))
            rows = self.box_rows[boxes] - start
            parts.append(_pool_regions(batch.dequantize_encodings(), rows, self.boxes[boxes]))
        return np.concatenate(parts)

    @cached_property
    def is_examined(self) -> Mask:
        """Whether the detector has examined each row."""
        return self._session.detected_mask[self.slots]

    @cached_property
    def detections(self) -> tuple[Ids, Detections]:
        """The row of each detection in the batch, and the detections."""
        db = self._session.db
        detector_id = self._session.predictions.detector_id
        parts = [
            get_detections(db, detector_id, picture_id) or _NO_DETECTIONS
            for picture_id in self.label_set.picture_ids[self.entries].tolist()
        ]
        rows = np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])
        return rows, Detections(
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.boxes for part in parts]),
        )

    @cached_property
    def box_pairs(self) -> BoxPairs:
        """The overlaps between the labelled boxes and the detections."""
        detection_rows, detections = self.detections
        box_indexes, detection_indexes = _join_on_keys(self.box_rows, detection_rows)
        overlaps = _compute_overlaps(self.boxes[box_indexes], detections.boxes[detection_indexes])
        return BoxPairs(box_indexes, detection_indexes, *overlaps)

    @cached_property
    def box_detections(self) -> Floats:
        """(boxes, detector classes + 1): what the detector found at each box, as a distribution.

        The last column stands for no detection.
        """
        _, detections = self.detections
        box_indexes, detection_indexes, ious, _ = self.box_pairs
        overlap_weights = np.interp(ious, _MATCH_IOU_RANGE, (0, 1)).astype(np.float32)
        scores = np.zeros((len(self.boxes), self.mapping.is_related.shape[1] + 1), np.float32)
        cells = box_indexes, detections.classes[detection_indexes]
        np.maximum.at(scores, cells, detections.scores[detection_indexes] * overlap_weights)
        scores[:, -1] = 1 - scores.max(axis=1)
        distributions: Floats = scores / scores.sum(axis=1, keepdims=True)
        return distributions


def _pool_regions(encodings: Encoding, rows: Ids, boxes: Floats) -> Floats:
    """Return the unit embedding of each of `boxes`, from the regions of its row of `encodings`."""
    picture_count, region_count, dimension_count = encodings.regions.shape
    ious, _ = _compute_overlaps(boxes[:, None], encodings.boxes[rows])
    weights = normalize_rows(ious) ** _REGION_IOU_EXPONENT
    columns = rows[:, None] * region_count + np.arange(region_count)
    row_starts = np.arange(len(boxes) + 1) * region_count
    shape = len(boxes), picture_count * region_count
    pooling = csr_array((weights.ravel(), columns.ravel(), row_starts), shape)
    return normalize_rows(pooling @ encodings.regions.reshape(-1, dimension_count))


def _join_on_keys(keys: Ids, sorted_keys: Ids) -> tuple[Ids, Ids]:
    """Return the indexes into `keys` and into `sorted_keys` of each pair of equal elements."""
    starts = np.searchsorted(sorted_keys, keys)
    counts = np.searchsorted(sorted_keys, keys, side="right") - starts
    indexes = np.repeat(np.arange(len(keys)), counts)
    offsets = np.arange(len(indexes)) - (np.cumsum(counts) - counts)[indexes]
    return indexes, starts[indexes] + offsets


def _compute_overlaps(boxes: Floats, other_boxes: Floats) -> tuple[Floats, Floats]:
    """Return the IoU and the intersection's area of corresponding boxes, which are broadcast."""
    starts = np.maximum(boxes[..., :2], other_boxes[..., :2])
    sides = (np.minimum(boxes[..., 2:], other_boxes[..., 2:]) - starts).clip(0)
    intersections = sides[..., 0] * sides[..., 1]
    unions = compute_box_areas(boxes) + compute_box_areas(other_boxes) - intersections
    return intersections / (unions + 1e-9), intersections
