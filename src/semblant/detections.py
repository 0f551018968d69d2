"""Define the identity and the output of an object detector."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from semblant.common.arrays import Floats, Ids, Mask


@dataclass(frozen=True)
class DetectorName:
    """The identity of a detector, and the classes that it detects."""

    model: str
    revision: str
    classes: tuple[str, ...]  # words that the vocabulary knows


@dataclass(frozen=True)
class Detections:
    """One row per detection. One object may have rows for several classes, with the same box."""

    classes: "Ids"  # indexes into `DetectorName.classes`
    scores: "Floats"  # 0 to 1
    boxes: "Floats"  # (rows, 4): left, top, right, bottom, as fractions of the picture
    # (rows, side, side), each stretched over its box. If None, masks are segmented on demand.
    masks: "Mask | None" = None
