"""Only the server's owner, or a client with its token, gets an answer."""

import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
import uvicorn
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread

from semblant.web import peer, serve_library

TOKEN = "t" * 20
OTHER_UID = 54321
DOWNLOAD_PATH = "/api/download?id=1"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="expects Linux's socket lookup")
requires_second_user = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("curl"),
    reason="runs curl under a second uid, which needs root",
)


def run_curl(url, *options, uid=None):
    """Return the HTTP status, or 0 if `url` cannot be read, and the response's headers and body."""
    command = ["curl", "-qsig", "--noproxy", "*", "-w", "%{stderr}%{http_code}", *options, url]
    result = subprocess.run(command, user=uid, group=uid, cwd="/", capture_output=True, timeout=30)
    return int(result.stderr), result.stdout


def get_status(url, **options):
    return httpx.get(url, trust_env=False, **options).status_code


@pytest.fixture
def library_path(lib, photos):
    lib.index(photos)
    return lib.path


@pytest.fixture(params=["sock_diag", "process_table", "own_processes"])
def lookup_method(request, monkeypatch):
    """Select the socket lookup of Linux, Windows or macOS."""

    def deny_access(kind):
        raise psutil.AccessDenied

    if request.param != "sock_diag":
        monkeypatch.setattr(
            "semblant.web.authentication.is_same_user", peer._is_held_by_own_process
        )
    if request.param == "own_processes":
        monkeypatch.setattr(psutil, "net_connections", deny_access)


@pytest.fixture
def start_server(library_path, monkeypatch):
    """Return a context manager that runs `serve`, and gives its printed and its opened URL."""
    printed_urls, opened_urls, servers = queue.Queue(), queue.Queue(), queue.Queue()

    class RecordedServer(uvicorn.Server):
        def __init__(self, config):
            super().__init__(config)
            servers.put(self)

    def create_test_app(path, folders, *, token, allow_owner, **options):
        return create_app_with_fake_models(path, token=token, allow_owner=allow_owner)

    monkeypatch.delenv("SEMBLANT_TOKEN", raising=False)
    monkeypatch.delenv("WSL_DISTRO_NAME", raising=False)
    monkeypatch.setattr("webbrowser.open", opened_urls.put)
    monkeypatch.setattr("uvicorn.Server", RecordedServer)
    monkeypatch.setattr("semblant.web.server.create_app", create_test_app)

    @contextmanager
    def run_server(**options):
        options |= {"port": 0, "on_ready": printed_urls.put, "open_browser": True}
        thread = threading.Thread(
            target=serve_library, args=[library_path], kwargs=options, daemon=True
        )
        thread.start()
        server = servers.get(timeout=30)
        try:
            yield printed_urls.get(timeout=30), opened_urls.get(timeout=30)
        finally:
            server.should_exit = True
            thread.join()

    return run_server


@pytest.fixture(params=["explicit_token", "no_socket_lookup", "wsl"])
def token_server(request, start_server, monkeypatch):
    """The printed and the opened URL, for each reason that the page needs a token."""
    if request.param == "explicit_token":
        monkeypatch.setenv("SEMBLANT_TOKEN", TOKEN)
    elif request.param == "wsl":
        monkeypatch.setenv("WSL_DISTRO_NAME", "Debian")
    else:
        monkeypatch.setattr(peer, "_NETLINK_SOCK_DIAG", -1)
    with start_server() as urls:
        yield urls


@requires_second_user
@pytest.mark.usefixtures("lookup_method")
def test_owner_is_accepted_and_another_user_is_rejected(library_path):
    with serve_in_thread(create_app_with_fake_models(library_path)) as address:
        for path in (DOWNLOAD_PATH, "/", "/api/pictures/1/preview", "/session/x/api/status"):
            assert run_curl(address + path)[0] == 200
            assert run_curl(address + path, uid=OTHER_UID)[0] == 403


@requires_second_user
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_default_server_needs_no_token_from_its_owner(start_server, host):
    if host == "::1" and not any(
        each.address == host for addresses in psutil.net_if_addrs().values() for each in addresses
    ):
        pytest.skip("no IPv6 loopback address")
    with start_server(host=host) as (printed_url, opened_url):
        assert opened_url == printed_url
        assert run_curl(f"{printed_url}api/status")[0] == 200
        assert run_curl(f"{printed_url}api/status", uid=OTHER_UID)[0] == 403


@requires_second_user
def test_another_user_cannot_claim_the_address_of_the_owners_connection(library_path):
    with (
        serve_in_thread(create_app_with_fake_models(library_path)) as address,
        socket.create_connection(("127.0.0.1", urlsplit(address).port)) as owner_connection,
    ):
        header = f"X-Forwarded-For: 127.0.0.1:{owner_connection.getsockname()[1]}"
        assert run_curl(address + DOWNLOAD_PATH, "-H", header, uid=OTHER_UID)[0] == 403


def test_closed_or_listening_socket_has_no_owner():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server_address = listener.getsockname()
        with socket.create_connection(server_address) as connection:
            client_address = connection.getsockname()
            assert peer.is_same_user(client_address, server_address)
        assert not peer.is_same_user(client_address, server_address)
        assert not peer.is_same_user(server_address, server_address)


@requires_second_user
def test_another_user_needs_the_token_and_cannot_get_it_from_the_opened_url(token_server):
    printed_url, opened_url = token_server
    address, _, token = printed_url.partition("/?token=")

    assert token not in opened_url
    assert token.encode() in run_curl(opened_url)[1]
    assert token.encode() not in run_curl(opened_url, uid=OTHER_UID)[1]
    assert run_curl(address + DOWNLOAD_PATH, uid=OTHER_UID)[0] == 401
    authorization = f"Authorization: Bearer {token}"
    assert run_curl(address + DOWNLOAD_PATH, "-H", authorization, uid=OTHER_UID)[0] == 200


@pytest.mark.parametrize(
    ("variable", "expected_status"), [("WSL_DISTRO_NAME", 200), ("SEMBLANT_TOKEN", 401)]
)
def test_only_an_explicit_token_is_required_of_the_owner(
    start_server, monkeypatch, variable, expected_status
):
    monkeypatch.setenv(variable, TOKEN)
    with start_server() as (printed_url, _):
        assert get_status(printed_url.partition("/?")[0] + DOWNLOAD_PATH) == expected_status


def test_session_needs_both_its_path_and_its_cookie(library_path):
    with serve_in_thread(create_app_with_fake_models(library_path, token=TOKEN)) as address:
        login = httpx.get(f"{address}/?token={TOKEN}", trust_env=False)
        session_url = f"{address}{login.headers['location']}api/status"
        headers = {"Cookie": login.headers["set-cookie"].partition(";")[0]}

        assert TOKEN not in str(login.headers.items())
        assert get_status(session_url, headers=headers) == 200
        assert get_status(session_url) == 401
        assert get_status(f"{address}/api/status", headers=headers) == 401
        assert get_status(f"{address}/session/other/api/status", headers=headers) == 401


def test_opened_page_works_and_sends_no_credentials_to_another_port(token_server, browser):
    printed_url, opened_url = token_server
    received_headers = []

    class RecordingHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            received_headers.append(self.headers)
            self.send_error(404)

    with browser.new_context() as context, HTTPServer(("127.0.0.1", 0), RecordingHandler) as other:
        page = context.new_page()
        page.goto(opened_url, wait_until="commit")
        expect(page.locator(".tile")).to_have_count(3)
        expect(page.locator(".tile img").first).to_have_js_property("naturalWidth", 16)
        assert printed_url.partition("=")[2] not in page.url

        threading.Thread(target=other.serve_forever, daemon=True).start()
        other_url = f"http://127.0.0.1:{other.server_port}/session/"
        with page.expect_response(other_url):
            page.evaluate("url => { location.href = url; }", other_url)
        page.close()
        other.shutdown()

    assert received_headers[0]["Cookie"] is None
    assert received_headers[0]["Referer"] is None
