"""Run child interpreters that exchange pickled messages with their parent over pipes."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, NoReturn

TIMEOUT_EXIT_STATUS = 1  # of a child that `set_watchdog` ended; `faulthandler` fixes the value
EXCEPTION_EXIT_STATUS = 70  # of a child that raised; EX_SOFTWARE of sysexits.h

_PIPE_BYTES = 1 << 20


class ChildProcess:
    """Runs `module`, which calls `serve_parent`.

    The child exits when its input closes, so it cannot outlive a parent that is killed.
    """

    def __init__(self, module: str) -> None:
        single_threaded = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | single_threaded | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # the parent handles Ctrl-C
        )
        if sys.platform == "linux":
            import fcntl

            for pipe in filter(None, (self.process.stdin, self.process.stdout)):
                with suppress(OSError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def send_request(self, message: object) -> Any:
        """Send `message` and return the response, or None if the child has exited."""
        assert self.process.stdin
        with suppress(OSError):
            pickle.dump(message, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
        return self.receive_message()

    def receive_message(self) -> Any:
        """Block until the child's next message and return it, or None if the child has exited."""
        assert self.process.stdout
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self.process.stdout)
        return None

    def wait_for_exit(self) -> int:
        """Close the pipes, and return the exit status."""
        with suppress(OSError):
            self.process.__exit__(None, None, None)
        return self.process.wait()

    def kill_and_wait(self) -> None:
        """Kill the child, close its pipes and wait for its exit."""
        self.process.kill()
        self.wait_for_exit()


def serve_parent(serve: Callable[[BinaryIO, BinaryIO], None]) -> NoReturn:
    """In the child, call `serve(requests, responses)` on the parent's pipes, then exit.

    The status is 0 if it returns or a pipe closes, and `EXCEPTION_EXIT_STATUS` for any other
    exception. SIGINT is ignored, and stdout is redirected to stderr.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash leaves no core file
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # some native libraries print to stdout
    try:
        serve(sys.stdin.buffer, responses)
    except (EOFError, BrokenPipeError):
        pass
    except BaseException:  # the interpreter would exit with TIMEOUT_EXIT_STATUS
        os._exit(EXCEPTION_EXIT_STATUS)
    os._exit(0)


def send_to_parent(responses: BinaryIO, message: object) -> None:
    """In the child, cancel the watchdog, then pickle `message` to `responses` and flush it.

    The write may block while the parent is suspended, which must not count as a timeout.
    """
    faulthandler.cancel_dump_traceback_later()
    pickle.dump(message, responses, pickle.HIGHEST_PROTOCOL)
    responses.flush()


def set_watchdog(timeout_seconds: float) -> None:
    """In the child, exit after `timeout_seconds`, even if native code holds the GIL.

    The status is `TIMEOUT_EXIT_STATUS`. `send_to_parent` cancels the timer.
    """
    faulthandler.dump_traceback_later(timeout_seconds, exit=True)
