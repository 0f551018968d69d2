"""Connects to a Ray cluster, or starts and stops a local one.

This module replaces private attributes of Ray, so pyproject.toml limits Ray to the tested version.
"""

import logging
import os
import secrets
import signal
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from semblant.errors import ClusterError, format_install_command

MAX_TASK_RETRIES = 3
CONNECT_TIMEOUT_SECONDS = 5

_DRIVER_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_task_oom_retries": str(MAX_TASK_RETRIES),  # Counted separately, and unlimited by default.
}
_LOCAL_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds to loopback on every operating system.
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",  # At the default, 15, a worker gets 3% of a contended core.
}


def require_ray_extra() -> None:
    """Raise ClusterError unless Ray is installed."""
    if not find_spec("ray"):
        raise ClusterError(f"`ray=` needs the ray extra: {format_install_command('ray')}")


def is_ray_connected() -> bool:
    """Return whether this process has a connection to Ray, without importing it."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def connect_to_ray(address: str, error_messages: deque[str]) -> Iterator[None]:
    """Connect to `address`, or start Ray if it is "local". An existing connection is reused.

    Ray's reports of lost workers are appended to `error_messages` instead of being printed. Only a
    connection that this context opened is closed on exit. Raises ClusterError if Ray is
    unreachable.
    """
    if is_ray_connected():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(_override_environment(_DRIVER_ENVIRONMENT))
        if address == "local":
            stack.enter_context(isolate_local_ray())
        import ray

        def record_error(report: dict[str, Any], **_: object) -> None:
            error_messages.extend(report["lines"])

        stack.enter_context(
            _override_attribute(ray._private.worker, "print_to_stdstream", record_error)
        )
        stack.enter_context(_shut_down_on_exit(ray.shutdown))
        _initialize_ray(address)
        yield


@contextmanager
def isolate_local_ray() -> Iterator[None]:
    """Make a Ray started in this context bind to loopback, require a token and contact no host."""
    _create_token_file()
    with _override_environment(_DRIVER_ENVIRONMENT | _LOCAL_ENVIRONMENT):
        import ray._private.node

        # The API server queries cloud metadata addresses even with usage statistics disabled.
        with (
            _override_attribute(ray._private.node.Node, "start_api_server", _do_nothing),
            _override_attribute(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield


def _create_token_file() -> None:
    """Write a random token to ~/.ray/auth_token, unless it exists or the environment has one.

    Ray would create it, but logs that to stderr.
    """
    if os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return
    path = Path.home() / ".ray" / "auth_token"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with suppress(FileExistsError), open(path, "x", opener=partial(os.open, mode=0o600)) as file:
        file.write(secrets.token_hex(32))


def _do_nothing(*_: object, **__: object) -> None:
    pass


def _initialize_ray(address: str) -> None:
    """Call `ray.init`, then restore the exception hook and SIGTERM handler that it replaces.

    Raises ClusterError if `address` is unreachable or Ray fails to start.
    """
    import ray

    exception_hook = sys.excepthook
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    try:
        if address not in ("local", "auto"):  # Ray would retry for minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT_SECONDS).close()
        ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
    except Exception as error:  # Ray's exceptions have no narrower common base.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ClusterError(f"Cannot reach Ray at {address}: {cause}.") from error
    finally:
        sys.excepthook = exception_hook
        _set_sigterm_handler(sigterm_handler)


@contextmanager
def _shut_down_on_exit(shutdown: Callable[[], None]) -> Iterator[None]:
    """Call `shutdown` on exit. Then, or on SIGTERM, kill the local node's remaining processes.

    When a raylet is killed, its agents spend a minute trying to report that to the dead head.
    """
    existing_children = set(psutil.Process().children())

    def find_node_processes() -> list[psutil.Process]:
        processes = []
        for child in set(psutil.Process().children()) - existing_children:
            with suppress(psutil.Error):
                if child.name().startswith("raylet"):
                    processes += [child, *child.children(recursive=True)]
        return processes

    def handle_sigterm(*_: object) -> None:
        _kill_processes(find_node_processes())
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    previous_handler = signal.getsignal(signal.SIGTERM)
    if previous_handler == signal.SIG_DFL:
        _set_sigterm_handler(handle_sigterm)
    try:
        yield
    finally:
        processes = find_node_processes()
        try:
            shutdown()
        finally:
            _kill_processes(processes)
            _set_sigterm_handler(previous_handler)


def _kill_processes(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _set_sigterm_handler(handler: Any) -> None:
    """Install `handler` for SIGTERM, unless this is not the main thread or it is None.

    `signal.getsignal` returns None for a handler that Python did not install.
    """
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


@contextmanager
def _override_attribute(owner: object, name: str, value: object) -> Iterator[None]:
    """Set the attribute `name` of `owner` to `value`, and restore the original on exit.

    Raises AttributeError if `name` is missing, so that Ray never starts without an override.
    """
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def _override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables` in `os.environ`, and restore their previous state on exit."""
    originals = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(originals)
