"""Looking at a cloud-only picture never downloads it."""

import os
import shutil
from types import SimpleNamespace

import pytest

from semblant.errors import PictureError


@pytest.fixture
def cloud_only_hit(lib, photos, monkeypatch):
    """A hit whose file is evicted. Its content stays readable, as a placeholder's does."""
    lib.index(photos, objects=False)
    hit = lib.search("red")[0]
    real_stat = os.stat

    def get_stat(path, **options):
        if path == os.fsencode(hit.path):
            return SimpleNamespace(st_flags=0x40000000)  # SF_DATALESS, which Linux cannot set
        return real_stat(path, **options)

    monkeypatch.setattr(os, "stat", get_stat)
    return hit


def test_the_preview_is_a_blur(lib, cloud_only_hit):
    assert lib.preview(cloud_only_hit.id).stand_in


def test_a_local_copy_gives_the_preview(lib, photos, cloud_only_hit):
    shutil.copy(cloud_only_hit.path, photos / "z.png")
    lib.index(objects=False)
    assert not lib.preview(cloud_only_hit.id).stand_in


@pytest.mark.parametrize("method", ["describe", "thumbnail"])
def test_reading_the_pixels_is_refused(lib, cloud_only_hit, method):
    with pytest.raises(PictureError, match="only in the cloud"):
        getattr(lib, method)(cloud_only_hit)


def test_a_notebook_shows_only_local_pictures(lib, cloud_only_hit):
    assert lib.search("red", limit=1)._repr_html_().count("<img") == 0


def test_a_download_gets_the_file(lib, cloud_only_hit):
    assert lib.picture(cloud_only_hit.id, verify=True).path == cloud_only_hit.path
