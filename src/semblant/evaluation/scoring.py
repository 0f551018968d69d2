"""Run every query on one system, and score the rankings."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.errors import InputError
from semblant.evaluation.corpus import EvaluationCorpus
from semblant.evaluation.metrics import CurveArray, Judged, compute_random_average_precision
from semblant.evaluation.plan import EvaluationPlan
from semblant.evaluation.queries import EvaluationQuery, RelevanceRule, assign_folds
from semblant.evaluation.rankers import create_ontology_ranker, create_query_preparer
from semblant.evaluation.results import MetricValues
from semblant.papers.system import PaperSystem
from semblant.ranking.feedback import FeedbackModel, Ranker, RankerScores

CURVE_POINTS = np.linspace(0, 1, 101)  # the x values at which curves are sampled

_SAMPLE_HIT_COUNT = 8  # top hits that a report shows for a sample query


class QueryOutcome(NamedTuple):
    """Hold one query's metrics (`figures`) and those of a random ranking (`chance`)."""

    figures: MetricValues
    chance: MetricValues
    relevant_fraction: float  # of the pictures that are relevant
    result_set: Judged
    top_indices: Ids  # the corpus indices of the top hits


@dataclass
class SystemTrial:
    """Accumulate one system's outcomes under one relevance rule."""

    # Indexed as `outcomes[query_index][seed]`.
    outcomes: dict[int, dict[int, QueryOutcome]] = field(default_factory=dict)
    # The precision, shuffled precision and ROC curves, summed over all outcomes.
    curve_sums: CurveArray = field(default_factory=lambda: np.zeros((3, len(CURVE_POINTS))))
    build_seconds: float = 0  # the mean over seeds


class _SystemRun(NamedTuple):
    """Pair a system, or None for the default method, with its trial for each relevance rule."""

    system: PaperSystem | None
    trials: list[SystemTrial]


def run_trials(
    corpus: EvaluationCorpus,
    plan: EvaluationPlan,
    queries: Sequence[EvaluationQuery],
    rules: Sequence[RelevanceRule],
    on_query_done: Callable[[], None],
) -> list[list[SystemTrial]]:
    """Run `queries` on each system of `plan`, and return the trials as `trials[system][rule]`.

    An example picture is excluded from its own ranking. A query without a relevant picture has no
    outcome. `on_query_done` is called once for each system, query and seed.
    """
    folds = assign_folds(corpus, plan)
    _validate_feedback_depth(plan, folds)
    runs = [_SystemRun(system, [SystemTrial() for _ in rules]) for _, system in plan.systems]
    for group, seed, fold in product(_group_runs_by_index(runs), plan.seeds, np.unique(folds)):
        test_mask = folds == fold
        start_time = time.perf_counter()
        prepare_query = create_query_preparer(corpus, plan, group[0].system, seed, test_mask)
        build_seconds = time.perf_counter() - start_time
        for run in group:
            for trial in run.trials:
                trial.build_seconds += build_seconds / len(plan.seeds)
        # Ties keep their input order, so shuffle to make that order independent of the classes.
        test_indices = np.random.default_rng([seed, 1]).permutation(np.flatnonzero(test_mask))
        for query_index, query in enumerate(queries):
            example_index = query.text_or_index if isinstance(query.text_or_index, int) else -1
            if example_index >= 0 and not test_mask[example_index]:
                continue
            candidate_indices = test_indices[test_indices != example_index]
            index_ranking = _QueryRanking(prepare_query(query), corpus, candidate_indices)
            masks = [rule.get_relevance_mask(corpus, query)[candidate_indices] for rule in rules]
            for system, trials in group:
                ranking = index_ranking
                if system and system.uses_ontology:
                    ranking = index_ranking.narrow_by_ontology(system, query)
                for relevance_mask, trial in zip(masks, trials, strict=True):
                    if relevance_mask.any():
                        outcome, curves = ranking.compute_outcome(relevance_mask, plan)
                        trial.outcomes.setdefault(query_index, {})[seed] = outcome
                        trial.curve_sums += curves
                on_query_done()
    return [run.trials for run in runs]


def _group_runs_by_index(runs: Sequence[_SystemRun]) -> list[list[_SystemRun]]:
    """Group the `runs` that differ only in the ontology, which share one fit and its distances."""
    groups: list[list[_SystemRun]] = []
    for run in runs:
        for group in groups:
            if run.system and group[0].system and run.system.shares_index_with(group[0].system):
                group.append(run)
                break
        else:
            groups.append([run])
    return groups


def _validate_feedback_depth(plan: EvaluationPlan, folds: Ids) -> None:
    """Raise `InputError` if the smallest fold has too few pictures for the feedback rounds."""
    required_hit_count = (plan.feedback_round_count + 1) * plan.protocol.k
    if plan.feedback_round_count and required_hit_count >= np.bincount(folds).min():
        raise InputError(
            f"That much feedback looks at {required_hit_count:,} hits, and fewer pictures are "
            "searched. Ask for fewer rounds, or set a smaller k."
        )


class _QueryRanking:
    """Rank the pictures at `corpus_indices` for one query, and time the search."""

    def __init__(
        self, create_ranker: Callable[[Mask], Ranker], corpus: EvaluationCorpus, corpus_indices: Ids
    ) -> None:
        self._corpus = corpus
        self._corpus_indices = corpus_indices
        self._slots = corpus.slots[corpus_indices]
        allowed_mask = np.zeros(corpus.session.pictures.slot_count, bool)
        allowed_mask[self._slots] = True
        start_time = time.perf_counter()
        self._ranker = create_ranker(allowed_mask)
        slot_order = np.argsort(self._slots)  # the embeddings are read sequentially
        may_match = self._ranker.find_possible_matches(self._slots)[slot_order]
        candidate_scores = self._ranker.score_slots(self._slots[slot_order[may_match]])
        self._search_seconds = time.perf_counter() - start_time  # a search with a cutoff ends here
        remaining_scores = self._ranker.score_slots(self._slots[slot_order[~may_match]])
        inverse_permutation = np.argsort(np.r_[slot_order[may_match], slot_order[~may_match]])
        field_pairs = zip(candidate_scores, remaining_scores, strict=True)
        self._scores = RankerScores(
            *(np.r_[first, second][inverse_permutation] for first, second in field_pairs)
        )
        self._order = np.argsort(-self._scores.scores, kind="stable")

    def narrow_by_ontology(self, system: PaperSystem, query: EvaluationQuery) -> "_QueryRanking":
        """Return the ranking of `query` by `system`, which narrows this one with the ontology."""
        create_ranker = partial(create_ontology_ranker, self._corpus, system, query, self._ranker)
        ranking = _QueryRanking(create_ranker, self._corpus, self._corpus_indices)
        ranking._search_seconds += self._search_seconds  # it reuses the distances
        return ranking

    def compute_outcome(
        self, relevance_mask: Mask, plan: EvaluationPlan
    ) -> tuple[QueryOutcome, CurveArray]:
        """Return the ranking's metrics, and its precision, shuffled precision and ROC curves.

        `relevance_mask` is parallel to the constructor's `corpus_indices`, and has a true value.
        The curves are the rows of one array, sampled at `CURVE_POINTS`.
        """
        k = plan.protocol.k
        order = self._order
        ranked_relevance = relevance_mask[order]
        ranking = Judged(ranked_relevance)
        result_set = Judged(
            ranked_relevance[self._scores.match_mask[order]], ranking.relevant_count
        )
        metrics = _compute_metrics(ranking, result_set, k, plan.protocol.sizes or ())
        if plan.feedback_round_count:
            without_feedback = ranked_relevance[plan.feedback_round_count * k :]
            with_feedback = self._simulate_feedback(relevance_mask, plan)
            metrics[f"next {k} without feedback"] = _compute_precision_at_k(without_feedback, k)
            metrics[f"next {k} with feedback"] = _compute_precision_at_k(with_feedback, k)
        figures = {name: float(value) for name, (value, _) in metrics.items()}
        figures["ms"] = 1e3 * self._search_seconds
        baselines = {name: float(value) for name, (_, value) in metrics.items() if name != "size"}
        outcome = QueryOutcome(
            figures=figures,
            chance=baselines,
            relevant_fraction=ranking.relevant_count / ranking.item_count,
            result_set=result_set,
            top_indices=self._corpus_indices[order[:_SAMPLE_HIT_COUNT]],
        )

        rng = np.random.default_rng(self._corpus_indices[order[:4]])
        shuffled = Judged(rng.permutation(relevance_mask))
        curves = [
            ranking.precision_curve(CURVE_POINTS),
            shuffled.precision_curve(CURVE_POINTS),
            ranking.roc_curve(CURVE_POINTS),
        ]
        return outcome, np.stack(curves)

    def _simulate_feedback(self, relevance_mask: Mask, plan: EvaluationPlan) -> Mask:
        """Return the relevance of the unmarked pictures, as ranked after all feedback rounds.

        Each round marks the top `k` unmarked pictures with their true relevance, and reranks.
        """
        k = plan.protocol.k
        slots = self._slots
        order = self._order
        marked = np.zeros(len(slots), bool)
        for _ in range(plan.feedback_round_count):
            marked[order[:k]] = True
            feedback = FeedbackModel(
                self._ranker, slots[marked & relevance_mask], slots[marked & ~relevance_mask]
            )
            order = np.argsort(
                -feedback.compute_scores(slots, self._scores.prior_scores), kind="stable"
            )
            order = order[~marked[order]]
        return relevance_mask[order]


def _compute_precision_at_k(ranked_relevance: Mask, k: int) -> tuple[float, float]:
    """Return the precision of the first `k` items, and that of a random ranking.

    A ranking with fewer items is padded with irrelevant ones.
    """
    precision = int(ranked_relevance[:k].sum()) / k
    random_precision = int(ranked_relevance.sum()) / max(len(ranked_relevance), k)
    return precision, random_precision


def _compute_metrics(
    ranking: Judged, result_set: Judged, k: int, sizes: Sequence[int]
) -> dict[str, tuple[float, float]]:
    """Return, by metric name, its value and its expected value for a random ranking.

    `ranking` has all the searched pictures, and `result_set` those that pass the cutoff. `sizes`
    are further ranks at which to compute precision and recall.
    """
    item_count = ranking.item_count
    relevant_count = ranking.relevant_count
    relevant_fraction = relevant_count / item_count
    result_count = result_set.item_count
    random_f1 = 2 * result_count * relevant_fraction / (result_count + relevant_count)
    return {
        "size": (result_count, result_count),
        "precision": (result_set.precision(), relevant_fraction if result_count else 0.0),
        "recall": (result_set.recall(), result_count / item_count),
        "F": (result_set.f1(), random_f1),
        **{
            f"P@{rank}": (ranking.precision(rank), relevant_fraction * min(item_count, rank) / rank)
            for rank in (k, *sizes)
        },
        **{
            f"R@{rank}": (ranking.recall(rank), min(rank / item_count, 1))
            for rank in (1, 5, 10, *sizes)
        },
        f"mAP@{k}": (
            ranking.average_precision(k),
            compute_random_average_precision(item_count, relevant_count, k),
        ),
        "mAP": (
            ranking.average_precision(),
            compute_random_average_precision(item_count, relevant_count),
        ),
        "AUC": (ranking.auc(), 1 if relevant_fraction == 1 else 0.5),
    }
