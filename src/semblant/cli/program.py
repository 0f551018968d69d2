"""Define the root command, its error handling, and the options that commands share."""

import glob
import importlib
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

import click

from semblant.cli.option_names import render_flags
from semblant.cli.progress_bars import ProgressBars
from semblant.common.cores import count_usable_cores
from semblant.common.text import escape_control_characters, serialize_json
from semblant.errors import InputError, SemblantError
from semblant.library import METHOD_NAMES, Library

REPEAT_COMMAND_ADVICE = "run the command again for another."
STANDALONE_PROCESS = "standalone"  # Click's context object, if the process runs only one command

_INTERRUPTED_EXIT_STATUS = 130
# Importing one of these registers its commands. `search` and `index` need none of them.
_LAZY_COMMAND_MODULES = (
    "albums",
    "concepts",
    "curation",
    "embed",
    "evaluation",
    "export",
    "mcp",
    "people",
    "saved_searches",
    "serve",
    "tags",
)
_MODEL_OPTIONS_KEY = "semblant.models"
_JSON_ERRORS_KEY = "semblant.json_errors"
_PATH_LIST_ARGUMENTS = ("directories", "examples", "files")

CommandFunction = TypeVar("CommandFunction", bound=Callable[..., Any])


class _StderrHandler(logging.Handler):
    """Prints each record as one escaped line. Below WARNING, it adds the time and the module."""

    def emit(self, record: logging.LogRecord) -> None:
        line = render_flags(self.format(record))
        if record.levelno < logging.WARNING:
            line = f"[{record.relativeCreated / 1000:7.2f} s] {record.name}: {line}"
        with suppress(OSError):  # a closed stderr must not stop the work
            # A progress bar replaces `sys.stderr` while it is shown, so look it up each time.
            sys.stderr.write(f"{escape_control_characters(line)}\n")


@contextmanager
def _log_to_stderr(is_verbose: bool) -> Iterator[None]:
    """Print Semblant's warnings on stderr and, if `is_verbose`, its INFO records too."""
    logger = logging.getLogger("semblant")
    handler = _StderrHandler()
    previous_level = logger.level
    logger.setLevel(logging.INFO if is_verbose else logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


class _Command(click.Command):
    """Adds --verbose and --json, and expands wildcards where the shell does not."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(
            click.Option(["--verbose"], is_flag=True, help="Log each step on stderr.")
        )
        if not any("--json" in parameter.opts for parameter in self.params):
            help_text = "Print an error as JSON."
            self.params.append(
                click.Option(["--json"], is_flag=True, expose_value=False, help=help_text)
            )

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command with logging on stderr, after expanding wildcards on Windows."""
        if sys.platform == "win32":
            for name in ctx.params.keys() & _PATH_LIST_ARGUMENTS:
                ctx.params[name] = tuple(
                    path for pattern in ctx.params[name] for path in _expand_wildcards(pattern)
                )
        with _log_to_stderr(ctx.params.pop("verbose")):
            return super().invoke(ctx)


def _expand_wildcards(pattern: str) -> list[str]:
    """Return the sorted paths that match `pattern`, after expanding ~.

    An existing path, such as "[2019] Trip", or a pattern without a match, is itself the only
    result.
    """
    pattern = os.path.expanduser(pattern)
    if os.path.lexists(pattern):
        return [pattern]
    return sorted(glob.glob(pattern, recursive=True)) or [pattern]


def _import_lazy_commands() -> None:
    for name in _LAZY_COMMAND_MODULES:
        importlib.import_module(f"semblant.cli.{name}")


def _print_error(ctx: click.Context, type_name: str, message: str, prefix: str = "Error: ") -> None:
    """Print an error on stderr: with --json as one line of JSON, and otherwise after `prefix`."""
    if ctx.meta[_JSON_ERRORS_KEY]:
        click.echo(serialize_json({"error": message, "type": type_name}), err=True)
    else:
        click.echo(prefix + escape_control_characters(message), err=True)


@contextmanager
def _report_usage_error(ctx: click.Context) -> Iterator[None]:
    """With --json, print Click's own errors as JSON, and exit."""
    try:
        yield
    except click.ClickException as error:
        if not ctx.meta[_JSON_ERRORS_KEY]:
            raise
        _print_error(ctx, "UsageError", error.format_message())
        ctx.exit(error.exit_code)


class _CommandGroup(click.Group):
    """Loads commands on demand, and turns errors and Ctrl-C into a message and an exit status."""

    command_class = _Command

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            _import_lazy_commands()
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        _import_lazy_commands()
        return super().list_commands(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Record whether --json is given, for errors that occur before a command has parsed it."""
        ctx.meta[_JSON_ERRORS_KEY] = "--json" in takewhile("--".__ne__, args)
        with _report_usage_error(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand, and report a `SemblantError`, an `OSError` or Ctrl-C on stderr.

        The exit status is 2 for an `InputError`, 130 for Ctrl-C, 0 for a broken pipe, and else 1.
        """
        warnings.filterwarnings("ignore", module="PIL")  # about bad metadata in valid pictures
        for stream in (sys.stdout, sys.stderr):
            if reconfigure := getattr(stream, "reconfigure", None):
                reconfigure(errors="backslashreplace")
        try:
            with _report_usage_error(ctx):
                return super().invoke(ctx)
        except SemblantError as error:
            _print_error(ctx, type(error).__name__, render_flags(str(error)))
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except BrokenPipeError:  # the reader, such as head, closed the pipe
            os._exit(0)
        except OSError as error:
            _print_error(ctx, "OSError", str(error))
            os._exit(1)  # a normal exit would try to write the output again
        except KeyboardInterrupt:
            message = "Stopped. Run the same command again to resume."
            _print_error(ctx, "KeyboardInterrupt", message, prefix="\n")
            ctx.exit(_INTERRUPTED_EXIT_STATUS)


class NestedGroup(click.Group):
    """A group below the root command."""

    command_class = _Command


class SubcommandGroup(NestedGroup):
    """A group that runs its subcommand "list" if none is given."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


@contextmanager
def open_library_with_progress(path: str | os.PathLike[str] | None) -> Iterator[Library]:
    """Yield the library at `path`, with the command's model options and progress on stderr."""
    with ProgressBars() as bars:
        yield Library(path, progress=bars.update_progress, **get_model_options())


def can_fork_process() -> bool:
    """Return whether a forked child is safe, and would have a core of its own.

    It is unsafe in a program that embeds `main`, which may have threads, and on macOS.
    """
    is_standalone = click.get_current_context().obj == STANDALONE_PROCESS
    return is_standalone and sys.platform == "linux" and count_usable_cores() > 1


library_option = click.option(
    "--library",
    metavar="DIR",
    help="Where the index is stored. Default: $SEMBLANT_LIBRARY, else your data directory.",
)


def add_text_options(command: CommandFunction) -> CommandFunction:
    """Add --no-text and --all-text to `command`, for `select_pass_scope`."""
    make_flag = partial(click.option, is_flag=True)
    no_text_option = make_flag("--no-text", help="Postpone reading the text in pictures.")
    all_text_option = make_flag("--all-text", help="Also read pictures that seem to have no text.")
    return no_text_option(all_text_option(command))


def select_pass_scope(name: str, is_disabled: bool, includes_all: bool) -> bool | str:
    """Return the option `name` of `Library.index` for the flags --no-NAME and --all-NAME."""
    if is_disabled and includes_all:
        raise click.UsageError(f"Choose one of --no-{name} and --all-{name}.")
    return "all" if includes_all else not is_disabled


def add_model_options(command: CommandFunction) -> CommandFunction:
    """Add --model and --device to `command`, which reads them with `get_model_options`."""

    def store_value(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
        ctx.meta.setdefault(_MODEL_OPTIONS_KEY, {})[option.name] = value

    make_option = partial(click.option, metavar="NAME", expose_value=False, callback=store_value)
    model_option = make_option(
        "--model", help="A SigLIP or CLIP checkpoint. Default: the library's first."
    )
    device_option = make_option("--device", help="For the encoder: cpu, cuda, cuda:N or mps.")
    return model_option(device_option(command))


def add_output_options(command: CommandFunction) -> CommandFunction:
    """Add --json, --library and the model options to `command`."""
    return add_model_options(library_option(json_option(command)))


def get_model_options() -> dict[str, Any]:
    """Return the current command's --model and --device, as keyword arguments of `Library`."""
    return dict(click.get_current_context().meta.get(_MODEL_OPTIONS_KEY, {}))


def make_single_value_callback(
    advice: str,
) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], str | None]:
    """Return a Click callback that gives an option's only value, or None if it is absent.

    For a repeated option it raises `click.UsageError` with `advice`. The option needs
    `multiple=True`: otherwise Click silently keeps its last value.
    """

    def get_single_value(
        ctx: click.Context, option: click.Parameter, values: tuple[str, ...]
    ) -> str | None:
        if len(values) > 1:
            raise click.UsageError(f"Give {option.opts[0]} once: {advice}")
        return values[0] if values else None

    return get_single_value


videos_option = click.option(
    "--no-videos", "videos", flag_value=False, default=True, help="Pass over new videos."
)
method_option = click.option(
    "--method",
    type=click.Choice(METHOD_NAMES, case_sensitive=False),
    multiple=True,
    callback=make_single_value_callback(REPEAT_COMMAND_ADVICE),
    metavar="M",
    help="A paper's method: gp-sir, ic-tree or kernel. Append -encoder for the encoder's vectors, "
    "-ontology to narrow the hits by their concepts, or -encoder-ontology, which retrieves best.",
)
json_option = click.option("--json", is_flag=True, help="Print JSON.")
pictures_option = click.option(
    "--pictures/--no-pictures",
    default=True,
    help="Show the pictures, in a terminal that can.",
)


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="semblant", prog_name="semblant")
def main() -> None:
    """Search your pictures by what is in them, on your own computer.

    \b
    semblant index ~/Pictures
    semblant search "a dog on a beach"
    semblant search --like photo.jpg --box 40,60,300,280
    semblant search --where "person >= 2 and animal and not car"

    Options, such as --library, come after the command.
    """
