"""Libraries that commit ff38be3 wrote give its answers, before and after a write migrates them."""

import shutil

import pytest
from released import (
    PAPER_METHODS,
    SIDECAR,
    assert_answers_match,
    collect_library_answers,
    load_answers,
    open_library,
    unpack_fixture,
)
from support import get_hit_stems

from semblant.analysis.tag_writer import TagWriter

FIXTURE_NAMES = ("synthetic", "photographs")

# An example's score subtracts a mean crop, which each int8 build of the real encoder measures anew.
EXAMPLE_SCORE_TOLERANCES = {"synthetic": 1e-4, "photographs": 5e-3}


@pytest.fixture
def current_tags(monkeypatch):
    """Treat a library's stored tags as current, so that `index` does nothing but migrate it."""
    monkeypatch.setattr(TagWriter, "update_stale_tags", lambda tag_writer: None)


def hash_files(directory, pattern):
    return {
        path.relative_to(directory): hash(path.read_bytes()) for path in directory.glob(pattern)
    }


def read_derived_files(library_path):
    """Return the vector and index files. An index that is fitted again gets a new file name."""
    return hash_files(library_path, "vectors/*") | hash_files(library_path, "index/*")


@pytest.mark.usefixtures("current_tags")
@pytest.mark.parametrize("name", FIXTURE_NAMES)
@pytest.mark.parametrize("is_migrated", [False, True])
def test_answers_are_those_of_the_release(name, is_migrated, tmp_path):
    with open_library(name, unpack_fixture(name, tmp_path / "library")) as library:
        if is_migrated:
            library.index()
            assert library.status().format > 6

        answers = collect_library_answers(name, library)
        assert_answers_match(answers, load_answers(name), EXAMPLE_SCORE_TOLERANCES[name])
        assert library.check().problems == ()


@pytest.mark.usefixtures("current_tags")
@pytest.mark.parametrize(
    ("name", "method"),
    [("synthetic", "default"), *(("photographs", each) for each in ("default", *PAPER_METHODS))],
)
def test_indexing_recomputes_nothing(name, method, tmp_path):
    path = unpack_fixture(name, tmp_path / "library")
    original_files = read_derived_files(path)
    events = []

    with open_library(name, path, progress=events.append) as library:
        library.index(method=method)

    expected_stages = {"Scanning", "Upgrading", "Looking for text", "Reading text"}
    assert {event.stage for event in events} <= expected_stages
    assert read_derived_files(path) == original_files


def test_index_retags_offline_pictures_from_their_stored_data(tmp_path):
    path = unpack_fixture("photographs", tmp_path / "library")
    original_vectors = hash_files(path, "vectors/*")
    conditions = ["cat", "chelsea", "masonry", "motorcycle", "person = 1", "given:saucer"]
    events = []

    with open_library("photographs", path, progress=events.append) as library:
        expected = [get_hit_stems(library.search(where=where)) for where in conditions]
        old_scores = [hit.score for hit in library.search(where="cup or spoon")]
        report = library.index()

        assert "Tagging" in {event.stage for event in events}
        assert report.examined == 0
        assert [get_hit_stems(library.search(where=where)) for where in conditions] == expected
        assert [hit.score for hit in library.search(where="cup or spoon")] != old_scores
        assert library.check().problems == ()
    assert hash_files(path, "vectors/*") == original_vectors


@pytest.mark.usefixtures("current_tags")
def test_stored_pictures_are_recognized_in_a_new_directory(samples, tmp_path):
    """The fixture's own files are offline, so only these can be encoded or measured again."""
    path = unpack_fixture("photographs", tmp_path / "library")
    original_files = read_derived_files(path)
    pictures = shutil.copytree(samples, tmp_path / "pictures")
    (pictures / "rocket.xmp").write_text(SIDECAR)

    with open_library("photographs", path) as library:
        reports = [library.index(pictures, method=method) for method in PAPER_METHODS]

        assert reports[0].moved == len(list(samples.iterdir()))
        assert [(report.examined, report.measured) for report in reports] == [(0, 0)] * 3
        assert library.status().pictures == load_answers("photographs")["status"]["pictures"]
    assert read_derived_files(path) == original_files


def test_search_uses_the_stored_vector_index(tmp_path):
    path = unpack_fixture("synthetic", tmp_path / "library")
    with open_library("synthetic", path) as library:
        assert not library.search("any text").exact

    shutil.rmtree(path / "index")
    with open_library("synthetic", path) as library:
        assert library.search("any text").exact


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_search_uses_the_stored_method_file(method, tmp_path):
    """A search that cannot load the file fits the method again, and says so in a note."""
    path = unpack_fixture("photographs", tmp_path / "library")
    with open_library("photographs", path) as library:
        assert library.search(like=3, method=method).notes == ()

    shutil.rmtree(path / "index")
    with open_library("photographs", path) as library:
        assert len(library.search(like=3, method=method).notes) == 1
