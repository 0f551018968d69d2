"""Upgrading a format 6 library, and refusing an SQLite that lacks what the database needs."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from mounts import mount_tmpfs
from support import get_hit_names

from semblant import Library, LibraryError
from semblant.storage.database import open_writer
from semblant.storage.migrations import FORMAT_VERSION

ARCHIVE = Path(__file__).with_name("libraries") / "format-6.zip"

# Sends itself SIGKILL when the migration is about to execute the statement with the given prefix.
KILLED_WRITER_SCRIPT = """
import os, signal, sqlite3, sys
from semblant import Library

def kill_at_statement(statement):
    if statement.strip().startswith(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

def connect_with_trace(*args, connect=sqlite3.connect, **kwargs):
    db = connect(*args, **kwargs)
    db.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the log
    db.set_trace_callback(kill_at_statement)
    return db

sqlite3.connect = connect_with_trace
Library(sys.argv[1]).forget(deleted=True)
"""


def unpack_library(directory):
    shutil.unpack_archive(ARCHIVE, directory)
    return Library(directory)


def open_and_close_writer(library):
    with open_writer(library.path):
        pass


def describe_schema(library):
    """Return the SQL tokens of each table, index and trigger, by its name, without comments."""
    with closing(sqlite3.connect(library.path / "catalogue.sqlite")) as db:
        rows = db.execute("SELECT name, coalesce(sql, '') FROM sqlite_master")
        return {name: re.findall(r"\w+|\S", re.sub("--.*", "", sql)) for name, sql in rows}


def assert_intact(library, expected_format):
    assert library.status().format == expected_format
    assert get_hit_names(library.search(where="artist = NASA")) == ["astronaut.jpg"]
    assert library.check().problems == ()


def test_reading_does_not_migrate(tmp_path):
    library = unpack_library(tmp_path)
    content = (tmp_path / "catalogue.sqlite").read_bytes()
    assert_intact(library, 6)
    assert (tmp_path / "catalogue.sqlite").read_bytes() == content


def test_a_writer_migrates_to_the_schema_of_a_new_library(lib, tmp_path):
    library = unpack_library(tmp_path / "old")
    vectors = (library.path / "vectors/1.regions").read_bytes()
    library.index()
    assert_intact(library, FORMAT_VERSION)
    assert (library.path / "vectors/1.regions").read_bytes() == vectors
    open_and_close_writer(lib)
    assert describe_schema(library) == describe_schema(lib)


@pytest.mark.skipif(os.name != "posix", reason="requires SIGKILL")
@pytest.mark.parametrize("statement", ["CREATE INDEX", "COMMIT"])
def test_a_killed_migration_changes_nothing(tmp_path, statement):
    library = unpack_library(tmp_path)
    schema = describe_schema(library)
    assert subprocess.call([sys.executable, "-c", KILLED_WRITER_SCRIPT, tmp_path, statement]) == -9
    assert_intact(library, 6)
    assert describe_schema(library) == schema
    open_and_close_writer(library)
    assert_intact(library, FORMAT_VERSION)


def test_a_migration_on_a_full_disk_changes_nothing(tmp_path):
    with mount_tmpfs(tmp_path / "disk") as disk:
        library = unpack_library(disk / "library")
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 16384))
        with pytest.raises(LibraryError, match="disk is full"):
            open_and_close_writer(library)
        assert_intact(library, 6)
        (disk / "filler").unlink()
        open_and_close_writer(library)
        assert_intact(library, FORMAT_VERSION)


def test_pictures_deleted_under_format_6_are_erased_only_on_request(tmp_path, caplog):
    library = unpack_library(tmp_path)
    with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as db, db:
        db.execute("DELETE FROM files WHERE name = ?", (b"astronaut.jpg",))
    assert library.forget(library.status().folders[0].path) == 5
    assert "did not record their directory: 1" in caplog.text
    assert library.forget(deleted=True) == 1


def test_an_unsupported_sqlite_version_is_named(lib, photos, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 33, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.33.0")
    for command in (lambda: lib.index(photos), lib.status):
        with pytest.raises(LibraryError, match=r"SQLite 3\.33\.0 is too old.*3\.34 or later"):
            command()
    assert not lib.path.exists()
