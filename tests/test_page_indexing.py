"""The page while a real watcher indexes: long passes, bursts, unmounted drives and methods."""

import shutil
import threading
from contextlib import contextmanager

import pytest
from browsing import click_button, locate_tile, locate_title, poll_status_until, submit_search
from fake_faces import write_face_picture
from mounts import bind_mount
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from slow_passes import SlowPass
from support import PatchDetector, get_hit_stems, wait_until, write_solid_picture
from videos import create_scene, write_video

from semblant.faces.analyzer import FaceAnalyzer
from semblant.storage.database import open_writer

FILE_COUNT = 40


@pytest.fixture
def open_page(visit, lib, monkeypatch):
    """Return a context manager that serves and watches `lib`, and yields a page of it."""
    monkeypatch.setattr("semblant.analysis.executors.count_usable_cores", lambda: 1)
    monkeypatch.setattr("semblant.ingest.change_listener._DEBOUNCE_SECONDS", 0.1)
    monkeypatch.setattr("semblant.web.indexer._RETRY_SECONDS", 0.1)

    @contextmanager
    def serve_page(*directories, query="", watch=True, **options):
        options = {"objects": False, "text": False} | options
        app = create_app_with_fake_models(lib.path, directories, watch=watch, index_options=options)
        with serve_in_thread(app) as url:
            page = visit(f"{url}/?{query}", expected_errors=["404"])
            yield page
            page.close()

    return serve_page


def wait_for_text(page, selector, text):
    poll_status_until(page, lambda: text in page.locator(selector).inner_text())


def write_face_pictures(directory):
    for index in range(FILE_COUNT):
        write_face_picture(directory / f"{index}.png", (1, 40, 20))
    return directory


def test_a_file_added_during_the_detectors_pass_is_found(open_page, tmp_path, monkeypatch):
    directory = write_face_pictures(tmp_path / "photos")
    slow_pass = SlowPass(monkeypatch, PatchDetector, "detect")

    with open_page(directory, objects=True) as page:
        wait_for_text(page, "#activity", "Finding objects")
        write_solid_picture(directory / "cyan.png")
        wait_for_text(page, "#activity", f"{FILE_COUNT + 1} pictures")
        submit_search(page, "cyan")

        expect(locate_tile(page, "cyan.png")).to_be_visible()
        assert len(slow_pass.calls) < FILE_COUNT


def test_faces_are_switched_off_and_erased_during_their_pass(
    open_page, lib, tmp_path, monkeypatch, fake_faces
):
    directory = write_face_pictures(tmp_path / "photos")
    slow_pass = SlowPass(monkeypatch, FaceAnalyzer, "analyze_batch")

    with open_page(directory, query="view=people", faces=True) as page:
        face_switch = page.get_by_role("switch", name="Find faces")
        poll_status_until(page, lambda: len(slow_pass.calls) > 3 and face_switch.is_checked())
        face_switch.click()
        wait_until(lambda: not lib.status().faces)
        poll_status_until(page, lambda: not page.get_by_role("progressbar").count())
        call_count = len(slow_pass.calls)
        assert call_count < FILE_COUNT

        face_switch.check()
        poll_status_until(page, lambda: len(slow_pass.calls) > call_count)
        page.get_by_text("What is stored").click()
        click_button(page, "Erase all face data…")
        click_button(page, "Erase")
        expect(page.locator("#toast")).to_contain_text("Face recognition is off")
        write_solid_picture(directory / "cyan.png")
        wait_for_text(page, "#activity", f"{FILE_COUNT + 1} pictures")

        expect(face_switch).not_to_be_checked()
    assert len(slow_pass.calls) < FILE_COUNT
    assert not (lib.path / "faces.sqlite").exists()


def test_bursts_of_changes_end_in_the_state_of_the_directory(open_page, lib, photos):
    def change_files(album):
        for index in range(FILE_COUNT):
            path = write_solid_picture(photos / f"{album}/{index}.tmp", (album, index, 0))
            path = path.rename(path.with_suffix(".png"))
            if index % 4 == 1:
                path.unlink()
            elif index % 4 == 2:
                write_solid_picture(path, (album, index, 255))
        (photos / str(album)).rename(photos / f"album {album}")

    def is_up_to_date():
        return {hit.path for hit in lib.search(sort="date", limit=None)} == set(
            photos.rglob("*.png")
        )

    with open_page(photos) as page:
        wait_for_text(page, "#activity", "3 pictures")
        for albums in ([1, 2], [3, 4]):
            threads = [threading.Thread(target=change_files, args=[album]) for album in albums]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            wait_until(lambda first=albums[0]: lib.status().pictures > 30 * (first - 1) + 3)
        shutil.rmtree(photos / "album 1")
        wait_until(is_up_to_date)
        wait_for_text(page, "#activity", "93 pictures")

        expect(locate_title(page)).to_have_text("93 pictures")
    assert lib.status().skipped == ()
    assert lib.check().ok


def test_an_unmounted_drive_stays_searchable_and_is_followed_on_its_return(
    open_page, lib, photos, tmp_path
):
    drive = tmp_path / "drive"
    with bind_mount(photos, drive):
        lib.index(drive, objects=False, text=False)

    with open_page(drive, query="view=library") as page:
        wait_for_text(page, "#activity", "1 folder offline")
        expect(page.get_by_role("button", name="Prepare kernel")).to_be_disabled()
        expect(page.get_by_label("Methods")).to_contain_text("Connect the pictures' drive first")

        write_solid_picture(photos / "yellow.png")
        with bind_mount(photos, drive):
            wait_for_text(page, "#activity", "4 pictures")
            expect(page.locator("#activity")).not_to_contain_text("offline")
        wait_for_text(page, "#activity", "1 folder offline")
        submit_search(page, "yellow")

        expect(locate_tile(page, "yellow.png").locator("img.loaded")).to_be_visible()


def test_all_known_directories_are_served_and_followed(open_page, lib, photos, tmp_path):
    drive = write_solid_picture(tmp_path / "drive/black.png").parent
    lib.index(photos, drive, objects=False, text=False)
    drive.rename(tmp_path / "unplugged")

    with open_page(drive) as page:
        wait_for_text(page, "#activity", "1 folder offline")
        expect(locate_tile(page, "black.png")).to_be_visible()
        write_solid_picture(photos / "yellow.png")

        wait_for_text(page, "#activity", "5 pictures")


def test_a_method_is_prepared_after_a_busy_library_and_stays_up_to_date(open_page, lib, photos):
    def is_indexed(stem):
        hits = lib.search(like=photos / "red.png", method="ic-tree", exact=True, cutoff=False)
        return stem in get_hit_stems(hits)

    with open_page(photos, query="view=library", objects=True) as page:
        wait_for_text(page, "#view", "The last scan")
        with open_writer(lib.path):
            click_button(page, "Prepare ic-tree")
            wait_for_text(page, "#view", "Another program is writing to the library")
        wait_for_text(page, "#view", "Ready")
        expect(page.get_by_role("alert")).to_have_count(0)

        write_solid_picture(photos / "yellow.png")
        wait_until(lambda: is_indexed("yellow"))


def test_a_method_that_cannot_be_prepared_gives_a_reason(open_page, photos):
    with open_page(photos, query="view=library") as page:
        wait_for_text(page, "#view", "The last scan")
        click_button(page, "Prepare gp-sir")
        wait_for_text(page, "#view", "gp-sir was not prepared. gp-sir describes a picture by its")

        write_solid_picture(photos / "yellow.png")
        wait_for_text(page, "#activity", "4 pictures")


def test_pending_videos_are_counted_and_the_library_is_checked(open_page, lib, photos):
    write_video(photos / "CLIP.MP4", [create_scene(0)])
    (photos / "notes.txt").write_text("no video")
    lib.index(photos, objects=False, text=False, videos=False)

    with open_page(query="view=library", watch=False) as page:
        expect(page.get_by_label("Indexing")).to_contain_text("has yet to add 1 video.")
        click_button(page, "Scan the folders again")
        wait_for_text(page, "#view", "The last scan")
        expect(page.get_by_label("Indexing")).not_to_contain_text("has yet to add")

        click_button(page, "Check and repair")
        expect(page.get_by_role("dialog")).to_contain_text("The library is intact.")
