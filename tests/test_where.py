import os
import shutil

import pytest
from PIL import PngImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from support import (
    PatchDetector,
    get_hit_names,
    get_hit_stems,
    open_fake_library,
    write_object_picture,
)

from semblant import InputError


def build_png_xmp(text):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", text)
    return info


@pytest.fixture(scope="module")
def scene_directory(tmp_path_factory):
    scene_directory = tmp_path_factory.mktemp("where")
    canon_exif = {Tag.Make: "Canon", Tag.Model: "Canon EOS 5D", Tag.Rating: 4}
    canon_exif[IFD.Exif] = {
        Tag.DateTimeOriginal: "2021:06:30 17:05:00",
        Tag.LensModel: "EF50mm f/1.8",
    }
    nikon_exif = {Tag.Make: "NIKON CORPORATION", Tag.Model: "NIKON D750\0\0"}
    nikon_exif[IFD.Exif] = {Tag.DateTimeOriginal: "2020:12:31 23:59:59"}
    write_object_picture(
        scene_directory / "trip/walk.png", ("dog", 10, 70), ("person", 100, 10), exif=canon_exif
    )
    write_object_picture(
        scene_directory / "trip2/pair.png",
        ("person", 10, 10),
        ("person", 50, 10),
        ("cat", 90, 60),
        exif=nikon_exif,
        pnginfo=build_png_xmp("<rdf:Description xmp:Rating='2'/>"),
    )
    write_object_picture(
        scene_directory / "street.png",
        ("car", 10, 10),
        ("traffic light", 50, 10),
        ("person", 90, 10),
    )
    write_object_picture(
        scene_directory / "Café 100%.png",
        ("couch", 10, 10),
        size=(100, 200),
        background_colour="navy",
        pnginfo=build_png_xmp(
            "<exif:DateTimeOriginal>2019-02-03T10:00+01:00</exif:DateTimeOriginal>"
        ),
    )
    write_object_picture(
        scene_directory / "maybe.png",
        ("dog", 10, 10, 0.4),
        exif={IFD.Exif: {Tag.DateTimeOriginal: "2021:01:01 24:00:00"}},
    )
    write_object_picture(scene_directory / "empty.png", size=(100, 100), background_colour="white")
    return scene_directory


@pytest.fixture(scope="module")
def scene_library(scene_directory, tmp_path_factory):
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(scene_directory)
    return library


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("dog", "walk"),
        ("animal", "walk, pair"),
        ("Dogs AND NOT Cats", "walk"),
        ("sofa", "Café 100%"),
        ("a traffic light", "street"),
        ("“traffic lights” && people", "street"),
        ("dog or cat and car", "walk"),
        ("(dog or cat) and person", "walk, pair"),
        ("not dog", "pair, street, Café 100%, empty"),
        ("dog = 0", "pair, street, Café 100%, empty"),
        ("dog or not dog", "walk, pair, street, Café 100%, empty"),
        ("person >= 2 and animal and not car", "pair"),
        ("person=1", "walk, street"),
        ("people ≠ 1 and not person < 1", "pair"),
        ("dog < 0", ""),
        ("dog left of person", "walk"),
        ("animal to the right of person", "pair"),
        ("person above animal", "walk, pair"),
        ("person left of person", "pair"),
        ("cat and not cat above person", "pair"),
        ("taken = 2021", "walk"),
        ("date < 2021", "pair, Café 100%"),
        ("year > 2020", "walk"),
        ("taken <= 2020/12 and taken >= 2019-2-4", "pair"),
        ("taken = 2021-06-30 17:05", "walk"),
        ("not taken = 2021", "pair, Café 100%"),
        ("camera = canon eos 5d and lens contains 50mm", "walk"),
        ("camera = 'Nikon D750'", "pair"),
        ("camera = can", ""),
        ("camera is not canon", "pair"),
        ("rating >= 3", "walk"),
        ("rating = 2", "pair"),
        ("rating = 0 and person", "street"),
        ("person without car but not dog", "pair"),
        ("dog is left of person", "walk"),
        ("name ~ _or_", ""),
        ("orientation = portrait or orientation = square", "Café 100%, empty"),
        ("color = Blue", "Café 100%"),
        ("colour != gray", "Café 100%, empty"),
        ("folder = TRIP", "walk"),
        ("folder ~ trip", "walk, pair"),
        ("name = walk or name = pair.png", "walk, pair"),
        ("file name contains CAFE\u0301", "Café 100%"),
        ("name contains %", "Café 100%"),
        ("name contains _", ""),
    ],
)
def test_condition_returns_the_matching_pictures(scene_library, where, expected):
    assert get_hit_stems(scene_library.search(where=where)) == set(
        filter(None, expected.split(", "))
    )


def test_folder_condition_with_a_path_matches_one_directory(
    scene_library, scene_directory, monkeypatch
):
    monkeypatch.chdir(scene_directory)
    for path in (scene_directory / "trip", "./trip/"):
        assert get_hit_stems(scene_library.search(where=f'folder = "{path}"')) == {"walk"}
    assert not scene_library.search(where="folder = /trip")


def test_uncertain_pictures_are_counted_and_hits_are_explained(scene_library):
    hits = scene_library.search(where="animal and not car and not rating = 2")
    assert hits.pending == 0
    assert hits.unsure == 1
    assert hits[0].why == "where: animal (dog 0.98), car not found, rating 4"
    assert hits[0].box == (10, 70, 26, 86)
    assert set(hits[0].concepts) == {"dog", "person"}


def test_condition_filters_text_and_example_searches(scene_library, scene_directory):
    assert get_hit_names(scene_library.search("navy", where="not person and not dog")) == [
        "Café 100%.png",
        "empty.png",
    ]
    assert get_hit_stems(
        scene_library.search(like=scene_directory / "street.png", where="person")
    ) == {
        "walk",
        "pair",
    }


def test_hits_can_be_sorted_by_date(scene_library):
    hits = scene_library.search(where="person or couch", sort="date")  # street.png uses its mtime
    assert [hit.path.stem for hit in hits] == ["street", "walk", "pair", "Café 100%"]


def test_pictures_are_pending_until_detection_has_run(lib, scene_directory, detector):
    lib.index(scene_directory, objects=False)
    for where in ("not person", "person = 0", "person < 3", "not dog left of person", "person"):
        hits = lib.search(where=where)
        assert len(hits) == 0
        assert hits.pending == 6
        assert hits.unsure == 0
    assert lib.search(where="not person and colour = white").pending == 1
    assert get_hit_stems(lib.search(where="person or rating = 4")) == {"walk"}
    assert lib.index(scene_directory / "trip").examined == detector.call_count == 1
    assert lib.search(where="not person").pending == lib.status().unexamined == 5
    assert lib.index().examined == 5
    assert lib.index().examined == 0
    assert len(lib.search(where="not person")) == 3


def test_the_hit_is_the_file_that_matched(lib, tmp_path):
    original = write_object_picture(tmp_path / "photos/a/x.png")
    copy = shutil.copytree(original.parent, tmp_path / "photos/backup") / "x.png"
    lib.index(tmp_path / "photos")
    for where, path, other in [
        ("folder = backup", copy, original),
        ("folder != backup", original, copy),
    ]:
        (hit,) = lib.search(where=where)
        assert hit.path == path
        assert hit.copies == (other,)


def test_interrupted_detection_pass_resumes(lib, tmp_path, detector, monkeypatch):
    monkeypatch.setattr("semblant.execution.threads._COMMIT_INTERVAL_SECONDS", 0)
    for age in range(10):
        os.utime(
            write_object_picture(tmp_path / f"photos/{age}.png", ("dog", 5, 5)), (0, 10**9 - age)
        )

    def interrupt_detection(progress):
        if (progress.stage, progress.done) == ("Finding objects", 4):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_fake_library(lib.path, progress=interrupt_detection).index(tmp_path / "photos")
    hits = lib.search(where="dog")
    assert get_hit_stems(hits) == {"0", "1", "2"}
    assert hits.pending == 7
    assert lib.index().examined == detector.call_count == 7


def test_file_modified_between_passes_adds_no_detections_to_the_old_picture(lib, tmp_path):
    path = write_object_picture(tmp_path / "photos/a.png")
    lib.index(path.parent, objects=False)

    class FileModifyingDetector(PatchDetector):
        def prepare(self, progress):
            write_object_picture(path, ("dog", 5, 5))

    report = open_fake_library(lib.path, detector=FileModifyingDetector()).index()
    assert "not examined for objects" in report.skipped[0].reason
    assert lib.search(where="dog").pending == 1


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("person and dgo", r"character 12 .*person and ▶dgo.*Did you mean dog"),
        ("woman", "does not tag people by kind"),
        ("dog cat", "Join concepts"),
        ("2 dogs", "dogs = 2"),
        ("red and dog", "colour = red"),
        ("2 <= person", "concept first"),
        ("camera:canon", "camera = VALUE"),
        ("dog not cat", r"▶not cat.*Put .and. or"),
        ("dog and", "concept is missing"),
        ("(dog", "closing bracket is missing"),
        ("dog)", "closes nothing"),
        ('"dog', "never closed"),
        ("tree >= 2", "cannot count tree"),
        ("poodle = 1", "or count dog"),
        ("dog > 1.5", "whole number"),
        ("aperture = wide", "no such field"),
        ("camera >= 2", "cannot be counted"),
        ("taken > 03/04/2021", "year first"),
        ("taken = 2021-02-30", "no date"),
        ("rating = 9", "from 0 to 5"),
        ("colour = mauve", "one of black"),
        ("name = *.jpg", "not a pattern"),
        ("g\u0131ven:dog", "not a concept"),
        ("dog or " * 2000, "limit of 10,000"),
        ("(" * 101 + "dog" + ")" * 101, "limit of 100"),
        ("not " * 2000 + "dog", "limit of 100"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_condition_is_explained(scene_library, where, message):
    with pytest.raises(InputError, match=message):
        scene_library.search(where=where)


def test_source_prefix_may_precede_quoted_operands(scene_library):
    hits = scene_library.search(where="detected:'traffic light' left of detected:'person'")
    assert get_hit_stems(hits) == {"street"}
