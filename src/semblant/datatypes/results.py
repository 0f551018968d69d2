"""Define the other results of `Library`'s methods.

Creating a dataclass takes about a millisecond, so a search or `status` never imports this module.
"""

from dataclasses import dataclass, field
from pathlib import Path

from semblant.datatypes.box import Box
from semblant.datatypes.description import ConceptDescription
from semblant.datatypes.file_results import SkippedFile
from semblant.datatypes.hits import Hits
from semblant.datatypes.people import Face
from semblant.datatypes.text_line import TextLine
from semblant.datatypes.user_data import TagCorrection


@dataclass(frozen=True)
class PictureObject:
    """An object in a picture, with its bounding box."""

    label: str
    concept: str
    confidence: float
    source: str
    box: Box
    time: float | None = None  # of the video's frame that `box` is in, in seconds


@dataclass(frozen=True)
class PictureIdentity:
    """The id, content digest, path and upright pixel size of a picture."""

    id: int
    digest: str
    path: Path
    width: int
    height: int


@dataclass(frozen=True)
class PictureDetails(PictureIdentity):
    """Everything that a library stores about one picture."""

    size: int  # bytes
    copies: tuple[Path, ...]
    companions: tuple[Path, ...]
    offline: bool
    metadata: dict[str, str | int | float | bool] = field(hash=False)  # only the known values
    fields: dict[str, str | int | float | bool] = field(hash=False)  # from a catalogue
    objects: tuple[PictureObject, ...]
    concepts: tuple[ConceptDescription, ...]
    faces: tuple[Face, ...] = ()
    text_lines: tuple[TextLine, ...] = ()  # in reading order
    albums: tuple[str, ...] = ()  # their names
    corrections: tuple[TagCorrection, ...] = ()


@dataclass(frozen=True)
class Preview:
    """A downscaled JPEG of a picture."""

    jpeg: bytes = field(repr=False)
    width: int  # of the upright original
    height: int
    stand_in: bool = False  # the file is offline or modified, so a later preview may differ


@dataclass(frozen=True)
class ConceptSummary:
    """A concept and its picture count, for browsing the taxonomy."""

    label: str
    concept: str
    pictures: int  # that contain the concept or one of its descendants
    has_kinds: bool


@dataclass(frozen=True)
class VisualWordAnnotation:
    """The ontology's annotations of a visual word."""

    label: str
    concept: str
    synonyms: tuple[str, ...]
    hypernyms: tuple[str, ...]  # labels, nearest first
    definition: str | None  # None without an installed WordNet


@dataclass(frozen=True)
class Answer:
    """The results of the ontology queries that were generated from the visual words of hits."""

    annotations: tuple[VisualWordAnnotation, ...]
    with_all: tuple[Path, ...]  # a file of each picture that contains all the words
    with_any: tuple[Path, ...]


@dataclass(frozen=True)
class ImportReport:
    """The result of importing a label file or a catalogue."""

    source: Path
    pictures: int  # that `source` describes
    unmatched: tuple[str, ...]  # its names or rows that match no picture
    notes: tuple[str, ...]


@dataclass
class Report:
    """The result of one `Library.index` call. The numbers count files unless noted."""

    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    missing: int = 0
    examined: int = 0  # pictures, and not files, that the detector processed
    measured: int = 0  # pictures that got the descriptors of a paper's method
    companions: int = 0  # RAW files and Live Photo videos that belong to a picture
    passed_over: int = 0  # documents and other files; with `videos=False`, new videos too
    skipped: list[SkippedFile] = field(default_factory=list)
    offline: list[Path] = field(default_factory=list)  # directories that are missing or empty
    notes: list[str] = field(default_factory=list)
    labels: ImportReport | None = None
    metadata: ImportReport | None = None
    device: str | None = None  # the GPU that ran the models
    cloud_only: int = 0  # not opened, because that would download them
    analyzed: dict[str, int] = field(default_factory=dict)  # pictures, by registered analyzer
    upgraded: int = 0  # pictures whose draft embeddings, from `fast=True`, were replaced


@dataclass(frozen=True)
class Checkup:
    """The result of `Library.check`. It is truthy if `ok` is."""

    ok: bool
    problems: tuple[str, ...]  # that the library has now
    repaired: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Taught:
    """The result of `Library.teach`."""

    label: str
    concept: str
    is_a: str | None  # the parent's label
    name_used: bool  # the label is used as evidence, because it describes the examples
    replaces: bool  # the label named a vocabulary concept, and now names this one
    pictures: int  # that now contain the concept
    example_count: int = 0  # examples that it has now
    discarded_example_count: int = 0  # earlier examples that this call removed
    notes: tuple[str, ...] = ()  # on discarded examples, and on a word whose meaning changed


@dataclass(frozen=True)
class Duplicates:
    """A group of files that show one picture or, if `similar`, different shots of one scene."""

    paths: tuple[Path, ...]  # the likeliest original first, or the sharpest shot
    ids: tuple[int, ...]  # the picture id of each path
    sizes: tuple[tuple[int, int, int], ...]  # the width, height and byte count of each path
    identical: bool  # all have the same bytes
    extras: tuple[Path, ...] = ()  # redundant: a file that is not an extra is at least as good
    protected: tuple[Path, ...] = ()  # in an application bundle, or possibly a second mount
    edits: tuple[tuple[str, ...], ...] = ()  # from the first file to each path, such as "mirrored"
    similar: bool = False  # the files are not copies, so there are no extras


@dataclass(frozen=True)
class DemoResult:
    """The indexing report and the example searches of `Library.demo`."""

    report: Report
    searches: dict[str, Hits]  # keyed by the equivalent arguments of `semblant search`
