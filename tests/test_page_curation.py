"""The page shows outliers, label errors, clusters and a diverse sample in its grid."""

import re

import pytest
from browsing import click_button, click_tile_button
from curated_pictures import create_curated_library
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    library = create_curated_library(tmp_path_factory.mktemp("curation"))
    with serve_in_thread(create_app_with_fake_models(library.path)) as address:
        yield address


def test_each_operation_shows_the_matches_of_the_search(visit, url):
    page = visit(f"{url}/?where=given:car")
    tiles = page.locator(".tile a")

    def click_link(name):
        page.get_by_role("link", name=name, exact=True).click()

    click_link("Curation")
    expect(tiles).to_have_count(17)
    expect(tiles.first).to_have_accessible_name(re.compile(r"^cat0\.png"))

    click_link("Label errors")
    expect(page.locator(".tile").first).to_contain_text("car → cat")

    click_link("Diverse sample")
    page.get_by_role("spinbutton", name="Pictures").fill("2")
    click_button(page, "Apply")
    expect(tiles).to_have_count(2)
    tiles.first.click()
    expect(page.get_by_role("dialog", name="Picture")).to_be_visible()


def test_results_can_be_selected_and_stepped_through(visit, url):
    page = visit(f"{url}/?view=curation&operation=labels")
    click_tile_button(page, "cat0.png", "Select")
    click_button(page, "Copy paths")
    expect(page.get_by_text("Copied 1 path.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith("cat0.png")
    click_button(page, "Clear the selection")
    page.locator(".tile a").first.click()
    expect(page.get_by_role("region", name="Suspected label errors")).to_contain_text("car → cat")

    page.goto(f"{url}/?view=curation&operation=clusters&count=2&where=animal&cluster=dog")
    click_button(page, "Select all")
    expect(page.get_by_text("24 selected")).to_be_visible()
    click_button(page, "Clear the selection")
    second_name = page.locator(".tile .controls span").nth(1).text_content()
    page.locator(".tile a").first.click()
    click_button(page, "Next picture")
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text(second_name)


def test_the_library_sorts_by_a_field_in_both_directions(visit, url):
    page = visit(url)
    first_name = page.locator(".tile .controls span").first
    page.get_by_label("Sort").select_option("Name")
    expect(first_name).to_have_text("<b>black.png")
    click_button(page, "Ascending")
    expect(first_name).to_have_text("white.png")


def test_a_cluster_opens_with_all_its_pictures(visit, url):
    page = visit(f"{url}/?view=curation&operation=clusters&count=2&where=animal")
    expect(page.locator(".grid h2")).to_have_text(["dog", "cat"])
    page.get_by_role("link", name="dog: 24").click()
    expect(page.locator(".grid h2")).to_have_text(["dog"])
    expect(page.locator(".tile")).to_have_count(24)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the plot").click()
    assert download.value.path().read_text("utf-8").count("<circle") == 35
