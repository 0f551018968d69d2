"""`replace_atomically`, on files and directories."""

import pytest

from semblant.common.atomic_write import replace_atomically, sync_to_disk


def write_file(path):
    path.write_text("new")


def write_directory(path):
    path.mkdir()
    write_file(path / "part")


@pytest.mark.parametrize("write", [write_file, write_directory])
def test_target_appears_only_when_the_context_exits(tmp_path, write):
    target = tmp_path / "target"
    with replace_atomically(target) as temporary_path:
        write(temporary_path)
        sync_to_disk(temporary_path)
        assert not target.exists()
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("write", [write_file, write_directory])
def test_interruption_keeps_the_target_and_deletes_the_temporary_path(tmp_path, write):
    target = tmp_path / "target"
    target.write_text("old")

    def write_then_interrupt():
        with replace_atomically(target) as temporary_path:
            write(temporary_path)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_then_interrupt()
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"
