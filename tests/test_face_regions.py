"""The boxes of MWG and Microsoft face regions."""

import io

import numpy as np
import pillow_heif
import pytest
from cameras import encode_dng
from PIL import Image
from region_packets import (
    OTHER_AREA,
    build_microsoft_packet,
    build_mwg_element_item,
    build_mwg_item,
    build_mwg_packet,
    read_stored_regions,
    write_marked_picture,
)
from support import open_fake_library

PACKETS = {
    "attributes": build_mwg_packet(build_mwg_item("Anna")),
    "elements": build_mwg_packet(build_mwg_element_item("Anna")),
    "microsoft": build_microsoft_packet("Anna"),
}
ORIENTED_FILES = [
    *((style, orientation, "jpg") for style in PACKETS for orientation in range(1, 9)),
    *(
        ("attributes", each, suffix)
        for suffix in ("tif", "webp", "avif", "heic")
        for each in (3, 6)
    ),
]
ODD_PACKETS = {
    "pixels": (build_mwg_packet(build_mwg_item("Anna", (40, 35, 40, 30), unit="pixel")), 1),
    "decimal commas": (build_mwg_packet(build_mwg_item("Anna", ("0,2", "0,35", "0,2", "0,3"))), 1),
    "resized": (build_mwg_packet(build_mwg_item("Anna"), size=(4000, 2000)), 6),
    "upright": (build_mwg_packet(build_mwg_item("Anna", (0.65, 0.2, 0.3, 0.2)), size=(1, 2)), 6),
}
UNUSABLE_PACKETS = {
    "cropped": build_mwg_packet(build_mwg_item("Anna"), size=(200, 200)),
    "pet": build_mwg_packet(build_mwg_item("Rex", kind="Pet")),
    "placeholder": build_mwg_packet(build_mwg_item("Unknown")),
    "not a number": build_mwg_packet(build_mwg_item("Anna", ("nan", "inf", "x", ""))),
    "outside": build_mwg_packet(build_mwg_item("Anna", (3, 3, 0.1, 0.1))),
    "whole picture": build_microsoft_packet("Anna", "0, 0, 0, 0"),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    pillow_heif.register_heif_opener()
    directory = tmp_path_factory.mktemp("regions") / "photos"
    for style, orientation, suffix in ORIENTED_FILES:
        packet = PACKETS[style]
        write_marked_picture(
            directory / f"embedded {style} {orientation}.{suffix}", orientation, packet
        )
        path = write_marked_picture(
            directory / f"sidecar {style} {orientation}.{suffix}", orientation
        )
        path.with_name(f"{path.name}.xmp").write_bytes(packet)
    for name, (packet, orientation) in ODD_PACKETS.items():
        write_marked_picture(directory / f"{name}.jpg", orientation, packet)
    for name, packet in UNUSABLE_PACKETS.items():
        write_marked_picture(directory / f"{name}.jpg", xmp=packet)
    library = open_fake_library(directory.with_name("library"))
    library.index(directory, objects=False)
    return library


def find_red_box(library, file_name):
    """Return the red rectangle of the picture as the library shows it, in fractions."""
    (hit,) = library.search(where=f'name = "{file_name}"')
    pixels = np.asarray(Image.open(io.BytesIO(library.preview(hit.id, 200).jpeg)), int)
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1] > 128)
    height, width = pixels.shape[:2]
    return columns.min() / width, rows.min() / height, columns.max() / width, rows.max() / height


@pytest.mark.parametrize("source", ["embedded", "sidecar"])
@pytest.mark.parametrize(("style", "orientation", "suffix"), ORIENTED_FILES)
def test_region_covers_the_upright_face(library, source, style, orientation, suffix):
    file_name = f"{source} {style} {orientation}.{suffix}"

    (region,) = read_stored_regions(library, file_name)

    assert region.name == "Anna"
    assert region.box == pytest.approx(find_red_box(library, file_name), abs=0.03)


@pytest.mark.parametrize("name", ODD_PACKETS)
def test_region_of_a_nonstandard_writer_covers_the_face(library, name):
    (region,) = read_stored_regions(library, f"{name}.jpg")

    assert region.box == pytest.approx(find_red_box(library, f"{name}.jpg"), abs=0.03)


@pytest.mark.parametrize("name", UNUSABLE_PACKETS)
def test_unusable_region_names_no_face(library, name):
    assert read_stored_regions(library, f"{name}.jpg") == []


def test_sidecar_replaces_the_embedded_regions_until_it_is_deleted(lib, tmp_path):
    path = write_marked_picture(tmp_path / "photos/a.jpg", xmp=PACKETS["attributes"])
    sidecar_path = path.with_suffix(".xmp")

    def index_region_names():
        lib.index(path.parent, objects=False)
        return [region.name for region in read_stored_regions(lib, "a.jpg")]

    sidecar_path.write_bytes(build_mwg_packet(build_mwg_item("Tom", OTHER_AREA)))
    assert index_region_names() == ["Tom"]
    sidecar_path.write_bytes(build_mwg_packet())
    assert index_region_names() == []
    sidecar_path.unlink()
    assert index_region_names() == ["Anna"]


def test_region_of_a_raw_file_follows_its_orientation(lib, tmp_path):
    path = tmp_path / "photos/a.dng"
    preview = Image.open(write_marked_picture(tmp_path / "preview.png")).resize((1200, 600))
    path.parent.mkdir()
    path.write_bytes(encode_dng(preview, preview, orientation=6))
    path.with_suffix(".xmp").write_bytes(PACKETS["attributes"])
    lib.index(path.parent, objects=False)

    (region,) = read_stored_regions(lib, "a.dng")

    assert region.box == pytest.approx(find_red_box(lib, "a.dng"), abs=0.03)
