"""Reading text with the real OCR models, and searching it with the real encoder."""

import shutil

import pytest
from PIL import Image
from printed_text import draw_lines
from support import get_hit_stems

from semblant import Library


def test_lines_are_read_at_any_angle_and_in_a_long_image(lib, tmp_path):
    directory = tmp_path / "pictures"
    directory.mkdir()
    image = draw_lines(["Platform seven"])
    for angle in (0, 25, 90, 180, 270):
        rotated = image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
        rotated.save(directory / f"{angle}.png")
    draw_lines(["Platform seven"], size=(224, 34_000), top=33_900).save(directory / "long.png")

    report = lib.index(directory, objects=False)

    assert report.analyzed == {"text": 6}
    hits = {hit.path.stem: hit for hit in lib.search(where='text contains "platform seven"')}
    assert hits.keys() == {"0", "25", "90", "180", "270", "long"}
    assert hits["long"].box.top == pytest.approx(33_900, abs=12)
    assert hits["long"].box.bottom == pytest.approx(33_925, abs=12)


@pytest.fixture(scope="module")
def screenshots(tmp_path_factory, samples):
    directory = tmp_path_factory.mktemp("screenshots")
    draw_lines(["Booking K7Q2ZP", "Wi-Fi password: plum"]).save(directory / "booking.png")
    draw_lines(["1 cat food 4.50", "Total 4.50"]).save(directory / "receipt.png")
    shutil.copy(samples / "chelsea.png", directory / "cat.png")
    with Library(tmp_path_factory.mktemp("library")) as library:
        report = library.index(directory, objects=False)
        assert report.analyzed == {"text": 2}  # the gate passes over the cat
        yield library


@pytest.mark.parametrize("query", ["K7Q2ZP", "wifi password", "plum"])
def test_printed_words_find_only_their_picture(screenshots, query):
    assert get_hit_stems(screenshots.search(query)) == {"booking"}


def test_a_thing_ranks_above_its_printed_name(screenshots):
    assert [hit.path.stem for hit in screenshots.search("cat")] == ["cat", "receipt"]


def test_a_sign_can_be_asked_for_by_what_it_says(screenshots):
    assert screenshots.search("a sign that says cat")[0].path.stem == "receipt"


def test_describe_reads_a_picture_outside_the_library(lib):
    description = lib.describe(draw_lines(["Gate 12", "Seat 4A"]))

    assert [line.text for line in description.text_lines] == ["Gate 12", "Seat 4A"]
