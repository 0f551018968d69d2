"""The page's main flows in Firefox, given `firefox-esr`, `geckodriver` and Selenium."""

import os
import shutil
from datetime import datetime

import pytest
from fake_faces import write_face_picture
from located_pictures import POSITIONS, write_located_picture
from printed_text import use_instant_reader, write_encoded_text
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library, wait_until, write_object_picture, write_solid_picture
from video_scenes import create_frame
from videos import repeat_scenes, write_video

pytestmark = pytest.mark.slow
webdriver = pytest.importorskip("selenium.webdriver")

TIMEOUT_SECONDS = 30
FINE_POINTER_WITH_HOVER = 6
RECORD_ERRORS_SCRIPT = """
window.pageErrors = [];
addEventListener("error", (event) => pageErrors.push(event.message));
addEventListener("unhandledrejection", (event) => pageErrors.push(String(event.reason)));
"""
# An element's name is its label or, without one, its text.
FIND_SCRIPT = """
const [selector, name] = arguments;
return [...document.querySelectorAll(selector)].findLast(
  (each) => each.checkVisibility() && (each.ariaLabel ?? each.textContent).includes(name),
);
"""


class FirefoxPage:
    """Drive one window. Each method waits for the element that it needs."""

    def __init__(self, driver, base_url):
        self.driver = driver
        self._base_url = base_url

    def open_query(self, query=""):
        self.driver.get(f"{self._base_url}/?{query}")
        self.driver.execute_script(RECORD_ERRORS_SCRIPT)

    def find_element(self, selector, name=""):
        self.wait_for_script(FIND_SCRIPT, selector, name)
        return self.driver.execute_script(FIND_SCRIPT, selector, name)

    def wait_for_script(self, script, *arguments):
        wait_until(lambda: self.driver.execute_script(script, *arguments), TIMEOUT_SECONDS)

    def wait_for_expression(self, expression):
        self.wait_for_script(f"const $ = (s) => document.querySelector(s); return {expression}")

    def create_actions(self):
        return webdriver.ActionChains(self.driver, duration=50)

    def click_element(self, selector, name=""):
        element = self.find_element(selector, name)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", element)
        self.create_actions().click(element).perform()

    def click_tile_button(self, file_name, button_name):
        self.create_actions().move_to_element(self.find_element(".tile", file_name)).perform()
        self.click_element(".tile:hover button", button_name)

    def press_keys(self, *keys):
        self.create_actions().send_keys(*keys).perform()

    def submit_text(self, selector, text):
        field = self.find_element(selector)
        field.clear()
        field.send_keys(text, webdriver.Keys.ENTER)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for index in range(150):
        path = write_solid_picture(directory / f"{index}.png", (255, index, 1), (30, 20))
        os.utime(path, (0, datetime(2000 - index // 50, 6, 1).timestamp() - index))
    for place_name in POSITIONS:
        write_located_picture(directory / f"{place_name}.jpg", place_name)
    write_object_picture(directory / "dog.png", ("dog", 10, 10), ("cat", 90, 10))
    shutil.copy(directory / "dog.png", directory / "dog copy.png")
    write_face_picture(directory / "face.png", (1, 40, 20))
    write_solid_picture(directory / "large.png", "cyan", (6000, 1500))
    frames = repeat_scenes(map(create_frame, ["lime", "blue"]), 20, frame_rate=1)
    write_video(directory / "native.webm", frames, codec="libvpx", frame_rate=1)
    write_video(directory / "foreign.avi", frames, codec="mpeg4", frame_rate=1)
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, text=False)
    note_path = write_encoded_text(directory / "notes/note.png", "Wifi password")
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_instant_reader(monkeypatch)
        library.index(note_path.parent, text="all")
    return library


@pytest.fixture(scope="module")
def download_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def window(library, download_directory):
    browser_path = shutil.which("firefox-esr") or shutil.which("firefox")
    driver_path = shutil.which("geckodriver")
    if not (browser_path and driver_path):
        pytest.skip("Firefox or geckodriver is not on the path")
    options = webdriver.FirefoxOptions()
    options.binary_location = browser_path
    options.add_argument("--headless")
    # Otherwise, headless Firefox reports no mouse, and the page behaves as on a touch screen.
    options.set_preference("ui.primaryPointerCapabilities", FINE_POINTER_WITH_HOVER)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(download_directory))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    app = create_app_with_fake_models(library.path, index_options={"text": False})
    with (
        serve_in_thread(app) as url,
        webdriver.Firefox(options, webdriver.FirefoxService(driver_path)) as driver,
    ):
        driver.set_window_size(1280, 900)
        yield FirefoxPage(driver, url)


@pytest.fixture
def page(window):
    yield window
    assert window.driver.execute_script("return pageErrors") == []


def test_search_chips_keyboard_and_history(page):
    page.open_query()
    page.submit_text("[role=combobox]", "dog >= 1")
    page.find_element("h1", "1 match")
    page.press_keys(webdriver.Keys.DOWN)
    page.wait_for_expression("document.activeElement.closest('.tile')")
    page.press_keys(webdriver.Keys.ENTER)
    page.find_element("#detail")
    page.find_element("#detail .overlay.match .box")
    page.press_keys(webdriver.Keys.ESCAPE)
    page.wait_for_expression("!$('#detail').open && document.activeElement.closest('.tile')")

    page.submit_text("[role=combobox]", "red in 1999")
    page.click_element(".chip.active", "Remove 1999")
    page.wait_for_expression("$('[role=combobox]').value === 'red'")
    page.driver.back()
    page.find_element(".chip.active", "Remove 1999")


def test_an_uploaded_example_and_a_dragged_part(page, tmp_path):
    page.open_query()
    page.find_element(".tile")
    path = write_solid_picture(tmp_path / "cyan.png", size=(300, 200))
    page.driver.find_element("id", "file-input").send_keys(str(path))
    page.wait_for_expression("$('.tile')?.textContent.includes('large.png')")

    frame = page.find_element(".example .picture-frame")
    page.create_actions().click_and_hold(frame).move_by_offset(60, 50).release().perform()
    page.wait_for_expression("location.search.includes('box=')")


def test_viewer_zooms_and_pans_to_the_original(page):
    page.open_query("q=cyan")
    page.click_element(".tile", "large.png")
    page.find_element(".info-panel")
    frame = page.find_element("#detail .picture-frame")
    fitted_width = frame.rect["width"]
    origin = webdriver.common.actions.wheel_input.ScrollOrigin.from_element(frame)
    page.create_actions().scroll_from_origin(origin, 0, -100).perform()
    wait_until(lambda: frame.rect["width"] > 1.1 * fitted_width, TIMEOUT_SECONDS)

    page.press_keys("1")
    page.wait_for_expression("$('.region-layer img')?.naturalWidth === 4096")
    assert frame.rect["width"] == pytest.approx(6000, abs=6)
    initial_x = frame.rect["x"]
    viewport = page.find_element(".viewport")
    page.create_actions().click_and_hold(viewport).move_by_offset(200, 0).release().perform()
    wait_until(lambda: frame.rect["x"] > initial_x + 150, TIMEOUT_SECONDS)


def test_recognized_text_is_selected(page):
    page.open_query("q=text+contains+wifi")
    page.click_element(".tile", "note.png")
    line = page.find_element(".text-line")
    width = int(line.rect["width"])
    actions = page.create_actions().move_to_element_with_offset(line, 2 - width // 2, 0)
    actions.click_and_hold().move_by_offset(width - 4, 0).release().perform()

    page.wait_for_expression("getSelection().toString().includes('Wifi password')")


@pytest.mark.parametrize("file_name", ["native.webm", "foreign.avi"])
def test_video_plays_from_the_matching_moment(page, file_name):
    page.open_query("q=blue")
    page.click_element(".tile", file_name)

    page.wait_for_script("""
        const video = document.querySelector("video");
        if (!(video?.readyState >= video?.HAVE_CURRENT_DATA) || video.paused) return false;
        const context = new OffscreenCanvas(4, 4).getContext("2d");
        context.drawImage(video, 0, 0, 4, 4);
        const [, green, blue] = context.getImageData(0, 0, 1, 1).data;
        return blue > green;
    """)


def test_selection_is_copied_downloaded_and_added_to_an_album(page, download_directory):
    page.open_query("q=cyan")
    page.click_tile_button("large.png", "Select")
    page.click_element("button", "Copy paths")
    page.find_element("#toast", "Copied 1 path.")
    page.click_element("button", "Download")
    wait_until((download_directory / "large.png").exists, TIMEOUT_SECONDS)

    page.click_element("button", "Add to album")
    page.submit_text("dialog.modal input", "Sea")
    page.find_element("#toast", "Added 1 picture")
    page.click_element("#sidebar a", "Albums")
    page.click_element(".album-grid a", "Sea")
    page.find_element(".tile", "large.png")


def test_timeline_jumps_and_a_reload_stays(page):
    page.open_query()
    page.click_element(".scrubber-scale span", "1999")
    page.wait_for_expression("location.search.includes('at=1999-0')")

    page.open_query(page.driver.current_url.partition("?")[2])

    tile = page.find_element(".tile", "52.png")
    page.wait_for_script("return Math.abs(arguments[0].getBoundingClientRect().y) < 400", tile)


def test_map_opens_a_place(page):
    page.open_query("view=places&at=44.3,11.6,6")
    page.find_element("path.land")

    page.click_element("[aria-label=Map] a", "Tuscany: 2 pictures")

    page.find_element(".tile", "siena.jpg")


def test_faces_are_found_and_named(page, fake_faces):
    page.open_query("view=people")
    page.click_element("#face-switch")
    page.click_element("button", "Add a name")
    page.submit_text("dialog.modal input", "Ada")

    page.find_element(".face-card", "Ada")


def test_duplicates_and_sparql(page):
    page.open_query("view=duplicates")
    page.find_element(".groups", ".png")
    page.open_query("view=sparql&where=dog")
    page.wait_for_expression("$('textarea')?.value")

    page.click_element("button", "Run")

    page.find_element("#view h2", "2 rows")
