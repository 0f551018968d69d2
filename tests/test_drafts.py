"""`index(fast=True)` and the upgrade of its drafts, with the real models."""

import shutil

import numpy as np
import pytest
from PIL import Image
from videos import create_scene, write_video

from semblant import InputError, Library
from semblant.analysis.executors import Executors
from semblant.storage.pictures import PictureRepository

FILE_NAMES = ("astronaut.png", "chelsea.png", "coffee.png")


@pytest.fixture(scope="module")
def picture_directory(tmp_path_factory, samples):
    directory = tmp_path_factory.mktemp("draft-pictures")
    for name in FILE_NAMES:
        shutil.copy(samples / name, directory)
    return directory


@pytest.fixture(scope="module")
def draft_library_path(tmp_path_factory, picture_directory):
    path = tmp_path_factory.mktemp("drafts")
    with Library(path) as library:
        library.index(picture_directory, fast=True, text=False)
    return path


@pytest.fixture
def draft_library(draft_library_path, tmp_path):
    with Library(shutil.copytree(draft_library_path, tmp_path / "library")) as library:
        yield library


def get_results(library, text):
    hits = library.search(text, cutoff=False, limit=None)
    return {
        hit.path.name: (round(hit.score, 3), hit.box) for hit in hits if hit.path.name in FILE_NAMES
    }


def get_embeddings(library):
    by_name = {path.name: vector for path, vector in zip(*library.vectors(), strict=True)}
    return np.array([by_name[name] for name in FILE_NAMES], np.float32)


def test_drafts_are_searchable_and_approximate(draft_library, real):
    cosines = np.vecdot(get_embeddings(draft_library), get_embeddings(real))

    assert draft_library.search("a cat")[0].path.name == "chelsea.png"
    assert [hit.path.name for hit in draft_library.search(where="cup = 1")] == ["coffee.png"]
    assert np.all((cosines > 0.9) & (cosines < 0.999))
    assert draft_library.status().drafts == 3
    assert draft_library.check().ok


def test_another_fast_run_keeps_the_drafts(draft_library):
    report = draft_library.index(fast=True, text=False)

    assert (report.upgraded, report.examined, draft_library.status().drafts) == (0, 0, 3)


def test_a_plain_run_gives_the_results_of_a_library_without_drafts(draft_library, real):
    ids = {hit.path: hit.id for hit in draft_library.search("a cat", cutoff=False)}

    first_report = draft_library.index(objects=False, text=False)
    assert (first_report.upgraded, draft_library.status().drafts) == (3, 3)
    second_report = draft_library.index(text=False)

    assert (second_report.upgraded, second_report.examined) == (0, 3)
    assert draft_library.status().drafts == 0
    assert np.array_equal(get_embeddings(draft_library), get_embeddings(real))
    for text in ("a cat", "cup", "a woman with a flag"):
        assert get_results(draft_library, text) == get_results(real, text)
    assert {hit.path: hit.id for hit in draft_library.search("a cat", cutoff=False)} == ids
    assert draft_library.check().ok


def test_an_upgrade_that_stops_before_its_commit_is_completed(draft_library, real, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(PictureRepository, "set_vector_checksums", interrupt)
        with pytest.raises(KeyboardInterrupt):
            draft_library.index(objects=False, text=False)
    assert draft_library.check().ok

    assert draft_library.index(objects=False, text=False).upgraded == 3
    assert np.array_equal(get_embeddings(draft_library), get_embeddings(real))
    assert draft_library.check().ok


def test_a_corrupt_draft_is_reported(draft_library):
    with (draft_library.path / "vectors/1.whole").open("r+b") as file:
        file.write(bytes(100))

    assert not draft_library.check().ok


def test_a_corrupt_draft_that_an_upgrade_passed_over_is_reported(draft_library, tmp_path):
    (tmp_path / "empty").mkdir()
    assert draft_library.index(tmp_path / "empty", objects=False, text=False).upgraded == 0
    with (draft_library.path / "vectors/1.whole").open("r+b") as file:
        file.write(bytes(100))

    assert not draft_library.check().ok


def test_a_video_is_a_draft_even_if_the_stills_ran_on_a_gpu(tmp_path, monkeypatch):
    def report_gpu(executors, *arguments):
        executors.report.device = "cuda:0"

    (tmp_path / "videos").mkdir()
    write_video(tmp_path / "videos/clip.mp4", [create_scene(0)] * 4)
    with Library(tmp_path / "library") as library:
        with monkeypatch.context() as patch:
            patch.setattr(Executors, "get_device_pool", report_gpu)
            library.index(tmp_path / "videos", fast=True, text=False)
        assert library.status().drafts == 1

        report = library.index(text=False)

        assert (report.upgraded, report.examined) == (1, 1)
        assert library.status().drafts == 0
        assert library.check().ok


def test_fast_refuses_other_models_and_methods(lib, photos):
    with pytest.raises(InputError, match="default encoder"):
        lib.index(photos, fast=True)
    with pytest.raises(InputError, match="method="):
        lib.index(photos, fast=True, method="kernel")


@pytest.mark.slow
def test_an_upgrade_replaces_the_codes_of_the_vector_index(tmp_path, samples, monkeypatch):
    monkeypatch.setattr("semblant.analysis.index_writer._MIN_INDEXED_PICTURES", 64)
    monkeypatch.setattr("semblant.analysis.index_writer._MAX_UNINDEXED_PICTURES", 8)
    (tmp_path / "crops").mkdir()
    for path in sorted(samples.iterdir())[:8]:
        for index in range(8):
            image = Image.open(path).convert("RGB").rotate(index * 10)
            image.save(tmp_path / "crops" / f"{path.stem}-{index}.jpg")

    with Library(tmp_path / "library") as library:
        library.index(tmp_path / "crops", fast=True, objects=False, text=False)
        draft_files = set(library.path.glob("index/*"))
        library.index(objects=False, text=False)
        upgraded_files = set(library.path.glob("index/*"))
        library.index(objects=False, text=False)

        assert draft_files
        assert upgraded_files
        assert draft_files.isdisjoint(upgraded_files)
        assert set(library.path.glob("index/*")) == upgraded_files
        assert library.check().ok
