"""Define the protocol of an object detector."""

from typing import TYPE_CHECKING, Protocol

from semblant.detections import Detections, DetectorName
from semblant.progress import OnProgress

if TYPE_CHECKING:
    from PIL.Image import Image


class Detector(Protocol):
    """Detects objects of a fixed set of classes. Constructing one loads no model."""

    @property
    def name(self) -> DetectorName:
        """Return the model, revision and class names, which identify stored detections."""

    @property
    def side(self) -> int:
        """Return the shorter side in pixels beyond which more resolution does not help."""

    def prepare(self, progress: OnProgress) -> None:
        """Download and build the model. Called before `detect`; cheap if it is cached."""

    def detect(self, image: "Image", *, bulk: bool) -> Detections:
        """Return every candidate object in the RGB `image`, including those with low scores.

        With `bulk`, many threads call this concurrently, and each should use one core.
        """
