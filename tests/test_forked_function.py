"""The child process in which the command line encodes the text of a search."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the child is forked only on Linux")

# Forking is safe only in a process with one thread, which pytest's is not.
SCRIPT_HEADER = """
import os, signal
from semblant.common.forked_function import ForkedFunction
divide = ForkedFunction(lambda divisor: (12 // divisor, os.getpid()), 1)
child_id = divide(1)[1]
"""


def run_script(body):
    command = [sys.executable, "-c", SCRIPT_HEADER + body]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_calls_run_in_one_child_process():
    process = run_script("print(divide(4) == (3, child_id), child_id != os.getpid())")

    assert process.stdout == "True True\n"


def test_exception_reaches_the_caller():
    process = run_script("divide(0)")

    assert process.stderr.count("ZeroDivisionError") == 1


def test_killed_child_is_replaced_by_the_parent():
    process = run_script("os.kill(child_id, signal.SIGKILL); print(divide(4) == (3, os.getpid()))")

    assert process.stdout == "True\n"


def test_child_exits_when_the_proxy_is_closed():
    process = run_script("del divide; print(os.waitpid(child_id, 0)[1])")

    assert process.stdout == "0\n"


@pytest.mark.parametrize("text", ["a cat", "a cat without a dog"])
def test_command_line_scores_equal_those_of_python(real, text):
    command = [sys.executable, "-m", "semblant", "search", text, "--json", "--library", real.path]

    lines = subprocess.check_output(command, text=True).splitlines()

    scores = [json.loads(line)["score"] for line in lines]
    assert scores
    assert scores == pytest.approx([hit.score for hit in real.search(text)], abs=1e-4)
