import shutil

import numpy as np
import pytest
from PIL import Image
from support import get_hit_names, write_solid_picture

from semblant import InputError, PictureError


@pytest.fixture
def indexed_library(lib, photos):
    scene = Image.new("RGB", (200, 100), "lime")
    scene.paste("red", (100, 50, 200, 100))
    scene.save(photos / "scene.png")
    lib.index(photos)
    return lib


def test_hit_reports_the_matching_region(indexed_library):
    global_hit, region_hit, *_ = indexed_library.search("red")
    assert get_hit_names([global_hit, region_hit]) == ["red.png", "scene.png"]
    assert region_hit.box == (100, 50, 200, 100)
    assert "bottom right 1.00" in region_hit.why
    assert indexed_library.thumbnail(region_hit, 100).getpixel((75, 25)) == (255, 215, 0)


def test_indexed_example_is_excluded_and_an_external_copy_finds_it(
    indexed_library, photos, tmp_path
):
    path = photos / "red.png"
    (tmp_path / "link.png").symlink_to(path)
    for indexed_example in (path, str(path), tmp_path / "link.png"):
        assert "red.png" not in get_hit_names(indexed_library.search(like=indexed_example))
    for external_copy in (shutil.copy(path, tmp_path), path.read_bytes(), Image.open(path)):
        best = indexed_library.search(like=external_copy)[0]
        assert best.path == path
        assert best.box is None
        assert best.score == pytest.approx(1, abs=0.002)


def test_box_restricts_the_example_to_a_region(indexed_library, photos):
    scene = photos / "scene.png"
    assert get_hit_names(indexed_library.search(like=scene, limit=1)) == ["lime.png"]
    assert get_hit_names(
        indexed_library.search(like=scene, box=(110, 60, 199.5, 100), limit=1)
    ) == ["red.png"]


def test_text_and_example_both_affect_the_ranking(lib, tmp_path):
    for name, colour in [("a", (255, 0, 60)), ("b", (255, 60, 0)), ("c", (0, 0, 255))]:
        write_solid_picture(tmp_path / f"photos/{name}.png", colour)
    lib.index(tmp_path / "photos")
    assert (
        get_hit_names(lib.search("red", like=write_solid_picture(tmp_path / "blue.png")))[0]
        == "a.png"
    )
    assert (
        get_hit_names(lib.search("red", like=write_solid_picture(tmp_path / "lime.png")))[0]
        == "b.png"
    )


def test_pages_are_slices_of_the_full_ranking(lib, tmp_path):
    (tmp_path / "photos").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (600, 2, 2, 3))):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"photos/{number}.bmp")
    lib.index(tmp_path / "photos")
    (tmp_path / "photos" / lib.search("red")[0].path.name).unlink()
    lib.index()
    example = tmp_path / "photos/7.bmp"
    for query in (
        {"text": "red"},
        {"like": example},
        {"like": example, "box": (0, 0, 1, 1)},
        {"like": example, "box": (0, 0, 1, 1), "text": "teal"},
    ):
        all_hits = lib.search(**query, limit=None)
        assert len(all_hits) == all_hits.total == 599 - ("like" in query)
        assert [hit.score for hit in all_hits] == sorted(
            (hit.score for hit in all_hits), reverse=True
        )
        for offset, limit in [(0, 20), (20, 5), (0, 0), (590, 20), (5000, 20)]:
            page = lib.search(**query, offset=offset, limit=limit)
            assert get_hit_names(page) == get_hit_names(all_hits[offset : offset + limit])


def test_the_box_covers_all_the_regions_that_match(lib, tmp_path):
    scene = Image.new("RGB", (200, 100), "lime")
    scene.paste("red", (0, 50, 200, 100))
    scene.save(write_solid_picture(tmp_path / "photos/scene.png", "red"))
    lib.index(tmp_path / "photos")
    assert lib.search("red")[0].box == (0, 50, 200, 100)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "what to look for"),
        ({"text": " \n"}, "what to look for"),
        ({"text": 3}, "must be a string"),
        ({"text": "a" * 10_001}, "limit of 10,000"),
        ({"text": "red", "limit": -1}, "limit must be"),
        ({"text": "red", "offset": 1.5}, "offset must be"),
        ({"text": "red", "box": (0, 0, 1, 1)}, "give that picture"),
        ({"where": 3}, "is a string"),
        ({"text": "red", "sort": "size"}, "relevance or date"),
        ({"like": 3.5}, "not float"),
        ({"like": "a\0b"}, "not a path"),
        ({"like": "red.png", "box": (0.1, 0.1, 0.5, 0.5)}, "in pixels"),
        ({"like": "red.png", "box": (1, 2, 3)}, "four numbers"),
        ({"like": "red.png", "box": (0, 0, float("nan"), 3)}, "four numbers"),
        ({"like": "red.png", "box": (0, 0, 17, 16)}, "16 pixels wide"),
        ({"like": "red.png", "box": (9, 0, 3, 16)}, "left before right"),
    ],
)
def test_a_bad_query_is_explained(indexed_library, photos, monkeypatch, query, message):
    monkeypatch.chdir(photos)
    with pytest.raises(InputError, match=message):
        indexed_library.search(**query)


def test_a_bad_example_is_explained(indexed_library, photos):
    for like, message in [
        (photos / "typo.jpg", "typo.jpg: no such file"),
        (photos, "not a file"),
        (b"words", "not a picture"),
        (Image.new("RGB", (0, 0)), "no pixels"),
    ]:
        with pytest.raises(PictureError, match=message):
            indexed_library.search(like=like)


def test_empty_library_returns_a_note(lib, tmp_path):
    (tmp_path / "nothing").mkdir()
    lib.index(tmp_path / "nothing")
    hits = lib.search("red")
    assert not hits
    assert "no picture" in hits.notes[0]
