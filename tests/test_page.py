"""End-to-end tests of the page, in a real browser against a real server."""

import os
import re
import shutil
import threading
import zipfile
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from browsing import (
    click_button,
    click_tile_button,
    drag_mouse,
    expect_tile_names,
    locate_tile,
    locate_title,
    submit_search,
)
from PIL import Image
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import ColourEncoder, open_fake_library, write_object_picture, write_solid_picture

from semblant.web import create_app

HTML_FILE_NAME = "<img src=x onerror=alert(1)>.png"
LARGE_LIBRARY_SIZE = 400


def get_url_parameter(page, name):
    return parse_qs(urlsplit(page.url).query).get(name)


@pytest.fixture(scope="module")
def photo_directory(tmp_path_factory):
    photo_directory = tmp_path_factory.mktemp("photos")
    scenes = {  # the newest first
        "walk.png": ("red", ("dog", 10, 10), ("person", 90, 40)),
        "pack.png": ("darkred", ("dog", 10, 10), ("dog", 50, 10)),
        "cat.png": ("blue", ("cat", 10, 10)),
        HTML_FILE_NAME: ("lime", ("car", 10, 10), ("person", 90, 10)),
    }
    for age_in_months, (name, (background, *objects)) in enumerate(scenes.items()):
        path = write_object_picture(
            photo_directory / name, *objects, background_colour=background, exif={272: "Z6"}
        )
        timestamp = datetime(2021, 6 - age_in_months, 15).timestamp()
        os.utime(path, (timestamp, timestamp))
    shutil.copy2(photo_directory / "cat.png", photo_directory / "cat again.png")
    (photo_directory / "broken.jpg").write_text("no picture")
    return photo_directory


@pytest.fixture(scope="module")
def base_url(tmp_path_factory, photo_directory):
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(photo_directory, method="kernel")
    with serve_in_thread(create_app_with_fake_models(library.path)) as base_url:
        yield f"{base_url}/"


@pytest.fixture(scope="module")
def large_library_url(tmp_path_factory):
    photo_directory = tmp_path_factory.mktemp("many")
    for index in range(LARGE_LIBRARY_SIZE):
        size = (20 + index % 7 * 5, 30)
        colour = (255, index % 40, index // 40 + 1)
        path = write_solid_picture(photo_directory / f"{index}.png", colour, size)
        os.utime(path, (0, 2e9 - 60 * index))
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(photo_directory, objects=False, text=False)
    with serve_in_thread(create_app_with_fake_models(library.path)) as base_url:
        yield f"{base_url}/"


@pytest.fixture(scope="module")
def real_library_url(real, tmp_path_factory):
    library_path = shutil.copytree(real.path, tmp_path_factory.mktemp("real") / "library")
    with serve_in_thread(create_app(library_path)) as url:
        yield f"{url}/"


def test_home_page_lists_all_pictures_newest_first(visit, base_url):
    page = visit(base_url)
    expect_tile_names(page, "walk.png", "pack.png", "cat.png", HTML_FILE_NAME)
    expect(page.locator(".grid h2")).to_have_text(
        ["June 2021", "May 2021", "April 2021", "March 2021"]
    )
    expect(page.locator(".tile img.loaded")).to_have_count(4)


def test_search_box_accepts_words_and_conditions_and_updates_history(visit, base_url):
    page = visit(base_url)
    submit_search(page, "dog >= 2")
    expect_tile_names(page, "pack.png")
    submit_search(page, "red where dog")
    expect_tile_names(page, "walk.png", "pack.png")
    page.reload()
    expect(page.get_by_role("combobox", name="Search")).to_have_value("red where dog")
    page.go_back()
    expect_tile_names(page, "pack.png")
    expect(page.get_by_role("combobox", name="Search")).to_have_value("dog >= 2")
    page.go_back()
    expect(locate_title(page)).to_have_text("4 pictures")


def test_search_box_autocompletes_concepts(visit, base_url):
    page = visit(base_url)
    expect(locate_title(page)).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("person and not do")
    expect(page.get_by_role("option").first).to_have_text("dog2 pictures")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect_tile_names(page, HTML_FILE_NAME)
    assert get_url_parameter(page, "q") == ["person and not dog"]


def test_results_below_the_cutoff_follow_the_matches_and_are_not_selected(visit, real_library_url):
    page = visit(f"{real_library_url}?q=a+cat")
    expect(page.locator(".tile")).to_have_count(18)
    expect(locate_title(page)).to_have_text("1 match")
    expect(page.locator(".grid > :nth-child(1)")).to_contain_text("chelsea.png")
    expect(page.locator(".grid > :nth-child(2)")).to_have_text("Less certain results")
    click_button(page, "Select all")
    expect(page.get_by_text("1 selected")).to_be_visible()
    expect(page.locator("#toast")).to_contain_text("without the less certain results")
    submit_search(page, "a zebra")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    expect(page.locator(".tile").first).to_be_in_viewport()
    submit_search(page, "sea.png")
    page.locator("[href*='sea.png']", has_text="Search file and folder names").click()
    expect_tile_names(page, "chelsea.png")


def test_results_can_be_sorted_by_date(visit, base_url):
    page = visit(f"{base_url}?q=darkred+where+dog")
    expect_tile_names(page, "pack.png", "walk.png")
    page.get_by_label("Sort").select_option("Date")
    expect_tile_names(page, "walk.png", "pack.png")


def test_grid_is_justified_and_virtualized_and_restores_scrolling(visit, large_library_url):
    page = visit(large_library_url)
    last_name = f"{LARGE_LIBRARY_SIZE - 1}.png"
    expect(locate_tile(page, "20.png")).to_be_attached()
    boxes = [tile.bounding_box() for tile in page.locator(".tile").all()[:20]]
    grid = page.locator(".grid").bounding_box()
    row_tops = sorted({box["y"] for box in boxes})
    for top in row_tops[:-1]:
        right = max(box["x"] + box["width"] for box in boxes if box["y"] == top)
        assert right == pytest.approx(grid["x"] + grid["width"], abs=1)
    assert boxes[3]["width"] / boxes[3]["height"] == pytest.approx(35 / 30, abs=0.01)

    for _ in range(500):
        if locate_tile(page, last_name).count():
            break
        page.evaluate("scrollBy(0, 3000)")  # a wheel event could still be queued at the click
        page.wait_for_timeout(30)
    assert page.locator(".tile").count() < LARGE_LIBRARY_SIZE / 3
    click_tile_button(page, last_name, "More like this")
    expect(page.get_by_role("heading", name=f"Like {last_name}")).to_be_visible()
    page.go_back()
    expect(locate_tile(page, last_name)).to_be_in_viewport()


@pytest.mark.parametrize("input_method", ["pick", "drop", "paste"])
def test_an_uploaded_file_starts_a_search_by_example(visit, base_url, tmp_path, input_method):
    page = visit(base_url)
    path = write_solid_picture(tmp_path / "blue.png")
    expect(locate_title(page)).to_be_visible()
    if input_method == "pick":
        with page.expect_file_chooser() as chooser:
            click_button(page, "Search by a picture")
        chooser.value.set_files(path)
    else:
        page.evaluate(
            """([bytes, eventType]) => {
                const data = new DataTransfer();
                data.items.add(new File([new Uint8Array(bytes)], "blue.png"));
                const init = {dataTransfer: data, clipboardData: data, bubbles: true};
                const EventClass = eventType == "drop" ? DragEvent : ClipboardEvent;
                document.body.dispatchEvent(new EventClass(eventType, init));
            }""",
            [list(path.read_bytes()), input_method],
        )
    expect(page.get_by_role("heading", name="Like your picture")).to_be_visible()
    expect(page.locator(".tile").first).to_contain_text("cat.png")


@pytest.mark.parametrize("selector", [".tile", "#detail .picture-frame", ".example .picture-frame"])
def test_dragging_a_box_searches_for_that_region(visit, base_url, selector):
    page = visit(base_url)
    if selector == "#detail .picture-frame":
        locate_tile(page, "walk.png").click()
    elif selector == ".example .picture-frame":
        click_tile_button(page, "walk.png", "More like this")
    drag_mouse(page, page.locator(selector).first, (0.75, 0.6), (0.25, 0.2))
    expect(page.get_by_role("heading", name="Like a part of walk.png")).to_be_visible()
    box = [int(value) for value in get_url_parameter(page, "box")[0].split(",")]
    assert box == pytest.approx([50, 20, 150, 60], abs=2)
    expect(page.get_by_role("dialog")).to_be_hidden()
    click_button(page, "Whole picture")
    expect(page.get_by_role("heading", name="Like walk.png")).to_be_visible()


def test_detail_dialog_shows_evidence_objects_and_metadata(visit, base_url, photo_directory):
    page = visit(f"{base_url}?q=red+where+dog")
    locate_tile(page, "walk.png").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("Why it matched")).to_contain_text("a dog")
    expect(dialog.get_by_label("Details")).to_contain_text("Z6")
    expect(dialog.get_by_label("Details")).to_contain_text(str(photo_directory / "walk.png"))
    frame = dialog.locator(".picture-frame").bounding_box()
    person = dialog.locator(".objects .box", has_text="person").bounding_box()
    assert (person["x"] - frame["x"]) / frame["width"] == pytest.approx(90 / 200, abs=0.01)
    assert (person["y"] - frame["y"]) / frame["height"] == pytest.approx(40 / 100, abs=0.01)
    dialog.locator("summary", has_text="dog").click()
    expect(dialog.get_by_text(re.compile("A kind of canine.* animal"))).to_be_visible()
    click_button(dialog, "Masks")
    expect(dialog.locator(".mask:visible")).to_have_count(2)
    click_button(dialog, "Masks")

    page.keyboard.press("ArrowRight")
    expect(dialog.get_by_role("heading", level=2)).to_have_text("pack.png")
    page.reload()
    expect(dialog.get_by_label("Why it matched")).to_contain_text("2 dogs")
    page.go_back()
    expect(dialog).to_be_hidden()
    page.go_forward()
    click_button(dialog, "More like this")
    expect(page.get_by_role("heading", name="Like pack.png")).to_be_visible()
    expect(page.locator(".tile").first).to_contain_text("walk.png")


def test_chips_require_and_exclude_concepts(visit, base_url):
    page = visit(f"{base_url}?q=(dog+or+car)")
    page.get_by_label("Only with person").click()
    expect(locate_title(page)).to_have_text("2 matches")
    page.get_by_label("Without car").click()
    expect_tile_names(page, "walk.png")
    page.get_by_label("Remove person").click()
    expect(locate_tile(page, "pack.png")).to_be_visible()
    assert get_url_parameter(page, "where") == ['not "car"']


def test_concept_tree_expands_and_filters(visit, base_url):
    page = visit(base_url)
    tree = page.get_by_role("navigation", name="Concepts")
    expect(tree.get_by_role("link", name="animal")).to_have_text("animal3")
    for parent_concept in ("animal", "pet"):
        click_button(tree, f"Kinds of {parent_concept}")
    tree.get_by_role("link", name="cat 1").click()
    expect_tile_names(page, "cat.png")


def test_marks_refine_the_ranking(visit, base_url):
    page = visit(base_url)
    click_tile_button(page, "pack.png", "Mark good")
    click_tile_button(page, "cat.png", "Mark bad")
    click_button(page, "Refine")
    expect(locate_tile(page, "cat.png")).to_have_count(0)
    expect(page.locator(".tile").first).to_contain_text("pack.png")
    page.reload()
    expect(page.get_by_label("Marks", exact=True)).to_contain_text("1 good, 1 bad")
    click_button(page, "Clear the marks")
    expect(locate_title(page)).to_have_text("4 pictures")


def test_marks_and_chips_persist_across_searches(visit, base_url):
    page = visit(f"{base_url}?where=person")
    click_tile_button(page, "walk.png", "Mark good")
    submit_search(page, "lime")
    expect_tile_names(page, HTML_FILE_NAME, "walk.png")
    expect(page.get_by_label("Marks", exact=True)).to_contain_text("1 good")


def test_back_does_not_show_stale_results(visit, tmp_path, photos):
    library = open_fake_library(tmp_path / "library")
    library.index(photos)
    with serve_in_thread(create_app_with_fake_models(library.path)) as base_url:
        page = visit(f"{base_url}/")
        expect(locate_title(page)).to_have_text("3 pictures")
        page.get_by_role("link", name="Library").click()
        (photos / "red.png").unlink()
        click_button(page, "Scan the folders again")
        expect(page.locator("#activity")).to_have_text("2 pictures")
        page.go_back()
        expect(locate_title(page)).to_have_text("2 pictures")
        page.close()


def test_a_concept_is_taught_from_marked_pictures(visit, real_library_url):
    page = visit(f"{real_library_url}?q=motorcycle")
    click_tile_button(page, "motorcycle_left.png", "Mark good")
    click_button(page, "Teach")
    page.get_by_label("Its name").fill("Old Red")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Remove old red")).to_be_visible()
    expect(locate_tile(page, "motorcycle_right.png")).to_be_visible()
    page.get_by_role("link", name="Library").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Remove old red").click()
    expect(page.get_by_label("Taught concepts")).to_have_count(0)


def test_selection_can_be_copied_and_downloaded(visit, base_url, photo_directory):
    page = visit(base_url)
    click_tile_button(page, "walk.png", "Select")
    locate_tile(page, "cat.png").click(modifiers=["Shift"])
    locate_tile(page, "pack.png").click()
    click_button(page, "Copy paths")
    expect(page.get_by_text("Copied 2 paths.")).to_be_visible()
    clipboard_text = page.evaluate("navigator.clipboard.readText()")
    assert clipboard_text.splitlines() == [
        str(photo_directory / "walk.png"),
        str(photo_directory / "cat.png"),
    ]
    click_button(page, "Select all")
    expect(page.get_by_text("4 selected")).to_be_visible()
    with page.expect_download() as download:
        click_button(page, "Download")
    with zipfile.ZipFile(download.value.path()) as archive:
        assert len(archive.namelist()) == 4
        assert archive.read("cat.png") == (photo_directory / "cat.png").read_bytes()


def test_matches_can_be_exported(visit, base_url):
    page = visit(f"{base_url}?q=dog+>=+2")
    click_button(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    _, row = download.value.path().read_text("utf-8-sig").splitlines()
    assert "pack.png" in row


def test_response_to_a_superseded_search_is_ignored(visit, base_url):
    page = visit(base_url)
    pending_routes = []
    page.route(re.compile("search.*q=cat"), lambda route: pending_routes.append(route))
    with page.expect_request(re.compile("search.*q=cat")):
        submit_search(page, "cat >= 1")
    submit_search(page, "dog >= 2")
    expect_tile_names(page, "pack.png")
    with page.expect_response(re.compile("search.*q=cat")):
        pending_routes[0].continue_()
    page.wait_for_timeout(200)
    expect_tile_names(page, "pack.png")


def test_duplicates_view_selects_extra_copies(visit, base_url, photo_directory):
    page = visit(base_url)
    page.get_by_role("link", name="Duplicates").click()
    expect(page.get_by_label("2 identical files").locator("img.loaded")).to_have_count(2)
    click_button(page, "Select the extra copies")
    expect(page.get_by_role("checkbox", name="cat again.png")).to_be_checked()
    click_button(page, "Copy paths")
    expect(page.get_by_text("Copied 1 path.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == str(photo_directory / "cat again.png")
    page.get_by_label("Open cat again.png").click()
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text("cat again.png")


def test_sparql_console_runs_generated_and_typed_queries(visit, base_url):
    page = visit(f"{base_url}?q=(dog+and+person)", expected_errors=["400", "409"])
    page.get_by_role("link", name="SPARQL").click()
    editor = page.get_by_label("SPARQL query")
    expect(editor).to_have_value(re.compile("c:dog-n-01.*c:person-n-01", re.S))
    click_button(page, "Run")
    expect(page.get_by_role("heading", name="1 row")).to_be_visible()
    page.get_by_role("img", name="walk.png").click()
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text("walk.png")
    page.keyboard.press("Escape")
    for query, heading in [("ASK { ?x a c:cat-n-01 }", "Yes"), ("SELECT", "The query failed")]:
        editor.fill(query)
        editor.press("Control+Enter")
        expect(page.get_by_role("heading", name=heading)).to_be_visible()


def test_method_dropdown_changes_the_ranking(visit, base_url):
    page = visit(base_url)
    click_tile_button(page, "walk.png", "More like this")
    with page.expect_response(re.compile("search.*method=kernel")) as response:
        page.get_by_label("Method").select_option("kernel")
    hits = response.value.json()["hits"]
    assert hits
    expect_tile_names(page, *(os.path.basename(hit["path"]) for hit in hits))


def test_search_works_during_indexing(visit, tmp_path):
    class BlockingEncoder(ColourEncoder):
        unblocked = threading.Event()

        def encode_picture(self, image):
            if image.getpixel((0, 0)) == (0, 0, 255):
                self.unblocked.wait(60)
            return super().encode_picture(image)

    photos = tmp_path / "photos"
    drive = tmp_path / "drive"
    write_solid_picture(photos / "red.png")
    write_solid_picture(drive / "lime.png")
    open_fake_library(tmp_path / "library").index(photos, drive)
    drive.rename(tmp_path / "unplugged")
    write_solid_picture(photos / "blue.png")
    (photos / "empty.jpg").touch()
    app = create_app_with_fake_models(tmp_path / "library", [photos], encoder=BlockingEncoder())
    with serve_in_thread(app) as base_url:
        page = visit(f"{base_url}/?q=red")
        try:
            expect(page.get_by_role("progressbar")).to_be_visible()
            expect_tile_names(page, "red.png", "lime.png")
        finally:
            BlockingEncoder.unblocked.set()
        expect(page.get_by_role("button", name="Show new results")).to_be_visible()
        page.get_by_role("link", name="1 file skipped").click()
        expect(page.get_by_label("Skipped files")).to_contain_text("empty.jpgthe file is empty")
        click_button(page, "Scan the folders again")
        expect(page.get_by_label("Folders")).to_contain_text("driveOffline")
        expect(page.locator("#activity")).to_contain_text("3 pictures1 folder offline")
        page.close()


def test_empty_library_and_errors_show_notices(visit, base_url, tmp_path):
    with serve_in_thread(create_app_with_fake_models(tmp_path / "none")) as empty_library_url:
        page = visit(f"{empty_library_url}/", expected_errors=["ERR_CONNECTION"])
        expect(page.get_by_role("heading", name="No pictures yet")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("Is it still running?")

    page = visit(f"{base_url}?q=dogg+>=+2", expected_errors=["400", "404", "422"])
    expect(page.get_by_role("alert")).to_contain_text("▶dogg")
    expect(page.get_by_role("link", name="Search as words")).to_have_attribute(
        "href", "./?q=%22dogg+%3E%3D+2%22"
    )
    text_file = tmp_path / "text.jpg"
    text_file.write_text("text")
    page.locator("#file-input").set_input_files(text_file)
    expect(page.get_by_text("not a picture in a supported format")).to_be_visible()
    page.goto(f"{base_url}?picture=999")
    expect(page.get_by_role("dialog")).to_contain_text("no longer in the library")


def test_grid_and_dialog_are_keyboard_accessible(visit, large_library_url):
    page = visit(large_library_url)
    expect(locate_title(page)).to_be_visible()
    for key in ("/", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    first_tile = locate_tile(page, "0.png").bounding_box()
    focused_tile = page.locator(":focus").bounding_box()
    assert focused_tile["y"] == pytest.approx(first_tile["y"] + first_tile["height"], abs=8)
    for key in ("Home", "ArrowRight"):
        page.keyboard.press(key)
    expect(locate_tile(page, "1.png").get_by_role("link")).to_be_focused()
    for key in (" ", "+", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text("1.png")
    for key in ("ArrowRight", "Escape"):
        page.keyboard.press(key)
    expect(locate_tile(page, "2.png").get_by_role("link")).to_be_focused()
    expect(page.locator("#action-bars")).to_contain_text(re.compile("1 selected.*1 good"))


@pytest.mark.parametrize(
    "query", ["?like=1&q=red", "?picture=1", "?view=duplicates", "?view=sparql", "?view=library"]
)
def test_controls_have_accessible_names_and_fit_a_phone(visit, base_url, query):
    phone_options = {
        "viewport": {"width": 360, "height": 700},
        "is_mobile": True,
        "has_touch": True,
    }
    page = visit(base_url + query, **phone_options)
    expect(locate_title(page)).to_be_attached()
    page.wait_for_load_state("networkidle")
    nodes = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    roles = {"button", "link", "combobox", "textbox", "checkbox", "image", "meter"}
    controls = [node for node in nodes if not node["ignored"] and node["role"]["value"] in roles]
    assert len(controls) > 5
    assert [node for node in controls if not node["name"]["value"]] == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_menu_button_opens_the_sidebar_on_a_phone(visit, base_url):
    page = visit(base_url, viewport={"width": 360, "height": 700})
    expect(locate_title(page)).to_be_visible()
    expect(page.get_by_role("link", name="Duplicates")).to_be_hidden()
    click_button(page, "Menu")
    page.get_by_role("link", name="Duplicates").click()
    expect(locate_title(page)).to_have_text("Duplicates")
    expect(page.get_by_role("link", name="Duplicates")).to_be_hidden()


def test_theme_choice_overrides_the_system_and_persists(visit, base_url, tmp_path):
    def is_dark():
        page.screenshot(path=tmp_path / "page.png")
        return Image.open(tmp_path / "page.png").convert("L").getpixel((2, 2)) < 64

    page = visit(base_url, color_scheme="dark")
    assert is_dark()
    click_button(page, "Switch between light and dark")
    page.reload()
    assert not is_dark()
