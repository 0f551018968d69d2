"""Expose people and their faces over HTTP."""

import zlib
from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import APIRouter, Header, Query
from pydantic import BaseModel, Field
from starlette.responses import Response

from semblant.datatypes.people import Face, Person
from semblant.library import Library
from semblant.web.indexer import BackgroundIndexer
from semblant.web.schemas import MAX_PICTURE_ID, UnvalidatedJsonResponse

IdParameter = Annotated[int, Field(ge=1, le=MAX_PICTURE_ID)]
LimitParameter = Annotated[int, Query(ge=0, le=1000)]
CountParameter = Annotated[int, Query(ge=0, le=10**9)]


class PersonUpdateRequest(BaseModel, extra="forbid"):
    """Specify a person's name, visibility or both. An absent field is left unchanged."""

    name: str | None = Field(None, description="null removes the name")
    hidden: bool = False


class MergeRequest(BaseModel, extra="forbid"):
    """Specify the people to merge into another."""

    other_ids: list[IdParameter] = Field(min_length=1, max_length=1000)


class FaceAssignmentRequest(BaseModel, extra="forbid"):
    """Specify the person whom a face shows."""

    person_id: IdParameter


@dataclass(frozen=True)
class PersonSummary:
    """Hold a `Person` with the number of its pictures instead of their list."""

    id: int
    name: str | None
    picture_count: int
    face_id: int
    hidden: bool
    merged_ids: tuple[int, ...]

    @classmethod
    def from_person(cls, person: Person) -> Self:
        picture_count = len(person.picture_ids)
        return cls(
            person.id, person.name, picture_count, person.face_id, person.hidden, person.merged_ids
        )


@dataclass(frozen=True)
class ErasedFacesResponse:
    """Hold the number of faces that were erased."""

    face_count: int


def create_people_router(library: Library) -> APIRouter:
    """Return the routes below `/api/people`."""
    router = APIRouter(prefix="/api/people")

    @router.get("", response_model=list[PersonSummary])
    def list_people(
        hidden: bool = False,
        min_pictures: CountParameter = 1,
        limit: LimitParameter = 100,
        offset: CountParameter = 0,
    ) -> Response:
        """List the people, or only the `hidden` ones: named ones first, then by picture count."""
        people = library.list_people(
            hidden=hidden, min_pictures=min_pictures, limit=limit, offset=offset
        )
        return UnvalidatedJsonResponse(list(map(PersonSummary.from_person, people)))

    @router.get("/{id}", response_model=Person)
    def get_person(id: IdParameter) -> Response:
        """Return a person, with the ids and paths of all their pictures."""
        return UnvalidatedJsonResponse(library.get_person(id))

    @router.get("/{id}/faces", response_model=list[Face])
    def list_faces(
        id: IdParameter, limit: LimitParameter = 100, offset: CountParameter = 0
    ) -> Response:
        """List a person's faces, best first."""
        return UnvalidatedJsonResponse(library.list_faces(id, limit=limit, offset=offset))

    @router.patch("/{id}", response_model=PersonSummary)
    def update_person(id: IdParameter, request: PersonUpdateRequest) -> Response:
        """Set or remove a person's name, and hide or unhide the person."""
        if "name" in request.model_fields_set:
            library.name_person(id, request.name)
        if "hidden" in request.model_fields_set:
            library.hide_person(id, request.hidden)
        return _create_summary_response(library.get_person(id))

    @router.post("/{id}/merge", response_model=PersonSummary)
    def merge_people(id: IdParameter, request: MergeRequest) -> Response:
        """Merge other people into this one."""
        return _create_summary_response(library.merge_people(id, *request.other_ids))

    @router.post("/{id}/unmerge", response_model=PersonSummary)
    def unmerge_person(id: IdParameter) -> Response:
        """Separate a merged person again. `id` is one of another person's `merged_ids`."""
        return _create_summary_response(library.unmerge_person(id))

    return router


def create_face_router(library: Library, indexer: BackgroundIndexer) -> APIRouter:
    """Return the routes below `/api/faces`."""
    router = APIRouter(prefix="/api/faces")

    @router.get(
        "/{id}/crop", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
    )
    def get_face_crop(
        id: IdParameter,
        size: Annotated[int, Query(ge=32, le=640)] = 160,
        if_none_match: Annotated[str, Header()] = "",
    ) -> Response:
        """Return a square JPEG of a face. A person's avatar is that of `face_id`."""
        jpeg = library.crop_face(id, size).jpeg
        headers = {"ETag": f'"{zlib.crc32(jpeg):08x}"', "Cache-Control": "private, no-cache"}
        if if_none_match == headers["ETag"]:
            return Response(None, 304, headers)
        return Response(jpeg, 200, headers, "image/jpeg")

    @router.put("/{id}/person", response_model=PersonSummary)
    def assign_face(id: IdParameter, request: FaceAssignmentRequest) -> Response:
        """Move a face to a person, which also undoes its removal."""
        return _create_summary_response(library.assign_face(id, request.person_id))

    @router.delete("/{id}/person", status_code=204)
    def remove_face(id: IdParameter) -> None:
        """Remove a face from its person."""
        library.remove_face(id)

    @router.delete("", response_model=ErasedFacesResponse)
    def forget_faces() -> Response:
        """Erase all face data, with the names that were given to it, and stop finding faces."""
        with indexer.pause_for_face_erasure():
            face_count = library.forget(faces=True)
        return UnvalidatedJsonResponse(ErasedFacesResponse(face_count))

    return router


def _create_summary_response(person: Person) -> Response:
    return UnvalidatedJsonResponse(PersonSummary.from_person(person))
