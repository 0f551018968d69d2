"""A sharded library answers as one library does."""

import csv
import dataclasses
import io
import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from serving import open_test_client
from sharded_collections import (
    assert_same_hits,
    generate_queries,
    list_all_pictures,
    open_library,
    write_mixed_collection,
)
from support import get_report_counts

from semblant import ClusterError, InputError, NotFoundError
from semblant.cli import main


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    return write_mixed_collection(tmp_path_factory.mktemp("collection"))


@pytest.fixture(scope="module")
def single_library(tmp_path_factory, collection):
    library = open_library(tmp_path_factory.mktemp("single"))
    library.first_report = library.index(collection, text=False)
    return library


@pytest.fixture(scope="module")
def sharded_library(tmp_path_factory, collection):
    library = open_library(tmp_path_factory.mktemp("sharded"))
    library.first_report = library.index(collection, text=False, shards=4)
    return library


@pytest.fixture
def library_without_shard_2(tmp_path, sharded_library):
    ignore_shard = shutil.ignore_patterns("2-*")
    return open_library(
        shutil.copytree(sharded_library.path, tmp_path / "copy", ignore=ignore_shard)
    )


def test_the_report_and_the_status_are_those_of_one_library(single_library, sharded_library):
    assert sharded_library.first_report == single_library.first_report
    status = sharded_library.status()
    assert sum(shard.pictures for shard in status.shards) == status.pictures
    assert all(shard.pictures > 5 for shard in status.shards)
    expected = single_library.status()
    ignored = {name: getattr(expected, name) for name in ("library", "revision", "size", "shards")}
    assert dataclasses.replace(status, **ignored) == expected


def test_a_rescan_finds_nothing_to_do(single_library, sharded_library):
    expected = get_report_counts(single_library.index(text=False))
    assert get_report_counts(sharded_library.index(text=False)) == expected
    assert "added" not in expected


def test_generated_queries_have_the_same_hits_in_the_same_order(single_library, sharded_library):
    paths = [hit.path for hit in list_all_pictures(single_library)]
    nonempty_count = 0
    for query in generate_queries(paths, 60):
        expected = single_library.search(**query)
        actual = sharded_library.search(**query)
        assert_same_hits(actual, expected, query)
        assert actual.notes == expected.notes, query
        assert actual.interpretation == expected.interpretation, query
        nonempty_count += bool(expected)
    assert nonempty_count > 25


def test_each_text_is_encoded_once(sharded_library):
    encoder = sharded_library._models.encoder
    encoder.encoded_texts.clear()
    sharded_library.search("red in Tuscany")
    assert encoder.encoded_texts == ["red in Tuscany", "red"]


def test_ids_are_unique_and_select_their_picture_in_another_process(sharded_library):
    hits = list_all_pictures(sharded_library)
    assert len({hit.id for hit in hits}) == len(hits)
    library = open_library(sharded_library.path)
    for hit in hits[::9]:
        assert library.picture(hit.id).path == hit.path
        assert library.preview(hit.id, 32).width == hit.width
        assert hit.path not in [each.path for each in library.search(like=hit.id, limit=None)]
    with pytest.raises(NotFoundError):
        library.picture(10**9)


def test_outside_examples_and_vectors(single_library, sharded_library, collection):
    content = (collection / "copy.png").read_bytes()
    for like in (content, np.full((8, 8, 3), 200, np.uint8), np.array([1.0, 0, 0, 0.2])):
        assert_same_hits(sharded_library.search(like=like), single_library.search(like=like))


def test_browsing_counts_are_those_of_one_library(single_library, sharded_library):
    assert sharded_library.count_by_month(where="dog") == single_library.count_by_month(where="dog")
    assert sharded_library.concepts() == single_library.concepts()
    assert sharded_library.concepts(prefix="zor") == single_library.concepts(prefix="zor")
    assert sharded_library.interpret("zorblat | dog") == (None, "zorblat | dog")
    actual, expected = (
        [dataclasses.replace(place, cover_id=0) for place in library.list_places()]
        for library in (sharded_library, single_library)
    )
    assert actual == expected


@pytest.mark.parametrize("search", [{}, {"text": "red", "limit": 15}])
def test_csv_has_the_rows_of_one_library(single_library, sharded_library, search):
    actual, expected = (
        [row | {"semblant_id": ""} for row in csv.DictReader(io.StringIO(text))]
        for text in (each.export("csv", **search) for each in (sharded_library, single_library))
    )
    assert actual == expected


def test_other_formats_and_vectors(single_library, sharded_library, tmp_path):
    actual, expected = (
        re.sub(r"_:\w+|sem:id \d+", "", each.export("turtle"))
        for each in (sharded_library, single_library)
    )
    assert actual == expected
    paths, vectors = sharded_library.vectors()
    expected_paths, expected_vectors = single_library.vectors()
    assert paths == expected_paths
    assert np.array_equal(vectors, expected_vectors)
    for _ in range(2):  # an export may replace an earlier one
        sharded_library.export("coco", tmp_path / "dogs.json", where="dog")
    assert not list(sharded_library.path.glob("*gathered*"))


@pytest.mark.parametrize(
    "call",
    [
        lambda library: library.duplicates(),
        lambda library: library.list_people(),
        lambda library: library.sparql("ASK { ?s ?p ?o }"),
        lambda library: library.find_outliers(),
        lambda library: library.create_album("Holiday"),
        lambda library: library.index(faces=True),
        lambda library: library.index(method="kernel"),
        lambda library: library.search(like=1, method="kernel"),
    ],
)
def test_what_needs_all_pictures_at_once_is_refused(sharded_library, call):
    with pytest.raises(InputError, match="sharded"):
        call(sharded_library)


def test_a_search_names_the_missing_shard(sharded_library, library_without_shard_2):
    hits = list_all_pictures(library_without_shard_2)
    shards = sharded_library.status().shards
    assert hits.missing_shards == (2,)
    assert hits.total == sum(shard.pictures for shard in shards if shard.index != 2)
    assert hits.notes[0].startswith("The hits are incomplete. Shard 2 of 4 is missing")
    problems = [shard.problem for shard in library_without_shard_2.status().shards]
    assert list(map(bool, problems)) == [False, False, True, False]
    assert "Shard 2 of 4 is missing" in library_without_shard_2.check().problems[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda library: library.export("csv"),
        lambda library: library.export("turtle", where="dog"),
        lambda library: library.concepts(),
        lambda library: library.count_by_month(),
        lambda library: library.forget(deleted=True),
        lambda library: library.index(),
        lambda library: library.picture(10**9),
    ],
)
def test_other_operations_need_every_shard(library_without_shard_2, call):
    with pytest.raises(ClusterError, match="Shard 2 of 4 is missing"):
        call(library_without_shard_2)


def test_the_server_and_the_command_line(library_without_shard_2):
    with open_test_client(library_without_shard_2.path) as client:
        result = client.get("/api/search", params={"where": "dog"}).json()
        assert result["missing_shards"] == [2]
        assert client.get(f"/api/pictures/{result['hits'][0]['id']}").status_code == 200
        assert client.get("/api/duplicates").status_code == 400
    output = (
        CliRunner().invoke(main, ["status", "--library", str(library_without_shard_2.path)]).output
    )
    assert "Shard 2   MISSING" in output
