"""The duplicates view names edits, and switches to similar shots."""

from browsing import click_button
from photo_copies import NOON_CAPTURE_TIME, FullSizeEncoder, load_photo, save_image
from PIL import ImageOps
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library


def test_edits_and_similar_shots_are_never_extra_copies(visit, tmp_path):
    photo = load_photo()
    scene = load_photo("astronaut")
    directory = tmp_path / "photos"
    save_image(photo, directory / "original.jpg")
    save_image(ImageOps.mirror(photo), directory / "mirrored.jpg")
    save_image(scene.crop((0, 0, 480, 480)), directory / "first.jpg", NOON_CAPTURE_TIME)
    save_image(scene.crop((20, 20, 500, 500)), directory / "second.jpg", NOON_CAPTURE_TIME)
    library = open_fake_library(tmp_path / "library", encoder=FullSizeEncoder())
    library.index(directory, objects=False, text=False)

    with serve_in_thread(create_app_with_fake_models(library.path)) as base_url:
        page = visit(f"{base_url}/?view=duplicates")
        expect(page.get_by_text("Edits: mirrored")).to_be_visible()
        expect(page.get_by_role("button", name="Select the extra copies")).to_be_disabled()

        click_button(page, "Show similar shots")
        expect(page.get_by_text("2 similar shots")).to_be_visible()
        expect(page.get_by_text("Sharpest", exact=True)).to_have_count(1)
        expect(page.get_by_role("button", name="Select the extra copies")).to_have_count(0)
        page.close()
