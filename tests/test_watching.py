"""`watch`, and exclude patterns."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import pytest
from serving import create_app_with_fake_models, serve_in_thread
from support import (
    get_hit_names,
    get_hit_stems,
    get_report_counts,
    open_fake_library,
    wait_until,
    write_solid_picture,
)

from semblant import InputError


def list_indexed_stems(lib):
    return get_hit_stems(lib.search(sort="date", limit=None))


@contextmanager
def watch_in_thread(lib, *directories):
    stop = threading.Event()
    reports = []

    def collect_reports():
        for report in lib.watch(*directories, stop=stop):
            reports.append(report)

    thread = threading.Thread(target=collect_reports)
    thread.start()
    try:
        wait_until(lambda: reports)
        yield reports
    finally:
        stop.set()
        thread.join()


def test_watch_indexes_added_deleted_and_modified_files(lib, photos):
    with watch_in_thread(lib, photos):
        write_solid_picture(photos / "new/deep/yellow.png")
        (photos / "red.png").unlink()
        wait_until(lambda: list_indexed_stems(lib) == {"lime", "blue", "yellow"})
        write_solid_picture(photos / "new/deep/yellow.png", "cyan")
        wait_until(lambda: lib.search("cyan")[0].score > 0.99)


def test_watch_follows_a_drive_that_goes_offline_and_returns(lib, photos, tmp_path):
    lib.index(photos)
    photos.rename(tmp_path / "unplugged")
    with watch_in_thread(lib):
        write_solid_picture(tmp_path / "unplugged/yellow.png")
        (tmp_path / "unplugged").rename(photos)
        wait_until(lambda: "yellow" in list_indexed_stems(lib))
        write_solid_picture(photos / "cyan.png")
        wait_until(lambda: "cyan" in list_indexed_stems(lib))
        photos.rename(tmp_path / "unplugged")
        wait_until(lambda: lib.status().folders[0].offline)
        assert len(list_indexed_stems(lib)) == 5


def test_watch_ignores_the_library_and_forgotten_directories(photos, tmp_path):
    lib = open_fake_library(photos / "library")
    other_directory = write_solid_picture(tmp_path / "other/black.png").parent
    with watch_in_thread(lib, photos, other_directory) as reports:
        lib.forget(other_directory)
        write_solid_picture(other_directory / "white.png")
        write_solid_picture(photos / "yellow.png")
        wait_until(lambda: "yellow" in list_indexed_stems(lib))
        threading.Event().wait(2)
        assert len(reports) == 2
        assert list_indexed_stems(lib) == {"red", "lime", "blue", "yellow"}


def test_server_watches_the_indexed_directories(lib, photos):
    lib.index(photos)
    with serve_in_thread(create_app_with_fake_models(lib.path, watch=True)) as address:

        def get_status():
            return httpx.get(f"{address}/api/status", trust_env=False).json()

        wait_until(lambda: get_status()["indexing"]["report"])
        write_solid_picture(photos / "yellow.png")
        wait_until(
            lambda: (
                get_status()["status"]["pictures"] == 4 and not get_status()["indexing"]["running"]
            )
        )


def test_watch_command_reports_changes_and_exits_on_sigint(real, samples, tmp_path):
    library = shutil.copytree(real.path, tmp_path / "library")
    directory = tmp_path / "new"
    directory.mkdir()
    command = [sys.executable, "-m", "semblant", "index", directory, "--library", library, "--json"]
    with subprocess.Popen(
        [*command, "--watch", "--exclude", "*.png"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as watcher:
        try:
            assert json.loads(watcher.stdout.readline())["added"] == 0
            for name in ("moon.png", "rocket.jpg"):
                shutil.copy(samples / name, directory)
            assert json.loads(watcher.stdout.readline())["added"] == 1
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 130


@pytest.mark.parametrize(
    "pattern",
    ["trip", "TRIP/", "trip/*", "*/trip/*", "**/trip/**", "./trip", "b*.PNG", "{photos}/trip"],
)
def test_exclude_pattern_matches_a_name_or_a_path(lib, photos, pattern):
    report = lib.index(photos, exclude=pattern.format(photos=photos))
    assert get_report_counts(report) == {"added": 2}
    assert list_indexed_stems(lib) == {"red", "lime"}


def test_exclude_pattern_ignores_ancestors_of_the_root_and_matches_literal_names(lib, photos):
    write_solid_picture(photos / "[2019] Caf\u0065\u0301/black.png")
    assert lib.index(photos, exclude=["*photos*", "[2019] caf\u00e9"]).added == 3


def test_exclude_patterns_persist_and_accumulate_until_cleared(lib, photos, tmp_path, encoder):
    lib.index(
        photos, photos / "trip", write_solid_picture(tmp_path / "other/red.png", "black").parent
    )
    report = lib.index(photos, exclude="trip")
    assert get_report_counts(report) == {"unchanged": 2, "missing": 1}
    assert report.offline == []
    lib.index(photos, exclude=["red.png", "lime.png"])
    assert get_report_counts(lib.index()) == {"unchanged": 1}
    assert get_hit_names(lib.search("red")) == ["red.png"]
    assert lib.status().folders[1].excluded == ("lime.png", "red.png", "trip")
    with pytest.raises(InputError, match="excluded by the pattern 'trip'"):
        lib.index(photos / "trip")
    assert lib.index(photos, exclude="").added == 3
    assert len(encoder.encoded_images) == 4


def test_a_linked_drive_that_returns_is_scanned(lib, photos, tmp_path):
    (photos / "link").symlink_to(write_solid_picture(tmp_path / "drive/cyan.png").parent)
    lib.index(photos)
    (tmp_path / "drive").rename(tmp_path / "away")
    with watch_in_thread(lib, photos):
        write_solid_picture(tmp_path / "away/yellow.png")
        (tmp_path / "away").rename(tmp_path / "drive")
        wait_until(lambda: "yellow" in list_indexed_stems(lib))


@pytest.mark.parametrize("pattern", ["photos/trip", "./link/trip/", "{}/link/trip", "{}/photos/t*"])
def test_exclude_accepts_shell_completed_paths(lib, photos, tmp_path, monkeypatch, pattern):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(photos)
    lib.index("link", exclude=pattern.format(tmp_path))
    assert list_indexed_stems(lib) == {"red", "lime"}


@pytest.mark.parametrize("is_linked", [False, True])
def test_exclude_patterns_follow_a_moved_root(lib, photos, tmp_path, is_linked):
    lib.index(photos, exclude="trip")
    moved = photos.rename(tmp_path / "moved")
    if is_linked:
        photos.symlink_to(moved)
    assert get_report_counts(lib.index(photos if is_linked else moved)) == {"moved": 2}
    other_root = write_solid_picture(tmp_path / "other/trip/cyan.png").parents[1]
    assert get_report_counts(lib.index(other_root)) == {"added": 1}


def test_exclude_patterns_follow_a_root_moved_below_another_root(lib, photos, tmp_path):
    lib.index(photos, exclude=["trip", "lime.*"])
    (tmp_path / "media").mkdir()
    photos.rename(tmp_path / "media/usb1")
    for _ in range(2):
        lib.index(tmp_path / "media")
        assert list_indexed_stems(lib) == {"red"}
