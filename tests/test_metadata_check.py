"""`check` on the tables of people and locations, and on the text of format 6."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from support import get_hit_names
from tagged_pictures import OSLO, write_picture, write_takeout_sidecar
from test_migrations import ARCHIVE, open_and_close_writer

from semblant import Library


@pytest.mark.parametrize(
    ("table", "problem_text"), [("people", "people"), ("location_names", "locations")]
)
def test_lost_names_are_reported_and_restored(lib, tmp_path, table, problem_text):
    path = write_picture(tmp_path / "photos/a.jpg")
    write_takeout_sidecar(path.with_name("a.jpg.json"), geoData=OSLO, people=[{"name": "Bjørn"}])
    lib.index(path.parent, objects=False)
    assert lib.check().problems == ()
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute(f"DELETE FROM {table}")

    (problem,) = lib.check().problems

    assert problem_text in problem
    assert lib.check(repair=True).ok
    assert get_hit_names(lib.search(where="people = Bjørn and location = Norge")) == ["a.jpg"]


def test_non_ascii_text_of_format_6_is_not_corrupt(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as db, db:
        text = "Søren, Łódź, 海边的猫, Straße"
        assert db.execute("UPDATE field_values SET value = ? WHERE value = 'NASA'", [text]).rowcount
        db.execute("UPDATE texts SET body = replace(body, 'NASA', ?)", [text])
    library = Library(tmp_path)

    assert library.check().problems == ()
    open_and_close_writer(library)
    assert library.check().problems == ()
