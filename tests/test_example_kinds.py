"""Vectors, pixel arrays and several pictures as examples, and the vectors of texts."""

import json

import numpy as np
import pytest
from serving import open_test_client
from support import open_fake_library, write_solid_picture
from terminal import run_command

from semblant import InputError

COLOURS = "red", "darkred", "blue", "navy", "lime"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    for colour in COLOURS:
        write_solid_picture(directory / "photos" / f"{colour}.png", colour)
    with open_fake_library(directory / "library") as library:
        library.index(directory / "photos")
        yield library


def list_stems(hits):
    return [hit.path.stem for hit in hits]


def test_vector_ranks_by_cosine(library):
    paths, vectors = library.vectors()
    (vector,) = library.embed_texts(["blue"])
    cosines = vectors @ vector
    for like in (vector, 3 * vector.astype(np.float64), vector.tolist(), vector[None]):
        hits = library.search(like=like)
        assert [hit.path for hit in hits] == [paths[index] for index in np.argsort(-cosines)]
        assert hits[0].score == pytest.approx(cosines.max(), abs=0.01)


def test_pixel_array_is_a_picture(library):
    pixels = np.full((20, 30, 3), (0, 255, 0), np.uint8)
    for like in (pixels, pixels / 255, pixels.transpose(2, 0, 1), pixels[None]):
        assert list_stems(library.search(like=like, limit=1)) == ["lime"]


def test_several_pictures_match_any_and_are_excluded(library):
    examples = library.search(where="name = red or name = blue")
    for like in (examples, [hit.path for hit in examples], [hit.id for hit in examples]):
        stems = list_stems(library.search(like=like))
        assert sorted(stems[:2]) == ["darkred", "navy"]
        assert stems[2:] == ["lime"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"like": np.ones(5)}, "4 dimensions"),
        ({"like": np.zeros(4)}, "zeros"),
        ({"like": np.full(4, np.nan)}, "finite"),
        ({"like": []}, "from 1 to 100"),
        ({"like": np.full((8, 8, 3), 200.0)}, "from 0 to 1"),
        ({"like": np.zeros((8, 8, 8), np.uint8)}, "shape"),
        ({"like": [1, np.ones(4)]}, "either"),
        ({"like": [1, 2], "box": (0, 0, 4, 4)}, "one picture"),
        ({"like": "missing.npy"}, "Cannot read"),
    ],
)
def test_invalid_example_is_rejected(library, options, message):
    with pytest.raises(InputError, match=message):
        library.search(**options)


def test_blank_text_is_rejected(library):
    with pytest.raises(InputError, match="texts"):
        library.embed_texts(["red", " "])


def test_http_takes_a_vector_or_several_pictures(library):
    ids = [hit.id for hit in library.search(where="name = red or name = blue")]
    with open_test_client(library.path) as client:
        (vector,) = client.get("/api/embeddings", params={"text": "lime"}).json()
        by_vector = client.get("/api/search", params={"vector": json.dumps(vector)}).json()
        by_ids = client.get("/api/search", params={"like": ids}).json()
    assert by_vector["hits"][0]["path"].endswith("lime.png")
    assert by_ids["total"] == 3


def test_command_line_embeds_a_text_and_searches_by_it(real, tmp_path):
    output = run_command("embed", "a cat", "--library", real.path).stdout
    np.save(tmp_path / "cat.npy", json.loads(output))
    result = run_command("search", "--like", tmp_path / "cat.npy", "-n", 1, "--library", real.path)
    assert "chelsea" in result.stdout


def test_an_open_file_is_not_read_as_a_list_of_examples(lib, pets):
    with (pets / "dog.png").open("rb") as stream, pytest.raises(InputError, match="BufferedReader"):
        lib.search(like=stream)
