"""Receive an upload's body with bounded memory, independently of other uploads."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import BinaryIO, cast

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

IDLE_TIMEOUT_SECONDS = 60
MAX_MEMORY_BYTES = 16_000_000


@asynccontextmanager
async def receive_body(request: Request) -> AsyncIterator[UploadFile]:
    """Yield the body, in an anonymous temporary file if it exceeds `MAX_MEMORY_BYTES`."""
    with tempfile.SpooledTemporaryFile(MAX_MEMORY_BYTES) as buffer:
        body = UploadFile(cast(BinaryIO, buffer))
        chunks = request.stream()
        try:
            while chunk := await asyncio.wait_for(anext(chunks, b""), IDLE_TIMEOUT_SECONDS):
                await body.write(chunk)
            await body.seek(0)
        except TimeoutError:
            detail = f"Upload timed out: no data received for {IDLE_TIMEOUT_SECONDS} seconds."
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        except OSError as error:
            detail = f"Cannot buffer the upload in a temporary file: {error.strerror}."
            raise HTTPException(503, detail) from error
        yield body
