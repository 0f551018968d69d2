"""Read one unit vector for each picture or video."""

from collections.abc import Sequence

import numpy as np

from semblant.common.arrays import Floats, normalize_vectors
from semblant.session.read_session import ReadSession


def read_unit_embeddings(
    session: ReadSession, slots: Sequence[int], times: Sequence[float | None]
) -> Floats:
    """Return a row for each of `slots`. A video has its frame at its time, or else their mean."""
    stored_embeddings = session.get_embeddings().global_embeddings
    slot_array = np.array(slots, np.int64)
    embeddings = stored_embeddings[slot_array].astype(np.float32)
    for row in np.flatnonzero(session.frames.get_frame_counts(slot_array) > 1).tolist():
        slot, time = slots[row], times[row]
        if time is not None:
            embeddings[row] = stored_embeddings[session.frames.find_nearest_frame(slot, time)]
        else:
            frame_embeddings = stored_embeddings[session.frames.list_slots(slot)]
            embeddings[row] = frame_embeddings.mean(axis=0, dtype=np.float32)
    return normalize_vectors(embeddings)
