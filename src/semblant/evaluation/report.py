"""Define `Evaluation`: the results of `evaluate`, with the methods that render them."""

import os
from dataclasses import dataclass
from pathlib import Path

from semblant.evaluation.html_report import render_html_report
from semblant.evaluation.report_files import save_evaluation_report
from semblant.evaluation.results import EvaluationResults
from semblant.evaluation.text_report import render_text_report


@dataclass(frozen=True)
class Evaluation(EvaluationResults):
    def table(self) -> str:
        """Return the report as plain text tables."""
        return render_text_report(self)

    def html(self) -> str:
        """Return the report as a self-contained HTML page."""
        return render_html_report(self)

    def save(self, output: str | os.PathLike[str]) -> tuple[Path, ...]:
        """Write the HTML, JSON and text reports, and return their paths.

        `output` is a directory, or a file name such as "report.html" whose stem all three use.
        """
        return save_evaluation_report(self, output)
