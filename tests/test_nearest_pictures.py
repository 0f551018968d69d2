"""The nearest pictures, which only a terminal shows, and the probabilities in its table."""

import re

import click
import pytest
from terminal import run_command, run_in_terminal

HEADING = "Nearest pictures"


def search_in_terminal(library, *arguments):
    output, exit_status = run_in_terminal("search", *arguments, "--library", library.path)
    assert exit_status == 0
    return click.unstyle(output)


def list_picture_names(output):
    return re.findall(r"^ +\d+ .*/(\w+\.\w+) ", output, re.MULTILINE)


def test_without_a_match_the_nearest_pictures_follow_a_heading(real):
    matches, nearest = search_in_terminal(real, "a zebra").split(HEADING)

    assert matches.strip() == "Nothing matches."
    expected_hits = real.search("a zebra", cutoff=False, limit=5)
    assert list_picture_names(nearest) == [hit.path.name for hit in expected_hits]


def test_a_match_has_its_probability_and_is_not_repeated(real):
    (hit,) = real.search("a cat")

    matches, nearest = search_in_terminal(real, "a cat", "--limit", 3).split(HEADING)

    assert f" {hit.probability:.0%}  {hit.path} " in matches
    assert len(list_picture_names(nearest)) == 2
    assert hit.path.name not in nearest


def test_the_nearest_pictures_satisfy_the_condition(real):
    output = search_in_terminal(real, "a zebra", "--where", "name contains motorcycle")

    names = list_picture_names(output.split(HEADING)[1])
    assert sorted(names) == ["motorcycle_left.png", "motorcycle_right.png"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["a zebra", "--json"],
        ["a zebra", "--offset", 5],
        ["a cat", "--limit", 1],
        ["--where", "name = absent.png"],
        ["INV-2021-0042"],
        ["Sarah"],
    ],
    ids=str,
)
def test_other_searches_in_a_terminal_have_no_nearest_pictures(real, arguments):
    assert HEADING not in search_in_terminal(real, *arguments)


def test_only_matches_are_copied_or_piped(real, tmp_path):
    assert HEADING not in search_in_terminal(real, "a cat", "--copy-to", tmp_path / "copies")
    assert len(list((tmp_path / "copies").iterdir())) == 1
    assert run_command("search", "a zebra", "--library", real.path).stdout == ""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cat without people", '"without people" as not person.'),
        ("a woman not smiling", '"not smiling" as a negation.'),
    ],
)
def test_the_interpretation_goes_to_stderr(real, text, expected):
    result = run_command("search", text, "--library", real.path)

    assert f"Interpreted {expected}" in result.stderr
    assert "Interpreted" not in result.stdout
