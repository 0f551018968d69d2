"""A download by id never has the bytes of a file that was replaced since the scan."""

import io
import os
import shutil
import zipfile

import httpx
import pytest
from serving import create_app_with_fake_models, serve_in_thread
from support import write_solid_picture

from semblant.web.archive import stream_zip_archive


@pytest.fixture
def picture_ids(lib, photos):
    (photos / "trip/blue.cr2").write_text("raw")
    lib.index(photos)
    return {colour: lib.search(colour)[0].id for colour in ("red", "lime", "blue")}


@pytest.fixture
def download_ids(lib):
    with serve_in_thread(create_app_with_fake_models(lib.path)) as address:
        yield lambda *picture_ids: httpx.get(
            f"{address}/api/download", params={"id": picture_ids}, trust_env=False
        )


@pytest.mark.parametrize(
    ("colours", "replaced_name"),
    [
        (["red"], "red.png"),
        (["lime", "red"], "red.png"),
        (["blue"], "trip/blue.png"),
        (["blue"], "trip/blue.cr2"),
    ],
)
def test_replaced_file_is_refused_by_name(
    picture_ids, download_ids, photos, colours, replaced_name
):
    (photos / replaced_name).write_bytes(b"other content")

    response = download_ids(*(picture_ids[colour] for colour in colours))

    assert response.status_code == 422
    assert f"{photos / replaced_name} has changed" in response.json()["detail"]


def test_file_with_only_a_new_modification_time_is_downloaded(picture_ids, download_ids, photos):
    os.utime(photos / "red.png", (0, 0))

    assert download_ids(picture_ids["red"]).content == (photos / "red.png").read_bytes()


def test_unchanged_copy_is_downloaded_instead(lib, picture_ids, download_ids, photos):
    expected = (photos / "red.png").read_bytes()
    shutil.copy(photos / "red.png", photos / "copy.png")
    lib.index(photos)
    write_solid_picture(lib.picture(picture_ids["red"]).path, "yellow")

    assert download_ids(picture_ids["red"]).content == expected


def test_file_replaced_while_the_archive_is_sent_is_listed_as_missing(lib, picture_ids, photos):
    chunks = stream_zip_archive(lib, [picture_ids["lime"], picture_ids["red"]])
    first_chunk = next(chunks)
    write_solid_picture(photos / "red.png", "yellow")

    archive = zipfile.ZipFile(io.BytesIO(first_chunk + b"".join(chunks)))

    assert archive.namelist() == ["lime.png", "missing.txt"]
    assert b"red.png has changed" in archive.read("missing.txt")
