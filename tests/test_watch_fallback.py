"""`watch` polls when inotify cannot cover every directory.

Each scenario runs in a new user namespace, which has an inotify limit of its own.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import open_fake_library, wait_until, write_solid_picture
from test_watching import list_indexed_stems, watch_in_thread

import semblant.ingest.watch

MAX_WATCHES = 3
DIRECTORY_COUNT = 8
LIMIT_WATCHES = [
    *("unshare", "--user", "--map-root-user", "sh", "-c"),
    f'echo {MAX_WATCHES} > /proc/sys/user/max_inotify_watches && exec "$@"',
    "sh",
]
DROP_CAPABILITIES = ["unshare", "--user"]  # File permissions then apply to root too.


def run_scenario(wrapper, scenario, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("user namespaces are unavailable")
    command = [*wrapper, sys.executable, __file__, scenario.__name__, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def create_directories(root):
    directories = [root / str(index) for index in range(DIRECTORY_COUNT)]
    for directory in directories:
        directory.mkdir(parents=True)
    return directories


def assert_changes_are_indexed(library, directories):
    """Change one directory at a time, because an event in any of them rescans them all."""
    for index, directory in enumerate(directories):
        name = f"picture{index}"
        write_solid_picture(directory / f"{name}.png", (index, 0, 0))
        wait_until(lambda name=name: name in list_indexed_stems(library), 30)


def exceed_limit_at_start(library, root):
    directories = create_directories(root)
    with watch_in_thread(library, root):
        assert_changes_are_indexed(library, directories)


def exceed_limit_while_watching(library, root):
    root.mkdir()
    with watch_in_thread(library, root):
        assert_changes_are_indexed(library, create_directories(root))


def include_unreadable_directories(library, root):
    directories = create_directories(root)
    for directory in directories[::2]:
        directory.chmod(0)
    try:
        with watch_in_thread(library, root):
            assert_changes_are_indexed(library, directories[1::2])
    finally:
        for directory in directories:
            directory.chmod(0o700)


@pytest.mark.parametrize("scenario", [exceed_limit_at_start, exceed_limit_while_watching])
def test_changes_are_indexed_past_the_inotify_limit(tmp_path, scenario):
    run_scenario(LIMIT_WATCHES, scenario, tmp_path)


def test_changes_are_indexed_beside_unreadable_directories(tmp_path):
    run_scenario(DROP_CAPABILITIES, include_unreadable_directories, tmp_path)


if __name__ == "__main__":
    semblant.ingest.watch._POLL_INTERVAL_SECONDS = 0.1
    semblant.ingest.watch._MIN_POLL_TO_SCAN_TIME_RATIO = 0
    scenario_name, base_directory = sys.argv[1], Path(sys.argv[2])
    globals()[scenario_name](
        open_fake_library(base_directory / "library"), base_directory / "photos"
    )
