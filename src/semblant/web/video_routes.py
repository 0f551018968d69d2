"""Stream videos over HTTP: the original file with Range requests, or a transcoded copy."""

from collections.abc import Generator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.types import Receive, Scope, Send

from semblant.errors import PictureError
from semblant.library import Library
from semblant.web.schemas import PictureIdParameter

_TRANSCODED_HEADERS = [(b"content-type", b"video/webm"), (b"cache-control", b"no-store")]


class _ClosingStreamResponse(Response):
    """Streams WebM `chunks`, and closes the generator as soon as the client disconnects.

    Starlette's StreamingResponse leaves that to the garbage collector, and sends its headers before
    the first chunk, which may fail.
    """

    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        super().__init__()
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            chunk = await run_in_threadpool(next, self._chunks, b"")
            await send(
                {"type": "http.response.start", "status": 200, "headers": _TRANSCODED_HEADERS}
            )
            with suppress(PictureError):  # after the headers, a failure can only end the stream
                while chunk and not await request.is_disconnected():
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                    chunk = await run_in_threadpool(next, self._chunks, b"")
            await send({"type": "http.response.body"})
        finally:
            # After a cancellation it may still be running in its thread.
            with suppress(ValueError):
                self._chunks.close()


def create_video_router(library: Library) -> APIRouter:
    """Return the `/api` route that streams a video."""
    router = APIRouter(prefix="/api")

    @router.get(
        "/pictures/{id}/video",
        response_class=Response,
        responses={status: {"content": {"video/*": {}}} for status in (200, 206)},
    )
    def stream_video(
        id: PictureIdParameter,
        transcode: Annotated[bool, Query(description="Return WebM, at most 720p")] = False,
        start: Annotated[float, Query(ge=0, description="With `transcode`: seconds to skip")] = 0,
    ) -> Response:
        """Return a video, or a Live Photo's video. Only the original file supports `Range`."""
        if transcode:
            return _ClosingStreamResponse(library.transcode_video(id, start=start))
        file = library.get_video_file(id)
        return FileResponse(file.path, media_type=file.media_type)

    return router
