"""Library corruption: `check` detects it and `--repair` repairs it. `forget` erases all data."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from click.testing import CliRunner
from support import (
    ColourEncoder,
    get_hit_names,
    open_fake_library,
    write_coco_file,
    write_object_picture,
    write_solid_picture,
)

from semblant import LibraryError
from semblant.cli import main

PRIVATE_EXIF = {0x9C9E: "secretword".encode("utf-16-le"), 0x010E: "a private caption"}
DOG_QUERY = "SELECT ?path { ?image a c:dog-n-01 ; sem:path ?path } ORDER BY ?path"


@pytest.fixture(scope="module")
def intact_state(tmp_path_factory):
    """An intact library, its picture directory and its query results."""
    directory = tmp_path_factory.mktemp("photos")
    write_object_picture(
        directory / "open/walk.png", ("dog", 10, 10), ("person", 90, 40), background_colour="red"
    )
    write_object_picture(directory / "open/cat.png", ("cat", 10, 10), background_colour="blue")
    write_object_picture(
        directory / "hush-hush/diary.png",
        ("dog", 10, 10),
        background_colour="lime",
        exif=PRIVATE_EXIF,
    )
    objects = {"open/cat.png": [("cat", 10, 10)], "hush-hush/diary.png": [("ferret", 10, 10)]}
    labels = write_coco_file(directory / "labels.json", objects, ["cat", "ferret"])
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(
        directory / "open", directory / "hush-hush", labels=labels, objects="all", method="kernel"
    )
    return SimpleNamespace(library=library, directory=directory, results=collect_results(library))


def collect_results(lib):
    conditions = "dog", "not dog", "person = 1", "dog left of person", "secretword", "given:cat"
    hit_lists = [lib.search(where=condition) for condition in conditions] + [lib.search("red")]
    hits_by_date = lib.search(sort="date")
    hit_lists.append(
        lib.search(like=min(hit.path for hit in hits_by_date), method="kernel", cutoff=False)
    )
    previews = [lib.preview(hit.id) for hit in hits_by_date]
    return (
        [[(hit.id, hit.path, round(hit.score, 3)) for hit in hits] for hits in hit_lists],
        previews,
        lib.sparql(DOG_QUERY),
    )


@pytest.fixture
def copied_library(intact_state, tmp_path):
    return open_fake_library(shutil.copytree(intact_state.library.path, tmp_path / "copy"))


def flip_bit(path):
    """Flip one bit of `path`, preserving its size and modification time."""
    status = path.stat()
    data = bytearray(path.read_bytes())
    data[len(data) * 2 // 3] ^= 64
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def assert_repairs(lib, expected, problem_text):
    report = lib.check()
    assert report.ok is False
    assert problem_text in " ".join(report.problems)
    assert lib.check(repair=True) == type(report)(True, (), report.problems)
    assert collect_results(lib) == expected


def test_intact_library_and_its_copy_pass(intact_state, copied_library):
    assert intact_state.library.check().ok
    assert copied_library.check(repair=True).repaired == ()
    assert collect_results(copied_library) == intact_state.results


@pytest.mark.parametrize(
    ("pattern", "corrupt_file", "problem_text"),
    [("index/*", corrupt_file, "index/") for corrupt_file in (flip_bit, truncate_file, os.unlink)]
    + [("rdf/*/MANIFEST*", corrupt_file, "RDF") for corrupt_file in (truncate_file, os.unlink)]
    + [("previews/*/*", corrupt_file, "thumbnails") for corrupt_file in (flip_bit, truncate_file)],
)
def test_corrupt_derived_file_changes_no_result_and_is_repaired(
    intact_state, copied_library, tmp_path, pattern, corrupt_file, problem_text
):
    collect_results(copied_library)  # opens the files and caches their checksums as valid
    for path in copied_library.path.glob(pattern):
        corrupt_file(path)
    unopened_library = open_fake_library(shutil.copytree(copied_library.path, tmp_path / "unused"))
    assert collect_results(copied_library) == intact_state.results
    assert_repairs(unopened_library, intact_state.results, problem_text)


@pytest.mark.parametrize("name", ["1.whole", "1.regions"])
@pytest.mark.parametrize("corrupt_file", [flip_bit, truncate_file, os.unlink])
def test_repair_recomputes_corrupt_vectors(intact_state, copied_library, name, corrupt_file):
    corrupt_file(copied_library.path / "vectors" / name)
    assert "vectors" in copied_library.check().problems[0]
    assert copied_library.check(repair=True).ok
    assert collect_results(copied_library)[0][:-1] == intact_state.results[0][:-1]


@pytest.mark.parametrize(
    ("statement", "problem_text"),
    [
        ("DELETE FROM postings WHERE rowid = 1", "concepts"),
        ("UPDATE postings SET extents = zeroblob(length(extents))", "concepts"),
        ("UPDATE findings SET found = x'00' WHERE slot = 1", "concepts"),
        ("DELETE FROM taggings", "concepts"),
        ("DELETE FROM keywords", "keywords"),
        ("DELETE FROM texts", "captions"),
        ("DELETE FROM label_postings", "labels"),
        ("UPDATE pictures SET files = 0", "count of files"),
    ],
)
def test_repair_rebuilds_derived_tables(intact_state, copied_library, statement, problem_text):
    with closing(sqlite3.connect(copied_library.path / "catalogue.sqlite")) as db, db:
        db.execute(statement)
    assert_repairs(copied_library, intact_state.results, problem_text)


def test_corrupt_database_is_reported_as_unrepairable(copied_library):
    with (copied_library.path / "catalogue.sqlite").open("r+b") as file:
        file.seek(5 * 4096)
        file.write(b"\xff" * 8192)
    result = CliRunner().invoke(
        main, ["check", "--repair", "--json", "--library", str(copied_library.path)]
    )
    assert result.exit_code == 1
    assert "backup" in json.loads(result.stdout)["problems"][-1]


def test_forget_erases_all_private_bytes(intact_state, copied_library):
    directory = intact_state.directory
    (diary,) = copied_library.search(where="secretword")
    vector = copied_library.vectors([diary])[1].astype("<f2").tobytes()
    private_values = [
        b"hush-hush",
        b"diary",
        b"secretword",
        b"private",
        bytes.fromhex(diary.digest),
        vector,
    ]

    def find_remaining_values():
        file_contents = [
            path.read_bytes() for path in copied_library.path.rglob("*") if path.is_file()
        ]
        return [
            value for value in private_values if any(value in content for content in file_contents)
        ]

    assert find_remaining_values() == private_values
    assert copied_library.forget(directory / "hush-hush") == 1
    assert find_remaining_values() == []
    assert len(list(copied_library.path.glob("previews/*/*"))) == 2
    assert copied_library.check().ok is True
    assert copied_library.status().pictures == 2
    assert copied_library.search("red").pending == 0
    assert get_hit_names(copied_library.search(where="dog or given:cat")) == ["cat.png", "walk.png"]
    assert copied_library.index(directory / "hush-hush").added == 1
    assert get_hit_names(copied_library.search(where="secretword and dog")) == ["diary.png"]
    assert copied_library.check().ok is True


def test_forget_keeps_other_copies_and_applies_to_every_encoder(lib, photos, tmp_path):
    other_library = open_fake_library(lib.path, encoder=ColourEncoder("other"))
    backup = tmp_path / "backup"
    write_solid_picture(backup / "red.png")
    for library in (lib, other_library):
        library.index(photos, backup)
    lib.forget(photos)
    assert [get_hit_names(library.search("blue")) for library in (lib, other_library)] == [
        ["red.png"]
    ] * 2
    assert lib.check().ok is True
    assert lib.index().unchanged == 1


def test_scan_deletes_thumbnails_of_deleted_pictures(lib, photos):
    lib.index(photos)
    for hit in lib.search("red"):
        lib.preview(hit.id)
    (photos / "red.png").unlink()
    write_solid_picture(photos / "lime.png", "black")
    lib.index()
    assert len(list(lib.path.glob("previews/*/*"))) == 1


@pytest.mark.parametrize("filesystem_type", ["nfs4", "cifs", "fuse.sshfs"])
def test_library_on_a_network_file_system_is_rejected(
    lib, photos, tmp_path, monkeypatch, filesystem_type
):
    share = tmp_path / "share"
    share.mkdir()
    network_library = open_fake_library(share / "new/library")
    partitions = psutil.disk_partitions(True)
    mount = partitions[0]._replace(mountpoint=str(share), fstype=filesystem_type)
    monkeypatch.setattr("psutil.disk_partitions", lambda every: [*partitions, mount])
    monkeypatch.setattr("os.major", lambda device: 0, raising=False)
    for operation in (lambda: network_library.index(photos), network_library.status):
        with pytest.raises(LibraryError, match=r"network file system.*local disk"):
            operation()
    assert list(share.iterdir()) == []
    assert lib.index(write_solid_picture(share / "red.png").parent).added == 1


def test_feedback_works_after_forget(lib, photos):
    lib.index(photos)
    lib.forget(photos / "trip")
    assert get_hit_names(lib.search("red", irrelevant=photos / "red.png", cutoff=False)) == [
        "lime.png"
    ]


def test_forget_does_not_hide_missing_vectors(lib, photos, tmp_path):
    lib.index(photos)
    lib.index(write_solid_picture(tmp_path / "last/cyan.png").parent)
    shutil.rmtree(lib.path / "vectors")
    lib.forget(tmp_path / "last")
    with pytest.raises(LibraryError, match="corrupt"):
        lib.search("red")


def test_forget_accepts_an_excluded_directory(lib, photos):
    write_object_picture(photos / "private/a.png", exif={271: "Secretcam"})
    lib.index(photos)
    lib.index(photos, exclude="private")
    assert lib.forget(photos / "private") == 1
    assert b"Secretcam" not in (lib.path / "catalogue.sqlite").read_bytes()


def test_repair_reports_pictures_on_an_offline_drive(lib, photos, tmp_path):
    lib.index(photos)
    photos.rename(tmp_path / "away")
    shutil.rmtree(lib.path / "vectors")
    (problem,) = lib.check(repair=True).problems
    assert "3. Connect their drive" in problem
    (tmp_path / "away").rename(photos)
    lib.index()
    assert lib.check().ok is True
    assert len(lib.search("red", cutoff=False)) == 3


@pytest.mark.parametrize(
    "statement", ["DELETE FROM sketches", "UPDATE detections SET found = x'00'"]
)
def test_check_detects_lost_sketches_and_detections(lib, photos, statement):
    lib.index(photos)
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute(statement)
    assert "restore it from a backup" in lib.check().problems[-1]


def test_repair_names_the_other_model_with_missing_vectors(lib, photos):
    lib.index(photos)
    other_library = open_fake_library(lib.path, encoder=ColourEncoder("other"))
    other_library.index()
    (lib.path / "vectors/2.whole").unlink()
    (problem,) = lib.check(repair=True).problems
    assert "`Library(model='other').index()`" in problem
    assert other_library.search("red").remedy == "semblant index --model other"
    other_library.index()
    assert len(other_library.search("red")) == 3


def test_model_that_fails_to_load_does_not_become_the_default(lib, photos):
    failing_encoder = ColourEncoder("other")
    failing_encoder.prepare = None
    with pytest.raises(TypeError):
        open_fake_library(lib.path, encoder=failing_encoder).index(photos)
    lib.index(photos)
    open_fake_library(lib.path, encoder=ColourEncoder("other")).index()
    assert lib.status().models[:2] == ("colours", "other")
