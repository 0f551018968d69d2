"""Outliers, clusters, diverse samples and the embedding plot."""

import shutil

import numpy as np
import pytest
from curated_pictures import OUTLIER_NAMES, PICTURE_COUNT, create_curated_library
from support import get_hit_names, open_fake_library, write_object_picture, write_solid_picture
from video_scenes import write_scene_video

from semblant import InputError
from semblant.curation import clusters, diversity, layout, outliers, plot
from semblant.curation.labels import sampling

ANIMALS_AND_CARS = "animal or car"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return create_curated_library(tmp_path_factory.mktemp("curation"))


def get_classes(paths):
    return {path.name[:3] for path in paths}


def run_all_operations(library, **search):
    """Return the paths that each operation covers."""
    return [
        [hit.path for hit in library.find_outliers(**search)],
        [hit.path for hit in library.select_diverse(1000, **search)],
        [path for cluster in library.cluster_pictures(1000, **search) for path in cluster.paths],
        list(library.plot_embeddings(**search).paths),
    ]


def test_outliers_come_first(library):
    hits = library.find_outliers()
    assert set(get_hit_names(hits[:2])) == OUTLIER_NAMES
    assert len(hits) == PICTURE_COUNT
    page = library.find_outliers(limit=2, offset=1)
    assert list(page) == list(hits[1:3])
    assert page.total == PICTURE_COUNT


def test_outliers_are_relative_to_the_selection(library):
    assert get_hit_names(library.find_outliers(where="given:car", limit=1)) == ["cat0.png"]


def test_a_group_of_similar_outliers_is_found(lib, tmp_path):
    for index in range(100):
        write_solid_picture(tmp_path / f"data/{index}.png", (150 + index, index * 7 % 90, 40))
    for index in range(4):
        write_solid_picture(tmp_path / f"data/blue{index}.png", (0, 0, 250 + index))
    lib.index(tmp_path / "data", objects=False)
    assert get_classes(hit.path for hit in lib.find_outliers(limit=4)) == {"blu"}


def test_clusters_are_named_by_their_concepts(library):
    actual = library.cluster_pictures(3, where=ANIMALS_AND_CARS)
    assert [cluster.name for cluster in actual] == ["dog", "car", "cat"]
    assert [get_classes(cluster.paths) for cluster in actual] == [{"dog"}, {"car"}, {"cat"}]
    assert actual[0].concepts == {"dog": 1.0}
    assert library.picture(actual[0].picture_ids[0]).path == actual[0].paths[0]


def test_cluster_names_are_unique(library):
    names = [cluster.name for cluster in library.cluster_pictures(3, where="dog")]
    assert names == ["dog", "dog (2)", "dog (3)"]


def test_a_diverse_sample_has_every_class(library):
    sample = library.select_diverse(3, where=ANIMALS_AND_CARS)
    assert get_classes(hit.path for hit in sample) == {"dog", "car", "cat"}
    assert library.export("csv", hits=sample).count(".png") == 3


def test_a_diverse_sample_includes_a_rare_concept(lib, tmp_path):
    for index in range(12):
        objects = [("cat", 10, 10)] if index == 7 else []
        colour = "maroon" if index % 2 else "navy"
        write_object_picture(tmp_path / f"data/{index}.png", *objects, background_colour=colour)
    lib.index(tmp_path / "data")
    assert "7.png" in get_hit_names(lib.select_diverse(2))


def test_the_plot_puts_similar_pictures_together(library):
    actual = library.plot_embeddings(count=3, where=ANIMALS_AND_CARS)
    distances = np.linalg.norm(actual.coordinates[:, None] - actual.coordinates, axis=2)
    nearest_rows = distances.argsort(axis=1)[:, 1]
    classes = [path.name[:3] for path in actual.paths]
    assert [classes[row] for row in nearest_rows] == classes
    assert [actual.cluster_names[index] for index in actual.cluster_indexes] == classes


def test_the_plot_is_self_contained_and_escapes_names(library, tmp_path):
    actual = library.plot_embeddings(tmp_path / "plot.html")
    html = (tmp_path / "plot.html").read_text("utf-8")
    assert actual._repr_html_() in html
    assert html.count("<circle") == PICTURE_COUNT
    assert html.count("href=") == html.count('href="data:image/jpeg') > 0
    assert "&lt;b&gt;black.png" in html
    assert "<b>" not in html


def test_the_plot_replaces_only_an_earlier_export(library, tmp_path):
    path = tmp_path / "plot.html"
    library.plot_embeddings(path, where="dog")
    library.plot_embeddings(path, where="cat")
    path.write_text("edited")
    with pytest.raises(InputError, match="already exists"):
        library.plot_embeddings(path)
    assert path.read_text() == "edited"


@pytest.mark.parametrize(
    "search", [{"where": "couch"}, {"where": "name = dog1.png"}, {"where": "cat"}, {"text": "red"}]
)
def test_each_operation_covers_the_matches_of_a_search(library, search):
    expected = sorted(hit.path for hit in library.search(limit=None, **search))
    for paths in run_all_operations(library, **search):
        assert sorted(paths) == expected


def test_hits_select_pictures(library):
    hits = library.search("blue", limit=2, cutoff=False)
    for paths in run_all_operations(library, hits=hits):
        assert set(paths) == {hit.path for hit in hits}


def test_videos_copies_and_deleted_files_count_once(lib, tmp_path):
    directory = tmp_path / "data"
    for index in range(3):  # these have equal embeddings
        write_solid_picture(directory / f"{index}.png", "red", (16, 16 + index))
    write_scene_video(directory / "video.mp4", "blue", ("lime", ("dog", 10, 10)))
    shutil.copy(directory / "0.png", directory / "copy.png")
    lib.index(directory)
    (directory / "2.png").unlink()
    lib.index(directory)
    for paths in run_all_operations(lib):
        assert sorted(path.name for path in paths) == ["0.png", "1.png", "video.mp4"]
    assert get_hit_names(lib.find_outliers(where="dog")) == ["video.mp4"]


def test_results_are_reproducible_and_report_progress(library):
    reports = []
    reopened = open_fake_library(library.path, progress=reports.append)
    assert run_all_operations(reopened) == run_all_operations(library)
    completed_stages = {report.stage for report in reports if report.done == report.total}
    assert completed_stages >= {"Finding outliers", "Selecting a sample", "Clustering"}


def test_a_library_above_the_sample_sizes_gives_the_same_findings(library, monkeypatch):
    for module, name in [
        (outliers, "_MAX_REFERENCE_COUNT"),
        (clusters, "_MIN_TRAINING_SIZE"),
        (diversity, "_MAX_PARTITION_SIZE"),
        (layout, "_MAX_LANDMARK_COUNT"),
        (sampling, "_MAX_RANDOM_ENTRY_COUNT"),
    ]:
        monkeypatch.setattr(module, name, 20)
    monkeypatch.setattr(sampling, "_MAX_CLASS_EXAMPLE_COUNT", 8)
    monkeypatch.setattr(plot, "_MAX_POINT_COUNT", 30)
    reopened = open_fake_library(library.path)
    assert set(get_hit_names(reopened.find_outliers(limit=2))) == OUTLIER_NAMES
    actual_clusters = reopened.cluster_pictures(3, where=ANIMALS_AND_CARS)
    assert [len(cluster.paths) for cluster in actual_clusters] == [24, 16, 12]
    sample = {hit.path for hit in reopened.select_diverse(13, where=ANIMALS_AND_CARS)}
    assert len(sample) == 13
    assert get_classes(sample) == {"dog", "car", "cat"}
    assert f"A sample of 30 of {PICTURE_COUNT} pictures" in reopened.plot_embeddings().html
    assert reopened.find_label_errors()[0].path.name == "cat0.png"


@pytest.mark.parametrize(
    ("method_name", "arguments", "message"),
    [
        ("select_diverse", {"count": -1}, "count must be an integer, 0 or more, got -1"),
        ("cluster_pictures", {"count": 0}, "count must be an integer, 1 or more"),
        ("plot_embeddings", {"count": "3"}, "count must be an integer"),
        ("find_outliers", {"limit": 1.5}, "limit must be an integer"),
        ("find_outliers", {"wher": "dog"}, "'wher' is not an option"),
        ("find_label_errors", {"where": ""}, "Say what to look for"),
    ],
)
def test_invalid_arguments_raise_an_error(library, method_name, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(library, method_name)(**arguments)
