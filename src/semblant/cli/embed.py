"""The `embed` command, which prints the vectors of texts."""

import click

from semblant.cli.program import add_model_options, library_option, main, open_library_with_progress
from semblant.common.text import serialize_json


@main.command("embed")
@click.argument("texts", nargs=-1, required=True, metavar="TEXT...")
@add_model_options
@library_option
def embed_texts(texts: tuple[str, ...], library: str | None) -> None:
    """Print each TEXT's unit vector, as a line of JSON."""
    with open_library_with_progress(library) as lib:
        vectors = lib.embed_texts(texts)
    for vector in vectors.tolist():
        click.echo(serialize_json(vector))
