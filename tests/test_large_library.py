"""Searches of a library that is large enough to have a vector index."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from bulk_indexing import use_fast_indexing
from click.testing import CliRunner
from PIL import Image
from support import (
    QUADRANT_BOXES,
    ColourEncoder,
    PatchDetector,
    compute_mean_recall,
    generate_clustered_vectors,
    write_solid_picture,
)

from semblant import Box, Library
from semblant.cli import main
from semblant.common.arrays import normalize_vectors
from semblant.datatypes.text_line import TextLine
from semblant.detections import Detections
from semblant.encoding import Encoding, Space
from semblant.ocr.repository import TextRepository
from semblant.ranking.calibration import LogisticModel
from semblant.search import picture_text_term
from semblant.storage.database import open_writer
from semblant.vision.encoder import Baselines, EncodedText

PICTURE_COUNT = 8400
EXTRA_COUNT = 700
TYPICAL_VECTORS = generate_clustered_vectors(4 * (PICTURE_COUNT + EXTRA_COUNT)).reshape(-1, 4, 64)
OUTLIER_VECTORS = generate_clustered_vectors(4 * EXTRA_COUNT, center_seed=7)[:, ::-1].reshape(
    -1, 4, 64
)
NEAR_DUPLICATE_VECTORS = normalize_vectors(
    TYPICAL_VECTORS[0]
    + np.random.default_rng(0).normal(0, 0.004, OUTLIER_VECTORS.shape).astype("f4")
)
REGION_VECTORS = np.concatenate([TYPICAL_VECTORS, OUTLIER_VECTORS, NEAR_DUPLICATE_VECTORS])
TEXT_VECTORS = generate_clustered_vectors(30, seed=1)


def decode_picture_number(image):
    red, green, _ = image.getpixel((0, 0))
    return red * 256 + green


class NumberEncoder(ColourEncoder):
    """Looks up vectors by a picture's colour, or by a text's trailing number (default 0)."""

    def __init__(self):
        self.space = Space("numbers", "1", "none", dimensions=64, regions=4)

    def encode_picture(self, image):
        return Encoding(
            self.encode_example(image), REGION_VECTORS[decode_picture_number(image)], QUADRANT_BOXES
        )

    def encode_example(self, image):
        return normalize_vectors(REGION_VECTORS[decode_picture_number(image)].sum(axis=0))

    def encode_text(self, text):
        last_word = text.split()[-1]
        return EncodedText(
            TEXT_VECTORS[int(last_word) if last_word.isdigit() else 0], len(text.split()), cut=False
        )

    def baselines(self):
        return Baselines(*np.zeros((2, 64), np.float32))


class NumberDetector(PatchDetector):
    """Detects a person in every third picture and a dog in every 200th."""

    def detect(self, image, *, bulk):
        number = decode_picture_number(image)
        classes = np.flatnonzero([number % 3 == 0, number % 200 == 0])
        scores = np.full(len(classes), 0.9 + number % 97 / 1000, np.float32)
        return Detections(classes, scores, QUADRANT_BOXES[classes])


def add_pictures(directory, numbers):
    directory.mkdir()
    for number in numbers:
        Image.new("RGB", (8, 8), (*divmod(number, 256), 0)).save(directory / f"{number}.png")
        os.utime(directory / f"{number}.png", (0, 1e9 + number * 7919 % 10007 * 60))
    return directory


def open_library(path, **options):
    return Library(path, encoder=NumberEncoder(), detector=NumberDetector(), **options)


@pytest.fixture(scope="module", autouse=True)
def commit_once_per_pass():
    """The index is fitted at a commit, so timed commits would make recall depend on the load."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("semblant.execution.threads._COMMIT_INTERVAL_SECONDS", float("inf"))
        yield


@pytest.fixture(scope="module", autouse=True)
def speed_up_indexing():
    with pytest.MonkeyPatch.context() as patch:
        use_fast_indexing(patch)
        yield


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return add_pictures(tmp_path_factory.mktemp("large") / "photos", range(PICTURE_COUNT))


@pytest.fixture(scope="module")
def large_library(photos):
    """A library shared between tests, which must not modify it."""
    library = open_library(photos.with_name("library"))
    library.index(photos)
    return library


@pytest.fixture
def copied_library(large_library, tmp_path):
    return open_library(shutil.copytree(large_library.path, tmp_path / "copy"))


def get_hit_ids(hits):
    return [hit.id for hit in hits]


def compute_recall(library, queries):
    pairs = [
        [get_hit_ids(library.search(**query, exact=exact)) for exact in (False, True)]
        for query in queries
    ]
    return compute_mean_recall(*zip(*pairs, strict=True))


TEXT_QUERIES = [{"text": f"number {n}"} for n in range(12)]


@pytest.mark.parametrize("where", [None, "person", "not person", "dog", 'name contains "7"'])
def test_index_recall_matches_exact_search(large_library, photos, where):
    examples = [{"like": photos / f"{n}.png"} for n in (1, 200, 600, 4321)]
    box_queries = [example | {"box": (0, 0, 8, 8)} for example in examples]
    combined_queries = [
        example | text_query for example, text_query in zip(examples, TEXT_QUERIES, strict=False)
    ]
    for queries in (TEXT_QUERIES, examples, box_queries, combined_queries):
        assert (
            compute_recall(large_library, [query | {"where": where} for query in queries]) >= 0.95
        )


@pytest.mark.parametrize("text", ["dog", "no person", "dog without a person", "dog or cat"])
def test_concept_queries_match_exact_search(large_library, text):
    assert get_hit_ids(large_library.search(text)) == get_hit_ids(
        large_library.search(text, exact=True)
    )


@pytest.mark.parametrize("cutoff", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "one dog",
        "one dog runs along 3",
        "beach without people",
        "dogs and cars",
        "beach not like 4",
    ],
)
def test_interpreted_phrases_keep_the_recall_of_the_index(large_library, text, cutoff):
    assert large_library.search(text).interpretation
    assert compute_recall(large_library, [{"text": text, "cutoff": cutoff}]) >= 0.95


def test_scores_and_explanations_match_exact_search(large_library):
    exact = {hit.id: hit for hit in large_library.search("number 1", limit=100, exact=True)}
    for hit in large_library.search("number 1"):
        assert hit.why == exact[hit.id].why
        assert hit.box == exact[hit.id].box
        assert hit.score == pytest.approx(exact[hit.id].score, abs=1e-6)


def test_pages_have_no_overlaps_or_gaps(large_library):
    pages = [
        get_hit_ids(large_library.search("number 2", limit=15, offset=start))
        for start in range(0, 120, 15)
    ]
    assert sorted(np.ravel(pages)) == sorted(
        set(get_hit_ids(large_library.search("number 2", limit=120)))
    )
    assert len(large_library.search("number 2", offset=PICTURE_COUNT - 3)) == 3


@pytest.mark.parametrize("text", ["number 5", "dog"])
def test_date_sort_returns_the_newest_matches_first(large_library, monkeypatch, text):
    model = LogisticModel({"fit": 9.0}, -1.5)
    monkeypatch.setattr(
        "semblant.session.read_session.load_calibration_models", lambda space: {"words": model}
    )
    monkeypatch.setattr("semblant.search.pagination._MIN_BATCH_SIZE", 64)
    monkeypatch.setattr("semblant.search.pagination._MIN_SCORED_COUNT_FOR_INDEX", 256)
    for offset in (0, 20, 300):
        query = {"text": text, "sort": "date", "offset": offset}
        assert get_hit_ids(large_library.search(**query)) == get_hit_ids(
            large_library.search(**query, exact=True)
        )
    assert len(large_library.search(text, sort="date")) == 20
    if text != "dog":
        assert not large_library.search(text, sort="date").exact  # older pictures were not scored


def test_vectors_and_several_examples_keep_the_recall_of_the_index(large_library, photos):
    vectors = [{"like": vector} for vector in (*TEXT_VECTORS[:4], TEXT_VECTORS[4:7])]
    pictures = [{"like": [photos / f"{number}.png" for number in (1, 200, 4321)]}]
    for queries in (vectors, pictures):
        assert compute_recall(large_library, queries) >= 0.95
    assert not large_library.search(like=TEXT_VECTORS[0]).exact


@pytest.mark.parametrize("sort", ["name desc", "colour, name"])
def test_field_sort_scores_only_the_leading_pictures(large_library, sort):
    query = {"text": "number 5", "sort": sort, "offset": 30}
    hits = large_library.search(**query)
    assert get_hit_ids(hits) == get_hit_ids(large_library.search(**query, exact=True))
    assert len(hits) == 20
    assert not hits.exact


def test_total_reports_whether_it_is_exact(large_library, monkeypatch):
    hits = large_library.search("number 3")
    assert not hits.exact
    assert 20 < hits.total < PICTURE_COUNT / 4
    for options in ({"exact": True}, {"limit": 0}):
        hits = large_library.search("number 3", **options)
        assert hits.total == PICTURE_COUNT
        assert hits.exact is True
    assert large_library.search("number 3", cutoff=False).total == PICTURE_COUNT
    monkeypatch.setattr(
        "semblant.session.model_selection.select_encoder", lambda *_: NumberEncoder()
    )
    monkeypatch.setattr("semblant.session.model_selection.DetrDetector", NumberDetector)
    arguments = ["search", "number 3", "--library", str(large_library.path)]
    assert " or more. " in CliRunner().invoke(main, arguments).stderr
    assert "of 8,400. " in CliRunner().invoke(main, [*arguments, "--exact"]).stderr


def test_search_reflects_added_and_forgotten_pictures(copied_library, tmp_path):
    before = get_hit_ids(copied_library.search("number 4"))
    for start, end in (
        (PICTURE_COUNT, PICTURE_COUNT + 5),
        (PICTURE_COUNT + 5, PICTURE_COUNT + 300),
        (PICTURE_COUNT + 300, PICTURE_COUNT + EXTRA_COUNT),
    ):
        directory = add_pictures(tmp_path / str(start), range(start, end))
        copied_library.index(directory, objects=False)
        for path in (directory / f"{start}.png", directory / f"{end - 1}.png"):
            assert copied_library.search(like=path.read_bytes())[0].path == path
    assert compute_recall(copied_library, TEXT_QUERIES) >= 0.95
    assert (
        len(list(copied_library.path.glob("index/*"))) == 3
    )  # the codebook, the old codes and the new
    for directory in tmp_path.glob("8*"):
        copied_library.forget(directory)
    assert get_hit_ids(copied_library.search("number 4")) == before


def test_a_search_during_indexing_sees_every_committed_picture(
    copied_library, tmp_path, monkeypatch
):
    monkeypatch.setattr("semblant.execution.threads._COMMIT_INTERVAL_SECONDS", 0.02)
    directory = add_pictures(tmp_path / "more", range(PICTURE_COUNT, PICTURE_COUNT + EXTRA_COUNT))
    seen_ids = set()
    with ThreadPoolExecutor(1) as executor:
        writer = executor.submit(open_library(copied_library.path).index, directory, objects=False)
        while not writer.done():
            for hit in copied_library.search(where=f'folder = "{directory}"', limit=None)[-1:]:
                assert copied_library.search(like=hit.path.read_bytes())[0].id == hit.id
                seen_ids.add(hit.id)
    assert writer.result().added == EXTRA_COUNT
    assert len(seen_ids) > 1


@pytest.mark.parametrize(
    ("first", "count"),
    [
        (PICTURE_COUNT + EXTRA_COUNT, 257),
        (PICTURE_COUNT + EXTRA_COUNT, EXTRA_COUNT),
        (PICTURE_COUNT + 2 * EXTRA_COUNT, EXTRA_COUNT),
    ],
)
def test_new_outliers_and_near_duplicates_are_found(copied_library, tmp_path, first, count):
    directory = add_pictures(tmp_path / "new", range(first, first + count))
    copied_library.index(directory, objects=False)
    examples = [directory / f"{first + 20 * n}.png" for n in range(10)]
    assert compute_recall(copied_library, [{"like": example} for example in examples]) >= 0.95
    assert [
        copied_library.search(like=example.read_bytes())[0].path for example in examples
    ] == examples


@pytest.mark.parametrize("min_similarity", [0.4, 0.56, 0.62, 2])
def test_cutoff_matches_exact_search(large_library, photos, monkeypatch, min_similarity):
    models = {
        "words": LogisticModel({"fit": 30}, -30 * min_similarity),
        "example": LogisticModel({"fit": 9}, -6),
    }
    monkeypatch.setattr(
        "semblant.session.read_session.load_calibration_models", lambda space: models
    )
    combined_queries = [
        text_query | {"like": photos / f"{n}.png"} for n, text_query in enumerate(TEXT_QUERIES[:4])
    ]
    actual, expected = (
        {
            (n, hit.id)
            for n, query in enumerate(TEXT_QUERIES + combined_queries)
            for hit in large_library.search(**query, exact=exact)
        }
        for exact in (False, True)
    )
    assert len(expected & actual) >= 0.97 * len(expected | actual)
    assert (len(expected) > 0) == (min_similarity < 2)


def test_relative_directory_is_resolved_against_the_working_directory(
    large_library, photos, monkeypatch, tmp_path
):
    for directory, total in ((photos, PICTURE_COUNT), (tmp_path, 0)):
        monkeypatch.chdir(directory)
        assert large_library.search(where='folder = "."').total == total


def test_index_with_a_corrupt_header_is_rebuilt(copied_library):
    for path in copied_library.path.glob("index/*"):
        path.write_bytes(path.read_bytes().replace(b"ilar", bytes(4)))
    assert copied_library.search("number 5").exact
    copied_library.index()
    assert not copied_library.search("number 5").exact


@pytest.mark.parametrize(
    "corrupt_file", [lambda path: path.unlink(), lambda path: path.write_text("x")]
)
@pytest.mark.parametrize("file_index", [0, -1])
def test_lost_index_falls_back_to_exact_search_and_is_rebuilt(
    copied_library, corrupt_file, file_index
):
    corrupt_file(
        sorted(copied_library.path.glob("index/*"), key=lambda path: path.stat().st_size)[
            file_index
        ]
    )
    assert get_hit_ids(copied_library.search("number 5")) == get_hit_ids(
        copied_library.search("number 5", exact=True)
    )
    copied_library.index()
    assert not copied_library.search("number 5").exact
    assert compute_recall(copied_library, TEXT_QUERIES) >= 0.95


def test_interrupted_index_build_leaves_no_temporary_files(copied_library):
    def interrupt_index_build(progress):
        if progress.stage == "Building the index" and progress.done:
            raise KeyboardInterrupt

    shutil.rmtree(copied_library.path / "index")
    user_file = write_solid_picture(copied_library.path / "index/red.png")
    with pytest.raises(KeyboardInterrupt):
        open_library(copied_library.path, progress=interrupt_index_build).index()
    assert len(copied_library.search("number 6")) == 20
    copied_library.index()
    user_file.unlink()  # the user's file is still there
    assert len(list(copied_library.path.glob("index/*"))) == 2


@pytest.mark.parametrize("query", [{}, {"text": "number 3"}, {"text": "dog", "where": "person"}])
def test_feedback_recall_matches_exact_search(large_library, photos, query):
    relevant, irrelevant = (
        [photos / f"{n}.png" for n in numbers] for numbers in ((3, 600, 4200), (1200, 7))
    )
    queries = [
        query | {"relevant": relevant, "irrelevant": irrelevant},
        query | {"relevant": relevant},
    ]
    assert (
        compute_recall(
            large_library, [feedback_query | {"cutoff": False} for feedback_query in queries]
        )
        >= 0.95
    )


def test_printed_words_are_found_outside_the_nearest_leaves(copied_library, monkeypatch):
    # NumberEncoder's scores reach 0.73, which is far above the real encoder's.
    weights = picture_text_term._VERBATIM_WEIGHTS._replace(min_score=1)
    monkeypatch.setattr(picture_text_term, "_VERBATIM_WEIGHTS", weights)
    expected_ids = get_hit_ids(copied_library.search("voucher QX73ZP", limit=None))[-3:]
    with open_writer(copied_library.path) as db:
        for picture_id in expected_ids:
            line = TextLine("Voucher QX73ZP", Box(0, 0, 8, 8))
            TextRepository(db, space_id=1).store_lines(picture_id, [line])
        db.commit()

    hits = copied_library.search("voucher QX73ZP")

    assert not hits.exact
    assert get_hit_ids(hits)[:3] == expected_ids
