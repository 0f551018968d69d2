"""Define the parameters of descriptors and rankings. Indexes have separate options."""

import math
from dataclasses import dataclass

from semblant.errors import InputError
from semblant.index.papers.options import validate_integer_option, validate_number_option


@dataclass(frozen=True)
class PaperSettings:
    """Hold a system's validated parameters. The field names are public `eval --set` names."""

    seed: int = 0
    words: int = 256  # visual words in the thesaurus
    mix: float = 0.5  # weight of the Gaussian in the mixed kernel; the rest is polynomial
    landmarks: int = 128  # sample size of a Nyström approximation
    components: int = 48  # output dimensions of kernel PCA
    order: float = 2  # of the Minkowski distance by which a query descends a tree
    size: int = 200  # of the result set, for an index that does not define one
    rerank: bool = False  # hashing only selects the result set, and the fused distance orders it

    def __post_init__(self) -> None:
        """Raise an InputError if a field has the wrong type or is out of range."""
        validate_integer_option("seed", self.seed, 0)
        validate_integer_option("words", self.words, 1, 4096)
        validate_number_option("mix", self.mix, 0, 1)
        validate_integer_option("landmarks", self.landmarks, 2, 4096)
        validate_integer_option("components", self.components, 1, 4096)
        validate_number_option("order", self.order, 1, math.inf)
        validate_integer_option("size", self.size, 1)
        if not isinstance(self.rerank, bool):
            raise InputError(f"rerank must be true or false, and not {self.rerank!r}.")
