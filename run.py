#!/usr/bin/env python3
"""Run Semblant from a clone, setting up .venv first if necessary.

python3 run.py demo            or any other command of `semblant`
python3 run.py test [ARGS]     the tests; ARGS go to pytest
"""

import hashlib
import os
import platform
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def parse_version(text):
    """Return (major, minor) of a version such as "13.6.1"."""
    major, minor, *_ = *text.split("."), "0"
    return int(major), int(minor)


def find_unmet_requirement():
    """Return why the dependencies have no wheels for this Python and system, or None."""
    python_version = sys.version_info[:2]
    machine = platform.machine()
    is_intel_mac = sys.platform == "darwin" and machine == "x86_64"
    max_python_version = (3, 13) if is_intel_mac else (3, 14)
    if sys.maxsize < 2**32 or machine.lower() not in ("x86_64", "amd64", "arm64", "aarch64"):
        return "ONNX Runtime requires a 64-bit Python on an x86-64 or ARM64 processor."
    if sys.platform == "darwin":
        macos_version = platform.mac_ver()[0]
        # A Python built with an old SDK reports 10.16 for every macOS from 11 on.
        if macos_version != "10.16" and parse_version(macos_version) < (14, 0):
            return f"FAISS requires macOS 14 or later; this is macOS {macos_version}."
    if sys.platform == "linux":
        libc_name, libc_version = platform.libc_ver()
        if libc_name != "glibc" or parse_version(libc_version) < (2, 28):
            return "PyAV requires glibc 2.28 or later, and ONNX Runtime has no wheel for musl."
    # `machine` is ARM64 also for an emulated x86-64 Python, which does have wheels.
    if sysconfig.get_platform() == "win-arm64":
        return (
            "rocksdict and pyclipper have no wheels for an ARM64 Python on Windows. "
            "Run this script with an x86-64 Python, which Windows 11 emulates."
        )
    if python_version > max_python_version:
        max_version = "{}.{}".format(*max_python_version)
        return (
            "ONNX Runtime has no wheel for Python {}.{} on this system. ".format(*python_version)
            + f"Run this script with Python 3.11 to {max_version}: python{max_version} run.py"
        )
    return None


def install_project(extra):
    """Install the project and the optional `extra` into .venv, or exit with the cause.

    The installation is repeated only if pyproject.toml or the path of the clone has changed.
    """
    pyproject_content = (ROOT / "pyproject.toml").read_bytes()
    fingerprint = hashlib.sha256(pyproject_content + os.fsencode(ROOT)).hexdigest()
    marker_path = VENV / f"installed-{extra or 'base'}"
    if PYTHON.exists() and marker_path.exists() and marker_path.read_text() == fingerprint:
        return
    unmet_requirement = find_unmet_requirement()
    if unmet_requirement:
        sys.exit(f"Cannot install Semblant: {unmet_requirement}")
    print(f"Setting up {VENV}; this takes a minute, once.", file=sys.stderr)
    if subprocess.call([sys.executable, "-m", "venv", VENV], stdout=sys.stderr):
        sys.exit("Cannot create a virtual environment. On Debian or Ubuntu, install python3-venv.")
    requirement = f".[{extra}]" if extra else "."
    pip_command = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", requirement]
    if subprocess.call(pip_command, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; fix the error that pip printed and run this again.")
    # pip compiles no editable package, and Python may be set not to (PYTHONDONTWRITEBYTECODE).
    subprocess.call([PYTHON, "-m", "compileall", "-q", ROOT / "src"], stdout=sys.stderr)
    marker_path.write_text(fingerprint)


def main(arguments):
    """Run pytest if the first of `arguments` is "test", and otherwise `semblant`. Never return."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Semblant needs Python 3.11 or later.")
    if arguments[:1] == ["test"]:
        install_project("dev")
        os.chdir(ROOT)
        command = [PYTHON, "-m", "pytest", *arguments[1:]]
    else:
        install_project(None)
        command = [PYTHON, "-P", "-m", "semblant", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # the child process handles Ctrl-C
    sys.exit(subprocess.call(command))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to resume.", file=sys.stderr)
        sys.exit(130)
