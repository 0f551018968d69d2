"""The user's data and teaching can be written while `index` runs in another process."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from PIL import Image
from support import get_hit_stems
from user_data import read_csv_rows

from semblant import Library, LibraryBusyError
from semblant.storage.database import open_writer

# It pauses with the writer lock, until its standard input is closed.
INDEX_SCRIPT = """
import sys
from semblant import Library

def pause_indexing(progress):
    if progress.unit in ("files", "pictures"):
        print("paused", flush=True)
        sys.stdin.read()

Library(sys.argv[1], progress=pause_indexing).index(sys.argv[2], objects=False, text=False)
"""


@contextmanager
def run_paused_index(library, directory):
    command = [sys.executable, "-c", INDEX_SCRIPT, library.path, directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"paused"
        try:
            yield
        finally:
            process.communicate()
    assert process.returncode == 0


def test_writes_take_effect_at_once_and_outlast_the_run(real, samples, tmp_path):
    library = Library(shutil.copytree(real.path, tmp_path / "library"))
    library.teach("Old", samples / "rocket.jpg")
    library.teach("Older", samples / "astronaut.png", is_a="Old")
    (tmp_path / "new").mkdir()
    Image.open(samples / "coins.png").save(tmp_path / "new/copy.jpg", quality=95)

    with run_paused_index(library, tmp_path / "new"):
        with pytest.raises(LibraryBusyError):
            library.index()
        library.create_album("Rome", samples / "coins.png")
        library.reject_tag(samples / "chelsea.png", "cat")
        assert library.teach("Blip", samples / "coins.png").pictures >= 1
        library.teach("Blip", samples / "coffee.png", extend=True)
        library.unteach("Old")
        library.save_search("Blips", where="Blip and album = Rome and not cat")

        assert library.status().taught == ("Blip", "Older")
        assert get_hit_stems(library.run_saved_search("Blips")) == {"coins"}
        assert "coffee" in get_hit_stems(library.search("Blip"))
        pending_rows = read_csv_rows(library)
        assert pending_rows["coins.png"]["machine_taught"] == "Blip (1.00)"

    assert library.status().taught == ("Blip", "Older")
    assert get_hit_stems(library.search(where="Blip")) >= {"coins", "coffee", "copy"}
    stored_rows = read_csv_rows(library)
    assert {name: stored_rows[name] for name in pending_rows} == pending_rows
    assert library.check().ok


def test_forget_keeps_the_pending_predictions_of_other_pictures(real, samples, tmp_path):
    library = Library(shutil.copytree(real.path, tmp_path / "library"))
    (tmp_path / "new").mkdir()
    Image.open(samples / "coins.png").save(tmp_path / "new/copy.jpg", quality=95)
    library.index(tmp_path / "new", objects=False, text=False)
    with open_writer(library.path):
        library.teach("Blip", samples / "coins.png")

    library.forget(tmp_path / "new")

    assert get_hit_stems(library.search(where="Blip")) == {"coins"}


def test_concurrent_first_writers_all_succeed(lib, pets):
    names = list("abcdefgh")
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: lib.create_album(name, pets / "dog.png"), names))

    assert [album.name for album in lib.list_albums()] == names
