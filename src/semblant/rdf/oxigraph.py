"""Parse Turtle with Oxigraph, to convert it to another format or to store it for queries."""

import io
from collections.abc import Iterator
from typing import IO, Any

import pyoxigraph
from pyoxigraph import RdfFormat

from semblant.rdf import RDF_PREFIXES

RDF_FORMATS = {
    "turtle": RdfFormat.TURTLE,
    "n3": RdfFormat.TURTLE,  # Turtle is valid N3
    "rdfxml": RdfFormat.RDF_XML,
    "jsonld": RdfFormat.JSON_LD,
}


def write_rdf(turtle_chunks: Iterator[str], format: str, output: IO[bytes]) -> None:
    """Write `turtle_chunks` to `output` in `format`, which is a key of RDF_FORMATS."""
    if RDF_FORMATS[format] == RdfFormat.TURTLE:
        output.writelines(chunk.encode() for chunk in turtle_chunks)
    else:
        triples = parse_turtle(turtle_chunks)
        pyoxigraph.serialize(triples, output, RDF_FORMATS[format], prefixes=RDF_PREFIXES)


def parse_turtle(turtle_chunks: Iterator[str]) -> Iterator[pyoxigraph.Quad]:
    """Lazily parse `turtle_chunks`. Blank nodes keep their labels."""
    return pyoxigraph.parse(_open_chunk_stream(turtle_chunks), RdfFormat.TURTLE)


class _ChunkReader(io.RawIOBase):
    """Reads an iterator of strings as UTF-8 bytes."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = filter(None, chunks)  # reading no bytes would end the stream
        self._unread_bytes = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread_bytes or next(self._chunks, "").encode()
        size = min(len(data), len(buffer))
        buffer[:size] = data[:size]
        self._unread_bytes = data[size:]
        return size


def _open_chunk_stream(chunks: Iterator[str]) -> IO[bytes]:
    """Return a binary stream that lazily reads `chunks` as UTF-8."""
    return io.BufferedReader(_ChunkReader(chunks))
