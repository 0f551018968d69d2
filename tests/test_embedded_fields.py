"""Positions, place names, the ISO speed and the format."""

import io

import pytest
from cameras import encode_dng
from PIL import Image, ImageFile
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import IFDRational
from support import get_hit_stems, open_fake_library
from tagged_pictures import SYDNEY_GPS_TAGS, build_property_packet, write_picture
from test_keywords import build_xmp_packet, encode_iim, encode_picture_with_metadata

from semblant import InputError
from semblant.media.decode import decode_picture
from semblant.media.embedded import open_image_header
from semblant.media.jpeg import parse_baseline_jpeg
from semblant.media.metadata_reader import parse_sidecar_metadata, read_image_metadata

LOCATION_SHOWN = """<Iptc4xmpExt:LocationShown><rdf:Bag><rdf:li rdf:parseType="Resource">
<Iptc4xmpExt:City>Lisbon</Iptc4xmpExt:City><Iptc4xmpExt:CountryCode>PT</Iptc4xmpExt:CountryCode>
</rdf:li></rdf:Bag></Iptc4xmpExt:LocationShown>"""
IPTC_PLACE = encode_iim(((2, 92), b"Bryggen"), ((2, 90), b"Bergen"), ((2, 101), b"Norway"))


def read_metadata(data):
    """Return the metadata of the file `data`, which its header alone must give too."""
    metadata = decode_picture(data, 8).metadata
    assert read_image_metadata(open_image_header(io.BytesIO(data), "")) == metadata
    return metadata


def get_place(metadata):
    return metadata.sublocation, metadata.city, metadata.region, metadata.country


@pytest.mark.parametrize(
    ("image_format", "expected_name"),
    [("JPEG", "jpeg"), ("PNG", "png"), ("WEBP", "webp"), ("HEIF", "heic"), ("TIFF", "tiff")],
)
def test_exif_gives_the_position_and_iso_speed(image_format, expected_name):
    exif = {IFD.GPSInfo: SYDNEY_GPS_TAGS, IFD.Exif: {Tag.ISOSpeedRatings: 800}}
    metadata = read_metadata(encode_picture_with_metadata(image_format, exif))
    assert (metadata.latitude, metadata.longitude) == (-33.86, 151.21)
    assert (metadata.iso, metadata.format) == (800, expected_name)


@pytest.mark.parametrize(
    "changed_tags",
    [
        {GPS.GPSLatitude: (0.0, 0.0, 0.0), GPS.GPSLongitude: (0.0, 0.0, 0.0)},
        {GPS.GPSLatitude: (IFDRational(0, 0),) * 3},
        {GPS.GPSLatitude: (91.0, 0.0, 0.0)},
    ],
)
def test_an_invalid_position_is_unknown(changed_tags):
    data = encode_picture_with_metadata(exif={IFD.GPSInfo: SYDNEY_GPS_TAGS | changed_tags})
    metadata = read_metadata(data)
    assert (metadata.latitude, metadata.longitude) == (None, None)


@pytest.mark.parametrize(
    ("latitude", "longitude", "expected"),
    [
        ("33,51.6S", "70,30.0W", (-33.86, -70.5)),
        ("33,51,36N", "0,0,0E", (33.86, 0)),
        ("-33.86", "+151.21", (-33.86, 151.21)),
        ("NaN", "1.0", (None, None)),
    ],
)
def test_xmp_gives_the_position(latitude, longitude, expected):
    packet = build_property_packet({"exif:GPSLatitude": latitude, "exif:GPSLongitude": longitude})
    metadata = parse_sidecar_metadata(packet)
    assert (metadata.latitude, metadata.longitude) == expected


@pytest.mark.parametrize(
    ("xmp", "expected"),
    [
        (b"", ("Bryggen", "Bergen", None, "Norway")),
        (build_xmp_packet(LOCATION_SHOWN), (None, "Lisbon", None, "PT")),
        (build_property_packet({"photoshop:State": "Bavaria"}), (None, None, "Bavaria", None)),
    ],
)
def test_place_names_come_from_one_source(xmp, expected):
    assert (
        get_place(read_metadata(encode_picture_with_metadata(xmp=xmp, iptc=IPTC_PLACE))) == expected
    )


def test_the_gpu_decoder_reads_the_same_metadata():
    exif = Image.Exif()
    exif[IFD.GPSInfo] = SYDNEY_GPS_TAGS
    buffer = io.BytesIO()
    Image.new("RGB", (256, 256)).save(
        buffer, "JPEG", exif=exif, xmp=build_xmp_packet(LOCATION_SHOWN)
    )

    metadata = parse_baseline_jpeg(buffer.getvalue()).metadata

    assert metadata == read_metadata(buffer.getvalue())
    assert (metadata.latitude, metadata.city) == (-33.86, "Lisbon")


def test_a_raw_file_has_its_own_format():
    assert read_metadata(encode_dng(Image.new("RGB", (64, 48), "red"))).format == "raw"


def test_metadata_after_the_pixels_of_a_png_is_read_without_decoding(monkeypatch):
    data = encode_picture_with_metadata("PNG", {IFD.GPSInfo: SYDNEY_GPS_TAGS})
    exif_start, pixels_start, end = (data.index(name) - 4 for name in (b"eXIf", b"IDAT", b"IEND"))
    chunks = data[:exif_start], data[pixels_start:end], data[exif_start:pixels_start], data[end:]
    monkeypatch.delattr(ImageFile.ImageFile, "load_prepare")  # precedes any decoding

    image = open_image_header(io.BytesIO(b"".join(chunks)), "")

    assert read_image_metadata(image).latitude == -33.86


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fields") / "photos"
    write_picture(directory / "night.jpg", {Tag.ISOSpeedRatings: (6400, 0)})
    write_picture(
        directory / "day.jpg", {Tag.ISOSpeedRatings: 100, Tag.DateTimeOriginal: "2021:09:01 10:00"}
    )
    Image.new("RGB", (300, 200)).save(directory / "wide.jpg", "PNG")
    library = open_fake_library(directory.with_name("library"))
    library.index(directory, objects=False)
    return library


@pytest.mark.parametrize(
    ("condition", "expected_stems"),
    [
        ("iso > 1600", {"night"}),
        ("not iso > 1600", {"day"}),
        ("format = PNG", {"wide"}),
        ("format = jpg", {"night", "day"}),
        ("width >= 300 and height = 200", {"wide"}),
        ("month = Sept and month = 09 and month > august", {"day"}),
    ],
)
def test_conditions_and_their_sparql_test_plain_fields(library, condition, expected_stems):
    hits = library.search(where=condition)
    assert get_hit_stems(hits) == expected_stems
    assert len(library.sparql(hits.sparql_where)) == len(expected_stems)


@pytest.mark.parametrize(
    ("condition", "message"), [("month = 13", "from 1 to 12"), ("format = doc", "one of jpeg")]
)
def test_an_invalid_value_is_explained(library, condition, message):
    with pytest.raises(InputError, match=message):
        library.search(where=condition)
