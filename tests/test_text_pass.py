"""The text pass: its options, what it leaves pending, and its stored results."""

import sqlite3
from contextlib import closing

import httpx
import pytest
from printed_text import get_line_box, use_instant_reader, write_encoded_text
from serving import create_app_with_fake_models, serve_in_thread
from support import get_hit_stems, open_fake_library, wait_until, write_solid_picture
from terminal import run_command

from semblant import InputError
from semblant.datatypes.text_line import TextLine

CONDITION = 'text contains "zanzibar"'


@pytest.fixture
def directory(tmp_path, monkeypatch):
    use_instant_reader(monkeypatch)
    write_encoded_text(tmp_path / "pictures" / "secret" / "note.png", "Code\nzanzibar")
    write_encoded_text(tmp_path / "pictures" / "sign.png", "Exit")
    return tmp_path / "pictures"


def test_postponed_text_is_pending_until_the_next_index(lib, directory, encoder):
    lib.index(directory, text=False)
    assert lib.status().pending == {"text": 2}
    assert lib.search(where=CONDITION).pending == 2

    report = lib.index()

    assert report.analyzed == {"text": 2}
    assert len(encoder.encoded_images) == 2
    assert lib.status().pending == {}
    (hit,) = lib.search(where=CONDITION)
    expected_lines = (TextLine("Code", get_line_box(0)), TextLine("zanzibar", get_line_box(1)))
    assert lib.picture(hit.id).text_lines == expected_lines
    assert lib.index().analyzed == {}


def test_all_reads_what_the_gate_passed_over(lib, directory):
    write_solid_picture(directory / "red.png")
    assert lib.index(directory, objects=False).analyzed == {"text": 2}

    assert lib.index(objects=False, text="all").analyzed == {"text": 1}


def test_an_interrupted_pass_resumes(lib, directory):
    def interrupt_reading(progress):
        if progress.stage == "Reading text":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_fake_library(lib.path, progress=interrupt_reading).index(directory, objects=False)

    lib.index(objects=False)

    assert get_hit_stems(lib.search(where=f"{CONDITION} or text = exit")) == {"note", "sign"}


def test_forget_erases_the_words(lib, directory):
    lib.index(directory, objects=False)

    lib.forget(directory / "secret")

    stored_bytes = b"".join(path.read_bytes() for path in lib.path.glob("catalogue.sqlite*"))
    assert b"zanzibar" not in stored_bytes
    assert b"nzi" not in stored_bytes
    assert get_hit_stems(lib.search(where="text = exit")) == {"sign"}
    assert lib.check().ok


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE picture_texts SET text = 'other'",
        "DELETE FROM picture_words",
        "DELETE FROM text_vocabulary WHERE word = 'zanzibar'",
    ],
)
def test_check_repairs_corrupt_text(lib, directory, statement):
    lib.index(directory, objects=False)
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute(statement)
    assert not lib.check().ok

    assert lib.check(repair=True).ok

    lib.index(objects=False)
    assert get_hit_stems(lib.search(where=CONDITION)) == {"note"}


def test_invalid_options_are_rejected(lib, directory):
    with pytest.raises(InputError, match="text must be"):
        lib.index(directory, text="some")
    result = run_command("index", directory, "--no-text", "--all-text")
    assert "Choose one of --no-text and --all-text" in result.output


def test_a_request_reads_the_text_that_the_server_postpones(lib, directory):
    app = create_app_with_fake_models(lib.path, [directory], index_options={"text": False})
    with (
        serve_in_thread(app) as url,
        httpx.Client(base_url=f"{url}/api", trust_env=False) as client,
    ):
        wait_until(lambda: client.get("/status").json()["indexing"]["report"])
        assert lib.status().pending == {"text": 2}

        client.post("/index", params={"text": "true"})

        wait_until(lambda: not lib.status().pending)
        (hit,) = client.get("/search", params={"where": "text = exit"}).json()["hits"]
        lines = client.get(f"/pictures/{hit['id']}").json()["text_lines"]
    assert lines == [{"text": "Exit", "box": list(get_line_box(0)), "time": None}]
