"""The `encoding` option of `index`."""

import pytest
from support import get_hit_stems, write_coco_file

from semblant import InputError


def test_the_encoding_applies_to_both_tables(lib, photos, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("file,label\nred.png,zorblät\n", "cp1252")
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("file,artist\nred.png,Éva\n", "cp1252")
    lib.index(photos, labels=labels, metadata=catalogue, encoding="cp1252")
    assert get_hit_stems(lib.search(where="given:zorblät and artist = Éva")) == {"red"}


def test_the_encoding_does_not_apply_to_json(lib, photos, tmp_path):
    labels = write_coco_file(photos / "labels.json", {"red.png": [("dog", 1, 1)]}, ["dog"])
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("file,artist\nred.png,Éva\n", "utf-16")
    lib.index(labels=labels, metadata=catalogue, encoding="utf-16")
    assert get_hit_stems(lib.search(where="given:dog and artist = Éva")) == {"red"}


def test_a_bad_option_is_refused_before_indexing(lib, encoder, photos):
    with pytest.raises(InputError, match="`labels=` or `metadata=`"):
        lib.index(photos, encoding="cp1252")
    with pytest.raises(InputError, match="not a text encoding"):
        lib.index(photos, labels=photos, encoding="no-such-codec")
    assert encoder.encoded_images == []
