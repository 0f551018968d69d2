import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image
from support import write_solid_picture
from terminal import run_command, run_in_terminal

from semblant.cli import main
from semblant.common.paths import get_cache_directory

REPOSITORY_ROOT = Path(__file__).parent.parent


@pytest.fixture
def cat_path(tmp_path, samples):
    (tmp_path / "photos").mkdir()
    return Path(shutil.copy(samples / "chelsea.png", tmp_path / "photos"))


def test_index_and_status(cat_path):
    cat_path.with_name("empty.jpg").touch()
    cat_path.with_name("notes.txt").write_text("words")
    summary = run_command("index", "--no-objects", cat_path.parent).stdout
    assert f"the file is empty\n  {cat_path.with_name('empty.jpg')}\n" in summary
    assert "Passed over 1 file " in summary
    assert "1 added, 1 skipped" in summary
    report = json.loads(run_command("index", "--json").stdout)
    assert report["unchanged"] == 1
    assert report["skipped"][0]["reason"] == "the file is empty"
    assert f"{cat_path.parent} (1 file)" in run_command("status").stdout
    assert json.loads(run_command("status", "--json").stdout)["pictures"] == 1
    assert run_command("forget", cat_path.parent).stdout == "Forgot 1 file.\n"


@pytest.mark.parametrize(
    "arguments", [["search", "cat"], ["export"], ["export", "--format", "rdfxml"]]
)
def test_broken_stdout_pipe_is_not_an_error(real, arguments):
    command = [sys.executable, "-m", "semblant", *arguments, "--library", real.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 0


def test_piped_search_prints_paths_and_reports_the_total_on_stderr(real, samples):
    result = run_command("search", "a", "cat", "--limit", 1, "--no-cutoff", "--library", real.path)
    assert result.stdout == f"{samples / 'chelsea.png'}\n"
    assert "of 18" in result.stderr


def test_json_has_the_fields_of_a_hit(real, samples):
    like = samples / "astronaut.png"
    result = run_command(
        "search", "--like", like, "--box", "350,0,470,290", "--json", "--library", real.path
    )
    ignored = {"evidence": None}  # see test_evidence.py
    records = [json.loads(line) | ignored for line in result.stdout.splitlines()]
    hits = real.search(like=like, box=(350, 0, 470, 290))
    assert records == [
        vars(hit)
        | ignored
        | {"path": str(hit.path), "box": list(hit.box), "copies": [], "companions": [], "given": []}
        for hit in hits
    ]


def test_concept_sparql_export_and_duplicates_commands(cat_path, tmp_path):
    shutil.copy(cat_path, cat_path.with_name("copy.png"))
    run_command("index", "--no-objects", cat_path.parent)
    assert "Pending: 1 picture" in run_command("search", "--where", "not car").stderr
    assert "1 to examine" in run_command("status").stdout
    assert "objects in 1 picture" in run_command("index").stdout
    assert run_command("search", "--where", "animal and not person").stdout.endswith("copy.png\n")
    assert "Nothing matches. For the nearest" in run_command("search", "a zebra").stderr

    for form in ("or", "and", "where"):
        query = run_command("search", "--where", "cat", "--sparql", form).stdout
        rows = CliRunner().invoke(main, ["sparql", "-", "--json"], f"\ufeff{query}").stdout
        assert json.loads(rows.splitlines()[0])["path"].startswith(str(cat_path.parent))
    assert run_command("sparql", "ASK { ?image a c:cat-n-01 }").stdout == "true\n"
    assert run_command("sparql", "SELECT ?n { ?file sem:name ?n } ORDER BY ?n").stdout == (
        "n\nchelsea.png\ncopy.png\n"
    )
    assert run_command("export").stdout.startswith("@prefix")
    run_command("export", "--output", tmp_path / "all.rdf")
    assert (tmp_path / "all.rdf").read_text("utf-8").startswith("<?xml")

    assert (
        "Chelsea, a kind of cat, is in 1 picture"
        in run_command("teach", "Chelsea", cat_path, "--is-a", "cat").stdout
    )
    assert "Taught    Chelsea" in run_command("status").stdout
    assert re.search(r"Chelsea +1.00 +taught +cat", run_command("describe", cat_path).stdout)
    assert run_command("unteach", "chelsea").exit_code == 0
    assert (
        json.loads(run_command("describe", cat_path, "--json").stdout)["objects"][0]["label"]
        == "cat"
    )
    assert re.match(
        r"Identical\n +451x300 .*copy.png\n.*chelsea.png\n", run_command("duplicates").stdout
    )
    construct = run_command(
        "sparql", "CONSTRUCT { <a:b> <a:c> ?x } { ?image sem:colour ?x }"
    ).stdout
    assert re.fullmatch(r'<a:b> <a:c> "\w+" \.\n', construct)
    assert run_command("export", "--output", tmp_path / "all.doc").exit_code == 2


def test_control_characters_in_a_file_name_are_escaped(cat_path):
    unsafe_path = cat_path.rename(cat_path.with_name(os.fsdecode(b"[red]\x1b[2J\n\xff.png")))
    run_command("index", cat_path.parent)
    assert run_command("search", "cat", "--print0").stdout_bytes == os.fsencode(unsafe_path) + b"\0"
    assert json.loads(run_command("search", "cat", "--json").stdout)["path"] == str(unsafe_path)
    for output in (run_command("search", "cat").stdout, run_in_terminal("search", "cat")[0]):
        assert r"[red]\x1b[2J\n\udcff.png" in output


@pytest.mark.parametrize(
    ("variables", "payload"),
    [
        ({"TERM": "xterm-kitty"}, r"\x1b_G[^;]*;([^\x1b]*)\x1b\\"),
        ({"TERM_PROGRAM": "iTerm.app"}, r"\x1b]1337;File=[^:]*:([^\a]*)\a"),
    ],
)
def test_terminal_with_image_support_receives_the_thumbnail(real, variables, payload):
    search = ("search", "a cat", "--limit", 1, "--library", real.path)
    output, _ = run_in_terminal(*search, **variables)
    assert re.search(r"1 +0\.\d{3} .*chelsea\.png .*whole", output)
    picture = base64.b64decode("".join(re.findall(payload, output)))
    assert Image.open(io.BytesIO(picture)).convert("RGB").size == (256, 170)
    assert not re.search(payload, run_in_terminal(*search)[0])
    assert not re.search(payload, run_in_terminal(*search, "--no-pictures", **variables)[0])


@pytest.mark.usefixtures("real")
def test_progress_shows_rate_and_time_left_and_ctrl_c_stops_cleanly(tmp_path):
    for number in range(2000):
        write_solid_picture(tmp_path / f"photos/{number}.png", (number % 256, number // 256, 0))
    output, status = run_in_terminal("index", tmp_path / "photos", interrupt_at=b" left")
    assert re.search(r"of 2,000 files, [\d.]+ files/s, .* left", output)
    assert status == 130
    assert "Stopped" in output
    assert "Traceback" not in output
    assert run_command("status").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["search", "cat"], 1, "no library"),
        (["search"], 2, "what to look for"),
        (["search", "--like", "a.jpg", "--box", "1,2,x"], 2, "left,top,right,bottom"),
        (["search", "--like", "a.jpg", "--like", "b.jpg", "--time", "1"], 2, "one picture"),
        (["forget", "."], 1, "no library"),
        (["index", "no such folder"], 2, "does not exist"),
        (["index", ".", "--library", os.devnull], 1, "Cannot use the library"),
    ],
)
def test_errors_are_one_clear_message(arguments, status, message):
    result = run_command(*arguments)
    assert result.exit_code == status
    assert result.stdout == ""
    assert message in result.stderr


def test_demo_finds_the_expected_samples_without_creating_the_default_library(
    real, tmp_path, monkeypatch
):
    (tmp_path / "cache").mkdir()
    for model in get_cache_directory().glob("*-*"):
        (tmp_path / "cache" / model.name).symlink_to(model)
    monkeypatch.setenv("SEMBLANT_CACHE", str(tmp_path / "cache"))
    lines = run_command("demo", "--json").stdout.splitlines()
    top_stems = [Path(hit["path"]).stem for line in lines for hit in json.loads(line)["hits"][:1]]
    assert top_stems[:4] == ["chelsea", "coffee", "astronaut", "rocket"]
    assert json.loads(lines[4]) == {"search": '"a zebra"', "hits": []}
    assert top_stems[5:] == ["motorcycle_right", "rocket"]
    assert "chelsea.png" in run_command("demo").stdout
    assert not Path(os.environ["SEMBLANT_LIBRARY"]).exists()


def test_every_command_and_option_is_documented():
    manual = (REPOSITORY_ROOT / "docs/command-line.md").read_text("utf-8")
    for name in main.list_commands(None):
        command = main.commands[name]
        assert f"semblant {name}" in manual
        for option in (opt for parameter in command.params for opt in parameter.opts):
            assert not option.startswith("-") or f"`{option}" in manual


def test_the_python_examples_in_the_docs_run(real, samples, tmp_path, monkeypatch):
    shutil.copytree(samples, tmp_path / "photos")
    shutil.copy(samples / "astronaut.png", tmp_path / "q.jpg")
    monkeypatch.chdir(tmp_path)
    pages = [REPOSITORY_ROOT / "README.md", *REPOSITORY_ROOT.glob("docs/*.md")]
    text = "".join(page.read_text("utf-8") for page in pages)
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len(examples) >= 2
    for example in examples:
        exec(example, {})
