"""Render an evaluation as one self-contained HTML page without scripts."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from html import escape
from pathlib import Path

from semblant.common.text import escape_control_characters
from semblant.errors import PictureError
from semblant.evaluation import text_report
from semblant.evaluation.charts import render_chart, render_legend
from semblant.evaluation.queries import MIN_CLASS_PICTURE_COUNT
from semblant.evaluation.results import (
    REPORT_SIGNATURE,
    EvaluationResults,
    QuerySample,
    SystemResult,
)
from semblant.media.thumbnail import create_thumbnail, encode_data_uri

_THUMBNAIL_SIDE_PIXELS = 112
_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLESHEET = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1120px; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 2em; border-bottom: 1px solid #ccc }
.wide { overflow-x: auto }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: .2em .6em; font-size: 13px; text-align: right; white-space: nowrap }
tr { border-bottom: 1px solid #e4e4e4 }
th:first-child, td:first-child { text-align: left }
.charts, .sample { display: flex; flex-wrap: wrap; gap: 6px; align-items: center }
.chart { width: 400px; max-width: 100% }
.legend { list-style: none }
.sample { margin: .6em 0 }
figure { margin: 0; width: 112px; font-size: 12px; text-align: center; overflow-wrap: anywhere }
figure:first-child { margin-right: 1em }
img { width: 112px; height: 84px; object-fit: contain; background: #f3f3f3 }
.yes { color: #00694d } .no { color: #b03a00 }
summary { cursor: pointer; font-weight: 600; margin-top: 1em }
"""
_METRIC_GLOSSARY = f"""<h2>What the figures mean</h2><ul>
<li>Each is a mean over queries and seeds. In brackets is that of a random ranking whose result sets
have the same sizes. A query is never its own hit. One with no relevant picture is left out.</li>
<li>The result set is what a search returns with its cut-off. Its precision is the share that is
relevant (0 if it is empty), its recall the share of the relevant pictures that it holds, and F
their harmonic mean. For equal size, the systems' sets for a query are cut to the smallest.</li>
<li>P@k is the relevant share of the first k ranks, and R@k the share of the relevant pictures that
are there. mAP is the mean precision at the ranks of all relevant pictures; mAP@k, at those within
k. AUC is the area under the ROC curve.</li>
<li>The precision curve has the best precision at each recall or beyond, and the ROC curve the
recall at each share of the irrelevant pictures.</li>
<li>ms is the time to find and sort a result set, once the query is encoded.</li>
<li>± is half a 95% interval, from Student's t over queries and over seeds.</li>
<li>The mean of classes leaves out those with fewer than {MIN_CLASS_PICTURE_COUNT} \
pictures.</li></ul>"""


def render_html_report(evaluation: EvaluationResults) -> str:
    """Return the HTML document, with tables, charts and sample queries for each relevance rule."""
    title = _escape_text(f"{REPORT_SIGNATURE} of {evaluation.dataset.name}")
    notes = "".join(
        f"<li>{_escape_text(note)}</li>"
        for note in (*evaluation.notes, text_report.CHANCE_LEVEL_NOTE)
    )
    summary = _escape_text(text_report.format_run_summary(evaluation, evaluation.folder.name))
    parts = [f"<h1>{title}</h1><p>{summary}</p><ul>{notes}</ul>"]
    sample_renderer = _SampleRenderer()
    metric_names = text_report.get_ranking_metric_names(evaluation)
    for rule, results in text_report.group_results_by_rule(evaluation):
        parts.append(f"<h2>Relevant: {_escape_text(rule)} ({results[0].queries:,} queries)</h2>")
        parts += map(_render_table, text_report.build_metric_tables(evaluation, results))
        if verdicts := [verdict for verdict in evaluation.verdicts if verdict.rule == rule]:
            parts.append(_render_table(text_report.build_claim_table(verdicts)))
        parts.append(_render_charts(results))
        for result in results:
            parts.append(
                _render_system_details(
                    result, metric_names, sample_renderer, is_open=len(results) == 1
                )
            )
    parts += [
        _METRIC_GLOSSARY,
        f"<p>{_escape_text(text_report.format_parameters(evaluation.versions))}</p>",
    ]
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">\n'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLESHEET}</style>\n'
        + "\n".join(parts)
        + "</html>"
    )


def _render_system_details(
    result: SystemResult,
    metric_names: list[str],
    sample_renderer: "_SampleRenderer",
    *,
    is_open: bool,
) -> str:
    """Return a `<details>` element with a system's parameters, classes and sample queries.

    With `is_open`, it is initially expanded.
    """
    opening_tag = "<details open>" if is_open else "<details>"
    parts = [
        f"{opening_tag}<summary>{_escape_text(result.system)}</summary>",
        f"<p>{_escape_text(text_report.format_parameters(result.parameters))}</p>",
        _render_class_table(result, metric_names),
    ]
    for heading, samples in (("Best", result.best), ("Worst", result.worst)):
        if samples:
            parts.append(f"<h3>{heading} queries</h3>")
            parts += map(sample_renderer.render_sample, samples)
    parts.append("</details>")
    return "\n".join(parts)


def _render_charts(results: Sequence[SystemResult]) -> str:
    """Return the precision-recall chart, the ROC chart and their legend."""
    precision_curves = [result.precision_curve for result in results]
    roc_curves = [result.roc_curve for result in results]
    precision_chart = render_chart("Recall", "Precision", precision_curves, results[0].chance_curve)
    roc_chart = render_chart("False positive rate", "True positive rate", roc_curves, (0, 1))
    legend = render_legend([result.system for result in results])
    return f'<div class="charts">{precision_chart}{roc_chart}{legend}</div>'


def _render_class_table(result: SystemResult, metric_names: list[str]) -> str:
    """Return a table of `metric_names` and the result set's metrics, overall and per class."""
    names = [*metric_names, "precision", "recall", "F"]
    rows = [["Class", "pictures", "queries", *names]]
    margins = (f"{result.figures[name]:.3f} ± {result.margins[name]:.3f}" for name in names)
    rows.append(["All queries", "", f"{result.queries:,}", *margins])
    if result.class_mean:
        cells = text_report.format_metric_cells(result.class_mean, result.class_chance, names)
        rows.append(["Mean of classes", "", "", *cells])
    for label, class_result in result.classes.items():
        counts = f"{class_result.pictures:,}", f"{class_result.queries:,}"
        rows.append(
            [
                label,
                *counts,
                *text_report.format_metric_cells(class_result.figures, class_result.chance, names),
            ]
        )
    return _render_table(rows)


def _render_table(rows: text_report.TableRows) -> str:
    """Return an HTML table with `rows[0]` as its header."""
    html_rows = []
    for row_index, row in enumerate(rows):
        tag = "th" if row_index == 0 else "td"
        cells = "".join(f"<{tag}>{_escape_text(cell)}</{tag}>" for cell in row)
        html_rows.append(f"<tr>{cells}</tr>")
    return f'<div class="wide"><table>{"".join(html_rows)}</table></div>'


class _SampleRenderer:
    """Render sample queries, creating each picture's thumbnail only once."""

    def __init__(self) -> None:
        self._render_thumbnail = cache(_render_thumbnail)

    def render_sample(self, sample: QuerySample) -> str:
        """Return a row of figures: the query, then its top hits with their relevance."""
        query = sample.query
        query_html = (
            self._render_thumbnail(query) if isinstance(query, Path) else f"“{_escape_text(query)}”"
        )
        caption = _escape_text(
            f"{', '.join(sample.labels) or 'Query'}: AP {sample.average_precision:.2f}"
        )
        figures = [f"<figure>{query_html}<figcaption>{caption}</figcaption></figure>"]
        for path, relevant in sample.hits:
            css_class = "yes" if relevant else "no"
            label = "✓ relevant" if relevant else "✗ not relevant"
            hit_caption = f'<figcaption class="{css_class}">{label}</figcaption>'
            figures.append(f"<figure>{self._render_thumbnail(path)}{hit_caption}</figure>")
        return f'<div class="sample">{"".join(figures)}</div>'


def _render_thumbnail(path: Path) -> str:
    """Return an `<img>` with the thumbnail of `path` as a data URI, empty if it is unreadable."""
    name = _escape_text(f"{path.parent.name}/{path.name}")
    source = "data:,"
    with suppress(PictureError, OSError):  # removed since the run; the alt text shows its name
        source = encode_data_uri(create_thumbnail(path, _THUMBNAIL_SIDE_PIXELS, None))
    return f'<img src="{source}" alt="{name}" title="{name}">'


def _escape_text(value: object) -> str:
    """Return `value` as text, with control characters and HTML markup escaped."""
    return escape(escape_control_characters(value))
