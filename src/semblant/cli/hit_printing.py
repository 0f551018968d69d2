"""Print the hits of a search on stdout, and the notes about it on stderr."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from semblant.cli.option_names import render_flags
from semblant.cli.printing import print_note
from semblant.common.formatting import format_box, format_count, format_video_time
from semblant.common.text import escape_control_characters, serialize_json
from semblant.errors import PictureError
from semblant.library import Library

if TYPE_CHECKING:
    from semblant.datatypes.hits import Hit, Hits, InterpretedPhrase


def print_hit_json(hits: Hits) -> None:
    """Print a line of JSON for each hit."""
    for hit in hits:
        click.echo(serialize_json(hit))


def print_hit_paths(hits: Hits, null_terminated: bool) -> None:
    """Write the exact bytes of each path to stdout, followed by a newline or NUL.

    Unless `null_terminated` is set, a path with control characters is escaped, with a note on
    stderr: the text after a newline could otherwise be read as the path of another file.
    """
    for hit in hits:
        path = os.fsencode(hit.path)
        text = path.decode(errors="replace")
        if not null_terminated and escape_control_characters(text) != text:
            path = os.fsencode(escape_control_characters(hit.path))
            print_note(f"{hit.path} has control characters, printed as escapes. Use --print0.")
        sys.stdout.buffer.write(path + (b"\0" if null_terminated else b"\n"))
    sys.stdout.flush()


def print_hit_table(
    hits: Sequence[Hit],
    offset: int,
    thumbnail_source: Library | None,
    base_directory: Path | None = None,
) -> None:
    """Print a row for each hit, ranked from `offset` + 1. A path is never truncated or wrapped.

    The reasons go below the paths if they do not fit beside them. With `thumbnail_source`, a
    terminal that supports images also shows each picture. Paths inside `base_directory`, by default
    the working directory, are relative. Without `hits`, nothing is printed.
    """
    if not hits:
        return
    from semblant.cli.inline_images import get_inline_image_encoder

    encode_image = get_inline_image_encoder()
    has_probabilities = any(hit.probability is not None for hit in hits)
    number_header = "   #  score  match  " if has_probabilities else "   #  score  "
    indent = " " * len(number_header)
    paths = [_format_hit_path(hit, base_directory) for hit in hits]
    reasons = [_format_hit_reason(hit) for hit in hits]
    path_width = max(map(len, [*paths, "picture"]))
    available_width = max(20, shutil.get_terminal_size().columns - len(indent))
    fits_one_line = path_width + 2 + max(map(len, reasons)) <= available_width
    text_header = f"{'picture':{path_width}}  why" if fits_one_line else "picture"
    click.secho(number_header + text_header, dim=True)
    for rank, (hit, path, reason) in enumerate(zip(hits, paths, reasons, strict=True), offset + 1):
        numbers = f"{rank:4} {hit.score:z6.3f}  "
        if hit.probability is not None:
            numbers += f"{hit.probability:5.0%}  "
        gap = " " * (path_width - len(path) + 2) if fits_one_line else f"\n{indent}"
        wrapped_reason = f"\n{indent}".join(textwrap.wrap(reason, available_width))
        click.echo(f"{numbers}{path}{gap}{click.style(wrapped_reason, dim=True)}")
        if thumbnail_source and encode_image:
            with suppress(PictureError):  # offline, or deleted since the last scan
                click.echo(indent + encode_image(thumbnail_source.thumbnail(hit)))


def print_nearest_pictures(
    nearest_hits: Sequence[Hit], match_count: int, thumbnail_source: Library | None
) -> None:
    """Print `nearest_hits`, if any, under their own heading, ranked after `match_count` matches."""
    if nearest_hits:
        click.secho("\nNearest pictures, below the cut-off", bold=True)
        print_hit_table(nearest_hits, match_count, thumbnail_source)


def print_interpretation(phrases: Sequence[InterpretedPhrase]) -> None:
    """Print on stderr, in one line, the condition that each phrase became; nothing if empty."""
    if readings := "; ".join(map(_format_interpreted_phrase, phrases)):
        print_note(f"Interpreted {readings}. To search for the words, add --literal.")


def print_visual_words(word_counts: dict[str, int]) -> None:
    """Print the words and their counts in one line on stderr, unless `word_counts` is empty."""
    if word_counts:
        words = ", ".join(f"{word} {count}" for word, count in word_counts.items())
        print_note(f"Visual words: {words}")


def print_search_notes(
    hits: Hits, offset: int, has_cutoff: bool, *, suggests_nearest: bool = True
) -> None:
    """Print on stderr the notes of `hits`, what the search omitted, and how to include it.

    `offset` and `has_cutoff` are those of the query. With `suggests_nearest`, an empty result that
    has pictures below the cut-off suggests --no-cutoff.
    """
    for note in hits.notes:
        print_note(render_flags(note))
    if hits.pending:
        advice = f"Unless indexing is under way, run: {hits.remedy}"
        print_note(f"Pending: {format_count(hits.pending, 'picture')}. {advice}")
    if hits.unsure:
        unsure_pictures = format_count(hits.unsure, "picture")
        print_note(f"Left out, as doubtful or lacking that metadata: {unsure_pictures}.")
    if not hits.total:
        has_hint = suggests_nearest and hits.weaker
        hint = " For the nearest pictures, add --no-cutoff." if has_hint else ""
        print_note(f"Nothing matches.{hint}")
    if offline_count := sum(hit.offline for hit in hits):
        print_note(f"Offline at the last scan: {format_count(offline_count, 'hit')}.")
    if len(hits) < hits.total:
        rank_range = f"{offset + 1:,} to {offset + len(hits):,}" if hits else "none"
        total = f"{hits.total:,} or more" if has_cutoff and not hits.exact else f"{hits.total:,}"
        print_note(f"Showing {rank_range} of {total}. Use --limit and --offset for others.")
    elif not hits.exact:
        print_note("The index chose which pictures to score. To score them all, add --exact.")


def _format_interpreted_phrase(phrase: InterpretedPhrase) -> str:
    """Return `"PHRASE" as CONDITION`, or `also as` if the condition is not required.

    A phrase without a condition gives `"PHRASE" as a KIND`.
    """
    if not phrase.condition:  # it only changes the scores
        return f'"{phrase.phrase}" as a {phrase.kind}'
    conjunction = "as" if phrase.is_required else "also as"
    return f'"{phrase.phrase}" {conjunction} {phrase.condition}'


def _format_hit_path(hit: Hit, base_directory: Path | None) -> str:
    """Return the escaped path, relative to `base_directory` or the working directory if inside."""
    with suppress(ValueError, OSError):
        return escape_control_characters(hit.path.relative_to(base_directory or Path.cwd()))
    return escape_control_characters(hit.path)


def _format_hit_reason(hit: Hit) -> str:
    """Return `hit.why` escaped, followed by the time, the box, the file count and the state."""
    parts = [escape_control_characters(hit.why)]
    if hit.time is not None:
        parts.append(f"(at {format_video_time(hit.time)})")
    if hit.box:
        parts.append(f"[{format_box(hit.box)}]")
    if hit.copies:
        parts.append(f"(in {len(hit.copies) + 1:,} files)")
    if hit.offline:
        parts.append("(offline)")
    return " ".join(parts)
