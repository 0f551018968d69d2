"""Edited copies and bursts: what is grouped, how it is named, and that it is never an extra."""

import json
import os

import numpy as np
import pyarrow.parquet
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient
from photo_copies import FullSizeEncoder, list_file_names, load_photo, save_image
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from semblant import Library
from semblant.cli import main
from semblant.web import create_app

PHOTO = load_photo()  # 600 x 400
BICUBIC = Image.Resampling.BICUBIC
EDITED_COPIES = {
    "rotated": (PHOTO.rotate(90, expand=True), ("rotated",)),
    "inverted": (PHOTO.rotate(180).reduce(2), ("rotated",)),
    "mirrored": (ImageOps.mirror(PHOTO), ("mirrored",)),
    "brightened": (ImageEnhance.Brightness(PHOTO).enhance(1.4), ("brightened",)),
    "greyscale": (PHOTO.convert("L", (1 / 3, 1 / 3, 1 / 3, 0)), ("greyscale",)),
    "straightened": (PHOTO.rotate(4, BICUBIC).crop((30, 20, 570, 380)), ("straightened",)),
    "filled": (PHOTO.rotate(-6, BICUBIC, expand=True), ("straightened",)),
    "square": (PHOTO.crop((40, 0, 440, 400)), ("cropped",)),
    "combined": (
        ImageOps.mirror(PHOTO.crop((100, 0, 500, 400))).convert("L"),
        ("mirrored", "cropped", "greyscale"),
    ),
}
TOKEN = "0123456789abcdef"
BURST_NAMES = ["sharp.jpg", "soft.jpg", "blurred.jpg"]


class ConstantEncoder(FullSizeEncoder):
    """Gives all pictures one embedding, so that only sketches and capture times separate them."""

    def encode_picture(self, image):
        return super().encode_picture(Image.new("RGB", image.size, "red"))


@pytest.fixture
def encoder():
    return ConstantEncoder()


@pytest.fixture(scope="module")
def edited_library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("edited")
    os.utime(save_image(PHOTO, directory / "photos/original.jpg"), (1e9, 1e9))
    for name, (image, _) in EDITED_COPIES.items():
        save_image(image, directory / f"photos/{name}.jpg", quality=70)
    save_image(ImageOps.mirror(PHOTO).reduce(2), directory / "photos/mirrored_small.jpg")
    scene = load_photo("astronaut")
    for index, name in enumerate(BURST_NAMES):
        frame = scene.crop((12 * index, 6 * index, 470 + 12 * index, 470 + 6 * index))
        save_image(frame.filter(ImageFilter.GaussianBlur(1.5 * index)), directory / "photos" / name)
    with Library(directory / "library") as library:
        library.index(directory / "photos", objects=False, text=False)
        yield library


def index_groups(library, directory, similar=False):
    library.index(directory, objects=False, text=False)
    return library.duplicates(similar=similar)


def run_duplicates_command(library, *options):
    return CliRunner().invoke(main, ["duplicates", "--library", str(library.path), *options])


def draw_form(seed):
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (460, 600), "white")
    lines = ["".join(rng.choice(list("0123456789 "), 60)) for _ in range(30)]
    ImageDraw.Draw(image).text((30, 90), "\n".join(lines), "black")
    ImageDraw.Draw(image).ellipse((30, 20, 200, 70), "navy")
    return image


def test_each_edit_is_found_and_named(edited_library):
    (group,) = edited_library.duplicates()

    assert group.paths[0].name == "original.jpg"
    assert dict(zip([path.stem for path in group.paths], group.edits, strict=True)) == {
        "original": (),
        "mirrored_small": ("mirrored",),
        **{name: edits for name, (_, edits) in EDITED_COPIES.items()},
    }


def test_only_a_reduction_of_an_edited_copy_is_an_extra(edited_library):
    (group,) = edited_library.duplicates()
    assert list_file_names(group.extras) == ["mirrored_small.jpg"]


def test_a_burst_has_the_sharpest_first_and_no_copies(edited_library):
    (group,) = edited_library.duplicates(similar=True)

    assert list_file_names(group.paths) == BURST_NAMES
    assert group.similar
    assert group.extras == ()


def test_the_command_line_names_edits_and_shots(edited_library):
    copies = run_duplicates_command(edited_library)
    shots = run_duplicates_command(edited_library, "--similar")
    shots_json = run_duplicates_command(edited_library, "--similar", "--json")

    assert "combined.jpg  (mirrored, cropped, greyscale)\n" in copies.stdout
    assert shots.stdout.splitlines()[0] == "Similar shots"
    assert "sharpest" in shots.stdout.splitlines()[1]
    assert "1 group of shots of one scene." in shots.stderr
    assert json.loads(shots_json.stdout)["similar"] is True


def test_http_lists_edits_and_shots(edited_library):
    app = create_app(edited_library.path, token=TOKEN)
    with TestClient(
        app, "http://localhost", headers={"Authorization": f"Bearer {TOKEN}"}
    ) as client:
        (copies,) = client.get("/api/duplicates").json()["groups"]
        (shots,) = client.get("/api/duplicates?similar=true").json()["groups"]

    assert ["greyscale"] in copies["edits"]
    assert list(map(os.path.basename, shots["paths"])) == BURST_NAMES


def test_a_split_separates_no_copies_and_no_shots(edited_library, tmp_path):
    edited_library.export("parquet", tmp_path / "pictures.parquet", split=0.5)

    splits = pyarrow.parquet.read_table(tmp_path / "pictures.parquet")["split"].to_pylist()
    assert sorted(map(splits.count, set(splits))) == [len(BURST_NAMES), len(EDITED_COPIES) + 2]


@pytest.mark.parametrize(
    ("original", "copy", "expected_edit"),
    [
        (PHOTO.crop((0, 0, 480, 400)), PHOTO.crop((40, 0, 440, 400)), "cropped"),
        (PHOTO, PHOTO.rotate(1, BICUBIC).crop((9, 6, 591, 394)), "straightened"),
        (PHOTO, ImageEnhance.Brightness(PHOTO).enhance(1.05).reduce(2), "brightened"),
    ],
)
def test_a_slight_edit_is_no_extra(lib, tmp_path, original, copy, expected_edit):
    save_image(original, tmp_path / "photos/original.jpg")
    save_image(copy, tmp_path / "photos/copy.jpg")

    (group,) = index_groups(lib, tmp_path / "photos")

    assert group.edits == ((), (expected_edit,))
    assert group.extras == ()


def test_an_edit_that_is_too_slight_to_name_is_no_extra(lib, tmp_path):
    copies = {
        "reduced": PHOTO,
        "brightened": PHOTO.point(lambda level: level + 2),
        "tilted": PHOTO.rotate(0.4, BICUBIC).crop((6, 4, 594, 396)),
    }
    save_image(PHOTO, tmp_path / "photos/original.jpg", "2021:06:30 12:00:00")
    for name, image in copies.items():
        save_image(image.resize((450, 300)), tmp_path / f"photos/{name}.jpg")

    (group,) = index_groups(lib, tmp_path / "photos")

    assert group.edits == ((),) * (len(copies) + 1)
    assert list_file_names(group.extras) == ["reduced.jpg"]


def test_different_shots_are_no_edits(lib, tmp_path):
    brightened = ImageEnhance.Brightness(load_photo("motorcycle_right")).enhance(1.2)
    save_image(load_photo("motorcycle_left"), tmp_path / "photos/left.jpg")
    save_image(brightened, tmp_path / "photos/right.jpg")
    save_image(PHOTO, tmp_path / "photos/bracket_1.jpg", "2021:06:30 12:00:00")
    save_image(
        EDITED_COPIES["brightened"][0], tmp_path / "photos/bracket_2.jpg", "2021:06:30 12:00:01"
    )

    assert index_groups(lib, tmp_path / "photos") == []


def test_documents_and_blank_pictures_are_no_edits(lib, tmp_path):
    images = [
        draw_form(0),
        draw_form(1).rotate(180),
        draw_form(2).rotate(3, BICUBIC, fillcolor="white"),
        Image.new("RGB", (400, 300), "#101010"),
        Image.new("RGB", (300, 400), "#303030"),
    ]
    for index, image in enumerate(images):
        save_image(image, tmp_path / f"photos/{index}.jpg")

    assert index_groups(lib, tmp_path / "photos") == []


def test_shots_do_not_chain_through_a_day(lib, tmp_path):
    for index in range(8):
        frame = PHOTO.crop((index * 4, 0, 500 + index * 4, 400)).reduce(2)
        save_image(frame, tmp_path / f"photos/{index}.jpg", f"2021:06:30 12:{4 * index:02}:00")

    groups = index_groups(lib, tmp_path / "photos", similar=True)

    indexes = [[int(path.stem) for path in group.paths] for group in groups]
    assert indexes
    assert max(max(group) - min(group) for group in indexes) <= 2


def test_progress_is_reported_to_completion(edited_library):
    reports = []
    with Library(edited_library.path, progress=reports.append) as library:
        library.duplicates()

    last_reports = {report.stage: report for report in reports}
    assert "Looking for edits" in last_reports
    assert all(report.done == report.total for report in last_reports.values())
