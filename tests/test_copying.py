"""`search(copy_to=...)`: content verification and cost."""

import pytest
from PIL import Image
from support import get_hit_names, run_python_code

COUNT_OPENED_FILES = """
import sys
from semblant.media.copying import PictureCopier
from hashlib import sha256
from pathlib import Path

sources = {path: sha256(path.read_bytes()).hexdigest() for path in Path(sys.argv[1]).glob("*/*")}
events = []
sys.addaudithook(lambda event, arguments: events.append(event))
for _ in range(2):
    copier = PictureCopier(Path(sys.argv[2]))
    for path, digest in sources.items():
        copier.copy_picture(path, digest, [])
print(events.count("open"))
"""


def write_bitmap(path, colour):
    """Write an uncompressed picture, whose file size does not depend on `colour`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (16, 16), colour).save(path)
    return path


@pytest.mark.parametrize("has_existing_copy", [False, True])
def test_a_file_replaced_since_the_scan_is_not_copied(lib, tmp_path, has_existing_copy):
    source = write_bitmap(tmp_path / "photos/a.bmp", "red")
    output_directory = tmp_path / "output"
    lib.index(source.parent)
    expected_files = {}
    if has_existing_copy:
        lib.search("red", copy_to=output_directory)
        expected_files = {"a.bmp": source.read_bytes()}
    write_bitmap(source, "blue")
    source.with_suffix(".xmp").write_text("sidecar of the replacement")

    copied = lib.search("red", copy_to=output_directory).copied

    assert {path.name: path.read_bytes() for path in output_directory.iterdir()} == expected_files
    assert copied.paths == ()
    assert get_hit_names(copied.skipped) == ["a.bmp"]
    assert "modified since the last scan" in copied.skipped[0].reason


def test_a_file_with_only_a_new_timestamp_is_copied(lib, photos, tmp_path):
    lib.index(photos)
    (photos / "red.png").touch()
    copied = lib.search("red", limit=1, copy_to=tmp_path / "output").copied
    assert copied.paths == (tmp_path / "output/red.png",)


def test_files_of_one_name_and_size_are_opened_a_bounded_number_of_times(tmp_path):
    file_count = 100
    for index in range(file_count):
        write_bitmap(tmp_path / f"photos/{index}/frame.bmp", (index, 0, 0))
    open_count = int(run_python_code(COUNT_OPENED_FILES, tmp_path / "photos", tmp_path / "output"))
    assert len(list((tmp_path / "output").iterdir())) == file_count
    assert open_count < 10 * file_count
