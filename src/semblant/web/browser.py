"""Open the page in a browser without exposing the token in process arguments."""

import html
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from semblant.web.peer import can_identify_browser, is_same_user

_REDIRECT_HOST = "127.0.0.1"


@contextmanager
def launch_browser(url: str) -> Iterator[None]:
    """Open `url`. If it has a token, go through a private redirect that lasts for the context."""
    with ExitStack() as stack:
        if urlsplit(url).query:
            # The server is preferred because browsers in a Snap cannot read temporary files.
            use_server = can_identify_browser(_REDIRECT_HOST)
            url = stack.enter_context(_serve_redirect(url) if use_server else _write_redirect(url))
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        yield


@contextmanager
def _serve_redirect(url: str) -> Iterator[str]:
    """Yield the URL of a temporary server that redirects only this user's clients to `url`."""

    class RedirectHandler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            if is_same_user(self.client_address, self.connection.getsockname()):
                self.send_response(303)
                self.send_header("Location", url)
                self.end_headers()
            else:
                self.send_error(403, "Open the address that the server printed")

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer((_REDIRECT_HOST, 0), RedirectHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{_REDIRECT_HOST}:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def _write_redirect(url: str) -> Iterator[str]:
    """Yield the URI of a temporary HTML file, private to this user, that redirects to `url`."""
    with tempfile.TemporaryDirectory(prefix="semblant-") as directory:  # mode 0700
        path = Path(directory, "open.html")
        refresh = f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">'
        path.write_text(f'<!doctype html><meta charset="utf-8">{refresh}', encoding="utf-8")
        yield path.as_uri()
