"""Messages name options as keyword arguments, and only the command line shows flags."""

import ast
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import write_solid_picture

import semblant
from semblant import InputError
from semblant.cli import main
from semblant.cli.option_names import render_flags
from semblant.exchange.datasets import read_dataset


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Give `layout=` or `base_iri=`.", "Give --layout or --base-iri."),
        ("Give `in_place=True`.", "Give --in-place."),
        ("Give `dates='dmy'` or `dates='mdy'`.", "Give --dates dmy or --dates mdy."),
        ("Give `exclude=''`.", "Give --exclude ''."),
        ("Run `Library.check(repair=True)`.", "Run semblant check --repair."),
        ("`Library(model='a/b').index()`", "semblant index --model a/b"),
        ("`Library.index(labels='C:\\\\my `x`')`", "semblant index --labels 'C:\\my `x`'"),
        ("such as `file,label` or `person = 2`", "such as `file,label` or `person = 2`"),
        ("`key='\\N'`", "`key='\\N'`"),
    ],
)
def test_options_are_rendered_as_flags(message, expected):
    assert render_flags(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "Cannot read /photos/layout=grid/a.png.",
        "Cannot read /photos/`layout=`/a.png.",
        "Cannot read `layout=`.png.",
        "Here are: Run it with `debug=True` first.",
    ],
)
def test_file_names_and_captions_are_unchanged(message):
    assert render_flags(message) == message


def test_every_option_in_a_message_of_the_source_is_rendered():
    option_pattern = re.compile(r"`(?:Library[.\w]*\()?(\w+)=")
    names = set()
    for path in Path(semblant.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                names.update(option_pattern.findall(str(node.value)))
    assert "layout" in names
    assert [name for name in names if "`" in render_flags(f"`{name}=`")] == []


def test_error_names_the_keyword_in_python_and_the_flag_on_the_command_line(tmp_path):
    write_solid_picture(tmp_path / "data/warm/red.png")
    write_solid_picture(tmp_path / "data/cold/blue.png")
    with pytest.raises(InputError, match="Leave out `column=`"):
        read_dataset(tmp_path / "data", column="kind")
    result = CliRunner().invoke(main, ["eval", str(tmp_path / "data"), "--column", "kind"])
    assert "Leave out --column." in result.stderr


def test_import_notes_name_flags_in_text_and_in_json(lib, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("semblant.cli.commands.Library", lambda *arguments, **options: lib)
    labels = tmp_path / "labels.csv"
    labels.write_text("file,label,kind\nred.png,warm,plain\nblue.png,cold,plain\n")
    arguments = ["index", str(photos), "--labels", str(labels)]
    assert "which --column can name" in CliRunner().invoke(main, arguments).stdout
    report = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    assert "which --column can name" in " ".join(report["labels"]["notes"])
