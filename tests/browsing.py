"""Fixtures and helpers for the page's tests, in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import wait_until

# The headless shell opens a page in less than half the time.
_EXECUTABLE_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def find_chromium():
    """Return the browser's path. Without one, skip the test, or fail it in CI."""
    executable_path = next(filter(None, map(shutil.which, _EXECUTABLE_NAMES)), None)
    if not executable_path:
        assert not os.environ.get("SEMBLANT_NEEDS_BROWSER"), "Chromium is not on the path"
        pytest.skip("Chromium is not on the path")
    return executable_path


@pytest.fixture(scope="module")
def browser():
    executable_path = find_chromium()
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def visit(browser):
    """Yield a function that opens a URL in a new browser context and returns the page.

    The test fails on an uncaught exception, on a request to another origin, and on a console
    error or warning that contains none of the strings in `expected_errors`.
    """
    errors = []
    contexts = []

    def open_page(url, expected_errors=(), **context_options):
        context = browser.new_context(
            permissions=["clipboard-read", "clipboard-write"],
            **{"viewport": {"width": 1280, "height": 800}} | context_options,
        )
        contexts.append(context)
        origin = "/".join(url.split("/")[:3])

        def record_console_error(message):
            is_expected = any(text in message.text for text in expected_errors)
            if message.type in ("error", "warning") and not is_expected:
                errors.append(message.text)

        def record_cross_origin_request(request):
            if not request.url.startswith(f"{origin}/"):
                errors.append(request.url)

        page = context.new_page()
        page.on("console", record_console_error)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", record_cross_origin_request)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors, errors


def submit_search(page, query):
    page.get_by_role("combobox", name="Search").fill(query)
    page.keyboard.press("Enter")


def click_button(container, name):
    container.get_by_role("button", name=name, exact=True).click()


def locate_tile(page, file_name):
    return page.locator(".tile").filter(has=page.get_by_text(file_name, exact=True))


def click_tile_button(page, file_name, button_name):
    tile = locate_tile(page, file_name)
    tile.hover()
    click_button(tile, button_name)


def expect_tile_names(page, *file_names):
    expect(page.locator(".tile .controls span")).to_have_text(list(file_names))


def drag_mouse(page, element, start, end):
    """Drag from `start` to `end`, which are (x, y) as fractions of the size of `element`."""
    bounds = element.bounding_box()

    def move_mouse(x_fraction, y_fraction):
        x = bounds["x"] + x_fraction * bounds["width"]
        y = bounds["y"] + y_fraction * bounds["height"]
        page.mouse.move(x, y, steps=3)

    move_mouse(*start)
    page.mouse.down()
    move_mouse(*end)
    page.mouse.up()


def locate_title(page):
    return page.get_by_role("heading", level=1)


def poll_status(page):
    """Make the page fetch the library's status now, as it does when its tab becomes visible."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def poll_status_until(page, predicate):
    """Make the page fetch the status repeatedly, until `predicate()` is true."""

    def poll_and_check():
        poll_status(page)
        page.wait_for_timeout(100)
        return predicate()

    wait_until(poll_and_check)
