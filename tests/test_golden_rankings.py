"""The real models rank the sample photographs as they did at commit ff38be3.

int8 scores differ between CPUs. So each score has a recorded range, and two pictures may swap
ranks if their ranges, widened by the tolerance, overlap.
"""

import shutil

import pytest
from released import PAPER_METHODS, RANKING_QUERIES, load_answers, search_samples

from semblant import Library

EXPECTED_RANKINGS = load_answers("rankings")
# ic-tree counts the regions that reach a leaf, and rounding changes those counts by up to 8.
# test_released_libraries.py pins its exact scores, on stored descriptors.
# A negation is no longer a part of the score, but a condition.
STABLE_QUERY_NAMES = [
    name for name in RANKING_QUERIES if name not in ("ic-tree", "words: negation")
]
MIN_SCORE_TOLERANCE = 0.01
# gp-sir describes the detected objects, and the detector's input is smaller than at that commit.
EXTRA_SCORE_TOLERANCES = {"gp-sir": 0.03}


@pytest.fixture(scope="module")
def paper_library(real, samples, tmp_path_factory):
    path = shutil.copytree(real.path, tmp_path_factory.mktemp("golden") / "library")
    with Library(path) as copied_library:
        for method in PAPER_METHODS:
            copied_library.index(samples, method=method)
        yield copied_library


@pytest.mark.parametrize("name", STABLE_QUERY_NAMES)
def test_scores_are_within_the_recorded_ranges(name, paper_library, samples):
    score_ranges = EXPECTED_RANKINGS[name]["score_ranges"]
    tolerance = MIN_SCORE_TOLERANCE + 2 * max(high - low for low, high in score_ranges.values())
    tolerance += EXTRA_SCORE_TOLERANCES.get(name, 0)

    scores = search_samples(paper_library, samples, RANKING_QUERIES[name], cutoff=False)

    assert scores.keys() == score_ranges.keys()
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    for file_name, (low, high) in score_ranges.items():
        assert low - tolerance <= scores[file_name] <= high + tolerance, file_name


@pytest.mark.parametrize("name", STABLE_QUERY_NAMES)
def test_cutoff_keeps_the_recorded_matches(name, paper_library, samples):
    expected = EXPECTED_RANKINGS[name]

    matches = set(search_samples(paper_library, samples, RANKING_QUERIES[name]))

    assert matches >= set(expected["always_matched"])
    if "text" not in RANKING_QUERIES[name]:  # test_text_matches.py covers the cut-off for texts
        assert matches <= set(expected["ever_matched"])


def test_ic_tree_ranks_the_recorded_best_hit_first(paper_library, samples):
    expected_best, *_ = EXPECTED_RANKINGS["ic-tree"]["score_ranges"]

    best, *_ = search_samples(paper_library, samples, RANKING_QUERIES["ic-tree"])

    assert best == expected_best
