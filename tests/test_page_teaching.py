"""The page asks for confirmation before teaching discards examples or shadows a concept."""

import shutil

import pytest
from browsing import click_button, click_tile_button, expect_tile_names
from playwright.sync_api import expect
from serving import serve_in_thread
from support import get_hit_stems

from semblant import Library
from semblant.web import create_app


@pytest.fixture
def copied_library(real, samples, tmp_path):
    library = Library(shutil.copytree(real.path, tmp_path / "library"))
    library.teach("Blip", samples / "coins.png")
    return library


@pytest.fixture
def teaching_page(visit, copied_library):
    """Yield a page with the teaching dialog open, and the cat as its example."""
    with serve_in_thread(create_app(copied_library.path)) as base_url:
        page = visit(f"{base_url}/?where=cat", expected_errors=["409"])
        click_tile_button(page, "chelsea.png", "Mark good")
        click_button(page, "Teach")
        yield page
        page.close()


@pytest.mark.parametrize(
    ("choice", "expected_stems"),
    [("Add to its examples", {"chelsea", "coins"}), ("Replace it", {"chelsea"})],
)
def test_an_existing_concept_name_requires_confirmation(
    teaching_page, copied_library, choice, expected_stems
):
    teaching_page.get_by_label("Its name").fill("blip")
    teaching_page.keyboard.press("Enter")
    expect(teaching_page.get_by_role("dialog")).to_contain_text(
        "Replacing it discards 1 earlier example."
    )
    assert get_hit_stems(copied_library.search(where="blip")) == {"coins"}
    click_button(teaching_page, choice)
    expect(teaching_page.locator("#toast")).to_contain_text("Taught")
    assert get_hit_stems(copied_library.search(where="blip")) >= expected_stems
    assert ("coins" in get_hit_stems(copied_library.search(where="blip"))) == (
        "coins" in expected_stems
    )


def test_a_built_in_concept_name_requires_confirmation(teaching_page, copied_library):
    teaching_page.get_by_label("It is a kind of").fill("cat")
    teaching_page.get_by_label("Its name").fill("Motorcycle")
    teaching_page.keyboard.press("Enter")
    expect(teaching_page.get_by_role("dialog")).to_contain_text(
        "built-in concept, found in 2 pictures"
    )
    click_button(teaching_page, "Choose another name")
    expect(teaching_page.get_by_label("Its name")).to_be_focused()
    assert copied_library.status().taught == ("Blip",)
    teaching_page.keyboard.press("Enter")
    click_button(teaching_page, "Use this name anyway")
    expect(teaching_page.locator("#toast")).to_contain_text("Taught")
    expect_tile_names(teaching_page, "chelsea.png")
