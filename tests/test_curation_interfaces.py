"""Curation on the command line and over HTTP gives the results of the Python methods."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import pytest
from curated_pictures import PICTURE_COUNT, create_curated_library
from serving import create_app_with_fake_models, serve_in_thread
from support import ColourEncoder, PatchDetector, wait_until
from terminal import run_command


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return create_curated_library(tmp_path_factory.mktemp("curation"))


@pytest.fixture
def run_curate(library, monkeypatch):
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}
    monkeypatch.setattr("semblant.cli.program.get_model_options", lambda: models)
    return lambda *arguments: run_command("curate", *arguments, "--library", library.path)


@pytest.fixture(scope="module")
def client(library):
    with (
        serve_in_thread(create_app_with_fake_models(library.path)) as url,
        httpx.Client(base_url=f"{url}/api/curation", trust_env=False, timeout=60) as client,
    ):
        yield client


def test_the_labels_command_prints_text_or_json(library, run_curate):
    expected = library.find_label_errors()[0]
    result = run_curate("labels", "-n", "1")
    assert result.stdout.split()[1:] == ["wrong", str(expected.path), "car", "->", "cat"]
    assert "Not checked, without labels: 2 pictures." in result.stderr
    actual = json.loads(run_curate("labels", "--json").stdout.splitlines()[0])
    assert actual == vars(expected) | {"path": str(expected.path)}


def test_a_cluster_becomes_hits(library, client):
    cluster = library.cluster_pictures(3)[0]
    ids = [*cluster.picture_ids, cluster.picture_ids[0], 10**6]
    assert tuple(hit.path for hit in library.get_hits(ids)) == cluster.paths
    hits = client.get("/hits", params={"id": ids}).json()["hits"]
    assert tuple(hit["id"] for hit in hits) == cluster.picture_ids


def test_commands_take_the_options_of_a_search(library, run_curate):
    outliers = run_curate("outliers", "--where", "dog", "-n", "3", "--offset", "1", "--paths")
    expected = library.find_outliers(where="dog", limit=3, offset=1)
    assert outliers.stdout.splitlines() == [str(hit.path) for hit in expected]
    sample = run_curate("diverse", "red", "--count", "2", "--print0")
    expected = library.select_diverse(2, text="red")
    assert sample.stdout == "".join(f"{hit.path}\0" for hit in expected)
    clusters = run_curate("clusters", "--where", "animal", "--count", "2")
    assert clusters.stdout.splitlines()[::4] == ["dog: 24 pictures", "cat: 11 pictures"]


def test_the_plot_command_writes_a_file(library, run_curate, tmp_path):
    result = run_curate("plot", "--where", "cat", "-o", tmp_path / "plot.html")
    assert "Plotted 11 of 11 pictures" in result.stderr
    assert (tmp_path / "plot.html").read_text("utf-8") == library.plot_embeddings(where="cat").html


@pytest.mark.parametrize("arguments", [("--count", "0"), ("--where", ""), ("--where", "dog and")])
def test_invalid_options_exit_with_status_2(run_curate, arguments):
    assert run_curate("clusters", *arguments).exit_code == 2


def test_routes_take_the_parameters_of_a_search(library, client):
    errors = client.get("labels", params={"limit": 1}).json()
    assert [error["path"] for error in errors["errors"]] == [
        str(library.find_label_errors()[0].path)
    ]
    outliers = client.get("outliers", params={"limit": 2, "offset": 1}).json()
    assert [hit["id"] for hit in outliers["hits"]] == [
        hit.id for hit in library.find_outliers()[1:3]
    ]
    assert outliers["total"] == PICTURE_COUNT
    sample = client.get("diverse", params={"q": "dog >= 1", "count": 22}).json()
    expected = library.select_diverse(22, where="dog")
    assert [hit["id"] for hit in sample["hits"]] == [hit.id for hit in expected]
    clusters = client.get("clusters", params={"where": "animal", "count": 2}).json()
    sizes = {cluster["name"]: len(cluster["picture_ids"]) for cluster in clusters}
    assert sizes == {"dog": 24, "cat": 11}
    assert client.get("clusters", params={"count": 0}).status_code == 400


def test_the_plot_is_a_download(library, client):
    response = client.get("plot", params={"where": "cat"})
    assert response.headers["content-disposition"].startswith("attachment")
    assert response.text == library.plot_embeddings(where="cat").html


def test_a_running_request_is_listed_with_its_progress(client, monkeypatch):
    release = Event()
    encode_text = ColourEncoder.encode_text
    monkeypatch.setattr(
        ColourEncoder,
        "encode_text",
        lambda self, text: release.wait(60) and encode_text(self, text),
    )
    with ThreadPoolExecutor(1) as thread_pool:
        request = thread_pool.submit(client.get, "outliers", params={"text": "lime"})
        wait_until(lambda: len(client.get("progress").json()) == 1)
        release.set()
        assert request.result().status_code == 200
    assert client.get("progress").json() == []
