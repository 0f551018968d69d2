import numpy as np
import pytest
from scipy.optimize import minimize
from support import get_hit_names, get_hit_stems, write_object_picture, write_solid_picture

from semblant import InputError
from semblant.ranking.feedback import solve_svm_weights

COLOURS = "red", "orangered", "orange", "crimson", "deeppink", "blue", "navy", "lime", "green"


@pytest.fixture
def get_path(lib, tmp_path):
    for colour in COLOURS:
        write_solid_picture(tmp_path / f"photos/{colour}.png")
    lib.index(tmp_path / "photos")
    return lambda colour: tmp_path / f"photos/{colour}.png"


def test_feedback_reorders_similar_hits(lib, get_path):
    def get_rank(relevant, irrelevant, colour):
        hits = lib.search(
            like=get_path("red"), relevant=[get_path(relevant)], irrelevant=[get_path(irrelevant)]
        )
        assert irrelevant not in get_hit_stems(hits)
        return get_hit_names(hits).index(f"{colour}.png")

    assert get_rank("orange", "deeppink", "orangered") < get_rank("orange", "deeppink", "crimson")
    assert get_rank("deeppink", "orange", "crimson") < get_rank("deeppink", "orange", "orangered")


def test_relevant_pictures_alone_form_a_query(lib, get_path):
    hits = lib.search(relevant=get_path("navy"))
    assert get_hit_names(hits[:2]) == ["navy.png", "blue.png"]
    assert "red" not in get_hit_stems(hits)
    assert hits[0].why.endswith("marked relevant")
    assert hits[1].why.endswith("most like the relevant navy.png")


def test_kernel_ranks_two_relevant_clusters_above_the_pictures_between(lib, tmp_path):
    for n, hue in enumerate(range(0, 130, 10)):
        write_solid_picture(tmp_path / f"hues/{n}.png", f"hsv({hue},100%,100%)")
    lib.index(tmp_path / "hues")
    relevant, irrelevant = (
        [tmp_path / f"hues/{n}.png" for n in indices] for indices in ((0, 12), (6,))
    )
    hits = lib.search(relevant=relevant, irrelevant=irrelevant, cutoff=False)
    assert get_hit_stems(hits[:4]) == {"0", "1", "11", "12"}
    assert get_hit_stems(hits[-2:]) == {"5", "7"}


def test_irrelevant_picture_lowers_similar_pictures(lib, get_path):
    def get_score_gap(**feedback):
        scores = {
            hit.path.stem: hit.score for hit in lib.search("purple", cutoff=False, **feedback)
        }
        return scores["navy"] - scores["crimson"]

    assert get_score_gap(irrelevant=[get_path("blue")]) < get_score_gap(
        irrelevant=[get_path("red")]
    )


def test_condition_applies_regardless_of_feedback(lib, tmp_path):
    for background_colour in ("red", "blue", "navy"):
        write_object_picture(
            tmp_path / f"photos/{background_colour}.png",
            ("dog", 5, 5),
            background_colour=background_colour,
        )
    picture_without_dog = write_object_picture(
        tmp_path / "photos/none.png", background_colour="blue"
    )
    lib.index(tmp_path / "photos")
    assert get_hit_names(lib.search(where="dog", relevant=[picture_without_dog])) == [
        "blue.png",
        "navy.png",
        "red.png",
    ]
    blue = tmp_path / "photos/blue.png"
    assert get_hit_names(lib.search(where="dog", irrelevant=[blue])) == ["red.png", "navy.png"]


def test_feedback_accepts_a_hit_a_path_or_a_copy(lib, get_path, tmp_path, monkeypatch):
    (hit,) = lib.search("navy", limit=1)
    expected = [result.score for result in lib.search("red", relevant=[hit])]
    copy = tmp_path / "copy.png"
    copy.write_bytes(hit.path.read_bytes())
    monkeypatch.chdir(tmp_path / "photos")
    for feedback in (hit, "navy.png", ["../photos/navy.png", hit.path], iter([copy])):
        assert [result.score for result in lib.search("red", relevant=feedback)] == expected
    hit.path.unlink()  # simulates an offline drive
    assert [result.score for result in lib.search("red", relevant=[hit.path])] == expected


def test_invalid_feedback_is_rejected(lib, get_path, tmp_path):
    for feedback, message in [
        (
            {"relevant": [get_path("red")], "irrelevant": [get_path("red")]},
            "both relevant and irrelevant",
        ),
        (
            {"relevant": [write_solid_picture(tmp_path / "white.png")]},
            "white.png is not in the library",
        ),
        ({"irrelevant": [3.5]}, "a hit or its path"),
        ({"relevant": [f"{n}.png" for n in range(1001)]}, "limit of 1,000"),
    ]:
        with pytest.raises(InputError, match=message):
            lib.search("red", **feedback)
    with pytest.raises(InputError, match="Say what to look for"):
        lib.search(irrelevant=[get_path("red")])


@pytest.mark.parametrize("seed", range(10))
def test_svm_weights_solve_the_dual_problem(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(40, 3))
    signs = np.sign(points[:, 0] + rng.normal(0, 0.3, 40))
    margins = np.where(signs > 0, 1, -0.3)
    cost = 5
    gram = np.exp(-np.square(points[:, None] - points).sum(axis=2) / 4)
    hessian = gram * np.outer(signs, signs) + np.eye(40) / cost

    def evaluate_dual(alphas):
        return alphas @ hessian @ alphas / 2 - alphas @ abs(margins), hessian @ alphas - abs(
            margins
        )

    alphas = minimize(evaluate_dual, np.zeros(40), jac=True, bounds=[(0, None)] * 40, tol=1e-14).x
    assert 0 < np.count_nonzero(alphas) < 40
    assert solve_svm_weights(gram, margins, cost) == pytest.approx(alphas * signs, abs=1e-4)
