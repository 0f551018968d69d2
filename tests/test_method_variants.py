"""The papers' methods with the ontology and on the encoder's vectors, in `search` and `eval`."""

import shutil

import pytest
from PIL import Image
from serving import open_test_client
from support import (
    ColourEncoder,
    PatchDetector,
    get_hit_stems,
    open_fake_library,
    write_object_picture,
)
from terminal import run_command

from semblant import InputError
from semblant.evaluation import evaluate

PAPERS = "gp-sir", "ic-tree", "kernel"
# The background sets how a picture looks, and the objects set its concepts.
PICTURES = {
    "query": ("#c01010", "dog", "cat"),
    "both": ("#1010c0", "dog", "cat"),
    "near_dog": ("#c81818", "dog"),
    "far_dog": ("#10c010", "dog"),
    "car": ("#c01012", "car"),
    "empty": ("#c21010",),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for stem, (colour, *classes) in PICTURES.items():
        objects = [(name, 10 + 40 * index, 10) for index, name in enumerate(classes)]
        write_object_picture(directory / f"{stem}.png", *objects, background_colour=colour)
    return directory


@pytest.fixture(scope="module")
def library(tmp_path_factory, photos):
    with open_fake_library(tmp_path_factory.mktemp("library")) as library:
        for paper in PAPERS:
            library.index(photos, method=paper)
            library.index(photos, method=f"{paper}-encoder-ontology")
        yield library


@pytest.fixture
def library_copy(library, tmp_path):
    with open_fake_library(shutil.copytree(library.path, tmp_path / "copy")) as copy:
        yield copy


def list_stems(hits):
    return [hit.path.stem for hit in hits]


def evaluate_labels(library, labels_by_stem, photos, **options):
    path = library.path.with_name("labels.csv")
    rows = [f"{photos / stem}.png,{label}" for stem, label in labels_by_stem.items()]
    path.write_text("\n".join(["file,label", *rows]))
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}
    return evaluate(path, pictures=photos, library=library.path, **models, **options)


@pytest.mark.parametrize("paper", PAPERS)
def test_encoder_variant_ranks_by_the_embeddings(library, photos, paper):
    path = photos / "empty.png"
    stored_hits = library.search(like=path, method=f"{paper}-encoder", exact=True)
    assert set(list_stems(stored_hits)[-2:]) == {"both", "far_dog"}
    encoded_hits = library.search(like=Image.open(path), method=f"{paper}-encoder", exact=True)
    assert list_stems(encoded_hits) == ["empty", *list_stems(stored_hits)]


@pytest.mark.parametrize("method", ["gp-sir", "kernel", "gp-sir-encoder", "kernel-encoder"])
def test_objects_of_the_query_narrow_and_order_the_hits(library, photos, method):
    options = {"like": photos / "query.png", "method": f"{method}-ontology", "exact": True}
    hits = library.search(**options)
    assert hits.words == {"dog": 1, "cat": 1}
    assert list_stems(hits)[0] == "both"
    assert get_hit_stems(hits) == {"both", "near_dog", "far_dog"}
    assert hits.weaker == 2
    assert hits[1].evidence[0].visual_words == ("dog",)
    assert "visual words dog" in hits[1].why
    assert list(library.search(**options, cutoff=False)[:3]) == list(hits)


def test_distance_orders_pictures_with_as_many_words(library, photos):
    hits = library.search(like=photos / "query.png", method="kernel-encoder-ontology")
    assert list_stems(hits) == ["both", "near_dog", "far_dog"]


@pytest.mark.parametrize("paper", ["gp-sir", "ic-tree"])
def test_hits_are_the_result_set_within_the_sparql_answer(library, photos, paper):
    result_set = library.search(like=photos / "query.png", method=paper, limit=None)
    hits = library.search(like=photos / "query.png", method=f"{paper}-ontology", limit=None)
    answer_paths = set(library.answer(hits).with_any)
    assert {hit.path for hit in hits} == {hit.path for hit in result_set} & answer_paths
    assert 0 < len(hits) < len(result_set)


def test_ic_tree_takes_its_words_from_the_similar_pictures(library, photos):
    hits = library.search(like=photos / "empty.png", method="ic-tree-ontology", limit=1, exact=True)
    assert hits.words == {"dog": 4, "cat": 2, "car": 1}


def test_query_without_words_keeps_the_result_set(library, photos):
    plain_hits, narrowed_hits = (
        library.search(like=photos / "empty.png", method=method)
        for method in ("kernel", "kernel-ontology")
    )
    assert list_stems(narrowed_hits) == list_stems(plain_hits)


def test_outside_example_is_examined_for_its_words(library, tmp_path):
    example = write_object_picture(tmp_path / "new.png", ("car", 90, 50))
    assert list_stems(library.search(like=example, method="kernel-ontology")) == ["car"]


def test_relevant_mark_adds_its_own_narrowed_result_set(library, photos):
    method = "kernel-encoder-ontology"
    hits = library.search(like=photos / "car.png", relevant=[photos / "far_dog.png"], method=method)
    assert get_hit_stems(hits) == {"far_dog", "near_dog", "both", "query"}
    hits = library.search(relevant=[photos / "car.png"], method=method)
    assert list_stems(hits) == ["car"]


def test_ontology_variant_shares_the_index_of_its_method(library):
    expected_methods = [name for paper in PAPERS for name in (paper, f"{paper}-encoder")]
    assert list(library.status().methods) == expected_methods


def test_command_line_and_http_take_a_variant(library, monkeypatch):
    method = "gp-sir-encoder-ontology"
    example = library.search(where="dog and cat")[0]
    expected_paths = [str(hit.path) for hit in library.search(like=example.path, method=method)]
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}
    monkeypatch.setattr("semblant.cli.program.get_model_options", lambda: models)
    arguments = "--like", example.path, "--method", method, "--library", library.path
    assert run_command("search", *arguments).stdout.splitlines() == expected_paths
    with open_test_client(library.path) as client:
        response = client.get("/api/search", params={"like": example.id, "method": method})
    assert [hit["path"] for hit in response.json()["hits"]] == expected_paths
    assert expected_paths


def test_encoder_variant_has_the_picture_limit(library_copy, monkeypatch):
    monkeypatch.setattr("semblant.ingest.paper_pass.MAX_PAPER_PICTURES", 5)
    with pytest.raises(InputError, match="kernel-encoder takes at most 5 pictures"):
        library_copy.index(method="kernel-encoder")


def test_eval_ranks_like_search(library_copy, photos):
    labels = dict.fromkeys(PICTURES, "other") | {"query": "pair", "both": "pair"}
    methods = ["kernel-encoder", "kernel-encoder-ontology"]
    evaluation = evaluate_labels(library_copy, labels, photos, method=methods)
    for result in evaluation.results:
        for sample in (*result.best, *result.worst):
            hits = library_copy.search(like=sample.query, method=result.system, cutoff=False)
            assert [path for path, _ in sample.hits] == [hit.path for hit in hits]
    plain_result, narrowed_result = evaluation.results
    assert plain_result.classes["pair"].figures["R@1"] < 1
    assert narrowed_result.classes["pair"].figures["R@1"] == 1


def test_imported_labels_reach_search_but_not_eval(library_copy, photos):
    labels = dict.fromkeys(PICTURES, "dog")
    method = "kernel-encoder-ontology"
    (before,) = evaluate_labels(library_copy, labels, photos, method=method).results
    library_copy.index(photos, labels=library_copy.path.with_name("labels.csv"))
    assert len(library_copy.search(like=photos / "near_dog.png", method=method)) == 5
    (after,) = evaluate_labels(library_copy, labels, photos, method=method).results
    assert after.figures | {"ms": 0} == before.figures | {"ms": 0}
    assert after.figures["size"] < 5


def test_variants_are_scored_as_they_are_alone(library_copy, photos):
    labels = dict(zip(PICTURES, "aabbcc", strict=True))
    results = evaluate_labels(library_copy, labels, photos, method="variants").results
    assert len(results) == 13
    (together,) = (result for result in results if result.system == "ic-tree-ontology")
    (alone,) = evaluate_labels(library_copy, labels, photos, method="ic-tree-ontology").results
    assert alone.classes.keys() == together.classes.keys()
    assert alone.precision_curve == together.precision_curve
    assert alone.figures["size"] == together.figures["size"]


@pytest.mark.parametrize("sizes", ["5, 2", [2, 5]])
def test_sizes_add_precision_and_recall(library_copy, photos, sizes):
    labels = dict(zip(PICTURES, "aaabbb", strict=True))
    evaluation = evaluate_labels(library_copy, labels, photos, settings={"sizes": sizes})
    (result,) = evaluation.results
    assert result.figures["P@5"] == pytest.approx(2 / 5)
    assert result.figures["R@5"] == 1
    assert result.chance["R@2"] == pytest.approx(2 / 5)
    assert ["First", "results", "P@2", "R@2", "P@5", "R@5"] in map(
        str.split, evaluation.table().splitlines()
    )


@pytest.mark.parametrize("sizes", [0, "ten", "5,", 2.5])
def test_invalid_sizes_are_rejected(library_copy, photos, sizes):
    with pytest.raises(InputError, match="Each of sizes must be an integer"):
        evaluate_labels(
            library_copy, dict.fromkeys(PICTURES, "a"), photos, settings={"sizes": sizes}
        )
