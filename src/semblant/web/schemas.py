"""Define the API's requests and responses, where they differ from the library's result types."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, Field
from starlette.responses import Response

from semblant.common.text import serialize_json
from semblant.datatypes.box import Box
from semblant.datatypes.description import ConceptDescription
from semblant.datatypes.hits import Hit, InterpretedPhrase
from semblant.datatypes.people import Face
from semblant.datatypes.results import Duplicates
from semblant.datatypes.status import Status
from semblant.datatypes.text_line import TextLine
from semblant.library import METHOD_NAMES
from semblant.web.indexer import IndexingState

MAX_PICTURE_ID = 2**53
PictureIdParameter = Annotated[int, Field(ge=1, le=MAX_PICTURE_ID)]
BOX_PATTERN = r"^([0-9]{1,9},){3}[0-9]{1,9}$"
_PICTURE_NAME_PATTERN = r"^([0-9]{1,15}|u[0-9a-f]{24})$"
PictureNameParameter = Annotated[
    str, Path(pattern=_PICTURE_NAME_PATTERN, description="A picture's id, or an upload's")
]
if TYPE_CHECKING:
    MethodParameter = str
else:
    MethodParameter = Literal[METHOD_NAMES]


class UnvalidatedJsonResponse(Response):
    """Serialize results to JSON without validation, which would be much of a search's time."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return serialize_json(content).encode()


class SearchRequest(BaseModel, extra="forbid"):
    """Specify a search: its text, conditions, example, feedback and page of hits."""

    q: str = Field(
        "", max_length=10_000, description="Words, a condition, or WORDS where CONDITION"
    )
    text: str = Field("", description="Words, as `Library.search` takes them")
    where: list[str] = Field([], max_length=100, description="Conditions, all of which must hold")
    like: list[Annotated[str, Field(pattern=_PICTURE_NAME_PATTERN)]] = Field(
        [], max_length=100, description="Ids of pictures or uploads; a hit resembles one"
    )
    vector: str | None = Field(
        None, max_length=60_000, description="Comma-separated numbers, instead of `like`"
    )
    box: str | None = Field(None, pattern=BOX_PATTERN, description="left,top,right,bottom")
    time: float | None = Field(None, ge=0, description="The frame of the video `like`, in seconds")
    relevant: list[PictureIdParameter] = []
    irrelevant: list[PictureIdParameter] = []
    method: MethodParameter = "default"
    sort: str = Field("relevance", description='relevance, date, or fields: "artist, height desc"')
    cutoff: bool = True
    exact: bool = False
    literal: bool = Field(False, description="Read no condition, date, name, count or negation")
    unsure: bool = Field(False, description="The pictures for which the condition is undecided")
    limit: int = Field(20, ge=0, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class ExportRequest(SearchRequest):
    """Specify an export format, and optionally a search that selects the pictures."""

    format: Literal["turtle", "n3", "rdfxml", "jsonld", "csv", "coco", "yolo", "parquet"] = "csv"
    split: str | None = Field(None, description="The share of val, or such as 0.8,0.1,0.1")
    base_iri: str | None = None
    coordinates: bool = False
    limit: int | None = Field(None, ge=0, le=10**9)  # type: ignore[assignment]


class TeachRequest(BaseModel, extra="forbid"):
    """Specify a custom concept. `examples` are picture ids or upload ids."""

    name: str = Field(max_length=200)
    examples: list[Annotated[str, Field(pattern=_PICTURE_NAME_PATTERN)] | PictureIdParameter] = (
        Field([], max_length=200)
    )
    is_a: str | None = Field(None, max_length=200)
    extend: bool = Field(False, description="Add the examples to a taught concept")
    replace: bool = Field(
        True, description="If false, 409 instead of discarding examples or taking a built-in word"
    )


@dataclass(frozen=True)
class ErrorResponse:
    """Report why a request failed."""

    detail: str


@dataclass(frozen=True)
class TeachingConflictResponse(ErrorResponse):
    """Report that teaching would discard examples or override a built-in word."""

    can_extend: bool  # `extend` would keep the examples


@dataclass(frozen=True)
class SearchResponse:
    """Hold the fields of `Hits`, and the `text` and `where` that the request was parsed into."""

    hits: tuple[Hit, ...]
    total: int
    exact: bool
    weaker: int
    pending: int
    remedy: str
    unsure: int
    notes: tuple[str, ...]
    words: dict[str, int]
    concepts: tuple[str, ...]
    sparql: str
    sparql_and: str
    sparql_where: str | None
    interpretation: tuple[InterpretedPhrase, ...]
    missing_shards: tuple[int, ...]
    text: str | None
    where: str | None


@dataclass(frozen=True)
class UploadResponse:
    """Hold an upload's id and its size in pixels."""

    id: str
    width: int
    height: int


@dataclass(frozen=True)
class MaskedPart:
    """Describe an object or a region, with its mask."""

    label: str
    concept: str
    score: float
    box: Box
    mask: str  # a data URI of a PNG to stretch over the box: opaque white where the part is


@dataclass(frozen=True)
class DescriptionResponse:
    """Hold the objects, regions, concepts and visual words that the models find in a picture."""

    width: int
    height: int
    objects: list[MaskedPart]
    regions: list[MaskedPart]
    concepts: tuple[ConceptDescription, ...]
    words: dict[str, int]
    location: str | None
    taken: str | None
    date_source: str | None
    faces: tuple[Face, ...]
    text_lines: tuple[TextLine, ...]


@dataclass(frozen=True)
class StatusResponse:
    """Hold the library's status and the state of background indexing."""

    status: Status | None  # None until there is a library
    indexing: IndexingState


@dataclass(frozen=True)
class DuplicateGroupsResponse:
    """Hold one page of duplicate groups, and the `total` number of groups."""

    groups: list[Duplicates]
    total: int
