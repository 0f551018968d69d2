import io
import struct

import pytest
from PIL import Image, PngImagePlugin, TiffImagePlugin, TiffTags
from PIL.ExifTags import Base as Tag

from semblant.datatypes.metadata import Metadata
from semblant.errors import PictureError
from semblant.media import xmp
from semblant.media.decode import decode_picture
from semblant.media.formats import open_picture
from semblant.media.metadata_reader import parse_sidecar_metadata, read_keyword_lists

NAMESPACE_DECLARATIONS = " ".join(
    f'xmlns:{prefix}="{uri}"' for prefix, uri in xmp.XMP_NAMESPACES.items()
)


def build_xmp_packet(body="", attributes=""):
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n'
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {NAMESPACE_DECLARATIONS}>\n'
        f'<rdf:Description rdf:about="" {attributes}>{body}</rdf:Description>\n'
        f'</rdf:RDF></x:xmpmeta>{" " * 2000}<?xpacket end="w"?>'
    ).encode()


def build_rdf_array(name, *entries, array_type="Bag"):
    items = "".join(f"<rdf:li>{entry}</rdf:li>" for entry in entries)
    return f"<{name}><rdf:{array_type}>{items}</rdf:{array_type}></{name}>"


def build_keyword_packet(flat=None, lightroom=None, digikam=None):
    keywords_by_property = {
        "dc:subject": flat,
        "lr:hierarchicalSubject": lightroom,
        "digiKam:TagsList": digikam,
    }
    return build_xmp_packet(
        "".join(
            build_rdf_array(name, *keywords)
            for name, keywords in keywords_by_property.items()
            if keywords is not None
        )
    )


def encode_iim(*datasets):
    return b"".join(struct.pack(">BBBH", 0x1C, *tag, len(value)) + value for tag, value in datasets)


def encode_photoshop_resource(data):
    return b"8BIM\4\4\0\0" + len(data).to_bytes(4) + data


def encode_picture_with_metadata(image_format="JPEG", exif=None, iptc=b"", **save_options):
    open_picture(io.BytesIO(b"P5 1 1 255 0"), "")  # registers HEIF
    tags = Image.Exif()
    tags.update(exif or {})
    if exif:
        save_options["exif"] = tags.tobytes()
    if image_format == "PNG":
        save_options["pnginfo"] = text = PngImagePlugin.PngInfo()
        if "xmp" in save_options:
            text.add_itxt("XML:com.adobe.xmp", save_options["xmp"].decode())
        if iptc:
            block = encode_photoshop_resource(iptc)
            text.add_text("Raw profile type iptc", f"\nIPTC profile\n{len(block)}\n{block.hex()}")
    elif image_format == "TIFF" and not exif:
        save_options["tiffinfo"] = info = TiffImagePlugin.ImageFileDirectory_v2()
        info.tagtype[33723] = TiffTags.UNDEFINED
        info[33723] = iptc or b"\0"
        info[700] = save_options.get("xmp", b" ")
    elif iptc:
        block = b"Photoshop 3.0\0" + encode_photoshop_resource(iptc)
        save_options["extra"] = b"\xff\xed" + (len(block) + 2).to_bytes(2) + block
    buffer = io.BytesIO()
    Image.new("RGB", (16, 16), "red").save(buffer, image_format, **save_options)
    return buffer.getvalue()


def read_text_fields(data):
    """Return the title, caption and keywords of the encoded picture `data`."""
    metadata = decode_picture(data, 8).metadata
    return metadata.title, metadata.caption, metadata.keywords


def encode_utf16(text):
    return (text + "\0").encode("utf-16-le")


EXPECTED_TEXT_FIELDS = "Été", "Two\nlines & more", "Köln; dog"
XMP = build_xmp_packet(
    build_rdf_array("dc:title", "Été", array_type="Alt")
    + build_rdf_array("dc:description", "Two\r\nlines &amp; more", array_type="Alt")
    + build_rdf_array("dc:subject", "Köln", "dog")
)
IPTC = encode_iim(
    ((2, 5), "Été".encode()),
    ((2, 120), b"Two\rlines & more"),
    ((2, 25), "Köln".encode()),
    ((2, 25), b"dog"),
)
EXIF = {
    Tag.XPTitle: encode_utf16("Été"),
    Tag.ImageDescription: "OLYMPUS DIGITAL CAMERA         ",
    Tag.XPComment: encode_utf16("Two\r\nlines & more"),
    Tag.XPKeywords: encode_utf16("Köln;dog"),
}


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_xmp_and_exif_are_read_in_each_format(image_format):
    assert (
        read_text_fields(encode_picture_with_metadata(image_format, xmp=XMP))
        == EXPECTED_TEXT_FIELDS
    )
    assert (
        read_text_fields(encode_picture_with_metadata(image_format, EXIF)) == EXPECTED_TEXT_FIELDS
    )
    assert read_text_fields(encode_picture_with_metadata(image_format)) == (None, None, None)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF"])
def test_iptc_is_read_in_each_format_that_supports_it(image_format):
    assert (
        read_text_fields(encode_picture_with_metadata(image_format, iptc=IPTC))
        == EXPECTED_TEXT_FIELDS
    )


@pytest.mark.filterwarnings("ignore:Metadata Warning")
def test_tiff_iptc_tag_may_have_type_long():
    block = IPTC.ljust(64, b"\0")
    as_bytes, as_numbers = (
        struct.pack("<HHI", 33723, *type_and_count) for type_and_count in [(7, 64), (4, 16)]
    )
    data = encode_picture_with_metadata("TIFF", iptc=block)
    assert as_bytes in data
    assert read_text_fields(data.replace(as_bytes, as_numbers)) == EXPECTED_TEXT_FIELDS


@pytest.mark.parametrize(
    ("escape", "encoding", "text"),
    [(b"\x1b%G", "utf-8", "東京"), (b"", "cp1252", "Café €"), (b"\x1b-L", "iso8859-5", "Москва")],
)
def test_iptc_character_set_is_applied(escape, encoding, text):
    iptc = encode_iim(((1, 90), escape), ((2, 25), text.encode(encoding)))
    assert read_text_fields(encode_picture_with_metadata(iptc=iptc))[2] == text


def test_xmp_takes_precedence_over_iptc_and_iptc_over_exif():
    legacy_iptc = encode_iim(((2, 5), b"old"), ((2, 120), b"old"), ((2, 25), b"old"))
    assert (
        read_text_fields(encode_picture_with_metadata(exif=EXIF, iptc=legacy_iptc, xmp=XMP))
        == EXPECTED_TEXT_FIELDS
    )
    assert (
        read_text_fields(
            encode_picture_with_metadata(exif=EXIF, iptc=legacy_iptc, xmp=build_xmp_packet())
        )
        == ("old",) * 3
    )


@pytest.mark.parametrize(
    ("caption", "is_camera_default"),
    [
        ("OLYMPUS DIGITAL CAMERA", True),
        ("SONY DSC", True),
        ("KODAK Digital Still Camera", True),
        ("DCIM\\100GOPRO\\GOPR0001.JPG", True),
        ("      ", True),
        ("My first digital camera", False),
        ("🐕", False),
    ],
)
def test_camera_default_caption_is_ignored_in_xmp(caption, is_camera_default):
    data = encode_picture_with_metadata(
        xmp=build_xmp_packet(build_rdf_array("dc:description", caption, array_type="Alt"))
    )
    assert read_text_fields(data)[1] == (None if is_camera_default else caption)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (build_keyword_packet(["Dog", "dog", " DOG ", "Cafe\u0301", "café"]), "Dog; Café"),
        (build_keyword_packet(["a; b;c", "Smith, Ann", "AC/DC"]), "a; b; c; Smith, Ann; AC/DC"),
        (
            build_keyword_packet(["Ann", "sea"], ["People|Ann"], ["Places/Rome"]),
            "sea; People; Ann; Places; Rome",
        ),
        (build_keyword_packet(None, ["Music|AC/DC"], ["Music/AC/DC"]), "Music; AC/DC"),
        (
            build_keyword_packet(["Semblant", "animal", "dog", "sea"], ["Semblant|animal|dog"]),
            "sea",
        ),
        (build_keyword_packet(["Dog", "sea"], None, ["Semblant/animal/dog"]), "sea"),
        (build_keyword_packet(["Semblant", "dog"], ["Semblant", "Semblant|dog"]), ""),
        (build_keyword_packet(["Semblant|animal|dog", "Semblant/cat", "sea"]), "sea"),
        (
            build_keyword_packet(
                ["Semblant", "animal", "dog"], ["Semblant|animal|dog", "Pets|dog"]
            ),
            "Pets; dog",
        ),
        (build_keyword_packet(["dog"], ["Semblant|animal|dog", "dog"]), "dog"),
        (build_keyword_packet(["dog"], ["Semblant|animal|dog", "Semblant|sofa"]), "dog"),
        (
            build_keyword_packet(["darktable", "format", "jpg", "sea"], ["darktable|format|jpg"]),
            "sea",
        ),
        (build_keyword_packet(["semblant", "dog"]), "semblant; dog"),
        (build_keyword_packet(None, ["Semblant|animal|dog"]), None),
        (build_keyword_packet([]), ""),
        (build_keyword_packet(None, []), ""),
        (build_keyword_packet(), None),
    ],
    ids=range(17),
)
def test_keywords_are_deduplicated_and_exclude_generated_ones(data, expected):
    assert parse_sidecar_metadata(data).keywords == expected
    assert read_text_fields(encode_picture_with_metadata(xmp=data))[2] == (expected or None)


def test_generated_keywords_copied_to_iptc_are_excluded():
    copied_iptc = encode_iim(((2, 25), b"dog"), ((2, 25), b"sea"))
    packet = build_keyword_packet(None, ["Semblant|animal|dog"])
    assert read_text_fields(encode_picture_with_metadata(iptc=copied_iptc, xmp=packet))[2] == "sea"


def test_keyword_lists_are_read_verbatim():
    data = encode_picture_with_metadata(xmp=build_keyword_packet(["Ann"], None, ["People/Ann"]))
    assert read_keyword_lists(Image.open(io.BytesIO(data))) == (["Ann"], None, ["People/Ann"])


def test_sidecar_sets_only_the_fields_it_contains():
    assert parse_sidecar_metadata(build_xmp_packet()) == Metadata()
    cleared_packet = build_xmp_packet(
        build_rdf_array("dc:title", "", array_type="Alt"), 'xmp:Rating="0" dc:description=""'
    )
    assert parse_sidecar_metadata(cleared_packet) == Metadata(rating=0, title="", caption="")
    camera_packet = build_xmp_packet(
        "<aux:Lens>50 mm</aux:Lens><xmp:Rating>-1</xmp:Rating>",
        'tiff:Make="FUJIFILM" tiff:Model="X-T3" exif:DateTimeOriginal="2021-06-30T17:05:00.2Z"',
    )
    assert parse_sidecar_metadata(camera_packet) == Metadata(
        "2021-06-30T17:05:00", "FUJIFILM X-T3", "50 mm", -1, date_source="XMP sidecar", utc_offset=0
    )


def test_properties_are_matched_by_namespace_and_only_at_the_top_level():
    data = f"""<r:RDF xmlns:r="{xmp.XMP_NAMESPACES["rdf"]}">
      <r:Description xmlns:xmp="urn:other" xmp:Rating="1">
        <xmp:Pantry><r:Description xmlns:a="{xmp.XMP_NAMESPACES["xmp"]}" a:Rating="2"/></xmp:Pantry>
      </r:Description>
      <r:Description xmlns:xap="{xmp.XMP_NAMESPACES["xmp"]}" xap:Rating="3">
        <title xmlns="{xmp.XMP_NAMESPACES["dc"]}"><r:Alt>
          <r:li xml:lang="de">Hund</r:li><r:li xml:lang="x-default"><![CDATA[<Dog>]]></r:li>
        </r:Alt></title>
        <subject xmlns="{xmp.XMP_NAMESPACES["dc"]}"><r:Seq>
          <r:li r:parseType="Resource"><r:value>sea</r:value></r:li>
        </r:Seq></subject>
      </r:Description></r:RDF>"""
    assert parse_sidecar_metadata(data.encode()) == Metadata(
        rating=3, title="<Dog>", keywords="sea"
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "ISO-8859-1"])
def test_sidecar_encoding_is_detected(encoding):
    text = XMP.decode().partition("\n")[2]
    if encoding == "ISO-8859-1":
        text = f'\n<?xml version="1.0" encoding="{encoding}"?>{text}'
    metadata = parse_sidecar_metadata((text + "\0").encode(encoding))
    assert (metadata.title, metadata.caption, metadata.keywords) == EXPECTED_TEXT_FIELDS


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (XMP[:-2100], "damaged XML in line"),
        (b"<html/>", "not XMP"),
        (b"<a>caf\xe9</a>", "not UTF-8"),
        (b'<?xml version="1.0" encoding="hex"?><a/>', "not HEX"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]>' + build_keyword_packet(["&b;"]), "DOCTYPE"),
        (b"<a>" * 200_001, "too many"),
    ],
    ids=range(7),
)
def test_invalid_xmp_is_an_error_only_in_a_sidecar(data, reason):
    with pytest.raises(PictureError, match=reason):
        parse_sidecar_metadata(data)
    assert read_text_fields(encode_picture_with_metadata("WEBP", xmp=data))[2] in (None, "Köln")


def test_intact_fields_of_corrupt_metadata_are_kept():
    assert (
        read_text_fields(
            encode_picture_with_metadata(xmp=XMP.replace(b"dog", b"dog\0") + b"\xff junk")
        )
        == EXPECTED_TEXT_FIELDS
    )
    assert read_text_fields(encode_picture_with_metadata(iptc=IPTC[:-1]))[2] == "Köln"


def test_metadata_sizes_are_limited():
    oversized_keywords = build_rdf_array("dc:subject", "x" * 300, *range(2000))
    metadata = parse_sidecar_metadata(
        build_xmp_packet(oversized_keywords, f'dc:description="{"y" * 20_000}"')
    )
    assert len(metadata.caption) == 10_000
    assert metadata.keywords.split("; ") == ["x" * 200, *map(str, range(999))]
    with pytest.raises(PictureError, match="limit of 32 MB"):
        parse_sidecar_metadata(XMP.ljust(xmp.MAX_XMP_BYTES + 1))
