"""Date ranges, lists and IRIs in a catalogue's cells, and sorting by its columns."""

import pytest
from serving import open_test_client
from support import write_object_picture
from typed_queries import index_pictures, join_stems

from semblant import InputError

AAT = "http://vocab.getty.edu/aat/300008057"
TABLE = f"""file,Date,Subject,Title,Height cm,Concept
a,1890-95,architecture; ruins,War; Peace,30,{AAT}
b,c. 1890,ruins,Peace,4,{AAT}; urn:x:2
c,19th century,portrait|Ruins,Éclair,100,https://example.org/a;b
d,before 1900,ancient ruins,zebra,,http://example.org/a b>
e,1905-10,portrait,Study 10,4,
f,500 BC,,Study 9,7,
g,after 1950,architecture;,,8,
h,1892,architecture,,9,
i,unreadable,,,10,
j,1650,,,11,
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("museum")
    for index, stem in enumerate("abcdefghij"):
        write_object_picture(directory / "photos" / f"{stem}.png", size=(200 - index, 100))
    (directory / "table.csv").write_text(TABLE, encoding="utf-8")
    with index_pictures(directory / "photos", metadata=directory / "table.csv") as library:
        yield library


def list_stems(hits):
    return "".join(hit.path.stem for hit in hits)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("date < 1900", "a b c d f h j"),
        ("date >= 1900", "e g"),
        ("not date < 1893", "e g"),
        ("date = 1892", "h"),
        ("date = 1890s", "a h"),
        ("date = 19th century", "a b c h"),
        ("date != 19th century", "e f g j"),
        ("date == 19th century", "c"),
        ("date > 1907", "g"),
        ("date < 100 BC", "f"),
        ("date = after 1900", "e g"),
        ("date = unreadable", "i"),
        ("date contains century and date < 1900", "c"),
        ("date_as_date < 1900", "a b c d f h j"),
        ("not date_as_date < 1900", "e g"),
        ("subject = ruins", "a b c"),
        ("subject != ruins", "d e g h"),
        ("subject = 'architecture;ruins'", "a"),
        ("subject == ruins", "b"),
        ("subject contains 'e; r'", "a"),
        ("title = peace", "b"),
        (f"concept = {AAT}", "a b"),
    ],
)
def test_condition_and_its_sparql_select_the_same_rows(library, where, expected):
    hits = library.search(where=where)
    assert join_stems(hits) == expected
    rows = library.sparql(hits.sparql_where)
    assert sorted(row["path"] for row in rows) == sorted(str(hit.path) for hit in hits)


def test_single_dates_take_precedence_over_their_ranges(tmp_path):
    cells = {"a": "c. 1890", "b": "1890", "c": "1910", "d": "1880-85", "e": "1911"}
    for stem in cells:
        write_object_picture(tmp_path / "photos" / f"{stem}.png")
    rows = [f"{stem},{cell}" for stem, cell in {"file": "Date", **cells}.items()]
    (tmp_path / "table.csv").write_text("\n".join(rows))
    with index_pictures(tmp_path / "photos", metadata=tmp_path / "table.csv") as library:
        hits = library.search(where="date_as_date < 1890-06")
        assert join_stems(hits) == "a b d"
        assert len(library.sparql(hits.sparql_where)) == 3
        assert join_stems(library.search(where="date_as_date != 1890")) == "c d e"
        assert list_stems(library.search(sort="date_as_date, name")) == "dabce"


def test_partial_overlap_is_unsure(library):
    assert join_stems(library.search(where="date = 1892", unsure=True)) == "a b c d i"


def test_invalid_date_is_rejected(library):
    with pytest.raises(InputError, match="no date"):
        library.search(where="date < soon")
    with pytest.raises(InputError, match="open end"):
        library.search(where="date < before 1900")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("19th century", "a b c h"),
        ("red from the nineteenth century", "a b c h"),
        ("before 1900", "a b c d f h j"),
        ("before 1700", "f j"),
        ("1890s", "a h"),
        ("c. 1890", "a b h"),
        ("early 20th century", "e"),
        ("5th century BC", "f"),
        ("1650", "j"),
    ],
)
def test_typed_date_matches_ranges(library, text, expected):
    assert join_stems(library.search(text)) == expected


def test_rdf_has_items_iris_and_bounds(library):
    def select_values(stem, predicate):
        query = f"""SELECT ?value (isIRI(?value) AS ?iri) {{
            ?image field:file "{stem}" ; {predicate} ?value }}"""
        return {(str(row["value"]), row["iri"]) for row in library.sparql(query)}

    assert select_values("a", "dcterms:subject") == {("architecture", False), ("ruins", False)}
    assert select_values("a", "dcterms:title") == {("War; Peace", False)}
    assert select_values("b", "field:concept") == {(AAT, True), ("urn:x:2", True)}
    assert select_values("c", "field:concept") == {("https://example.org/a;b", True)}
    assert select_values("d", "field:concept") == {("http://example.org/a b>", False)}
    assert select_values("d", "field:dateFrom") == set()
    ((first_second, _),) = select_values("f", "field:dateFrom")
    assert first_second == "-0499-01-01T00:00:00"


@pytest.mark.parametrize(
    ("sort", "expected"),
    [
        ("date asc", "fjcbahdegi"),
        ("-date", "gedhabcjfi"),
        ("height cm, name", "befghijacd"),
        ("height_cm desc, name desc", "cajihgfebd"),
        ("title, name", "cbfeadghij"),
        ("width", "jihgfedcba"),
    ],
)
def test_hits_sort_by_any_field(library, sort, expected):
    assert list_stems(library.search(sort=sort)) == expected
    assert list_stems(library.search("red", sort=sort, offset=2, limit=3)) == expected[2:5]


def test_unknown_sort_field_lists_the_fields(library):
    with pytest.raises(InputError, match="height_cm"):
        library.search(sort="weight")


def test_http_sorts_by_a_field(library):
    with open_test_client(library.path) as client:
        response = client.get("/api/search", params={"sort": "date asc", "limit": 1})
    assert response.json()["hits"][0]["path"].endswith("f.png")


@pytest.mark.parametrize("header", ["Production", "Year", "Dating"])
def test_ranges_are_found_under_any_header(tmp_path, header):
    cells = {"a": "1890", "b": "1910", "c": "18th century"}
    for stem in cells:
        write_object_picture(tmp_path / "photos" / f"{stem}.png")
    rows = [f"{stem},{cell}" for stem, cell in {"file": header, **cells}.items()]
    (tmp_path / "table.csv").write_text("\n".join(rows))
    with index_pictures(tmp_path / "photos", metadata=tmp_path / "table.csv") as library:
        assert join_stems(library.search(where=f"{header} < 1900")) == "a c"
