"""Every name that commit ff38be3 documents still exists. New names are allowed."""

import pytest
from interface import NAME_LISTERS
from released import load_answers


@pytest.mark.parametrize("group", NAME_LISTERS)
def test_no_documented_name_is_missing(group, samples, tmp_path):
    current_names = set(NAME_LISTERS[group](tmp_path, samples))

    assert [name for name in load_answers("interface")[group] if name not in current_names] == []
