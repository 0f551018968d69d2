"""Exporting results as file copies, tables, COCO, sidecars and notebook HTML."""

import csv
import io
import json
import pickle
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from pycocotools.coco import COCO
from support import write_coco_file, write_object_picture, write_solid_picture
from test_metadata import write_metadata_sidecar

from semblant import InputError
from semblant.cli import main
from semblant.media.metadata_reader import parse_sidecar_metadata


def list_relative_paths(directory):
    return sorted(
        str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()
    )


def test_copy_renames_colliding_files_with_their_companions(lib, tmp_path):
    for subdirectory, colour in (("a", "red"), ("b", "orange")):
        write_solid_picture(tmp_path / f"photos/{subdirectory}/IMG_0001.JPG", colour)
        for suffix in ("CR2", "JPG.xmp", "CR2.xmp", "txt"):
            (tmp_path / f"photos/{subdirectory}/IMG_0001.{suffix}").write_text(
                subdirectory + suffix
            )
    lib.index(tmp_path / "photos")
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    (output_directory / "img_0001.nef").write_text("mine")
    hits = lib.search("red", copy_to=output_directory)
    assert hits[0].companions == (tmp_path / "photos/a/IMG_0001.CR2",)
    suffixes = ("CR2", "CR2.xmp", "JPG", "JPG.xmp")
    expected = [f"IMG_0001_{n}.{suffix}" for n in (2, 3) for suffix in suffixes] + ["img_0001.nef"]
    assert list_relative_paths(output_directory) == expected
    assert (output_directory / "IMG_0001_3.JPG").read_bytes() == hits[1].path.read_bytes()
    assert (output_directory / "IMG_0001_3.JPG").stat().st_mtime == hits[1].path.stat().st_mtime
    assert (output_directory / "IMG_0001_3.CR2").read_text() == "bCR2"
    assert set(lib.search("orange", copy_to=output_directory).copied.paths) == set(
        hits.copied.paths
    )
    (tmp_path / "photos/a/IMG_0001.JPG.xmp").write_text("changed")
    (skipped,) = lib.search("red", copy_to=output_directory).copied.skipped
    assert skipped.path.name == "IMG_0001.JPG.xmp"
    assert list_relative_paths(output_directory) == expected


def test_copy_reports_a_missing_file(lib, photos, tmp_path):
    lib.index(photos)
    (photos / "red.png").unlink()
    copied = lib.search("red", cutoff=False, copy_to=tmp_path / "out").copied
    assert [item.path.name for item in copied.skipped] == ["red.png"]
    assert list_relative_paths(tmp_path / "out") == ["blue.png", "lime.png"]
    with pytest.raises(InputError, match="Cannot copy to"):
        lib.search("red", copy_to=photos / "lime.png")


@pytest.fixture
def labels_path(lib, tmp_path):
    directory = tmp_path / "photos"
    for name in ("a", "b", "sub/c"):
        write_object_picture(directory / f"{name}.png", ("dog", 10, 10), ("car", 60, 10))
    shutil.copy(directory / "a.png", directory / "twin.png")
    polygon = [[1.5, 2, 9, 2, 5, 8.25]]
    run_lengths = {"counts": [5, 19995], "size": [100, 200]}
    pictures = {
        "a.png": [("Dog", 0.1, 33.33, {"segmentation": polygon}), ("=1+1", 190, 95)],
        "twin.png": [("Dog", 4, 4, {"segmentation": run_lengths, "iscrowd": 1})],
        "b.png": [],
    }
    labels = write_coco_file(
        tmp_path / "labels.json", pictures, ["unused", "Dog", "=1+1"], supercategory="x"
    )
    lib.index(directory, labels=labels, objects="all")
    return labels


def test_coco_export_round_trips_imported_labels(lib, labels_path, tmp_path):
    lib.export("coco", tmp_path / "out.json")
    original, exported = COCO(labels_path), COCO(tmp_path / "out.json")
    for section in ("imgs", "anns", "cats"):
        expected_items = getattr(original, section)
        assert {key: getattr(exported, section)[key] for key in expected_items} == expected_items
    (new_image_id,) = exported.imgs.keys() - original.imgs.keys()
    new_annotations = [exported.anns[key] for key in exported.anns.keys() - original.anns.keys()]
    assert exported.imgs[new_image_id]["file_name"] == "sub/c.png"
    assert {
        (annotation["image_id"], annotation["source"], annotation["score"] > 0.5)
        for annotation in new_annotations
    } == {(new_image_id, "detected", True)}
    boxes = {
        exported.cats[annotation["category_id"]]["name"]: annotation["bbox"]
        for annotation in new_annotations
    }
    assert boxes == {"Dog": [10, 10, 16, 16], "car": [60, 10, 16, 16]}
    lib.export("coco", tmp_path / "out.json")
    report = lib.index(labels=tmp_path / "out.json").labels
    assert report.pictures == 2
    assert "skipped: 2" in report.notes[0]
    (tmp_path / "out.json").write_text((tmp_path / "out.json").read_text().replace("car", "van"))
    for edited in (labels_path, tmp_path / "out.json"):
        with pytest.raises(InputError, match="never overwrites"):
            lib.export("coco", edited)


def test_coco_export_uses_current_file_names(lib, labels_path, tmp_path):
    (tmp_path / "photos/b.png").rename(tmp_path / "photos/sub/renamed.png")
    lib.index()
    names = {image["file_name"] for image in json.loads(lib.export("coco"))["images"]}
    assert names == {"a.png", "twin.png", "sub/renamed.png", "sub/c.png"}


def test_coco_ids_from_two_label_files_do_not_collide(lib, labels_path, tmp_path):
    lib.index(
        labels=write_coco_file(
            tmp_path / "more.json", {"c.png": [("cat", 1, 1), ("dog", 2, 2)]}, ["cat", "dog"]
        )
    )
    data = json.loads(lib.export("coco"))
    for section, count in (("images", 4), ("annotations", 5), ("categories", 4)):
        assert len({item["id"] for item in data[section]}) == len(data[section]) == count
    names = {item["id"]: item["name"].lower() for item in data["categories"]}
    assert sorted(names[annotation["category_id"]] for annotation in data["annotations"]) == [
        "=1+1",
        "cat",
        *["dog"] * 3,
    ]


def test_yolo_boxes_are_exported_in_pixels(lib, tmp_path):
    write_solid_picture(tmp_path / "set/a.png", "red", (200, 100))
    (tmp_path / "set/a.txt").write_text("0 0.25 0.5 0.1 0.2")
    (tmp_path / "set/classes.txt").write_text("dog")
    lib.index(labels=tmp_path / "set/classes.txt")
    data = json.loads(lib.export("coco"))
    assert data["annotations"][0]["bbox"] == [40, 40, 20, 20]
    assert data["images"][0]["width"] == 200


def test_csv_export_marks_machine_tags_and_escapes_formulas(lib, labels_path, tmp_path):
    (tmp_path / "t.csv").write_text("file,note,width\na.png,@SUM(A1),-3\nb.png,plain,4")
    lib.index(metadata=tmp_path / "t.csv")
    (row,) = csv.DictReader(io.StringIO(lib.export("csv", where="given:dog")))
    assert row["given"] == "dog; =1+1"
    assert row["note"] == "'@SUM(A1)"
    assert row["catalogue_width"] == "-3"
    assert row["machine_detected"].startswith("car (")
    assert row["why"] == "where: dog given"
    assert row["copies"] == str(tmp_path / "photos/twin.png")
    lib.export("csv", tmp_path / "out.csv")
    lib.export("csv", tmp_path / "out.csv", where="dog")
    with pytest.raises(InputError, match="never overwrites"):
        lib.export("csv", tmp_path / "t.csv")


def test_an_export_takes_every_hit_of_a_search_in_order(lib, tmp_path):
    for n in range(25):
        write_solid_picture(tmp_path / f"photos/{n}.png", (255, 10 * n, 0))
    lib.index(tmp_path / "photos")
    rows = csv.DictReader(io.StringIO(lib.export("csv", text="red")))
    assert [row["path"] for row in rows] == [str(tmp_path / f"photos/{n}.png") for n in range(25)]
    assert lib.export(text="red", limit=2).count(" a sem:Picture") == 2
    assert json.loads(lib.export("coco", hits=[]))["images"] == []


def test_sidecars_are_mirrored_and_not_reimported_as_user_labels(lib, tmp_path):
    directory, output_directory = tmp_path / "photos", tmp_path / "mirror"
    write_object_picture(directory / "a.png", ("dog", 5, 5))
    write_object_picture(directory / "trip/b.png", ("car", 5, 5))
    write_object_picture(directory / "trip/c.png")
    user_sidecar = write_metadata_sidecar(
        directory / "trip/b.xmp", rating=4, keywords=["Anna"]
    ).read_bytes()
    (directory / "trip/c.xmp").write_text("<broken")
    lib.index(directory)
    report = lib.export("xmp", output_directory)
    assert list_relative_paths(output_directory) == ["a.png.xmp", "trip/b.xmp"]
    assert [skipped.path.name for skipped in report.skipped] == ["c.png"]
    assert b"Semblant|animal|pet|dog<" in (output_directory / "a.png.xmp").read_bytes()
    assert parse_sidecar_metadata(
        (output_directory / "trip/b.xmp").read_bytes()
    ) == parse_sidecar_metadata(user_sidecar)
    edited = write_metadata_sidecar(output_directory / "trip/b.xmp", rating=1).read_bytes()
    assert (
        len(lib.export("xmp", output_directory).skipped)
        == len(lib.export("xmp", directory).skipped)
        == 2
    )
    assert (output_directory / "trip/b.xmp").read_bytes() == edited
    assert (directory / "trip/b.xmp").read_bytes() == user_sidecar
    lib.index()
    assert not lib.search(where="given:dog")
    with pytest.raises(InputError, match="Name an output directory"):
        lib.export("xmp")


def test_hits_convert_to_records_vectors_and_html(lib, photos):
    write_solid_picture(photos / "<script>$x$.png", "pink")
    lib.index(photos)
    hits = lib.search("red", cutoff=False)
    assert json.loads(json.dumps(hits.records()))[0]["path"] == str(photos / "red.png")
    paths, vectors = lib.vectors()
    assert set(paths) == {hit.path for hit in hits}
    assert vectors.shape == (4, 4)
    assert vectors.dtype == np.float32
    ranked, rows = lib.vectors(hits)
    assert ranked == [hit.path for hit in hits]
    assert rows[0] == pytest.approx(vectors[paths.index(photos / "red.png")])
    assert rows[0] == pytest.approx(np.array([127.5, -127.5, -127.5, 50]) / 226.43, abs=1e-3)
    html = hits._repr_html_()
    assert html.count("data:image/jpeg") == 4
    assert "<script>" not in html
    assert "$" not in html
    assert "data:image/jpeg" in lib.describe(photos / "red.png")._repr_html_()
    assert pickle.loads(pickle.dumps(hits)) == hits


def test_duplicates_are_found_across_two_directories(real, samples, tmp_path):
    from PIL import Image

    from semblant import Library

    train, val = tmp_path / "train", tmp_path / "val"
    for directory, names in ((train, "coffee chelsea chelsea brick"), (val, "brick grass grass")):
        directory.mkdir()
        for n, name in enumerate(names.split()):
            shutil.copy(samples / f"{name}.png", directory / f"{name}{n}.png")
    Image.open(samples / "coffee.png").reduce(2).save(val / "coffee.jpg")
    lib = Library(shutil.copytree(real.path, tmp_path / "library"))
    lib.index(train, val, objects=False)
    groups = [{path.name for path in group.paths} for group in lib.duplicates(across=(train, val))]
    assert groups == [{"brick3.png", "brick0.png"}, {"coffee0.png", "coffee.jpg"}]
    for across, message in [
        ((train,), "two folders"),
        ((train, tmp_path), "overlap"),
        ((train, tmp_path / "no"), "no picture"),
    ]:
        with pytest.raises(InputError, match=message):
            lib.duplicates(across=across)


def test_command_line_imports_copies_and_exports(real, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(real.path, "library")
    (tmp_path / "l.csv").write_text("file,label\nbrick.png,dog")
    (tmp_path / "t.csv").write_text("file;made\nbrick.png;01/02/1999\nnone.png;03/04/1999")

    def run_command(command, expected_exit_code=0):
        result = CliRunner().invoke(main, [*command.split(), "--library", "library"])
        assert result.exit_code == expected_exit_code, result.output
        return result.output

    assert "--dates" in run_command("index --metadata t.csv", 2)
    assert "1 match no picture: line 3: none.png" in run_command(
        "index --labels l.csv --metadata t.csv --dates dmy"
    )
    assert "1 file in out" in run_command("search --where made=1999-02 --copy-to out")
    run_command("export --where given:dog -o dogs.csv")
    assert "brick.png" in (tmp_path / "dogs.csv").read_text()
    assert "1 file in mirror" in run_command("export cat -n 1 --format xmp -o mirror")
    assert list_relative_paths(tmp_path / "mirror") == ["chelsea.png.xmp"]
    assert "made (date)" in run_command("status")
    assert "Give --format" in run_command("export -o all.json", 2)


def test_output_extension_selects_the_format(lib, photos, tmp_path):
    lib.index(photos)
    lib.export(output=tmp_path / "all.CSV")
    assert (tmp_path / "all.CSV").read_text().startswith("path,")
    with pytest.raises(InputError, match="names no one format"):
        lib.export(output=tmp_path / "all.json")
