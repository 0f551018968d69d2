"""The page switches faces on and off, and names, merges, corrects and hides people."""

import re

import pytest
from browsing import click_button, expect_tile_names, locate_tile, locate_title
from fake_faces import find_person, write_face_picture
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import wait_until

from semblant.errors import ModelError
from semblant.faces.analyzer import FaceAnalyzer

HTML_NAME = 'Anna <b>"A"</b>'

pytestmark = pytest.mark.usefixtures("fake_faces")


@pytest.fixture
def base_url(lib, tmp_path):
    """Serve three people, who are in three, two and one pictures. Faces are still off."""
    for name, identity in [("a1", 1), ("a2", 1), ("a3", 1), ("b1", 2), ("b2", 2), ("c1", 3)]:
        write_face_picture(tmp_path / f"photos/{name}.png", (identity, 40, 20))
    lib.index(tmp_path / "photos", objects=False, text=False)
    options = {"objects": False, "text": False}
    with serve_in_thread(create_app_with_fake_models(lib.path, index_options=options)) as url:
        yield f"{url}/"


@pytest.fixture
def people_page(visit, lib, base_url):
    lib.index(objects=False, text=False, faces=True)
    page = visit(f"{base_url}?view=people")
    yield page
    page.close()


def expect_people(page, *captions):
    expect(page.locator(".face-card")).to_have_text(list(captions))


def submit_name(page, name):
    page.get_by_label("Name", exact=True).fill(name)
    page.keyboard.press("Enter")


def select_card(page, index):
    card = page.locator(".face-card").nth(index)
    card.hover()
    click_button(card, "Select")


def test_switch_reports_a_failed_download_retries_and_erases(visit, lib, base_url, monkeypatch):
    def fail_download(self, progress):
        raise ModelError("The hub does not answer.")

    page = visit(f"{base_url}?view=people", expected_errors=["404"])
    expect(page.get_by_text("biometric data")).to_be_visible()
    with monkeypatch.context() as patch:
        patch.setattr(FaceAnalyzer, "prepare", fail_download)
        page.get_by_role("switch", name="Find faces").check()
        expect(page.get_by_role("alert")).to_contain_text("The hub does not answer.")

    click_button(page, "Try again")
    expect(page.locator(".face-card img.loaded")).to_have_count(3)
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_text("What is stored").click()
    click_button(page, "Erase all face data…")
    click_button(page, "Erase")
    expect(page.locator("#toast")).to_contain_text("Erased 6 faces")
    expect_people(page)
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert lib.list_people() == []
    page.close()


def test_people_are_named_merged_and_hidden_with_undo(people_page):
    page = people_page
    click_button(page.locator(".face-card").nth(1), "Add a name")
    submit_name(page, "Ben")
    expect_people(page, "Ben2 pictures", "Add a name3 pictures", "Add a name1 picture")

    click_button(page.locator(".face-card").nth(2), "Add a name")
    submit_name(page, "ben")
    click_button(page, "Merge with Ben (2 pictures)")
    expect_people(page, "Ben3 pictures", "Add a name3 pictures")

    select_card(page, 0)
    select_card(page, 1)
    click_button(page, "Merge")
    expect_people(page, "Ben6 pictures")
    click_button(page, "Undo")
    expect_people(page, "Ben3 pictures", "Add a name3 pictures")

    select_card(page, 1)
    click_button(page, "Hide")
    expect_people(page, "Ben3 pictures")
    page.get_by_role("link", name="Hidden people").click()
    expect_people(page, "Add a name3 pictures")
    select_card(page, 0)
    click_button(page, "Show again")
    expect(page.get_by_role("heading", name="Nobody is hidden")).to_be_visible()


def test_a_face_is_removed_restored_and_moved(people_page, lib):
    page = people_page
    ben = lib.name_person(find_person(lib, "b1").id, "Ben")
    page.get_by_role("link", name="Unnamed person, 3 pictures").click()
    face_tiles = page.locator(".face-tile")

    click_button(face_tiles.first, "Not this person")
    expect(face_tiles).to_have_count(2)
    click_button(page, "Undo")
    expect(face_tiles).to_have_count(3)
    click_button(face_tiles.first, "Move to another person")
    submit_name(page, "Ben")

    expect(face_tiles).to_have_count(2)
    assert len(lib.get_person(ben.id).paths) == 3


def test_viewer_names_a_face_and_a_search_finds_it(people_page):
    page = people_page
    page.get_by_role("link", name="Pictures", exact=True).click()
    locate_tile(page, "c1.png").click()
    click_button(page, "Add a name")
    submit_name(page, HTML_NAME)

    name_label = page.locator(".overlay.faces a")
    expect(name_label).to_have_text(HTML_NAME)
    click_button(page, "Faces")
    expect(name_label).to_be_hidden()
    click_button(page, "Faces")
    name_label.click()
    expect(locate_title(page)).to_have_text(HTML_NAME)
    page.get_by_role("link", name="Show the pictures").click()
    expect_tile_names(page, "c1.png")
    locate_tile(page, "c1.png").click()
    expect(page.get_by_label("Why it matched")).to_contain_text(f"the face of {HTML_NAME}")


def test_thousands_of_people_are_paged_and_virtualized(people_page, lib):
    page = people_page
    face_id = lib.list_people()[0].face_id
    people = [
        {"id": index, "name": f"P{index}", "picture_count": 1, "face_id": face_id}
        for index in range(3000)
    ]

    def serve_people(route):
        limit, offset = map(int, re.findall(r"(?:limit|offset)=(\d+)", route.request.url))
        route.fulfill(json=people[offset : offset + limit])

    page.route(re.compile(r"/api/people\?"), serve_people)
    page.route(re.compile("/crop"), lambda route: None)  # they stay pending, to save time
    page.reload()

    def scroll_to_last_person():
        page.evaluate("scrollTo(0, 1e7)")
        return page.get_by_text("P2999").count()

    wait_until(scroll_to_last_person)

    assert page.locator(".face-card").count() < 120
