"""Finding pictures by the text in them."""

import csv

import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base
from printed_text import get_line_box, use_instant_reader, write_encoded_text
from typed_queries import index_pictures, join_stems

TEXTS = {
    "router": "Guest network\nWi-Fi passw0rd: sesame",
    "ticket": "Booking reference\nK7O2ZP\nTel 020 7946 0321",
    "receipt": "GROCERYSTORE\n2 orange juice\nrestauramt\nCafé Müller",
    "station": "出口\n東京駅はこちら",
    "sign": "NO\nPARKING\nbeech avenue",
    "letter": '=cmd() "Dear" <b>Anna</b>,\nINV-20931',
    "article": "polar night\nand many more words follow here\nuntil a bear comes",
    "invoice": "Invoice\nPaid 05/03/2021\nGB29 NWBK 6016 1331 9268 19",
    "error": "Page not found",
    "blank": "",
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("text") / "pictures"
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2019:05:01 12:00:00"}
    for stem, text in TEXTS.items():
        write_encoded_text(directory / f"{stem}.png", text, exif=exif)
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_instant_reader(monkeypatch)
        return index_pictures(directory, objects=False)


def list_text_hits(hits):
    return [hit for hit in hits if any(evidence.text_line for evidence in hit.evidence)]


@pytest.mark.parametrize(
    ("query", "stem", "line_index"),
    [
        ("sesame", "router", 1),
        ("wifi password", "router", 1),
        ("screenshot of the guest network", "router", 0),
        ("sesame in 2019", "router", 1),
        ("what's our wifi password?", "router", 1),
        ("guest networks", "router", 0),
        ("invoice from 2021", "invoice", 0),
        ("05/03/2021", "invoice", 1),
        ("GB29NWBK60161331926819", "invoice", 2),
        ("page not found", "error", 0),
        ("K702ZP", "ticket", 1),
        ("my flight K7O2ZP", "ticket", 1),
        ("02079460321", "ticket", 2),
        ("grocery", "receipt", 0),
        ("grocery store", "receipt", 0),
        ("restaurant", "receipt", 2),
        ("cafe muller", "receipt", 3),
        ("東京", "station", 1),
        ("no parking", "sign", 0),
        ("Anna", "letter", 0),
        ("INV-20931", "letter", 1),
    ],
)
def test_words_find_their_line(library, query, stem, line_index):
    hits = library.search(query)

    assert hits[0].path.stem == stem
    assert hits[0].box == get_line_box(line_index)
    assert len(list_text_hits(hits)) == 1


@pytest.mark.parametrize(
    "query",
    ["range", "beach", "K7Q9ZP", "京東", "polar bear", "sesame in 2021", "2021", "a", 'x" OR "y*'],
)
def test_similar_words_do_not_match(library, query):
    assert not list_text_hits(library.search(query))


@pytest.mark.parametrize(
    ("condition", "expected_stems"),
    [
        ('text contains "ANGE jui"', "receipt"),
        ('text contains "no parking"', "sign"),
        ('text contains "muller" or text contains "京駅"', "receipt station"),
        ('text contains "k7"', "ticket"),
        ('text contains "()"', "letter"),
        ('text = "no"', "sign"),
        ('text contains "1 9268 1"', "invoice"),
        ('text = "range"', ""),
        ('text = "orange" and name contains rec', "receipt"),
        ('not text contains "e"', "blank station"),
    ],
)
def test_conditions_agree_with_sparql(library, condition, expected_stems):
    hits = library.search(where=condition)

    assert join_stems(hits) == expected_stems
    assert len(library.sparql(hits.sparql_where)) == len(hits)


def test_a_condition_reports_its_line(library):
    (hit,) = library.search(where='text contains "juice"')

    assert hit.box == get_line_box(1)
    assert hit.why == "where: text 2 orange juice"


def test_a_name_with_many_spellings_does_not_match_within_words(tmp_path, monkeypatch):
    use_instant_reader(monkeypatch)
    for index, punctuation in enumerate(["", *",.;:!?)/-"]):
        write_encoded_text(tmp_path / "pictures" / f"letter{index}.png", f"Anna{punctuation}")
    write_encoded_text(tmp_path / "pictures" / "map.png", "Savannah")
    library = index_pictures(tmp_path / "pictures", objects=False)

    stems = {hit.path.stem for hit in library.search("Anna")}

    assert "letter0" in stems
    assert "map" not in stems


def test_the_interpretation_does_not_quote_a_deleted_picture(tmp_path, monkeypatch):
    use_instant_reader(monkeypatch)
    deleted_path = write_encoded_text(tmp_path / "pictures" / "login.png", "anna:hunter2")
    write_encoded_text(tmp_path / "pictures" / "letter.png", "Dear Anna")
    library = index_pictures(tmp_path / "pictures", objects=False)
    deleted_path.unlink()
    library.index(objects=False)

    hits = library.search("Anna")

    assert join_stems(hits) == "letter"
    assert "hunter2" not in hits.interpretation[0].condition


def test_csv_has_the_text_and_no_formula(library, tmp_path):
    library.export("csv", tmp_path / "pictures.csv")

    with (tmp_path / "pictures.csv").open(encoding="utf-8-sig") as file:
        texts = {row["text"] for row in csv.DictReader(file)}
    assert "NO PARKING beech avenue" in texts
    assert """'=cmd() "Dear" <b>Anna</b>, INV-20931""" in texts
