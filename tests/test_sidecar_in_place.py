"""`export --format xmp --in-place` merges into the current sidecars and loses no edit."""

import os
import sys

import pytest
from support import get_hit_names, write_object_picture
from test_keywords import build_keyword_packet, build_rdf_array, build_xmp_packet
from test_sidecars import LIGHTROOM_SIDECAR, count_xml_nodes

from semblant import InputError
from semblant.media.output_files import replace_if_unchanged

DOG_KEYWORD = b"Semblant|animal|pet|dog<"


@pytest.fixture
def picture_path(lib, tmp_path):
    path = write_object_picture(tmp_path / "photos/a.png", ("dog", 5, 5))
    lib.index(path.parent)
    return path


def test_an_edit_made_after_the_scan_is_kept(lib, picture_path):
    sidecar = picture_path.with_suffix(".xmp")
    sidecar.write_bytes(LIGHTROOM_SIDECAR)
    assert lib.export("xmp", in_place=True).paths == (sidecar,)
    assert DOG_KEYWORD in sidecar.read_bytes()
    assert not count_xml_nodes(LIGHTROOM_SIDECAR) - count_xml_nodes(sidecar.read_bytes())
    assert sorted(os.listdir(picture_path.parent)) == ["a.png", "a.xmp"]


def test_a_sidecar_that_is_up_to_date_is_not_rewritten(lib, picture_path):
    (sidecar,) = lib.export("xmp", in_place=True).paths
    os.utime(sidecar, (10**9, 10**9))
    lib.export("xmp", in_place=True)
    assert sidecar.stat().st_mtime == 10**9


@pytest.mark.parametrize("name_order", [("a.xmp", "a.png.xmp"), ("a.png.xmp", "a.xmp")])
def test_the_same_sidecar_wins_afterwards(lib, picture_path, name_order):
    contents = (
        build_xmp_packet(build_rdf_array("dc:subject", "Anna"), 'xmp:Rating="1"'),
        build_xmp_packet("", 'xmp:Rating="5"'),
    )
    for index, (name, data) in enumerate(zip(name_order, contents, strict=True)):
        picture_path.with_name(name).write_bytes(data)
        os.utime(picture_path.with_name(name), (10**9, 10**9 + index))
    write_object_picture(picture_path, ("dog", 5, 5), exif={0x9C9E: "Old".encode("utf-16-le")})
    lib.index()
    assert len(lib.export("xmp", in_place=True).paths) == 2
    lib.index()
    assert get_hit_names(lib.search(where="rating = 5 and keyword = anna")) == ["a.png"]


@pytest.mark.parametrize(
    ("data", "mode", "message"),
    [(b"<broken", 0o644, "cannot be read"), (build_keyword_packet(), 0o444, "read-only")],
    ids=["malformed", "read-only"],
)
def test_a_sidecar_that_must_not_be_written_is_reported(lib, picture_path, data, mode, message):
    sidecar = picture_path.with_suffix(".xmp")
    sidecar.write_bytes(data)
    sidecar.chmod(mode)
    (skipped,) = lib.export("xmp", in_place=True).skipped
    assert message in skipped.reason
    assert sidecar.read_bytes() == data


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_permissions_and_links_are_kept(lib, picture_path, tmp_path):
    target = tmp_path / "target.xmp"
    target.write_bytes(build_keyword_packet())
    target.chmod(0o640)
    picture_path.with_suffix(".xmp").symlink_to(target)
    lib.export("xmp", in_place=True)
    assert DOG_KEYWORD in target.read_bytes()
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("expected", [None, b"as it was read"])
def test_a_concurrent_edit_is_not_overwritten(tmp_path, expected):
    path = tmp_path / "a.xmp"
    path.write_bytes(b"edited")
    with pytest.raises(InputError, match="modified during the export"):
        replace_if_unchanged(path, expected, b"merged")
    assert path.read_bytes() == b"edited"


@pytest.mark.parametrize("arguments", [("csv",), ("xmp", "mirror")])
def test_other_formats_and_outputs_are_refused(lib, picture_path, arguments):
    with pytest.raises(InputError, match="`in_place=True`"):
        lib.export(*arguments, in_place=True)
