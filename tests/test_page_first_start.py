"""The first start, seen from the page: a model's download, its failure and its resumption."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browsing import click_button, locate_title, poll_status_until
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import ColourEncoder

from semblant.vision.hub.download import import_hub
from semblant.vision.hub.model_cache import CachedModel
from semblant.vision.hub.published_model import PublishedFile, PublishedModel

WEIGHTS = bytes(range(250)) * 16_000
HALF_SIZE = len(WEIGHTS) // 2
WEIGHTS_FILE = PublishedFile("weights.bin", len(WEIGHTS), hashlib.sha256(WEIGHTS).hexdigest())


class DownloadingEncoder(ColourEncoder):
    def prepare(self, progress):
        model = PublishedModel("publisher/tiny", "a" * 40, (WEIGHTS_FILE,))
        CachedModel(model, 1, list).ensure_built(progress)


class PausingHubHandler(BaseHTTPRequestHandler):
    """Send the first half, and the rest after `resume_event`, unless the server `is_down`."""

    def do_GET(self):
        if self.server.is_down:
            return
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.offsets.append(offset)
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", len(WEIGHTS) - offset)
        self.end_headers()
        self.wfile.write(WEIGHTS[offset:HALF_SIZE])
        self.server.resume_event.wait(60)
        if not self.server.is_down:
            self.wfile.write(WEIGHTS[max(offset, HALF_SIZE) :])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    constants = import_hub().constants
    with ThreadingHTTPServer(("127.0.0.1", 0), PausingHubHandler) as server:
        server.is_down = False
        server.offsets = []
        server.resume_event = threading.Event()
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("SEMBLANT_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("SEMBLANT_CHECKPOINT", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.resume_event.set()
        server.shutdown()


@pytest.fixture
def page(visit, hub, photos, tmp_path):
    """Yield the page of a new library, once it shows that half of the model has arrived."""
    app = create_app_with_fake_models(
        tmp_path / "library",
        [photos],
        watch=True,
        encoder=DownloadingEncoder(),
        index_options={"objects": False, "text": False},
    )
    with serve_in_thread(app) as url:
        page = visit(f"{url}/")
        expect(page.locator("#view")).to_contain_text("Downloading tiny/weights.bin2 MB of 4 MB")
        yield page
        page.close()


def test_pictures_appear_after_the_download(page, hub):
    hub.resume_event.set()

    poll_status_until(page, lambda: page.locator(".tile").count() > 0)
    assert hub.offsets == [0]


def test_failed_download_is_explained_and_resumes(page, hub):
    hub.is_down = True
    hub.resume_event.set()
    alert = page.locator("#view").get_by_role("alert")
    expect(alert).to_contain_text("Check the connection and try again")
    expect(alert).not_to_contain_text("SEMBLANT_")

    hub.is_down = False
    click_button(page, "Try again")

    expect(locate_title(page)).to_have_text("3 pictures")
    assert hub.offsets == [0, HALF_SIZE]
