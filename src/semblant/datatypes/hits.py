"""Define the results of a search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, overload

from semblant.datatypes.box import Box
from semblant.datatypes.evidence import Evidence
from semblant.datatypes.file_results import WrittenFiles


@dataclass(frozen=True)
class Hit:
    """One picture or video that a search returned."""

    id: int  # identifies the content; stable across moves and renames
    digest: str  # the SHA-256 of the content, in hexadecimal
    path: Path
    width: int  # in pixels of the upright picture
    height: int
    date: str  # in ISO 8601: when it was taken, or else when its oldest file was modified
    score: float  # higher is better; comparable within one search
    why: str  # `evidence` as a sentence
    box: Box | None  # the part that matched best
    concepts: dict[str, float] = field(hash=False)  # the confidence of each label, best first
    given: tuple[str, ...]  # the labels in `concepts` that come from the user, not a model
    companions: tuple[Path, ...]  # RAW files of the same shot, and a Live Photo's video
    copies: tuple[Path, ...]  # other files with the same bytes
    offline: bool  # its directory was missing at the last scan
    evidence: tuple[Evidence, ...] = field(default=(), repr=False, compare=False)
    # That it matches the query. None with feedback, a paper's method or an uncalibrated encoder.
    probability: float | None = field(default=None, compare=False)
    time: float | None = None  # of the video's frame that matched best, in seconds
    duration: float | None = None  # of a video, in seconds


PhraseKind = Literal[
    "date",
    "location",
    "person",
    "count",
    "negation",
    "path",
    "identifier",
    "list",
    "appearance",
    "type",
]


@dataclass(frozen=True)
class InterpretedPhrase:
    """A phrase of the query's text, and the `where` condition that it became."""

    phrase: str  # as it was typed
    kind: PhraseKind
    condition: str  # empty for a negation of something that only the encoder can judge
    # If False, the condition only raises the score: the phrase may also describe the content.
    is_required: bool = True
    # The query's text without this phrase and its preposition, or for a count, without the number.
    text_without: str = field(default="", repr=False, compare=False)


@dataclass(frozen=True)
class Hits(Sequence[Hit]):
    """The hits of a search, best first, with statistics and generated queries."""

    hits: tuple[Hit, ...]
    total: int  # the number of hits without a limit or an offset
    exact: bool  # if False, the index pruned most pictures before the cut-off was applied
    weaker: int  # pictures that the cut-off left out
    pending: int  # pictures that could not be evaluated, because a model has not processed them
    remedy: str = field(repr=False)  # the command that processes the pending pictures
    unsure: int  # processed pictures for which the condition is neither true nor false
    notes: tuple[str, ...]  # remarks on the query, such as that its text was truncated
    words: dict[str, int] = field(hash=False)  # the hit count of each most frequent label
    concepts: tuple[str, ...] = field(repr=False)  # those of `words`, such as dog.n.01
    sparql: str = field(repr=False)  # selects the pictures that contain any of `words`
    sparql_and: str = field(repr=False)  # selects those that contain all of `words`
    sparql_where: str | None = field(repr=False)  # selects those that satisfy the condition
    _html: "Callable[[Sequence[Hit]], str]" = field(repr=False, compare=False)
    copied: "WrittenFiles | None" = None  # the files that `copy_to` wrote
    interpretation: tuple[InterpretedPhrase, ...] = ()  # in the order of the text
    missing_shards: tuple[int, ...] = ()  # those that did not answer; `notes` says why

    def records(self) -> list[dict[str, Any]]:
        """Return a dictionary of plain values for each hit, as `pandas.DataFrame` accepts."""
        return [_convert_to_record(hit) for hit in self]

    def _repr_html_(self) -> str:
        return self._html(self)

    def __len__(self) -> int:
        return len(self.hits)

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.hits[index]


def _convert_to_record(hit: Hit) -> dict[str, Any]:
    """Return the row of `hit` in `Hits.records`: paths are strings, and the box is four keys."""
    box_values = hit.box or (None, None, None, None)
    return {
        "id": hit.id,
        "path": str(hit.path),
        "score": hit.score,
        "why": hit.why,
        **dict(zip(Box._fields, box_values, strict=True)),
        "concepts": dict(hit.concepts),
        "offline": hit.offline,
        "given": list(map(str, hit.given)),
        "companions": list(map(str, hit.companions)),
        "copies": list(map(str, hit.copies)),
        "probability": hit.probability,
        "time": hit.time,
        "duration": hit.duration,
    }
