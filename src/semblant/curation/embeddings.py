"""Read, sample and project the embeddings of many pictures, in batches of bounded size."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, convert_to_float32
from semblant.progress import OnProgress, Progress
from semblant.session.read_session import ReadSession

_PICTURE_BATCH_SIZE = 1024
_MIN_NORM = 1e-6


def normalize_rows(vectors: Floats) -> Floats:
    """Return `vectors` with unit length along the last axis. A zero vector stays zero."""
    norms = np.sqrt(np.vecdot(vectors, vectors))  # np.linalg.norm would copy the array
    unit_vectors: Floats = vectors / norms.clip(_MIN_NORM)[..., None]
    return unit_vectors


def read_embeddings(session: ReadSession, slots: Ids) -> Floats:
    """Return the unit global embedding of each of `slots`; of a video, the mean of its frames."""
    indexes, frame_slots = session.frames.expand_rows(slots)
    embeddings = convert_to_float32(session.get_embeddings().global_embeddings[frame_slots])
    if len(frame_slots) > len(slots):
        embeddings = np.add.reduceat(embeddings, np.searchsorted(indexes, range(len(slots))))
    return normalize_rows(embeddings)


def iterate_batch_indexes(count: int, stage: str, progress: OnProgress) -> Iterator[Ids]:
    """Yield `range(count)` in batches, and report the progress of `stage` after each."""
    for start in range(0, count, _PICTURE_BATCH_SIZE):
        end = min(start + _PICTURE_BATCH_SIZE, count)
        yield np.arange(start, end)
        progress(Progress(stage, end, count, "pictures"))


def transform_embeddings(
    session: ReadSession,
    slots: Ids,
    transform: Callable[[Floats], NDArray[Any]],
    stage: str,
    progress: OnProgress,
) -> NDArray[Any]:
    """Return the concatenated results of `transform` on the embeddings of the non-empty `slots`."""
    batches = iterate_batch_indexes(len(slots), stage, progress)
    return np.concatenate([transform(read_embeddings(session, slots[batch])) for batch in batches])


def sample_indexes(count: int, max_sample_size: int) -> Ids:
    """Return a reproducible random sample of `range(count)`, in ascending order."""
    return np.sort(np.random.default_rng(0).permutation(count)[:max_sample_size])


class PrincipalAxes(NamedTuple):
    """A projection by principal component analysis."""

    mean: Floats
    axes: Floats  # (dimensions, components), by descending variance

    @classmethod
    def fit_vectors(cls, vectors: Floats, max_component_count: int) -> Self:
        """Return the projection to the first components of the non-empty `vectors`."""
        mean = vectors.mean(axis=0)
        centered = vectors - mean
        axes = np.linalg.eigh(centered.T @ centered).eigenvectors[:, ::-1]
        return cls(mean, axes[:, :max_component_count].copy())

    def project_vectors(self, vectors: Floats) -> Floats:
        """Return the coordinates of `vectors`, scaled to unit length."""
        return normalize_rows((vectors - self.mean) @ self.axes)
