"""Authenticate requests by operating system user, bearer token or browser session."""

import hmac
import ipaddress
import re
import secrets

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Scope

from semblant.web.error_responses import create_error_response, create_token_request
from semblant.web.peer import is_same_user

_SESSION_PATH_PATTERN = re.compile(r"/session/[\w-]+(?=/)", re.ASCII)
_SESSION_COOKIE = "semblant-session"


def is_loopback(host: str) -> bool:
    """Return whether `host` is "localhost" or a loopback IP address."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def strip_session_path(scope: Scope) -> Scope:
    """Return `scope` without its `/session/ID` path prefix, which is also stored in the result."""
    match = _SESSION_PATH_PATTERN.match(scope["path"])
    prefix = match[0] if match else ""
    return {**scope, "path": scope["path"].removeprefix(prefix), "semblant.session_path": prefix}


class Authenticator:
    """Accept `token`, if any, and with `allow_owner`, local clients of the server's own user.

    Browsers send a host's cookies to all of its ports, including other users' servers. The session
    cookie is therefore restricted to an unguessable path prefix, under which the page is served. A
    request needs both, so a copied URL is not a credential either.
    """

    def __init__(self, token: str | None, allow_owner: bool) -> None:
        self._token = token
        self._allow_owner = allow_owner
        # Derived from the token, so that bookmarks survive a restart with the same token.
        session_id = hmac.new((token or "").encode(), b"session path", "sha256").hexdigest()[:32]
        self._session_path = f"/session/{session_id}"
        self._session_secret = secrets.token_urlsafe(24)
        # Not the default limiter, so that authentication does not queue behind searches.
        self._lookup_limiter = anyio.CapacityLimiter(4)

    async def authenticate_request(self, request: Request, hostname: str) -> Response | None:
        """Return None to accept `request`, or else the login redirect or the error to send."""
        login_token = request.query_params.get("token", "") if request.scope["path"] == "/" else ""
        if self._token and _compare_secrets(login_token, self._token):
            return self._start_session()
        if self._has_credentials(request) or await self._is_owner(request, hostname):
            return None
        if self._token:
            return create_token_request(request)
        detail = (
            "Without a token, Semblant answers only the user who started it, at localhost. "
            "For another user or a proxy, restart it with SEMBLANT_TOKEN set."
        )
        return create_error_response(request, 403, detail)

    def _start_session(self) -> Response:
        """Return a redirect to the session path that sets the session cookie."""
        path = f"{self._session_path}/"
        response = RedirectResponse(path, 303)
        response.set_cookie(
            _SESSION_COOKIE, self._session_secret, path=path, httponly=True, samesite="lax"
        )
        return response

    def _has_credentials(self, request: Request) -> bool:
        """Return whether `request` has the bearer token, or both the session path and cookie."""
        if not self._token:
            return False
        bearer_token = request.headers.get("authorization", "").removeprefix("Bearer ")
        return _compare_secrets(bearer_token, self._token) or (
            _compare_secrets(request.scope["semblant.session_path"], self._session_path)
            and _compare_secrets(request.cookies.get(_SESSION_COOKIE, ""), self._session_secret)
        )

    async def _is_owner(self, request: Request, hostname: str) -> bool:
        """Return whether `allow_owner` is set and the server's user sent `request` directly."""
        client, server = request.client, request.scope.get("server")
        if not (self._allow_owner and client and server):
            return False
        # A DNS rebinding attack comes from the owner's browser, but under another hostname.
        if not (is_loopback(hostname) and is_loopback(client.host)):
            return False
        # A proxy's socket does not identify its client, and ASGI servers may replace the client
        # address with the one in these headers.
        if "x-forwarded-for" in request.headers or "forwarded" in request.headers:
            return False
        return await anyio.to_thread.run_sync(
            is_same_user, client, tuple(server), limiter=self._lookup_limiter
        )


def _compare_secrets(actual: str, expected: str) -> bool:
    """Return whether the strings are equal, in constant time. They may be non-ASCII."""
    return secrets.compare_digest(ascii(actual), ascii(expected))
