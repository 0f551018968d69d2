"""Expose the library's operations over HTTP. A picture is an id or an upload, never a path."""

import tempfile
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse

from semblant.datatypes.browsing import MonthCount, PlaceSummary
from semblant.datatypes.hits import Hits
from semblant.datatypes.results import Checkup, ConceptSummary, Taught
from semblant.errors import ConceptConflictError, InputError, NoLibraryError
from semblant.library import Library
from semblant.web.indexer import BackgroundIndexer, IndexingState
from semblant.web.messages import reword_checkup, reword_message
from semblant.web.schemas import (
    DuplicateGroupsResponse,
    ErrorResponse,
    ExportRequest,
    MethodParameter,
    SearchRequest,
    SearchResponse,
    StatusResponse,
    TeachingConflictResponse,
    TeachRequest,
    UnvalidatedJsonResponse,
)
from semblant.web.uploads import UploadCache

_EXPORT_FILE_TYPES = {  # format: (media type, file suffix)
    "turtle": ("text/turtle", "ttl"),
    "n3": ("text/n3", "n3"),
    "rdfxml": ("application/rdf+xml", "rdf"),
    "jsonld": ("application/ld+json", "jsonld"),
    "csv": ("text/csv", "csv"),
    "coco": ("application/json", "json"),
    "yolo": ("application/zip", "zip"),
    "parquet": ("application/vnd.apache.parquet", "parquet"),
}


def create_api_router(
    library: Library, uploads: UploadCache, indexer: BackgroundIndexer
) -> APIRouter:
    """Return the `/api` routes for search, concepts, duplicates, export and maintenance."""
    router = APIRouter(prefix="/api")

    @router.get("/search", response_model=SearchResponse)
    def search_pictures(request: Annotated[SearchRequest, Query()]) -> Response:
        """Search for pictures. Without search criteria, list the library, newest first."""
        hits, text, where = run_search(library, uploads, request)
        hits_fields = {
            field.name: getattr(hits, field.name)
            for field in fields(SearchResponse)
            if hasattr(hits, field.name)
        }
        hits_fields["notes"] = tuple(map(reword_message, hits.notes))
        return UnvalidatedJsonResponse(SearchResponse(**hits_fields, text=text, where=where))

    @router.get("/months", response_model=list[MonthCount])
    def count_by_month(request: Annotated[SearchRequest, Query()]) -> Response:
        """Count all matches of a search by month, newest first. Paging and `sort` are ignored."""
        arguments, _ = build_search_arguments(library, uploads, request)
        return UnvalidatedJsonResponse(library.count_by_month(**arguments))

    @router.get("/places", response_model=list[PlaceSummary])
    def list_places() -> Response:
        """List the places of the pictures with their counts. No picture's coordinates are sent."""
        return UnvalidatedJsonResponse(library.list_places())

    @router.get("/embeddings", response_model=list[list[float]])
    def embed_texts(text: Annotated[list[str], Query(max_length=100)]) -> Response:
        """Return the unit vector of each `text`."""
        return UnvalidatedJsonResponse(library.embed_texts(text).tolist())

    @router.get("/concepts", response_model=list[ConceptSummary])
    def list_concepts(
        under: str | None = None, prefix: Annotated[str | None, Query(max_length=200)] = None
    ) -> Response:
        """List the concepts that occur in pictures, at the top level or `under` a concept.

        With `prefix`, list any concepts that complete it instead.
        """
        return UnvalidatedJsonResponse(library.concepts(under, prefix=prefix))

    @router.post(
        "/teach",
        response_model=Taught,
        responses={409: {"model": TeachingConflictResponse | ErrorResponse}},
    )
    def teach_concept(request: TeachRequest) -> Response:
        """Add a custom concept from its name, example pictures or both."""
        examples = (uploads.resolve_picture(str(example)) for example in request.examples)
        options = request.model_dump(include={"is_a", "extend", "replace"})
        try:
            return UnvalidatedJsonResponse(library.teach(request.name, *examples, **options))
        except ConceptConflictError as error:
            return UnvalidatedJsonResponse(
                TeachingConflictResponse(reword_message(str(error)), error.can_extend), 409
            )

    @router.delete("/teach", status_code=204)
    def unteach_concept(name: str) -> None:
        """Remove a taught concept."""
        library.unteach(name)

    @router.get("/duplicates", response_model=DuplicateGroupsResponse)
    def list_duplicates(
        limit: Annotated[int, Query(ge=0, le=1000)] = 50,
        offset: Annotated[int, Query(ge=0)] = 0,
        similar: bool = False,
    ) -> Response:
        """List groups of copies with the redundant `extras` or, with `similar`, bursts."""
        groups = library.duplicates(similar=similar)
        return UnvalidatedJsonResponse(
            DuplicateGroupsResponse(groups[offset : offset + limit], len(groups))
        )

    @router.get(
        "/export",
        response_class=StreamingResponse,
        responses={
            200: {"content": {media_type: {} for media_type, _ in _EXPORT_FILE_TYPES.values()}}
        },
    )
    def export_pictures(request: Annotated[ExportRequest, Query()]) -> Response:
        """Export the hits of a search as a file, or the library if no search parameter is set."""
        search_parameters = request.model_dump(exclude_defaults=True).keys() - {
            "format",
            "base_iri",
            "coordinates",
            "split",
        }
        hits = run_search(library, uploads, request)[0] if search_parameters else None
        media_type, suffix = _EXPORT_FILE_TYPES[request.format]
        with ExitStack() as cleanup:
            file = cleanup.enter_context(tempfile.SpooledTemporaryFile(1 << 22))
            library.export(
                request.format,
                file,
                hits=hits,
                base_iri=request.base_iri,
                coordinates=request.coordinates,
                split=request.split,
            )
            file.seek(0)
            cleanup.pop_all()  # the response closes the file
        headers = {"Content-Disposition": f'attachment; filename="semblant.{suffix}"'}
        chunks = iter(partial(file.read, 1 << 18), b"")
        return StreamingResponse(chunks, 200, headers, media_type, BackgroundTask(file.close))

    @router.get("/status", response_model=StatusResponse)
    def get_status() -> Response:
        """Return the library's status and the state of background indexing."""
        indexing = indexer.state
        try:
            return UnvalidatedJsonResponse(StatusResponse(library.status(), indexing))
        except NoLibraryError:
            return UnvalidatedJsonResponse(StatusResponse(None, indexing))

    @router.post("/check", response_model=Checkup)
    def check_library(repair: bool = False) -> Response:
        """Verify the library's integrity. With `repair`, rebuild any corrupt data."""
        return UnvalidatedJsonResponse(reword_checkup(library.check(repair=repair)))

    @router.post("/index", status_code=202, response_model=IndexingState)
    def start_indexing(
        method: MethodParameter = "default",
        text: bool | Literal["all"] | None = None,
        faces: bool | None = None,
        videos: bool | None = None,
    ) -> Response:
        """Rescan the indexed directories in the background, and build the index of `method`."""
        indexer.start_indexing(method=method, text=text, faces=faces, videos=videos)
        return UnvalidatedJsonResponse(indexer.state, 202)

    return router


def run_search(
    library: Library, uploads: UploadCache, request: SearchRequest
) -> tuple[Hits, str | None, str | None]:
    """Return the hits for `request`, and the `text` and combined `where` that were searched."""
    arguments, text = build_search_arguments(library, uploads, request)
    return library.search(**arguments), text, arguments["where"]


def build_search_arguments(
    library: Library, uploads: UploadCache, request: SearchRequest
) -> tuple[dict[str, Any], str | None]:
    """Return the keyword arguments of `Library.search` for `request`, and its parsed text."""
    arguments, text = parse_search_request(library, uploads, request)
    return arguments | {"where": _combine_conditions(library, arguments["where"])}, text


def parse_search_request(
    library: Library, uploads: UploadCache, request: SearchRequest
) -> tuple[dict[str, Any], str | None]:
    """Return the arguments of `Library.search`, with a list as `where`, and the parsed text."""
    if request.q.strip() and request.text.strip():
        raise InputError("Give the words as either q or text.")
    typed_text = request.q.strip() or request.text or None
    text, parsed_condition = typed_text, None
    if request.q.strip() and not request.literal:
        text, parsed_condition = library.interpret(request.q)
    where = [each for each in (parsed_condition, *request.where) if each and each.strip()]
    examples: list[Any] = [uploads.resolve_picture(name) for name in request.like]
    if request.vector:
        examples.append(_parse_vector(request.vector))
    has_criteria = (text or "").strip() or where or examples or request.relevant
    arguments = dict(
        text=text if parsed_condition else typed_text,  # `interpret` removes quotation marks
        literal=request.literal,
        unsure=request.unsure,
        like=examples or None,
        box=list(map(int, request.box.split(","))) if request.box else None,
        where=where,
        sort=request.sort if has_criteria or request.sort != "relevance" else "date",
        **request.model_dump(
            include={
                "time",
                "relevant",
                "irrelevant",
                "method",
                "cutoff",
                "exact",
                "limit",
                "offset",
            }
        ),
    )
    return arguments, text


def _parse_vector(text: str) -> list[float]:
    try:
        return list(map(float, text.strip("[] ").split(",")))
    except ValueError:
        raise InputError("vector must be numbers that are separated by commas.") from None


def _combine_conditions(library: Library, operands: list[str]) -> str | None:
    """Return the conjunction of the conditions `operands`, or None if there are none.

    Raise InputError if there are several, and one is invalid.
    """
    if len(operands) < 2:
        return operands[0] if operands else None
    for operand in operands:  # validate separately, so that an error refers to the user's input
        library.search(where=operand, limit=0)
    return " and ".join(f"({operand})" for operand in operands)
