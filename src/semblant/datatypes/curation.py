"""Define the results of curating a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from semblant.datatypes.box import Box

if TYPE_CHECKING:
    from semblant.common.arrays import Floats, Ids

LabelErrorKind = Literal["wrong", "missing", "misplaced"]


@dataclass(frozen=True)
class LabelError:
    """A label that is probably wrong, missing or misplaced."""

    picture_id: int
    path: Path
    width: int  # in pixels of the upright picture
    height: int
    kind: LabelErrorKind
    label: str | None  # the class as the label file names it; None if the label is missing
    suggestion: str | None  # the most probable class; None if the picture has all others
    box: Box | None  # as labelled, or of the object whose label is missing
    score: float  # from 0 to 1: the estimated probability of the error
    suggested_box: Box | None = None  # the detector's, for a misplaced box


@dataclass(frozen=True)
class LabelErrors(Sequence[LabelError]):
    """The suspected label errors, most probable first."""

    errors: tuple[LabelError, ...]
    total: int  # the number of errors without a limit or an offset
    checked: int  # the number of selected pictures that a label file lists
    notes: tuple[str, ...]  # remarks on what could not be checked

    def __len__(self) -> int:
        return len(self.errors)

    @overload
    def __getitem__(self, index: int) -> LabelError: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[LabelError]: ...
    def __getitem__(self, index: int | slice) -> LabelError | Sequence[LabelError]:
        return self.errors[index]


@dataclass(frozen=True)
class PictureCluster:
    """A cluster of similar pictures, the most typical first."""

    name: str  # its first concepts; unique among the clusters
    concepts: dict[str, float] = field(hash=False)  # the share of pictures with each label
    picture_ids: tuple[int, ...] = field(repr=False)
    paths: tuple[Path, ...] = field(repr=False)


@dataclass(frozen=True, eq=False)
class EmbeddingPlot:
    """A two-dimensional layout of pictures, in which similar ones are near each other."""

    paths: tuple[Path, ...] = field(repr=False)
    coordinates: "Floats" = field(repr=False)  # (paths, 2), from 0 to 1
    cluster_indexes: "Ids" = field(repr=False)  # for each path, into `cluster_names`
    cluster_names: tuple[str, ...]
    total: int  # the number of selected pictures; `paths` is a sample if there are many
    html: str = field(repr=False)  # a self-contained document
    _fragment: str = field(repr=False)

    def _repr_html_(self) -> str:
        return self._fragment
