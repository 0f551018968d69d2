"""Define a concept that a user taught."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from semblant.common.arrays import Floats


@dataclass(frozen=True)
class CustomConcept:
    """A concept from `Library.teach`, with the embeddings that define it."""

    concept: str  # such as taught.rex
    label: str
    parent: str | None
    extends_parent: bool  # `label` is the parent's name, and still resolves to the parent
    label_embedding: "Floats | None"  # of `label`; None unless it matches the examples
    example_embeddings: "Floats"  # (examples, dimensions)
