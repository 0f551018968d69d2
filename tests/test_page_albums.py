"""Albums, saved searches and tag corrections on the page."""

import zipfile

import pytest
from browsing import (
    click_button,
    click_tile_button,
    expect_tile_names,
    locate_tile,
    locate_title,
    submit_search,
)
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import write_solid_picture
from user_data import find_stems

NAME = 'Rome <b>"2019"</b>'


@pytest.fixture
def base_url(lib, pets):
    with serve_in_thread(create_app_with_fake_models(lib.path)) as url:
        yield f"{url}/"


def submit_dialog(page, text):
    page.locator("dialog.modal input").fill(text)
    page.keyboard.press("Enter")


def test_pictures_are_added_from_a_selection_a_search_and_the_viewer(base_url, visit, lib):
    page = visit(base_url)
    click_tile_button(page, "empty.png", "Select")
    click_button(page, "Add to album")
    submit_dialog(page, NAME)
    expect(page.locator("#toast")).to_have_text(f"Added 1 picture to “{NAME}”.")

    submit_search(page, "dog and not cat")
    click_button(page, "Add all to an album")
    page.get_by_role("button", name=NAME).click()
    expect(page.locator("#toast")).to_contain_text("Added 2 pictures")

    locate_tile(page, "dog.png").click()
    click_button(page.locator("#detail"), "Add to album")
    submit_dialog(page, "Dogs")
    click_button(page, f"Remove from {NAME}")
    expect(page.locator(".chip.removable")).to_have_text(["Dogs"])
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Albums").click()
    expect(page.locator(".album-grid a")).to_have_text(["Dogs1 picture", f"{NAME}2 pictures"])
    expect(page.locator(".album-grid img")).to_have_count(2)
    assert find_stems(lib, lib.get_album(NAME).condition) == {"empty", "dogs"}


def test_an_album_is_searched_edited_downloaded_and_deleted(base_url, visit, lib, pets):
    lib.create_album(NAME, [pets / "dog.png", pets / "empty.png"])
    page = visit(f"{base_url}?view=albums", expected_errors=["400"])
    click_button(page, "New album")
    submit_dialog(page, NAME.upper())
    expect(page.get_by_role("alert")).to_contain_text("already exists")
    submit_dialog(page, "Other")
    page.get_by_role("link", name="Other").click()
    expect(page.get_by_text("This album is empty")).to_be_visible()
    page.get_by_role("link", name="All albums").click()

    page.get_by_role("link", name=NAME).click()
    click_tile_button(page, "dog.png", "Select")
    click_button(page, "Remove from album")
    expect_tile_names(page, "empty.png")
    click_button(page, "Undo")
    expect(locate_title(page)).to_have_text("2 pictures")
    submit_search(page, "dog >= 1")
    expect_tile_names(page, "dog.png")

    click_button(page, "Rename the album")
    submit_dialog(page, "Roma/é")
    expect(page.locator(".album-header h2")).to_have_text("Roma/é")
    expect_tile_names(page, "dog.png")
    with page.expect_download() as download:
        click_button(page, "Download all")
    with zipfile.ZipFile(download.value.path()) as archive:
        assert sorted(archive.namelist()) == ["dog.png", "empty.png"]

    click_button(page, "Delete the album")
    click_button(page, "Delete")
    expect(page.locator(".album-grid strong")).to_have_text(["Other"])


def test_a_search_is_saved_run_renamed_and_deleted(base_url, visit, lib, tmp_path):
    write_solid_picture(tmp_path / "blue.png")
    page = visit(base_url)
    page.locator("#file-input").set_input_files(tmp_path / "blue.png")
    page.wait_for_url("**like=u*")
    page.goto(f"{page.url}&where=cat&where=dog&sort=date")
    click_button(page, "Save this search")
    submit_dialog(page, NAME)
    expect(page.locator("#toast")).to_contain_text("Saved")

    with serve_in_thread(create_app_with_fake_models(lib.path)) as restarted_url:
        page = visit(f"{restarted_url}/?view=albums")
        click_button(page, f"Rename {NAME}")
        submit_dialog(page, "Pairs")
        click_button(page, "Run Pairs")
        expect_tile_names(page, "pair.png")
        expect(page.locator(".chip.active")).to_have_text(["cat", "dog"])
        expect(page.locator("#sort")).to_have_value("date")
        expect(page.locator(".example img").first).to_be_visible()

        page.go_back()
        click_button(page, "Delete Pairs")
        click_button(page, "Delete")
        expect(page.locator(".saved-search")).to_have_count(0)
        page.close()
    assert lib.list_saved_searches() == []


def test_tags_are_corrected_in_the_viewer(base_url, visit, lib):
    page = visit(f"{base_url}?where=cat")
    locate_tile(page, "pair.png").click()
    concept_labels = page.locator(".concept summary span")

    click_button(page, "Mark dog as wrong")
    expect(concept_labels).to_have_text(["cat"])
    expect(page.locator(".chip.object")).to_have_text(["cat"])
    click_button(page, "Add a tag")
    submit_dialog(page, "<i>Blorvex")
    expect(concept_labels).to_have_text(["<i>Blorvex", "cat"])
    assert find_stems(lib, '"<i>Blorvex" and not dog') == {"pair"}

    click_button(page, "Remove the tag <i>Blorvex")
    expect(concept_labels).to_have_text(["cat"])
    click_button(page, "Undo: dog is marked as wrong")
    expect(concept_labels).to_have_text(["cat", "dog"])
    assert lib.list_tag_corrections() == []


def test_the_address_of_a_deleted_album_says_so(base_url, visit):
    page = visit(f'{base_url}?where=album = "Oslo"')

    expect(page.get_by_role("heading", name="There is no album “Oslo”.")).to_be_visible()
