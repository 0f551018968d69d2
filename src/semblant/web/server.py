"""Run the application in an HTTP server."""

import errno
import os
import re
import secrets
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import uvicorn

from semblant.errors import InputError
from semblant.web.app import create_app
from semblant.web.authentication import is_loopback
from semblant.web.browser import launch_browser
from semblant.web.peer import can_identify_browser, get_address_family

_DEFAULT_PORT = 8750
_MAX_PORT_ATTEMPTS = 20
_MAX_REQUEST_HEAD_BYTES = 1 << 20  # a download's URL lists all its picture ids, and some paths


def serve_library(
    path: str | os.PathLike[str] | None = None,
    directories: Sequence[str | os.PathLike[str]] = (),
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    on_ready: Callable[[str], None] = print,
    open_browser: bool = False,
    index_options: Mapping[str, Any] | None = None,
    model: str | None = None,
    device: str | None = None,
) -> None:
    """Serve the library at `path`, and watch `directories` for changes, until interrupted.

    `on_ready` receives the page's URL, including the token if there is one. The token is
    `SEMBLANT_TOKEN`, or is generated if `host` is not a loopback address or the browser's user
    cannot be identified. If `port` is None, the first free port from 8750 is used.
    `index_options` are keyword arguments of `Library.index`.
    """
    token = os.environ.get("SEMBLANT_TOKEN") or None
    if token and not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
        raise InputError(
            "SEMBLANT_TOKEN must be 16 or more letters, digits, hyphens or underscores."
        )
    with _create_listener(host, port) as listener:
        address, port, *_ = listener.getsockname()
        # An explicit token may protect a tunnel that the owner runs, so it applies to everyone.
        allow_owner = not token and is_loopback(address)
        if not token and not (allow_owner and can_identify_browser(address)):
            token = secrets.token_urlsafe(24)
        app = create_app(
            path,
            directories,
            watch=True,
            token=token,
            allow_owner=allow_owner,
            index_options=index_options,
            model=model,
            device=device,
        )
        hostname = socket.gethostname() if address in ("0.0.0.0", "::") else address
        url_host = f"[{hostname}]" if ":" in hostname else hostname
        url = f"http://{url_host}:{port}/"
        if token:
            url += f"?token={token}"
        on_ready(url)
        config = uvicorn.Config(
            app,
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            http="h11",  # the other parser has no such limit, and is no faster here
            h11_max_incomplete_event_size=_MAX_REQUEST_HEAD_BYTES,
            timeout_graceful_shutdown=2,
        )
        with launch_browser(url) if open_browser else nullcontext():
            uvicorn.Server(config).run([listener])


def _create_listener(host: str, port: int | None) -> socket.socket:
    """Return a socket listening on `port`, or if None, the first free one from `_DEFAULT_PORT`.

    Raise InputError if it cannot listen there.
    """
    ports = range(_DEFAULT_PORT, _DEFAULT_PORT + _MAX_PORT_ATTEMPTS) if port is None else [port]
    for candidate_port in ports:
        try:
            listener = socket.create_server(
                (host, candidate_port), family=get_address_family(host), backlog=512
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE or candidate_port == ports[-1]:
                cause = (error.strerror or str(error)).partition(" (while")[0]
                raise InputError(
                    f"Cannot listen on {host}, port {candidate_port}: {cause}."
                ) from error
        else:
            # Connections inherit this. Otherwise each response body lags 40 ms behind its headers.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise AssertionError
