"""Conditions on the values that an older version of an analyzer stored."""

import pytest
from toy_analyzer import RednessAnalyzer

from semblant.plugins import register_analyzer


@pytest.mark.parametrize(
    ("condition", "total", "pending"),
    [
        ("redness > 200", 1, 3),
        ("not redness > 200", 2, 3),
        ("redness > 200 and name = red.png", 1, 1),
        ("redness > 200 or name = lime.png", 2, 2),
    ],
)
def test_old_values_still_match_and_count_as_pending(lib, photos, condition, total, pending):
    analyzer = RednessAnalyzer()
    with register_analyzer(analyzer):
        lib.index(photos, objects=False)
        analyzer.version = "2"

        hits = lib.search(where=condition)
        assert (hits.total, hits.pending) == (total, pending)

        lib.index(objects=False)
        hits = lib.search(where=condition)
        assert (hits.total, hits.pending) == (total, 0)
