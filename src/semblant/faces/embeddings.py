"""Define a face as the models return it, and the stored form of its embedding."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats
from semblant.datatypes.box import Box

FACE_MODEL_VERSION = "yunet-2023mar sface-2021dec 1"  # a new one makes every picture pending
EMBEDDING_SIZE = 128
# A face of lower quality is weak: it may join a cluster, but never starts or changes one.
MIN_STRONG_QUALITY = 0.5


class EncodedFace(NamedTuple):
    """A face that the models found."""

    box: Box
    quality: float  # from 0 to 1
    embedding: Floats | None  # a unit vector; None if the face is too poor to be recognized


def pack_embedding(embedding: Floats) -> bytes:
    return embedding.astype("<f2").tobytes()


def unpack_embeddings(blobs: Iterable[bytes]) -> Floats:
    """Return a row for each of `blobs`."""
    return np.frombuffer(b"".join(blobs), "<f2").reshape(-1, EMBEDDING_SIZE).astype(np.float32)
