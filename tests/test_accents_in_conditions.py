"""Conditions and their SPARQL compare text without its accents."""

from pathlib import Path

import pytest
from support import get_hit_stems, open_fake_library, write_object_picture
from test_keywords import build_keyword_packet

KEYWORDS_BY_PATH = {
    "Tromsø/harbour": "Kraków",
    "Tromsø/Straße": "Łódź",
    "Bodo/plain": "Krakow",
    "Bodo/night": "上海外滩的夜景",
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("accents")
    for path, keyword in KEYWORDS_BY_PATH.items():
        picture_path = write_object_picture(directory / f"photos/{path}.png")
        picture_path.with_suffix(".xmp").write_bytes(build_keyword_packet([keyword]))
    library = open_fake_library(directory / "library")
    library.index(directory / "photos")
    return library


@pytest.mark.parametrize(
    ("condition", "expected_stems"),
    [
        ("keyword = krakow", {"harbour", "plain"}),
        ("keyword = KRAKÓW", {"harbour", "plain"}),
        ("keyword != krakow", {"Straße", "night"}),
        ("keyword = lodz", {"Straße"}),
        ("keyword contains 夜景", {"night"}),
        ("folder = tromso", {"harbour", "Straße"}),
        ("folder = Bodø", {"plain", "night"}),
        ("name = strasse", {"Straße"}),
        ("keyword contains abcdefghijklmnopqrstuvwxyz0123456789", set()),  # a REPLACE for each
    ],
)
def test_condition_and_its_sparql_ignore_accents(library, condition, expected_stems):
    hits = library.search(where=condition)
    rows = library.sparql(hits.sparql_where)

    assert get_hit_stems(hits) == expected_stems
    assert {Path(row["path"]).stem for row in rows} == expected_stems
