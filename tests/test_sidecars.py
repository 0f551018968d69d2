import json
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_keywords import build_keyword_packet, build_rdf_array, build_xmp_packet

from semblant import InputError
from semblant.datatypes.metadata import Metadata
from semblant.exchange.writers.xmp_sidecar import has_valid_sidecar_checksum, merge_sidecar_keywords
from semblant.media.metadata_reader import parse_sidecar_metadata
from semblant.media.xmp import XMP_NAMESPACES, XmpPacket
from semblant.media.xmp_keywords import KeywordLists

LABEL_PATHS = [("animal", "dog"), ("sofa",)]
EXPORTED_KEYWORDS = ["Semblant|animal|dog", "Semblant|sofa"]
RDF_NAMESPACE = XMP_NAMESPACES["rdf"]

LIGHTROOM_SIDECAR = build_xmp_packet(
    """
   <crs:ToneCurvePV2012><rdf:Seq><rdf:li>0, 0</rdf:li><rdf:li>255, 240</rdf:li></rdf:Seq>
   </crs:ToneCurvePV2012>
   <crs:Look><rdf:Description crs:Name="Faded" crs:Amount="0.8"/></crs:Look>
   <xmpMM:History><rdf:Seq><rdf:li stEvt:action="saved" stEvt:changed="/"/></rdf:Seq>
   </xmpMM:History>"""
    + build_rdf_array("dc:subject", "Ann", "People", "sea")
    + build_rdf_array("lr:hierarchicalSubject", "People|Ann", "sea"),
    """xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
    xmlns:xmpMM="http://ns.adobe.com/xap/1.0/mm/"
    xmlns:stEvt="http://ns.adobe.com/xap/1.0/sType/ResourceEvent#"
   xmp:Rating="4" xmp:Label="Red" crs:Exposure2012="+0.35" crs:CameraProfile='a > "b"'""",
)
DARKTABLE_SIDECAR = f"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{RDF_NAMESPACE}">
  <rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/"
   darktable:history_end="1">
   <darktable:masks_history>
    <rdf:Seq/>
   </darktable:masks_history>
   <darktable:history>
    <rdf:Seq>
     <rdf:li darktable:num="0" darktable:operation="exposure" darktable:params="00ff"/>
    </rdf:Seq>
   </darktable:history>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
""".encode()
DIGIKAM_SIDECAR = build_xmp_packet(
    """<mwg-rs:Regions rdf:parseType="Resource"><mwg-rs:RegionList><rdf:Bag><rdf:li>
    <rdf:Description mwg-rs:Name="Zoë" mwg-rs:Type="Face"/>
    </rdf:li></rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions>"""
    + build_rdf_array("digiKam:TagsList", "People/Zoë", array_type="Seq")
    + build_rdf_array("dc:subject", "Zoë"),
    'xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/" digiKam:PickLabel="3"',
)
UNUSUAL_SIDECAR = f"""<x:xmpmeta xmlns:x='adobe:ns:meta/'><r:RDF xmlns:r='{RDF_NAMESPACE}'>
<!-- a remark: <dc:subject> -->
<r:Description r:about='uuid:1' xmlns:mine='urn:mine/' mine:Shelf='A &amp; B'/>
<r:Description r:about='uuid:1' xmlns:d='{XMP_NAMESPACES["dc"]}'>
<d:subject><r:Bag><r:li>dog</r:li></r:Bag></d:subject></r:Description>
</r:RDF></x:xmpmeta>""".encode()
EDITED_SIDECARS = {
    "lightroom": LIGHTROOM_SIDECAR,
    "darktable": DARKTABLE_SIDECAR,
    "digikam": DIGIKAM_SIDECAR,
    "unusual": UNUSUAL_SIDECAR,
    "crlf": DARKTABLE_SIDECAR.replace(b"\n", b"\r\n"),
    "empty array": build_xmp_packet("<lr:hierarchicalSubject><rdf:Bag/></lr:hierarchicalSubject>"),
    "no subject": f'<rdf:RDF xmlns:rdf="{RDF_NAMESPACE}"/>'.encode(),
}


@pytest.fixture(params=EDITED_SIDECARS)
def edited_sidecar(request):
    return EDITED_SIDECARS[request.param]


def parse_keyword_lists(data):
    return KeywordLists.from_packet(XmpPacket(data))


def count_xml_nodes(data):
    """Count each element, attribute and text by its path, using an independent parser."""

    def walk_element(element, path):
        path = (*path, element.tag)
        yield path, (element.text or "").strip()
        yield from ((path, attribute) for attribute in element.attrib.items())
        for child in element:
            yield from walk_element(child, path)

    return Counter(walk_element(ElementTree.fromstring(data), ()))


def test_merge_preserves_every_node_and_byte(edited_sidecar):
    exported = merge_sidecar_keywords(edited_sidecar, LABEL_PATHS)
    assert not count_xml_nodes(edited_sidecar) - count_xml_nodes(exported)
    assert parse_keyword_lists(exported).lightroom[-2:] == EXPORTED_KEYWORDS
    assert parse_sidecar_metadata(exported) == parse_sidecar_metadata(edited_sidecar)
    remaining = iter(exported)
    assert all(byte in remaining for byte in edited_sidecar), (
        "bytes were changed, and not only added"
    )


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_exiftool_finds_every_original_tag(edited_sidecar, tmp_path):
    def read_exiftool_tags(data):
        (file := tmp_path / "a.xmp").write_bytes(data)
        command = ["exiftool", "-json", "-a", "-G1", "-struct", "-XMP:all", "-Warning", file]
        return json.loads(subprocess.run(command, capture_output=True).stdout)[0]

    before, after = (
        read_exiftool_tags(edited_sidecar),
        read_exiftool_tags(merge_sidecar_keywords(edited_sidecar, LABEL_PATHS)),
    )
    assert after["XMP-lr:HierarchicalSubject"][-2:] == EXPORTED_KEYWORDS
    for name in ("XMP-lr:HierarchicalSubject", "XMP-digiKam:TagsList"):
        original_entries = [entry for entry in before.pop(name, []) if entry]
        assert after.pop(name, [])[: len(original_entries)] == original_entries
    assert after.items() >= before.items()
    assert "ExifTool:Warning" not in after


def test_repeated_merge_replaces_keywords_without_duplicates(edited_sidecar):
    once = merge_sidecar_keywords(edited_sidecar, LABEL_PATHS)
    twice = merge_sidecar_keywords(once, LABEL_PATHS)
    assert parse_keyword_lists(twice) == parse_keyword_lists(once)
    assert merge_sidecar_keywords(twice, LABEL_PATHS) == twice
    assert b"Semblant|animal" not in merge_sidecar_keywords(once, [("cat",)])
    assert parse_sidecar_metadata(merge_sidecar_keywords(once, [])) == parse_sidecar_metadata(
        edited_sidecar
    )


def test_no_flat_keyword_is_added():
    exported = merge_sidecar_keywords(None, [*LABEL_PATHS, ("sofa",), (), (" ",)])
    assert parse_keyword_lists(exported) == (None, EXPORTED_KEYWORDS, None)
    assert parse_sidecar_metadata(exported) == Metadata()


def test_flat_copies_of_exported_keywords_are_removed():
    saved = build_keyword_packet(
        ["Semblant", "animal", "dog", "sea", "sofa"], [*EXPORTED_KEYWORDS, "Pets|dog", "sea"]
    )
    exported = merge_sidecar_keywords(saved, [("cat",)])
    assert parse_keyword_lists(exported) == (
        ["dog", "sea"],
        ["Pets|dog", "sea", "Semblant|cat"],
        None,
    )


@pytest.mark.parametrize("hierarchy", [None, ["People|Ann"]])
def test_user_keyword_survives_an_identical_exported_keyword(hierarchy):
    exported = merge_sidecar_keywords(build_keyword_packet(["Dog"], hierarchy), [("animal", "dog")])
    for data in (exported, merge_sidecar_keywords(exported, [("cat",)])):
        assert "Dog" in parse_sidecar_metadata(data).keywords
        assert parse_keyword_lists(data).flat == ["Dog"]


def test_digikams_list_is_extended_and_a_new_list_holds_the_users_keywords():
    keyword_lists = parse_keyword_lists(merge_sidecar_keywords(DIGIKAM_SIDECAR, LABEL_PATHS))
    assert keyword_lists.digikam == ["People/Zoë", "Semblant/animal/dog", "Semblant/sofa"]
    assert keyword_lists.lightroom == ["People|Zoë", *EXPORTED_KEYWORDS]


def test_new_sidecar_includes_the_embedded_metadata():
    picture_metadata = Metadata(rating=4, title="A <b>", caption="Two\nlines", keywords="dog; sea")
    assert (
        parse_sidecar_metadata(merge_sidecar_keywords(None, LABEL_PATHS, picture_metadata))
        == picture_metadata
    )
    assert (
        parse_sidecar_metadata(merge_sidecar_keywords(None, LABEL_PATHS, Metadata(rating=0))).rating
        is None
    )
    embedded = KeywordLists(["Ann"], None, ["People/Ann", "Semblant/cat"])
    keyword_lists = parse_keyword_lists(
        merge_sidecar_keywords(None, [("sofa",)], picture_metadata, embedded)
    )
    assert keyword_lists.lightroom == ["People|Ann", "Semblant|sofa"]
    assert keyword_lists.digikam == ["People/Ann", "Semblant/sofa"]


def test_embedded_keywords_are_used_only_if_the_sidecar_has_none():
    picture_metadata = Metadata(rating=1, keywords="old")
    assert parse_sidecar_metadata(
        merge_sidecar_keywords(DARKTABLE_SIDECAR, LABEL_PATHS, picture_metadata)
    ) == Metadata(keywords="old")
    for data in (LIGHTROOM_SIDECAR, build_keyword_packet([])):
        assert parse_sidecar_metadata(
            merge_sidecar_keywords(data, LABEL_PATHS, picture_metadata)
        ) == parse_sidecar_metadata(data)


@pytest.mark.parametrize(
    "data",
    [
        build_xmp_packet("", 'lr:hierarchicalSubject="a|b"'),
        build_xmp_packet("<lr:hierarchicalSubject>a|b</lr:hierarchicalSubject>"),
        build_xmp_packet(
            build_rdf_array("dc:subject", "a|b"), 'xmlns:lr="urn:other" lr:hierarchicalSubject="c"'
        ),
        build_keyword_packet(None, ["a|b"]).decode().encode("utf-16"),
    ],
    ids=["attribute", "text", "prefix in use", "utf-16"],
)
def test_alternative_serializations_are_preserved(data):
    assert parse_keyword_lists(merge_sidecar_keywords(data, LABEL_PATHS)).lightroom == [
        "a|b",
        *EXPORTED_KEYWORDS,
    ]


@settings(deadline=None, max_examples=50)
@given(st.text(st.sampled_from("|/,;<&]>'\"\0\n\x1b\ud800\uffff -é") | st.characters()))
def test_any_label_is_escaped_to_one_hierarchy_level(label):
    exported = merge_sidecar_keywords(DIGIKAM_SIDECAR, [(f"a{label}", "b")])
    ElementTree.fromstring(exported)
    keyword_lists = parse_keyword_lists(exported)
    assert keyword_lists.lightroom[-1].count("|") == keyword_lists.digikam[-1].count("/") == 2
    assert not set(keyword_lists.lightroom[-1]) & set(",;\n")
    assert parse_sidecar_metadata(exported) == parse_sidecar_metadata(DIGIKAM_SIDECAR)


@pytest.mark.parametrize("data", [DARKTABLE_SIDECAR[:-30], b"[Exposure]\nBlack=0", b"<html/>"])
def test_a_sidecar_that_cannot_be_read_is_refused(data):
    with pytest.raises(InputError, match=r"cannot be read \(.+\).*move it away"):
        merge_sidecar_keywords(data, LABEL_PATHS)


def test_checksum_is_valid_only_for_an_unmodified_export(edited_sidecar):
    exported = merge_sidecar_keywords(edited_sidecar, LABEL_PATHS)
    changed = exported.replace(b"sofa", b"seat")
    assert has_valid_sidecar_checksum(exported)
    assert not any(
        map(
            has_valid_sidecar_checksum,
            (edited_sidecar, changed, exported + b"\n", exported[:-5], b""),
        )
    )
    assert has_valid_sidecar_checksum(merge_sidecar_keywords(changed, LABEL_PATHS))


def test_a_codec_that_is_no_character_set_is_refused():
    with pytest.raises(InputError, match="PUNYCODE is not a character set"):
        merge_sidecar_keywords(b'<?xml version="1.0" encoding="punycode"?><rdf:RDF/>-', LABEL_PATHS)
