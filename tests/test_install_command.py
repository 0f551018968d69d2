"""The command that error messages give for installing an extra."""

import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from semblant.errors import format_install_command

PYPROJECT_PATH = Path(__file__).parents[1] / "pyproject.toml"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="parses POSIX shell quoting")


@pytest.mark.parametrize("extra", ["torch", "ray"])
def test_command_installs_the_requirements_of_the_extra_into_this_interpreter(extra):
    project = tomllib.loads(PYPROJECT_PATH.read_text())["project"]
    expected_names = {Requirement(line).name for line in project["optional-dependencies"][extra]}

    arguments = shlex.split(format_install_command(extra))

    assert arguments[:4] == [sys.executable, "-m", "pip", "install"]
    assert {Requirement(argument).name for argument in arguments[4:]} == expected_names


def test_command_quotes_shell_metacharacters(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my clone/.venv/bin/python")

    command = format_install_command("torch")

    assert command.startswith("'/my clone/.venv/bin/python' -m pip install ")
    assert " 'torch>=" in command


def test_command_uses_uv_in_an_environment_without_pip(monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)

    arguments = shlex.split(format_install_command("ray"))

    assert arguments[:5] == ["uv", "pip", "install", "--python", sys.executable]
