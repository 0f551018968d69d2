"""Convert between predictions and the binary rows in which they are stored."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from semblant.common.arrays import Array
from semblant.datatypes.box import Box
from semblant.datatypes.predictions import ConceptPrediction, PackedTags, PictureTags
from semblant.storage.postings import CONFIDENCE_SCALE
from semblant.storage.predictions import PREDICTION_DTYPE, STORED_CONCEPT_SOURCES


def pack_prediction_rows(
    tables: Sequence[Sequence[Array]], sizes: Sequence[tuple[int, int]]
) -> list[bytes]:
    """Return each picture's predictions as `PREDICTION_DTYPE` records, the most confident first.

    A picture's table has four columns: concept indexes, probabilities, indexes into
    `STORED_CONCEPT_SOURCES`, and boxes in fractions of the picture. `sizes` holds each picture's
    width and height.
    """
    concepts, probabilities, sources, boxes = map(np.concatenate, zip(*tables, strict=True))
    row_counts = [len(table[0]) for table in tables]
    rows = np.empty(len(concepts), PREDICTION_DTYPE)
    rows["concept"] = concepts
    rows["confidence"] = np.rint(probabilities.astype(np.float64) * CONFIDENCE_SCALE)
    rows["source"] = sources
    rows["box"] = _convert_to_pixels(boxes, np.repeat(sizes, row_counts, axis=0))
    picture_indexes = np.repeat(np.arange(len(tables)), row_counts)
    order = np.lexsort((CONFIDENCE_SCALE - rows["confidence"], picture_indexes))
    data = rows.take(order).tobytes()
    offsets = (np.cumsum([0, *row_counts]) * PREDICTION_DTYPE.itemsize).tolist()
    return [data[start:end] for start, end in pairwise(offsets)]


def pack_prediction(prediction: ConceptPrediction, concept_index: int) -> bytes:
    """Return `prediction` as one `PREDICTION_DTYPE` record, with `concept_index` as its concept."""
    confidence = round(prediction.confidence * CONFIDENCE_SCALE)
    source_index = STORED_CONCEPT_SOURCES.index(prediction.source)
    row = concept_index, confidence, source_index, prediction.box
    return np.array(row, PREDICTION_DTYPE).tobytes()


def unpack_tags(tags: PackedTags, concept_names: Sequence[str]) -> PictureTags:
    """Decode the binary rows of `tags`, whose concepts are indexes into `concept_names`."""
    predictions = [
        ConceptPrediction(
            concept_names[concept],
            confidence / CONFIDENCE_SCALE,
            STORED_CONCEPT_SOURCES[source],
            Box(*box.tolist()),
        )
        for concept, confidence, source, box in np.frombuffer(tags.rows, PREDICTION_DTYPE).tolist()
    ]
    return PictureTags(predictions, tags.peak_score, tags.hub_score)


def _convert_to_pixels(boxes: Array, sizes: Array) -> Array:
    """Apply `Box.from_fractions` to each row of `boxes`, with the size in that row of `sizes`."""
    starts = np.minimum(np.rint(boxes[:, :2] * sizes), sizes - 1)
    ends = np.maximum(np.rint(boxes[:, 2:] * sizes), starts + 1)
    return np.hstack([starts, ends])
