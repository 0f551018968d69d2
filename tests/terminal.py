"""Run the command line, in this process or in a pseudo-terminal."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

from click.testing import CliRunner

from semblant.cli import main


def run_command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def run_in_terminal(*arguments, interrupt_at=None, **variables):
    """Return the terminal's output and the exit status. Send SIGINT once `interrupt_at` appears."""
    controller_fd, terminal_fd = pty.openpty()
    inherited = ("TMUX", "TERM_PROGRAM", "LC_TERMINAL", "KONSOLE_VERSION")
    env = {name: value for name, value in os.environ.items() if name not in inherited}
    env |= {"TERM": "xterm", "COLUMNS": "200"} | variables
    command = [sys.executable, "-m", "semblant", *map(str, arguments)]
    with subprocess.Popen(
        command,
        stdout=terminal_fd,
        stderr=terminal_fd,
        env=env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal_fd)
        output = b""
        with suppress(OSError):
            while chunk := os.read(controller_fd, 65536):
                output += chunk
                if interrupt_at and interrupt_at in output:
                    process.send_signal(signal.SIGINT)
                    interrupt_at = None
    os.close(controller_fd)
    return output.decode(), process.returncode
