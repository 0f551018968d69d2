"""Named faces in exported XMP sidecars."""

import json
import shutil
import subprocess

import pytest
from fake_faces import find_person, write_face_picture
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import PngInfo
from region_packets import OTHER_AREA, build_mwg_item, build_mwg_packet, read_stored_regions
from support import open_fake_library
from test_keywords import build_rdf_array

from semblant.media.xmp import XmpPacket
from semblant.media.xmp_regions import read_regions

pytestmark = pytest.mark.usefixtures("fake_faces")

NAME = 'Zoë <O\'Brien> & "Co"'
STORED_BOX = (0.1, 0.1, 0.2, 0.3)
BOB_REGION = build_mwg_item("Bob", OTHER_AREA)
USER_SIDECAR = build_mwg_packet(
    BOB_REGION,
    build_mwg_item("Rex", (0.5, 0.5, 0.1, 0.1), kind="Pet"),
    other_properties=build_rdf_array("Iptc4xmpExt:PersonInImage", "Bob", "Carl"),
)


@pytest.fixture
def picture_path(tmp_path):
    return write_face_picture(tmp_path / "photos/a.png", (1, 20, 10))


def export_named_face(library, picture_path, name=NAME):
    """Index the picture, name its face, and export in place. Return the sidecar's content."""
    library.index(picture_path.parent, faces=True, objects=False)
    library.name_person(find_person(library, "a").id, name)
    assert library.export("xmp", in_place=True).skipped == ()
    return picture_path.with_name("a.png.xmp").read_bytes()


def index_new_library(picture_path, **options):
    library = open_fake_library(picture_path.parent.with_name("new library"))
    library.index(picture_path.parent, objects=False, **options)
    return library


def list_region_names(sidecar):
    return [region.name for region in read_regions(XmpPacket(sidecar))]


def list_tagged_names(sidecar):
    return XmpPacket(sidecar).get_values("Iptc4xmpExt:PersonInImage")


@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_face_is_written_in_stored_pixels_and_names_its_person_again(lib, tmp_path, orientation):
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    path = write_face_picture(tmp_path / "photos/a.png", (1, 20, 10), exif=exif)

    sidecar = export_named_face(lib, path)

    (region,) = read_regions(XmpPacket(sidecar))
    assert region.box == pytest.approx(STORED_BOX)
    assert region.applied_size == (200, 100)
    assert list_tagged_names(sidecar) == [NAME]
    assert [person.name for person in index_new_library(path, faces=True).list_people()] == [NAME]


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
@pytest.mark.parametrize("existing", [b"", USER_SIDECAR], ids=["new", "merged"])
def test_exiftool_reads_the_region(lib, picture_path, existing):
    sidecar_path = picture_path.with_name("a.png.xmp")
    if existing:
        sidecar_path.write_bytes(existing)
    export_named_face(lib, picture_path)

    output = subprocess.check_output(["exiftool", "-json", "-struct", sidecar_path])

    (tags,) = json.loads(output)
    assert tags["RegionInfo"]["RegionList"][-1] == {
        "Name": NAME,
        "Type": "Face",
        "Area": {"X": 0.15, "Y": 0.2, "W": 0.1, "H": 0.2, "Unit": "normalized"},
    }
    assert tags["PersonInImage"][-1] == NAME


def test_export_replaces_only_its_own_regions(lib, picture_path):
    picture_path.with_name("a.png.xmp").write_bytes(USER_SIDECAR)

    first_sidecar = export_named_face(lib, picture_path, "Anna")
    repeated_sidecar = export_named_face(lib, picture_path, "Anna")
    renamed_sidecar = export_named_face(lib, picture_path, "Carl")
    unnamed_sidecar = export_named_face(lib, picture_path, None)

    assert list_region_names(first_sidecar) == ["Bob", "Anna"]
    assert repeated_sidecar == first_sidecar
    assert list_region_names(renamed_sidecar) == ["Bob", "Carl"]
    assert list_tagged_names(renamed_sidecar) == ["Bob", "Carl"]
    assert list_region_names(unnamed_sidecar) == ["Bob"]
    assert list_tagged_names(unnamed_sidecar) == ["Bob", "Carl"]
    assert BOB_REGION.encode() in unnamed_sidecar
    assert b'"Rex"' in unnamed_sidecar


def test_region_that_the_user_edited_is_kept(lib, picture_path):
    sidecar = export_named_face(lib, picture_path, "Anna")
    picture_path.with_name("a.png.xmp").write_bytes(sidecar.replace(b'"Anna"', b'"Anne"'))

    assert list_region_names(export_named_face(lib, picture_path, None)) == ["Anne"]


def test_new_sidecar_repeats_embedded_regions_without_hiding_their_edits(lib, tmp_path):
    def write_picture(name):
        chunks = PngInfo()
        packet = build_mwg_packet(build_mwg_item(name, OTHER_AREA))
        chunks.add_itxt("XML:com.adobe.xmp", packet.decode())
        return write_face_picture(tmp_path / "photos/a.png", (1, 20, 10), pnginfo=chunks)

    sidecar = export_named_face(lib, write_picture("Bob"), "Anna")
    library = index_new_library(write_picture("Robert"))

    assert list_region_names(sidecar) == ["Bob", "Anna"]
    assert [region.name for region in read_stored_regions(library, "a.png")] == ["Robert", "Anna"]


def test_library_without_faces_keeps_the_exported_regions(lib, picture_path):
    sidecar = export_named_face(lib, picture_path)

    index_new_library(picture_path).export("xmp", in_place=True)

    assert picture_path.with_name("a.png.xmp").read_bytes() == sidecar
