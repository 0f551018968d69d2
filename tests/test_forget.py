"""`forget` erases exactly what it was given, or reports what remains."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from mounts import mount_tmpfs
from support import (
    get_hit_names,
    open_fake_library,
    write_object_picture,
    write_scene_dataset,
    write_solid_picture,
)
from test_metadata import write_metadata_sidecar

from semblant import InputError, LibraryError
from semblant.cli import main
from semblant.common.array_file import map_arrays
from semblant.datatypes.custom_concept import CustomConcept
from semblant.storage.custom_concepts import store_custom_concept
from semblant.storage.database import open_writer
from semblant.storage.rdf_snapshots import pin_rdf_snapshot

CAPTION_TAG = 0x010E


def find_files_containing(lib, text):
    paths = (path for path in lib.path.rglob("*") if path.is_file())
    return [path.name for path in paths if text.encode() in path.read_bytes()]


@pytest.fixture
def home_directory(lib, tmp_path):
    """A picture with a catalogue row was deleted from each of work/ and private/."""
    home = tmp_path / "home"
    for name in ("work", "private"):
        write_object_picture(home / name / "kept.png", exif={CAPTION_TAG: f"{name}kept"})
        write_object_picture(home / name / "away.png", exif={CAPTION_TAG: f"{name}away"})
    table = tmp_path / "table.csv"
    table.write_text("file,artist\nwork/away.png,Vermeer\nprivate/away.png,Leyster")
    lib.index(home, metadata=table, objects=False)
    for name in ("work", "private"):
        (home / name / "away.png").rename(tmp_path / f"{name}.png")
    lib.index(objects=False)
    return home


def restore_deleted_pictures(lib, home):
    for name in ("work", "private"):
        shutil.copy(home.parent / f"{name}.png", home / "work")
    lib.index(objects=False)


def test_a_path_that_never_existed_is_refused(lib, home_directory):
    with pytest.raises(InputError, match="not in the library"):
        lib.forget(home_directory / "typo")
    with pytest.raises(InputError, match="requires a path"):
        lib.forget()
    restore_deleted_pictures(lib, home_directory)
    assert len(lib.search(where="artist = Vermeer or artist = Leyster")) == 2


def test_only_pictures_from_below_the_path_are_erased(lib, home_directory):
    assert lib.forget(home_directory / "private") == 1
    for text in ("privatekept", "privateaway", "Leyster", "home/private"):
        assert find_files_containing(lib, text) == []
    restore_deleted_pictures(lib, home_directory)
    assert get_hit_names(lib.search(where="artist = Vermeer or artist = Leyster")) == ["work.png"]


def test_a_deleted_file_can_be_forgotten_by_its_path(lib, home_directory):
    assert lib.forget(home_directory / "private/away.png") == 1
    assert find_files_containing(lib, "privateaway") == []
    assert find_files_containing(lib, "workaway") != []


def test_a_file_deleted_since_the_last_scan_can_be_forgotten(lib, home_directory):
    (home_directory / "private/kept.png").unlink()
    assert lib.forget(home_directory / "private/kept.png") == 1
    assert find_files_containing(lib, "privatekept") == []
    assert lib.status().files == 1
    assert lib.check().ok


def test_an_existing_picture_is_refused_even_if_it_has_earlier_versions(lib, home_directory):
    path = write_object_picture(home_directory / "private/kept.png", background_colour="#858585")
    lib.index(objects=False)
    with pytest.raises(InputError, match="`exclude=`"):
        lib.forget(path)
    assert lib.status().files == 2


@pytest.mark.parametrize("saved_name", ["kept.png", "kept.tmp"])
def test_earlier_versions_of_a_moved_file_are_erased_with_it(lib, home_directory, saved_name):
    saved_path = write_object_picture(
        home_directory / "work" / saved_name, background_colour="#858585"
    )
    lib.index(objects=False)
    saved_path.replace(home_directory / "work/kept.png")
    lib.index(objects=False)
    (home_directory / "work/kept.png").rename(home_directory / "private/moved.png")
    assert lib.index(objects=False).moved == 1
    lib.forget(home_directory / "private")
    assert find_files_containing(lib, "workkept") == []
    assert find_files_containing(lib, "workaway") != []


def test_the_deleted_option_erases_every_picture_without_a_file(lib, home_directory):
    result = CliRunner().invoke(main, ["forget", "--deleted", "--library", str(lib.path)])
    assert result.stdout == "Forgot 2 deleted pictures.\n"
    for text in ("workaway", "privateaway", "Vermeer", "away.png"):
        assert find_files_containing(lib, text) == []
    assert lib.status().pictures == 2
    assert lib.forget(deleted=True) == 0
    assert lib.check().ok


def test_the_deleted_option_spares_an_offline_drive(lib, home_directory):
    home_directory.rename(home_directory.with_name("unplugged"))
    lib.index(objects=False)
    assert lib.forget(deleted=True) == 2
    assert lib.status().pictures == 2


def test_imports_from_inside_the_directory_are_erased(lib, home_directory, caplog):
    table = home_directory / "private/valuations.csv"
    table.write_text("file,insurer\nwork/kept.png,Lloyds")
    lib.index(metadata=table, objects=False)
    lib.forget(home_directory / "private")
    assert [path.name for path in lib.status().imports] == ["table.csv"]
    for text in ("valuations", "insurer", "Lloyds"):
        assert find_files_containing(lib, text) == []
    assert "Pictures outside the directory that it annotated: 1" in caplog.text


def test_a_remaining_copy_loses_the_text_of_a_forgotten_sidecar(lib, home_directory):
    shutil.copy(home_directory / "work/kept.png", home_directory / "private/copy.png")
    write_metadata_sidecar(home_directory / "private/copy.xmp", caption="confidential")
    lib.index(objects=False)
    assert find_files_containing(lib, "confidential") != []
    lib.forget(home_directory / "private")
    assert find_files_containing(lib, "confidential") == []


def test_an_open_reader_makes_it_fail_until_it_is_repeated(lib, home_directory, monkeypatch):
    monkeypatch.setattr("semblant.storage.erasure._READER_TIMEOUT_MILLISECONDS", 0)
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM pictures").fetchall()
        with pytest.raises(LibraryError, match="text in the catalogue, which another connection"):
            lib.forget(home_directory / "private")
    assert "forget was not completed" in lib.check().problems[0]
    lib.forget(home_directory / "private")
    assert find_files_containing(lib, "privatekept") == []
    assert lib.check().ok
    with pytest.raises(InputError, match="not in the library"):
        lib.forget(home_directory / "private")


def test_a_snapshot_in_use_makes_it_fail_until_it_is_repaired(lib, home_directory):
    writer = SimpleNamespace(revision=0, variant="test", build_store=lambda directory: None)
    with ExitStack() as query:
        pin_rdf_snapshot(lib.path, writer, query)
        with pytest.raises(LibraryError, match="RDF snapshot"):
            lib.forget(home_directory / "private")
    assert lib.check(repair=True).ok
    assert list(lib.path.glob("rdf/*")) == []


def test_a_full_disk_makes_it_fail_until_it_is_repeated(lib, home_directory, tmp_path):
    with mount_tmpfs(tmp_path / "disk") as disk:
        lib = open_fake_library(shutil.copytree(lib.path, disk / "library"))
        free_byte_count = (lib.path / "catalogue.sqlite").stat().st_size * 9 // 10
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - free_byte_count))
        with pytest.raises(LibraryError, match="text in the catalogue, whose rewrite needs"):
            lib.forget(home_directory / "private")
        (disk / "filler").unlink()
        lib.forget(home_directory / "private")
        assert find_files_containing(lib, "privatekept") == []


def test_a_concept_that_keeps_an_erased_example_is_named(lib, photos, caplog):
    lib.index(photos, objects=False)
    vectors = dict(zip(*lib.vectors(), strict=True))
    with open_writer(lib.path) as db:
        for label, path in (("Rex", "trip/blue.png"), ("Tom", "red.png")):
            examples = vectors[photos / path][None]
            store_custom_concept(
                db, 1, CustomConcept(f"taught.{label.lower()}", label, None, False, None, examples)
            )
        db.commit()
    lib.forget(photos / "trip")
    (message,) = caplog.messages
    assert "semblant unteach Rex" in message


def test_the_vector_index_loses_the_codes_of_erased_pictures(lib, tmp_path, monkeypatch):
    monkeypatch.setattr("semblant.analysis.index_writer._MIN_INDEXED_PICTURES", 64)
    monkeypatch.setattr("semblant.analysis.index_writer._MAX_UNINDEXED_PICTURES", 0)
    for number in range(100):
        write_solid_picture(tmp_path / f"photos/blue/{number}.png", (0, number, 255))
        write_solid_picture(tmp_path / f"photos/red/{number}.png", (255, number, 0))
    lib.index(tmp_path / "photos", objects=False)

    def sum_index_arrays(name):
        parts = map(map_arrays, lib.path.glob("index/*"))
        return np.sum([part[name] for part in parts if name in part], axis=0)

    code_count = sum_index_arrays("sizes").sum()
    lib.forget(tmp_path / "photos/red")
    sizes = sum_index_arrays("sizes")
    assert sizes.sum() == code_count // 2
    assert not sum_index_arrays("centres")[sizes == 0].any()
    assert lib.check().ok
    lib.forget(tmp_path / "photos")
    assert list(lib.path.glob("index/*")) == []


def test_a_method_file_with_erased_descriptors_is_deleted(lib, tmp_path):
    directory = write_scene_dataset(tmp_path / "photos", 3)
    lib.index(directory, method="kernel", objects=False)
    lib.forget(directory / "red")
    assert list(lib.path.glob("index/*")) == []
    assert lib.check().ok
    assert len(lib.search(like=directory / "blue/blue0.png", method="kernel", cutoff=False)) == 5
    lib.index(method="kernel", objects=False)
    assert len(list(lib.path.glob("index/*"))) == 1
