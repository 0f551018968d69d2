"""The `semblant albums` commands."""

from __future__ import annotations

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
from semblant.common.formatting import format_count
from semblant.common.text import escape_control_characters, serialize_json

if TYPE_CHECKING:
    from semblant.datatypes.user_data import Album


@main.group("albums", cls=SubcommandGroup)
def manage_albums() -> None:
    """Collect pictures in albums, also while `index` runs.

    Without a command, this runs list. To search one: semblant search --where 'album = "Rome"'
    """


@manage_albums.command("list")
@add_output_options
def list_albums(library: str | None, json: bool) -> None:
    """List the albums, with their numbers of pictures."""
    with open_library_with_progress(library) as lib:
        all_albums = lib.list_albums()
    for album in all_albums:
        _print_album(album, json)
    if not all_albums:
        printing.print_note("There is no album yet. Create one with: semblant albums create NAME")


@manage_albums.command("show")
@click.argument("album")
@click.option("--print0", is_flag=True, help="End each path with NUL.")
@add_output_options
def show_album(album: str, print0: bool, library: str | None, json: bool) -> None:
    """Print the paths of an album's pictures, newest first."""
    with open_library_with_progress(library) as lib:
        hits = lib.search(where=lib.get_album(album).condition, sort="date", limit=None)
    if json:
        hit_printing.print_hit_json(hits)
    else:
        hit_printing.print_hit_paths(hits, print0)


@manage_albums.command("create")
@click.argument("name")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@add_output_options
def create_album(name: str, files: tuple[str, ...], library: str | None, json: bool) -> None:
    """Create an album, with any FILE in it."""
    with open_library_with_progress(library) as lib:
        _print_album(lib.create_album(name, files), json)


@manage_albums.command("rename")
@click.argument("album")
@click.argument("name")
@add_output_options
def rename_album(album: str, name: str, library: str | None, json: bool) -> None:
    """Rename an album."""
    with open_library_with_progress(library) as lib:
        _print_album(lib.rename_album(album, name), json)


@manage_albums.command("delete")
@click.argument("album")
@add_output_options
def delete_album(album: str, library: str | None, json: bool) -> None:
    """Delete an album. Its pictures stay in the library."""
    with open_library_with_progress(library) as lib:
        deleted_album = lib.get_album(album)
        lib.delete_album(deleted_album.id)
    _print_album(deleted_album, json, "Deleted. ")


@manage_albums.command("add")
@click.argument("album")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@add_output_options
def add_pictures(album: str, files: tuple[str, ...], library: str | None, json: bool) -> None:
    """Add indexed pictures to an album."""
    with open_library_with_progress(library) as lib:
        count = lib.add_to_album(album, files)
        _print_album(lib.get_album(album), json, f"Added {count:,}. ")


@manage_albums.command("add-matches")
@click.argument("album")
@add_query_options
@add_output_options
def add_matches(album: str, library: str | None, json: bool, **options: Any) -> None:
    """Add all matches of a search to an album."""
    with open_library_with_progress(library) as lib:
        album_id = lib.get_album(album).id
        arguments = get_search_arguments(options)
        hits = lib.search(limit=arguments.pop("limit", None), **arguments)
        count = lib.add_to_album(album_id, hits)
        _print_album(lib.get_album(album_id), json, f"Added {count:,}. ")


@manage_albums.command("remove")
@click.argument("album")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@add_output_options
def remove_pictures(album: str, files: tuple[str, ...], library: str | None, json: bool) -> None:
    """Remove pictures from an album. Their files are not changed."""
    with open_library_with_progress(library) as lib:
        count = lib.remove_from_album(album, files)
        _print_album(lib.get_album(album), json, f"Removed {count:,}. ")


@manage_albums.command("copy")
@click.argument("album")
@click.argument("output_directory", metavar="DIR")
@add_output_options
def copy_pictures(album: str, output_directory: str, library: str | None, json: bool) -> None:
    """Copy the files of an album to DIR, with their sidecars. Nothing is overwritten."""
    with open_library_with_progress(library) as lib:
        condition = lib.get_album(album).condition
        copied = lib.search(where=condition, limit=None, copy_to=output_directory).copied
    if json:
        click.echo(serialize_json(copied))
    elif copied:
        printing.print_written_files(copied, output_directory)


def _print_album(album: Album, as_json: bool, prefix: str = "") -> None:
    """Print `album` as JSON, or else as a line that starts with `prefix`."""
    if as_json:
        click.echo(serialize_json(album))
        return
    name = escape_control_characters(album.name)
    click.echo(f"{prefix}{name}: {format_count(album.picture_count, 'picture')}")
