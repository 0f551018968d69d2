"""Define the result of `Library.describe`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from semblant.datatypes.box import Box
from semblant.datatypes.people import Face
from semblant.datatypes.text_line import TextLine

if TYPE_CHECKING:
    from PIL.Image import Image

    from semblant.common.arrays import Mask


@dataclass(frozen=True)
class Part:
    """A detected object or a labelled region of a picture."""

    label: str
    concept: str
    score: float
    box: Box
    _mask: Callable[[], "Mask"] = field(repr=False, compare=False)

    @property
    def mask(self) -> "Mask":
        """Return a boolean array of shape (height, width), computed on first access."""
        return self._mask()


@dataclass(frozen=True)
class ConceptDescription:
    """A concept that a picture contains, with its confidence and ontology annotations."""

    label: str
    concept: str
    confidence: float
    source: str
    hypernyms: tuple[str, ...]  # labels, nearest first
    definition: str | None  # None without an installed WordNet


@dataclass(frozen=True)
class Description:
    """The objects, regions and concepts in a picture of `width` by `height` pixels."""

    width: int
    height: int
    objects: tuple[Part, ...]
    regions: tuple[Part, ...]
    concepts: tuple[ConceptDescription, ...]
    words: dict[str, int]  # how many objects and regions have each label
    location: str | None  # such as "Florence, Tuscany, Italy"
    taken: str | None  # in ISO 8601, as precise as its source
    date_source: str | None
    _draw: Callable[[], "Image"] = field(repr=False, compare=False)
    _html: Callable[["Description"], str] = field(repr=False, compare=False)
    faces: tuple[Face, ...] = ()  # the library's, if the picture is indexed
    text_lines: tuple[TextLine, ...] = ()  # in reading order
    time: float | None = None  # of the described frame of a video, in seconds

    def _repr_html_(self) -> str:
        return self._html(self)

    def draw(self) -> "Image":
        """Return the picture, possibly downscaled, with the object masks and all labels drawn."""
        return self._draw()
