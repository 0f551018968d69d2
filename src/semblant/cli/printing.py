"""Print reports for people to read: data on stdout, and notes on stderr."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from semblant.common.formatting import format_count, format_duration
from semblant.common.text import escape_control_characters
from semblant.datatypes.file_results import SkippedFile, WrittenFiles

if TYPE_CHECKING:
    from semblant.datatypes.results import Answer, Checkup, ImportReport, Report
    from semblant.datatypes.status import Status

MAX_HYPERNYMS_SHOWN = 5

_MAX_FILES_SHOWN = 5


def print_note(text: str) -> None:
    """Print `text` dimmed on stderr, with control characters escaped."""
    click.secho(escape_control_characters(text), err=True, dim=True)


def print_index_report(report: Report, seconds: float) -> None:
    """Print the details of an indexing run that took `seconds`, then a one-line summary."""
    _print_skipped_files(report.skipped)
    for directory in report.offline:
        _print_warning(f"Offline, and its pictures kept: {directory}")
    if report.offline:
        click.echo("To remove an offline directory: semblant forget FOLDER")
    if report.companions:
        click.echo(
            f"Kept with their pictures: {format_count(report.companions, 'companion file')}."
        )
    if report.passed_over:
        click.echo(f"Passed over {format_count(report.passed_over, 'file')} of other kinds.")
    if report.cloud_only:
        click.echo(
            f"Only in the cloud, and not downloaded: {format_count(report.cloud_only, 'file')}."
        )
    for note in report.notes:
        _print_warning(note)
    for import_report in filter(None, (report.labels, report.metadata)):
        _print_import_report(import_report)
    if report.device:
        _print_line(f"Ran the models on {report.device}.")
    if report.upgraded:
        click.echo(f"Upgraded {format_count(report.upgraded, 'draft')}.")
    if report.examined:
        click.echo(f"Looked for objects in {format_count(report.examined, 'picture')}.")
    for analyzer_name, picture_count in report.analyzed.items():
        _print_line(f"Analyzed {format_count(picture_count, 'picture')} for {analyzer_name}.")
    if report.measured:
        click.echo(f"Measured {format_count(report.measured, 'picture')}.")
    counts = {
        "added": report.added,
        "updated": report.updated,
        "moved": report.moved,
        "unchanged": report.unchanged,
        "missing": report.missing,
        "skipped": len(report.skipped),
    }
    summary = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
    if not summary:
        summary = "No file changed" if report.offline else "No pictures found"
    click.secho(f"{summary}, in {format_duration(seconds)}.", bold=True)


def get_report_changes(report: Report, previous_report: Report | None) -> Report | None:
    """Return `report` without what `previous_report` already had, or None if nothing is new.

    The counts of companions, passed-over and cloud-only files become 0, unless `previous_report` is
    None.
    """
    if previous_report is None:
        return report
    already_skipped = set(previous_report.skipped)
    skipped = [file for file in report.skipped if file not in already_skipped]
    changed_file_count = report.added + report.updated + report.moved + report.missing
    has_new_results = report.upgraded or report.examined or report.analyzed or report.measured
    has_new_problems = skipped or report.offline != previous_report.offline
    if not (changed_file_count or has_new_results or has_new_problems):
        return None
    return replace(report, skipped=skipped, companions=0, passed_over=0, cloud_only=0)


def print_check_result(result: Checkup, was_repair_requested: bool) -> None:
    """Print the repairs and the remaining problems of `result`, then a verdict."""
    for repair in result.repaired:
        _print_line(f"Repaired: {repair}")
    for problem in result.problems:
        _print_warning(problem)
    if result.ok:
        verdict = "The library is sound."
    elif was_repair_requested:
        verdict = "The library still has problems."
    else:
        verdict = "To repair it: semblant check --repair"
    click.secho(verdict, bold=True)


def print_status(status: Status) -> None:
    """Print a labelled line for each non-empty part of `status`."""
    _print_line(f"Library   {status.library} ({status.size / 1e6:,.1f} MB)")
    _print_line(f"Pictures  {status.pictures:,}, in {format_count(status.files, 'file')}")
    for shard in status.shards:
        if shard.problem:
            _print_line(f"Shard {shard.index:<3} MISSING, and not counted: {shard.problem}")
        else:
            pictures = format_count(shard.pictures or 0, "picture")
            _print_line(f"Shard {shard.index:<3} {pictures}, on {shard.host}")
    if status.videos:
        _print_line(f"Videos    {status.videos:,} of those")
    if status.drafts:
        _print_line(f"Drafts    {status.drafts:,} to upgrade, by: semblant index")
    if status.pending_videos:
        videos = format_count(status.pending_videos, "video")
        _print_line(f"Pending   {videos} to add, by: semblant index")
    if status.unexamined:
        _print_line(f"Pending   {status.unexamined:,} to examine for objects, by: semblant index")
    for name, count in status.pending.items():
        if count:
            _print_line(f"Pending   {count:,} to analyze for {name}, by: semblant index")
    if status.faces:
        _print_line("Faces     on. To list the people: semblant people")
    if status.taught:
        _print_line(f"Taught    {', '.join(status.taught)}")
    if status.methods:
        _print_line(f"Methods   default, {', '.join(status.methods)}")
    for source in status.imports:
        _print_line(f"Imported  {source}")
    if status.fields:
        fields = ", ".join(f"{name} ({kind})" for name, kind in status.fields.items())
        _print_line(f"Fields    {fields}")
    for model in status.models:
        _print_line(f"Model     {model}")
    for directory in status.folders:
        details = format_count(directory.files, "file")
        if directory.offline:
            details += ", offline"
        if directory.unfinished:
            details += ", indexing unfinished"
        _print_line(f"Folder    {directory.path} ({details})")
        if directory.excluded:
            _print_line(f"          without {', '.join(directory.excluded)}")
    _print_skipped_files(status.skipped)


def print_written_files(written: WrittenFiles, output_directory: object) -> None:
    """Summarize `written` on stderr, and exit with status 1 if any file was skipped."""
    _print_skipped_files(written.skipped, to_stderr=True)
    print_note(f"{format_count(len(written.paths), 'file')} in {output_directory}.")
    if written.skipped:
        click.get_current_context().exit(1)


def format_answer(answer: Answer) -> str:
    """Return the visual words of `answer`, then the pictures with all, and with some, of them."""
    if not answer.annotations:
        return "There are no visual words."
    lines = []
    for word in answer.annotations:
        synonyms = f" ({', '.join(word.synonyms)})" if word.synonyms else ""
        lines.append(f"{word.label}{synonyms}: {', '.join(word.hypernyms[:MAX_HYPERNYMS_SHOWN])}")
        if word.definition:
            lines.append(f"  {word.definition}")
    partial_matches = sorted(set(answer.with_any) - set(answer.with_all))
    for title, paths in (("all of these", answer.with_all), ("only some", partial_matches)):
        lines += ["", f"With {title}: {format_count(len(paths), 'picture')}"]
        lines += [f"  {path}" for path in paths]
    return "\n".join(map(escape_control_characters, lines))


def _print_line(text: str, to_stderr: bool = False) -> None:
    """Print `text` with control characters escaped."""
    click.echo(escape_control_characters(text), err=to_stderr)


def _print_warning(text: str, to_stderr: bool = False) -> None:
    """Print `text` in yellow, with control characters escaped."""
    click.secho(escape_control_characters(text), fg="yellow", err=to_stderr)


def _print_import_report(report: ImportReport) -> None:
    """Print the picture count and notes of an import, and its first unmatched entries."""
    _print_line(f"Imported {report.source} for {format_count(report.pictures, 'picture')}.")
    for note in report.notes:
        _print_line(f"  {note}")
    if report.unmatched:
        entries = "; ".join(report.unmatched[:_MAX_FILES_SHOWN])
        if len(report.unmatched) > _MAX_FILES_SHOWN:
            entries += ", and more, which --json lists"
        _print_warning(f"  {len(report.unmatched):,} match no picture: {entries}")


def _print_skipped_files(files: Sequence[SkippedFile], to_stderr: bool = False) -> None:
    """Print each reason for skipping, followed by its first few `files`."""
    paths_by_reason = defaultdict(list)
    for file in files:
        paths_by_reason[file.reason].append(file.path)
    for reason, paths in paths_by_reason.items():
        _print_warning(f"Skipped: {reason}", to_stderr)
        for path in paths[:_MAX_FILES_SHOWN]:
            _print_line(f"  {path}", to_stderr)
        if (hidden_count := len(paths) - _MAX_FILES_SHOWN) > 0:
            hint = "" if to_stderr else ", which --json lists"
            _print_line(f"  and {hidden_count:,} more{hint}", to_stderr)
