"""Input over each documented limit is rejected within memory and CPU time limits."""

import json
import struct
import sys
import zlib
from pathlib import Path

import pytest
from support import run_python_code, write_solid_picture

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires RLIMIT_DATA")

RESOURCE_LIMITED_SCRIPT = """
import json, resource, sys, time
from semblant import SemblantError
from support import open_fake_library

resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, -1))
resource.setrlimit(resource.RLIMIT_CPU, (20, -1))
lib = open_fake_library(sys.argv[1])
start = time.monotonic()
try:
    message = eval(sys.argv[2])
except SemblantError as error:
    message = str(error)
print(json.dumps([message, time.monotonic() - start]))
"""
INDEX_EXPRESSION = "lib.index().skipped[0].reason"


def write_oversized_header(path):
    data = write_solid_picture(path, "red").read_bytes()
    header = b"IHDR" + struct.pack(">II", 25_000, 20_001) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def write_oversized_file(path):
    with write_solid_picture(path, "red").open("r+b") as file:
        file.truncate(2_000_000_001)


CASES = {
    "pixels": (write_oversized_header, INDEX_EXPRESSION, "500 megapixels"),
    "bytes": (write_oversized_file, INDEX_EXPRESSION, "2 GB"),
    "pixels of an example": (
        write_oversized_header,
        "lib.search(like=sys.argv[3])",
        "500 megapixels",
    ),
    "bytes of an example": (write_oversized_file, "lib.describe(sys.argv[3])", "2 GB"),
    "long condition": (None, "lib.search(where='dog or ' * 10**6)", "10,000 characters"),
    "deep condition": (None, "lib.search(where='(' * 101 + 'dog' + ')' * 101)", "limit of 100"),
    "negated condition": (None, "lib.search(where='not ' * 2000 + 'dog')", "limit of 100"),
    "long text": (None, "lib.search('red ' * 10**6)", "10,000"),
    "long SPARQL": (None, "lib.sparql('#' * 10**7)", "1,000,000 characters"),
}


@pytest.mark.parametrize("case", CASES)
def test_input_over_a_limit_is_rejected(lib, photos, monkeypatch, record_property, case):
    write_file, expression, message = CASES[case]
    lib.index(photos)
    if write_file:
        write_file(photos / "huge.png")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread's buffer counts as data
    output = run_python_code(
        RESOURCE_LIMITED_SCRIPT,
        lib.path,
        expression,
        photos / "huge.png",
        cwd=Path(__file__).parent,
    )
    error_message, seconds = json.loads(output)
    record_property("seconds", seconds)
    assert message in error_message
