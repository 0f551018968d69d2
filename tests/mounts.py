"""Real file systems for tests, which are skipped without the privilege to mount."""

import subprocess
import sys
from contextlib import contextmanager

import pytest


@contextmanager
def mount_tmpfs(mount_point):
    """Mount an empty file system of 4 MB."""
    yield from _mount(["-t", "tmpfs", "-o", "size=4m", "tmpfs"], mount_point)


@contextmanager
def bind_mount(source, mount_point):
    yield from _mount(["--bind", source], mount_point)


def _mount(arguments, mount_point):
    mount_point.mkdir(exist_ok=True)
    command = ["mount", *arguments, mount_point]
    if sys.platform != "linux" or subprocess.call(command, stderr=subprocess.DEVNULL):
        pytest.skip("requires the privilege to mount")
    try:
        yield mount_point
    finally:
        subprocess.check_call(["umount", "--lazy", mount_point])
