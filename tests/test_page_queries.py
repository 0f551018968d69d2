"""The page shows how it read a query, lets the user change that, and recovers from failures."""

import re
from urllib.parse import urlencode

import pytest
from browsing import (
    click_button,
    click_tile_button,
    drag_mouse,
    expect_tile_names,
    locate_tile,
    locate_title,
    poll_status,
    submit_search,
)
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from typed_queries import AnyTextEncoder, index_pictures, write_dated_picture


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("queries") / "photos"
    write_dated_picture(directory / "pair.png", "2019-07-04", ("dog", 10, 10), ("dog", 50, 10))
    write_dated_picture(directory / "dog.png", "2020-07-04", ("dog", 10, 10))
    write_dated_picture(directory / "cat.png", "2021-07-04", ("cat", 10, 10))
    app = create_app_with_fake_models(index_pictures(directory).path, encoder=AnyTextEncoder())
    with serve_in_thread(app) as url:
        yield f"{url}/"


def locate_search_box(page):
    return page.get_by_role("combobox", name="Search")


def test_a_chip_removes_its_phrase_from_the_query(visit, base_url):
    page = visit(base_url)
    submit_search(page, "two dogs in July 2019 without cats")
    expect(page.locator(".chip.active")).to_have_text(
        ["Counttwo dogs", "DateJuly 2019", "Exclusionwithout cats"]
    )

    for phrase, expected_query in [
        ("July 2019", "two dogs without cats"),
        ("two dogs", "dogs without cats"),
        ("without cats", "dogs"),
    ]:
        page.get_by_label(f"Remove {phrase}").click()
        expect(locate_search_box(page)).to_have_value(expected_query)
        expect(page.get_by_label(f"Remove {phrase}")).to_have_count(0)


def test_an_empty_result_names_its_filter_and_offers_to_drop_it(visit, base_url):
    page = visit(f"{base_url}?{urlencode({'q': 'July 2021', 'where': ['dog', 'animal']}, True)}")

    expect(page.get_by_text("without the filter “July 2021” or “dog”.")).to_be_visible()
    page.get_by_role("link", name="Drop “dog” (1 picture)").click()

    expect_tile_names(page, "cat.png")


def test_new_words_replace_the_example_unless_it_is_kept(visit, base_url):
    page = visit(base_url)
    click_tile_button(page, "dog.png", "More like this")
    submit_search(page, "skiing")
    expect(page).to_have_url(f"{base_url}?q=skiing")

    page.go_back()
    page.get_by_label("Keep this example").check()
    submit_search(page, "skiing")

    expect(page).to_have_url(re.compile("q=skiing&like="))


def test_a_part_is_drawn_on_a_large_view_and_a_slip_opens_a_tile(visit, base_url):
    page = visit(base_url)
    drag_mouse(page, locate_tile(page, "dog.png"), (0.4, 0.4), (0.45, 0.5))
    click_button(page.get_by_role("dialog"), "More like this")

    click_button(page, "Search a part")
    frame = page.get_by_role("dialog").locator(".picture-frame")
    assert frame.bounding_box()["height"] > 500
    drag_mouse(page, frame, (0.1, 0.1), (0.5, 0.5))

    expect(page.get_by_role("heading", name="Like a part of dog.png")).to_be_visible()


def test_down_enters_the_grid_and_the_focus_survives_a_search_by_example(visit, base_url):
    page = visit(base_url)
    submit_search(page, "dog >= 2")
    expect_tile_names(page, "pair.png")

    page.keyboard.press("ArrowDown")
    expect(locate_tile(page, "pair.png").get_by_role("link")).to_be_focused()
    page.keyboard.press("l")

    expect(page.get_by_role("heading", name="Like pair.png")).to_be_visible()
    expect(page.locator(".tile a").first).to_be_focused()


def test_enter_retries_a_failed_search_and_a_failed_thumbnail_loads_later(visit, base_url):
    page = visit(base_url, expected_errors=["ERR_FAILED"])
    expect(page.locator(".tile img.loaded")).to_have_count(3)
    for pattern in ("/search", "/preview"):  # routing also disables the browser's cache
        page.route(re.compile(f"/api.*{pattern}"), lambda route: route.abort(), times=1)
    page.reload()
    expect(page.get_by_role("heading", name="The search failed")).to_be_visible()

    locate_search_box(page).press("Enter")

    expect(page.locator(".image-fallback")).to_have_count(1)
    expect(page.locator(".tile img.loaded")).to_have_count(3)


def test_a_search_is_repeated_when_the_server_returns(visit, base_url):
    page = visit(base_url, expected_errors=["ERR_FAILED"])
    expect(locate_title(page)).to_have_text("3 pictures")
    page.route("**/api/**", lambda route: route.abort())
    submit_search(page, "dog >= 2")
    poll_status(page)
    expect(page.get_by_role("heading", name="The search failed")).to_be_visible()
    expect(page.locator("#activity")).to_contain_text("does not answer")

    page.unroute("**/api/**")
    poll_status(page)

    expect_tile_names(page, "pair.png")


def test_sparql_console_starts_from_the_matches_and_keeps_edits(visit, base_url):
    page = visit(f"{base_url}?view=sparql&q=beach+2019", expected_errors=["409"])
    editor = page.get_by_label("SPARQL query")
    expect(editor).to_have_value(re.compile("VALUES"))
    click_button(page, "Run")
    expect(page.get_by_role("heading", name="1 row")).to_be_visible()

    editor.fill("ASK {\n?image a c:dog }")
    page.get_by_role("link", name="Library").click()
    page.get_by_role("link", name="SPARQL").click()
    click_button(page, "Run")

    expect(page.get_by_text("c:dog is no concept. Write c:dog-n-01.")).to_be_visible()
    expect(page.locator(".line-numbers")).to_have_text("1\n2")
