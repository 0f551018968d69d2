"""One module, toy_analyzer.py, and one registration are all that a new analyzer needs."""

import csv
import io
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import get_hit_stems, run_python_code

from semblant.cli import main
from semblant.plugins import register_analyzer

RAY_DRIVER = """
import os, sys
from click.testing import CliRunner
from support import open_fake_library
from semblant.plugins import register_analyzer

register_analyzer("toy_analyzer:RednessAnalyzer")
open_fake_library(sys.argv[1]).index(sys.argv[2], ray="local")
print(os.getpid())
"""


@pytest.fixture
def pending_lib(lib, photos):
    """A library that was indexed before the analyzer was registered."""
    lib.index(photos)
    with register_analyzer("toy_analyzer:RednessAnalyzer"):
        yield lib


@pytest.fixture
def analyzed_lib(pending_lib):
    pending_lib.index()
    return pending_lib


def read_csv_column(library, column):
    rows = csv.DictReader(io.StringIO(library.export("csv")))
    return {Path(row["path"]).stem: row[column] for row in rows}


def connect_to_database(library):
    return closing(sqlite3.connect(library.path / "catalogue.sqlite", isolation_level=None))


def test_existing_pictures_are_pending_until_the_next_index(pending_lib, encoder, detector):
    hits = pending_lib.search(where="redness > 200")
    assert (hits.total, hits.pending) == (0, 3)
    assert pending_lib.status().pending == {"redness": 3}

    pending_lib.index()

    hits = pending_lib.search(where="redness > 200")
    assert (get_hit_stems(hits), hits.pending) == ({"red"}, 0)
    assert pending_lib.status().pending == {"redness": 0}
    assert len(encoder.encoded_images) == detector.call_count == 3  # neither ran again


def test_the_report_counts_the_backfill(pending_lib):
    assert pending_lib.index().analyzed == {"redness": 3}
    assert pending_lib.index().analyzed == {}


def test_the_summary_names_the_backfill(pending_lib, monkeypatch):
    monkeypatch.setattr("semblant.cli.commands.Library", lambda *arguments, **options: pending_lib)
    assert "Analyzed 3 pictures for redness." in CliRunner().invoke(main, ["index"]).stdout


def test_an_alias_names_the_field(analyzed_lib):
    assert get_hit_stems(analyzed_lib.search(where="red level = 0")) == {"lime", "blue"}


def test_csv_has_the_field(analyzed_lib):
    assert read_csv_column(analyzed_lib, "redness") == {"red": "255", "lime": "0", "blue": "0"}


def test_rdf_has_the_field(pending_lib):
    query = "SELECT ?level { ?image analyzer:redness ?level } ORDER BY ?level"
    assert pending_lib.sparql(query) == []

    pending_lib.index()

    assert [row["level"] for row in pending_lib.sparql(query)] == [0, 0, 255]


def test_forget_erases_the_results(analyzed_lib, photos):
    analyzed_lib.forget(photos / "trip")

    with connect_to_database(analyzed_lib) as db:
        assert db.execute("SELECT count(*) FROM analysis_items").fetchone() == (2,)
    assert analyzed_lib.check().problems == ()


def test_check_finds_corrupt_results_and_index_computes_them_again(analyzed_lib):
    with connect_to_database(analyzed_lib) as db:
        db.execute("UPDATE analysis_items SET fields = replace(fields, ': 255', ': 155')")
    assert analyzed_lib.check().problems == ("Corrupt results of analyzers (redness): 1.",)

    assert analyzed_lib.check(repair=True).ok
    analyzed_lib.index()

    assert get_hit_stems(analyzed_lib.search(where="redness = 255")) == {"red"}


@pytest.mark.slow
def test_ray_workers_run_the_analyzer(lib, photos):
    environment = os.environ | {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.urandom(16).hex(),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path]),
    }

    driver_id = int(run_python_code(RAY_DRIVER, lib.path, photos, env=environment, timeout=600))

    assert lib.status().unexamined == 0
    with register_analyzer("toy_analyzer:RednessAnalyzer"):
        assert read_csv_column(lib, "redness") == {"red": "255", "lime": "0", "blue": "0"}
        assert f"process-{driver_id}" not in read_csv_column(lib, "worker").values()
