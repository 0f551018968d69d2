"""The `semblant searches` commands, for saved searches."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from semblant.cli import hit_printing, printing
from semblant.cli.program import (
    SubcommandGroup,
    add_output_options,
    main,
    open_library_with_progress,
)
from semblant.cli.query import add_query_options, get_search_arguments
from semblant.common.text import escape_control_characters, serialize_json

if TYPE_CHECKING:
    from semblant.datatypes.user_data import SavedSearch


@main.group("searches", cls=SubcommandGroup)
def manage_saved_searches() -> None:
    """Save searches under a name, and run them again.

    Without a command, this runs list.
    """


@manage_saved_searches.command("list")
@add_output_options
def list_saved_searches(library: str | None, json: bool) -> None:
    """List the saved searches, with their options."""
    with open_library_with_progress(library) as lib:
        saved_searches = lib.list_saved_searches()
    for saved_search in saved_searches:
        _print_saved_search(saved_search, json)
    if not saved_searches:
        printing.print_note("There is no saved search yet. Use: semblant searches save NAME TEXT")


@manage_saved_searches.command("save")
@click.argument("name")
@add_query_options
@add_output_options
def save_search(name: str, library: str | None, json: bool, **options: Any) -> None:
    """Save a search as NAME. It takes the options of `search`."""
    with open_library_with_progress(library) as lib:
        _print_saved_search(lib.save_search(name, **get_search_arguments(options)), json)


@manage_saved_searches.command("run")
@click.argument("name")
@click.option("-n", "--limit", type=int, help="The maximum number of hits.")
@click.option("--offset", type=int, help="Skip this many hits first.")
@click.option("--copy-to", metavar="DIR", help="Copy the hits' files there.")
@click.option("--print0", is_flag=True, help="End each path with NUL.")
@add_output_options
def run_saved_search(
    name: str, copy_to: str | None, print0: bool, library: str | None, json: bool, **options: Any
) -> None:
    """Run a saved search, and print its hits as `search` does."""
    with open_library_with_progress(library) as lib:
        hits = lib.run_saved_search(name, copy_to=copy_to, **get_search_arguments(options))
    offset = options["offset"] or 0
    hit_printing.print_interpretation(hits.interpretation)
    if json:
        hit_printing.print_hit_json(hits)
    elif sys.stdout.isatty() and not print0:
        hit_printing.print_hit_table(hits, offset, lib)
    else:
        hit_printing.print_hit_paths(hits, print0)
    hit_printing.print_search_notes(hits, offset, False, suggests_nearest=False)
    if hits.copied:
        printing.print_written_files(hits.copied, copy_to)


@manage_saved_searches.command("rename")
@click.argument("name")
@click.argument("new_name")
@add_output_options
def rename_saved_search(name: str, new_name: str, library: str | None, json: bool) -> None:
    """Rename a saved search."""
    with open_library_with_progress(library) as lib:
        _print_saved_search(lib.rename_saved_search(name, new_name), json)


@manage_saved_searches.command("delete")
@click.argument("name")
@add_output_options
def delete_saved_search(name: str, library: str | None, json: bool) -> None:
    """Delete a saved search."""
    with open_library_with_progress(library) as lib:
        saved_search = lib.get_saved_search(name)
        lib.delete_saved_search(saved_search.id)
    _print_saved_search(saved_search, json, "Deleted. ")


def _print_saved_search(saved_search: SavedSearch, as_json: bool, prefix: str = "") -> None:
    """Print `saved_search` as JSON, or else as a line that starts with `prefix`."""
    if as_json:
        click.echo(serialize_json(saved_search))
        return
    options = ", ".join(f"{name}={value!r}" for name, value in saved_search.options.items())
    click.echo(escape_control_characters(f"{prefix}{saved_search.name}: {options}"))
