"""The text in the frames of a video."""

import pytest
from printed_text import encode_text, use_instant_reader
from typed_queries import index_pictures
from video_scenes import get_scene_index, list_scene_hits, write_frames_video

SLIDES = {"red": "Welcome", "lime": "Welcome\nQuarterly budget", "blue": "Questions"}


@pytest.fixture
def directory(tmp_path, monkeypatch):
    use_instant_reader(monkeypatch)
    frames = [encode_text(text, colour) for colour, text in SLIDES.items()]
    return write_frames_video(tmp_path / "videos" / "talk.mkv", frames).parent


def test_words_find_their_frame(directory):
    library = index_pictures(directory, objects=False, text=False)
    assert library.status().pending == {"text": 1}

    assert library.index(objects=False).analyzed == {"text": 1}

    assert list_scene_hits(library.search("quarterly budget")) == [("talk", 1)]
    hits = library.search(where="text contains questions")
    assert list_scene_hits(hits) == [("talk", 2)]
    assert len(library.sparql(hits.sparql_where)) == 1
    assert not library.search(where="not text contains questions")
    lines = library.picture(hits[0].id).text_lines
    assert [(line.text, get_scene_index(line.time)) for line in lines] == [
        ("Welcome", 0),
        ("Quarterly budget", 1),
        ("Questions", 2),
    ]


def test_only_all_reads_more_frames_than_the_limit(directory, monkeypatch):
    monkeypatch.setattr("semblant.analysis.text_pass._MAX_FRAMES_PER_VIDEO", 2)
    library = index_pictures(directory, objects=False)
    assert not library.search(where="text contains questions")

    library.index(objects=False, text="all")

    assert library.search(where="text contains questions")
