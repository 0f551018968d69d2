"""The order in which `Library.concepts` completes a prefix."""

import pytest
from support import open_fake_library, write_solid_picture


@pytest.mark.parametrize("prefix", ["sofa", "Sofá"])
def test_label_matches_precede_synonym_matches_whatever_their_accents(tmp_path, prefix):
    for colour in ("red", "green", "blue"):
        write_solid_picture(tmp_path / f"photos/{colour}.png", colour)
    labels = tmp_path / "labels.csv"
    labels.write_text(
        "file,label\nred.png,couch\ngreen.png,couch\nblue.png,sofá azul\n", encoding="utf-8"
    )
    library = open_fake_library(tmp_path / "library")
    library.index(tmp_path / "photos", labels=labels)
    completions = library.concepts(prefix=prefix)
    assert [concept.label for concept in completions[:2]] == ["sofá azul", "couch"]
