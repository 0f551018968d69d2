"""Call a function in a forked child process, which does not share the parent's GIL."""

import logging
import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, Generic, TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")

_logger = logging.getLogger(__name__)


class ForkedFunction(Generic[Argument, Result]):
    """A proxy that calls `function` in a child process, which exits when its parent does.

    The child starts with `function(first_argument)`, to fill that function's caches. The process
    must have only one thread when this object is created. Arguments and results are pickled.
    """

    def __init__(self, function: Callable[[Argument], Result], first_argument: Argument) -> None:
        request_reader, self._request_writer = _open_pipe()
        self._response_reader, response_writer = _open_pipe()
        self._lock = threading.Lock()
        if os.fork() == 0:
            try:
                self._request_writer.close()
                self._response_reader.close()
                _detach_output_streams()
                function(first_argument)
                while True:
                    pickle.dump(function(pickle.load(request_reader)), response_writer)
            finally:
                os._exit(0)  # after any exception, such as the EOFError of the parent's exit
        request_reader.close()
        response_writer.close()
        self._function = function

    def __call__(self, argument: Argument) -> Result:
        """Return the child's result.

        If the child has raised an exception or was killed, call the function in this process, so
        that any exception reaches the caller.
        """
        with self._lock, suppress(OSError, EOFError, pickle.UnpicklingError):
            pickle.dump(argument, self._request_writer)
            result: Result = pickle.load(self._response_reader)
            return result
        return self._function(argument)


def _open_pipe() -> tuple[BinaryIO, BinaryIO]:
    """Return the reading end and the writing end of a new pipe."""
    read_descriptor, write_descriptor = os.pipe()
    return open(read_descriptor, "rb"), open(write_descriptor, "wb", buffering=0)


def _detach_output_streams() -> None:
    """Redirect stdout and, unless it has log records to carry, stderr to the null device.

    A program that reads the parent's output would otherwise wait for the child to exit too.
    """
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null_descriptor, 1)
    if not _logger.isEnabledFor(logging.INFO):
        os.dup2(null_descriptor, 2)
