"""The page never lists the best or the only copy of a picture for deletion."""

import shutil

import pytest
from browsing import click_button, click_tile_button
from photo_copies import (
    EVENING_CAPTURE_TIME,
    NOON_CAPTURE_TIME,
    FullSizeEncoder,
    load_photo,
    save_image,
)
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library, write_solid_picture


@pytest.fixture
def picture_directory(tmp_path):
    directory = tmp_path / "photos"
    photo = load_photo()
    save_image(photo, directory / "original.jpg")
    save_image(photo.resize((450, 300)), directory / "medium.png")
    save_image(photo.reduce(2), directory / "small.jpg")
    save_image(load_photo("astronaut"), directory / "noon.jpg", NOON_CAPTURE_TIME)
    evening_path = save_image(
        load_photo("astronaut"), directory / "evening.jpg", EVENING_CAPTURE_TIME, quality=50
    )
    bundle = directory / "A.photoslibrary/originals"
    bundle.mkdir(parents=True)
    shutil.copy(evening_path, bundle / "bundled.jpg")
    write_solid_picture(directory / "unrelated.png", "blue")
    return directory


@pytest.fixture
def duplicates_page(visit, tmp_path, picture_directory):
    library = open_fake_library(tmp_path / "library", encoder=FullSizeEncoder())
    library.index(picture_directory, objects=False)
    with serve_in_thread(create_app_with_fake_models(library.path)) as base_url:
        page = visit(f"{base_url}/")
        yield page
        page.close()


def open_duplicates(page):
    page.get_by_role("link", name="Duplicates").click()
    expect(page.get_by_role("checkbox")).to_have_count(6)


def get_checkbox(page, name):
    return page.get_by_role("checkbox", name=name, exact=True)


def select_extras(page, expected_count):
    with page.expect_response("**/api/duplicates*"):
        click_button(page, "Select the extra copies")
    expect(page.get_by_text(f"{expected_count} selected")).to_be_visible()


def copy_paths(page):
    click_button(page, "Copy paths")
    expect(page.locator("#toast")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()").splitlines()


def test_selecting_extras_replaces_the_previous_selection(duplicates_page, picture_directory):
    click_tile_button(duplicates_page, "unrelated.png", "Select")
    open_duplicates(duplicates_page)
    expect(duplicates_page.get_by_label("Selection", exact=True)).to_be_hidden()
    get_checkbox(duplicates_page, "original.jpg").check()
    select_extras(duplicates_page, 2)
    assert copy_paths(duplicates_page) == [
        str(picture_directory / "medium.png"),
        str(picture_directory / "small.jpg"),
    ]
    duplicates_page.go_back()
    expect(duplicates_page.get_by_text("1 selected")).to_be_visible()


def test_the_last_file_of_a_group_cannot_be_selected(duplicates_page):
    open_duplicates(duplicates_page)
    expect(get_checkbox(duplicates_page, "bundled.jpg")).to_be_disabled()
    get_checkbox(duplicates_page, "noon.jpg").check()
    get_checkbox(duplicates_page, "evening.jpg").click()
    expect(duplicates_page.get_by_text("One file of each group must stay.")).to_be_visible()
    expect(get_checkbox(duplicates_page, "evening.jpg")).not_to_be_checked()
    duplicates_page.get_by_label("Open evening.jpg").click()
    click_button(duplicates_page.get_by_role("dialog"), "Select")
    duplicates_page.keyboard.press("Escape")
    expect(duplicates_page.get_by_text("1 selected")).to_be_visible()


def test_a_group_updates_after_its_first_file_is_deleted(duplicates_page, picture_directory):
    open_duplicates(duplicates_page)
    select_extras(duplicates_page, 2)
    (picture_directory / "original.jpg").unlink()
    expect(get_checkbox(duplicates_page, "original.jpg")).to_have_count(0)
    expect(get_checkbox(duplicates_page, "medium.png")).not_to_be_checked()
    assert copy_paths(duplicates_page) == [str(picture_directory / "small.jpg")]


def test_the_buttons_check_the_files_without_waiting_for_a_poll(duplicates_page, picture_directory):
    duplicates_page.evaluate(
        "Object.defineProperty(document, 'hidden', { value: true })"
    )  # stops polling
    open_duplicates(duplicates_page)
    (picture_directory / "original.jpg").unlink()
    select_extras(duplicates_page, 1)
    expect(get_checkbox(duplicates_page, "small.jpg")).to_be_checked()
    duplicates_page.evaluate("navigator.clipboard.writeText('unchanged')")
    (picture_directory / "medium.png").unlink()
    click_button(duplicates_page, "Copy paths")
    expect(duplicates_page.locator("#toast")).to_contain_text("Files have changed")
    assert duplicates_page.evaluate("navigator.clipboard.readText()") == "unchanged"
