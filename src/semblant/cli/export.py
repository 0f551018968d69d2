"""The `export` command, which writes the library in other programs' formats."""

import sys
from typing import IO, Any

import click

from semblant.cli import hit_printing, printing
from semblant.cli.program import add_model_options, library_option, main, open_library_with_progress
from semblant.cli.query import add_query_options, get_search_arguments
from semblant.datatypes.file_results import WrittenFiles

_FORMATS = "turtle", "n3", "rdfxml", "jsonld", "csv", "coco", "xmp", "yolo", "parquet"


@main.command()
@click.option(
    "--format",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="Default: by the output's extension, or turtle.",
)
@click.option(
    "-o", "--output", metavar="PATH", help="Default: stdout. For xmp and yolo, a directory."
)
@click.option(
    "--in-place", is_flag=True, help="For xmp: merge into the sidecars beside the pictures."
)
@click.option("--base-iri", metavar="IRI", help="Name pictures by this and the catalogue's ids.")
@click.option("--coordinates", is_flag=True, help="Include GPS coordinates.")
@click.option(
    "--split", metavar="SHARES", help="For yolo and parquet: 0.2 for val, or such as 0.8,0.1,0.1."
)
@add_query_options
@add_model_options
@library_option
def export(
    format: str | None,
    output: str | None,
    in_place: bool,
    base_iri: str | None,
    coordinates: bool,
    split: str | None,
    library: str | None,
    **options: Any,
) -> None:
    """Write the library as RDF, CSV, Parquet, COCO, YOLO or XMP.

    With the options of a search, it writes all of that search's hits.
    """
    query = get_search_arguments(options)
    if not query and options["where"] == "":
        query = {"where": ""}  # an empty condition must not silently export the whole library
    target: IO[bytes] | str | None = output
    if output == "-" or (output is None and not in_place):
        target = sys.stdout.buffer
    if format in ("yolo", "parquet") and output is None and sys.stdout.isatty():
        raise click.UsageError(f"The format {format} is binary. Give --output.")
    with open_library_with_progress(library) as lib:
        hits = lib.search(limit=query.pop("limit", None), **query) if query else None
        result = lib.export(
            format,
            target,
            hits=hits,
            base_iri=base_iri,
            in_place=in_place,
            coordinates=coordinates,
            split=split,
        )
    sys.stdout.flush()
    if hits is not None:
        hit_printing.print_interpretation(hits.interpretation)
        hit_printing.print_search_notes(hits, query.get("offset", 0), query.get("cutoff", True))
    if isinstance(result, WrittenFiles):
        printing.print_written_files(
            result, output or ("the pictures' directories" if in_place else "the archive")
        )
