"""The `eval` command, which measures retrieval quality."""

from contextlib import suppress
from typing import Any

import click

from semblant.cli import printing
from semblant.cli.option_names import render_flags
from semblant.cli.program import add_model_options, get_model_options, json_option, main
from semblant.cli.progress_bars import ProgressBars


def _parse_settings(
    ctx: click.Context, option: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, Any]:
    """Return the NAME=VALUE `assignments` of --set as a dict, with numbers and booleans parsed.

    Raises `click.BadParameter` if a name or a value is empty.
    """
    settings = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not name or not text:
            raise click.BadParameter("give NAME=VALUE, such as theta=0.3.")
        settings[name] = _parse_value(text)
    return settings


def _parse_value(text: str) -> object:
    """Return `text` as an int, a float or a bool if it is one, and otherwise unchanged."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return {"true": True, "false": False}.get(text.lower(), text)


@main.command("eval")
@click.argument("dataset")
@click.option(
    "--method",
    metavar="M",
    multiple=True,
    help="A method of search; all for default, gp-sir, ic-tree and kernel; or variants for those "
    "and their -encoder and -ontology variants.",
)
@click.option(
    "--descriptor", metavar="D", multiple=True, help="Such as encoder, or histogram+gabor."
)
@click.option("--index", metavar="I", multiple=True, help="Such as gp-graph or ksh.")
@click.option("--paper", metavar="M", help="Rerun that paper's experiment, and judge its claim.")
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Any parameter.",
)
@click.option("--task", metavar="TASK", help="Search by examples, captions or names of classes.")
@click.option("--seed", type=int, default=0, help="The random seed.")
@click.option("--repeats", type=int, help="Average over this many seeds.")
@click.option("--queries", type=int, help="Run only a sample of this size.")
@click.option(
    "--feedback", type=int, default=0, metavar="ROUNDS", help="Rounds of relevance feedback."
)
@click.option("--layout", metavar="NAME", help="Default: detected from the content.")
@click.option("--pictures", metavar="DIR", help="Where the pictures are, if not near the labels.")
@click.option("--column", metavar="NAME", help="The column of a table that holds the labels.")
@click.option("--encoding", metavar="NAME", help="Of a table, such as cp1252. Default: UTF-8.")
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    default="semblant-eval",
    show_default=True,
    help="A directory for the report, or its name.",
)
@click.option("--library", metavar="DIR", help="Default: a separate one, in your cache directory.")
@add_model_options
@json_option
def evaluate(dataset: str, output: str, json: bool, **options: Any) -> None:
    """Measure methods on a labelled data set, and write a report.

    DATASET is a directory of classes, or labels: COCO, YOLO, VOC, CSV, captions, MIRFLICKR,
    IAPR TC-12, SAIAPR.
    """
    from semblant import evaluation

    with ProgressBars() as bars:
        result = evaluation.evaluate(
            dataset, progress=bars.update_progress, output=output, **options, **get_model_options()
        )
    click.echo(result.json() if json else render_flags(result.table()))
    printing.print_note(f"Wrote {result.files[0]}, and the same as .json and .txt.")
