"""Search pictures by what is in them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from semblant.errors import (
    ClusterError,
    ConceptConflictError,
    InputError,
    LibraryBusyError,
    LibraryError,
    ModelError,
    NoLibraryError,
    NotFoundError,
    PictureError,
    SemblantError,
)

if TYPE_CHECKING:
    from semblant.datatypes.box import Box
    from semblant.datatypes.curation import EmbeddingPlot, LabelError, LabelErrors, PictureCluster
    from semblant.datatypes.description import Description
    from semblant.datatypes.hits import Hit, Hits
    from semblant.datatypes.people import Face, Person
    from semblant.datatypes.results import Answer, Checkup, Duplicates, Report, Taught
    from semblant.datatypes.status import Status
    from semblant.datatypes.user_data import Album, SavedSearch, TagCorrection
    from semblant.library import Library
    from semblant.progress import Progress

__all__ = [
    "Album",
    "Answer",
    "Box",
    "Checkup",
    "ClusterError",
    "ConceptConflictError",
    "Description",
    "Duplicates",
    "EmbeddingPlot",
    "Face",
    "Hit",
    "Hits",
    "InputError",
    "LabelError",
    "LabelErrors",
    "Library",
    "LibraryBusyError",
    "LibraryError",
    "ModelError",
    "NoLibraryError",
    "NotFoundError",
    "Person",
    "PictureCluster",
    "PictureError",
    "Progress",
    "Report",
    "SavedSearch",
    "SemblantError",
    "Status",
    "TagCorrection",
    "Taught",
]

# Imported on first use, because every command and every child process imports this package.
_MODULES_BY_NAME = {
    "Library": "semblant.library",
    "Progress": "semblant.progress",
    "Box": "semblant.datatypes.box",
    "Status": "semblant.datatypes.status",
    "Description": "semblant.datatypes.description",
    "Answer": "semblant.datatypes.results",
    "Checkup": "semblant.datatypes.results",
    "Duplicates": "semblant.datatypes.results",
    "Face": "semblant.datatypes.people",
    "Person": "semblant.datatypes.people",
    "EmbeddingPlot": "semblant.datatypes.curation",
    "LabelError": "semblant.datatypes.curation",
    "LabelErrors": "semblant.datatypes.curation",
    "PictureCluster": "semblant.datatypes.curation",
    "Hit": "semblant.datatypes.hits",
    "Hits": "semblant.datatypes.hits",
    "Report": "semblant.datatypes.results",
    "Taught": "semblant.datatypes.results",
    "Album": "semblant.datatypes.user_data",
    "SavedSearch": "semblant.datatypes.user_data",
    "TagCorrection": "semblant.datatypes.user_data",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES_BY_NAME]
