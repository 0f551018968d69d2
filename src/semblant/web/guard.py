"""Enforce the same-origin policy, authentication and size limits on every request."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from semblant.web.authentication import Authenticator, strip_session_path
from semblant.web.error_responses import create_error_response

MAX_UPLOAD_BYTES = 100_000_000
_MAX_BODY_BYTES = 2_000_000  # for all other requests

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class RequestGuardMiddleware:
    """Reject cross-site, unauthenticated and oversized requests, and add security headers."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._authenticator = authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope = strip_session_path(scope)
        request = Request(scope)
        received_bytes = 0
        max_bytes = MAX_UPLOAD_BYTES if scope["path"] == "/api/uploads" else _MAX_BODY_BYTES
        size_error_detail = f"The request is longer than the limit of {max_bytes // 10**6} MB."

        async def receive_with_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_bytes:
                raise HTTPException(413, size_error_detail)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_SECURITY_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        content_length = request.headers.get("content-length", "")
        is_too_large = content_length.isdecimal() and (
            len(content_length) > 12 or int(content_length) > max_bytes
        )
        rejection = await self._check_access(request)
        handler = rejection or (
            create_error_response(request, 413, size_error_detail) if is_too_large else self._app
        )
        return await handler(scope, receive_with_limit, send_with_headers)

    async def _check_access(self, request: Request) -> Response | None:
        """Return None to accept `request`, or else the error or login redirect to send."""
        headers = request.headers
        host = headers.get("host", "")
        try:
            address = urlsplit(f"//{host}")
            origin = urlsplit(headers.get("origin", f"//{host}"))
            hostname = address.hostname or ""
        except ValueError:
            return create_error_response(request, 400, "The Host or the Origin is not an address.")
        # Another site may link to the page, but may not embed it or send any other request.
        is_link = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        is_cross_site = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
        if is_cross_site or origin.netloc.lower() != host.lower():
            return create_error_response(request, 403, "Other sites may not use this library.")
        return await self._authenticator.authenticate_request(request, hostname)
