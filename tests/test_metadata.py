"""Catalogues, keywords and sidecars, in `index`, `where` and RDF."""

import shutil

import pytest
import rdflib
from PIL.ExifTags import Base as Tag
from rdflib.namespace import DCTERMS
from support import get_hit_stems, write_object_picture, write_solid_picture

from semblant import InputError

CATALOGUE_CSV = """Accession number,Title,Artist,Date,Height (cm),On display,Room
INV 1,Night,"Gogh, Vincent van",1889-06,73.7,yes,5
INV 2,"Night ""}<b>",Anna Ancher,1905,45,no,12
INV 3,Lost,,1700,1,no,1
"""


@pytest.fixture
def picture_directory(tmp_path):
    colours = {"INV 1": "red", "INV 2_front": "blue", "INV 2_back": "navy", "x": "lime"}
    for name, colour in colours.items():
        write_solid_picture(tmp_path / f"photos/{name}.png", colour)
    return tmp_path / "photos"


@pytest.fixture
def catalogue_path(tmp_path):
    (tmp_path / "catalogue.csv").write_text(CATALOGUE_CSV)
    return tmp_path / "catalogue.csv"


def search_stems(lib, where):
    return get_hit_stems(lib.search(where=where, limit=None))


FIRST_OBJECT_STEMS = {"INV 1"}
SECOND_OBJECT_STEMS = {"INV 2_front", "INV 2_back"}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("title = night", FIRST_OBJECT_STEMS),
        ("title contains night", FIRST_OBJECT_STEMS | SECOND_OBJECT_STEMS),
        ("title != night", SECOND_OBJECT_STEMS),
        ("artist ~ gogh", FIRST_OBJECT_STEMS),
        ("date < 1900", FIRST_OBJECT_STEMS),
        ("date = 1889-06", FIRST_OBJECT_STEMS),
        ("date >= 1905", SECOND_OBJECT_STEMS),
        ("height_cm > 45", FIRST_OBJECT_STEMS),
        ("'Height (cm)' <= 45", SECOND_OBJECT_STEMS),
        ("height cm = 73.7", FIRST_OBJECT_STEMS),
        ("room > 9", SECOND_OBJECT_STEMS),
        ("on display", FIRST_OBJECT_STEMS),
        ("on_display = no and name ~ back", {"INV 2_back"}),
        ("accession number = 'inv 2'", SECOND_OBJECT_STEMS),
    ],
)
def test_columns_are_typed_fields(lib, picture_directory, catalogue_path, where, expected):
    lib.index(picture_directory, metadata=catalogue_path)
    assert search_stems(lib, where) == expected


def test_import_is_reported_and_invalid_conditions_are_refused(
    lib, picture_directory, catalogue_path
):
    imported = lib.index(picture_directory, metadata=catalogue_path).metadata
    assert imported.pictures == 3
    assert imported.unmatched == ("line 4: INV 3",)
    assert lib.status().fields["height_cm"] == "number"
    assert lib.search(where="date < 1900")[0].why == "where: date 1889-06-01"
    assert "Gogh, Vincent van" in lib.search(where="artist = gogh").notes[0]
    for where, message in [
        ("room = big", "no number"),
        ("title > 3", "is text"),
        ("rom = x", "on_display"),
    ]:
        with pytest.raises(InputError, match=message):
            lib.search(where=where)


def test_reimporting_replaces_the_catalogue(lib, picture_directory, catalogue_path, tmp_path):
    lib.index(picture_directory, metadata=catalogue_path)
    triple_count = lib.sparql("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }")
    lib.index(metadata=catalogue_path)
    assert lib.sparql("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }") == triple_count
    catalogue_path.write_text("id,title\nINV 1,Day")
    lib.index(metadata=catalogue_path)
    assert search_stems(lib, "title ~ a or title ~ i") == FIRST_OBJECT_STEMS
    assert list(lib.status().fields) == ["id", "title"]
    (second_table := tmp_path / "more.csv").write_text("id,title,room\nINV 2,Dusk,4\nINV 1,Noon,1")
    lib.index(metadata=second_table)
    assert search_stems(lib, "title = noon and room = 1") == FIRST_OBJECT_STEMS
    catalogue_path.write_text("id,room\nINV 1,attic")
    with pytest.raises(InputError, match=r"room is text in .* and integer in"):
        lib.index(metadata=catalogue_path)
    assert lib.forget(second_table) == 3
    assert search_stems(lib, "title = day") == FIRST_OBJECT_STEMS


def test_row_survives_an_edit_of_its_file(lib, picture_directory, catalogue_path):
    lib.index(picture_directory, metadata=catalogue_path)
    write_solid_picture(picture_directory / "INV 1.png", "orange", (30, 20))
    lib.index()
    assert search_stems(lib, "title = night") == FIRST_OBJECT_STEMS


@pytest.mark.parametrize("base", ["https://example.org/o", "https://example.org/o#"])
def test_export_uses_base_iri_and_dublin_core(lib, picture_directory, catalogue_path, base):
    lib.index(picture_directory, metadata=catalogue_path)
    text = lib.export("rdfxml", base_iri=base)
    graph = rdflib.Graph().parse(data=text, format="xml")
    namespace = rdflib.Namespace(base if "#" in base else f"{base}/")
    assert str(picture_directory) not in text
    first_object, second_object = namespace["INV%201"], namespace["INV%202"]
    assert graph.value(first_object, DCTERMS.creator).value == "Gogh, Vincent van"
    assert graph.value(first_object, DCTERMS.identifier).value == "INV 1"
    assert graph.value(first_object, DCTERMS.date).datatype == rdflib.XSD.gYearMonth
    assert graph.value(first_object, rdflib.URIRef("urn:semblant:fields#height_cm")).value == 73.7
    assert graph.value(second_object, DCTERMS.title).value == 'Night "}<b>'
    assert set(graph.objects(second_object, DCTERMS.hasPart)) == {
        second_object + f"/INV%202_{side}.png" for side in ("front", "back")
    }
    with pytest.raises(InputError, match="not an IRI"):
        lib.export(base_iri="my objects> <")


def write_metadata_sidecar(path, rating=None, keywords=None, caption=None):
    items = "".join(f"<rdf:li>{keyword}</rdf:li>" for keyword in keywords or ())
    path.write_text(f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
 xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/">
{"" if rating is None else f"<xmp:Rating>{rating}</xmp:Rating>"}
{"" if keywords is None else f"<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>"}
{"" if caption is None else f"<dc:description>{caption}</dc:description>"}
</rdf:Description></rdf:RDF></x:xmpmeta>""")
    return path


@pytest.fixture
def tagged_directory(tmp_path):
    exif = {Tag.XPKeywords: "Anna;Paris;dogs".encode("utf-16-le"), Tag.Rating: 2}
    write_object_picture(tmp_path / "shots/a.png", ("dog", 5, 5), ("dog", 50, 5), exif=exif)
    write_object_picture(tmp_path / "shots/b.png", ("cat", 5, 5))
    return tmp_path / "shots"


def test_keywords_are_concepts_and_do_not_exclude_detections(lib, tagged_directory):
    lib.index(tagged_directory)
    assert (
        search_stems(lib, "anna and paris and dog = 2")
        == search_stems(lib, "keyword = anna")
        == {"a"}
    )
    assert search_stems(lib, "not anna") == {"b"}
    assert search_stems(lib, "plant") == set()
    assert lib.search(where="anna")[0].why == "where: Anna given"


def test_sidecars_override_embedded_metadata_and_are_rescanned(lib, tagged_directory, encoder):
    lib.index(tagged_directory)
    write_metadata_sidecar(tagged_directory / "a.png.xmp", rating=5)
    write_metadata_sidecar(
        tagged_directory / "b.XMP", keywords=["dog", "Bo"], caption="On the stairs"
    )
    lib.index()
    assert search_stems(lib, "rating = 5 and anna") == {"a"}
    assert search_stems(lib, "bo and dog and cat and caption contains stairs") == {"b"}
    assert search_stems(lib, "animal = 1") == set()  # the dog was not counted
    write_metadata_sidecar(tagged_directory / "a.png.xmp", keywords=[])
    (tagged_directory / "b.XMP").unlink()
    lib.index()
    assert search_stems(lib, "rating = 2 and not given:dog or given:dog") == set()
    assert len(encoder.encoded_images) == 2
    assert search_stems(lib, "rating = 2") == {"a"}
    with pytest.raises(InputError, match="not a concept"):
        lib.search(where="anna")


def test_malformed_or_offline_sidecar_keeps_its_metadata(lib, tagged_directory, tmp_path):
    path = write_metadata_sidecar(tagged_directory / "b.xmp", rating=4)
    lib.index(tagged_directory)
    path.write_text("<x:xmpmeta")
    (skipped,) = lib.index().skipped
    assert skipped.path == path
    assert search_stems(lib, "rating = 4") == {"b"}
    shutil.move(tagged_directory, tmp_path / "unplugged")
    lib.index()
    assert search_stems(lib, "rating = 4") == {"b"}


def test_keywords_do_not_shadow_built_in_concepts(lib, tagged_directory):
    write_metadata_sidecar(tagged_directory / "b.xmp", keywords=["#cars", "*dog", "Anna Smith"])
    lib.index(tagged_directory)
    assert search_stems(lib, "dog = 2") == {"a"}
    assert search_stems(lib, "given:car and '*dog'") == {"b"}
    assert search_stems(lib, "keyword ~ anna") == {"a", "b"}
    assert search_stems(lib, "keyword != nobody") == {"a", "b"}
    assert "Smith" not in lib.export(where="dog")
    lib.forget(tagged_directory)
    assert "Anna" not in lib.export()


def test_sidecars_of_copies_and_raw_files_are_merged(lib, tagged_directory):
    shutil.copy(tagged_directory / "b.png", tagged_directory / "c.png")
    write_metadata_sidecar(tagged_directory / "b.xmp", rating=5, keywords=["Portfolio"])
    write_metadata_sidecar(tagged_directory / "c.CR2.xmp", rating=1, keywords=["Blaze"])
    lib.index(tagged_directory)
    assert search_stems(lib, "portfolio and blaze and rating = 5") == {"b"}


def test_exported_sidecars_do_not_hide_later_changes(lib, tagged_directory):
    lib.index(tagged_directory)
    lib.export("xmp", tagged_directory)
    write_object_picture(
        tagged_directory / "a.png",
        exif={Tag.XPKeywords: "Carla".encode("utf-16-le"), Tag.Rating: 5},
    )
    lib.index()
    assert search_stems(lib, "carla and rating = 5") == {"a"}
    lib.export("xmp", tagged_directory)
    assert b"Anna" not in (tagged_directory / "a.png.xmp").read_bytes()


def test_columns_may_share_concept_names_and_duplicate_ids_block_export(
    lib, tagged_directory, tmp_path
):
    (tmp_path / "one.csv").write_text("id,file,dog,cat\n1,a.png,no,Tom")
    (tmp_path / "two.csv").write_text("id,file\n1,b.png")
    lib.index(tagged_directory, metadata=tmp_path / "one.csv")
    assert search_stems(lib, "dog and dog >= 2 and dog = no and cat = tom") == {"a"}
    lib.index(metadata=tmp_path / "two.csv")
    with pytest.raises(InputError, match="Two catalogues have the id '1'"):
        lib.export(base_iri="https://example.org/")
