"""Assemble the ASGI application: the page, the API, the SPARQL endpoint and the request guard."""

import mimetypes
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio.to_thread
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from semblant import errors
from semblant.common.cores import count_usable_cores
from semblant.common.paths import parse_user_path
from semblant.library import Library
from semblant.progress import OnProgress
from semblant.web.api import create_api_router
from semblant.web.authentication import Authenticator
from semblant.web.curation_routes import CurationProgress, create_curation_router
from semblant.web.error_responses import create_error_response
from semblant.web.guard import RequestGuardMiddleware
from semblant.web.indexer import BackgroundIndexer
from semblant.web.messages import reword_message
from semblant.web.people_routes import create_face_router, create_people_router
from semblant.web.picture_routes import create_picture_router
from semblant.web.schemas import ErrorResponse
from semblant.web.sparql_endpoint import create_sparql_router
from semblant.web.uploads import UploadCache
from semblant.web.user_data_routes import (
    create_album_router,
    create_correction_router,
    create_saved_search_router,
)
from semblant.web.video_routes import create_video_router

_STATUS_CODE_BY_ERROR = {  # the first matching class applies
    errors.NotFoundError: 404,
    errors.NoLibraryError: 404,
    errors.InputError: 400,
    errors.PictureError: 422,
    errors.LibraryBusyError: 409,
    errors.SemblantError: 503,  # a model or the library itself cannot be used
}
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorResponse},
    503: {"model": ErrorResponse},
}
# Python reads these from the Windows registry, which may say text/plain. Browsers reject that.
_PAGE_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def create_app(
    path: str | os.PathLike[str] | None = None,
    folders: Sequence[str | os.PathLike[str]] = (),
    *,
    watch: bool = False,
    token: str | None = None,
    allow_owner: bool = False,
    index_options: Mapping[str, Any] | None = None,
    **models: Any,
) -> FastAPI:
    """Return the ASGI application for the library at `path`.

    Any `folders` are indexed in the background at startup. With `watch`, they and the library's
    other directories are also watched for changes. `index_options` are keyword arguments of
    `Library.index` for those runs.

    Without a `token`, only the user who runs the server is accepted. With one, clients that send it
    are accepted, and that user too if `allow_owner` is true. `models` are passed to `Library`.
    """

    def open_library(progress: OnProgress) -> Library:
        return Library(path, progress=progress, **models)

    curation_progress = CurationProgress()
    library = open_library(curation_progress.record_progress)
    uploads = UploadCache()
    indexer = BackgroundIndexer(open_library, index_options)
    root_directories = [parse_user_path(directory) for directory in folders]
    for directory in root_directories:
        if not directory.is_dir() and not _is_indexed_root(library, directory):
            raise errors.InputError(f"{directory} is not a folder.")

    @asynccontextmanager
    async def manage_lifespan(app: FastAPI) -> AsyncIterator[None]:
        # More threads would only share the same cores, each with its own pictures in memory.
        anyio.to_thread.current_default_thread_limiter().total_tokens = 4 + count_usable_cores()
        if watch:
            indexer.start_watching(root_directories)
        elif root_directories:
            indexer.start_indexing(root_directories)
        yield
        indexer.stop_indexing()

    # FastAPI's documentation pages are disabled, because they would load scripts from another site.
    app = FastAPI(
        title="Semblant",
        version=version("semblant"),
        lifespan=manage_lifespan,
        docs_url=None,
        redoc_url=None,
        responses=_ERROR_RESPONSES,
        # Otherwise an environment variable could send users' queries to a collector.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    for router in (
        create_api_router(library, uploads, indexer),
        create_picture_router(library, uploads),
        create_curation_router(library, uploads, curation_progress),
        create_people_router(library),
        create_face_router(library, indexer),
        create_album_router(library, uploads),
        create_saved_search_router(library, uploads),
        create_correction_router(library),
        create_video_router(library),
        create_sparql_router(library),
    ):
        app.include_router(router)
    for suffix, media_type in _PAGE_MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    app.add_exception_handler(errors.SemblantError, _create_error_response)
    app.add_exception_handler(HTTPException, _create_error_response)
    app.add_exception_handler(RequestValidationError, _create_error_response)
    app.add_exception_handler(ClientDisconnect, lambda request, error: Response(None, 400))
    app.add_middleware(
        RequestGuardMiddleware, authenticator=Authenticator(token, allow_owner or not token)
    )
    return app


def _is_indexed_root(library: Library, directory: Path) -> bool:
    """Return whether `directory`, which may be on an unplugged drive, is a root of `library`."""
    try:
        return any(root.path == directory.resolve() for root in library.status().folders)
    except errors.NoLibraryError:
        return False


async def _create_error_response(request: Request, error: Exception) -> Response:
    """Return the response for a `SemblantError`, an `HTTPException` or a validation error."""
    if isinstance(error, HTTPException):
        return create_error_response(request, error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        messages = (
            f"The request has an invalid “{'.'.join(map(str, detail['loc'][1:])) or 'body'}”: "
            f"{detail['msg']}."
            for detail in error.errors()[:3]
        )
        return create_error_response(request, 400, " ".join(messages))
    status_code = next(
        status_code
        for error_type, status_code in _STATUS_CODE_BY_ERROR.items()
        if isinstance(error, error_type)
    )
    return create_error_response(request, status_code, reword_message(str(error)))
