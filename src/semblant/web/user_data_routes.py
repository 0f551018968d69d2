"""Expose albums, saved searches and tag corrections over HTTP."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from starlette.responses import Response, StreamingResponse

from semblant.datatypes.user_data import Album, SavedSearch, TagCorrection
from semblant.errors import InputError
from semblant.library import Library
from semblant.web.api import parse_search_request, run_search
from semblant.web.archive import stream_zip_archive
from semblant.web.people_routes import IdParameter
from semblant.web.schemas import SearchRequest, UnvalidatedJsonResponse
from semblant.web.uploads import UploadCache

_TextField = Annotated[str, Field(max_length=1000)]


class NameRequest(BaseModel, extra="forbid"):
    """Specify the name of an album or a saved search."""

    name: _TextField


class AlbumSearchRequest(SearchRequest):
    """Specify a search whose matches are added to an album: by default, all of them."""

    limit: int | None = Field(None, ge=0, le=10**9)  # type: ignore[assignment]


class AlbumPicturesRequest(BaseModel, extra="forbid"):
    """Specify pictures by their ids, by a search, or both."""

    ids: list[IdParameter] = []
    search: AlbumSearchRequest | None = None


class AlbumChangeResponse(BaseModel):
    """Hold an album, and the number of pictures that the request added or removed."""

    album: Album
    changed_count: int


class SaveSearchRequest(NameRequest):
    """Specify a search to save. Its `limit` and `offset` are ignored."""

    search: SearchRequest


class TagCorrectionRequest(BaseModel, extra="forbid"):
    """Specify a tag, and whether the picture shows it."""

    tag: _TextField
    is_present: bool


def create_album_router(library: Library, uploads: UploadCache) -> APIRouter:
    """Return the routes below `/api/albums`."""
    router = APIRouter(prefix="/api/albums")

    def resolve_pictures(request: AlbumPicturesRequest) -> list[Any]:
        hits = run_search(library, uploads, request.search)[0] if request.search else ()
        return [*request.ids, *hits]

    def create_change_response(album_id: int, changed_count: int) -> Response:
        album = library.get_album(album_id)
        return UnvalidatedJsonResponse({"album": album, "changed_count": changed_count})

    @router.get("", response_model=list[Album])
    def list_albums() -> Response:
        """List the albums by name. A search with an album's `condition` returns its pictures."""
        return UnvalidatedJsonResponse(library.list_albums())

    @router.post("", status_code=201, response_model=Album)
    def create_album(request: NameRequest) -> Response:
        """Create an empty album."""
        return UnvalidatedJsonResponse(library.create_album(request.name), 201)

    @router.patch("/{id}", response_model=Album)
    def rename_album(id: IdParameter, request: NameRequest) -> Response:
        """Rename an album."""
        return UnvalidatedJsonResponse(library.rename_album(id, request.name))

    @router.delete("/{id}", status_code=204)
    def delete_album(id: IdParameter) -> None:
        """Delete an album. Its pictures stay in the library."""
        library.delete_album(id)

    @router.post("/{id}/add", response_model=AlbumChangeResponse)
    def add_to_album(id: IdParameter, request: AlbumPicturesRequest) -> Response:
        """Add pictures to an album."""
        return create_change_response(id, library.add_to_album(id, resolve_pictures(request)))

    @router.post("/{id}/remove", response_model=AlbumChangeResponse)
    def remove_from_album(id: IdParameter, request: AlbumPicturesRequest) -> Response:
        """Remove pictures from an album."""
        return create_change_response(id, library.remove_from_album(id, resolve_pictures(request)))

    @router.get(
        "/{id}/download",
        response_class=StreamingResponse,
        responses={200: {"content": {"application/zip": {}}}},
    )
    def download_album(id: IdParameter) -> Response:
        """Download the files of an album as a ZIP archive."""
        album = library.get_album(id)
        hits = library.search(where=album.condition, sort="date", limit=None)
        file_name = quote(f"{album.name}.zip", safe="")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{file_name}"}
        chunks = stream_zip_archive(library, [hit.id for hit in hits])
        return StreamingResponse(chunks, 200, headers, "application/zip")

    return router


def create_saved_search_router(library: Library, uploads: UploadCache) -> APIRouter:
    """Return the routes below `/api/searches`."""
    router = APIRouter(prefix="/api/searches")

    @router.get("", response_model=list[SavedSearch])
    def list_saved_searches() -> Response:
        """List the saved searches by name."""
        return UnvalidatedJsonResponse(library.list_saved_searches())

    @router.post("", status_code=201, response_model=SavedSearch)
    def save_search(request: SaveSearchRequest) -> Response:
        """Save a search, with a copy of any uploaded example."""
        arguments, _ = parse_search_request(library, uploads, request.search)
        del arguments["limit"], arguments["offset"]
        return UnvalidatedJsonResponse(library.save_search(request.name, **arguments), 201)

    @router.get("/{id}/parameters", response_model=dict[str, Any])
    def get_search_parameters(id: IdParameter) -> Response:
        """Return the parameters of `/api/search` that run a saved search."""
        parameters = library.get_saved_search_arguments(id)
        options = library.get_saved_search(id).options
        parameters["where"] = options.get("where", [])
        parameters.pop("limit", None)
        examples = parameters.pop("like", [])
        parameters["like"] = [
            uploads.add_upload(each) if isinstance(each, bytes) else str(each)
            for each in examples
            if isinstance(each, bytes | int)
        ]
        vectors = options.get("vectors", [])
        if len(vectors) > 1:
            raise InputError("This search has several vectors. Run it from the command line.")
        if vectors:
            parameters["vector"] = ",".join(map(str, vectors[0]))
        if box := parameters.get("box"):
            parameters["box"] = ",".join(str(max(round(edge), 0)) for edge in box)
        return UnvalidatedJsonResponse(parameters)

    @router.patch("/{id}", response_model=SavedSearch)
    def rename_saved_search(id: IdParameter, request: NameRequest) -> Response:
        """Rename a saved search."""
        return UnvalidatedJsonResponse(library.rename_saved_search(id, request.name))

    @router.delete("/{id}", status_code=204)
    def delete_saved_search(id: IdParameter) -> None:
        """Delete a saved search."""
        library.delete_saved_search(id)

    return router


def create_correction_router(library: Library) -> APIRouter:
    """Return the routes for tag corrections."""
    router = APIRouter(prefix="/api")

    @router.get("/corrections", response_model=list[TagCorrection])
    def list_tag_corrections() -> Response:
        """List the added and the rejected tags of all pictures."""
        return UnvalidatedJsonResponse(library.list_tag_corrections())

    @router.post("/pictures/{id}/corrections", status_code=204)
    def correct_tag(id: IdParameter, request: TagCorrectionRequest) -> None:
        """Add a tag to a picture, or mark it wrong."""
        store_correction = library.add_tag if request.is_present else library.reject_tag
        store_correction(id, request.tag)

    @router.delete("/pictures/{id}/corrections", status_code=204)
    def undo_tag_correction(id: IdParameter, tag: Annotated[str, Query(max_length=1000)]) -> None:
        """Undo the correction of `tag`."""
        library.undo_tag_correction(id, tag)

    return router
