"""Files that are only in the cloud are counted, and never opened."""

import os
import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from support import get_hit_names, get_report_counts, write_solid_picture

from semblant.cli import main

PLACEHOLDER_FIELDS = {
    "macos": {"st_flags": 0x40000000},
    "onedrive": {"st_file_attributes": 0x400020},
    "offline": {"st_file_attributes": 0x1020},
}


@pytest.fixture(params=PLACEHOLDER_FIELDS)
def evicted_names(request, monkeypatch):
    """Files with these names get the attributes of a placeholder, which Linux cannot set."""
    evicted_names = set()
    real_scandir, real_stat = os.scandir, os.stat

    def get_status(path, **options):
        status = real_stat(path, **options)
        if isinstance(path, int) or os.path.basename(os.fsdecode(path)) not in evicted_names:
            return status
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return SimpleNamespace(**fields | PLACEHOLDER_FIELDS[request.param])

    def wrap_entry(entry):
        if os.fsdecode(entry.name) not in evicted_names:
            return entry
        return SimpleNamespace(name=entry.name, path=entry.path, stat=lambda: get_status(entry))

    @contextmanager
    def scan_wrapped(path):
        with real_scandir(path) as entries:
            yield map(wrap_entry, entries)

    def scan_directory(path="."):
        return scan_wrapped(path) if isinstance(path, bytes) else real_scandir(path)

    monkeypatch.setattr(os, "scandir", scan_directory)
    monkeypatch.setattr(os, "stat", get_status)
    return evicted_names


def test_a_placeholder_is_indexed_once_it_is_downloaded(lib, photos, encoder, evicted_names):
    evicted_names.add("red.png")
    report = lib.index(photos, objects=False)
    assert get_report_counts(report) == {"added": 2}
    assert report.cloud_only == 1
    assert len(encoder.encoded_images) == 2
    evicted_names.clear()
    assert get_report_counts(lib.index(objects=False)) == {"added": 1, "unchanged": 2}


def test_an_evicted_picture_stays_and_is_not_opened(lib, photos, detector, evicted_names):
    lib.index(photos, objects=False)
    evicted_names.add("blue.png")
    for _ in range(2):
        report = lib.index()
        assert get_report_counts(report) == {"unchanged": 2}
        assert report.cloud_only == 1
    assert detector.call_count == 2
    assert get_hit_names(lib.search("blue", limit=1)) == ["blue.png"]


def test_an_evicted_older_picture_is_upgraded_once_it_is_downloaded(lib, photos, evicted_names):
    lib.index(photos, objects=False)
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE pictures SET format = NULL, sharpness = NULL, monochrome = NULL")
        db.execute("INSERT INTO outdated_pictures SELECT id FROM pictures")
    for names, expected_counts in (({"blue.png"}, (2, 1)), (set(), (3, 0))):
        evicted_names.clear()
        evicted_names.update(names)
        lib.index(objects=False)
        for condition in ("format = png", "sharpness >= 0"):
            hits = lib.search(where=condition)
            assert (hits.total, hits.pending) == expected_counts


def test_a_stub_keeps_the_picture_until_it_is_deleted(lib, photos):
    lib.index(photos, objects=False)
    stub = (photos / "red.png").rename(photos / ".red.png.icloud")
    write_solid_picture(photos / "copy.png", "red")
    assert get_report_counts(lib.index(objects=False)) == {"added": 1, "unchanged": 2}
    assert lib.search("red")[0].copies != ()
    stub.unlink()
    assert get_report_counts(lib.index(objects=False)) == {"missing": 1, "unchanged": 3}


def test_the_summary_counts_stubs_that_are_not_excluded(tmp_path):
    directory = tmp_path / "iCloud Drive"
    directory.mkdir()
    for name in ("a.heic", "b.jpg", "draft.jpg", ".hidden"):
        (directory / f".{name}.icloud").write_bytes(b"bplist00")
    result = CliRunner().invoke(main, ["index", str(directory), "--exclude", "draft*"])
    assert "Only in the cloud, and not downloaded: 2 files." in result.stdout
