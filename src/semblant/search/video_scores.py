"""Remove what the best of a video's frames gains by chance, so that videos and stills compare."""

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.ranking.config import CONFIG
from semblant.session.read_session import ReadSession

_FRAME_BATCH_SIZE = 4096


def compute_video_penalties(
    session: ReadSession, slots: Ids, scores: Floats, term_weight: float
) -> Floats:
    """Return what to subtract from the `scores` of `slots`, in which a video is consecutive.

    The best frame's score is lowered towards the mean of its scene, and by a term that grows with
    the number of frames. All frames of a video get that penalty, which is never negative, and a
    still gets 0. `scores` have the spread of a term whose weight is `term_weight`.
    """
    frames = session.frames
    penalties = np.zeros(len(slots), np.float32)
    rows = np.flatnonzero(frames.video_mask[slots])
    if not len(rows):
        return penalties
    slots = slots[rows]
    scores = scores[rows]
    is_first = np.diff(frames.get_video_slots(slots), prepend=-1) != 0
    video_indexes = np.cumsum(is_first) - 1
    best_rows = frames.select_best_frames(slots, scores)[video_indexes]
    weights = _compute_scene_weights(session, slots, slots[best_rows])
    weighted_gaps = np.bincount(video_indexes, weights * (scores[best_rows] - scores))
    scene_gaps = weighted_gaps / np.bincount(video_indexes, weights).clip(1)
    scene_penalties = np.minimum(scene_gaps, CONFIG.max_scene_penalty / term_weight)
    # The maximum of n noisy scores exceeds their mean by about the square root of log n.
    count_penalties = CONFIG.frame_count_weight * np.sqrt(np.log(frames.get_frame_counts(slots)))
    penalties[rows] = scene_penalties[video_indexes] + count_penalties / term_weight
    return penalties


def _compute_scene_weights(session: ReadSession, slots: Ids, best_slots: Ids) -> Floats:
    """Return, from 0 to 1, whether each of `slots` shows the scene of its item of `best_slots`."""
    embeddings = session.get_embeddings().global_embeddings
    cosines = np.empty(len(slots), np.float32)
    for start in range(0, len(slots), _FRAME_BATCH_SIZE):
        batch = slice(start, start + _FRAME_BATCH_SIZE)
        cosines[batch] = np.vecdot(
            embeddings[slots[batch]], embeddings[best_slots[batch]], dtype=np.float32
        )
    return np.interp(cosines, CONFIG.same_scene_cosine_range, (0, 1)).astype(np.float32)
