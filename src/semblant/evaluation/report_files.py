"""Write an evaluation's HTML, JSON and text reports."""

import json
import os
import re
import zlib
from pathlib import Path

from semblant.common.paths import parse_user_path
from semblant.errors import InputError
from semblant.evaluation.html_report import render_html_report
from semblant.evaluation.results import REPORT_SIGNATURE, EvaluationResults
from semblant.evaluation.text_report import render_text_report
from semblant.media.output_files import create_directories, open_output_file

_REPORT_SUFFIXES = (".html", ".json", ".txt")
_MAX_NAME_LENGTH = 60


def create_report_directory(output: str | os.PathLike[str]) -> Path:
    """Create and return the directory for `output`, a directory or a report's file name.

    A run calls this first, so that an unusable `output` fails before the long computation. Raise
    `InputError` if `output` has another format's suffix, or the directory cannot be created.
    """
    path = parse_user_path(output)
    is_file_name = not path.is_dir() and re.fullmatch(r"\.[a-zA-Z]{2,4}", path.suffix)
    if is_file_name and path.suffix.lower() not in _REPORT_SUFFIXES:
        raise InputError(f"A report is HTML, JSON and text. Name a directory or {path.stem}.html.")
    output_directory = path.parent if is_file_name else path
    try:
        create_directories(output_directory)
    except OSError as error:
        raise InputError(
            f"Cannot create the directory {output_directory}: {error.strerror}."
        ) from error
    return output_directory


def save_evaluation_report(
    evaluation: EvaluationResults, output: str | os.PathLike[str]
) -> tuple[Path, ...]:
    """Write the three reports and return their paths.

    If `output` is a directory, their name is generated and existing files are kept. Otherwise they
    take the stem of `output`, and replace only files that contain `REPORT_SIGNATURE`.
    """
    output_directory = create_report_directory(output)
    path = parse_user_path(output)
    stem = _generate_report_stem(evaluation) if output_directory == path else path.stem
    paths = tuple(output_directory / f"{stem}{suffix}" for suffix in _REPORT_SUFFIXES)
    texts = render_html_report(evaluation), evaluation.json(), render_text_report(evaluation)
    for report_path, text in zip(paths, texts, strict=True):
        # A file with the generated name has the same metrics, and may contain the user's notes.
        if output_directory == path and report_path.exists():
            continue
        with open_output_file(
            report_path, lambda existing_file: REPORT_SIGNATURE.encode() in existing_file.read(512)
        ) as stream:
            stream.write(f"{text}\n".encode(errors="backslashreplace"))
    return paths


def _generate_report_stem(evaluation: EvaluationResults) -> str:
    """Return a file stem that ends in a checksum of the run's inputs and metrics, except times."""
    systems = {
        result.system: (result.parameters, result.figures | {"ms": 0})
        for result in evaluation.results
    }
    dataset_identity = evaluation.dataset, evaluation.folder, evaluation.layout, evaluation.pictures
    run_identity = json.dumps(
        [dataset_identity, evaluation.parameters, evaluation.versions, systems], default=str
    )
    subject = evaluation.parameters["paper"] or "-".join(systems)
    slug = re.sub(r"\W+", "-", f"{evaluation.dataset.stem}-{subject}", flags=re.ASCII).strip("-")
    return f"{slug[:_MAX_NAME_LENGTH]}-{zlib.crc32(run_identity.encode()):08x}"
