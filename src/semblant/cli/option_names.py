"""Render the options that a message names, in the notation of `semblant.errors`, as flags."""

from __future__ import annotations

import ast
import re
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from semblant.datatypes.results import Checkup, ImportReport, Report


# Messages also quote file names and captions, so only these names, as separate words, are rendered.
_OPTION_NAMES = (
    "base_iri|box|column|dates|decimal|deleted|encoding|exclude|extend|faces|fast|format|in_place|"
    "key|labels|layout|library|like|metadata|method|model|output|pictures|ray|repair|shards|"
    "sort|split|time|unsure|where"
)
_STRING_LITERAL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_OPTION_PATTERN = re.compile(
    r"(?<!\S)`(?:Library(?:\.(?P<method>\w+))?\()?"
    rf"(?P<name>{_OPTION_NAMES})=(?P<value>True|{_STRING_LITERAL})?"
    r"(?:\)\.(?P<chained_method>\w+)\()?\)?`"  # as in Library(model='a/b').index()
    r"(?=[.,:;]?(?!\S))"
)


def render_flags(message: str) -> str:
    """Return `message` with `in_place=True` as --in-place, and `dates='dmy'` as --dates dmy."""
    return _OPTION_PATTERN.sub(_render_option, message)


def render_report_flags(report: Report) -> Report:
    """Return `report` with `render_flags` applied to its notes and to those of its imports."""
    return replace(
        report,
        notes=list(map(render_flags, report.notes)),
        labels=report.labels and _render_import_flags(report.labels),
        metadata=report.metadata and _render_import_flags(report.metadata),
    )


def render_checkup_flags(checkup: Checkup) -> Checkup:
    """Return `checkup` with `render_flags` applied to its messages."""
    return replace(
        checkup,
        problems=tuple(map(render_flags, checkup.problems)),
        repaired=tuple(map(render_flags, checkup.repaired)),
    )


def _render_import_flags(report: ImportReport) -> ImportReport:
    return replace(report, notes=tuple(map(render_flags, report.notes)))


def _render_option(match: re.Match[str]) -> str:
    """Return a match of `_OPTION_PATTERN` as a shell-quoted flag, followed by any string value.

    If it names a method, `semblant METHOD` comes first. An invalid string literal is left
    unchanged.
    """
    flag = "--" + match["name"].replace("_", "-")
    command = match["method"] or match["chained_method"]
    words = ["semblant", command, flag] if command else [flag]
    if match["value"] not in (None, "True"):
        try:
            words.append(ast.literal_eval(match["value"]))
        except (SyntaxError, ValueError):  # quoted user text that only resembles the notation
            return match[0]
    return shlex.join(words)
