"""Downloading and building the model, against a local mock of the hub."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import get_hit_names

from semblant import Library, ModelError
from semblant.progress import ignore_progress
from semblant.vision.siglip import SiglipEncoder


@pytest.fixture(scope="module")
def published_directory():
    return SiglipEncoder().cache.fetch_published_files(ignore_progress)


@pytest.fixture
def cache_directory(tmp_path, monkeypatch, real, published_directory):
    monkeypatch.setenv("SEMBLANT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.delenv("SEMBLANT_CHECKPOINT", raising=False)
    yield tmp_path / "cache"
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)


@pytest.fixture
def mock_hub(published_directory, monkeypatch):
    """Truncates files at `hub.max_bytes`, and replaces their start with `hub.corrupt_prefix`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = published_directory / self.path.rpartition("/")[2]
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            size = path.stat().st_size
            server.requests.append((path.name, start))
            self.send_response(206)
            self.send_header("Content-Length", str(size - start))
            self.end_headers()
            self.wfile.write(server.corrupt_prefix)
            start += len(server.corrupt_prefix)
            if count := min(size, server.max_bytes) - start:
                with path.open("rb") as file:
                    self.connection.sendfile(file, start, count)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.max_bytes = sys.maxsize
        server.corrupt_prefix = b""
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server
        server.shutdown()


def start_search(real):
    command = [sys.executable, "-m", "semblant", "search", "a cat", "--library", real.path]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_interrupted_download_and_build_are_resumed(cache_directory, mock_hub, real):
    mock_hub.max_bytes = 50_000_000
    _, stderr = start_search(real).communicate()
    assert "Downloading siglip2-base-patch16-224/model.safetensors" in stderr
    assert "try again" in stderr
    assert "Traceback" not in stderr

    mock_hub.max_bytes = sys.maxsize
    mock_hub.requests.clear()
    with start_search(real) as build_process:
        assert any("Building" in line for line in build_process.stderr)
        build_process.kill()
    assert mock_hub.requests == [("model.safetensors", 50_000_000)]

    stdout, _ = start_search(real).communicate()
    assert stdout.splitlines()[0].endswith("chelsea.png")
    assert len(mock_hub.requests) == 1


def test_corrupt_download_is_deleted(cache_directory, mock_hub, real):
    mock_hub.corrupt_prefix = b"junk"
    assert "was damaged" in start_search(real).communicate()[1]
    assert not list(cache_directory.rglob("tokenizer.model*"))


@pytest.mark.slow
def test_checkpoint_directory_replaces_the_download(
    cache_directory, published_directory, real, tmp_path, monkeypatch
):
    (tmp_path / "siglip2-base-patch16-224").symlink_to(published_directory)
    monkeypatch.setenv("SEMBLANT_CHECKPOINT", str(tmp_path))
    assert get_hit_names(Library(real.path).search("a cat", limit=1)) == ["chelsea.png"]
    assert not list(cache_directory.rglob("model.safetensors*"))

    os.truncate(next(cache_directory.rglob("text.weights")), 1000)
    with pytest.raises(ModelError, match=r"Delete .* to have it built again"):
        Library(real.path).search("a cat")


def test_checkpoint_directory_with_wrong_files_is_refused(
    cache_directory, real, tmp_path, monkeypatch
):
    monkeypatch.setenv("SEMBLANT_CHECKPOINT", str(tmp_path))
    with pytest.raises(ModelError, match=r"tokenizer\.model is missing"):
        Library(real.path).search("a cat")
    (tmp_path / "siglip2-base-patch16-224").mkdir()
    (tmp_path / "siglip2-base-patch16-224/tokenizer.model").write_text("another model's")
    with pytest.raises(ModelError, match="is not the published file"):
        Library(real.path).search("a cat")
