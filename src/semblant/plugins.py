"""The `Analyzer` protocol, and the registry of the analyzers that `index` runs."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar, get_args

from semblant.datatypes.box import Box
from semblant.errors import InputError, PictureError
from semblant.progress import OnProgress

if TYPE_CHECKING:
    from PIL.Image import Image

OBJECT_ANALYZER_NAME = "objects"

FieldType = Literal["integer", "number", "date", "boolean", "text"]
FieldValue = int | float | bool | str  # a date is ISO 8601 text
Result_co = TypeVar("Result_co", covariant=True)


class AnalyzerField(NamedTuple):
    """A value that an analyzer supplies to `where` conditions, CSV and RDF."""

    name: str
    value_type: FieldType
    aliases: tuple[str, ...] = ()


class AnalysisInput(NamedTuple):
    """One picture to analyze."""

    path: Path
    width: int  # in pixels of the upright original
    height: int
    image: "Image | None"  # upright RGB, shared with other analyzers; None without an `input_size`
    dependencies: Mapping[str, Any]  # the stored result of each analyzer in `depends_on`
    time: float | None = None  # in seconds, if the picture is a sampled frame of the video `path`


class AnalysisItem(NamedTuple):
    """One thing that an analyzer found. Without `box` and `time`, it is about the whole picture."""

    values: Mapping[str, FieldValue | None]  # by field name
    box: Box | None = None
    time: float | None = None  # of a video frame, in seconds
    data: bytes | None = None  # stored as it is, and never exported


class Analyzer(Protocol[Result_co]):
    """Compute a result for each picture, without access to the library.

    Several threads call it at once, and it is pickled for Ray. A subclass inherits the defaults.
    """

    name: str
    version: str  # a different one makes every picture pending again
    input_size: int | None  # the minimum side of `AnalysisInput.image`; None needs no pixels
    depends_on: tuple[str, ...] = ()  # "objects", or analyzers that were registered earlier
    fields: tuple[AnalyzerField, ...] = ()

    def prepare(self, progress: OnProgress) -> None:
        """Download or load models. Each process calls it before its first batch of a pass."""
        return

    def analyze_batch(self, inputs: Sequence[AnalysisInput]) -> Sequence[Result_co | PictureError]:
        """Return a result for each of `inputs`, or a `PictureError` to skip that picture."""


ItemAnalyzer: TypeAlias = Analyzer[Sequence[AnalysisItem]]

_NAME_PATTERN = "[a-z][a-z0-9_]*"
# Each registration's analyzer, or its "module:Class" string until the first use imports it.
_registrations: dict[object, str | ItemAnalyzer] = {}


def register_analyzer(analyzer: str | ItemAnalyzer) -> ExitStack:
    """Register an analyzer for all libraries in this process, as an instance or "module:Class".

    A string is imported on first use. To undo the registration, call `close` on the returned
    object, or use it in a `with` statement.
    """
    key = object()
    _registrations[key] = analyzer
    registration = ExitStack()
    registration.callback(_registrations.pop, key)
    return registration


def load_analyzers() -> dict[str, ItemAnalyzer]:
    """Return the registered analyzers by name, in order. Raise InputError for an invalid one."""
    analyzers: dict[str, ItemAnalyzer] = {}
    for key, entry in list(_registrations.items()):
        analyzer = _import_analyzer(entry) if isinstance(entry, str) else entry
        _validate_analyzer(analyzer, analyzers)
        _registrations[key] = analyzers[analyzer.name] = analyzer
    return analyzers


def depends_on_objects(analyzer_name: str) -> bool:
    """Return whether a registered analyzer waits for the detector, directly or through another."""
    return any(
        name == OBJECT_ANALYZER_NAME or depends_on_objects(name)
        for name in load_analyzers()[analyzer_name].depends_on
    )


def _import_analyzer(dotted_name: str) -> ItemAnalyzer:
    """Return a new instance of "module:Class". Raise InputError if it cannot be imported."""
    try:
        analyzer_class = resolve_name(dotted_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the analyzer {dotted_name!r}: {error}") from error
    analyzer: ItemAnalyzer = analyzer_class()
    return analyzer


def _validate_analyzer(analyzer: ItemAnalyzer, earlier: Mapping[str, ItemAnalyzer]) -> None:
    """Raise InputError if `analyzer` is incomplete, or conflicts with the `earlier` analyzers."""
    for attribute in ("name", "version", "input_size", "depends_on", "fields"):
        if not hasattr(analyzer, attribute):
            raise InputError(f"analyzer {analyzer!r} has no attribute {attribute!r}")
    prefix = f"analyzer {analyzer.name!r}"
    if isinstance(analyzer, type):
        raise InputError(f"{prefix} was registered as a class; register an instance of it")
    for attribute in ("depends_on", "fields"):
        if isinstance(value := getattr(analyzer, attribute), str | AnalyzerField):
            raise InputError(f"{prefix}: {attribute} must be a tuple, such as ({value!r},)")
    known_names = [OBJECT_ANALYZER_NAME, *earlier]
    if analyzer.name in known_names:
        raise InputError(f"{prefix} is already registered")
    for dependency in analyzer.depends_on:
        if dependency not in known_names:
            raise InputError(
                f"{prefix} depends on {dependency!r}, which is not registered before it; "
                f"expected one of: {', '.join(known_names)}"
            )
    field_names = [field.name for other in earlier.values() for field in other.fields]
    for field in analyzer.fields:
        if not re.fullmatch(_NAME_PATTERN, field.name):
            raise InputError(f"{prefix}: field name {field.name!r} must match {_NAME_PATTERN}")
        if field.name in field_names:
            raise InputError(f"{prefix}: field {field.name!r} is already declared")
        if field.value_type not in get_args(FieldType):
            raise InputError(
                f"{prefix}: field {field.name!r} has value_type {field.value_type!r}; "
                f"expected one of: {', '.join(get_args(FieldType))}"
            )
        field_names.append(field.name)
