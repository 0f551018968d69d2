"""The papers' methods, through the library."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from support import (
    PatchDetector,
    get_hit_names,
    get_hit_stems,
    open_fake_library,
    write_noisy_scene,
    write_object_picture,
    write_scene_dataset,
    write_solid_picture,
)

from semblant import InputError
from semblant.cli import main

METHODS = "gp-sir", "ic-tree", "kernel"
parametrize_methods = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def scene_directory(tmp_path_factory):
    return write_scene_dataset(tmp_path_factory.mktemp("scenes"))


@pytest.fixture(scope="module")
def indexed_library(tmp_path_factory, scene_directory):
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    for method in METHODS:
        assert library.index(scene_directory, method=method).measured == 24
    return library


@pytest.fixture
def library_copy(indexed_library, tmp_path):
    return open_fake_library(shutil.copytree(indexed_library.path, tmp_path / "copy"))


def get_scene_classes(hits):
    return [hit.path.parent.name for hit in hits]


@parametrize_methods
def test_example_finds_pictures_of_its_class(indexed_library, scene_directory, tmp_path, method):
    indexed_hits = indexed_library.search(
        like=scene_directory / "red/red0.png", method=method, limit=7, cutoff=False
    )
    assert get_hit_stems(indexed_hits) == {f"red{n}" for n in range(1, 8)}
    assert indexed_hits[0].why.startswith(f"{method}: ")
    external_hits = indexed_library.search(
        like=write_noisy_scene(tmp_path / "new.png", "blue", 99), method=method, limit=5
    )
    assert get_scene_classes(external_hits) == ["blue"] * 5


@parametrize_methods
def test_stored_and_computed_descriptors_give_the_same_ranking(
    indexed_library, scene_directory, method
):
    path = scene_directory / "green/green3.png"
    stored_hits, computed_hits = (
        indexed_library.search(like=like, method=method, limit=None, exact=True)
        for like in (path.read_bytes(), Image.open(path))
    )
    assert stored_hits[0].path == path
    assert "distance 0.00" in stored_hits[0].why
    assert get_hit_names(computed_hits) == get_hit_names(stored_hits)
    assert [hit.score for hit in computed_hits] == pytest.approx(
        [hit.score for hit in stored_hits], abs=5e-3
    )


@parametrize_methods
def test_disabling_the_cutoff_extends_the_ranking(indexed_library, scene_directory, method):
    def search_red_example(**options):
        return indexed_library.search(
            like=scene_directory / "red/red0.png", method=method, **options
        )

    cutoff_hits, all_hits = (
        search_red_example(limit=None),
        search_red_example(limit=None, cutoff=False),
    )
    assert len(all_hits) == 23
    assert cutoff_hits.total + cutoff_hits.weaker == 23
    assert list(all_hits[: len(cutoff_hits)]) == list(cutoff_hits)
    assert list(search_red_example(offset=2, limit=3, cutoff=False)) == list(all_hits[2:5])


@parametrize_methods
def test_conditions_and_boxes_combine(indexed_library, scene_directory, tmp_path, method):
    hits = indexed_library.search(
        like=scene_directory / "red/red0.png", where="cat", method=method, cutoff=False
    )
    assert get_scene_classes(hits) == ["blue"] * 8
    halves = Image.new("RGB", (400, 100))
    halves.paste(Image.open(scene_directory / "red/red0.png"))
    halves.paste(Image.open(scene_directory / "green/green0.png"), (200, 0))
    hits = indexed_library.search(like=halves, box=(200, 0, 400, 100), method=method, exact=True)
    assert hits[0].path.name == "green0.png"
    assert "distance 0.00" in hits[0].why


@parametrize_methods
def test_answer_lists_pictures_and_annotations_for_the_visual_words(
    indexed_library, scene_directory, method
):
    hits = indexed_library.search(like=scene_directory / "red/red0.png", method=method, limit=5)
    assert hits.words == {"dog": 1 if method == "gp-sir" else 5}
    answer = indexed_library.answer(hits)
    assert answer.with_all == answer.with_any == tuple(sorted(scene_directory.glob("red/*")))
    (dog,) = answer.annotations
    assert dog.concept == "dog.n.01"
    assert "animal" in dog.hypernyms


def test_gp_sir_takes_its_words_from_the_query(indexed_library, scene_directory, tmp_path):
    query = write_object_picture(
        tmp_path / "q.png", ("cat", 10, 10), ("cat", 50, 10), ("car", 90, 10)
    )
    hits = indexed_library.search(like=query, method="gp-sir")
    assert hits.words == {"cat": 2, "car": 1}
    answer = indexed_library.answer(hits)
    assert answer.with_all == ()
    assert {path.parent.name for path in answer.with_any} == {"blue", "green"}


@parametrize_methods
def test_feedback_reranks_every_method(indexed_library, scene_directory, method):
    feedback = {
        "relevant": [scene_directory / "blue/blue1.png"],
        "irrelevant": [scene_directory / "red/red1.png"],
    }
    hits = indexed_library.search(
        like=scene_directory / "red/red0.png", method=method, limit=None, **feedback
    )
    assert get_scene_classes(hits[:8]) == ["blue"] * 8
    assert "red1" not in get_hit_stems(hits)
    feedback_only_hits = indexed_library.search(
        relevant=feedback["relevant"], method=method, limit=8
    )
    assert get_hit_names(feedback_only_hits)[0] == "blue1.png"
    assert set(get_scene_classes(feedback_only_hits)) == {"blue"}


@parametrize_methods
def test_unsupported_queries_are_refused(indexed_library, scene_directory, lib, method):
    example = scene_directory / "red/red0.png"
    for options in ({"text": "red"}, {"text": "red", "like": example}, {"where": "dog"}):
        with pytest.raises(InputError, match="needs an example and takes no words"):
            indexed_library.search(method=method, **options)
    lib.index(scene_directory)
    with pytest.raises(InputError, match=rf"Library\.index\(method='{method}'\)"):
        lib.search(like=example, method=method)


def test_invalid_method_options_create_no_library(lib, scene_directory):
    with pytest.raises(InputError, match="Choose default, gp-sir, ic-tree, kernel"):
        lib.index(scene_directory, method="gp")
    with pytest.raises(InputError, match="by its objects"):
        lib.index(scene_directory, method="gp-sir", objects=False)
    assert not lib.path.exists()


def test_paper_methods_do_not_change_the_default_ranking(indexed_library, scene_directory, lib):
    lib.index(scene_directory)
    assert indexed_library.status().methods == METHODS
    default_hits, hits_with_methods = (
        library.search("red", limit=None) for library in (lib, indexed_library)
    )
    assert [(hit.path, hit.score) for hit in default_hits] == [
        (hit.path, hit.score) for hit in hits_with_methods
    ]


@parametrize_methods
@pytest.mark.parametrize("new_count", [1, 10], ids=["added", "fitted again"])
def test_new_pictures_are_pending_until_they_are_measured(
    library_copy, scene_directory, tmp_path, method, new_count
):
    new_paths = [
        write_noisy_scene(tmp_path / f"new/{n}.png", "red", 50 + n) for n in range(new_count)
    ]
    library_copy.index(tmp_path / "new")
    options = {
        "like": scene_directory / "red/red0.png",
        "method": method,
        "limit": None,
        "cutoff": False,
    }
    assert library_copy.search(**options).pending == new_count
    assert len(library_copy.search(**options)) == 23
    with pytest.raises(InputError, match="cannot be marked until"):
        library_copy.search(relevant=new_paths, **options)
    assert library_copy.index(method=method).measured == new_count
    hits = library_copy.search(**options)
    assert hits.pending == 0
    assert set(get_scene_classes(hits[: 7 + new_count])) == {"red", "new"}
    assert library_copy.index(method=method).measured == 0
    new_paths[0].unlink()
    write_solid_picture(tmp_path / "new/white.png")
    library_copy.index()
    assert new_paths[0] not in [hit.path for hit in library_copy.search(**options)]


@parametrize_methods
def test_truncated_index_is_rebuilt_from_stored_descriptors(library_copy, scene_directory, method):
    options = {"like": scene_directory / "red/red0.png", "method": method}
    before = list(library_copy.search(**options))
    for path in library_copy.path.glob("index/*"):
        path.write_bytes(path.read_bytes()[:300])
    library_copy.close()
    assert list(library_copy.search(**options)) == before
    assert "was lost" in library_copy.search(**options).notes[0]
    assert library_copy.index(method=method).measured == 0
    assert sum(path.stat().st_size > 300 for path in library_copy.path.glob("index/*")) == 1


@parametrize_methods
@pytest.mark.parametrize("sizes", [[(1, 1)], [(16, 16), (17, 17), (3000, 2)]])
def test_solid_pictures_and_tiny_libraries_give_finite_scores(lib, tmp_path, method, sizes):
    for number, size in enumerate(sizes):
        write_solid_picture(tmp_path / f"photos/{number}.png", "white", size)
    lib.index(tmp_path / "photos", method=method)
    for like in (Image.new("RGB", (5, 5), "black"), Image.new("RGB", (5, 5), "white")):
        scores = [hit.score for hit in lib.search(like=like, method=method, cutoff=False)]
        assert np.isfinite(scores).tolist() == [True] * len(sizes)


def test_too_many_pictures_are_refused_before_any_is_opened(
    lib, encoder, scene_directory, monkeypatch
):
    monkeypatch.setattr("semblant.ingest.paper_pass.MAX_PAPER_PICTURES", 20)
    with pytest.raises(InputError, match="at most 20 pictures"):
        lib.index(scene_directory, method="kernel")
    assert not encoder.encoded_images
    lib.index(scene_directory)
    assert lib.index(scene_directory / "red", method="kernel").measured == 8
    with pytest.raises(InputError, match="at most 20 pictures"):
        lib.index(method="kernel")


class HalfMaskDetector(PatchDetector):
    """Returns masks that cover the left or the right half of each box."""

    def __init__(self, half):
        super().__init__()
        self.mask = np.repeat([[half == "left", half == "right"]] * 28, 14, axis=1)
        self.name = replace(PatchDetector.name, revision=half)

    def detect(self, image, *, bulk):
        detections = super().detect(image, bulk=bulk)
        return replace(detections, masks=np.repeat(self.mask[None], len(detections.scores), axis=0))


def test_detector_masks_are_stored_and_used(scene_directory, tmp_path):
    path = scene_directory / "red/red0.png"
    scores = []
    for half in ("left", "right"):
        lib = open_fake_library(tmp_path / "library", detector=HalfMaskDetector(half))
        lib.index(scene_directory, objects=True)
        lib.index(method="gp-sir")
        (dog,) = lib.describe(path).objects
        assert dog.mask.sum() == 450
        assert dog.mask[dog.box.top, dog.box.left] == (half == "left")
        hits = lib.search(like=Image.open(path), method="gp-sir", exact=True)
        assert "distance 0.00" in hits[0].why
        scores.append(hits[1].score)
    assert scores[0] != scores[1]


def test_real_photographs_on_the_command_line(real, samples, tmp_path):
    library = shutil.copytree(real.path, tmp_path / "library")

    def run_command(*arguments):
        result = CliRunner().invoke(main, [*map(str, arguments), "--library", str(library)])
        assert result.exit_code == 0, result.output
        return result.stdout

    for method in METHODS:
        assert "Measured 18 pictures" in run_command("index", "--method", method)
        search_arguments = "search", "--method", method, "--like", samples / "motorcycle_left.png"
        assert run_command(*search_arguments).splitlines()[0] == str(
            samples / "motorcycle_right.png"
        )
    search_arguments = "search", "--method", "gp-sir", "--like", samples / "chelsea.png", "--answer"
    assert json.loads(run_command(*search_arguments, "--json"))["with_all"] == [
        str(samples / "chelsea.png")
    ]
    assert run_command(*search_arguments).startswith("cat")
    feedback_arguments = (
        "--relevant",
        samples / "coffee.png",
        "--irrelevant",
        samples / "chelsea.png",
    )
    lines = run_command("search", "a cat", *feedback_arguments).splitlines()
    assert lines[0] == str(samples / "coffee.png")
    assert str(samples / "chelsea.png") not in lines


@pytest.mark.parametrize("method", ["default", *METHODS])
def test_an_irrelevant_mark_does_not_favour_outliers(
    library_copy, scene_directory, tmp_path, method
):
    for colour in ("black", "white", "yellow"):
        write_solid_picture(tmp_path / f"odd/{colour}.png")
    library_copy.index(tmp_path / "odd", method=method)
    for irrelevant_name in ("red/red1.png", "blue/blue1.png"):
        feedback = {"irrelevant": [scene_directory / irrelevant_name], "cutoff": False, "limit": 5}
        assert (
            get_scene_classes(
                library_copy.search(
                    like=scene_directory / "red/red0.png", method=method, **feedback
                )
            )
            == ["red"] * 5
        )


@parametrize_methods
def test_method_is_refitted_when_the_library_changes(lib, scene_directory, tmp_path, method):
    def list_index_files():
        return {path.name for path in lib.path.glob("index/*")}

    lib.index(scene_directory, method=method, objects=method == "gp-sir")
    first_files = list_index_files()
    lib.index(method=method)
    second_files = list_index_files()
    assert (first_files == second_files) == (method == "gp-sir")  # others refit on objects
    lib.index(method=method)
    assert list_index_files() == second_files
    lib.forget(scene_directory)
    lib.index(scene_directory / "red", method=method)
    assert list_index_files() != second_files
