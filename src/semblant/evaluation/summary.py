"""Aggregate per-query outcomes into system results and claim verdicts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from semblant.evaluation.claims import EQUAL_SIZE_PRECISION
from semblant.evaluation.corpus import EvaluationCorpus
from semblant.evaluation.plan import EvaluationPlan
from semblant.evaluation.queries import MIN_CLASS_PICTURE_COUNT, EvaluationQuery, RelevanceRule
from semblant.evaluation.results import (
    ClaimVerdict,
    ClassResult,
    MetricValues,
    QuerySample,
    SystemResult,
)
from semblant.evaluation.scoring import QueryOutcome, SystemTrial

_SAMPLE_QUERY_COUNT = 3  # of the best queries, and of the worst

MetricMatrix = NDArray[np.float64]
"""The values of one metric, as (queries, seeds)."""


def add_equal_size_precision(trials: Sequence[SystemTrial]) -> None:
    """Add to every outcome its precision at the size of the query's smallest result set.

    The minimum is over `trials`, for the same seed. The precision is NaN if that size is 0.
    """
    for query_index, by_seed in trials[0].outcomes.items():
        for seed in by_seed:
            outcomes = [trial.outcomes[query_index][seed] for trial in trials]
            size = min(outcome.result_set.item_count for outcome in outcomes)
            for outcome in outcomes:
                outcome.figures[EQUAL_SIZE_PRECISION] = (
                    outcome.result_set.precision(size) if size else np.nan
                )
                outcome.chance[EQUAL_SIZE_PRECISION] = (
                    outcome.chance["precision"] if size else np.nan
                )


def summarize_trial(
    name: str,
    parameters: dict[str, Any],
    trial: SystemTrial,
    rule: RelevanceRule,
    corpus: EvaluationCorpus,
    queries: Sequence[EvaluationQuery],
) -> SystemResult:
    """Return the means, margins, per-class results, curves and sample queries of `trial`."""
    figures = _collect_metric_matrices(trial, "figures")
    baselines = _collect_metric_matrices(trial, "chance")
    query_indices = sorted(trial.outcomes)
    rows_by_label = defaultdict(list)
    for row, query_index in enumerate(query_indices):
        for label in set(queries[query_index].classes) - rule.ignored_labels:
            rows_by_label[label].append(row)
    classes = {
        label: ClassResult(
            len(corpus.indices_by_label[label]),
            len(class_rows),
            _compute_metric_means(figures, class_rows),
            _compute_metric_means(baselines, class_rows),
        )
        for label, class_rows in sorted(rows_by_label.items())
    }
    large_classes = [
        result for result in classes.values() if result.pictures >= MIN_CLASS_PICTURE_COUNT
    ]
    relevant_fractions = [
        outcome.relevant_fraction
        for by_seed in trial.outcomes.values()
        for outcome in by_seed.values()
    ]

    def create_sample(row: int) -> QuerySample:
        """Return the sample for the query in `row` of the metric matrices, from its first seed."""
        query_index = query_indices[row]
        first_outcome = next(iter(trial.outcomes[query_index].values()))
        return _create_query_sample(queries[query_index], first_outcome, rule, corpus)

    order = np.argsort(-figures["mAP"][:, 0], kind="stable").tolist()
    precision, shuffled, roc = (trial.curve_sums / figures["mAP"].size).round(5).tolist()
    return SystemResult(
        system=name,
        rule=rule.name,
        parameters=parameters,
        queries=len(query_indices),
        figures=_compute_metric_means(figures),
        margins={key: compute_confidence_margin(values) for key, values in figures.items()},
        chance=_compute_metric_means(baselines),
        build_seconds=trial.build_seconds,
        relevant_share=float(np.mean(relevant_fractions)),
        class_mean=_average_over_classes([result.figures for result in large_classes]),
        class_chance=_average_over_classes([result.chance for result in large_classes]),
        classes=classes,
        precision_curve=tuple(precision),
        chance_curve=tuple(shuffled),
        roc_curve=tuple(roc),
        best=tuple(map(create_sample, order[:_SAMPLE_QUERY_COUNT])),
        worst=tuple(map(create_sample, order[_SAMPLE_QUERY_COUNT:][::-1][:_SAMPLE_QUERY_COUNT])),
    )


def evaluate_claims(
    plan: EvaluationPlan,
    trials: Mapping[str, SystemTrial],
    rule: RelevanceRule,
    results: Sequence[SystemResult],
) -> Iterator[ClaimVerdict]:
    """Yield a verdict on each claim of `plan`, from the paired difference and its margin.

    A claim about indexes is skipped if either system returned all pictures.
    """
    untested_systems = {result.system for result in results if returns_all_pictures(result)}
    matrices = {name: _collect_metric_matrices(trial, "figures") for name, trial in trials.items()}
    for system, rival, measure, compares_indexes in plan.claims:
        if compares_indexes and untested_systems & {system, rival}:
            continue
        measure = measure.replace("@k", f"@{plan.protocol.k}")
        system_mean, rival_mean = (
            _compute_metric_means(matrices[name]).get(measure, 0.0) for name in (system, rival)
        )
        margin = compute_confidence_margin(matrices[system][measure] - matrices[rival][measure])
        if abs(system_mean - rival_mean) > margin:
            verdict = "holds" if system_mean > rival_mean else "fails"
        else:
            verdict = "no clear difference"
        yield ClaimVerdict(
            system, rival, rule.name, measure, (system_mean, rival_mean), margin, verdict
        )


def returns_all_pictures(system_result: SystemResult) -> bool:
    """Return whether every result set is the whole corpus, so that the index selected nothing."""
    # The recall of a random ranking is the fraction of the corpus that the result set contains.
    return system_result.chance["recall"] == 1


def compute_confidence_margin(values: MetricMatrix) -> float:
    """Return the half-width of the 95% confidence interval of the mean of `values`.

    Queries and seeds both count as samples. NaN is ignored. A single query gives 1.
    """
    has_value = ~np.isnan(values)
    squared_margin = 0.0
    for axis in (1, 0):
        counts = has_value.sum(axis=axis)
        means = np.nansum(values, axis=axis)[counts > 0] / counts[counts > 0]
        if len(means) > 1:
            squared_margin += stdtrit(len(means) - 1, 0.975) ** 2 * means.var(ddof=1) / len(means)
        elif axis == 1:  # the variance over queries is unknown
            return 1.0
    return float(np.sqrt(squared_margin))


def _create_query_sample(
    query: EvaluationQuery, outcome: QueryOutcome, rule: RelevanceRule, corpus: EvaluationCorpus
) -> QuerySample:
    """Return `query` and its top hits, with corpus indices replaced by paths."""
    relevance_mask = rule.get_relevance_mask(corpus, query)
    hits = tuple(
        (corpus.paths[index], bool(relevance_mask[index])) for index in outcome.top_indices
    )
    text_or_index = query.text_or_index
    text_or_path = corpus.paths[text_or_index] if isinstance(text_or_index, int) else text_or_index
    return QuerySample(text_or_path, tuple(query.classes), outcome.figures["mAP"], hits)


def _collect_metric_matrices(trial: SystemTrial, field_name: str) -> dict[str, MetricMatrix]:
    """Return, by metric name, a (queries, seeds) matrix of the outcomes of `trial`.

    `field_name` selects the measured values ("figures") or the random baselines ("chance").
    """
    rows: list[list[MetricValues]] = []
    for query_index in sorted(trial.outcomes):
        outcomes = trial.outcomes[query_index].values()
        rows.append([getattr(outcome, field_name) for outcome in outcomes])
    return {
        name: np.array([[metrics[name] for metrics in row] for row in rows]) for name in rows[0][0]
    }


def _average_over_classes(classes: Sequence[MetricValues]) -> MetricValues:
    """Return each metric's unweighted mean over the `classes` that have a value for it."""
    keys = dict.fromkeys(key for figures in classes for key in figures)
    return {
        key: float(
            np.mean([class_figures[key] for class_figures in classes if key in class_figures])
        )
        for key in keys
    }


def _compute_metric_means(
    matrices: Mapping[str, MetricMatrix], rows: Sequence[int] | slice = slice(None)
) -> MetricValues:
    """Return each metric's mean over `rows`, omitting metrics that are all NaN there."""
    selected = ((key, values[rows]) for key, values in matrices.items())
    return {
        key: float(np.nanmean(values)) for key, values in selected if not np.isnan(values).all()
    }
