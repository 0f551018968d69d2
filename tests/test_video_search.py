"""A video is one hit, at its best frame, in every kind of search."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from support import get_hit_stems, open_fake_library, write_solid_picture
from video_scenes import create_frame, get_scene_index, list_scene_hits, write_scene_video

from semblant.cli.hit_printing import print_hit_table
from semblant.errors import InputError
from semblant.evaluation import evaluate


@pytest.fixture(scope="module")
def media_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("media")
    dog_scene = "blue", ("dog", 20, 30), ("dog", 60, 30)
    write_scene_video(directory / "trip.mp4", "red", ("lime", ("dog", 90, 5)), dog_scene)
    write_scene_video(directory / "party.mp4", "yellow", "magenta", ("cyan", ("cat", 5, 5)))
    create_frame("blue").save(directory / "sky.png")
    write_solid_picture(directory / "black.png")
    return directory


@pytest.fixture(scope="module")
def library(tmp_path_factory, media_directory):
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(media_directory)
    return library


def get_video_id(library, stem):
    (hit,) = library.search(where=f"name = {stem}.mp4")
    return hit.id


def get_preview_colour(preview):
    pixel = Image.open(io.BytesIO(preview.jpeg)).convert("RGB").getpixel((2, 20))
    return tuple(int(value > 127) for value in pixel)


@pytest.mark.parametrize(("colour", "scene_index"), [("red", 0), ("lime", 1), ("blue", 2)])
def test_words_find_the_video_once_at_the_matching_scene(library, colour, scene_index):
    hits = library.search(colour, cutoff=False)

    assert ("trip", scene_index) in list_scene_hits(hits)
    assert sorted(hit.path.stem for hit in hits) == ["black", "party", "sky", "trip"]
    assert hits.total == 4


def test_hit_has_the_duration_and_the_box_of_its_frame(library):
    (hit,) = library.search(where="cat")

    assert get_scene_index(hit.time) == 2
    assert hit.duration == pytest.approx(6)
    assert hit.box == (5, 5, 21, 21)


def test_still_outranks_a_video_with_the_same_frame(lib, tmp_path):
    write_scene_video(tmp_path / "media/video.mp4", "red", "lime", "blue")
    create_frame("blue").save(tmp_path / "media/still.png")
    lib.index(tmp_path / "media", objects=False)

    still, video = lib.search("blue", cutoff=False)

    assert (still.path.stem, still.time, still.duration) == ("still", None, None)
    assert 0 < still.score - video.score < 0.02


def test_one_lucky_frame_of_a_scene_does_not_outrank_a_still(lib, tmp_path):
    write_scene_video(tmp_path / "media/video.mp4", "#4040f0", "#2828f0", "#4048e0")
    create_frame("#2c2cf0").save(tmp_path / "media/still.png")
    lib.index(tmp_path / "media", objects=False)

    assert list_scene_hits(lib.search("blue", cutoff=False)) == [("still", None), ("video", 1)]


@pytest.mark.parametrize("sort", ["relevance", "date"])
def test_pages_have_each_picture_once(library, sort):
    pages = [library.search("red", cutoff=False, sort=sort, limit=1, offset=n) for n in range(5)]

    assert [hit for page in pages for hit in page] == list(
        library.search("red", cutoff=False, sort=sort)
    )
    assert [page.total for page in pages] == [4] * 5


def test_example_video_matches_by_any_frame_and_is_not_its_own_hit(library):
    hits = library.search(like=get_video_id(library, "trip"), cutoff=False)

    assert hits[0].path.stem == "sky"
    assert get_hit_stems(hits) == {"sky", "party", "black"}


def test_time_or_hit_selects_the_frame_of_an_example(library):
    video_id = get_video_id(library, "trip")
    (red_hit,) = library.search("red", where="name = trip.mp4", cutoff=False)

    assert library.search(like=video_id, time=5, cutoff=False)[0].path.stem == "sky"
    assert library.search(like=red_hit, cutoff=False)[-1].path.stem == "sky"
    crop_hits = library.search(like=video_id, time=5, box=(100, 0, 160, 90), cutoff=False)
    assert crop_hits[0].path.stem == "sky"


def test_video_outside_the_library_is_an_example(library, tmp_path):
    example = write_scene_video(tmp_path / "example.mp4", "white", "magenta")

    assert list_scene_hits(library.search(like=example, cutoff=False))[0] == ("party", 1)
    assert list_scene_hits(library.search(like=example.read_bytes(), time=3))[0] == ("party", 1)


def test_invalid_time_is_rejected(library, media_directory):
    with pytest.raises(InputError, match="still"):
        library.search(like=media_directory / "sky.png", time=1)
    with pytest.raises(InputError, match="0 or more"):
        library.preview(get_video_id(library, "trip"), time=-1)
    with pytest.raises(InputError, match="requires"):
        library.search("red", time=1)


def test_feedback_uses_the_marked_frame_and_excludes_whole_videos(library):
    (blue_hit,) = library.search("blue", where="name = trip.mp4", cutoff=False)

    hits = library.search(
        relevant=blue_hit, irrelevant=get_video_id(library, "party"), cutoff=False
    )

    assert set(list_scene_hits(hits[:2])) == {("trip", 2), ("sky", None)}
    assert get_hit_stems(hits) == {"trip", "sky", "black"}


def test_preview_thumbnail_and_description_show_the_frame(library):
    (hit,) = library.search(where="dog = 2")

    assert get_preview_colour(library.preview(hit)) == (0, 0, 1)
    assert get_preview_colour(library.preview(hit.id)) == (1, 0, 0)
    assert get_preview_colour(library.preview(hit.id, time=3.2)) == (0, 1, 0)
    assert library.thumbnail(hit).getpixel((2, 20))[2] > 200
    description = library.describe(hit)
    assert description.time == hit.time
    assert [part.label for part in description.objects] == ["dog", "dog"]
    assert library.describe(hit.path).objects == ()


def test_details_and_counts_cover_all_frames(library):
    details = library.picture(get_video_id(library, "party"))

    assert details.metadata["type"] == "video"
    assert [(each.label, get_scene_index(each.time)) for each in details.objects] == [("cat", 2)]
    assert [each.pictures for each in library.concepts(prefix="dog") if each.label == "dog"] == [1]
    status = library.status()
    assert (status.pictures, status.videos, status.files) == (4, 2, 4)


def test_vectors_has_one_row_for_a_video(library):
    paths, vectors = library.vectors()
    hits = library.search("blue", cutoff=False, limit=2)

    assert len(paths) == len(vectors) == 4
    assert np.dot(*library.vectors(hits)[1]) > 0.99


def test_csv_has_one_row_for_a_video_and_coco_has_none(library):
    rows = {row["path"][-8:]: row for row in csv.DictReader(io.StringIO(library.export("csv")))}
    images = json.loads(library.export("coco"))["images"]

    assert len(rows) == 4
    assert rows["trip.mp4"]["type"] == "video"
    assert rows["trip.mp4"]["machine_detected"].startswith("dog")
    assert {image["file_name"] for image in images} == {"sky.png", "black.png"}


def test_terminal_prints_the_time(library, capsys):
    print_hit_table(library.search(where="cat"), 0, None)

    assert "at 0:0" in " ".join(capsys.readouterr().out.split())


def test_paper_method_finds_the_frame(library, media_directory, tmp_path):
    shutil.copytree(library.path, tmp_path / "copy")
    copy = open_fake_library(tmp_path / "copy")
    copy.index(method="ic-tree")

    hits = copy.search(like=media_directory / "sky.png", method="ic-tree", cutoff=False)

    assert ("trip", 2) in list_scene_hits(hits)
    assert hits.total == 3


def test_vector_index_returns_what_an_exact_search_does(lib, tmp_path, monkeypatch):
    monkeypatch.setattr("semblant.analysis.index_writer._MIN_INDEXED_PICTURES", 64)
    monkeypatch.setattr("semblant.search.planner._MIN_PICTURES_FOR_INDEX", 1)
    monkeypatch.setattr("semblant.search.shortlist._LIST_COST_PER_HIT", 0)
    monkeypatch.setattr("semblant.search.shortlist._INITIAL_HIT_COUNT", 6)
    monkeypatch.setattr("semblant.search.shortlist._ROWS_PER_HIT", 24)
    monkeypatch.setattr("semblant.search.shortlist._SCAN_BYTES_PER_PICTURE", 10**9)
    colours = np.random.default_rng(0).integers(0, 256, (200, 3)).tolist()
    for index, colour in enumerate(colours):
        write_solid_picture(tmp_path / f"media/{index}.png", tuple(colour))
    video = write_scene_video(tmp_path / "media/video.mp4", "red", "lime", "blue")
    lib.index(tmp_path / "media", objects=False, text=False)

    assert not lib.search("blue", cutoff=False, limit=5).exact
    for query in ({"text": "blue"}, {"like": video}):
        hits = lib.search(**query, cutoff=False, limit=5)
        exact_hits = lib.search(**query, cutoff=False, limit=5, exact=True)

        assert list_scene_hits(hits) == list_scene_hits(exact_hits)
        assert hits.total == exact_hits.total


def test_evaluation_ranks_a_video_by_its_best_frame(tmp_path, encoder, detector):
    for colour in ("red", "lime", "blue"):
        for side in range(8, 12):
            write_solid_picture(tmp_path / f"set/{colour}/{side}.png", colour, (side, side))
        write_scene_video(tmp_path / f"set/{colour}/video.mp4", "black", colour)

    (result,) = evaluate(
        tmp_path / "set",
        task="names",
        library=tmp_path / "library",
        encoder=encoder,
        detector=detector,
    ).results

    assert result.queries == 3
    assert result.figures["mAP"] == 1
