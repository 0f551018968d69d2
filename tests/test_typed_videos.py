"""Typed queries that ask for videos."""

import pytest
from support import ColourEncoder, open_fake_library, write_solid_picture
from video_scenes import write_scene_video


class AnyTextEncoder(ColourEncoder):
    def encode_text(self, text):
        return super().encode_text("red")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("media")
    write_scene_video(directory / "1.mp4", "red", "blue")
    write_solid_picture(directory / "2.png", "red")
    library = open_fake_library(tmp_path_factory.mktemp("library"), encoder=AnyTextEncoder())
    library.index(directory, objects=False, text=False)
    return library


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("videos", ["1.mp4"]),
        ("videos of dogs", ["1.mp4"]),
        ("a video of a dog", ["1.mp4"]),
        ("beach videos", ["1.mp4"]),
        ("vidéos de chiens", ["1.mp4"]),
        ("犬の動画", ["1.mp4"]),
        ("dogs, no videos", ["2.png"]),
        ("video game", ["1.mp4", "2.png"]),
        ("a man watching a video", ["1.mp4", "2.png"]),
        ("photos and videos of dogs", ["1.mp4", "2.png"]),
    ],
)
def test_video_noun_selects_the_type(library, text, expected_names):
    hits = library.search(text, cutoff=False)

    assert sorted(hit.path.name for hit in hits) == expected_names


def test_interpretation_shows_the_condition(library):
    (phrase,) = library.search("videos of dogs").interpretation

    assert (phrase.phrase, phrase.kind, phrase.condition) == ("videos", "type", "type = video")
