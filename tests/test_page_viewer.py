"""The viewer zooms and pans, and each of its overlays can be hidden."""

import re

import pytest
from browsing import click_button, drag_mouse, locate_tile
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library, wait_until, write_object_picture, write_solid_picture

ORIGINAL_WIDTH = 2400  # more than the large preview's


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    write_solid_picture(directory / "large.png", "blue", (ORIGINAL_WIDTH, 2000))
    write_solid_picture(directory / "panorama.png", "lime", (20_000, 300))
    write_object_picture(directory / "dog.png", ("dog", 10, 10))
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, text=False)
    with serve_in_thread(create_app_with_fake_models(library.path)) as url:
        yield f"{url}/"


def open_picture(page, file_name):
    """Open the picture's tile, and return the locator of the viewer's frame."""
    locate_tile(page, file_name).click()
    expect(page.get_by_label("Details")).to_be_visible()
    return page.locator("#detail .picture-frame")


def test_mouse_and_keys_zoom_and_pan(visit, base_url):
    page = visit(base_url)
    frame = open_picture(page, "large.png")
    fitted_width = frame.bounding_box()["width"]

    frame.dblclick()
    wait_until(lambda: frame.bounding_box()["width"] == pytest.approx(ORIGINAL_WIDTH, abs=3))
    expect(frame.locator("img").last).to_have_js_property("naturalWidth", ORIGINAL_WIDTH)
    centred_x = frame.bounding_box()["x"]
    drag_mouse(page, page.locator(".viewport"), (0.5, 0.5), (0.75, 0.7))
    wait_until(lambda: frame.bounding_box()["x"] > centred_x + 200)
    dragged_x = frame.bounding_box()["x"]
    page.keyboard.press("ArrowRight")
    wait_until(lambda: frame.bounding_box()["x"] == pytest.approx(dragged_x - 120, abs=2))
    page.keyboard.press("0")
    wait_until(lambda: frame.bounding_box()["width"] == pytest.approx(fitted_width, abs=1))
    page.mouse.wheel(0, -100)
    wait_until(lambda: frame.bounding_box()["width"] > 1.1 * fitted_width)
    assert "box=" not in page.url


def test_zoom_loads_the_original_pixels_of_only_the_part_in_view(visit, base_url):
    page = visit(base_url)
    frame = open_picture(page, "panorama.png")
    regions = frame.locator(".region-layer img")

    page.keyboard.press("1")

    expect(regions).to_have_attribute("src", re.compile("box=8192%2C0%2C12288%2C300"))
    expect(regions).to_have_js_property("naturalWidth", 4096)
    region_bounds = regions.bounding_box()
    assert region_bounds["width"] == pytest.approx(4096, abs=2)
    assert region_bounds["x"] - frame.bounding_box()["x"] == pytest.approx(8192, abs=3)
    page.keyboard.press("0")
    expect(regions).to_have_count(0)


def test_a_pinch_zooms(visit, base_url):
    page = visit(base_url, viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    frame = open_picture(page, "large.png")
    fitted_width = frame.bounding_box()["width"]
    session = page.context.new_cdp_session(page)

    for event_type, spread in [("touchStart", 20), ("touchMove", 60), ("touchMove", 120)]:
        points = [{"x": 180 + sign * spread, "y": 240} for sign in (-1, 1)]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    wait_until(lambda: frame.bounding_box()["width"] > 1.5 * fitted_width)
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text("large.png")


def test_overlays_can_be_hidden_and_stay_hidden(visit, base_url):
    page = visit(f"{base_url}?where=dog")
    frame = open_picture(page, "dog.png")
    expect(frame.locator(".box:visible")).to_have_count(2)

    click_button(page, "Match")
    click_button(page, "Boxes")
    page.reload()

    expect(frame.locator(".box")).to_have_count(2)
    expect(frame.locator(".box:visible")).to_have_count(0)


def test_failed_masks_are_requested_again(visit, base_url):
    page = visit(f"{base_url}?where=dog", expected_errors=["ERR_FAILED"])
    frame = open_picture(page, "dog.png")
    page.route(re.compile("/description"), lambda route: route.abort(), times=1)

    click_button(page, "Masks")
    expect(page.locator("#toast")).to_contain_text("does not answer")
    click_button(page, "Masks")

    expect(frame.locator(".mask:visible")).to_have_count(1)
