"""Serialize a query result in the formats of the SPARQL protocol."""

import io
from itertools import islice
from typing import Any

import pyoxigraph
from pyoxigraph import QueryResultsFormat, RdfFormat

from semblant.rdf import RDF_PREFIXES

_TABLE_FORMATS = {  # the first is the default
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "text/csv": QueryResultsFormat.CSV,
    "text/tab-separated-values": QueryResultsFormat.TSV,
}
_GRAPH_FORMATS = {
    "text/turtle": RdfFormat.TURTLE,
    "application/n-triples": RdfFormat.N_TRIPLES,
    "application/rdf+xml": RdfFormat.RDF_XML,
    "application/ld+json": RdfFormat.JSON_LD,
}
_MAX_RESULT_BYTES = 200_000_000


class _BoundedBuffer(io.BytesIO):
    """Raises OverflowError on a write beyond `max_line_count` lines or _MAX_RESULT_BYTES."""

    def __init__(self, max_line_count: int) -> None:
        super().__init__()
        self._remaining_line_count = max_line_count

    def write(self, data: Any) -> int:
        self._remaining_line_count -= bytes(data).count(b"\n")
        if self._remaining_line_count < 0 or self.tell() > _MAX_RESULT_BYTES:
            raise OverflowError
        return super().write(data)


def serialize_query_result(
    result: Any, accepted_types: list[str], max_row_count: int
) -> tuple[str, object]:
    """Serialize an Oxigraph `result` in the first supported of `accepted_types`, or the default.

    Return ("document", (media type, text)), or ("rejected", message) if the result exceeds
    `max_row_count` or _MAX_RESULT_BYTES.
    """
    is_graph = isinstance(result, pyoxigraph.QueryTriples)
    supported_types = list(_GRAPH_FORMATS if is_graph else _TABLE_FORMATS)
    usable_types = [name for name in accepted_types if name in supported_types]
    media_type = (usable_types or supported_types)[0]
    limit_response = (
        "rejected",
        f"The answer is longer than the limit of {max_row_count:,} rows or 200 MB. Add a LIMIT.",
    )
    if is_graph:
        triples = list(islice(result, max_row_count + 1))
        if len(triples) > max_row_count:
            return limit_response
        data = pyoxigraph.serialize(
            triples, None, _GRAPH_FORMATS[media_type], prefixes=RDF_PREFIXES
        )
    else:
        buffer = _BoundedBuffer(max_row_count + 1)  # TSV has a header and one line for each row
        try:
            result.serialize(buffer, QueryResultsFormat.TSV)
        except OverflowError:
            return limit_response
        parsed_result = pyoxigraph.parse_query_results(buffer.getvalue(), QueryResultsFormat.TSV)
        data = parsed_result.serialize(None, _TABLE_FORMATS[media_type])
    data = data or b""
    if len(data) > _MAX_RESULT_BYTES:
        return limit_response
    return "document", (media_type, data.decode())
