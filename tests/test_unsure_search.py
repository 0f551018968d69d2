"""A search can return the pictures that its condition leaves undecided."""

import pytest
from browsing import expect_tile_names
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import get_hit_names, open_fake_library, write_object_picture

CAMERA_MODEL_TAG = 272


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    write_object_picture(directory / "known.png", ("dog", 10, 10), exif={CAMERA_MODEL_TAG: "Z6"})
    write_object_picture(directory / "dog.png", ("dog", 10, 10))
    write_object_picture(directory / "cat.png", ("cat", 10, 10))
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, text=False)
    return library


def test_unsure_returns_the_pictures_that_hits_counts(library):
    hits = library.search(where="camera = Z6", unsure=True)

    assert sorted(get_hit_names(hits)) == ["cat.png", "dog.png"]
    assert library.search(where="camera = Z6").unsure == 2


def test_nothing_is_unsure_without_a_condition(library):
    assert not library.search("red", unsure=True, cutoff=False)


def test_page_links_to_the_undecided_pictures_of_its_search(visit, library):
    (example,) = library.search(where="name = cat.png")
    with serve_in_thread(create_app_with_fake_models(library.path)) as base_url:
        page = visit(f"{base_url}/?like={example.id}&where=camera+%3D+Z6")

        page.locator(".search-notes").get_by_role("link", name="1 picture").click()

        expect_tile_names(page, "dog.png")
        expect(page.get_by_label("Remove Doubtful pictures")).to_be_visible()
        page.close()
