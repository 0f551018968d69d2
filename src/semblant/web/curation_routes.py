"""Expose label errors, outliers, clusters, diverse samples and the embedding plot over HTTP."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query
from pydantic import Field
from starlette.responses import HTMLResponse, Response

from semblant.datatypes.curation import LabelErrors
from semblant.datatypes.hits import Hit, Hits
from semblant.library import Library
from semblant.progress import Progress
from semblant.web.api import build_search_arguments
from semblant.web.messages import reword_message
from semblant.web.schemas import PictureIdParameter, SearchRequest, UnvalidatedJsonResponse
from semblant.web.uploads import UploadCache


class SelectionRequest(SearchRequest):
    """Specify a search whose matches are curated. `limit` and `offset` restrict those."""

    limit: int | None = Field(None, ge=0, le=10**9)  # type: ignore[assignment]


class ClusterRequest(SelectionRequest):
    """Specify the pictures to cluster, and optionally the number of clusters."""

    count: int | None = Field(None, ge=1)


class SampleRequest(SelectionRequest):
    """Specify the pictures to sample, and the size of the sample."""

    count: int = Field(ge=0, le=10_000)


@dataclass(frozen=True)
class RankedPicturesResponse:
    """Hold pictures in the order of their scores, and their `total` number without paging."""

    hits: tuple[Hit, ...]
    total: int
    notes: tuple[str, ...]

    @classmethod
    def from_hits(cls, hits: Hits) -> Self:
        return cls(hits.hits, hits.total, tuple(map(reword_message, hits.notes)))


@dataclass(frozen=True)
class ClusterSummary:
    """Hold a `PictureCluster` without its paths."""

    name: str
    concepts: dict[str, float]
    picture_ids: tuple[int, ...]


class CurationProgress:
    """The latest progress of each curation request that is running, by its thread."""

    def __init__(self) -> None:
        self._progress_by_thread: dict[int, Progress] = {}

    @contextmanager
    def track_request(self) -> Iterator[None]:
        """Record the progress that the current thread reports within the context."""
        self._progress_by_thread[threading.get_ident()] = Progress("Starting", 0, None, "pictures")
        try:
            yield
        finally:
            del self._progress_by_thread[threading.get_ident()]

    def record_progress(self, progress: Progress) -> None:
        """Store `progress` if the current thread is tracked. This is an `OnProgress` callback."""
        if threading.get_ident() in self._progress_by_thread:
            self._progress_by_thread[threading.get_ident()] = progress

    def list_progress(self) -> list[Progress]:
        """Return the progress of the running requests, the oldest first."""
        return list(self._progress_by_thread.values())


def create_curation_router(
    library: Library, uploads: UploadCache, progress: CurationProgress
) -> APIRouter:
    """Return the `/api/curation` routes. `library` must report to `progress`."""
    router = APIRouter(prefix="/api/curation")

    @contextmanager
    def start_request(request: SearchRequest) -> Iterator[dict[str, Any]]:
        """Yield the search arguments of `request`, and track the progress meanwhile."""
        with progress.track_request():
            yield build_search_arguments(library, uploads, request)[0]

    @router.get("/labels", response_model=LabelErrors)
    def find_label_errors(request: Annotated[SearchRequest, Query()]) -> Response:
        """List a page of the labels that are probably wrong, missing or misplaced."""
        with start_request(request) as arguments:
            errors = library.find_label_errors(**arguments)
        return UnvalidatedJsonResponse(
            replace(errors, notes=tuple(map(reword_message, errors.notes)))
        )

    @router.get("/outliers", response_model=RankedPicturesResponse)
    def find_outliers(request: Annotated[SearchRequest, Query()]) -> Response:
        """List a page of the matching pictures, the most unusual first."""
        with start_request(request) as arguments:
            hits = library.find_outliers(**arguments)
        return UnvalidatedJsonResponse(RankedPicturesResponse.from_hits(hits))

    @router.get("/diverse", response_model=RankedPicturesResponse)
    def select_diverse(request: Annotated[SampleRequest, Query()]) -> Response:
        """Select `count` of the matching pictures that cover their appearance and concepts."""
        with start_request(request) as arguments:
            hits = library.select_diverse(request.count, **arguments)
        return UnvalidatedJsonResponse(RankedPicturesResponse.from_hits(hits))

    @router.get("/clusters", response_model=list[ClusterSummary])
    def cluster_pictures(request: Annotated[ClusterRequest, Query()]) -> Response:
        """Divide the matching pictures into named clusters, the largest first."""
        with start_request(request) as arguments:
            clusters = library.cluster_pictures(request.count, **arguments)
        return UnvalidatedJsonResponse(
            [ClusterSummary(each.name, each.concepts, each.picture_ids) for each in clusters]
        )

    @router.get("/hits", response_model=RankedPicturesResponse)
    def get_hits(id: Annotated[list[PictureIdParameter], Query(max_length=1000)]) -> Response:
        """Return the pictures `id`, such as a cluster's, as hits. Unknown ones are omitted."""
        return UnvalidatedJsonResponse(RankedPicturesResponse.from_hits(library.get_hits(id)))

    @router.get("/plot", response_class=HTMLResponse)
    def plot_embeddings(request: Annotated[ClusterRequest, Query()]) -> Response:
        """Download a plot of the matching pictures, as a self-contained HTML file."""
        with start_request(request) as arguments:
            plot = library.plot_embeddings(count=request.count, **arguments)
        headers = {"Content-Disposition": 'attachment; filename="semblant-plot.html"'}
        return HTMLResponse(plot.html, headers=headers)

    @router.get("/progress", response_model=list[Progress])
    async def list_progress() -> Response:
        """Return the progress of each curation request that is running."""
        return UnvalidatedJsonResponse(progress.list_progress())

    return router
