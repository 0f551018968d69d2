"""A repeated search does not run the text tower again."""

from semblant import Library
from semblant.vision.siglip.models import TextModel


def test_a_search_without_the_cutoff_reuses_the_encoded_texts(real, monkeypatch):
    with Library(real.path) as library:
        library.search("a red zebra")
        monkeypatch.delattr(TextModel, "encode_text")

        assert len(library.search("a red zebra", cutoff=False, limit=3)) == 3
