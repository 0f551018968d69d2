"""The `semblant people` commands: list, name, merge and hide people, and correct their faces."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from semblant.cli import printing
from semblant.cli.program import (
    SubcommandGroup,
    add_output_options,
    main,
    open_library_with_progress,
)
from semblant.common.formatting import format_box, format_count
from semblant.common.text import escape_control_characters, serialize_json
from semblant.errors import InputError

if TYPE_CHECKING:
    from semblant.datatypes.people import Person
    from semblant.library import Library

_COUNT_TYPE = click.IntRange(min=0)


@main.group(cls=SubcommandGroup)
def people() -> None:
    """List and name the people that `index --faces` found.

    Without a command, this runs list. A PERSON is an id or a name, and show gives each FACE's id.
    """


@people.command("list")
@click.option("--hidden", is_flag=True, help="List only the hidden people.")
@click.option(
    "--min-pictures",
    type=_COUNT_TYPE,
    default=1,
    metavar="N",
    help="Omit unnamed people who are in fewer pictures.",
)
@click.option("--limit", type=_COUNT_TYPE, metavar="N", help="List at most this many.")
@click.option("--offset", type=_COUNT_TYPE, default=0, metavar="N", help="Skip this many.")
@add_output_options
def list_people(
    hidden: bool, min_pictures: int, limit: int | None, offset: int, library: str | None, json: bool
) -> None:
    """List the people: the named ones first, then by their number of pictures."""
    with open_library_with_progress(library) as lib:
        page = lib.list_people(hidden=hidden, min_pictures=min_pictures, limit=limit, offset=offset)
        for person in page:
            _print_person(person, json)
        if any(person.name is None for person in page):
            printing.print_note("To name a person: semblant people name ID NAME")
        elif not page:
            printing.print_note(_explain_empty_list(lib))


@people.command("show")
@click.argument("person")
@click.option("--avatar", metavar="FILE", help="Write the best face to a new JPEG file.")
@add_output_options
def show_person(person: str, avatar: str | None, library: str | None, json: bool) -> None:
    """List a person's faces, best first, each with its id, box and file."""
    with open_library_with_progress(library) as lib:
        details = lib.get_person(_resolve_person(lib, person))
        faces = lib.list_faces(details.id)
        if avatar:
            _write_new_file(avatar, lib.crop_face(details.face_id).jpeg)
    if json:
        click.echo(serialize_json(vars(details) | {"faces": faces}))
        return
    _print_person(details, json)
    if details.merged_ids:
        click.echo(f"Merged from {', '.join(map(str, details.merged_ids))}")
    paths_by_id = dict(zip(details.picture_ids, details.paths, strict=True))
    for face in faces:
        time = "" if face.time is None else f" at {face.time:.1f} s"
        path = escape_control_characters(paths_by_id.get(face.picture_id, ""))
        click.echo(f"  face {face.id:<7} {format_box(face.box):<20} {path}{time}")


@people.command("name")
@click.argument("person")
@click.argument("name", nargs=-1, required=True)
@add_output_options
def name_person(person: str, name: tuple[str, ...], library: str | None, json: bool) -> None:
    """Name or rename a person."""
    with open_library_with_progress(library) as lib:
        _print_person(lib.name_person(_resolve_person(lib, person), " ".join(name)), json)


@people.command("unname")
@click.argument("person")
@add_output_options
def unname_person(person: str, library: str | None, json: bool) -> None:
    """Remove a person's name."""
    with open_library_with_progress(library) as lib:
        _print_person(lib.name_person(_resolve_person(lib, person), None), json)


@people.command("merge")
@click.argument("person")
@click.argument("others", nargs=-1, required=True, metavar="PERSON...")
@add_output_options
def merge_people(person: str, others: tuple[str, ...], library: str | None, json: bool) -> None:
    """Merge people into the first one."""
    with open_library_with_progress(library) as lib:
        person_ids = [_resolve_person(lib, each) for each in (person, *others)]
        _print_person(lib.merge_people(*person_ids), json)


@people.command("unmerge")
@click.argument("merged_id", type=int, metavar="ID")
@add_output_options
def unmerge_person(merged_id: int, library: str | None, json: bool) -> None:
    """Separate a merged person again, by the id that it had."""
    with open_library_with_progress(library) as lib:
        _print_person(lib.unmerge_person(merged_id), json)


@people.command("hide")
@click.argument("person")
@add_output_options
def hide_person(person: str, library: str | None, json: bool) -> None:
    """Omit a person from the list."""
    with open_library_with_progress(library) as lib:
        _print_person(lib.hide_person(_resolve_person(lib, person)), json)


@people.command("unhide")
@click.argument("person")
@add_output_options
def unhide_person(person: str, library: str | None, json: bool) -> None:
    """List a hidden person again."""
    with open_library_with_progress(library) as lib:
        _print_person(lib.hide_person(_resolve_person(lib, person), False), json)


@people.command("remove-face")
@click.argument("face_id", type=int, metavar="FACE")
@add_output_options
def remove_face(face_id: int, library: str | None, json: bool) -> None:
    """Remove a face from its person."""
    with open_library_with_progress(library) as lib:
        lib.remove_face(face_id)
    if json:
        click.echo(serialize_json({"face_id": face_id}))
    else:
        click.echo(f"Removed face {face_id}. To undo: semblant people assign-face {face_id} PERSON")


@people.command("assign-face")
@click.argument("face_id", type=int, metavar="FACE")
@click.argument("person")
@add_output_options
def assign_face(face_id: int, person: str, library: str | None, json: bool) -> None:
    """Move a face to a person, which also undoes its removal."""
    with open_library_with_progress(library) as lib:
        _print_person(lib.assign_face(face_id, _resolve_person(lib, person)), json)


def _resolve_person(library: Library, id_or_name: str) -> int:
    """Return `id_or_name` as an id. Raise InputError unless it identifies exactly one person.

    It may be one word of a name, unless it is also somebody's whole name.
    """
    if id_or_name.isascii() and id_or_name.isdecimal():
        return int(id_or_name[:20])  # any longer one is out of range too
    from semblant.common.text_folding import fold_text

    named_people = [
        person
        for hidden in (False, True)
        for person in library.list_people(hidden=hidden, min_pictures=2**62)
    ]
    query = fold_text(id_or_name)
    names_by_id = {person.id: fold_text(person.name or "") for person in named_people}
    exact_ids = [person_id for person_id, name in names_by_id.items() if name == query]
    partial_ids = [person_id for person_id, name in names_by_id.items() if query in name.split()]
    person_ids = exact_ids or partial_ids
    if not person_ids:
        raise InputError(f"No person has the name {id_or_name!r}. To list them: semblant people")
    if len(person_ids) > 1:
        raise InputError(f"Several people have the name {id_or_name!r}. Give an id: {person_ids}")
    return person_ids[0]


def _write_new_file(path: str, data: bytes) -> None:
    try:
        with open(path, "xb") as file:
            file.write(data)
    except FileExistsError:
        raise InputError(f"The avatar's file exists already: {path}") from None


def _print_person(person: Person, as_json: bool) -> None:
    """Print one line: JSON, or the id, the name, the picture count and an example file."""
    if as_json:
        click.echo(serialize_json(person))
        return
    name = (person.name or "(unnamed)") + (" (hidden)" if person.hidden else "")
    picture_count = format_count(len(person.paths), "picture")
    line = f"{person.id:>6}  {name:<24} {picture_count:>14}  {person.paths[0]}"
    click.echo(escape_control_characters(line))


def _explain_empty_list(library: Library) -> str:
    status = library.status()
    if not status.faces:
        return "No people. To find the faces in your pictures: semblant index --faces"
    if pending_count := status.pending.get("faces"):
        return f"No people yet. {pending_count:,} to analyze for faces, by: semblant index"
    return "No people to list."
