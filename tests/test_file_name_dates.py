"""Dates in file names."""

import shutil

import pytest
from photo_copies import FullSizeEncoder, list_file_names, load_photo, save_image
from PIL.ExifTags import Base as Tag
from support import get_hit_names
from tagged_pictures import get_date, write_picture

from semblant import Library
from semblant.media.file_name_dates import parse_file_name_date

NAMES_BY_DATE = {
    "2019-03-14T10:15:00": [
        "IMG_20190314_101500.jpg",
        "IMG20190314101500.jpg",
        "PXL_20190314_101500123.MP.jpg",
        "20190314_101500(0).jpg",
        "00000IMG_00000_BURST20190314101500123_COVER.jpg",
        "Screenshot_20190314-101500_Chrome.png",
        "Screenshot_2019-03-14-10-15-00-123_com.example.jpg",
        "Screenshot_2019-03-14-10-15-00-12_6012fa4d4ddec268fc5c7112cbb265e7.jpg",
        "Screenshot from 2019-03-14 10-15-00.png",
        "Screenshot 2019-03-14 101500.png",
        "Screen Shot 2019-03-14 at 10.15.00 AM.png",
        "Captura de pantalla 2019-03-14 a las 10.15.00.png",
        "WhatsApp Image 2019-03-14 at 10.15.00 (1).jpeg",
        "signal-2019-03-14-101500.jpg",
        "photo_2019-03-14_10-15-00.jpg",
        "20190314T101500Z.jpg",
        "201903141015.tif",
        "FB_IMG_1552558500000.jpg",
    ],
    "2019-03-14T13:05:00": ["Screenshot 2019-03-14 at 1.05.00\u202fPM.png"],
    "2019-03-14": [
        "IMG-20190314-WA0001.jpg",
        "Scan_20190314 (2).png",
        "SCN_20190314_0001.jpg",
        "20190314.jpg",
        "2019_03_14 garden.jpg",
        "2019-03-14 991500.jpg",
        "Scan 14.03.2019.jpg",
        "CamScanner 03-14-2019 10.15.jpg",
        "Adobe Scan 14 Mar 2019.jpg",
        "Scan Mar 14, 2019.jpg",
        "2019年3月14日.jpg",
    ],
    "2019": ["CamScanner 03-04-2019.jpg"],
    "1965-06-20": ["19650620_wedding.tif"],
    None: [
        "IMG_2019.jpg",
        "DSC01978.jpg",
        "part_120190314.jpg",
        "201903145.jpg",
        "2019031499999999.jpg",
        "000020190314.jpg",
        "2007_000027.jpg",
        "19120314.jpg",
        "IMG_20191314.jpg",
        "IMG_20990314.jpg",
        "2019-02-30.jpg",
        "20190314-ab12-4cde-8f01-23456789abcd.jpg",
        "9f3a20190314bc7d44e0a1b2c3d4e5f6.jpg",
        "20010203_4d5e6f7a8b_o.jpg",
        "10153_20190314_123456789012_n.jpg",
        "shutterstock_20190314.jpg",
        "id_20190314.jpg",
        "1552558500000.jpg",
        "1920x1080.jpg",
    ],
}


@pytest.mark.parametrize("expected_date", NAMES_BY_DATE)
def test_names_give_their_date(expected_date):
    dates = {name: parse_file_name_date(name) for name in NAMES_BY_DATE[expected_date]}
    assert dates == dict.fromkeys(dates, expected_date)


def test_a_name_dates_only_an_undated_picture(lib, tmp_path):
    write_picture(tmp_path / "photos/IMG-20190314-WA0001.jpg")
    write_picture(tmp_path / "photos/20190315.jpg", {Tag.DateTimeDigitized: "2020:01:02 03:04:05"})
    lib.index(tmp_path / "photos", objects=False)

    (hit,) = lib.search(where="taken = 2019-03")

    assert (hit.path.name, hit.date) == ("IMG-20190314-WA0001.jpg", "2019-03-14T00:00:00")
    assert lib.picture(hit.id).metadata["date_source"] == "file name"


def test_the_date_follows_copies_and_renames(lib, tmp_path):
    path = write_picture(tmp_path / "photos/a.jpg")
    shutil.copy(path, path.with_name("20200101.jpg"))
    earliest = shutil.copy(path, path.with_name("20190314.jpg"))
    lib.index(path.parent, objects=False)
    assert get_date(lib, "a.jpg") == ("2019-03-14", "file name")

    earliest.rename(path.with_name("b.jpg"))
    lib.index(objects=False)
    assert get_hit_names(lib.search(where="taken = 2019")) == []
    assert get_date(lib, "a.jpg") == ("2020-01-01", "file name")


def test_a_date_in_its_name_does_not_keep_a_copy_from_being_an_extra(tmp_path):
    photo = load_photo()
    save_image(photo, tmp_path / "photos/original.jpg")
    save_image(photo, tmp_path / "photos/IMG-20190314-WA0001.jpg", quality=40)
    library = Library(tmp_path / "library", encoder=FullSizeEncoder())
    library.index(tmp_path / "photos", objects=False)

    (group,) = library.duplicates()

    assert list_file_names(group.extras) == ["IMG-20190314-WA0001.jpg"]
