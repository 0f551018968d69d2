"""The page at a non-loopback address, inside a network namespace that has no other interface."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest
from browsing import click_button, click_tile_button, find_chromium, poll_status, submit_search
from playwright.sync_api import expect, sync_playwright
from support import ColourEncoder, PatchDetector

from semblant.web import server as web_server

ADDRESS = "192.0.2.1"  # reserved for documentation
ENTER_NAMESPACE = [
    *("unshare", "--user", "--map-root-user", "--net", "sh", "-c"),
    f'ip link set lo up && ip address add {ADDRESS}/32 dev lo && exec "$@"',
    "sh",
]


def test_token_protects_the_page_and_is_asked_for_after_a_restart(lib, photos):
    if not shutil.which("unshare") or subprocess.run([*ENTER_NAMESPACE, "true"]).returncode:
        pytest.skip("network namespaces or the ip command are unavailable")
    lib.index(photos, objects=False, text=False)

    command = [*ENTER_NAMESPACE, sys.executable, __file__, "browse", lib.path, find_chromium()]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr


@contextmanager
def start_server(library_path):
    """Run the server in a child process, and yield the token of the URL that it prints."""
    command = [sys.executable, "-u", __file__, "serve", library_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip().partition("?token=")[2]
        finally:
            server.send_signal(signal.SIGTERM)


def run_server(library_path):
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}
    web_server.create_app = partial(web_server.create_app, **models)
    index_options = {"objects": False, "text": False}
    web_server.serve_library(library_path, host=ADDRESS, port=8750, index_options=index_options)


def submit_token(page, token):
    page.get_by_label("Token").fill(token)
    click_button(page, "Open")


def browse_library(page, library_path):
    url = f"http://{ADDRESS}:8750/"
    with start_server(library_path) as token:
        assert page.goto(f"{url}api/download?id=1").status == 401
        submit_token(page, "a wrong token")
        expect(page.get_by_role("alert")).to_contain_text("That token is wrong")

        page.goto(f"{url}?token={token}")
        expect(page).to_have_url(re.compile(r"/session/\w+/$"))
        assert not page.evaluate("isSecureContext")
        submit_search(page, "red")
        expect(page.locator(".tile img.loaded").first).to_be_visible()
        click_tile_button(page, "red.png", "Select")
        click_button(page, "Copy paths")
        expect(page.get_by_label("Text to copy")).to_have_value(re.compile("red.png$"))
        page.keyboard.press("Escape")

    with start_server(library_path) as token:
        poll_status(page)
        submit_search(page, "lime")
        expect(page.get_by_role("alert")).to_contain_text("reload and enter its token")
        page.reload()
        submit_token(page, token)
        expect(page.locator(".tile img.loaded")).to_have_count(3)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        run_server(sys.argv[2])
    else:
        expect.set_options(timeout=20_000)
        with sync_playwright() as playwright:
            options = {"executable_path": sys.argv[3], "args": ["--no-proxy-server"]}
            browse_library(playwright.chromium.launch(**options).new_page(), sys.argv[2])
