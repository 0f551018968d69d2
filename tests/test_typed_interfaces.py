"""The command line, HTTP and the page read a text as Python does."""

import subprocess
import sys
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from typed_queries import AnyTextEncoder, index_pictures, write_dated_picture


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("interfaces") / "photos"
    write_dated_picture(directory / "a.png", "2019-07-04", ("dog", 10, 10))
    write_dated_picture(directory / "b.png", "2021-07-04", ("cat", 10, 10))
    app = create_app_with_fake_models(index_pictures(directory).path, encoder=AnyTextEncoder())
    with serve_in_thread(app) as url:
        yield url


def get_search_response(base_url, **parameters):
    return httpx.get(f"{base_url}/api/search", params=parameters, trust_env=False).json()


@pytest.mark.parametrize("name", ["q", "text"])
def test_http_returns_the_interpretation(base_url, name):
    response = get_search_response(base_url, **{name: "beach 2019"})

    assert response["total"] == 1
    assert response["interpretation"] == [
        {
            "phrase": "2019",
            "kind": "date",
            "condition": "taken = 2019",
            "is_required": True,
            "text_without": "beach",
        }
    ]


@pytest.mark.parametrize(
    "parameters",
    [{"q": '"beach 2019"'}, {"q": "beach 2019", "literal": True}, {"q": "a > 2", "literal": True}],
)
def test_http_can_search_literally(base_url, parameters):
    response = get_search_response(base_url, **parameters)

    assert response["total"] == 2
    assert response["interpretation"] == []


def test_search_box_reads_a_list_as_text(base_url):
    response = get_search_response(base_url, q="cats and dogs")

    assert response["where"] is None
    assert response["total"] == 2


def test_page_shows_the_interpretation_and_can_turn_it_off(visit, base_url):
    page = visit(f"{base_url}/?{urlencode({'q': 'beach 2019'})}")
    expect(page.get_by_label("Remove 2019")).to_have_attribute("title", "Means taken = 2019")
    expect(page.locator(".tile")).to_have_count(1)

    page.get_by_role("link", name="Search as words").click()

    expect(page.locator(".tile")).to_have_count(2)


def test_literal_option_reads_no_date(real):
    def search(*options):
        command = [sys.executable, "-m", "semblant", "search", "1999", "--no-cutoff", *options]
        return subprocess.run([*command, "--library", real.path], capture_output=True).stdout

    assert b"chelsea" not in search()
    assert b"chelsea" in search("--literal")
