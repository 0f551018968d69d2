"""Encode texts for users' own computations."""

from collections.abc import Iterable

import numpy as np

from semblant.common.arrays import Floats
from semblant.errors import InputError
from semblant.progress import OnProgress, Progress
from semblant.search.query import normalize_query_text
from semblant.vision.encoder import Encoder


def embed_texts(texts: str | Iterable[str], encoder: Encoder, progress: OnProgress) -> Floats:
    """Return a unit row for each of `texts`. Raise `InputError` unless all have words."""
    is_collection = isinstance(texts, Iterable) and not isinstance(texts, str)
    normalized_texts = []
    for text in texts if is_collection else [texts]:
        if not isinstance(text, str) or not (normalized_text := normalize_query_text(text)):
            raise InputError(f"Each of `texts` must be a string with words, got {text!r:.40}.")
        normalized_texts.append(normalized_text)
    encoder.prepare(progress)
    vectors = np.empty((len(normalized_texts), encoder.space.dimensions), np.float32)
    for index, text in enumerate(normalized_texts):
        vectors[index] = encoder.encode_text(text).vector
        progress(Progress("Embedding", index + 1, len(vectors), "texts"))
    return vectors
