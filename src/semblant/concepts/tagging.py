"""Tag pictures with both the built-in vocabulary and the user's custom concepts."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from semblant.common.arrays import Floats, Ids, to_numpy
from semblant.concepts.class_regression import CLASS_REGRESSION_SUFFIX
from semblant.concepts.custom_concepts import predict_custom_concept
from semblant.concepts.packed_tags import pack_prediction, unpack_tags
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.predictions import PackedTags, PictureTags
from semblant.detections import Detections
from semblant.encoding import Encoding, Space
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ranking.calibration import (
    CALIBRATION_DIRECTORY,
    CONCEPT_SHARES_SUFFIX,
    get_calibration_path,
    load_calibration_models,
)
from semblant.ranking.hubness import CAPTION_BANK_SUFFIX
from semblant.ranking.terms import CandidateBatch
from semblant.storage.postings import dequantize_confidences
from semblant.storage.predictions import PREDICTION_DTYPE
from semblant.vector_store.similarity import compute_batch_similarity
from semblant.vision.encoder import Encoder

_TAGGING_ALGORITHM_VERSION = 1  # increment when the same data would give other predictions


def compute_tagging_version(space: Space) -> str:
    """Return the algorithm's version and a checksum of the calibration files of `space`.

    A library is tagged again when this string changes.
    """
    suffixes = ".json", CONCEPT_SHARES_SUFFIX, ".npz", CLASS_REGRESSION_SUFFIX, CAPTION_BANK_SUFFIX
    paths = [CALIBRATION_DIRECTORY / "detector.json"]
    paths += [get_calibration_path(space, suffix) for suffix in suffixes]
    checksum = 0
    for path in filter(Path.exists, paths):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return f"{_TAGGING_ALGORITHM_VERSION}-{checksum:08x}"


def create_tagged_batch(
    space: Space,
    encodings: Encoding,
    tags: Sequence[PackedTags | PictureTags],
    get_confidences: Callable[[str], Floats],
) -> CandidateBatch:
    """Return a `CandidateBatch` that scores in-memory `encodings` and `tags`, not stored ones.

    `get_confidences` takes a concept name, and returns one confidence for each picture.
    """
    peak_scores = np.array([picture_tags.peak_score for picture_tags in tags], np.float32)
    hub_scores = np.array([picture_tags.hub_score for picture_tags in tags], np.float32)
    return CandidateBatch(
        partial(compute_batch_similarity, encodings),
        get_confidences,
        lambda: peak_scores,
        lambda: hub_scores,
        load_calibration_models(space),
    )


class ConceptTagger:
    """A tagger for the vocabulary and `custom_concepts`, in that order in `concept_names`."""

    def __init__(
        self,
        encoder: Encoder,
        library_taxonomy: LibraryTaxonomy,
        custom_concepts: Sequence[CustomConcept],
    ) -> None:
        self._encoder = encoder
        self._library_taxonomy = library_taxonomy
        self._custom_concepts = custom_concepts
        self.vocabulary_tagger = VocabularyTagger(encoder.space, library_taxonomy)
        self.concept_names = [
            *self.vocabulary_tagger.concept_names,
            *(custom_concept.concept for custom_concept in custom_concepts),
        ]

    def compute_tags(
        self,
        batch: Encoding,
        detections: Sequence[Detections | None],
        sizes: Sequence[tuple[int, int]],
    ) -> list[PictureTags]:
        """Return the tags of each picture in `batch`.

        `detections` is None for a picture that the detector has not examined. `sizes` holds each
        picture's width and height.
        """
        packed = self.compute_packed_tags(batch, detections, sizes)
        return [unpack_tags(tags, self.concept_names) for tags in packed]

    def compute_packed_tags(
        self,
        batch: Encoding,
        detections: Sequence[Detections | None],
        sizes: Sequence[tuple[int, int]],
    ) -> list[PackedTags]:
        """Return the result of `compute_tags` in the stored layout. `batch` may be on a GPU."""
        tags = self.vocabulary_tagger.compute_packed_tags(batch, detections, sizes)
        if not self._custom_concepts:
            return tags
        host_batch = Encoding(to_numpy(batch.whole), to_numpy(batch.regions), batch.boxes)
        for index, row in list(self._predict_custom_concepts(host_batch, tags, sizes)):
            tags[index] = tags[index]._replace(rows=tags[index].rows + row)
        return tags

    def _predict_custom_concepts(
        self, batch: Encoding, tags: Sequence[PackedTags], sizes: Sequence[tuple[int, int]]
    ) -> Iterator[tuple[int, bytes]]:
        """Yield (picture index, `PREDICTION_DTYPE` record) for each custom concept prediction."""

        def get_confidences(concept: str) -> Floats:
            """Return each picture's highest confidence for `concept`, without its descendants."""
            concept_index = self.concept_names.index(concept)
            tables = (np.frombuffer(picture_tags.rows, PREDICTION_DTYPE) for picture_tags in tags)
            confidences = [rows["confidence"][rows["concept"] == concept_index] for rows in tables]
            maxima = [values.max(initial=0) for values in confidences]
            return dequantize_confidences(np.array(maxima))

        def select_pictures(indexes: Ids) -> tuple[Encoding, Sequence[tuple[int, int]]]:
            selected = Encoding(batch.whole[indexes], batch.regions[indexes], batch.boxes[indexes])
            return selected, [sizes[index] for index in indexes]

        candidates = create_tagged_batch(self._encoder.space, batch, tags, get_confidences)
        first_index = len(self.vocabulary_tagger.concept_names)
        for concept_index, custom_concept in enumerate(self._custom_concepts, first_index):
            predictions = predict_custom_concept(
                candidates, custom_concept, self._library_taxonomy, self._encoder, select_pictures
            )
            for index, prediction in predictions:
                yield index, pack_prediction(prediction, concept_index)
