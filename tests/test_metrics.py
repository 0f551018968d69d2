"""Metrics against trec_eval and SciPy, and the random baseline against all rankings."""

import random
from itertools import combinations

import numpy as np
import pytest
import pytrec_eval
from scipy.stats import mannwhitneyu

from semblant import InputError
from semblant.evaluation.metrics import Judged, compute_random_average_precision


@pytest.mark.parametrize("seed", range(30))
def test_metrics_agree_with_trec_eval(seed):
    rng = random.Random(seed)
    items = [str(number) for number in range(40)]
    ranked = rng.sample(items, rng.randint(1, 40))
    relevant = set(rng.sample(items, rng.choice([1, 4, 10, 20])))
    measures = {"map", "P", "recall", "set_P", "set_recall", "set_F", "map_cut", "iprec_at_recall"}
    evaluator = pytrec_eval.RelevanceEvaluator({"q": dict.fromkeys(relevant, 1)}, measures)
    expected = evaluator.evaluate({"q": {item: -rank for rank, item in enumerate(ranked)}})["q"]
    ranking = Judged.of(ranked, relevant)
    recalls = np.linspace(0, 1, 11)
    actual = {
        "map": ranking.average_precision(),
        "P_10": ranking.precision(10),
        "recall_10": ranking.recall(10),
        "set_P": ranking.precision(),
        "set_recall": ranking.recall(),
        "set_F": ranking.f1(),
        # trec_eval divides by the count of relevant items, not of relevant items retrieved.
        "map_cut_10": ranking.average_precision(10) * ranking.recall(10),
    }
    curve = zip(recalls, ranking.precision_curve(recalls), strict=True)
    actual |= {f"iprec_at_recall_{recall:.2f}": precision for recall, precision in curve}
    assert actual == pytest.approx({name: expected[name] for name in actual})


@pytest.mark.parametrize("seed", range(10))
def test_roc_area_matches_the_mann_whitney_statistic(seed):
    relevance = np.random.default_rng(seed).random(60) < np.linspace(0.8, 0.1, 60)
    scores = -np.arange(60)
    ranking = Judged(relevance)
    area = (
        mannwhitneyu(scores[relevance], scores[~relevance]).statistic
        / relevance.sum()
        / (~relevance).sum()
    )
    assert ranking.auc() == pytest.approx(area)
    steps = np.linspace(0, 1, (~relevance).sum() + 1)
    assert ranking.roc_curve(steps)[:-1].mean() == pytest.approx(area)


@pytest.mark.parametrize("relevant_count", [1, 3, 9])
@pytest.mark.parametrize("k", [None, 1, 4, 20])
def test_random_average_precision_is_the_mean_over_all_rankings(relevant_count, k):
    rankings = (
        np.isin(range(9), positions) for positions in combinations(range(9), relevant_count)
    )
    mean = np.mean([Judged(relevance).average_precision(k) for relevance in rankings])
    assert compute_random_average_precision(9, relevant_count, k) == pytest.approx(mean)


@pytest.mark.parametrize("lists", [([1, 1, 2], [1]), ([2, 0, 1], [True, False, False]), ([1], [])])
def test_invalid_rankings_are_refused(lists):
    with pytest.raises(InputError, match="duplicates"):
        Judged.of(*lists)
