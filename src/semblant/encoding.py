"""Define the output of a picture encoder, and the vector space that it belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from semblant.common.arrays import Floats, Mask


@dataclass(frozen=True)
class Space:
    """The identity of an embedding space. Vectors are comparable only within one space."""

    model: str
    revision: str
    preprocessing: str
    dimensions: int
    regions: int  # the number of regions per picture


@dataclass(frozen=True)
class Encoding:
    """Unit vectors for a picture and for its regions."""

    whole: "Floats"  # (dimensions,)
    regions: "Floats"  # (regions, dimensions)
    boxes: "Floats"  # (regions, 4): left, top, right, bottom, as fractions of the picture
    # (regions, rows, columns) on a uniform grid. Each cell belongs to one region.
    members: "Mask | None" = None

    @classmethod
    def stack_encodings(cls, encodings: Sequence["Encoding"]) -> "Encoding":
        """Return `encodings` as one batch with a leading picture axis. `members` is omitted."""
        import numpy as np

        rows = ((encoding.whole, encoding.regions, encoding.boxes) for encoding in encodings)
        columns = zip(*rows, strict=True)
        return cls(*map(np.stack, columns))
