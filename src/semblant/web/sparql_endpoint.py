"""Implement the query operation of the SPARQL 1.1 protocol."""

import asyncio
import threading
from concurrent.futures import Future
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response

from semblant.errors import InputError, LibraryBusyError
from semblant.library import Library

SPARQL_TIMEOUT_SECONDS = 10
MAX_SPARQL_ROW_COUNT = 100_000

_MAX_CONCURRENT_QUERIES = 4
_GRACE_PERIOD_SECONDS = 2  # added to the timeout, for the child process to start and exit
_RESULT_RETENTION_SECONDS = 10  # how long a timed-out request's result waits for a retry
_DocumentFuture = Future[tuple[str, bytes]]  # (media type, body)
_FORM_MEDIA_TYPE = "application/x-www-form-urlencoded"
_QUERY_MEDIA_TYPE = "application/sparql-query"
_OPENAPI_RESPONSES: dict[int | str, dict[str, Any]] = {200: {"content": {"*/*": {}}}}
_OPENAPI_REQUEST_CONTENT = {
    _QUERY_MEDIA_TYPE: {"schema": {"type": "string"}},
    _FORM_MEDIA_TYPE: {
        "schema": {
            "type": "object",
            "properties": {"query": {"type": "string"}},
            "required": ["query"],
        }
    },
}


class _QueryRequest(NamedTuple):
    query: str
    accepted_types: tuple[str, ...]
    includes_coordinates: bool


class _QueryExecutor:
    """Run SPARQL queries in threads, and retain those whose request timed out.

    A query that waits for the RDF snapshot continues after its request times out, and a retry gets
    its result. Restarting it would never finish while indexing keeps changing the library.
    """

    def __init__(self, library: Library) -> None:
        self._library = library
        self._semaphore = threading.Semaphore(_MAX_CONCURRENT_QUERIES)
        self._retained_futures: dict[_QueryRequest, _DocumentFuture] = {}

    def submit_query(self, request: _QueryRequest) -> _DocumentFuture:
        """Return the retained future of an identical request, or start its query in a new thread.

        Raise `LibraryBusyError` if `_MAX_CONCURRENT_QUERIES` are already running.
        """
        if retained_future := self._retained_futures.pop(request, None):
            return retained_future
        if not self._semaphore.acquire(blocking=False):
            raise LibraryBusyError(
                f"{_MAX_CONCURRENT_QUERIES} queries are running already. Try again shortly."
            )
        future: _DocumentFuture = Future()
        future.set_running_or_notify_cancel()
        threading.Thread(target=self._execute_query, args=(request, future), daemon=True).start()
        return future

    def retain_result(self, request: _QueryRequest, future: _DocumentFuture) -> None:
        """Keep `future` for a retry, until `_RESULT_RETENTION_SECONDS` after it completes."""
        self._retained_futures[request] = future
        loop = asyncio.get_running_loop()
        asyncio.wrap_future(future).add_done_callback(
            lambda _: loop.call_later(
                _RESULT_RETENTION_SECONDS, self._retained_futures.pop, request, None
            )
        )

    def _execute_query(self, request: _QueryRequest, future: _DocumentFuture) -> None:
        """Run `request`, resolve `future` with its document or error, and release the semaphore."""
        try:
            document = self._library.sparql_document(
                request.query,
                request.accepted_types,
                coordinates=request.includes_coordinates,
                timeout=SPARQL_TIMEOUT_SECONDS,
                rows=MAX_SPARQL_ROW_COUNT,
            )
            future.set_result(document)
        except BaseException as error:
            future.set_exception(error)
        finally:
            self._semaphore.release()


def create_sparql_router(library: Library) -> APIRouter:
    """Return the GET and POST routes of `/sparql`."""
    router = APIRouter()
    executor = _QueryExecutor(library)

    async def respond_to_query(request: Request, parameters: list[tuple[str, str]]) -> Response:
        """Validate the protocol's `parameters`, run their query and return its document."""
        names = [name for name, _ in parameters]
        if "update" in names:
            raise InputError("The RDF is read-only: use SELECT, ASK, CONSTRUCT or DESCRIBE.")
        if {"default-graph-uri", "named-graph-uri"}.intersection(
            name for name, value in parameters if value
        ):
            raise InputError("The library is one graph, so name none.")
        if names.count("query") != 1:
            raise InputError("Give one query.")
        query = dict(parameters)["query"]
        accepted_types = tuple(_parse_accept_header(request.headers.get("accept", "")))
        coordinates = dict(parameters).get("coordinates", "false").lower()
        if coordinates not in ("true", "false", "1", "0"):
            raise InputError(f"coordinates must be true or false, not {coordinates!r}")
        query_request = _QueryRequest(query, accepted_types, coordinates in ("true", "1"))
        future = executor.submit_query(query_request)
        try:
            shielded_future = asyncio.shield(asyncio.wrap_future(future))
            media_type, data = await asyncio.wait_for(
                shielded_future, SPARQL_TIMEOUT_SECONDS + _GRACE_PERIOD_SECONDS
            )
        except TimeoutError:
            executor.retain_result(query_request, future)
            raise LibraryBusyError(
                "The library's RDF is being built, as it is after each change. Try again shortly."
            ) from None
        return Response(data, 200, {"Vary": "Accept"}, media_type)

    @router.get("/sparql", response_class=Response, responses=_OPENAPI_RESPONSES)
    async def get_sparql_results(
        request: Request, query: str, coordinates: bool = False
    ) -> Response:
        """Run a read-only SPARQL query. The Accept header selects the result format."""
        return await respond_to_query(request, request.query_params.multi_items())

    @router.post(
        "/sparql",
        response_class=Response,
        responses=_OPENAPI_RESPONSES,
        openapi_extra={"requestBody": {"required": True, "content": _OPENAPI_REQUEST_CONTENT}},
    )
    async def post_sparql_query(request: Request) -> Response:
        """Run a read-only SPARQL query that is sent as a form field or as the request body.

        The Accept header selects the result format.
        """
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in (_FORM_MEDIA_TYPE, _QUERY_MEDIA_TYPE):
            raise HTTPException(
                415,
                f"Send a query as {_QUERY_MEDIA_TYPE} or {_FORM_MEDIA_TYPE}. The RDF is read-only.",
            )
        try:
            body = (await request.body()).decode()
            body_parameters = (
                parse_qsl(body, errors="strict")
                if media_type == _FORM_MEDIA_TYPE
                else [("query", body)]
            )
        except UnicodeDecodeError:
            raise InputError("The query is not UTF-8.") from None
        return await respond_to_query(
            request, [*request.query_params.multi_items(), *body_parameters]
        )

    return router


def _parse_accept_header(header: str) -> list[str]:
    """Return the media types in `header` by descending quality, omitting those with q=0."""
    quality_by_type = {}
    for item in header.lower().split(","):
        media_type, *options = map(str.strip, item.split(";"))
        qualities = (option[2:] for option in options if option.startswith("q="))
        # Pad to the form "0.500", so that qualities sort correctly as strings.
        quality_by_type[media_type] = next(qualities, "1").ljust(2, ".").ljust(5, "0")
    return sorted(
        (media_type for media_type in quality_by_type if quality_by_type[media_type] != "0.000"),
        key=quality_by_type.__getitem__,
        reverse=True,
    )
