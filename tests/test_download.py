"""Model downloads, against a mock hub on loopback."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from semblant import ModelError
from semblant.progress import ignore_progress
from semblant.vision import mask_rcnn
from semblant.vision.hub.download import import_hub
from semblant.vision.hub.model_cache import CachedModel
from semblant.vision.hub.published_model import PublishedFile, PublishedModel
from semblant.vision.hub.snapshot import HubSnapshot

REPOSITORY = "publisher/tiny"
REVISION = "a" * 40
WEIGHTS_NAME = "model.safetensors"
WEIGHTS = bytes(range(256)) * 4
WEIGHTS_SHA256 = hashlib.sha256(WEIGHTS).hexdigest()
MODEL = PublishedModel(
    REPOSITORY, REVISION, (PublishedFile(WEIGHTS_NAME, len(WEIGHTS), WEIGHTS_SHA256),)
)
SNAPSHOT_PATH = f"models--publisher--tiny/snapshots/{REVISION}"
FILES = {
    "config.json": b"{}",
    "spiece.model": b"pieces",
    WEIGHTS_NAME: WEIGHTS,
    "pytorch_model.bin": b"redundant weights",
    "../outside.json": b"{}",
}


def build_listing():
    siblings = [{"rfilename": name, "size": len(content)} for name, content in FILES.items()]
    return json.dumps({"sha": REVISION, "siblings": siblings}).encode()


class MockHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        is_listing = self.path.startswith("/api/")
        content = build_listing() if is_listing else FILES[self.path.rpartition("/")[2]]
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        status, headers = 206 if offset else 200, {}
        if self.server.scripted_responses:
            status, headers = self.server.scripted_responses.pop(0)
        elif offset >= len(content):
            status = 416
        if status != 206:
            offset = 0
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content) - offset}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[offset : self.server.byte_limit])

    def log_message(self, *arguments):
        pass


@contextmanager
def run_mock_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        server.scripted_responses = []
        server.byte_limit = None
        server.retry_delays = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def mock_hub(tmp_path, monkeypatch):
    constants = import_hub().constants
    with run_mock_hub() as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
        monkeypatch.setattr(mask_rcnn, "MASK_RCNN_URL", f"{server.url}/{WEIGHTS_NAME}")
        monkeypatch.setattr(mask_rcnn, "MASK_RCNN_SHA256_PREFIX", WEIGHTS_SHA256[:8])
        monkeypatch.setattr("time.sleep", server.retry_delays.append)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("SEMBLANT_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("SEMBLANT_CHECKPOINT", raising=False)
        yield server


def download_pinned_model():
    return CachedModel(MODEL, 1, list).fetch_published_files(ignore_progress) / WEIGHTS_NAME


def download_checkpoint():
    snapshot = HubSnapshot(REPOSITORY, None)
    snapshot.download_files(ignore_progress)
    return snapshot.directory / WEIGHTS_NAME


def download_mask_rcnn():
    return mask_rcnn.fetch_mask_rcnn_weights(ignore_progress)


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


HUB_DOWNLOADS = [download_pinned_model, download_checkpoint]
ALL_DOWNLOADS = [*HUB_DOWNLOADS, download_mask_rcnn]


@pytest.mark.parametrize("download_weights", ALL_DOWNLOADS)
def test_transient_errors_are_retried(mock_hub, download_weights):
    mock_hub.scripted_responses = [(429, {"Retry-After": "30"}), (503, {})]

    assert download_weights().read_bytes() == WEIGHTS
    assert mock_hub.retry_delays[0] >= 30


def test_retries_are_limited(mock_hub):
    mock_hub.scripted_responses = [(503, {})] * 100

    with pytest.raises(ModelError, match=r"503.*SEMBLANT_CHECKPOINT"):
        download_pinned_model()
    assert len(mock_hub.requests) == 6


@pytest.mark.parametrize("download_weights", ALL_DOWNLOADS)
def test_interrupted_download_resumes(mock_hub, download_weights):
    mock_hub.byte_limit = 600
    with pytest.raises(ModelError, match="Cannot download"):
        download_weights()
    mock_hub.byte_limit = None

    assert download_weights().read_bytes() == WEIGHTS
    assert mock_hub.requests[-1]["Range"] == "bytes=600-"


def test_server_that_ignores_the_range_restarts_the_download(mock_hub, tmp_path):
    write_file(tmp_path / f"cache/tiny-{REVISION[:12]}/published/{WEIGHTS_NAME}.partial", b"x" * 9)
    mock_hub.scripted_responses = [(200, {})]

    assert download_pinned_model().read_bytes() == WEIGHTS
    assert mock_hub.requests[0]["Range"] == "bytes=9-"


def test_complete_partial_file_of_unknown_size_is_accepted():
    path = download_mask_rcnn()
    path.rename(f"{path}.partial")

    assert download_mask_rcnn().read_bytes() == WEIGHTS


@pytest.mark.parametrize("download_weights", HUB_DOWNLOADS)
def test_token_is_sent_to_the_hub(mock_hub, download_weights):
    download_weights()

    assert {headers["Authorization"] for headers in mock_hub.requests} == {"Bearer hf_test"}


def test_token_is_not_sent_to_other_servers(mock_hub):
    download_mask_rcnn()
    assert mock_hub.requests[0]["Authorization"] is None

    with run_mock_hub() as content_server:
        mock_hub.scripted_responses = [(302, {"Location": f"{content_server.url}/{WEIGHTS_NAME}"})]
        download_pinned_model()
    assert content_server.requests[0]["Authorization"] is None


def test_rejected_token_does_not_block_a_public_file(mock_hub):
    mock_hub.scripted_responses = [(401, {})]

    assert download_pinned_model().read_bytes() == WEIGHTS
    assert mock_hub.requests[-1]["Authorization"] is None


@pytest.mark.parametrize("download_weights", HUB_DOWNLOADS)
@pytest.mark.parametrize("supports_hard_links", [True, False])
def test_copy_in_the_hub_cache_is_used(
    mock_hub, tmp_path, monkeypatch, download_weights, supports_hard_links
):
    def reject_link(source, target):
        raise OSError("cross-device link")

    cached_path = write_file(tmp_path / "hub-cache" / SNAPSHOT_PATH / WEIGHTS_NAME, WEIGHTS)
    mock_hub.byte_limit = 600  # too few for the weights
    if not supports_hard_links:
        monkeypatch.setattr("os.link", reject_link)

    assert download_weights().read_bytes() == WEIGHTS
    assert cached_path.read_bytes() == WEIGHTS


def test_corrupt_copy_in_the_hub_cache_is_ignored(tmp_path):
    cached_path = write_file(tmp_path / "hub-cache" / SNAPSHOT_PATH / WEIGHTS_NAME, WEIGHTS[::-1])

    assert download_pinned_model().read_bytes() == WEIGHTS
    assert cached_path.read_bytes() == WEIGHTS[::-1]


def test_downloads_of_the_first_release_are_reused(mock_hub, tmp_path):
    write_file(tmp_path / f"cache/tiny-{REVISION[:12]}/published/{WEIGHTS_NAME}", WEIGHTS)
    for name in ("config.json", ".whole"):
        write_file(tmp_path / "cache/hub" / SNAPSHOT_PATH / name, b"")

    download_pinned_model()
    HubSnapshot(REPOSITORY, REVISION).download_files(ignore_progress)

    assert mock_hub.requests == []


def test_checkpoint_gets_one_weight_format_and_then_works_offline(tmp_path, monkeypatch):
    path = download_checkpoint()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    assert download_checkpoint() == path
    assert (path.parent / "spiece.model").exists()
    assert not (path.parent / "pytorch_model.bin").exists()
    assert not list(tmp_path.rglob("outside.json"))
