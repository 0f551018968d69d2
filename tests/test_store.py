import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import get_hit_names, get_report_counts, open_fake_library, write_solid_picture

from semblant import Library, LibraryBusyError, LibraryError

SLOW_WRITER_SCRIPT = """
import sys, time
from support import open_fake_library

def delay_indexing(step):
    if step.stage == "Indexing":
        time.sleep(1.1 if step.done == 10 else 0)  # exceeds the commit interval
        if step.done == 25:
            print("under way", flush=True)
            time.sleep(600)

open_fake_library(sys.argv[1], progress=delay_indexing).index(sys.argv[2])
"""


def test_a_killed_writer_keeps_its_commits_and_the_next_one_finishes(lib, tmp_path):
    directory = tmp_path / "photos"
    for number in range(40):
        write_solid_picture(directory / f"{number}.png", (6 * number, 0, 90))
    command = [sys.executable, "-c", SLOW_WRITER_SCRIPT, lib.path, directory]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as writer:
        try:
            assert writer.stdout.readline() == b"under way\n"
            with pytest.raises(LibraryBusyError, match=f"process {writer.pid}"):
                lib.index(directory)
            committed_count = len(lib.search("red", limit=None))
        finally:
            writer.kill()
    assert 10 <= committed_count <= 25
    for path in (lib.path / "vectors").iterdir():
        path.write_bytes(path.read_bytes() + b"half a record")

    assert get_report_counts(lib.index()) == {
        "added": 40 - committed_count,
        "unchanged": committed_count,
    }
    reference_library = open_fake_library(tmp_path / "undisturbed")
    reference_library.index(directory)
    assert lib.search("red", limit=None) == reference_library.search("red", limit=None)


def test_reading_does_not_create_a_library(lib):
    for operation in (lib.status, lambda: lib.search("red")):
        with pytest.raises(LibraryError, match="semblant index FOLDER"):
            operation()
    assert not lib.path.exists()


def test_a_newer_format_is_refused_untouched(lib, photos):
    lib.index(photos)
    database_path = lib.path / "catalogue.sqlite"
    with closing(sqlite3.connect(database_path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = database_path.read_bytes()
    for operation in (lib.status, lib.index, lambda: lib.search("red")):
        with pytest.raises(LibraryError, match=r"format 99.*Upgrade"):
            operation()
    assert database_path.read_bytes() == before


@pytest.mark.parametrize("name", ["catalogue.sqlite", "vectors/1.whole", "vectors/1.regions"])
def test_truncated_file_raises_library_error(lib, photos, name):
    lib.index(photos)
    os.truncate(lib.path / name, (lib.path / name).stat().st_size // 2)
    for operation in (lib.index, lambda: lib.search("red")):
        with pytest.raises(LibraryError, match="corrupt"):
            operation()


def test_a_library_can_be_moved(lib, photos, tmp_path):
    lib.index(photos)
    moved = open_fake_library(lib.path.rename(tmp_path / "moved"))
    assert get_hit_names(moved.search("lime", limit=1)) == ["lime.png"]


def test_the_default_library_comes_from_the_environment(photos):
    open_fake_library(None).index(photos)
    assert Library(os.environ["SEMBLANT_LIBRARY"]).status().pictures == 3
