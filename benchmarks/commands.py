"""Time every command in Python, on the command line and over HTTP, for three library sizes.

SEMBLANT_VERBS, a comma-separated list of prefixes, selects cases by name.
"""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from PIL import Image
from pillow_heif import register_heif_opener

from benchmarks.harness import SEMBLANT_PROGRAM, Setup, measure_call, measure_command
from benchmarks.synthetic import get_or_create_synthetic_library
from semblant import Library
from semblant.storage.rdf_snapshots import delete_unpinned_rdf_snapshots
from tests.cameras import encode_dng

_DEFAULT_LIBRARY_SIZES = 100, 10_000, 1_000_000
_MAX_REPEATED_SECONDS = 8  # a slower case without a `max_library_size` is timed once, in Python
_LONG_CONDITION = (
    "(dog or cat or horse or bird or sheep) and not (car or bus or truck or bicycle) and "
    "person <= 3 and not furniture and (tree or grass or water) and orientation = landscape"
)
_COUNT_QUERY = "SELECT (COUNT(*) AS ?n) { ?image a c:dog-n-01 ; sem:annotation/sem:confidence ?c }"
# Unlike `semblant serve`, this does not rescan, which would find the synthetic files missing.
_SERVER_SCRIPT = """
import socket, sys, uvicorn
from semblant.web import create_app
listener = socket.socket(fileno=int(sys.argv[2]))
uvicorn.Server(uvicorn.Config(create_app(sys.argv[1]), log_level="error")).run([listener])
"""


class CommandCase(NamedTuple):
    """One operation in each interface. An interface that is None is not timed."""

    call_python: Callable[[Library], object]
    cli_arguments: list[str | Path] | None = None
    send_request: Callable[[httpx.Client], httpx.Response] | None = None
    max_library_size: int = sys.maxsize  # in pictures


def run_suite(setup: Setup) -> None:
    """Print a table of times for each library size, and delete what the cases stored."""
    cases = _create_cases(setup)
    selected_prefixes = tuple(os.environ.get("SEMBLANT_VERBS", "").split(","))
    for size in setup.library_sizes or _DEFAULT_LIBRARY_SIZES:
        library_path = get_or_create_synthetic_library(setup, size)
        print(
            f"\n{size:,} pictures, in ms{'Python, first':>22}{'again':>9}{'command':>9}{'HTTP':>9}"
        )
        with _connect_to_new_server(library_path) as client, Library(library_path) as library:
            _load_models(library, client, min((setup.data / "coco-masks/images").iterdir()))
            for name, case in cases.items():
                if size <= case.max_library_size and name.startswith(selected_prefixes):
                    times = _time_case(case, library, client)
                    cells = [f"{seconds * 1000:9,.0f}" if seconds else " " * 9 for seconds in times]
                    print(f"  {name:36}{''.join(cells)}", flush=True)
            for name in library.status().taught:
                library.unteach(name)
        delete_unpinned_rdf_snapshots(library_path)
        shutil.rmtree(library_path / "previews", ignore_errors=True)


def _load_models(library: Library, client: httpx.Client, picture_path: Path) -> None:
    """Send warm-up queries, so that loading the models is not timed."""
    library.describe(picture_path)
    library.search("warm", like=picture_path)
    _upload_and_search(picture_path, client)
    client.get("api/search", params={"text": "warm"})


def _time_case(case: CommandCase, library: Library, client: httpx.Client) -> list[float | None]:
    """Return the seconds of the first and second Python calls, the command and the HTTP request."""
    first_seconds = measure_call(case.call_python, library).seconds
    if first_seconds > _MAX_REPEATED_SECONDS and case.max_library_size == sys.maxsize:
        return [first_seconds]
    second_seconds = measure_call(case.call_python, library).seconds
    command_seconds = None
    if case.cli_arguments:
        command = [SEMBLANT_PROGRAM, *case.cli_arguments, "--library", library.path]
        command_seconds = measure_command(command).seconds
    http_seconds = None
    if send_request := case.send_request:
        http_seconds = measure_call(lambda: send_request(client).raise_for_status()).seconds
    return [first_seconds, second_seconds, command_seconds, http_seconds]


def _write_large_examples(source_paths: list[Path], scratch: Path) -> tuple[Path, Path, Path]:
    """Write three pictures at 12 megapixels, and return the HEIC, DNG and PNG paths."""
    register_heif_opener()
    images = [Image.open(path).convert("RGB").resize((4032, 3024)) for path in source_paths]
    heic_path = scratch / "phone.heic"
    images[0].save(heic_path, enc_params={"preset": "ultrafast"})
    raw_path = scratch / "camera.dng"
    raw_path.write_bytes(encode_dng(images[1]))
    png_path = scratch / "scan.png"
    images[2].save(png_path, compress_level=1)
    return heic_path, raw_path, png_path


def _create_cases(setup: Setup) -> dict[str, CommandCase]:
    """Return the cases by name, and write their example files to `setup.scratch`."""
    photos = sorted((setup.data / "coco-masks/images").iterdir())
    heic_path, raw_path, png_path = _write_large_examples(photos[1:4], setup.scratch)
    export_options: dict[str, Any] = {"format": "csv", "where": "giraffe"}
    return {
        "status": CommandCase(Library.status, ["status"], lambda client: client.get("api/status")),
        "words": _create_search_case(text="an old tram in the rain"),
        "words, by date": _create_search_case(text="a lighthouse", sort="date"),
        "words and a condition": _create_search_case(text="snow", where="not person"),
        "a long, negated condition": _create_search_case(where=_LONG_CONDITION),
        "a position": _create_search_case(where="person left of bicycle"),
        "a date": _create_search_case(where="taken >= 2019 and rating > 3"),
        "a file's name": _create_search_case(where='name contains "0042"'),
        "the newest": _create_search_case(sort="date"),
        "marks": CommandCase(
            lambda library: library.search("a boat", relevant=[3, 5], irrelevant=7),
            None,
            lambda client: client.get("api/search?text=a+boat&relevant=3&relevant=5&irrelevant=7"),
        ),
        "like a JPEG": _create_example_case(photos[4]),
        "like a HEIC of 12 megapixels": _create_example_case(heic_path),
        "like a RAW without a preview": _create_example_case(raw_path),
        "like a PNG of 12 megapixels": _create_example_case(png_path),
        "describe": CommandCase(
            lambda library: library.describe(photos[5]), ["describe", photos[5]]
        ),
        "concepts": CommandCase(Library.concepts, None, lambda client: client.get("api/concepts")),
        "export hits": CommandCase(
            lambda library: library.export(**export_options),
            ["export", *_format_cli_options(export_options)],
            lambda client: client.get("api/export", params=export_options),
        ),
        "export CSV": CommandCase(partial(_export_to_null_device, "csv")),
        "export Turtle": CommandCase(
            partial(_export_to_null_device, "turtle"), max_library_size=100_000
        ),
        "sparql": CommandCase(
            lambda library: library.sparql(_COUNT_QUERY),
            ["sparql", _COUNT_QUERY],
            lambda client: client.get("sparql", params={"query": _COUNT_QUERY}),
            max_library_size=100_000,
        ),
        "duplicates": CommandCase(
            Library.duplicates, ["duplicates"], lambda client: client.get("api/duplicates")
        ),
        "check": CommandCase(Library.check, ["check"], lambda client: client.post("api/check")),
        "teach": CommandCase(
            lambda library: library.teach("regatta"),
            ["teach", "regatta"],
            lambda client: client.post("api/teach", json={"name": "regatta"}),
        ),
    }


def _export_to_null_device(format_name: Any, library: Library) -> None:
    with open(os.devnull, "wb") as stream:
        library.export(format_name, stream)


def _create_search_case(**query: Any) -> CommandCase:
    """Return the case for `Library.search(**query)`, whose values must be strings."""
    options = dict(query)
    positional_arguments = [options.pop("text")] if "text" in options else []
    return CommandCase(
        lambda library: library.search(**query),
        ["search", *positional_arguments, *_format_cli_options(options)],
        lambda client: client.get("api/search", params=query),
    )


def _create_example_case(example_path: Path) -> CommandCase:
    """Return the case for a search by example. Over HTTP, it includes the upload."""
    return CommandCase(
        lambda library: library.search(like=example_path),
        ["search", "--like", example_path],
        partial(_upload_and_search, example_path),
    )


def _upload_and_search(example_path: Path, client: httpx.Client) -> httpx.Response:
    upload_id = client.post("api/uploads", content=example_path.read_bytes()).json()["id"]
    return client.get("api/search", params={"like": upload_id})


def _format_cli_options(options: dict[str, str]) -> list[str]:
    """Convert {"name": "value"} to ["--name", "value"]."""
    return [argument for name, value in options.items() for argument in (f"--{name}", value)]


@contextmanager
def _connect_to_new_server(library_path: Path) -> Iterator[httpx.Client]:
    """Serve the library from a child process on a free port, and yield a client for it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        base_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        file_descriptor = listener.fileno()
        command = [sys.executable, "-c", _SERVER_SCRIPT, str(library_path), str(file_descriptor)]
        with (
            subprocess.Popen(command, pass_fds=[file_descriptor]) as server,
            httpx.Client(base_url=base_url, timeout=None, trust_env=False) as client,
        ):
            try:
                yield client
            finally:
                server.terminate()
