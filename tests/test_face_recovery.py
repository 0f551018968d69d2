"""The face pass after a failed download, a corrupt face database or a restored catalogue."""

import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from fake_faces import find_person, get_person_stems, write_face_picture

from semblant import ModelError
from semblant.faces.analyzer import FaceAnalyzer

pytestmark = pytest.mark.usefixtures("fake_faces")

ANNA = 1
TOM = 2
INDEX_OPTIONS = {"objects": False, "text": False}


@pytest.fixture
def album(tmp_path, lib, fake_faces):
    directory = tmp_path / "album"
    write_face_picture(directory / "anna.png", (ANNA, 10, 10))
    lib.index(directory, faces=True, **INDEX_OPTIONS)
    return directory


def overwrite_file(path):
    path.write_bytes(b"corrupt" * 1000)


def overwrite_table_pages(path):
    """Corrupt the tables of faces, and keep the header, the schema and the setting readable."""
    query = "SELECT rootpage FROM sqlite_master WHERE tbl_name = 'faces' AND rootpage"
    with closing(sqlite3.connect(path)) as db:
        page_numbers = db.execute(query).fetchall()
        (page_size,) = db.execute("PRAGMA page_size").fetchone()
    with path.open("r+b") as file:
        for (page_number,) in page_numbers:
            file.seek((page_number - 1) * page_size)
            file.write(b"\xff" * page_size)


@pytest.mark.parametrize("corrupt_file", [overwrite_file, overwrite_table_pages])
@pytest.mark.parametrize("faces", [None, True])
def test_index_reports_a_corrupt_face_database_and_finishes(lib, album, corrupt_file, faces):
    database_path = lib.path / "faces.sqlite"
    corrupt_file(database_path)
    corrupt_content = database_path.read_bytes()
    write_face_picture(album / "tom.png", (TOM, 10, 10))

    report = lib.index(faces=faces, **INDEX_OPTIONS)

    assert report.added == 1
    (note,) = report.notes
    assert "faces.sqlite is corrupt" in note
    assert database_path.read_bytes() == corrupt_content


def test_a_corrupt_face_database_does_not_prevent_other_repairs(lib, album):
    overwrite_file(lib.path / "faces.sqlite")
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE pictures SET files = 0")

    (problem,) = lib.check(repair=True).problems

    assert "faces.sqlite is corrupt" in problem


def test_decisions_survive_restoring_an_older_catalogue(lib, album, tmp_path):
    backup_path = shutil.copytree(
        lib.path, tmp_path / "backup", ignore=shutil.ignore_patterns("faces.sqlite*")
    )
    for stem in ("tom1", "tom2"):
        write_face_picture(album / f"{stem}.png", (TOM, 10, 10))
    lib.index(**INDEX_OPTIONS)
    tom = lib.name_person(find_person(lib, "tom1").id, "Tom")
    lib.remove_face(lib.picture(tom.picture_ids[1]).faces[0].id)
    lib.close()
    shutil.copytree(backup_path, lib.path, dirs_exist_ok=True)
    (problem,) = lib.check(repair=True).problems
    assert "older than faces.sqlite" in problem

    for stem in ("empty1", "empty2"):  # these would get the ids that Tom's pictures had
        write_face_picture(tmp_path / "other" / f"{stem}.png")
    lib.index(tmp_path / "other", **INDEX_OPTIONS)
    lib.index(**INDEX_OPTIONS)

    assert lib.check(repair=True).ok
    assert lib.get_person(tom.id).name == "Tom"
    assert get_person_stems(lib.get_person(tom.id)) == {"tom1"}


def test_a_download_that_timed_out_is_not_repeated_by_each_rescan(lib, album, monkeypatch):
    clock = SimpleNamespace(seconds=0, monotonic=lambda: clock.seconds)
    attempt_times = []

    def time_out(self, progress):
        attempt_times.append(clock.seconds)
        clock.seconds += 60
        raise ModelError("The download timed out.")

    monkeypatch.setattr("semblant.faces.run.time", clock)
    monkeypatch.setattr(FaceAnalyzer, "prepare", time_out)
    write_face_picture(album / "tom.png", (TOM, 10, 10))

    first_report = lib.index(**INDEX_OPTIONS)
    assert lib.index(**INDEX_OPTIONS).notes == first_report.notes
    assert attempt_times == [0]

    lib.index(faces=True, **INDEX_OPTIONS)
    clock.seconds = 3600
    lib.index(**INDEX_OPTIONS)
    assert attempt_times == [0, 60, 3600]
