"""Conditions and sorting in a library that is large enough to store its fields by column."""

import os
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest
from bulk_indexing import use_fast_indexing

from semblant.session.stored_columns import list_stored_columns
from semblant.storage.column_blocks import SLOTS_PER_COLUMN_BLOCK
from tests.support import open_fake_library, write_solid_picture

PICTURE_COUNT = SLOTS_PER_COLUMN_BLOCK + 6
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" exif:DateTimeOriginal="2025-06-30T17:05:00"/>
</rdf:RDF></x:xmpmeta>"""


def get_name(index):
    """Return a file name with a date. Each index has the day after the previous one."""
    return f"IMG_{date(2010, 1, 1) + timedelta(index):%Y%m%d}_120000.png"


def search_names(library, where=None, **options):
    return [hit.path.name for hit in library.search(where=where, **options)]


def count_stored_blocks(library):
    with closing(sqlite3.connect(library.path / "catalogue.sqlite")) as db:
        return db.execute("SELECT count(*) FROM column_blocks").fetchone()[0]


@pytest.fixture(scope="module")
def indexed_directory(tmp_path_factory):
    """Return a directory with "library" and "photos". The first ten pictures are in "early"."""
    directory = tmp_path_factory.mktemp("columns")
    for index in range(PICTURE_COUNT):
        path = directory / "photos" / ("early" if index < 10 else "late") / get_name(index)
        write_solid_picture(path, (index % 256, index // 256, 0))
    with pytest.MonkeyPatch.context() as patch, open_fake_library(directory / "library") as library:
        use_fast_indexing(patch)
        library.index(directory / "photos", objects=False, text=False)
    return directory


@pytest.fixture
def photos(indexed_directory):
    return indexed_directory / "photos"


@pytest.fixture
def library(indexed_directory, tmp_path):
    shutil.copytree(indexed_directory / "library", tmp_path / "library")
    with open_fake_library(tmp_path / "library") as library:
        yield library


@pytest.mark.parametrize(
    ("where", "indexes"),
    [
        ("taken < 2010-01-04", [0, 1, 2]),
        ("taken = 2010 and month = 2 and name contains 01_1", [31]),
        ("taken > 2012-10-19", range(1023, PICTURE_COUNT)),
        ("name = img_20100105_120000", [4]),
        ("name contains 2012102", range(1023, PICTURE_COUNT)),
        ('name contains "png/img"', []),
        ("folder = early and width = 16", range(10)),
    ],
)
def test_conditions_span_stored_and_computed_blocks(library, where, indexes):
    assert count_stored_blocks(library)
    assert sorted(search_names(library, where)) == [get_name(index) for index in indexes]


def test_sorting_by_date_spans_blocks(library):
    expected_names = [get_name(PICTURE_COUNT - 1 - age) for age in range(10)]
    assert search_names(library, sort="date", limit=10) == expected_names


def test_added_and_removed_sidecar_changes_the_columns(library, photos):
    sidecar_path = photos / "early" / f"{get_name(3)}.xmp"
    sidecar_path.write_text(SIDECAR)
    try:
        library.index(objects=False, text=False)
    finally:
        sidecar_path.unlink()
    assert search_names(library, "rating = 4 and taken = 2025") == [get_name(3)]
    assert search_names(library, sort="date", limit=1) == [get_name(3)]

    library.index(objects=False, text=False)
    assert search_names(library, "rating = 4 or taken = 2025") == []


def test_added_copy_is_found_by_its_folded_name(library, photos, tmp_path):
    (tmp_path / "more").mkdir()
    shutil.copy(photos / "early" / get_name(2), tmp_path / "more" / "Kraków.png")
    block_count = count_stored_blocks(library)

    library.index(tmp_path / "more", objects=False, text=False)

    assert search_names(library, "name = krakow") == ["Kraków.png"]
    assert count_stored_blocks(library) == block_count
    assert [folder.files for folder in library.status().folders] == [PICTURE_COUNT, 1]


def test_forget_erases_the_stored_names(library, photos):
    library.forget(photos / "early")

    assert search_names(library, "taken < 2010-01-12") == [get_name(10)]
    assert library.status().files == PICTURE_COUNT - 10
    database_bytes = (library.path / "catalogue.sqlite").read_bytes()
    assert os.fsencode(get_name(3).lower()) not in database_bytes.lower()


def test_check_repairs_a_corrupt_block(library):
    assert library.check().ok
    with closing(sqlite3.connect(library.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE column_blocks SET data = x'01' WHERE name LIKE 'taken %'")

    assert not library.check().ok
    assert library.check(repair=True).ok
    assert search_names(library, "taken = 2010-01-01") == [get_name(0)]


def test_stored_columns_read_only_the_tables_that_have_triggers(library):
    table_names = set()

    def record_table(action, table_name, *_):
        if action == sqlite3.SQLITE_READ:
            table_names.add(table_name)
        return sqlite3.SQLITE_OK

    with closing(sqlite3.connect(library.path / "catalogue.sqlite")) as db:
        db.set_authorizer(record_table)
        for column in list_stored_columns():
            db.execute(column.query, (1, 0, 1))
    assert table_names == {"encodings", "files", "pictures", "sidecars"}
