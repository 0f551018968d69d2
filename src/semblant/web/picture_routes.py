"""Serve single pictures over HTTP: uploads, details, previews, descriptions and downloads."""

import asyncio
import base64
import io
import os
import zlib
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request
from PIL import Image
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, Response, StreamingResponse

from semblant.datatypes.description import Part
from semblant.datatypes.results import PictureDetails, PictureIdentity, Preview
from semblant.errors import NotFoundError
from semblant.library import Library
from semblant.web.archive import select_copies, stream_zip_archive
from semblant.web.schemas import (
    BOX_PATTERN,
    DescriptionResponse,
    MaskedPart,
    PictureIdParameter,
    PictureNameParameter,
    UnvalidatedJsonResponse,
    UploadResponse,
)
from semblant.web.upload_body import receive_body
from semblant.web.uploads import UploadCache

_PREVIEW_SIDE_PIXELS = {"small": 480, "large": 1600, "full": 4096}
_MAX_REGION_SIDE_PIXELS = _PREVIEW_SIDE_PIXELS["full"]
_MAX_MASK_COUNT = 24  # for objects, and again for regions
_MASK_SIDE_PIXELS = 256  # masks are subsampled by an integer step towards this size
_MAX_DOWNLOAD_PICTURES = 2000
_BINARY_SCHEMA = {"schema": {"type": "string", "format": "binary"}}
_JPEG_RESPONSES: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}

_DigestParameter = Annotated[
    str, Query(description="A prefix of the picture's digest, to enable caching")
]
_TimeParameter = Annotated[
    float | None, Query(ge=0, allow_inf_nan=False, description="A video's frame, in seconds")
]


def create_picture_router(library: Library, uploads: UploadCache) -> APIRouter:
    """Return the `/api` routes for uploads, single pictures and downloads."""
    router = APIRouter(prefix="/api")
    # Waiting requests hold no thread, and large waiting uploads stay on disk.
    decode_semaphore = asyncio.Semaphore(2)
    region_semaphore = asyncio.Semaphore(1)
    describe_semaphore = asyncio.Semaphore(1)

    @router.post(
        "/uploads",
        response_model=UploadResponse,
        openapi_extra={
            "requestBody": {
                "required": True,
                "content": {"application/octet-stream": _BINARY_SCHEMA},
            }
        },
    )
    async def upload_picture(request: Request) -> Response:
        """Upload a picture's bytes, and return a temporary id for use as an example."""
        async with receive_body(request) as body, decode_semaphore:
            data = await body.read()
            preview = await run_in_threadpool(library.preview, data, 1)
        return UnvalidatedJsonResponse(
            UploadResponse(uploads.add_upload(data), preview.width, preview.height)
        )

    @router.get("/uploads/{name}", response_model=UploadResponse)
    def get_upload(name: PictureNameParameter) -> Response:
        """Return an upload's width and height, or 404 if it has been evicted from the cache."""
        preview = library.preview(uploads.resolve_picture(name), _PREVIEW_SIDE_PIXELS["small"])
        return UnvalidatedJsonResponse(UploadResponse(name, preview.width, preview.height))

    @router.get("/pictures", response_model=list[PictureIdentity])
    def identify_pictures(digest: Annotated[list[str], Query(max_length=200)]) -> Response:
        """Look up pictures by SHA-256 `digest`, the last part of their IRIs in the RDF."""
        return UnvalidatedJsonResponse(library.identify(*digest))

    @router.get("/pictures/{id}", response_model=PictureDetails)
    def get_picture(id: PictureIdParameter) -> Response:
        """Return everything that the library stores about a picture."""
        return UnvalidatedJsonResponse(library.picture(id))

    @router.get("/pictures/{name}/preview", response_class=Response, responses=_JPEG_RESPONSES)
    def get_preview(
        name: PictureNameParameter,
        size: Literal["small", "large", "full"] = "small",
        time: _TimeParameter = None,
        v: _DigestParameter = "",
        if_none_match: Annotated[str, Header()] = "",
    ) -> Response:
        """Return an upright sRGB JPEG of a picture or an upload, whatever its original format."""
        preview = library.preview(
            uploads.resolve_picture(name), _PREVIEW_SIDE_PIXELS[size], time=time
        )
        return _create_preview_response(preview, v, if_none_match)

    @router.get("/pictures/{name}/region", response_class=Response, responses=_JPEG_RESPONSES)
    async def get_region(
        name: PictureNameParameter,
        request: Request,
        box: Annotated[str, Query(pattern=BOX_PATTERN, description="left,top,right,bottom")],
        size: Annotated[int, Query(ge=1, le=_MAX_REGION_SIDE_PIXELS)] = _MAX_REGION_SIDE_PIXELS,
        v: _DigestParameter = "",
        if_none_match: Annotated[str, Header()] = "",
    ) -> Response:
        """Return a JPEG of the original's pixels in `box`, scaled down to at most `size` a side."""
        async with region_semaphore:
            if await request.is_disconnected():
                raise ClientDisconnect
            picture = uploads.resolve_picture(name)
            corners = list(map(int, box.split(",")))
            preview = await run_in_threadpool(library.preview, picture, size, box=corners)
        return _create_preview_response(preview, v, if_none_match)

    @router.get("/pictures/{name}/description", response_model=DescriptionResponse)
    async def describe_picture(
        name: PictureNameParameter, request: Request, time: _TimeParameter = None
    ) -> Response:
        """Run the models on a picture, which takes seconds, and return what they find.

        The first 24 objects and the first 24 regions are returned, with their masks.
        """
        async with describe_semaphore:
            if await request.is_disconnected():
                raise ClientDisconnect
            return UnvalidatedJsonResponse(
                await run_in_threadpool(
                    _create_description, library, uploads.resolve_picture(name), time
                )
            )

    @router.get(
        "/download",
        response_class=StreamingResponse,
        responses={200: {"content": {"application/zip": {}, "application/octet-stream": {}}}},
    )
    def download_pictures(
        id: Annotated[
            list[PictureIdParameter], Query(min_length=1, max_length=_MAX_DOWNLOAD_PICTURES)
        ],
        copy: Annotated[
            tuple[str, ...],
            Query(description="Paths that choose among a picture's identical files"),
        ] = (),
    ) -> Response:
        """Download a picture's original file; several, or one with companions, as a ZIP archive."""
        pictures = [library.picture(picture_id, verify=True) for picture_id in dict.fromkeys(id)]
        if not any(os.access(picture.path, os.R_OK) for picture in pictures):
            raise NotFoundError(f"{pictures[0].path} is offline, or gone since the last scan.")
        copy_paths = set(copy)
        first_paths = select_copies(pictures[0], copy_paths)
        if len(pictures) == len(first_paths) == 1 and not pictures[0].companions:
            name = first_paths[0].name.encode(errors="replace").decode()
            return FileResponse(
                pictures[0].path, media_type="application/octet-stream", filename=name
            )
        headers = {"Content-Disposition": 'attachment; filename="pictures.zip"'}
        return StreamingResponse(
            stream_zip_archive(library, [picture.id for picture in pictures], copy_paths),
            200,
            headers,
            "application/zip",
        )

    return router


def _create_preview_response(preview: Preview, digest_prefix: str, if_none_match: str) -> Response:
    """Return the JPEG of `preview` with its caching headers, or 304 if the client has it."""
    jpeg = preview.jpeg
    # Cache only with a digest: another library has other pictures under the same ids.
    is_immutable = digest_prefix and not preview.stand_in
    cache_control = "private, max-age=31536000, immutable" if is_immutable else "private, no-cache"
    headers = {"ETag": f'"{zlib.crc32(jpeg):08x}-{len(jpeg)}"', "Cache-Control": cache_control}
    if if_none_match == headers["ETag"]:
        return Response(None, 304, headers)
    return Response(jpeg, 200, headers, "image/jpeg")


def _create_description(
    library: Library, picture: int | bytes, time: float | None
) -> DescriptionResponse:
    """Describe `picture`, an id or a file's bytes, with masks for the first objects and regions."""
    description = library.describe(picture, time=time)
    return DescriptionResponse(
        width=description.width,
        height=description.height,
        objects=[_encode_masked_part(part) for part in description.objects[:_MAX_MASK_COUNT]],
        regions=[_encode_masked_part(part) for part in description.regions[:_MAX_MASK_COUNT]],
        concepts=description.concepts,
        words=description.words,
        location=description.location,
        taken=description.taken,
        date_source=description.date_source,
        faces=description.faces,
        text_lines=description.text_lines,
    )


def _encode_masked_part(part: Part) -> MaskedPart:
    """Return `part` with its mask cropped to its box, subsampled and encoded as a PNG data URI."""
    left, top, right, bottom = part.box
    step = max(1, max(right - left, bottom - top) // _MASK_SIDE_PIXELS)
    mask_image = Image.fromarray(part.mask[top:bottom:step, left:right:step])
    png_buffer = io.BytesIO()
    mask_image.save(png_buffer, "PNG", transparency=0)
    mask_uri = f"data:image/png;base64,{base64.b64encode(png_buffer.getvalue()).decode()}"
    return MaskedPart(part.label, part.concept, part.score, part.box, mask_uri)
