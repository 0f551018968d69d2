"""The commands that index, search and maintain a library."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from semblant.cli import hit_printing, printing
from semblant.cli.nearest import find_nearest_pictures
from semblant.cli.option_names import render_checkup_flags, render_report_flags
from semblant.cli.program import (
    REPEAT_COMMAND_ADVICE,
    add_model_options,
    add_text_options,
    can_fork_process,
    get_model_options,
    json_option,
    library_option,
    main,
    make_single_value_callback,
    method_option,
    open_library_with_progress,
    pictures_option,
    select_pass_scope,
    videos_option,
)
from semblant.cli.progress_bars import ProgressBars
from semblant.cli.query import add_query_options, get_search_arguments
from semblant.common.formatting import format_count
from semblant.common.paths import get_cache_directory
from semblant.common.text import escape_control_characters, serialize_json
from semblant.library import Library, fork_text_encoder

if TYPE_CHECKING:
    from semblant.datatypes.results import Report


@main.command()
@click.argument("directories", nargs=-1, metavar="[FOLDER]...")
@click.option("--no-objects", is_flag=True, help="Postpone object detection.")
@click.option("--all-objects", is_flag=True, help="Detect objects in labelled pictures too.")
@add_text_options
@click.option("--faces/--no-faces", default=None, help="Find faces from now on, or stop doing so.")
@videos_option
@click.option("--fast", is_flag=True, help="Store drafts, which a later plain index upgrades.")
@method_option
@click.option("--watch", is_flag=True, help="Keep indexing changes until Ctrl-C.")
@click.option(
    "--exclude", metavar="GLOB", multiple=True, help="Exclude these from now on; '' clears all."
)
@click.option(
    "--labels",
    metavar="FILE",
    multiple=True,
    callback=make_single_value_callback(REPEAT_COMMAND_ADVICE),
    help="COCO, YOLO, VOC or CSV.",
)
@click.option("--layout", metavar="NAME", help="Of the labels. Default: detected from the content.")
@click.option("--column", metavar="NAME", help="The column of a table that holds the labels.")
@click.option(
    "--metadata",
    metavar="CSV",
    multiple=True,
    callback=make_single_value_callback(REPEAT_COMMAND_ADVICE),
    help="A catalogue.",
)
@click.option("--key", metavar="COLUMN", help="Its column that names the pictures.")
@click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="The order of its dates' parts.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="Its decimal mark.")
@click.option("--encoding", metavar="NAME", help="Of tables, such as cp1252. Default: UTF-8.")
@click.option("--ray", metavar="ADDRESS", help="Work on that Ray cluster; local starts one.")
@click.option("--shards", type=int, metavar="N", help="Divide the library, or add shards to it.")
@add_model_options
@library_option
@json_option
def index(
    directories: tuple[str, ...],
    no_objects: bool,
    all_objects: bool,
    no_text: bool,
    all_text: bool,
    watch: bool,
    library: str | None,
    json: bool,
    **options: Any,
) -> None:
    """Add directories of pictures, or rescan the known ones.

    Only new and changed files are read, and none is ever written to.
    """
    options = {name: value for name, value in options.items() if value is not None}
    options["objects"] = select_pass_scope("objects", no_objects, all_objects)
    options["text"] = select_pass_scope("text", no_text, all_text)
    with ProgressBars() as bars:
        lib = Library(library, progress=bars.update_progress, **get_model_options())
        reports: Iterable[Report] = (
            lib.watch(*directories, **options) if watch else [lib.index(*directories, **options)]
        )
        previous_report = None
        for report in map(render_report_flags, reports):
            seconds = bars.finish_progress()
            changes = printing.get_report_changes(report, previous_report)
            if changes and json:
                click.echo(serialize_json(report))
            elif changes:
                printing.print_index_report(changes, seconds)
            if watch and not previous_report:
                printing.print_note("Watching for changes. Press Ctrl-C to stop.")
            previous_report = report


@main.command()
@add_query_options
@click.option(
    "--sparql",
    type=click.Choice(["or", "and", "where"]),
    help="Print the SPARQL for the hits' visual words, or for the condition, and not the hits.",
)
@click.option("--answer", is_flag=True, help="Print the ontology's answer, and not the hits.")
@click.option("--copy-to", metavar="DIR", help="Copy the hits there. Nothing is overwritten.")
@click.option("--print0", is_flag=True, help="Print paths that end in NUL, for xargs -0.")
@pictures_option
@add_model_options
@library_option
@json_option
def search(
    sparql: str | None,
    answer: bool,
    copy_to: str | None,
    print0: bool,
    pictures: bool,
    library: str | None,
    json: bool,
    **options: Any,
) -> None:
    """Find pictures by words, by an example, by a condition, or by several.

    The default limit is 20 hits. Into a pipe it prints one path a line; with --json, one
    object a line.
    """
    query = get_search_arguments(options)
    if json and print0:
        raise click.UsageError("Choose one of --json and --print0.")
    if answer and (sparql or print0):
        raise click.UsageError("--answer goes with neither --sparql nor --print0.")
    if sparql == "where" and not query.get("where", "").strip():
        raise click.UsageError("--sparql where needs a condition in --where.")
    prints_table = sys.stdout.isatty() and not (json or print0 or answer or sparql)
    with open_library_with_progress(library) as lib:
        if "text" in query and can_fork_process():
            fork_text_encoder(lib, query["text"])
        hits = lib.search(**query, copy_to=copy_to)
        ontology_answer = lib.answer(hits) if answer else None
        shows_nearest = prints_table and copy_to is None
        nearest_hits = find_nearest_pictures(lib, query, hits) if shows_nearest else []
    hit_printing.print_interpretation(hits.interpretation)
    if ontology_answer:
        format_answer = serialize_json if json else printing.format_answer
        click.echo(format_answer(ontology_answer))
    elif sparql:
        text = {"or": hits.sparql, "and": hits.sparql_and, "where": hits.sparql_where}[sparql]
        click.echo(serialize_json(text) if json else text, nl=json)
    else:
        offset = query.get("offset", 0)
        thumbnail_source = lib if pictures else None
        if prints_table:
            hit_printing.print_hit_table(hits, offset, thumbnail_source)
            hit_printing.print_visual_words(hits.words)
        elif json:
            hit_printing.print_hit_json(hits)
        else:
            hit_printing.print_hit_paths(hits, print0)
        has_cutoff = query.get("cutoff", True)
        hit_printing.print_search_notes(hits, offset, has_cutoff, suggests_nearest=not nearest_hits)
        hit_printing.print_nearest_pictures(nearest_hits, len(hits), thumbnail_source)
    if os.path.isfile(options["text"]):
        printing.print_note(
            "That was searched for as words. To use the file as an example, put --like first."
        )
    if hits.copied:
        printing.print_written_files(hits.copied, copy_to)


@main.command()
@click.argument("path", required=False, metavar="[FOLDER]")
@click.option("--deleted", is_flag=True, help="Erase all deleted and excluded pictures.")
@click.option(
    "--faces", is_flag=True, help="Erase all faces and their names, and stop finding any."
)
@library_option
def forget(path: str | None, deleted: bool, faces: bool, library: str | None) -> None:
    """Remove a directory, a label file or a catalogue from the library. No file is changed."""
    count = Library(library).forget(path, deleted=deleted, faces=faces)
    if faces:
        click.echo(f"Forgot {format_count(count, 'face')}.")
    elif path is None:
        click.echo(f"Forgot {format_count(count, 'deleted picture')}.")
    elif os.path.isfile(path):
        click.echo(f"Forgot what it said of {format_count(count, 'picture')}.")
    else:
        click.echo(f"Forgot {format_count(count, 'file')}.")


@main.command()
@library_option
@json_option
def status(library: str | None, json: bool) -> None:
    """Show what the library holds."""
    result = Library(library).status()
    if json:
        click.echo(serialize_json(result))
    else:
        printing.print_status(result)


@main.command()
@click.option("--repair", is_flag=True, help="Rebuild whatever is corrupt.")
@add_model_options
@library_option
@json_option
def check(repair: bool, library: str | None, json: bool) -> None:
    """Verify the library. The exit status is 1 if it has a problem."""
    with open_library_with_progress(library) as lib:
        result = render_checkup_flags(lib.check(repair=repair))
    if json:
        click.echo(serialize_json(result))
    else:
        printing.print_check_result(result, repair)
    click.get_current_context().exit(int(not result.ok))


@main.command()
@pictures_option
@click.option("--library", metavar="DIR", help="Default: a separate one, in your cache directory.")
@json_option
def demo(pictures: bool, library: str | None, json: bool) -> None:
    """Try a few searches on sample photographs."""
    with open_library_with_progress(library or get_cache_directory() / "demo") as lib:
        result = lib.demo()
    if json:
        for query, hits in result.searches.items():
            click.echo(serialize_json({"search": query, "hits": list(hits)}))
        return
    sample_directory = lib.path / "samples"
    click.echo(f"The sample photographs are in {escape_control_characters(sample_directory)}")
    for query, hits in result.searches.items():
        click.secho(f"\nSearch: {query}", bold=True)
        hit_printing.print_hit_table(hits, 0, lib if pictures else None, sample_directory)
        if not hits:
            click.echo("Nothing matches.")
    click.echo("\nNow try your own: index a directory, then search it.")
