"""Indexing that is killed, or runs out of disk space. The long runs are in the slow suite."""

import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng
from PIL import Image
from support import open_fake_library, write_object_picture, write_scene_dataset

from semblant import NoLibraryError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="requires signals and resource limits")

# Frequent commits and a low vector index threshold let a kill occur in any indexing stage.
WRITER_SCRIPT = """
import resource, sys
import semblant.analysis.detection_pass, semblant.ingest.paper_pass, semblant.ingest.run
from semblant import LibraryError
from semblant.analysis import index_writer
from semblant.execution import threads
from support import open_fake_library

def override_constant(module, name, value):
    assert hasattr(module, name), f"{module.__name__} has no attribute {name}"
    setattr(module, name, value)

override_constant(threads, "_COMMIT_INTERVAL_SECONDS", 0.02)
override_constant(index_writer, "_MIN_INDEXED_PICTURES", 64)
override_constant(index_writer, "_MAX_UNINDEXED_PICTURES", 8)
if sys.argv[3:]:
    override_constant(threads, "_COMMIT_INTERVAL_SECONDS", 0)  # makes file growth deterministic
    sys.dont_write_bytecode = True  # the limit would truncate a .pyc file
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]), -1))
print("ready", flush=True)
try:
    open_fake_library(sys.argv[1]).index(sys.argv[2], method="ic-tree")
except LibraryError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def picture_directory(tmp_path_factory):
    directory = write_scene_dataset(tmp_path_factory.mktemp("photos"), 30)
    for n in range(10):
        exif = {0x9C9E: f"word{n}".encode("utf-16-le")}
        shutil.copy(
            write_object_picture(directory / f"{n}.png", ("person", 9 * n, 9), exif=exif),
            directory / "red",
        )
        image = Image.new("RGB", (64, 48), (n, 200, 200))
        (directory / f"shot{n}.jpg").write_bytes(
            encode_camera_jpeg(image.resize((40 + n, 30)), CAPTURE_TIME if n % 2 else None)
        )
        (directory / f"shot{n}.dng").write_bytes(encode_dng(image.resize((64 + 2 * n, 48))))
    return directory


@pytest.fixture(scope="module")
def uninterrupted_run(tmp_path_factory, picture_directory):
    """The search results and the duration in seconds of an uninterrupted run."""
    path = tmp_path_factory.mktemp("library")
    with start_writer(path, picture_directory):
        start = time.monotonic()
    seconds = time.monotonic() - start
    return collect_results(open_fake_library(path), picture_directory), seconds


def start_writer(*arguments):
    command = [sys.executable, "-c", WRITER_SCRIPT, *map(str, arguments)]
    writer = subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True)
    assert writer.stdout.readline() == "ready\n"
    return writer


def collect_results(lib, directory):
    queries = [{"text": colour} for colour in ("red", "lime", "blue")]
    queries += [{"where": condition} for condition in ("dog", "not car", "person = 1", "word3")]
    queries += [
        {"like": directory / "red/red0.png", "method": method} for method in ("default", "ic-tree")
    ]
    return [lib.search(**query, limit=None) for query in queries]


def get_committed_digests(lib):
    """Return (0, digest) for each picture, and (1, digest) for each with a detected dog or car."""
    with suppress(NoLibraryError):
        hit_lists = lib.search(sort="date", limit=None), lib.search(where="dog or car", limit=None)
        return {(n, hit.digest) for n, hits in enumerate(hit_lists) for hit in hits}
    return set()


def assert_library_intact(lib):
    with suppress(NoLibraryError):  # the writer stopped before creating the library
        assert lib.check().problems == ()


@pytest.mark.parametrize("kill_count", [6, pytest.param(200, marks=pytest.mark.slow)])
def test_killed_indexing_loses_no_committed_work(
    tmp_path, picture_directory, uninterrupted_run, kill_count
):
    expected, seconds = uninterrupted_run
    rng = random.Random(kill_count)
    lib = open_fake_library(tmp_path / "l")
    while kill_count or lib.path.exists():
        with start_writer(lib.path, picture_directory) as writer:
            with suppress(subprocess.TimeoutExpired):
                writer.wait(rng.uniform(0, seconds * 0.6) if kill_count else None)
            before = get_committed_digests(lib)
            writer.kill()
        assert_library_intact(lib)
        assert get_committed_digests(lib) >= before
        if writer.returncode == 0:
            assert collect_results(lib, picture_directory) == expected
            shutil.rmtree(lib.path)
        else:
            assert writer.returncode == -9
            kill_count -= 1


def test_indexing_recovers_from_a_file_size_limit(tmp_path, picture_directory, uninterrupted_run):
    lib = open_fake_library(tmp_path / "library")
    before = set()
    for size in (10_000, 400_000, 1_500_000):
        with start_writer(lib.path, picture_directory, size) as writer:
            assert "free space" in writer.stdout.read()
        assert_library_intact(lib)
        after = get_committed_digests(lib)
        assert before <= after
        before = after
    assert before
    with start_writer(lib.path, picture_directory):
        pass
    assert collect_results(lib, picture_directory) == uninterrupted_run[0]


@pytest.mark.slow
def test_indexing_recovers_from_a_full_disk(tmp_path, picture_directory, uninterrupted_run):
    def run_mount(*options):
        return subprocess.call(["mount", *options, tmp_path], stderr=subprocess.DEVNULL)

    if run_mount("-t", "tmpfs", "-o", "size=40k", "tmpfs"):
        pytest.skip("requires the privilege to mount")
    lib = open_fake_library(tmp_path / "library")
    before = set()
    error_count = 0
    try:
        for kilobytes in range(100, 20_000, 150):
            with start_writer(lib.path, picture_directory) as writer:
                output = writer.stdout.read()
                if not output:
                    break
            error_count += "free space" in output
            with suppress(OSError), (tmp_path / "filler").open("wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(4096))
            assert_library_intact(lib)
            after = get_committed_digests(lib)
            assert before <= after
            before = after
            (tmp_path / "filler").unlink()
            run_mount("-o", f"remount,size={kilobytes}k")
        assert error_count > 3
        assert collect_results(lib, picture_directory) == uninterrupted_run[0]
    finally:
        subprocess.check_call(["umount", "--lazy", tmp_path])
