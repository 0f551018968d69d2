"""Indexing on a real Ray cluster of a head and a worker, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest
from support import (
    get_report_counts,
    open_fake_library,
    run_python_code,
    wait_until,
    write_scene_dataset,
)

from semblant import ClusterError, InputError, Library, NoLibraryError
from semblant.common.paths import get_cache_directory

TESTS_DIRECTORY = Path(__file__).parent
CLUSTER_SCRIPT = """
import sys
from semblant.execution.ray_connection import isolate_local_ray
with isolate_local_ray():
    from ray.cluster_utils import Cluster
    cluster = Cluster()
    sizes = {"num_cpus": 1, "object_store_memory": 200 << 20}
    cluster.add_node(**sizes)
    worker = cluster.add_node(**sizes, num_gpus=1)
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(worker, allow_graceful=False)
        worker = cluster.add_node(**sizes, num_gpus=1)
        print("replaced", flush=True)
    cluster.shutdown()
"""
DRIVER_SCRIPT = """
import sys
import semblant.execution.threads
from support import get_report_counts, open_fake_library
from ray_encoders import LoggingEncoder

semblant.execution.threads._COMMIT_INTERVAL_SECONDS = 0
library_path, directory, address, log, batch_size = sys.argv[1:]
library = open_fake_library(library_path, encoder=LoggingEncoder(log, int(batch_size)))
print(get_report_counts(library.index(directory, ray=address)))
"""
SHARDED_DRIVER_SCRIPT = """
import os, sys
from pathlib import Path
from support import get_hit_names, open_fake_library, wait_until, write_solid_picture
from ray_encoders import LoggingEncoder

directory, address = Path(sys.argv[1]), sys.argv[2]
for name in ("red", "maroon", "lime", "green", "blue", "navy"):
    write_solid_picture(directory / f"photos/{name}.png")
with open_fake_library(directory / "library", encoder=LoggingEncoder(directory / "log")) as library:
    library.index(directory / "photos", shards=2, ray=address, text=False)
    expected = library.search("red")
    print(*get_hit_names(expected[:2]))
    actor_pids = {int(line.split()[0]) for line in (directory / "log").open()}
    assert len(actor_pids - {os.getpid()}) == 2
    os.kill(actor_pids.pop(), 9)
    hits = library.search("red")
    assert hits == expected or (hits.missing_shards and hits.total < expected.total)
    wait_until(lambda: library.search("red") == expected, 120)
"""
FAILING_DRIVER_SCRIPT = """
import sys
from pathlib import Path
from support import write_solid_picture, open_fake_library
from ray_encoders import FailingEncoder
from semblant import ClusterError

directory, address, batch_size, failure = Path(sys.argv[1]), *sys.argv[2:]
encoder = FailingEncoder(directory / "log", int(batch_size), failure)
try:
    open_fake_library(directory / "library", encoder=encoder).index(
        write_solid_picture(directory / "photos/red.png").parent, ray=address
    )
except ClusterError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def ray_environment(tmp_path_factory):
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(16).hex()}
    isolation = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "PYTHONPATH": os.pathsep.join([str(TESTS_DIRECTORY), *sys.path]),
    }
    return os.environ | token | isolation


@pytest.fixture(scope="module")
def cluster_process(ray_environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER_SCRIPT], env=ray_environment, **pipes
    ) as process:
        process.address = process.stdout.readline().strip()
        yield process


@pytest.fixture(scope="module")
def scene_directory(tmp_path_factory):
    scene_directory = write_scene_dataset(tmp_path_factory.mktemp("photos"), 32)
    shutil.copy(scene_directory / "red/red0.png", scene_directory / "copy.png")
    for name in ("cut.png", "cut too.png"):
        (scene_directory / name).write_bytes((scene_directory / "copy.png").read_bytes()[:200])
    (scene_directory / "notes.txt").write_text("no picture")
    return scene_directory


@pytest.fixture(scope="module")
def local_result(tmp_path_factory, scene_directory):
    lib = open_fake_library(tmp_path_factory.mktemp("local"))
    return str(get_report_counts(lib.index(scene_directory))), collect_answers(lib)


@pytest.fixture
def start_driver(tmp_path, scene_directory, ray_environment):
    @contextmanager
    def start_process(address, batch_size=0):
        arguments = tmp_path / "library", scene_directory, address, tmp_path / "log", batch_size
        command = [sys.executable, "-c", DRIVER_SCRIPT, *map(str, arguments)]
        with subprocess.Popen(
            command, env=ray_environment, stdout=subprocess.PIPE, text=True
        ) as driver:
            try:
                yield driver
                driver.wait(120)
            finally:
                driver.kill()

    return start_process


def collect_answers(lib):
    queries = {"text": "red"}, {"where": "dog or cat"}, {"like": 1}
    return [lib.search(**query, limit=None) for query in queries], lib.status().skipped


def read_log(tmp_path):
    log = tmp_path / "log"
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def count_pictures(lib):
    try:
        return lib.status().pictures
    except NoLibraryError:
        return 0


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_workers_block(tmp_path, lib):
    """Returns once some pictures are committed, and both workers block on `log.gate`."""
    wait_until(
        lambda: sorted(Counter(pid for pid, *_ in read_log(tmp_path)).values()) == [25, 25], 120
    )
    wait_until(lambda: count_pictures(lib))


@pytest.mark.parametrize("kill_target", ["process", pytest.param("node", marks=pytest.mark.slow)])
def test_killing_a_worker_changes_no_answer(
    tmp_path, lib, cluster_process, start_driver, local_result, kill_target
):
    (tmp_path / "log.gate").touch()
    with start_driver(cluster_process.address) as driver:
        wait_until_workers_block(tmp_path, lib)
        if kill_target == "node":
            print(file=cluster_process.stdin, flush=True)
            cluster_process.stdout.readline()
        else:
            os.kill(int(read_log(tmp_path)[0][0]), signal.SIGKILL)
        (tmp_path / "log.gate").unlink()
        assert driver.stdout.read().strip() == local_result[0]
    assert collect_answers(lib) == local_result[1]
    assert 96 < len(read_log(tmp_path)) <= 96 + 2 * 25  # only in-flight work is repeated
    assert driver.pid not in {int(pid) for pid, *_ in read_log(tmp_path)}


@pytest.mark.slow
def test_killed_driver_resumes_with_the_uncommitted_pictures(
    tmp_path, lib, cluster_process, start_driver, local_result
):
    (tmp_path / "log.gate").touch()
    with start_driver(cluster_process.address) as driver:
        wait_until_workers_block(tmp_path, lib)
        driver.kill()
    workers = {int(pid) for pid, *_ in read_log(tmp_path)}
    wait_until(lambda: not any(map(psutil.pid_exists, workers)))
    (tmp_path / "log.gate").unlink()
    (tmp_path / "log").unlink()
    committed_count = count_pictures(lib)
    assert lib.check().ok
    with start_driver(cluster_process.address, batch_size=4) as driver:
        assert "added" in driver.stdout.read()
    assert len(read_log(tmp_path)) == 96 - committed_count
    assert {gpus for *_, gpus in read_log(tmp_path)} == {"0"}  # a batching model gets a GPU
    assert collect_answers(lib) == local_result[1]


def test_local_ray_with_real_models_uses_only_loopback(tmp_path, real, samples, monkeypatch):
    monkeypatch.setenv("SEMBLANT_CACHE", str(get_cache_directory()))
    monkeypatch.setenv("HOME", str(tmp_path))  # A first run: Ray finds no token file there.
    command = [sys.executable, "-m", "semblant", "index", samples, "--ray", "local"]
    ip_addresses = set()
    command_lines = {}
    with psutil.Popen([*command, "--library", tmp_path / "l"], stderr=subprocess.PIPE) as driver:
        while driver.poll() is None:
            time.sleep(0.3)
            try:
                for process in [driver, *driver.children(recursive=True)]:
                    command_lines[process] = " ".join(process.cmdline())
                    ip_addresses |= {
                        endpoint.ip
                        for connection in process.net_connections()
                        for endpoint in connection[3:5]
                        if endpoint
                    }
            except psutil.Error:
                continue
        stderr = driver.stderr.read().decode()
    assert driver.returncode == 0, stderr
    assert "ray" not in stderr.lower()
    assert (tmp_path / ".ray/auth_token").stat().st_mode & 0o777 == 0o600
    assert ip_addresses
    assert all(ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in ip_addresses), (
        ip_addresses
    )
    assert not [line for line in command_lines.values() if "dashboard.py" in line.split(" --")[0]]
    wait_until(lambda: not any(map(is_alive, command_lines)))
    for query in ({"text": "a cat", "cutoff": False}, {"where": "person"}):
        assert Library(tmp_path / "l").search(**query) == real.search(**query)


@pytest.mark.parametrize("batch_size", [0, 4], ids=["task", "gpu-actor"])
def test_a_crashing_task_is_retried_three_times(
    tmp_path, cluster_process, ray_environment, batch_size
):
    arguments = tmp_path, cluster_process.address, batch_size, "crash"
    message = run_python_code(FAILING_DRIVER_SCRIPT, *arguments, env=ray_environment, timeout=300)
    assert message.startswith("A Ray task failed")
    assert "died unexpectedly" in message
    assert "Worker exit detail" in message
    assert len(read_log(tmp_path)) == 4


def test_an_exception_in_a_task_is_reported_without_retries(
    tmp_path, cluster_process, ray_environment
):
    message = run_python_code(
        FAILING_DRIVER_SCRIPT, tmp_path, cluster_process.address, 0, "raise", env=ray_environment
    )
    assert f"on {socket.gethostname()}: ZeroDivisionError: test failure" in message
    assert "in encode_picture" in message
    assert len(read_log(tmp_path)) == 1


def test_shards_run_in_actors_that_are_restarted(tmp_path, cluster_process, ray_environment):
    output = run_python_code(
        SHARDED_DRIVER_SCRIPT, tmp_path, cluster_process.address, env=ray_environment
    )
    assert output == "red.png maroon.png\n"


def test_local_workers_have_the_drivers_priority_and_exit_on_sigterm(tmp_path, start_driver):
    (tmp_path / "log.gate").touch()
    with start_driver("local") as driver:
        wait_until(lambda: read_log(tmp_path), 120)
        worker = psutil.Process(int(read_log(tmp_path)[0][0]))
        assert worker.nice() == psutil.Process(driver.pid).nice()
        descendants = psutil.Process(driver.pid).children(recursive=True)
        driver.terminate()
    assert driver.returncode == -signal.SIGTERM
    wait_until(lambda: not any(map(is_alive, descendants)), 20)  # Orphaned agents would last 60 s.


def test_invalid_or_unreachable_address_is_reported(lib, photos):
    with pytest.raises(InputError, match="HOST:PORT"):
        lib.index(photos, ray="ray://head")
    code = """
import sys
from support import open_fake_library
from semblant import ClusterError
try:
    open_fake_library(sys.argv[1]).index(sys.argv[2], ray=sys.argv[3])
except ClusterError as error:
    print(error)"""
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening_socket.getsockname()[1]}"
        assert f"Cannot reach Ray at {address}" in run_python_code(
            code, lib.path, photos, address, cwd=TESTS_DIRECTORY
        )


def test_missing_ray_package_gives_the_install_command(lib, photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ClusterError, match=r"-m pip install .ray\[data\]"):
        lib.index(photos, ray="local")
    assert not lib.path.exists()
