"""The RDF store follows the change log, and stays right when it cannot."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from rdf_stores import assert_store_is_current, get_store_directory, record_store_writes
from support import open_fake_library, write_object_picture

from semblant import Library
from semblant.rdf import library_graph
from semblant.storage import change_log

CAPTION_TAG = 0x010E
FORMAT_6_ARCHIVE = Path(__file__).with_name("libraries") / "format-6.zip"

# Sends itself SIGKILL after an update has removed the old triples.
KILLED_UPDATE_SCRIPT = """
import os, signal, sys
from support import open_fake_library
from semblant.rdf.triple_store import TripleStoreEditor

TripleStoreEditor.add_triples = lambda *args: os.kill(os.getpid(), signal.SIGKILL)
open_fake_library(sys.argv[1]).sparql("ASK {}")
"""


@pytest.fixture
def add_picture(lib, tmp_path):
    """Build a store of the picture "first". Return a function that indexes another picture."""

    def index_picture(stem):
        path = tmp_path / "photos" / stem / f"{stem}.png"
        write_object_picture(path, ("dog", 5, 5), exif={CAPTION_TAG: f"{stem}caption"})
        lib.index(tmp_path / "photos", text=False)
        return path

    index_picture("first")
    lib.sparql("ASK {}")
    return index_picture


@pytest.fixture
def pop_store_writes(add_picture, caplog):
    return record_store_writes(caplog)


def query_stems(library):
    rows = library.sparql("SELECT ?path { ?image a c:dog-n-01 ; sem:path ?path }")
    return {Path(row["path"]).stem for row in rows}


def test_an_update_shares_the_files_of_the_previous_store(lib, add_picture, pop_store_writes):
    inodes = {path.name: path.stat().st_ino for path in get_store_directory(lib).glob("*.sst")}
    add_picture("second")
    assert query_stems(lib) == {"first", "second"}
    assert pop_store_writes() == ["Updating"]
    directory = get_store_directory(lib)
    assert inodes == {name: (directory / name).stat().st_ino for name in inodes}


def test_an_update_works_without_hard_links(lib, add_picture, pop_store_writes, monkeypatch):
    def refuse_link(source, target):
        raise PermissionError

    add_picture("second")
    monkeypatch.setattr(os, "link", refuse_link)
    assert query_stems(lib) == {"first", "second"}
    assert pop_store_writes() == ["Updating"]


def test_a_running_query_keeps_its_state(lib, add_picture, monkeypatch):
    execute_sparql_query = library_graph.execute_sparql_query

    def execute_after_an_update(*args):
        monkeypatch.undo()
        add_picture("second")
        assert query_stems(lib) == {"first", "second"}
        return execute_sparql_query(*args)

    monkeypatch.setattr(library_graph, "execute_sparql_query", execute_after_an_update)
    assert query_stems(lib) == {"first"}
    assert query_stems(lib) == {"first", "second"}
    assert len(list(lib.path.glob("rdf/*"))) == 1


def test_a_restored_backup_does_not_continue_the_store(lib, add_picture, tmp_path):
    backup = shutil.copytree(lib.path, tmp_path / "backup", ignore=shutil.ignore_patterns("rdf"))
    lost_path = add_picture("lost")
    assert query_stems(lib) == {"first", "lost"}
    shutil.rmtree(lost_path.parent)
    shutil.copytree(backup, lib.path, dirs_exist_ok=True)
    add_picture("second")
    add_picture("third")
    assert query_stems(lib) == {"first", "second", "third"}


@pytest.mark.skipif(os.name != "posix", reason="requires SIGKILL")
def test_a_killed_update_leaves_the_previous_store(lib, add_picture, pop_store_writes):
    shutil.rmtree(add_picture("second").parents[1] / "first")
    lib.index(text=False)
    search_path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    command = [sys.executable, "-c", KILLED_UPDATE_SCRIPT, lib.path]
    return_code = subprocess.call(command, env=os.environ | {"PYTHONPATH": search_path})
    assert return_code == -signal.SIGKILL
    assert_store_is_current(lib)
    assert pop_store_writes() == ["Updating"]


def test_a_corrupt_store_is_not_updated(lib, add_picture):
    for path in get_store_directory(lib).glob("*.sst"):
        status = path.stat()
        path.write_bytes(bytes(status.st_size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    add_picture("second")
    assert query_stems(lib) == {"first", "second"}


def test_a_read_only_library_is_queried_without_writing(lib, add_picture, monkeypatch):
    add_picture("second")
    paths = set(lib.path.rglob("*"))
    # Permission bits do not bind the superuser.
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
    assert query_stems(open_fake_library(lib.path)) == {"first", "second"}
    assert set(lib.path.rglob("*")) == paths


def test_forgotten_text_is_in_no_store(lib, add_picture, pop_store_writes):
    private_path = add_picture("private")
    assert query_stems(lib) == {"first", "private"}
    private_path.unlink()
    lib.index(text=False)
    assert query_stems(lib) == {"first"}
    assert pop_store_writes() == ["Updating", "Updating"]
    stale_store = get_store_directory(lib)
    surviving_store = shutil.copytree(stale_store, lib.path.parent / "surviving")

    lib.forget(deleted=True)
    assert list(lib.path.glob("rdf/*")) == []
    surviving_store.rename(stale_store)  # as if a query had pinned it
    assert query_stems(lib) == {"first"}
    assert pop_store_writes() == ["Building"]
    assert not stale_store.exists()


def test_a_store_behind_the_trimmed_log_is_rebuilt(lib, add_picture, pop_store_writes, monkeypatch):
    monkeypatch.setattr(change_log, "MAX_ENTRY_COUNT", 2)
    monkeypatch.setattr(change_log, "_TRIM_INTERVAL", 2)
    add_picture("second")
    add_picture("third")
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM change_log").fetchone()[0] <= 3
    assert query_stems(lib) == {"first", "second", "third"}
    assert pop_store_writes() == ["Building"]


def test_reading_an_unlogged_table_is_an_error(lib, add_picture, monkeypatch):
    monkeypatch.delitem(change_log.LOGGED_TABLES, "sidecars")
    add_picture("second")
    for _ in range(2):
        with pytest.raises(RuntimeError, match="LOGGED_TABLES lacks: sidecars"):
            lib.sparql("ASK {}")


def test_a_format_6_library_is_queried_without_migrating(tmp_path, caplog):
    pop_store_writes = record_store_writes(caplog)
    shutil.unpack_archive(FORMAT_6_ARCHIVE, tmp_path)
    library = Library(tmp_path)
    assert_store_is_current(library)
    assert library.sparql('ASK { ?image field:artist "NASA" }')
    assert pop_store_writes() == ["Building"]
    assert library.status().format == 6
