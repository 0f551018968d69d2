"""The page's results, selection and marks follow the files, and keep the user's position."""

import os
import re
import shutil
import zipfile

import pytest
from browsing import click_button, click_tile_button, locate_tile, locate_title, poll_status
from playwright.sync_api import expect
from support import write_solid_picture

PICTURE_COUNT = 100  # more than the first page


def write_numbered_picture(directory, number, colour=None):
    """Write `number`.png, dated so that the page lists the numbers in ascending order."""
    path = write_solid_picture(directory / f"{number}.png", colour or (255, number, 1), (30, 20))
    os.utime(path, (0, 2e9 - 60 * number))


@pytest.fixture(scope="module")
def picture_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for number in range(10, 10 + PICTURE_COUNT):
        write_numbered_picture(directory, number)
    return directory


def scroll_to_tile(page, file_name):
    """Scroll until the tile is in the middle of the viewport, and return its y coordinate."""
    expect(page.locator(".tile").first).to_be_visible()
    tile = locate_tile(page, file_name)
    for _ in range(200):
        if tile.count():
            break
        page.evaluate("scrollBy(0, 600)")
        page.wait_for_timeout(30)
    tile.evaluate("tile => tile.scrollIntoView({block: 'center'})")
    return tile.bounding_box()["y"]


def test_tiles_follow_deleted_renamed_and_edited_files(
    visit, base_url, page_library, picture_directory
):
    page = visit(base_url)
    initial_y = scroll_to_tile(page, "50.png")
    click_tile_button(page, "51.png", "Select")
    edited_image = locate_tile(page, "52.png").locator("img")
    initial_source = edited_image.get_attribute("src")

    (picture_directory / "51.png").rename(picture_directory / "renamed.png")
    write_numbered_picture(picture_directory, 52, "blue")
    (picture_directory / "53.png").unlink()
    page_library.index(objects=False, text=False)
    poll_status(page)

    expect(locate_tile(page, "53.png")).to_have_count(0)
    expect(edited_image).not_to_have_attribute("src", initial_source)
    expect(locate_tile(page, "renamed.png")).to_have_class(re.compile("selected"))
    expect(locate_title(page)).to_have_text(f"{page_library.status().pictures} pictures")
    assert locate_tile(page, "50.png").bounding_box()["y"] == initial_y
    click_button(page, "Copy paths")
    expect(page.get_by_text("Copied 1 path.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == str(picture_directory / "renamed.png")


def test_showing_new_results_keeps_the_position(visit, base_url, page_library, picture_directory):
    page = visit(base_url)
    initial_y = scroll_to_tile(page, "90.png")

    for number in range(10):
        write_numbered_picture(picture_directory, number)
    page_library.index(objects=False, text=False)
    poll_status(page)
    click_button(page, "Show new results")

    expect(locate_title(page)).to_have_text(f"{page_library.status().pictures} pictures")
    tile_box = locate_tile(page, "90.png").bounding_box()
    assert tile_box["y"] == pytest.approx(initial_y, abs=1.2 * tile_box["height"])


def test_an_edited_pictures_address_leads_to_its_new_version(
    visit, base_url, page_library, picture_directory
):
    page = visit(base_url, expected_errors=["404"])
    locate_tile(page, "11.png").click()
    expect(page.get_by_label("Details")).to_contain_text("30 \N{MULTIPLICATION SIGN} 20")
    old_url = page.url

    write_solid_picture(picture_directory / "11.png", "lime", (44, 22))
    page_library.index(objects=False, text=False)
    poll_status(page)

    expect(page.get_by_label("Details")).to_contain_text("44 \N{MULTIPLICATION SIGN} 22")
    page.goto(old_url)
    expect(page.get_by_label("Details")).to_contain_text("44 \N{MULTIPLICATION SIGN} 22")


def test_actions_name_a_deleted_file_and_use_the_rest(
    visit, base_url, page_library, picture_directory
):
    page = visit(base_url, expected_errors=["404"])
    for name in ("12.png", "13.png", "14.png"):
        click_tile_button(page, name, "Select")
        click_tile_button(page, name, "Mark good")
    click_button(page, "Refine")
    expect(page).to_have_url(re.compile("(relevant=.*){3}"))
    refined_url = page.url

    (picture_directory / "13.png").unlink()
    page_library.index(objects=False, text=False)
    with page.expect_download() as download:
        click_button(page, "Download")

    expect(page.locator("#toast")).to_have_text("13.png is no longer in the library.")
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.namelist() == ["12.png", "14.png"]
    expect(page.get_by_label("Marks", exact=True)).to_contain_text("2 good")
    page.goto(refined_url)
    expect(locate_title(page)).to_contain_text("matches")
    assert page.url.count("relevant=") == 2


def test_scrolling_to_the_footer_keeps_the_position(visit, base_url):
    page = visit(base_url)
    expect(page.locator(".results-footer")).to_have_text("Loading…")

    footer_y = page.evaluate("scrollTo(0, 1e6), scrollY")

    expect(page.locator(".results-footer")).to_have_text("That is all.")
    # The next page completes the last row, which can change that row's height.
    assert page.evaluate("scrollY") == pytest.approx(footer_y, abs=100)


def test_a_reload_restores_a_hit_beyond_the_first_page(visit, base_url):
    page = visit(f"{base_url}?where=name+contains+png&sort=date")
    scroll_to_tile(page, "100.png")
    locate_tile(page, "100.png").click()

    page.reload()

    expect(page.get_by_label("Why it matched")).to_contain_text("100.png")
    click_button(page, "Next picture")
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text("101.png")
    page.get_by_role("button", name="Close").dblclick(delay=50)
    expect(locate_tile(page, "101.png")).to_be_in_viewport()
    expect(page).to_have_url(re.compile(r"\?sort=date&where=name\+contains\+png&at=[^&]+$"))


def test_duplicates_view_downloads_the_ticked_copies(
    visit, base_url, page_library, picture_directory
):
    for name in ("copy a.png", "copy b.png"):
        shutil.copy(picture_directory / "20.png", picture_directory / name)
    page_library.index(objects=False, text=False)
    page = visit(f"{base_url}?view=duplicates")
    for name in ("copy a.png", "copy b.png"):
        page.get_by_role("checkbox", name=name).check()

    with page.expect_download() as download:
        click_button(page, "Download")

    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.namelist() == ["copy a.png", "copy b.png"]
