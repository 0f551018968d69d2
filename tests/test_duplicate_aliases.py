"""One file that is reached by two paths is not a duplicate of itself."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import write_solid_picture

BIND_MOUNT_PROGRAM = """
import sys
from support import open_fake_library
library = open_fake_library(sys.argv[1] + "/library")
library.index(sys.argv[1] + "/a", sys.argv[1] + "/b", objects=False)
print(library.status().files, len(library.duplicates()))
"""


@pytest.fixture
def original_path(tmp_path):
    return write_solid_picture(tmp_path / "photos/a/red.png")


def simulate_stat(monkeypatch, path, base_stat, **overrides):
    """Make `path` report `base_stat` with some fields changed, as a second mount does."""
    fields = {name: getattr(base_stat, name) for name in dir(base_stat) if name.startswith("st_")}
    fields |= overrides
    names = "st_mode st_ino st_dev st_nlink st_uid st_gid st_size".split()
    simulated = os.stat_result((*(fields.pop(name) for name in names), *base_stat[7:]), fields)
    real_stat = Path.stat
    monkeypatch.setattr(
        Path, "stat", lambda self, **kw: simulated if self == path else real_stat(self, **kw)
    )


def index_with_copy(library, original, name):
    copy = original.parent.parent / name
    copy.parent.mkdir(exist_ok=True)
    shutil.copy2(original, copy)
    library.index(original.parent.parent, objects=False)
    assert len(library.duplicates()[0].extras) == 1
    return copy


@pytest.mark.parametrize("create_link", [os.link, os.symlink])
def test_a_link_is_no_duplicate(lib, original_path, create_link):
    create_link(original_path, original_path.with_name("a.png"))
    lib.index(original_path.parent, objects=False)
    assert lib.duplicates() == []


def test_a_link_to_the_original_does_not_make_it_an_extra(lib, original_path):
    original_path.with_name("a.png").symlink_to(original_path)
    copy = shutil.copy(original_path, original_path.with_name("red copy.png"))
    lib.index(original_path.parent, objects=False)
    (group,) = lib.duplicates()
    assert group.paths == (original_path, copy)
    assert group.extras == (copy,)


def test_across_directories_a_link_is_listed_but_nothing_is_an_extra(lib, original_path, tmp_path):
    link = tmp_path / "photos/0/red.png"
    link.parent.mkdir()
    link.symlink_to(original_path)
    lib.index(tmp_path / "photos", objects=False)
    (group,) = lib.duplicates(across=(link.parent, original_path.parent))
    assert group.paths == (original_path, link)
    assert group.extras == ()


def test_a_bind_mount_is_no_duplicate(original_path, tmp_path):
    root = original_path.parent.parent
    (root / "b").mkdir()
    script = 'mount --bind "$0/a" "$0/b" && exec "$@"'
    in_namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, root]
    if not shutil.which("unshare") or subprocess.run([*in_namespace, "true"]).returncode:
        pytest.skip("mount namespaces are not available")
    command = [*in_namespace, sys.executable, "-c", BIND_MOUNT_PROGRAM, root]
    output = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
    assert output.split() == ["2", "0"]


def test_a_share_with_two_device_numbers_is_no_duplicate(lib, original_path, monkeypatch):
    copy = index_with_copy(lib, original_path, "b/red.png")
    simulate_stat(monkeypatch, copy, original_path.stat(), st_dev=original_path.stat().st_dev + 1)
    assert lib.duplicates() == []


def test_another_letter_case_with_its_own_inode_number_is_no_duplicate(
    lib, original_path, monkeypatch
):
    if original_path.with_name("RED.png").exists():
        pytest.skip("the file system is not case-sensitive")
    copy = index_with_copy(lib, original_path, "a/RED.png")
    simulate_stat(monkeypatch, copy, original_path.stat(), st_ino=original_path.stat().st_ino + 1)
    assert lib.duplicates() == []


@pytest.mark.parametrize(("mtime_offset", "is_extra"), [(0.0, False), (-1.0, False), (60.0, True)])
def test_a_file_that_may_be_a_second_mount_is_no_extra(
    lib, original_path, monkeypatch, mtime_offset, is_extra
):
    copy = index_with_copy(lib, original_path, "b/red.png")
    stat = copy.stat()
    simulate_stat(
        monkeypatch, copy, stat, st_dev=stat.st_dev + 1, st_mtime=stat.st_mtime + mtime_offset
    )
    (group,) = lib.duplicates()
    assert (copy in group.extras) == is_extra
    assert (copy in group.protected) != is_extra
