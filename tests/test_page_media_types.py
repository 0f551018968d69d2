"""The page's media types do not depend on the operating system's table."""

import mimetypes
from pathlib import Path

import httpx
from serving import create_app_with_fake_models, serve_in_thread

import semblant.web

PAGE_DIRECTORY = Path(semblant.web.__file__).with_name("page")
EXPECTED_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def test_page_files_have_their_media_types_despite_the_windows_registry(lib, monkeypatch):
    paths = {path.suffix: path for path in PAGE_DIRECTORY.rglob("*.*") if path.is_file()}
    del paths[".gz"]  # the page reads the map's outlines as bytes, whatever their type
    mimetypes.init()
    for suffix in paths:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"

    with serve_in_thread(create_app_with_fake_models(lib.path)) as base_url:
        for suffix, path in paths.items():
            url = f"{base_url}/{path.relative_to(PAGE_DIRECTORY).as_posix()}"
            content_type = httpx.get(url, trust_env=False).headers["content-type"]
            assert content_type.partition(";")[0] == EXPECTED_TYPES[suffix]
