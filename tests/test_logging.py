"""`--verbose`, and the log records behind it."""

import logging
import re

import pytest
from click.testing import CliRunner

from semblant import Library
from semblant.cli import main
from semblant.progress import log_duration


def test_every_command_accepts_verbose():
    for name in main.list_commands(None):
        subcommands = getattr(main.commands[name], "commands", {})
        for arguments in [[name, subcommand] for subcommand in subcommands] or [[name]]:
            assert "--verbose" in CliRunner().invoke(main, [*arguments, "--help"]).stdout


def test_verbose_logs_model_loads_on_stderr_and_only_for_that_command(real):
    arguments = ["search", "a cat", "--library", str(real.path)]
    verbose_result = CliRunner().invoke(main, [*arguments, "--verbose"])
    quiet_result = CliRunner().invoke(main, arguments)
    assert re.search(r"Loading .*text\.onnx.*: finished in [\d.]+ s", verbose_result.stderr)
    assert quiet_result.stderr == ""
    assert verbose_result.stdout == quiet_result.stdout


@pytest.mark.parametrize(("level", "flags"), [(logging.WARNING, []), (logging.INFO, ["--verbose"])])
def test_control_characters_in_a_record_are_escaped(monkeypatch, level, flags):
    def log_path(library, path, **options):
        logging.getLogger("semblant.ingest").log(level, "Reading %s", path)
        return 0

    monkeypatch.setattr(Library, "forget", log_path)
    stderr = CliRunner().invoke(main, ["forget", "a\x1b[2J\nb", *flags]).stderr
    (line,) = stderr.splitlines()
    assert line.endswith(r"Reading a\x1b[2J\nb")


def test_index_logs_the_executor_and_each_pass_with_its_count(lib, photos, caplog):
    with caplog.at_level(logging.INFO, "semblant"):
        lib.index(photos)
    assert "Executor for encoding: threads" in caplog.text
    for stage in ("Scanning", "Indexing", r"Analyzing \(objects\)"):
        assert re.search(rf"{stage}: finished in [\d.]+ s, [a-z ]+: 3\n", caplog.text)


def test_log_duration_reports_the_counts(caplog):
    logger = logging.getLogger("semblant.test")
    with caplog.at_level(logging.INFO, logger.name), log_duration(logger, "Scanning") as counts:
        counts["files"] = 1200
    assert caplog.messages[0] == "Scanning: started"
    assert re.fullmatch(r"Scanning: finished in [\d.]+ s, files: 1,200", caplog.messages[1])
