"""The command line: parse the arguments, call `Library`, and print the result."""

import gc
import os
import sys
from contextlib import suppress

from semblant.cli import commands
from semblant.cli.program import STANDALONE_PROCESS, main
from semblant.common.cores import BLAS_SPIN_TIMEOUT_VARIABLE

__all__ = ["commands", "main", "run"]


def run() -> None:
    """Run `semblant`, then exit without interpreter teardown, which is much of a search's time."""
    gc.set_threshold(50_000)  # imports make many objects, and little garbage
    if sys.argv[1:2] == ["search"]:
        gc.disable()
    sys.setswitchinterval(0.001)  # a thread that loads a model needs the GIL often and briefly
    os.environ.setdefault(BLAS_SPIN_TIMEOUT_VARIABLE, "16")  # or idle threads spin for 0.1 s
    try:
        # On Windows, Click would expand wildcards in every argument, even in quoted patterns.
        main(prog_name="semblant", windows_expand_args=False, obj=STANDALONE_PROCESS)
    except SystemExit as exit_request:
        with suppress(BrokenPipeError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(int(exit_request.code or 0))
