"""The commands `albums`, `searches` and `tags`."""

import json
from functools import partial

import pytest
from click.testing import CliRunner
from support import open_fake_library

from semblant.cli import main


@pytest.fixture
def run_command(lib, pets, monkeypatch):
    """A function that runs a command on `lib` in `pets`, and returns its standard output."""
    monkeypatch.chdir(pets)
    monkeypatch.setenv("SEMBLANT_LIBRARY", str(lib.path))
    monkeypatch.setattr("semblant.cli.program.Library", open_fake_library)

    def run_command(*arguments, exit_code=0):
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == exit_code, result.output
        return result.stdout

    return run_command


def test_album_commands(run_command, pets, tmp_path):
    run_albums = partial(run_command, "albums")
    assert run_albums("create", "Rome", "empty.png") == "Rome: 1 picture\n"
    assert run_albums("add", "rome", "dog.png", "empty.png") == "Added 1. Rome: 2 pictures\n"
    assert run_albums("add-matches", "Rome", "--where", "dog") == "Added 2. Rome: 4 pictures\n"
    run_albums("remove", "Rome", "dog.png", "dogs.png", "pair.png")
    run_albums("rename", "Rome", "2019")
    assert json.loads(run_albums("--json"))["condition"] == 'album = "2019"'
    assert run_albums("show", "2019") == f"{pets / 'empty.png'}\n"
    run_albums("copy", "2019", str(tmp_path / "copies"))
    assert [path.name for path in (tmp_path / "copies").iterdir()] == ["empty.png"]
    run_albums("delete", "2019")
    run_albums("show", "2019", exit_code=2)


def test_saved_search_and_tag_commands(run_command, pets):
    run_command("searches", "save", "Cats", "--where", "cat", "--sort", "date")
    run_command("searches", "rename", "Cats", "Felines")
    assert run_command("searches") == "Felines: sort='date', where=['cat']\n"

    run_command("tags", "reject", "pair.png", "cat")
    run_command("tags", "add", "empty.png", "tabby", "cat")
    assert run_command("searches", "run", "Felines") == f"{pets / 'empty.png'}\n"
    run_command("tags", "undo", "empty.png", "tabby cat")
    assert run_command("tags") == f"{pets / 'pair.png'}: -cat\n"

    run_command("searches", "delete", "Felines")
    assert run_command("searches") == ""
