"""Format an evaluation as rows of text, for the terminal and for the HTML report."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from semblant.common.text import escape_control_characters
from semblant.evaluation.claims import EQUAL_SIZE_PRECISION
from semblant.evaluation.results import (
    REPORT_SIGNATURE,
    ClaimVerdict,
    EvaluationResults,
    SystemResult,
)

TableRows = list[list[str]]

CHANCE_LEVEL_NOTE = "In brackets is the chance level."


def render_text_report(evaluation: EvaluationResults) -> str:
    """Return the plain text report, with control characters escaped."""
    lines = [
        f"{REPORT_SIGNATURE} of {evaluation.dataset}",
        format_run_summary(evaluation, evaluation.folder),
        *evaluation.notes,
        CHANCE_LEVEL_NOTE,
    ]
    for rule, results in group_results_by_rule(evaluation):
        lines += ["", f"Relevant: {rule} ({results[0].queries:,} queries)"]
        for rows in build_metric_tables(evaluation, results):
            lines += ["", *_align_columns(rows)]
        if verdicts := [verdict for verdict in evaluation.verdicts if verdict.rule == rule]:
            lines += ["", *_align_columns(build_claim_table(verdicts))]
    parameters_by_system = {
        result.system: result.parameters for result in evaluation.results if result.parameters
    }
    if parameters_by_system:
        lines.append("")
        for name, parameters in parameters_by_system.items():
            lines.append(f"{name}: {format_parameters(parameters)}")
    return "\n".join(map(escape_control_characters, lines))


def format_run_summary(evaluation: EvaluationResults, directory: object) -> str:
    """Return one line with the picture count, `directory` and the run's parameters."""
    parameters = {"layout": evaluation.layout} | evaluation.parameters
    return f"{evaluation.pictures:,} pictures in {directory}, {format_parameters(parameters)}"


def format_parameters(parameters: Mapping[str, Any]) -> str:
    """Return "name=value, ...", with lists joined by "+" and None values omitted."""
    formatted = {
        name: "+".join(value) if isinstance(value, list) else value
        for name, value in parameters.items()
    }
    return ", ".join(f"{name}={value}" for name, value in formatted.items() if value is not None)


def group_results_by_rule(evaluation: EvaluationResults) -> list[tuple[str, list[SystemResult]]]:
    """Return each relevance rule's name with its results, which are adjacent in `evaluation`."""
    return [
        (rule, list(results))
        for rule, results in groupby(evaluation.results, lambda result: result.rule)
    ]


def get_ranking_metric_names(evaluation: EvaluationResults) -> list[str]:
    """Return the names of the full-ranking metrics to report for the evaluation's task."""
    if evaluation.parameters["task"] == "captions":
        return ["R@1", "R@5", "R@10", "mAP", "AUC"]
    k = evaluation.parameters["k"]
    return [f"P@{k}", f"mAP@{k}", "mAP", "AUC"]


def build_metric_tables(
    evaluation: EvaluationResults, results: Sequence[SystemResult]
) -> list[TableRows]:
    """Return tables for the full ranking, the result set, any `sizes` and any feedback rounds.

    Each has a header row, and then one row for each of `results`.
    """
    available_metrics = results[0].figures
    groups = {
        "Ranking": [*get_ranking_metric_names(evaluation), "ms"],
        "Result set": [
            name
            for name in ("size", "precision", "recall", "F", EQUAL_SIZE_PRECISION)
            if name in available_metrics
        ],
        "First results": [
            f"{prefix}@{size}" for size in evaluation.parameters["sizes"] or () for prefix in "PR"
        ],
        "Feedback": [name for name in available_metrics if name.startswith("next")],
    }
    tables = []
    for title, names in groups.items():
        if names:
            rows = [
                [result.system, *format_metric_cells(result.figures, result.chance, names)]
                for result in results
            ]
            tables.append([[title, *names], *rows])
    return tables


def format_metric_cells(
    figures: Mapping[str, float], baselines: Mapping[str, float], names: Iterable[str]
) -> list[str]:
    """Return a cell for each of `names`: its value, and any random baseline in parentheses."""
    return [
        f"{figures[name]:.3f} ({baselines[name]:.3f})"
        if name in baselines
        else f"{figures[name]:,.1f}"
        for name in names
    ]


def build_claim_table(verdicts: Sequence[ClaimVerdict]) -> TableRows:
    """Return a header row, and one row for each of `verdicts`."""
    return [["Claim", "measure", "figures", "difference", "verdict"]] + [
        [
            f"{verdict.system} beats {verdict.rival}",
            verdict.measure,
            "{:.3f} against {:.3f}".format(*verdict.figures),
            f"{verdict.figures[0] - verdict.figures[1]:+.3f} ± {verdict.margin:.3f}",
            verdict.verdict,
        ]
        for verdict in verdicts
    ]


def _align_columns(rows: TableRows) -> list[str]:
    """Return `rows` as lines, with the first column left-aligned and the others right-aligned."""
    first_width, *other_widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([row[0].ljust(first_width), *map(str.rjust, row[1:], other_widths)])
        for row in rows
    ]
