"""Application libraries, previews and caches."""

import os

import pytest
from support import get_hit_names, get_report_counts, write_solid_picture

from semblant.media.bundles import is_in_application_bundle


@pytest.mark.parametrize(
    ("relative_path", "expected"),
    [
        ("Photos Library.photoslibrary/originals/F/F3.jpeg", True),
        ("Old.APLIBRARY/Masters/2009/a.jpg", True),
        ("Lightroom Library.lrlibrary/0a1b/originals/2020/a.jpg", True),
        ("Catalog Previews.lrdata/0/0A1B/preview", True),
        ("photoslibrary/originals/a.jpg", False),
        ("holiday/a.photoslibrary", False),
    ],
)
def test_a_file_is_in_a_bundle_if_any_ancestor_is_one(tmp_path, relative_path, expected):
    assert is_in_application_bundle(os.fsencode(tmp_path / relative_path)) is expected


ORIGINAL_PATHS = [
    "Photos Library.photoslibrary/originals/F/F3.jpeg",
    "Old.aplibrary/Masters/2009/a.jpg",
    "iPhoto Library/Originals/2007/a.jpg",
    "Work.cocatalog/Originals/a.jpg",
    "Lightroom Library.lrlibrary/0a1b/originals/2020/a.jpg",
    "Film.imovielibrary/Event/Original Media/a.jpg",
    "immich/library/upload/0a/a.jpg",
    "holiday/cache/a.jpg",
    "holiday/thumbs/a.jpg",
    "holiday/resources/derivatives/a.jpg",
    "website.app/a.jpg",
]
CACHE_PATHS = [
    "Photos Library.photoslibrary/resources/derivatives/masters/F/F3_4_5005_c.jpeg",
    "Photos Library.photoslibrary/private/com.apple.photoanalysisd/a.jpeg",
    "Old.aplibrary/Previews/2009/a.jpg",
    "iPhoto Library/Data/2007/a.jpg",
    "Work.cocatalog/Cache/Thumbnails/a.cot",
    "Lightroom Catalog Previews.lrdata/0/0A1B/0A1B-preview_320",
    "Lightroom Library.lrlibrary/0a1b/previews/a",
    "Film.imovielibrary/Event/Render Files/a.jpg",
    "session/CaptureOne/Cache/Proxies/a.cop",
    "Luminar Neo Catalog/PreviewCache/a.jpg",
    "immich/library/thumbs/0a/a.webp",
    "nextcloud/appdata_oc1a2b/preview/1/a.jpg",
    "Viewer.app/Contents/Resources/a.png",
    "Library/Caches/viewer/a.png",
    "AppData/Local/Viewer/Cache/a.png",
]


def list_paths(lib):
    return {path for hit in lib.search(sort="date", limit=None) for path in (hit.path, *hit.copies)}


def test_originals_are_indexed_and_caches_are_not(lib, tmp_path):
    home = tmp_path / "home"
    for relative_path in ORIGINAL_PATHS + CACHE_PATHS:
        write_solid_picture(home / relative_path, "red")
    lib.index(home, objects=False)
    assert list_paths(lib) == {home / relative_path for relative_path in ORIGINAL_PATHS}


def test_a_named_cache_directory_is_indexed_and_kept(lib, photos):
    cache = write_solid_picture(photos / "Previews.lrdata/0/white.png").parent.parent
    lib.index(photos, cache, objects=False)
    assert get_report_counts(lib.index(photos, objects=False)) == {"unchanged": 3}
    assert "white.png" in get_hit_names(lib.search(sort="date"))


def test_the_next_scan_drops_previously_indexed_thumbnails(lib, photos, monkeypatch):
    write_solid_picture(photos / "Previews.lrdata/0/white.png")
    with monkeypatch.context() as patch:
        patch.setattr("semblant.media.walk.is_application_cache", lambda directory: False)
        assert get_report_counts(lib.index(photos, objects=False)) == {"added": 4}
    assert get_report_counts(lib.index(objects=False)) == {"unchanged": 3, "missing": 1}
    assert "white.png" not in get_hit_names(lib.search(sort="date"))
