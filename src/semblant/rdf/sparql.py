"""Run users' SPARQL read-only in a child process, because Oxigraph cannot cancel a query."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from semblant.errors import InputError, LibraryError

SparqlResult = bool | list[dict[str, Any]] | list["Triple"]

MAX_QUERY_MEMORY_BYTES = 2_000_000_000  # applies only to a query with a `DocumentRequest`


class Triple(tuple[Any, ...]):
    """Subject, predicate and object as plain values. `text` has them as a line of N-Triples."""

    text: str

    @classmethod
    def from_values(cls, values: list[Any], text: str) -> "Triple":
        triple = cls(values)
        triple.text = text
        return triple


class DocumentRequest(NamedTuple):
    """Requests a query result as a serialized document, as in the SPARQL protocol."""

    media_types: Sequence[str]  # in order of preference
    max_row_count: int


@contextmanager
def start_sparql_worker() -> Iterator[subprocess.Popen[bytes]]:
    """Yield a child process that waits for one `execute_sparql_query`, and kill it on exit."""
    command = [sys.executable, "-P", "-m", "semblant.rdf.sparql_worker"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    # The child exits when its stdin closes, so it cannot outlive a parent that is killed.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env
    ) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def execute_sparql_query(
    worker: subprocess.Popen[bytes],
    snapshot: Path,
    query: str,
    timeout: float | None,
    document_request: DocumentRequest | None = None,
) -> Any:
    """Run `query` in `worker`, on the Oxigraph store in the directory `snapshot`.

    Return a `SparqlResult`, or with `document_request` the document's media type and text.
    Raise InputError if the query is invalid, or exceeds `timeout` seconds or the memory limit.
    Raise LibraryError if the store is corrupt.
    """
    start_time = time.monotonic()
    output = _send_query(worker, snapshot, query, timeout, document_request)
    if not output.endswith(b"\n"):
        if timeout and time.monotonic() - start_time >= timeout:
            raise InputError(f"The query was stopped at its limit of {timeout:g} s.")
        raise InputError("The query needs more memory than it may have, or is nested too deeply.")
    status, payload = json.loads(output)
    if status == "rejected":
        raise InputError(payload)
    if status == "corrupt":
        raise LibraryError(f"Cannot read the RDF ({payload}). Delete {snapshot} and try again.")
    if status == "triples":
        return [Triple.from_values(values, text) for values, text in payload]
    return payload


def _send_query(
    worker: subprocess.Popen[bytes],
    snapshot: Path,
    query: str,
    timeout: float | None,
    document_request: DocumentRequest | None,
) -> bytes:
    """Send the request to `worker`, and return its stdout, which has no final newline on failure.

    The process is killed after `timeout` seconds or, with `document_request`, at
    MAX_QUERY_MEMORY_BYTES.
    """
    assert worker.stdin
    assert worker.stdout
    kill_timer = threading.Timer(timeout or 0, worker.kill)
    stop_event = threading.Event()
    try:
        worker.stdin.write(json.dumps([str(snapshot), query, document_request]).encode() + b"\n")
        worker.stdin.flush()
        if timeout:
            kill_timer.start()
        if document_request:
            threading.Thread(
                target=_enforce_memory_limit, args=(worker, stop_event), daemon=True
            ).start()
        return worker.stdout.read()
    finally:
        kill_timer.cancel()
        stop_event.set()


def _enforce_memory_limit(child: subprocess.Popen[bytes], stop_event: threading.Event) -> None:
    """Poll until `stop_event` is set, and kill `child` if it exceeds MAX_QUERY_MEMORY_BYTES."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(child.pid)
        while not stop_event.wait(0.02):
            if process.memory_info().rss > MAX_QUERY_MEMORY_BYTES:
                child.kill()
