"""A condition holds in one frame of a video, and a negation in all of them."""

import shutil

import pytest
from support import get_hit_stems, open_fake_library, write_object_picture
from toy_analyzer import RednessAnalyzer
from video_scenes import list_scene_hits, write_scene_video

from semblant.plugins import register_analyzer

DOG = "dog", 10, 10
CAT = "cat", 60, 10


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("media")
    write_scene_video(directory / "together.mp4", "blue", ("lime", DOG, CAT))
    write_scene_video(directory / "apart.mp4", ("blue", DOG), ("lime", CAT), "cyan")
    write_scene_video(directory / "dogs.mp4", "navy", ("lime", DOG), ("blue", DOG, ("dog", 90, 9)))
    write_scene_video(directory / "empty.mp4", "blue", "lime")
    shutil.copy(directory / "dogs.mp4", directory / "dogs copy.mp4")
    write_object_picture(directory / "still.png", DOG)
    labels = directory / "labels.csv"
    labels.write_text("file,label\napart.mp4,holiday\n")
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    with register_analyzer(RednessAnalyzer()):
        library.index(directory, labels=labels, objects="all")
        yield library


@pytest.mark.parametrize(
    ("where", "expected_stems"),
    [
        ("dog", "together apart dogs still"),
        ("dog and cat", "together"),
        ("not dog", "empty"),
        ("dog = 0", "empty"),
        ("dog = 2", "dogs"),
        ("dog != 1", "empty"),
        ("dog and not cat", "dogs still"),
        ("not (dog and cat)", "apart dogs empty still"),
        ("dog and not not cat", "together apart"),
        ("not (dog and not cat)", "together apart empty"),
        ("dog left of cat", "together"),
        ("dog.area > 1% and cat.area > 1%", "together"),
        ("dog(area < 2% and confidence > 0.9)", "together apart dogs still"),
        ("not cat.area > 1%", "dogs empty still"),
        ("not dog.area > 2%", "together apart dogs empty still"),
        ("holiday and cat", "apart"),
        ("given:holiday and detected:cat", "apart"),
        ("type = video and dog", "together apart dogs"),
        ("type = picture", "still"),
        ("duration > 5 and cat", "apart"),
        ("name = dogs.mp4 and dog = 2", "dogs"),
        ("name contains mp4 and not cat", "dogs empty"),
        ("redness > 250", "together apart dogs still"),
        ("not redness > 250", "empty"),
    ],
)
def test_condition_and_its_sparql_select_the_videos(library, where, expected_stems):
    hits = library.search(where=where)

    assert sorted(hit.path.stem for hit in hits) == sorted(expected_stems.split())
    assert hits.total == len(hits)
    assert hits.pending == 0
    selected_digests = {row["image"][-64:] for row in library.sparql(hits.sparql_where)}
    assert selected_digests == {hit.digest for hit in hits}


def test_words_rank_only_the_frames_that_satisfy_the_condition(library):
    hits = library.search("blue", where="cat", cutoff=False)

    assert set(list_scene_hits(hits)) == {("together", 1), ("apart", 1)}


def test_graph_has_one_instance_of_a_concept_for_a_video(library):
    rows = library.sparql("SELECT ?image { ?image a c:cat-n-01 }")

    assert len(rows) == 2


def test_video_counts_once_as_pending_or_unsure(lib, tmp_path):
    write_scene_video(tmp_path / "media/video.mp4", "red", "lime", ("blue", DOG))
    lib.index(tmp_path / "media", objects=False)

    assert lib.search(where="not dog").pending == 1
    assert lib.search(where="iso > 100").unsure == 1
    assert lib.status().unexamined == 1
    assert lib.index().examined == 1
    assert lib.status().unexamined == 0
    assert get_hit_stems(lib.search(where="dog")) == {"video"}
