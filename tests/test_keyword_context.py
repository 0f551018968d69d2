"""Keywords that are proper names, and keywords that were flattened from Semblant's own."""

import pytest
from support import get_hit_names
from test_keywords import (
    build_keyword_packet,
    build_rdf_array,
    build_xmp_packet,
    encode_picture_with_metadata,
)

from semblant.exchange.writers.xmp_sidecar import merge_sidecar_keywords
from semblant.media.metadata_reader import parse_sidecar_metadata

FLAT_ROSE = build_rdf_array("dc:subject", "Rose")
MWG_REGION = """<mwg-rs:Regions rdf:parseType="Resource"><mwg-rs:RegionList><rdf:Bag><rdf:li>
<rdf:Description mwg-rs:Name="Rose" mwg-rs:Type="{}"/>
</rdf:li></rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions>"""
MICROSOFT_REGION = """<MP:RegionInfo rdf:parseType="Resource">
<MPRI:Regions xmlns:MPRI="http://ns.microsoft.com/photo/1.2/t/RegionInfo#"><rdf:Bag>
<rdf:li rdf:parseType="Resource"><MPReg:PersonDisplayName>Rose</MPReg:PersonDisplayName></rdf:li>
</rdf:Bag></MPRI:Regions></MP:RegionInfo>"""
NAMED_ROSE = {
    "lightroom": build_keyword_packet(["Rose"], ["People|Rose"]),
    "digikam": build_keyword_packet(["Rose"], None, ["Personen/Schule/Rose"]),
    "pet": build_keyword_packet(None, ["_Pets|Rose"]),
    "place": build_keyword_packet(None, ["Places|USA|Rose"]),
    "mwg": build_xmp_packet(FLAT_ROSE + MWG_REGION.format("Face")),
    "microsoft": build_xmp_packet(FLAT_ROSE + MICROSOFT_REGION),
    "iptc": build_xmp_packet(FLAT_ROSE + build_rdf_array("Iptc4xmpExt:PersonInImage", "Rose")),
}


@pytest.fixture(params=["embedded", "sidecar"])
def index_xmp(request, lib, tmp_path):
    def index_xmp(xmp, name="a"):
        directory = tmp_path / "photos"
        directory.mkdir(exist_ok=True)
        is_embedded = request.param == "embedded"
        data = encode_picture_with_metadata(xmp=xmp if is_embedded else b"", comment=name)
        (directory / f"{name}.jpg").write_bytes(data)
        if not is_embedded:
            (directory / f"{name}.xmp").write_bytes(xmp)
        lib.index(directory, objects=False)

    return index_xmp


@pytest.mark.parametrize("context", NAMED_ROSE)
def test_a_name_is_not_the_flower(lib, index_xmp, context):
    index_xmp(NAMED_ROSE[context])
    assert get_hit_names(lib.search(where="given:flower")) == []
    assert get_hit_names(lib.search(where="keyword = rose")) == ["a.jpg"]


def test_a_name_does_not_take_over_the_ordinary_word(lib, index_xmp):
    index_xmp(NAMED_ROSE["lightroom"], "woman")
    index_xmp(build_xmp_packet(FLAT_ROSE + MWG_REGION.format("Focus")), "flower")
    assert get_hit_names(lib.search(where="given:flower")) == ["flower.jpg"]
    assert sorted(get_hit_names(lib.search(where="rose"))) == ["flower.jpg", "woman.jpg"]
    assert get_hit_names(lib.search(where="'Rose (person)'")) == ["woman.jpg"]
    assert lib.check().problems == ()


def test_other_keywords_below_a_category_keep_their_meaning(lib, index_xmp):
    index_xmp(
        build_keyword_packet(
            None, ["People|Baby", "People|Anna", "People|Aardwolf", "Pets|dog", "Places|Beach"]
        )
    )
    assert get_hit_names(lib.search(where="anna and aardwolf")) == ["a.jpg"]
    assert get_hit_names(lib.search(where="given:baby and given:dog and given:beach")) == ["a.jpg"]
    assert "aardwolf-n-01" not in lib.export()


@pytest.mark.parametrize("topic", ["Wedding", "Birthday", "Picnic", "Crowd", "Selfie", "Dog"])
def test_a_topic_below_family_is_no_name(lib, index_xmp, topic):
    index_xmp(build_keyword_packet(None, [f"Family|{topic}"]))
    assert get_hit_names(lib.search(where=f"given:{topic}")) == ["a.jpg"]


def test_a_pet_named_after_a_wild_animal_is_not_that_animal(lib, index_xmp):
    index_xmp(build_keyword_packet(None, ["Pets|Tiger", "Pets|Hamster"]))
    assert get_hit_names(lib.search(where="given:tiger")) == []
    assert get_hit_names(lib.search(where="'Tiger (pet)' and given:hamster")) == ["a.jpg"]


@pytest.mark.parametrize(("name", "concept"), [("Kitty", "cat"), ("Savannah", "savanna")])
def test_a_synonym_below_family_is_a_name(lib, index_xmp, name, concept):
    index_xmp(build_keyword_packet(None, [f"Family|{name}"]))
    assert get_hit_names(lib.search(where=f"given:{concept}")) == []


def test_a_name_is_found_by_words(lib, index_xmp):
    index_xmp(
        build_keyword_packet(None, ["People|Orchid"])
    )  # the test encoder accepts only colour names
    assert get_hit_names(lib.search(where="given:flower")) == []
    (hit,) = lib.search("Orchid")
    assert "in its own text" in hit.why


def test_moving_a_keyword_in_the_hierarchy_changes_its_meaning(lib, index_xmp):
    index_xmp(build_keyword_packet(["People", "Rose"]))
    assert get_hit_names(lib.search(where="given:flower")) == ["a.jpg"]
    index_xmp(build_keyword_packet(None, ["People|Rose"]))
    assert get_hit_names(lib.search(where="given:flower")) == []


@pytest.mark.parametrize(
    ("flat_keywords", "expected"),
    [
        (["Semblant", "animal", "pet", "dog", "Anna", "holiday"], "Anna; holiday"),
        (["Semblant", "animal", "dog", "Cat", "rose"], "Cat; rose"),
        (["Semblant", "animal", "dog"], None),
        (["animal", "dog"], "animal; dog"),
    ],
)
def test_only_flattened_copies_are_dropped(lib, index_xmp, flat_keywords, expected):
    index_xmp(build_keyword_packet(flat_keywords))
    assert lib.picture(1).metadata.get("keywords") == expected


def test_an_export_replaces_flattened_copies():
    exported = merge_sidecar_keywords(
        build_keyword_packet(["Semblant", "animal", "dog", "Anna"]), [("animal", "cat")]
    )
    assert parse_sidecar_metadata(exported).keywords == "Anna"
