import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from fastapi.testclient import TestClient
from support import ColourEncoder, PatchDetector

from semblant.web import create_app


@contextmanager
def serve_in_thread(app):
    """Serve `app` on a free loopback port, and yield its URL without a trailing slash."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def create_app_with_fake_models(path, directories=(), **options):
    return create_app(
        path, directories, **{"encoder": ColourEncoder(), "detector": PatchDetector()} | options
    )


def open_test_client(path):
    """Return an authenticated in-process client of the library at `path`, with the fake models."""
    token = "0123456789abcdef"
    app = create_app_with_fake_models(path, token=token)
    return TestClient(app, "http://localhost", headers={"Authorization": f"Bearer {token}"})
