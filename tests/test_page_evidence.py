"""The detail dialog shows each kind of `Hit.evidence`."""

import re
from typing import get_args, get_type_hints
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library, write_coco_file, write_object_picture

from semblant.datatypes.evidence import Evidence

NOTE = "red; first: one, two"  # contains each separator of `Hit.why`
REGION = "looks most like it at the centre"  # the backgrounds are uniform, so no corner is best
DISTANCE = r"distance -?\d+\.\d\d"

# For each kind: the search, the picture to open, the heading, and a pattern for each line.
# In a search, a picture's stem stands for its id.
CASES_BY_KIND = {
    "text": [({"q": "red"}, "dogs", "Your words", ["found in its title, caption or catalogue"])],
    "example": [({"like": "walk"}, "dogs", "The example", ["2 dogs"])],
    "crop": [({"like": "walk", "box": "100,0,200,100"}, "dogs", "The boxed part", [REGION])],
    "paper": [
        (
            {"like": "walk", "method": "kernel"},
            "dogs",
            "Kernel",
            [DISTANCE, r"most alike in \w+, .+", "(in|outside) the query's result set"],
        ),
        (
            {"like": "walk", "method": "ic-tree"},
            "dogs",
            "Ic-tree",
            [r"\d+ matching regions?", DISTANCE],
        ),
    ],
    "feedback": [
        ({"q": "red", "relevant": "walk"}, "walk", "Your marks", ["you marked it good"]),
        (
            {"q": "red", "relevant": "walk"},
            "dogs",
            "Your marks",
            ["ranks higher: it is like walk.png, marked good"],
        ),
        (
            {"q": "red", "irrelevant": "walk"},
            "dogs",
            "Your marks",
            ["ranks lower: it is like walk.png, marked bad"],
        ),
    ],
    "condition": [
        (
            {"where": "animal and not car and note contains first"},
            "dogs",
            "The condition",
            [r"2 animals \(dog\)", "no car found", f"note: {NOTE}"],
        ),
        (
            {"where": "cat or given:dog"},
            "cat",
            "The condition",
            [r"a cat \(your own label\)", "no dog given"],
        ),
    ],
}


@pytest.fixture(scope="module")
def served_library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("evidence")
    photos = directory / "photos"
    write_object_picture(
        photos / "dogs.png", ("dog", 10, 10), ("dog", 50, 10), background_colour="red"
    )
    write_object_picture(photos / "walk.png", ("dog", 10, 10), background_colour="red")
    write_object_picture(photos / "cat.png", background_colour="blue")
    labels = write_coco_file(photos / "coco.json", {"cat.png": [("cat", 10, 10)]}, ["cat"])
    catalogue = directory / "catalogue.csv"
    catalogue.write_text(f'file,note\ndogs.png,"{NOTE}"\n')
    library = open_fake_library(directory / "library")
    library.index(photos, labels=labels, metadata=catalogue)
    for method in ("kernel", "ic-tree"):
        library.index(method=method)
    return library


@pytest.fixture(scope="module")
def base_url(served_library):
    with serve_in_thread(create_app_with_fake_models(served_library.path)) as url:
        yield f"{url}/"


@pytest.fixture(scope="module")
def ids_by_stem(served_library):
    return {hit.path.stem: hit.id for hit in served_library.search(where="name contains png")}


def test_every_kind_of_evidence_has_a_case():
    kinds = set()
    for evidence_class in get_args(Evidence):
        kinds.update(get_args(get_type_hints(evidence_class)["kind"]))
    assert kinds == set(CASES_BY_KIND)


@pytest.mark.parametrize(
    ("search", "stem", "heading", "line_patterns"),
    [pytest.param(*case, id=kind) for kind, cases in CASES_BY_KIND.items() for case in cases],
)
def test_dialog_describes_the_evidence(
    visit, base_url, ids_by_stem, search, stem, heading, line_patterns
):
    params = {name: ids_by_stem.get(value, value) for name, value in search.items()}
    params |= {"position": 2, "picture": ids_by_stem[stem]}

    page = visit(f"{base_url}?{urlencode(params)}")

    lines = page.get_by_label("Why it matched").locator(f"dt:text-is('{heading}') + dd > div")
    expect(lines).to_have_text([re.compile(f"^{pattern}$") for pattern in line_patterns])


def test_a_listing_by_date_has_no_evidence_section(visit, base_url):
    page = visit(base_url)

    page.locator(".tile").first.click()

    expect(page.get_by_label("Details")).to_be_visible()
    expect(page.get_by_label("Why it matched")).to_have_count(0)
