"""Index files that commit ff38be3 saved."""

import pytest
from released import assert_answers_match, collect_index_answers, load_answers, unpack_fixture

from semblant.index import load

EXPECTED_ANSWERS = load_answers("indexes")


@pytest.fixture(scope="module")
def index_directory(tmp_path_factory):
    return unpack_fixture("indexes", tmp_path_factory.mktemp("indexes"))


@pytest.mark.parametrize("kind", EXPECTED_ANSWERS)
def test_answers_are_those_of_the_release(kind, index_directory):
    answers = collect_index_answers(load(index_directory / kind))

    assert_answers_match(answers, EXPECTED_ANSWERS[kind])


@pytest.mark.parametrize("kind", EXPECTED_ANSWERS)
def test_saving_a_loaded_index_reproduces_its_file(kind, index_directory, tmp_path):
    """This fails if `load` ignores an array or a setting, or if `save` renames one."""
    load(index_directory / kind).save(tmp_path / kind)

    assert (tmp_path / kind).read_bytes() == (index_directory / kind).read_bytes()
