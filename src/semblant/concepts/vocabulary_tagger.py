"""Predict the vocabulary's concepts from a picture's embeddings and detections."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import (
    Array,
    Floats,
    Ids,
    Mask,
    compute_pairwise_iou,
    copy_to_device,
    get_array_module,
    to_numpy,
)
from semblant.concepts.class_probabilities import ClassScorer
from semblant.concepts.lexicon import Lexicon, LexiconScores
from semblant.concepts.object_signals import compute_class_signals, estimate_object_count
from semblant.concepts.packed_tags import pack_prediction_rows, unpack_tags
from semblant.datatypes.predictions import (
    ABSENCE_THRESHOLD,
    PERSON_CONCEPT,
    PRESENCE_THRESHOLD,
    PackedTags,
    PictureTags,
)
from semblant.detections import Detections
from semblant.encoding import Encoding, Space
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ranking.calibration import (
    CONCEPT_SHARES_SUFFIX,
    compute_commonness_signal,
    get_calibration_path,
    load_calibration_models,
)
from semblant.ranking.hubness import CaptionBank
from semblant.ranking.match_boxes import compute_match_boxes
from semblant.storage.predictions import STORED_CONCEPT_SOURCES

# The encoder recognizes only prominent objects. These accompany people, so in a picture of a person
# they are unknown, not absent, if it misses them.
_PERSON_PART_LABELS = "face hand hair eye ear nose mouth arm leg foot shirt trousers shoe".split()
_MIN_PERSON_PART_PROBABILITY = 0.4  # multiplied by the probability of a person
_REGION_SCORE_TOLERANCE = 2  # log odds below a region's best concept
_MIN_STORED_CLASS_PROBABILITY = 0.005  # counts as absent, but is stored for ranking
_NO_DETECTIONS = Detections(
    np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros((0, 4), np.float32)
)


class TaggingSignals(NamedTuple):
    """The inputs of the calibration models for a batch of pictures."""

    lexicon_scores: LexiconScores | None  # None if the encoder is uncalibrated
    concept_signals: dict[str, Array]  # each broadcasts to (concepts, pictures)
    class_signals: dict[str, Floats]  # each broadcasts to (detector classes, pictures)


class VocabularyTagger:
    """A tagger for the vocabulary, or only for the detector's classes if `space` is uncalibrated.

    In its methods, `encodings` is a batch: an `Encoding` with a first axis of pictures. If its
    vectors are PyTorch tensors, the vocabulary is scored on their device. `detections` is None for
    a picture that the detector has not examined.
    """

    def __init__(self, space: Space, library_taxonomy: LibraryTaxonomy) -> None:
        self._space = space
        self._library_taxonomy = library_taxonomy
        self._models = load_calibration_models(space)
        path = get_calibration_path(space, ".npz")
        self.lexicon = Lexicon(path, library_taxonomy.built_in_taxonomy) if path.exists() else None
        self.concept_names = (
            self.lexicon.concept_names if self.lexicon else list(library_taxonomy.detector_concepts)
        )
        self._class_rows = [
            self.concept_names.index(name) for name in library_taxonomy.detector_concepts
        ]
        self._class_scorer = ClassScorer(space, library_taxonomy)
        self._caption_bank = CaptionBank(space)

    def compute_signals(
        self, encodings: Encoding, detections: Sequence[Detections | None]
    ) -> TaggingSignals:
        """Return the calibration signals of every concept and detector class in each picture."""
        class_count = len(self._class_rows)
        scores = self.lexicon.score_concepts(encodings) if self.lexicon else None
        concept_signals = self.lexicon.compute_signals(scores) if self.lexicon and scores else {}
        class_signals = {
            name: to_numpy(values[self._class_rows]) for name, values in concept_signals.items()
        }
        margins = to_numpy(scores.family_margins[self._class_rows, :, 1:]) if scores else None
        # Pictures without detections share their signals, since those do not depend on the regions.
        default_signals = compute_class_signals(_NO_DETECTIONS, class_count)
        if scores:
            default_signals["lead in box"] = np.zeros(class_count, np.float32)
        picture_signals = []
        for index, picture_detections in enumerate(detections):
            if not picture_detections:
                picture_signals.append(default_signals)
                continue
            regions = None if margins is None else (encodings.boxes[index], margins[:, index])
            picture_signals.append(compute_class_signals(picture_detections, class_count, regions))
        for name in picture_signals[0]:
            class_signals[name] = np.stack([signals[name] for signals in picture_signals], axis=1)
        if scores:
            class_signals["whole by size"] = class_signals["whole"] * class_signals["size"]
        return TaggingSignals(scores, concept_signals, class_signals)

    def compute_tags(
        self,
        encodings: Encoding,
        detections: Sequence[Detections | None],
        sizes: Sequence[tuple[int, int]],
    ) -> list[PictureTags]:
        """Return each picture's tags, the most confident first. `sizes` are (width, height)."""
        packed = self.compute_packed_tags(encodings, detections, sizes)
        return [unpack_tags(tags, self.concept_names) for tags in packed]

    def compute_packed_tags(
        self,
        encodings: Encoding,
        detections: Sequence[Detections | None],
        sizes: Sequence[tuple[int, int]],
    ) -> list[PackedTags]:
        """Return the result of `compute_tags` in the stored layout."""
        signals = self._compute_supervised_signals(encodings, detections)
        is_examined = np.array(
            [picture_detections is not None for picture_detections in detections]
        )
        probabilities = self._compute_probabilities(signals, is_examined).T
        thresholds = np.full(len(self.concept_names), ABSENCE_THRESHOLD)
        thresholds[self._class_rows] = _MIN_STORED_CLASS_PROBABILITY
        pictures, concepts = np.nonzero(probabilities >= thresholds)
        boxes, peak_scores = _locate_concepts(
            signals.lexicon_scores, encodings.boxes, pictures, concepts
        )
        sources = np.full(len(concepts), STORED_CONCEPT_SOURCES.index("inferred"))
        columns = concepts, probabilities[pictures, concepts], sources, boxes
        bounds = np.searchsorted(pictures, np.arange(len(sizes) + 1)).tolist()
        tables = []
        for picture_detections, (start, end) in zip(detections, pairwise(bounds), strict=True):
            table = [column[start:end] for column in columns]
            if picture_detections:
                table = self._merge_detections(table, picture_detections)
            tables.append(table)
        packed_rows = pack_prediction_rows(tables, sizes)
        hub_scores = self._caption_bank.compute_hub_scores(encodings.whole).tolist()
        return list(map(PackedTags, packed_rows, peak_scores, hub_scores, is_examined.tolist()))

    def estimate_class_probabilities(self, encodings: Encoding) -> list[dict[str, float]]:
        """Return each picture's probability of each detector class, from its embeddings alone."""
        picture_count = len(encodings.whole)
        signals = self._compute_supervised_signals(encodings, [None] * picture_count)
        is_examined = np.zeros(picture_count, bool)
        probabilities = self._class_scorer.compute_probabilities(signals.class_signals, is_examined)
        names = self._library_taxonomy.detector_concepts
        return [dict(zip(names, column, strict=True)) for column in probabilities.T.tolist()]

    def _compute_supervised_signals(
        self, encodings: Encoding, detections: Sequence[Detections | None]
    ) -> TaggingSignals:
        """Return the result of `compute_signals`, and the regression's signals if there is one."""
        signals = self.compute_signals(encodings, detections)
        if not signals.lexicon_scores:
            return signals
        class_signals = self._class_scorer.add_regression_signals(
            signals.class_signals, encodings, signals.concept_signals
        )
        return signals._replace(class_signals=class_signals)

    def _compute_probabilities(self, signals: TaggingSignals, is_examined: Mask) -> Floats:
        """Return each concept's probability in each picture, with shape (concepts, pictures).

        `is_examined` is true for the pictures that the detector has examined.
        """
        scores, concept_signals, class_signals = signals
        if not scores:
            return self._models["detected class"].compute_probabilities(class_signals) * is_examined
        concept_signals = concept_signals | {
            "commonness": copy_to_device(self._commonness_signal, scores.concept_scores)
        }
        probabilities = self._models["concept"].compute_probabilities(concept_signals)
        probabilities[self._class_rows] = self._class_scorer.compute_probabilities(
            class_signals, is_examined
        )
        subclasses, classes = self._subclass_and_class_rows
        probabilities[subclasses] = np.minimum(probabilities[subclasses], probabilities[classes])
        person, person_parts = self._person_and_part_rows
        probabilities[person_parts] = np.maximum(
            probabilities[person_parts], _MIN_PERSON_PART_PROBABILITY * probabilities[person]
        )
        return probabilities

    def assign_regions_to_concepts(
        self, encoding: Encoding, concepts: Sequence[str]
    ) -> dict[str, list[int]]:
        """Return {concept: region indexes}, giving each region to its best match among `concepts`.

        `encoding` is of one picture. A region is omitted if another concept of the vocabulary
        matches it much better. The result is empty without a lexicon or `encoding.members`.
        """
        names = [name for name in concepts if self.lexicon and name in self.lexicon.row_by_concept]
        if not self.lexicon or not names or encoding.members is None:
            return {}
        lexicon_scores = self.lexicon.score_concepts(Encoding.stack_encodings([encoding]))
        vocabulary_scores = lexicon_scores.concept_scores[:, 0, 1:]
        scores = vocabulary_scores[[self.lexicon.row_by_concept[name] for name in names]]
        thresholds = vocabulary_scores.max(axis=0) - _REGION_SCORE_TOLERANCE
        regions_by_concept: dict[str, list[int]] = {}
        for region in np.flatnonzero(scores.max(axis=0) >= thresholds).tolist():
            regions_by_concept.setdefault(names[scores[:, region].argmax()], []).append(region)
        return regions_by_concept

    def _merge_detections(self, table: Sequence[Array], detections: Detections) -> list[Array]:
        """Return one picture's table of predictions with the detector's objects in it.

        A detected class gets a row for each of its objects. A subclass of it, such as poodle, gets
        the box of the nearest object. Other concepts keep the box of their regions. The table's
        columns are those that `pack_prediction_rows` takes.
        """
        concepts, probabilities, sources, boxes = table
        detected_classes = set(detections.classes.tolist())
        object_boxes: dict[str, Floats] = {}
        object_rows: list[tuple[int, float, Floats]] = []
        is_inferred = np.ones(len(concepts), bool)
        names = [self.concept_names[concept] for concept in concepts.tolist()]
        for row, (name, probability) in enumerate(zip(names, probabilities.tolist(), strict=True)):
            class_index = self._class_index_by_concept.get(name)
            if class_index is None or class_index not in detected_classes:
                continue
            is_inferred[row] = False
            if probability < PRESENCE_THRESHOLD:
                class_scores = np.where(detections.classes == class_index, detections.scores, 0)
                best_box = detections.boxes[class_scores.argmax()]
                object_rows.append((concepts[row], probability, best_box))
                continue
            model = self._models["one person" if name == PERSON_CONCEPT else "one object"]
            candidates, count_probabilities = estimate_object_count(detections, class_index, model)
            object_boxes[name] = candidates[count_probabilities >= PRESENCE_THRESHOLD]
            for box, limit in zip(object_boxes[name], count_probabilities.tolist(), strict=False):
                object_rows.append((concepts[row], min(probability, limit), box))
        if not object_rows:
            return list(table)
        boxes = boxes.copy()
        for row in np.flatnonzero(is_inferred).tolist():
            class_boxes = object_boxes.get(self._class_by_subclass.get(names[row], ""))
            if class_boxes is not None:
                overlaps = compute_pairwise_iou(class_boxes, boxes[row, None])
                boxes[row] = class_boxes[overlaps.argmax()]
        object_concepts, object_probabilities, merged_boxes = zip(*object_rows, strict=True)
        object_sources = [STORED_CONCEPT_SOURCES.index("detected")] * len(object_rows)
        return [
            np.concatenate([object_concepts, concepts[is_inferred]]),
            np.concatenate([object_probabilities, probabilities[is_inferred]]),
            np.concatenate([object_sources, sources[is_inferred]]),
            np.concatenate([merged_boxes, boxes[is_inferred]]),
        ]

    @cached_property
    def _commonness_signal(self) -> Floats:
        path = get_calibration_path(self._space, CONCEPT_SHARES_SUFFIX)
        return compute_commonness_signal(json.loads(path.read_text("utf-8")), self.concept_names)

    @cached_property
    def _person_and_part_rows(self) -> tuple[int, list[int]]:
        """The row of the person concept, and the rows of body parts and clothes."""
        find_concept = self._library_taxonomy.built_in_taxonomy.find_concept
        concepts = filter(None, map(find_concept, _PERSON_PART_LABELS))
        part_rows = [self.concept_names.index(concept.name) for concept in concepts]
        return self.concept_names.index(PERSON_CONCEPT), part_rows

    @cached_property
    def _class_index_by_concept(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self._library_taxonomy.detector_concepts)}

    @cached_property
    def _class_by_subclass(self) -> dict[str, str]:
        """The detector class of each concept that descends from one, such as dog for poodle."""
        taxonomy = self._library_taxonomy.built_in_taxonomy
        return {
            subclass: detector_class
            for detector_class in self._library_taxonomy.detector_concepts
            for subclass in taxonomy.get_subtree(detector_class) - {detector_class}
        }

    @cached_property
    def _subclass_and_class_rows(self) -> tuple[list[int], list[int]]:
        """The rows of subclasses, and of their detector classes, which are at least as probable."""
        assert self.lexicon
        rows = self.lexicon.row_by_concept
        subclasses = [name for name in self._class_by_subclass if name in rows]
        subclass_rows = [rows[name] for name in subclasses]
        class_rows = [rows[self._class_by_subclass[name]] for name in subclasses]
        return subclass_rows, class_rows


def _locate_concepts(
    scores: LexiconScores | None, region_boxes: Floats, pictures: Ids, concepts: Ids
) -> tuple[Floats, list[float]]:
    """Return the box of each (picture, concept) pair, and each picture's peak score.

    `pictures` and `concepts` are parallel arrays of indexes into `scores`. Boxes are in fractions
    of the picture. Without `scores`, all values are 0.
    """
    if not scores:
        return np.zeros((len(concepts), 4), np.float32), [0] * len(region_boxes)
    boxes = compute_match_boxes(
        to_numpy(scores.subtree_scores[concepts, pictures, 1:]), region_boxes[pictures]
    )
    global_scores = scores.concept_scores[..., 0]
    return boxes, get_array_module(global_scores).amax(global_scores, axis=0).tolist()
