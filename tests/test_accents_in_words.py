"""Typed words match captions whatever their accents, and inside Chinese and Japanese text."""

import sqlite3
from contextlib import closing

import pytest
from support import ColourEncoder, open_fake_library, write_object_picture
from test_migrations import unpack_library

from semblant.common.text_folding import fold_text
from semblant.ontology.taxonomy import Concept, Taxonomy
from semblant.ontology.vocabulary import split_search_terms
from semblant.storage.full_text import search_full_text

CAPTIONS_BY_STEM = {
    "norway": "Tromsø harbour",
    "poland": "Łódź",
    "street": "Große Straße",
    "plain": "Bodo",
    "shanghai": "上海外滩的夜景很美",
    "tokyo": "東京タワーの写真",
    "russia": "Новогодняя ёлка",
}


class AnyTextEncoder(ColourEncoder):
    def encode_text(self, text):
        return super().encode_text("white")


@pytest.fixture(scope="module")
def captioned_library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("captions")
    for stem in CAPTIONS_BY_STEM:
        write_object_picture(directory / f"photos/{stem}.png")
    rows = [f"{stem}.png,{caption}" for stem, caption in CAPTIONS_BY_STEM.items()]
    table = directory / "notes.csv"
    table.write_text("\n".join(["file,note", *rows]), encoding="utf-8")
    library = open_fake_library(directory / "library", encoder=AnyTextEncoder())
    library.index(directory / "photos", metadata=table)
    return library


@pytest.mark.parametrize(
    ("text", "expected_stem"),
    [
        ("tromso", "norway"),
        ("TROMSØ harbours", "norway"),
        ("lodz", "poland"),
        ("strasse", "street"),
        ("Straße", "street"),
        ("Bodø", "plain"),
        ("夜景", "shanghai"),
        ("タワー", "tokyo"),
        ("елка", "russia"),
    ],
)
def test_words_match_the_folded_text(captioned_library, text, expected_stem):
    hits = captioned_library.search(text, literal=True)  # Bodø is also a location

    matching_stems = {
        hit.path.stem for hit in hits if any(term.matches_user_text for term in hit.evidence)
    }
    assert matching_stems == {expected_stem}


def test_format_6_text_is_found_as_typed_and_folded_after_the_next_index(tmp_path):
    library = unpack_library(tmp_path)
    caption = "Tromsø 上海的夜景"
    with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as db:
        with db:
            picture_id, space_id = db.execute("SELECT picture, space FROM encodings").fetchone()
            db.execute(
                "INSERT OR REPLACE INTO texts (rowid, body) VALUES (?, ?)", (picture_id, caption)
            )
            db.execute("UPDATE pictures SET title = ? WHERE id = ?", (caption, picture_id))
            db.execute("UPDATE revision SET texts = value")
        assert len(search_full_text(db, space_id, ["tromsø"])) == 1

        library.index()

        assert len(search_full_text(db, space_id, ["tromso", "夜景"])) == 1


def test_folded_index_passes_the_integrity_check(captioned_library):
    assert captioned_library.check().ok


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Krako\u0301w", "krakow"),
        ("Ærøskøbing", "aeroskobing"),
        ("İSTANBUL", "istanbul"),
        ("Đà Nẵng", "da nang"),
        ("ΟΔΌΣ", "οδοσ"),
        ("чайка", "чайка"),
        ("ガス", "ガス"),
        ("मोती", "मोती"),
    ],
)
def test_fold_text_removes_accents_but_keeps_distinct_letters(text, expected):
    assert fold_text(text) == expected


def test_search_terms_keep_a_run_of_ideographs_together():
    assert split_search_terms("上海 夜景2019, Tromsø") == ["上海", "夜景", "2019", "tromsø"]


def test_user_label_is_found_without_accents_unless_that_is_a_vocabulary_word():
    labels = [Concept("given.lodz", "Łódź", (), None), Concept("given.rose", "Rosé", (), None)]

    mentions = Taxonomy(labels).find_mentions("lodz, rose, rosé")

    assert [concept.label for concept, _, _ in mentions] == ["Łódź", "rose", "Rosé"]
