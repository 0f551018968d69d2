"""An emptied directory loses its pictures; an unmounted volume keeps them."""

import shutil

import pytest
from mounts import bind_mount, mount_tmpfs
from support import get_report_counts, write_solid_picture


@pytest.mark.parametrize("leftover", [None, "Thumbs.db"])
@pytest.mark.parametrize("is_linked", [False, True])
def test_deleting_the_last_picture_removes_it(lib, tmp_path, is_linked, leftover):
    picture = write_solid_picture(tmp_path / "photos/red.png")
    root = picture.parent
    if is_linked:
        root = tmp_path / "home"
        root.mkdir()
        (root / "link").symlink_to(picture.parent)
    lib.index(root, objects=False)
    lib.preview(lib.search("red")[0].id)
    picture.unlink()
    if leftover:
        (picture.parent / leftover).write_text("cache")
    report = lib.index(objects=False)
    assert report.missing == 1
    assert report.offline == []
    assert len(lib.search("red")) == 0
    assert list(lib.path.glob("previews/*/*")) == []


def test_a_volume_is_offline_when_unmounted_or_replaced_by_an_empty_one(lib, tmp_path):
    mount_point = tmp_path / "media/drive"
    mount_point.parent.mkdir()
    with mount_tmpfs(mount_point):
        write_solid_picture(mount_point / "red.png")
        lib.index(mount_point.parent, objects=False)
    assert lib.index(objects=False).offline == [mount_point]
    with mount_tmpfs(mount_point):
        assert lib.index(objects=False).offline == [mount_point]
    assert lib.search("red")[0].offline


def test_a_bind_mount_of_the_same_volume_is_offline_until_it_returns(lib, photos, tmp_path):
    with bind_mount(photos, tmp_path / "share") as share:
        lib.index(share, objects=False)
    assert lib.index(objects=False).offline == [share]
    shutil.rmtree(photos / "trip")
    for path in photos.iterdir():
        path.unlink()
    with bind_mount(photos, share):
        assert get_report_counts(lib.index(objects=False)) == {"missing": 3}
