"""The `semblant curate` commands: label errors, outliers, clusters, a diverse sample, the plot."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from semblant.cli import hit_printing
from semblant.cli.option_names import render_flags
from semblant.cli.printing import print_note
from semblant.cli.program import (
    NestedGroup,
    add_model_options,
    json_option,
    library_option,
    main,
    open_library_with_progress,
)
from semblant.cli.query import add_query_options, get_search_arguments
from semblant.common.formatting import format_box, format_count
from semblant.common.text import escape_control_characters, serialize_json

if TYPE_CHECKING:
    from semblant.datatypes.curation import LabelError
    from semblant.datatypes.hits import Hits

_DEFAULT_PAGE_SIZE = 20
_EXAMPLE_PATH_COUNT = 3  # of each cluster

_cluster_count_option = click.option(
    "--count", type=int, metavar="N", help="Of clusters. Default: by the number of pictures."
)
_paths_option = click.option("--paths", is_flag=True, help="Print only the paths.")
_print0_option = click.option("--print0", is_flag=True, help="Print the paths, ended by NUL.")


@main.group("curate", cls=NestedGroup)
def curate_pictures() -> None:
    """Find label errors, outliers, clusters or a diverse sample.

    Each command takes the whole library, or with the options of a search, all of its matches.
    """


def _add_selection_options(command: Callable[..., None]) -> Callable[..., None]:
    return add_query_options(add_model_options(library_option(command)))


@curate_pictures.command("labels")
@json_option
@_add_selection_options
def find_label_errors(json: bool, library: str | None, **options: Any) -> None:
    """List the labels that are probably wrong, missing or misplaced.

    --limit and --offset page the list: by default 20 errors, or all with --json.
    """
    arguments = _get_selection(options)
    arguments.setdefault("limit", None if json else _DEFAULT_PAGE_SIZE)
    with open_library_with_progress(library) as lib:
        errors = lib.find_label_errors(**arguments)
    for error in errors:
        click.echo(serialize_json(error) if json else _format_label_error(error))
    for note in errors.notes:
        print_note(render_flags(note))
    total = format_count(errors.total, "suspected error")
    summary = f"{total} in {format_count(errors.checked, 'checked picture')}."
    advice = " Use --limit and --offset for others." if len(errors) < errors.total else ""
    print_note(summary + advice)


@curate_pictures.command("outliers")
@json_option
@_paths_option
@_print0_option
@_add_selection_options
def find_outliers(
    json: bool, paths: bool, print0: bool, library: str | None, **options: Any
) -> None:
    """List the pictures that are least like the others.

    --limit and --offset page the list: by default 20 pictures.
    """
    arguments = {"limit": _DEFAULT_PAGE_SIZE} | _get_selection(options)
    with open_library_with_progress(library) as lib:
        hits = lib.find_outliers(**arguments)
    _print_hits(hits, arguments.get("offset", 0), json, paths, print0)
    hit_printing.print_search_notes(hits, arguments.get("offset", 0), has_cutoff=False)


@curate_pictures.command("diverse")
@click.option("--count", type=int, metavar="N", required=True, help="The size of the sample.")
@json_option
@_paths_option
@_print0_option
@_add_selection_options
def select_diverse(
    count: int, json: bool, paths: bool, print0: bool, library: str | None, **options: Any
) -> None:
    """Select a sample that covers the pictures' appearance and concepts."""
    with open_library_with_progress(library) as lib:
        hits = lib.select_diverse(count, **_get_selection(options))
    _print_hits(hits, 0, json, paths, print0)
    hit_printing.print_search_notes(hits, 0, has_cutoff=False)


@curate_pictures.command("clusters")
@_cluster_count_option
@json_option
@_add_selection_options
def cluster_pictures(count: int | None, json: bool, library: str | None, **options: Any) -> None:
    """Divide the pictures into clusters, named by their concepts.

    It lists the most typical pictures of each, or with --json all of them.
    """
    with open_library_with_progress(library) as lib:
        clusters = lib.cluster_pictures(count, **_get_selection(options))
    for cluster in clusters:
        if json:
            click.echo(serialize_json(cluster))
            continue
        picture_count = format_count(len(cluster.paths), "picture")
        click.secho(f"{escape_control_characters(cluster.name)}: {picture_count}", bold=True)
        for path in cluster.paths[:_EXAMPLE_PATH_COUNT]:
            click.echo(f"  {escape_control_characters(path)}")
    if not clusters:
        print_note("Nothing matches.")


@curate_pictures.command("plot")
@click.option("-o", "--output", metavar="FILE", required=True, help="The HTML file to write.")
@_cluster_count_option
@_add_selection_options
def plot_embeddings(output: str, count: int | None, library: str | None, **options: Any) -> None:
    """Plot the pictures by similarity, as a self-contained HTML file."""
    with open_library_with_progress(library) as lib:
        plot = lib.plot_embeddings(output, count=count, **_get_selection(options))
    print_note(f"Plotted {len(plot.paths):,} of {format_count(plot.total, 'picture')} in {output}.")


def _get_selection(options: dict[str, Any]) -> dict[str, Any]:
    """Return the given search `options`. An empty --where stays, so that it is rejected."""
    return get_search_arguments(options) | ({"where": ""} if options["where"] == "" else {})


def _print_hits(hits: Hits, offset: int, json: bool, paths: bool, print0: bool) -> None:
    if json:
        hit_printing.print_hit_json(hits)
    elif paths or print0:
        hit_printing.print_hit_paths(hits, null_terminated=print0)
    else:
        hit_printing.print_hit_table(hits, offset, None)
    hit_printing.print_interpretation(hits.interpretation)


def _format_label_error(error: LabelError) -> str:
    """Return a line such as "0.98  wrong      a.jpg  cat [4,8,90,70] -> dog"."""
    box = f" [{format_box(error.box)}]" if error.box else ""
    if error.kind == "missing":
        description = f"{error.suggestion}{box}"
    elif error.suggested_box:
        description = f"{error.label}{box} -> [{format_box(error.suggested_box)}]"
    else:
        description = f"{error.label}{box} -> {error.suggestion or 'no label'}"
    return escape_control_characters(
        f"{error.score:.2f}  {error.kind:9}  {error.path}  {description}"
    )
