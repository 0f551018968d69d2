"""Behaviour specific to Windows. On other systems, the tests simulate the differences."""

import os
import sys
from types import SimpleNamespace

import pytest
from support import get_report_counts, run_python_code, write_solid_picture

from semblant import Library
from semblant.common.file_signature import get_file_signature

# Click and Semblant see Windows, while the standard library still sees the real system.
RUN_AS_ON_WINDOWS = """
import os, sys
from types import SimpleNamespace
import click.core
from semblant.cli import program
from semblant.cli import run
click.core.os = SimpleNamespace(**vars(os) | {"name": "nt"})
program.sys = SimpleNamespace(**vars(sys) | {"platform": "win32"})
run()
"""


def get_simulated_signature(monkeypatch, platform, **times):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        return get_file_signature(SimpleNamespace(st_size=1, st_mtime_ns=2, **times))


@pytest.mark.parametrize(
    "times",
    [
        pytest.param({"st_ctime_ns": 3}, id="python-3.11"),
        pytest.param({"st_ctime_ns": 3, "st_birthtime_ns": 3}, id="stat"),
        pytest.param({"st_ctime_ns": 4, "st_birthtime_ns": 3}, id="fstat"),
        pytest.param({"st_ctime_ns": 0, "st_birthtime_ns": 3}, id="scandir-3.12.0"),
    ],
)
def test_every_stat_function_gives_the_same_signature(monkeypatch, times):
    assert get_simulated_signature(monkeypatch, "win32", **times) == (1, 2, 3)


def test_an_unset_creation_time_fits_an_sqlite_integer(monkeypatch):
    year_1601 = -11_644_473_600 * 10**9
    assert get_simulated_signature(monkeypatch, "win32", st_ctime_ns=year_1601) == (1, 2, 1 - 2**63)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_other_systems_keep_the_change_time(monkeypatch, platform):
    assert get_simulated_signature(monkeypatch, platform, st_ctime_ns=4, st_birthtime_ns=3) == (
        1,
        2,
        4,
    )


def test_files_changed_after_creation_are_indexed_once(lib, photos):
    for path in photos.rglob("*.png"):
        os.utime(path, (10**9, 10**9))
    assert get_report_counts(lib.index(photos)) == {"added": 3}
    assert get_report_counts(lib.index(photos)) == {"unchanged": 3}


def test_wildcards_are_expanded_in_directories_but_not_in_exclude_patterns(tmp_path):
    for name in ("trip1/red.png", "trip2/lime.png", "[ab]/cyan.png", "a/black.png", "blue.png"):
        write_solid_picture(tmp_path / name)
    arguments = "index", "trip*", "[ab]", "--exclude", "*.png", "--library", "library"
    run_python_code(RUN_AS_ON_WINDOWS, *arguments, cwd=tmp_path)
    directories = Library(tmp_path / "library").status().folders
    assert {directory.path.name for directory in directories} == {"trip1", "trip2", "[ab]"}
    assert {directory.excluded for directory in directories} == {("*.png",)}
