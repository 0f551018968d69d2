"""Serve the web page and the HTTP API."""

from semblant.web.app import create_app
from semblant.web.server import serve_library

__all__ = ["create_app", "serve_library"]
