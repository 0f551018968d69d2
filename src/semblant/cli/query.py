"""The query options that `search` and `export` share."""

from collections.abc import Callable
from typing import Any

import click

from semblant.cli.program import make_single_value_callback, method_option


def _parse_box(ctx: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    """Parse the four comma-separated coordinates in `text`, as the callback of --box.

    Returns None if the option is absent. Raises `click.BadParameter` if it is malformed.
    """
    if text is None:
        return None
    try:
        left, top, right, bottom = map(float, text.strip("()[] ").split(","))
        return [left, top, right, bottom]
    except ValueError:
        raise click.BadParameter(
            "give left,top,right,bottom in pixels, such as 40,60,300,280."
        ) from None


_QUERY_OPTIONS = (
    click.argument(
        "text", nargs=-1, metavar="[TEXT]", callback=lambda _, __, words: " ".join(words)
    ),
    click.option(
        "--like",
        metavar="FILE",
        multiple=True,
        help="An example picture or video, or vectors in a .npy file. Repeat it for several.",
    ),
    click.option("--box", metavar="L,T,R,B", callback=_parse_box, help="Only this part of it."),
    click.option("--time", metavar="SECONDS", type=float, help="Only this frame of a video."),
    click.option(
        "--where",
        metavar="EXPR",
        multiple=True,
        callback=make_single_value_callback("join its parts with and."),
        help='Such as "dog and not person".',
    ),
    click.option("--relevant", metavar="FILE", multiple=True, help="A hit to find more like."),
    click.option("--irrelevant", metavar="FILE", multiple=True, help="A hit to find fewer like."),
    method_option,
    click.option("-n", "--limit", type=int, help="The maximum number of hits."),
    click.option("--offset", type=int, help="Skip this many hits first."),
    click.option("--no-cutoff", "cutoff", flag_value=False, default=None, help="Poor matches too."),
    click.option(
        "--exact", is_flag=True, default=None, help="Score every picture, and so count all matches."
    ),
    click.option(
        "--literal",
        is_flag=True,
        default=None,
        help="Read no dates, names, counts or negations in TEXT.",
    ),
    click.option(
        "--unsure",
        is_flag=True,
        default=None,
        help="Only the pictures for which the condition is neither true nor false.",
    ),
    click.option(
        "--sort",
        metavar="ORDER",
        help='relevance, date (newest first), or fields such as "artist, height desc".',
    ),
)


def add_query_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate `command` with the TEXT argument and the options of a search."""
    for option in reversed(_QUERY_OPTIONS):
        command = option(command)
    return command


def get_search_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that are not None or empty. `Library.search` has the defaults."""
    return {name: value for name, value in options.items() if value not in (None, "", ())}
