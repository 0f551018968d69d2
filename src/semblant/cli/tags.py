"""The `semblant tags` commands, which correct the tags of pictures."""

from collections.abc import Callable

import click

from semblant.cli import printing
from semblant.cli.program import (
    SubcommandGroup,
    add_model_options,
    add_output_options,
    library_option,
    main,
    open_library_with_progress,
)
from semblant.common.text import escape_control_characters, serialize_json


@main.group("tags", cls=SubcommandGroup)
def correct_tags() -> None:
    """Add a missing tag to a picture, or mark a tag wrong.

    Without a command, this runs list.
    """


def _add_correction_arguments(command: Callable[..., None]) -> Callable[..., None]:
    tag_argument = click.argument(
        "tag", nargs=-1, required=True, callback=lambda _, __, words: " ".join(words)
    )
    return click.argument("file")(tag_argument(add_model_options(library_option(command))))


@correct_tags.command("list")
@add_output_options
def list_corrections(library: str | None, json: bool) -> None:
    """List the corrections: + for an added tag, and - for a wrong one."""
    with open_library_with_progress(library) as lib:
        corrections = lib.list_tag_corrections()
    for correction in corrections:
        line = f"{correction.path}: {'+' if correction.is_present else '-'}{correction.label}"
        click.echo(serialize_json(correction) if json else escape_control_characters(line))
    if not corrections:
        printing.print_note("No tag is corrected. Use: semblant tags reject FILE TAG")


@correct_tags.command("add")
@_add_correction_arguments
def add_tag(file: str, tag: str, library: str | None) -> None:
    """State that FILE shows TAG, which is a concept or any other words."""
    with open_library_with_progress(library) as lib:
        lib.add_tag(file, tag)


@correct_tags.command("reject")
@_add_correction_arguments
def reject_tag(file: str, tag: str, library: str | None) -> None:
    """State that FILE shows neither TAG nor any kind of it."""
    with open_library_with_progress(library) as lib:
        lib.reject_tag(file, tag)


@correct_tags.command("undo")
@_add_correction_arguments
def undo_correction(file: str, tag: str, library: str | None) -> None:
    """Undo the add or the reject of TAG."""
    with open_library_with_progress(library) as lib:
        lib.undo_tag_correction(file, tag)
