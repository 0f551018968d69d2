"""The timeline: its scrubber, its position in the URL, and the bound on its DOM nodes."""

import os
import re
from datetime import datetime

import pytest
from browsing import click_button, click_tile_button, locate_tile, locate_title, poll_status
from playwright.sync_api import expect
from support import write_solid_picture

COUNTS_BY_MONTH = {"2023-05": 200, "2023-02": 30, "2019-08": 250, "2019-01": 40, "1987-11": 30}
PICTURE_COUNT = sum(COUNTS_BY_MONTH.values())
MAX_ELEMENT_COUNT = 2000  # all tiles would take about 10,000
HIDE_IMAGES_SCRIPT = """{
const sheet = new CSSStyleSheet();
sheet.replaceSync("img { display: none !important }");
document.adoptedStyleSheets = [sheet];
}"""


def write_dated_picture(directory, month, index):
    """Write the picture `index` of `month`, counted from the newest."""
    year, month_number = map(int, month.split("-"))
    path = directory / f"{month} {index}.png"
    write_solid_picture(path, (255, index, year % 10 * 12 + month_number), (30, 20))
    os.utime(path, (0, datetime(year, month_number, 20).timestamp() - 60 * index))
    return path


@pytest.fixture(scope="module")
def picture_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for month, count in COUNTS_BY_MONTH.items():
        for index in range(count):
            write_dated_picture(directory, month, index)
    return directory


@pytest.fixture
def visit_timeline(visit, base_url):
    """Return a function that opens the page with `query`. It loads no lazy image, for speed."""

    def open_page(query="", **options):
        page = visit(base_url + query, **options)
        page.evaluate(HIDE_IMAGES_SCRIPT)
        page.add_init_script(HIDE_IMAGES_SCRIPT)  # for a reload
        return page

    return open_page


def locate_scrubber(page):
    return page.get_by_role("slider", name="Date")


def expect_month_at_top(page, title):
    expect(page.get_by_role("heading", name=title)).to_be_in_viewport()
    expect(locate_scrubber(page)).to_have_attribute("aria-valuetext", title)
    assert page.get_by_role("heading", name=title).bounding_box()["y"] < 120


def test_a_click_on_a_year_jumps_there_and_a_reload_stays(visit_timeline, base_url):
    page = visit_timeline()
    scrubber = locate_scrubber(page)
    expect(scrubber.locator(".scrubber-scale span")).to_have_text(["2023", "2019", "1987"])

    scrubber.get_by_text("1987", exact=True).click()
    expect_month_at_top(page, "November 1987")
    expect(page).to_have_url(f"{base_url}?at=1987-11")

    page.evaluate("scrollBy(0, -1000)")
    expect(page).to_have_url(re.compile(r"at=2019-01\.\d+$"))
    top_name = f"2019-01 {page.url.rpartition('.')[2]}.png"
    page.reload()
    expect(locate_tile(page, top_name)).to_be_in_viewport(ratio=0.9)
    expect(locate_title(page)).to_have_text(f"{PICTURE_COUNT} pictures")

    page.get_by_role("link", name="Pictures", exact=True).click()
    expect(locate_tile(page, "2023-05 0.png")).to_be_in_viewport()


def test_keys_step_by_month_and_year_in_results_by_date(visit_timeline):
    page = visit_timeline("?q=red&where=name+contains+png&sort=date")
    for key, title in [
        ("PageDown", "August 2019"),
        ("ArrowDown", "January 2019"),
        ("PageUp", "August 2019"),
        ("ArrowUp", "February 2023"),
    ]:
        locate_scrubber(page).focus()
        expect(locate_scrubber(page)).to_be_focused()
        page.keyboard.press(key)
        expect_month_at_top(page, title)


def test_home_and_end_reach_pictures_that_are_not_loaded(visit_timeline):
    page = visit_timeline()
    expect(locate_scrubber(page)).to_be_visible()
    locate_tile(page, "2023-05 1.png").get_by_role("link").press("End")
    expect(locate_tile(page, "1987-11 29.png").get_by_role("link")).to_be_focused()
    page.keyboard.press("Home")
    expect(locate_tile(page, "2023-05 0.png").get_by_role("link")).to_be_focused()


def test_a_finger_drags_the_handle(visit_timeline):
    page = visit_timeline(viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    expect(locate_scrubber(page)).to_be_visible()
    session = page.context.new_cdp_session(page)
    locate_scrubber(page).focus()  # keeps the handle visible, as scrolling does for a moment
    handle = page.locator(".scrubber-handle").bounding_box()

    for event_type, y in (("touchStart", handle["y"] + 20), ("touchMove", 400), ("touchMove", 690)):
        point = {"x": handle["x"] + 20, "y": y}
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [point]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    expect(locate_tile(page, "1987-11 29.png")).to_be_in_viewport()


def test_the_viewer_steps_back_across_months_after_a_reload(visit_timeline):
    page = visit_timeline("?at=2019-01")
    locate_tile(page, "2019-01 0.png").click()
    title = page.get_by_role("dialog").get_by_role("heading", level=2)
    page.reload()

    click_button(page, "Previous picture")

    expect(title).to_have_text("2019-08 249.png")
    page.keyboard.press("Escape")
    expect(locate_tile(page, "2019-08 249.png")).to_be_in_viewport()


def test_a_range_and_a_month_select_pictures_that_are_not_loaded(visit_timeline):
    page = visit_timeline("?at=2019-08")
    page.get_by_role("heading", name="August 2019").hover()
    click_button(page, "Select August 2019")
    expect(page.get_by_label("Selection", exact=True)).to_contain_text("250 selected")
    page.keyboard.press("Escape")

    click_tile_button(page, "2019-08 1.png", "Select")
    locate_scrubber(page).press("End")
    locate_tile(page, "1987-11 2.png").click(modifiers=["Shift"])

    expect(page.get_by_label("Selection", exact=True)).to_contain_text(f"{249 + 40 + 3} selected")


# Scroll by `step` until the tile `lastName` has been rendered, and return what was seen.
SCROLL_SCRIPT = """async ([step, lastName]) => {
  const names = new Set();
  let maxElementCount = 0;
  for (const deadline = Date.now() + 30000; !names.has(lastName) && Date.now() < deadline; ) {
    for (const span of document.querySelectorAll(".controls span")) names.add(span.textContent);
    maxElementCount = Math.max(maxElementCount, document.querySelectorAll("*").length);
    scrollBy(0, step);
    await new Promise(requestAnimationFrame);
  }
  return [[...names], maxElementCount];
}"""


def test_scrolling_up_the_timeline_shows_every_picture_in_a_bounded_dom(visit_timeline):
    page = visit_timeline("?at=1987-11.29")
    expect(locate_tile(page, "1987-11 29.png")).to_be_in_viewport()

    seen_names, max_element_count = page.evaluate(SCROLL_SCRIPT, [-1200, "2023-05 0.png"])

    assert len(seen_names) == PICTURE_COUNT
    assert max_element_count < MAX_ELEMENT_COUNT


def test_scrolling_down_a_search_shows_every_match_in_a_bounded_dom(visit_timeline, page_library):
    last_hit = page_library.search("red", limit=None, cutoff=False)[-1]
    page = visit_timeline("?q=red")
    expect(page.locator(".tile").first).to_be_visible()

    seen_names, max_element_count = page.evaluate(SCROLL_SCRIPT, [1200, last_hit.path.name])

    assert len(seen_names) == PICTURE_COUNT
    assert max_element_count < MAX_ELEMENT_COUNT


def test_new_pictures_leave_no_gap_and_keep_the_position(
    visit_timeline, page_library, picture_directory
):
    page = visit_timeline("?at=2019-01")
    expect_month_at_top(page, "January 2019")
    new_paths = [write_dated_picture(picture_directory, "2024-03", index) for index in range(20)]
    page_library.index(objects=False, text=False)
    poll_status(page)
    expect(page.get_by_role("button", name="Show new results")).to_be_visible()

    seen_names, _ = page.evaluate(SCROLL_SCRIPT, [-1200, "2019-08 90.png"])
    assert {f"2019-08 {index}.png" for index in range(90, 250)} <= set(seen_names)
    tile = locate_tile(page, "2019-08 90.png")
    tile.scroll_into_view_if_needed()
    click_button(page, "Show new results")

    expect(locate_scrubber(page).get_by_text("2024", exact=True)).to_be_visible()
    expect(tile).to_be_in_viewport()
    locate_scrubber(page).press("PageDown")
    expect_month_at_top(page, "November 1987")
    for path in new_paths:
        path.unlink()
    page_library.index(objects=False, text=False)
