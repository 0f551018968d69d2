"""Compare searches over HTTP with Python calls, and load the server while it indexes."""

import json
import random
import shutil
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from benchmarks.harness import SEMBLANT_PROGRAM, Setup, read_process_megabytes
from benchmarks.scale import generate_query_texts
from benchmarks.synthetic import get_or_create_synthetic_library
from semblant import Library

_LIBRARY_SIZE = 100_000
_CLIENT_COUNT = 16
_LOAD_TEST_SECONDS = 150

Query = dict[str, Any]  # keyword arguments of `Library.search`, and parameters of /api/search


def run_suite(setup: Setup) -> None:
    """Run both benchmarks on a copy of a synthetic library."""
    library_path = setup.scratch / "library"
    shutil.copytree(get_or_create_synthetic_library(setup, _LIBRARY_SIZE), library_path)
    texts = list(generate_query_texts(setup.data))[:120]
    queries_by_type: dict[str, list[Query]] = {
        "words": [{"text": text} for text in texts],
        "words and a condition": [{"text": text, "where": "not person"} for text in texts],
        "a condition": [{"where": f"person >= {index % 5} and not car"} for index in range(120)],
        "an example": [{"like": picture_id} for picture_id in range(1, 121)],
        "the newest": [{"sort": "date", "offset": 20 * page} for page in range(120)],
    }
    _compare_with_python(library_path, queries_by_type)
    _run_load_test(setup, library_path, list(queries_by_type.values()))


@contextmanager
def run_server(library_path: Path, *directories: Path) -> Iterator[tuple[str, int]]:
    """Run `semblant serve`, which indexes `directories`. Yield its host:port and process id."""
    command: list[str | Path] = [SEMBLANT_PROGRAM, "serve", *directories, "--library", library_path]
    command += ["--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield urlsplit(process.stdout.readline()).netloc, process.pid
        finally:
            process.terminate()


def _request_api(connection: HTTPConnection, route: str, **parameters: Any) -> tuple[int, bytes]:
    """Send a GET request to /api/`route`, and return the status code and the body."""
    connection.request("GET", f"/api/{route}?{urlencode(parameters)}")
    response = connection.getresponse()
    return response.status, response.read()


def _get_indexing_status(connection: HTTPConnection) -> dict[str, Any]:
    _, body = _request_api(connection, "status")
    return json.loads(body)["indexing"]


def _compare_with_python(library_path: Path, queries_by_type: dict[str, list[Query]]) -> None:
    """Print the median time of each type of query in Python and over HTTP, with JSON decoding.

    The first half of each list of queries is a warm-up. Both must return the same hits.
    """
    print(
        f"\nA search of {_LIBRARY_SIZE:,} pictures, medians{'Python':>11}{'HTTP':>10}{'ratio':>8}"
    )
    with run_server(library_path) as (address, _), Library(library_path) as library:
        connection = HTTPConnection(address)
        while _get_indexing_status(connection)["running"]:
            time.sleep(1)

        def search_in_python(query: Query) -> list[int]:
            return [hit.id for hit in library.search(**query)]

        def search_over_http(query: Query) -> list[int]:
            _, body = _request_api(connection, "search", **query)
            return [hit["id"] for hit in json.loads(body)["hits"]]

        searches = [search_in_python, search_over_http]
        for query_type, queries in queries_by_type.items():
            times: dict[object, list[float]] = {search: [] for search in searches}
            hit_ids: dict[object, list[list[int]]] = {search: [] for search in searches}
            for batch_start in range(0, len(queries), 10):
                connection.close()  # the server would close it while it is idle
                is_odd_batch = batch_start % 20 != 0
                for search in reversed(searches) if is_odd_batch else searches:
                    time.sleep(0.2)  # the other process's threads busy-wait for a while
                    for query in queries[batch_start : batch_start + 10]:
                        start = time.perf_counter()
                        hit_ids[search].append(search(query))
                        times[search].append(time.perf_counter() - start)
            assert hit_ids[search_in_python] == hit_ids[search_over_http]
            warmup_count = len(queries) // 2
            python_ms = statistics.median(times[search_in_python][warmup_count:]) * 1000
            http_ms = statistics.median(times[search_over_http][warmup_count:]) * 1000
            ratio = http_ms / python_ms
            print(f"  {query_type:36}{python_ms:7.1f} ms{http_ms:7.1f} ms{ratio:7.2f}x")


def _run_load_test(setup: Setup, library_path: Path, query_lists: list[list[Query]]) -> None:
    """Print the server's memory and status codes while clients search and it indexes Corel-5K."""
    directory = setup.scratch / "new"
    directory.mkdir()
    for path in (setup.data / "corel5k/images").iterdir():
        # The trailing byte makes the content new to the library.
        (directory / path.name).write_bytes(path.read_bytes() + b"\0")
    with (
        run_server(library_path, directory) as (address, process_id),
        ThreadPoolExecutor(_CLIENT_COUNT) as executor,
    ):
        deadline = time.monotonic() + _LOAD_TEST_SECONDS
        futures = [
            executor.submit(_run_client, address, query_lists, deadline, seed)
            for seed in range(_CLIENT_COUNT)
        ]
        print(f"\n{_CLIENT_COUNT} clients during indexing. The server's private MB, every 5 s:")
        while time.monotonic() < deadline:
            time.sleep(5)
            print(f"{read_process_megabytes(process_id, 'RssAnon'):6.0f}", end="", flush=True)
        status_counts = sum((future.result() for future in futures), Counter[int]())
        indexing_status = _get_indexing_status(HTTPConnection(address))
    print(f"\n  responses by status: {dict(status_counts)}\n  at the end: {indexing_status}")


def _run_client(
    address: str, query_lists: list[list[Query]], deadline: float, seed: int
) -> Counter[int]:
    """Send random searches and open two hits of each until the `time.monotonic` `deadline`.

    Return the number of responses with each status code.
    """
    connection = HTTPConnection(address)
    rng = random.Random(seed)
    status_counts = Counter[int]()
    while time.monotonic() < deadline:
        query = rng.choice(rng.choice(query_lists))
        status, body = _request_api(connection, "search", **query)
        status_counts[status] += 1
        for hit in json.loads(body).get("hits", [])[:2]:
            for route in (f"pictures/{hit['id']}", f"pictures/{hit['id']}/preview"):
                status, _ = _request_api(connection, route)
                status_counts[status] += 1
    return status_counts
