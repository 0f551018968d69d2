"""Define the protocol of an encoder."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

from semblant.encoding import Encoding, Space
from semblant.progress import OnProgress

if TYPE_CHECKING:
    from PIL.Image import Image

    from semblant.common.arrays import Floats

# The `Space.preprocessing` of `TransformersEncoder`. Libraries store it, so it must not change.
TRANSFORMERS_PREPROCESSING = "sRGB on white, squeezed, as transformers runs it; Ward regions"


class EncodedText(NamedTuple):
    """The embedding of a text."""

    vector: "Floats"
    length: int  # in tokens
    cut: bool  # whether the text was too long, and was truncated


class Baselines(NamedTuple):
    """The mean vectors of generic queries: the component that all queries of a kind share."""

    text: "Floats"
    part: "Floats"  # of crops of pictures


class Encoder(Protocol):
    """Embeds pictures, regions and text in one vector space. Constructing one loads no model.

    An encoder that runs on a GPU also has `batch`: how many more threads than cores should call it.
    """

    @property
    def space(self) -> Space:
        """Return the identity and the dimensions of the vectors that this encoder computes."""

    @property
    def side(self) -> int:
        """Return the width and height in pixels beyond which more resolution does not help."""

    def prepare(self, progress: OnProgress) -> None:
        """Download and build the model. Called before encoding; cheap if it is cached."""

    def encode_picture(self, image: "Image") -> Encoding:
        """Encode the RGB `image` and its regions on one core. Called from concurrent threads."""

    def encode_example(self, image: "Image") -> "Floats":
        """Return only the global embedding of `image`, for a query."""

    def encode_patches(self, image: "Image", *, bulk: bool) -> "Floats":
        """Return unit features (rows, columns, width) on a regular grid over `image`, for masks.

        With `bulk`, many threads call this concurrently, and each should use one core.
        """

    def encode_text(self, text: str) -> EncodedText:
        """Return the unit vector of `text`, which is truncated if it has too many tokens."""

    def baselines(self) -> Baselines:
        """Return the mean vectors of generic text queries and of generic crops."""
