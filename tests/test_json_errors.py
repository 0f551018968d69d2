"""With --json, every command prints its errors as JSON."""

import json

import click
import pytest
from terminal import run_command

from semblant.cli import main


@pytest.mark.parametrize("command", main.list_commands(click.Context(main)))
def test_usage_error_is_json(command):
    result = run_command(command, "--json", "--no-such-option")
    assert result.exit_code == 2
    assert json.loads(result.stderr)["type"] == "UsageError"


@pytest.mark.parametrize("arguments", [["status"], ["search", "cat"], ["export"], ["people"]])
def test_library_error_is_json_with_the_same_message_and_status(arguments):
    plain_result = run_command(*arguments)
    result = run_command(*arguments, "--json")
    error = json.loads(result.stderr)
    assert error["type"] == "NoLibraryError"
    assert plain_result.stderr == f"Error: {error['error']}\n"
    assert result.exit_code == plain_result.exit_code
    assert result.stdout == ""


def test_json_after_a_double_dash_is_an_argument():
    assert run_command("search", "--", "--json").stderr.startswith("Error:")
