"""Define every exception that Semblant raises deliberately. Each message says what to do.

An error, a note or a log record never names a command-line flag. It names an option as a keyword
argument in backticks: `layout=`, `in_place=True`, `dates='dmy'` or `Library.check(repair=True)`.
`semblant.cli.option_names` renders these as --layout, --in-place, --dates dmy and
semblant check --repair. A command without options, such as `semblant index`, is named as it is.
"""

import os
import re
import shlex
import sys


class SemblantError(Exception):
    """The base of Semblant's errors."""


class InputError(SemblantError, ValueError):
    """An argument or a query cannot be used."""


class NotFoundError(InputError):
    """No picture, person, face, album or saved search has the requested id or name."""


class ConceptConflictError(InputError):
    """`teach(..., replace=False)` would discard examples or change the meaning of a word."""

    can_extend: bool = False  # `extend=True` would keep the examples


class PictureError(SemblantError):
    """A file cannot be read as a picture."""


class NotAPictureError(PictureError):
    """A file has another type, such as video or document."""


class ModelError(SemblantError):
    """A model cannot be fetched, built or loaded."""


class ClusterError(SemblantError):
    """A Ray cluster cannot be reached, or cannot do the work."""


class LibraryError(SemblantError):
    """A library cannot be opened, read or written."""


class NoLibraryError(LibraryError):
    """No library exists at the path, because nothing has been indexed into it."""


class LibraryBusyError(LibraryError):
    """Another process is writing to the library."""


def format_install_command(extra: str) -> str:
    """Return a shell command that installs the optional dependencies of `extra`.

    The command names the running interpreter and the requirements themselves, so it depends
    neither on `PATH` nor on the clone, wheel or URL that Semblant was installed from.
    """
    from importlib.metadata import requires
    from importlib.util import find_spec

    requirements = [
        requirement.partition(";")[0].strip()
        for requirement in requires("semblant") or ()
        if re.search(rf"""extra == ["']{extra}["']""", requirement)
    ]
    if find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:  # uv creates environments without pip
        installer = ["uv", "pip", "install", "--python", sys.executable]
    quote_argument = _quote_windows_argument if os.name == "nt" else shlex.quote
    return " ".join(map(quote_argument, installer + requirements))


def _quote_windows_argument(argument: str) -> str:
    """Return `argument`, in double quotes unless it has only word and path characters."""
    return argument if re.fullmatch(r"[\w.:\\-]+", argument) else f'"{argument}"'
