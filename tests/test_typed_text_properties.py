"""Any text is searched without an error, whatever its phrases become."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tagged_pictures import OSLO, write_takeout_sidecar
from typed_queries import index_pictures, write_dated_picture

from semblant.common.text_folding import fold_text
from semblant.understanding.typed_text import load_function_words

NOUNS = "dog dogs cat cars person street Oslo Tokyo Anna Rose Zyx beach 犬 Hund собаки".split()
NUMBERS = "0 1 2 13 31 99 0042 1820 2019 2099 9999 90s 3rd 2019-02-30 1/2/03 \u0663".split()
FUNCTION_WORDS = sorted(load_function_words())
SEPARATORS = [" ", " ", " ", "", "-", " -", ", ", "/", ".", '"', "*", "\0", "\u0301"]

words = st.sampled_from(NOUNS) | st.sampled_from(NUMBERS) | st.sampled_from(FUNCTION_WORDS)
texts = st.lists(st.tuples(words, st.sampled_from(SEPARATORS)).map("".join), min_size=1, max_size=7)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("properties") / "photos"
    write_dated_picture(directory / "Zyx 2019/a.png", "2019-07-04", ("dog", 10, 10))
    write_dated_picture(directory / "beach/Rose_0042.png", "2020-02-29")
    write_takeout_sidecar(
        directory / "beach/Rose_0042.png.json", geoData=OSLO, people=[{"name": "Anna Rose"}]
    )
    return index_pictures(directory)


@settings(max_examples=300, deadline=None)
@given(text=texts.map("".join), cutoff=st.booleans())
def test_every_hit_satisfies_the_required_conditions(library, text, cutoff):
    hits = library.search(text, cutoff=cutoff)

    for phrase in hits.interpretation:
        if phrase.is_required:
            expected_ids = {hit.id for hit in library.search(where=phrase.condition)}
            assert {hit.id for hit in hits} <= expected_ids


def test_function_words_are_folded():
    assert [phrase for phrase in FUNCTION_WORDS if fold_text(phrase) != phrase] == []
