"""The Places view: its tree, and a map that requests nothing from another site."""

import re

import pytest
from browsing import click_button, drag_mouse, expect_tile_names, locate_title, poll_status
from located_pictures import POSITIONS, write_located_picture
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def picture_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for index, place_name in enumerate(POSITIONS):
        write_located_picture(directory / f"{place_name}.jpg", place_name, year=2020 - index)
    return directory


@pytest.fixture(scope="module")
def places_url(base_url):
    return f"{base_url}?view=places"


def locate_marker(page, name):
    return page.get_by_role("region", name="Map").get_by_role("link", name=name)


def test_the_tree_opens_a_place_and_follows_the_library(
    visit, places_url, page_library, picture_directory
):
    page = visit(places_url)
    tree = page.get_by_role("navigation", name="Places")
    click_button(tree, "Places in Italy")
    tree.get_by_role("link", name="Tuscany 2").click()
    expect_tile_names(page, "florence.jpg", "siena.jpg")
    expect(page.get_by_role("link", name="Remove Tuscany, Italy")).to_be_visible()

    page.go_back()
    expect(tree.get_by_role("link", name="Veneto 1")).to_be_visible()
    tree.get_by_role("link", name="Georgia 1").click()
    expect_tile_names(page, "tbilisi.jpg")

    page.go_back()
    expect(tree.get_by_role("link", name="United States 1")).to_be_visible()
    write_located_picture(picture_directory / "new.jpg", "atlanta")
    page_library.index(objects=False, text=False)
    poll_status(page)
    expect(tree.get_by_role("link", name="United States 2")).to_be_visible()


def test_a_cluster_splits_on_zoom_and_opens_its_pictures(visit, places_url):
    page = visit(f"{places_url}&at=44.3,11.6,4")
    expect(page.locator("path.land")).to_be_visible()
    expect(locate_marker(page, "Italy: 3 pictures").locator("img.loaded")).to_be_visible()
    for zoom in (5, 6):
        click_button(page, "Zoom in")
        expect(page).to_have_url(re.compile(f"%2C{zoom}$"))
    marker = locate_marker(page, "Tuscany: 2 pictures")
    url_before_drag = page.url

    drag_mouse(page, marker, (0.5, 0.5), (1.5, 0.5))
    expect(page).not_to_have_url(url_before_drag)
    expect(locate_title(page)).to_have_text("Places")
    marker.click()

    expect_tile_names(page, "florence.jpg", "siena.jpg")
    page.go_back()
    expect(marker).to_be_in_viewport()


def test_a_region_marker_omits_the_towns_that_have_their_own(visit, places_url, page_library):
    region = next(each for each in page_library.list_places() if each.name == "Northern Territory")
    page = visit(f"{places_url}&at={region.latitude},{region.longitude},9")

    locate_marker(page, "Northern Territory: 1 picture").press("Enter")

    expect_tile_names(page, "outback.jpg")
    expect(page.get_by_role("link", name="Remove Part of Northern Territory")).to_be_visible()


def test_a_cluster_of_several_countries_opens_them_all_on_a_phone(visit, places_url):
    viewport = {"width": 360, "height": 700}
    page = visit(f"{places_url}&at=40,20,0", viewport=viewport, is_mobile=True, has_touch=True)
    marker = locate_marker(page, re.compile(r"^Italy \+\d"))
    picture_count = marker.locator("b").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]

    marker.tap()

    expect(locate_title(page)).to_have_text(f"{picture_count} matches")
