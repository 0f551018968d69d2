"""`run.py` refuses unsupported systems before it creates or downloads anything."""

import platform
import sys
import sysconfig
from types import SimpleNamespace

import pytest

import run


class SetupStartedError(Exception):
    pass


@pytest.fixture
def run_on_system(monkeypatch, tmp_path):
    def stop_setup(*arguments, **options):
        raise SetupStartedError

    def run_script(system, machine, os_version, python_version, bits=64, python_platform=""):
        simulated = {"platform": system, "version_info": python_version, "maxsize": 2 ** (bits - 1)}
        monkeypatch.setattr(run, "sys", SimpleNamespace(**vars(sys) | simulated))
        monkeypatch.setattr(run, "PYTHON", tmp_path / "python")
        monkeypatch.setattr(run, "subprocess", SimpleNamespace(call=stop_setup))
        monkeypatch.setattr(platform, "machine", lambda: machine)
        monkeypatch.setattr(platform, "mac_ver", lambda: (os_version, (), machine))
        monkeypatch.setattr(platform, "libc_ver", lambda: os_version.partition(" ")[::2])
        monkeypatch.setattr(sysconfig, "get_platform", lambda: python_platform)
        run.main(["demo"])

    return run_script


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        (("linux", "x86_64", "glibc 2.36", (3, 10)), "Python 3.11 or later"),
        (("linux", "x86_64", "glibc 2.36", (3, 15)), "no wheel for Python 3.15.*python3.14 run"),
        (("linux", "x86_64", "glibc 2.27", (3, 12)), "glibc 2.28"),
        (("linux", "x86_64", "", (3, 12)), "musl"),
        (("linux", "riscv64", "glibc 2.36", (3, 12)), "x86-64 or ARM64"),
        (("darwin", "x86_64", "15.1", (3, 14)), "no wheel for Python 3.14.*python3.13 run"),
        (("darwin", "x86_64", "13.7.8", (3, 12)), "macOS 14 or later.*this is macOS 13.7.8"),
        (("darwin", "arm64", "13.6", (3, 12)), "macOS 14 or later.*this is macOS 13.6"),
        (("win32", "AMD64", "", (3, 12), 32), "64-bit Python"),
        (("win32", "ARM64", "", (3, 13), 64, "win-arm64"), "with an x86-64 Python"),
    ],
)
def test_an_unsupported_system_is_refused_with_the_cause(run_on_system, system, expected):
    with pytest.raises(SystemExit, match=expected):
        run_on_system(*system)


@pytest.mark.parametrize(
    "system",
    [
        ("linux", "x86_64", "glibc 2.28", (3, 11)),
        ("linux", "aarch64", "glibc 2.41", (3, 14)),
        ("darwin", "x86_64", "14.7.8", (3, 13)),
        ("darwin", "x86_64", "10.16", (3, 11)),
        ("darwin", "arm64", "14", (3, 14)),
        ("win32", "AMD64", "", (3, 14)),
        ("win32", "ARM64", "", (3, 13), 64, "win-amd64"),
    ],
)
def test_a_supported_system_starts_the_setup(run_on_system, system):
    with pytest.raises(SetupStartedError):
        run_on_system(*system)
