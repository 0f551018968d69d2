"""Define a retrieval system. Each paper's method is one, and `eval` composes others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from semblant.papers.descriptor import GLOBAL_EMBEDDING_DESCRIPTOR, Descriptor
from semblant.papers.settings import PaperSettings


@dataclass(frozen=True)
class PaperSystem:
    """Specify a retrieval system: weighted descriptors, a kind of index, and their parameters."""

    descriptor_weights: Mapping[Descriptor, float]  # in the fused distance
    index_kind: str  # one of `semblant.index.KINDS`
    index_options: Mapping[str, Any] = field(default_factory=dict)  # for `semblant.index.build`
    settings: PaperSettings = field(default_factory=PaperSettings)
    indexed_descriptor: Descriptor | None = None  # if set, the only descriptor that is indexed
    uses_query_words: bool = False  # visual words are the query's objects, not the hits' labels
    uses_ontology: bool = False  # the ontology's answer for the visual words narrows the result set
    narrows_by_query_words: bool = True  # the value of `uses_query_words` with the ontology

    def add_ontology(self) -> Self:
        """Return a copy whose result set is narrowed by the ontology."""
        return replace(self, uses_ontology=True, uses_query_words=self.narrows_by_query_words)

    def replace_descriptors_with_encoder(self) -> Self:
        """Return a copy whose only descriptor is the encoder's global embedding."""
        return replace(self, descriptor_weights={GLOBAL_EMBEDDING_DESCRIPTOR: 1})

    def shares_index_with(self, other: "PaperSystem") -> bool:
        """Return whether `other` differs from this system at most in its use of the ontology."""
        return self.add_ontology() == other.add_ontology()

    @property
    def needs_objects(self) -> bool:
        return any(descriptor.needs_objects for descriptor in self.descriptor_weights)

    @property
    def is_from_encoder(self) -> bool:
        return all(descriptor.is_from_encoder for descriptor in self.descriptor_weights)

    @property
    def needs_regions(self) -> bool:
        return any(descriptor.needs_regions for descriptor in self.descriptor_weights)

    @property
    def direct_descriptor(self) -> Descriptor | None:
        """Return the descriptor whose rows are indexed directly, or None if kernel PCA is used."""
        first, *others = (
            [self.indexed_descriptor] if self.indexed_descriptor else self.descriptor_weights
        )
        return first if first.is_vector and not others else None

    @property
    def is_per_region(self) -> bool:
        """Return whether the index holds one vector per region instead of one per picture."""
        return bool(self.direct_descriptor and self.direct_descriptor.is_per_region)
