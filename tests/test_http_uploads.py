"""Uploads that stall, or that cannot be buffered."""

import hashlib
import socket
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from serving import create_app_with_fake_models, serve_in_thread


@pytest.fixture
def server_url(lib):
    with serve_in_thread(create_app_with_fake_models(lib.path)) as address:
        yield address


@contextmanager
def start_stalled_upload(address):
    """Send the start of a body once the server reads it, and yield the response stream."""
    with (
        socket.create_connection(("127.0.0.1", urlsplit(address).port), timeout=30) as connection,
        connection.makefile("rb") as response,
    ):
        connection.sendall(
            b"POST /api/uploads HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Length: 1000\r\nExpect: 100-continue\r\n\r\n"
        )
        assert response.readline().startswith(b"HTTP/1.1 100")
        assert response.readline() == b"\r\n"
        connection.sendall(b"x")
        yield response


def post_upload(address, content):
    return httpx.post(f"{address}/api/uploads", content=content, trust_env=False, timeout=20)


def test_stalled_uploads_do_not_block_another(server_url, photos):
    with ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(start_stalled_upload(server_url))

        assert post_upload(server_url, (photos / "red.png").read_bytes()).status_code == 200


def test_stalled_upload_times_out(server_url, monkeypatch):
    monkeypatch.setattr("semblant.web.upload_body.IDLE_TIMEOUT_SECONDS", 0.2)
    with start_stalled_upload(server_url) as response:
        assert response.readline().startswith(b"HTTP/1.1 408")


def test_upload_larger_than_the_memory_buffer_arrives_intact(server_url, photos, monkeypatch):
    monkeypatch.setattr("semblant.web.upload_body.MAX_MEMORY_BYTES", 10)
    content = (photos / "red.png").read_bytes()

    response = post_upload(server_url, content)

    assert response.json()["id"] == f"u{hashlib.sha256(content).hexdigest()[:24]}"


def test_unwritable_temporary_directory_is_reported(server_url, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("semblant.web.upload_body.MAX_MEMORY_BYTES", 10)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))

    response = post_upload(server_url, (photos / "red.png").read_bytes())

    assert response.status_code == 503
    assert "temporary file" in response.json()["detail"]
