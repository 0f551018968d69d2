"""The commands about the content of pictures: concepts, SPARQL and duplicates."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from semblant.cli import printing
from semblant.cli.option_names import render_flags
from semblant.cli.program import (
    add_model_options,
    json_option,
    library_option,
    main,
    open_library_with_progress,
)
from semblant.common.formatting import format_box, format_count
from semblant.common.text import escape_control_characters, serialize_json
from semblant.errors import InputError

if TYPE_CHECKING:
    from semblant.datatypes.description import Description
    from semblant.datatypes.results import Duplicates


@main.command()
@click.argument("file")
@click.option("-o", "--output", metavar="FILE", help="Draw them on a copy: PNG, JPEG or WebP.")
@click.option("--time", metavar="SECONDS", type=float, help="The frame of a video.")
@add_model_options
@library_option
@json_option
def describe(
    file: str, output: str | None, time: float | None, library: str | None, json: bool
) -> None:
    """Show the objects, regions and concepts of any picture."""
    with open_library_with_progress(library) as lib:
        description = lib.describe(file, output=output, time=time)
    if json:
        click.echo(serialize_json(description))
    else:
        _print_description(description)


@main.command()
@click.argument("name")
@click.argument("examples", nargs=-1, metavar="[EXAMPLE]...")
@click.option("--is-a", metavar="CONCEPT", help="What it is a kind of, such as dog.")
@click.option("--extend", is_flag=True, help="Add the examples to a taught concept.")
@click.option(
    "--no-replace", is_flag=True, help="Fail rather than discard examples or take a built-in word."
)
@add_model_options
@library_option
@json_option
def teach(
    name: str,
    examples: tuple[str, ...],
    is_a: str | None,
    extend: bool,
    no_replace: bool,
    library: str | None,
    json: bool,
) -> None:
    """Add a concept from its name, from example pictures, or from both."""
    with open_library_with_progress(library) as lib:
        taught = lib.teach(name, *examples, is_a=is_a, extend=extend, replace=not no_replace)
    # `Library.teach` logs its notes as warnings, so they are already on stderr.
    if json:
        click.echo(serialize_json(replace(taught, notes=tuple(map(render_flags, taught.notes)))))
        return
    parent_clause = f", a kind of {taught.is_a}," if taught.is_a not in (None, taught.label) else ""
    summary = f"{taught.label}{parent_clause} is in {format_count(taught.pictures, 'picture')}."
    click.echo(escape_control_characters(summary))
    if extend:
        click.echo(f"It now has {format_count(taught.example_count, 'example')}.")
    if not taught.name_used:
        printing.print_note(
            "The name does not describe the examples to the model, so only they are used."
        )


@main.command()
@click.argument("name")
@add_model_options
@library_option
def unteach(name: str, library: str | None) -> None:
    """Remove a taught concept."""
    with open_library_with_progress(library) as lib:
        lib.unteach(name)
    click.echo(f"Removed {escape_control_characters(name)}.")


@main.command()
@click.argument("query")
@click.option("--timeout", type=float, metavar="SECONDS", help="Stop the query after this long.")
@click.option("--coordinates", is_flag=True, help="Let the query see GPS coordinates.")
@add_model_options
@library_option
@json_option
def sparql(
    query: str, timeout: float | None, coordinates: bool, library: str | None, json: bool
) -> None:
    """Run a SPARQL query on the library. A QUERY of - is read from stdin."""
    if query == "-":
        try:
            query = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("The query is not UTF-8. Save it in that encoding.") from None
    with open_library_with_progress(library) as lib:
        answer = lib.sparql(query, timeout=timeout, coordinates=coordinates)
    if isinstance(answer, bool):
        click.echo(serialize_json(answer))
    elif json:
        sys.stdout.writelines(f"{serialize_json(row)}\n" for row in answer)
    else:
        _print_sparql_rows(answer)


@main.command()
@click.option("--across", nargs=2, metavar="FOLDER FOLDER", help="Only those with a file in each.")
@click.option("--similar", is_flag=True, help="List bursts instead, the sharpest shot first.")
@add_model_options
@library_option
@json_option
def duplicates(
    across: tuple[str, str] | None, similar: bool, library: str | None, json: bool
) -> None:
    """List groups of identical, near-identical and edited pictures. Nothing is deleted."""
    with open_library_with_progress(library) as lib:
        groups = lib.duplicates(across=across, similar=similar)
    for group in groups:
        if json:
            click.echo(serialize_json(group))
        else:
            _print_duplicate_group(group)
    if similar:
        printing.print_note(f"{format_count(len(groups), 'group')} of shots of one scene.")
        return
    extra_count = sum(len(group.extras) for group in groups)
    summary = f"{format_count(len(groups), 'group')}, {format_count(extra_count, 'extra file')}."
    if not all(group.identical for group in groups):
        summary += " Near-identical pictures may differ in a detail: look before you delete."
    printing.print_note(summary)


def _print_duplicate_group(group: Duplicates) -> None:
    """Print the dimensions, size, role and edits of each file of `group`."""
    if group.similar:
        title = "Similar shots"
        roles = {group.paths[0]: "sharpest"}
    else:
        title = "Identical" if group.identical else "Near-identical"
        if any(set(edits) - {"cropped"} for edits in group.edits):
            title = "Edited"
        roles = dict.fromkeys(group.paths, "keep")
        roles |= dict.fromkeys(group.extras, "extra") | dict.fromkeys(group.protected, "protected")
    click.secho(title, bold=True)
    for path, (width, height, byte_count), edits in zip(
        group.paths, group.sizes, group.edits, strict=True
    ):
        dimensions = f"{width}x{height}"
        name = escape_control_characters(path)
        suffix = f"  ({', '.join(edits)})" if edits else ""
        click.echo(
            f"  {dimensions:>11} {byte_count:>11,} B  {roles.get(path, ''):9}  {name}{suffix}"
        )
    click.echo()


def _print_description(description: Description) -> None:
    """Print a picture's size, date and location, then its objects, regions, concepts and text."""
    click.echo(f"{description.width} x {description.height} pixels")
    if description.time is not None:
        click.echo(f"The video's frame at {description.time:.1f} s. To select another: --time")
    if description.taken:
        click.echo(f"Taken {description.taken.replace('T', ' ')}, from {description.date_source}")
    if description.location:
        click.echo(escape_control_characters(description.location))
    label_width = max((len(concept.label) for concept in description.concepts), default=0)
    for title, parts in (("Objects", description.objects), ("Regions", description.regions)):
        click.secho(f"\n{title}" if parts else f"\n{title}: none", bold=True)
        for part in parts:
            label = escape_control_characters(part.label)
            click.echo(f"  {label:{label_width}} {part.score:.2f}  {format_box(part.box)}")
    click.secho("\nConcepts" if description.concepts else "\nConcepts: none", bold=True)
    for concept in description.concepts:
        hypernyms = ", ".join(concept.hypernyms[: printing.MAX_HYPERNYMS_SHOWN])
        details = f"{concept.confidence:.2f}  {concept.source:8}  {hypernyms}"
        click.echo(escape_control_characters(f"  {concept.label:{label_width}} {details}"))
        if concept.definition:
            definition = escape_control_characters(concept.definition)
            click.secho(f"  {'':{label_width}} {definition}", dim=True)
    if description.faces:
        click.secho("\nFaces", bold=True)
    names = [escape_control_characters(face.name or "unnamed") for face in description.faces]
    name_width = max(map(len, names), default=0)
    for name, face in zip(names, description.faces, strict=True):
        click.echo(f"  {name:{name_width}} {format_box(face.box)}")
    if description.text_lines:
        click.secho("\nText", bold=True)
    for line in description.text_lines:
        click.echo(f"  {escape_control_characters(line.text)}")


def _print_sparql_rows(rows: Sequence[Any]) -> None:
    """Print solutions as tab-separated values below the variable names, or triples as N-Triples.

    The row count follows on stderr.
    """
    if rows and isinstance(rows[0], dict):
        click.secho("\t".join(rows[0]), bold=True)
    for row in rows:
        cells = row.values() if isinstance(row, dict) else [row.text]
        click.echo(
            "\t".join("" if cell is None else escape_control_characters(cell) for cell in cells)
        )
    hint = "" if rows else " A concept is written as c:dog-n-01, or found by its rdfs:label."
    printing.print_note(f"{format_count(len(rows), 'row')}.{hint}")
