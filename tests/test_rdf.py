import io
import os
import random
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from support import PatchDetector, open_fake_library, write_object_picture

from semblant import InputError, Library, LibraryError, SemblantError

SPECIAL_CHARACTER_NAME = os.fsdecode(b'"} <script>&\\ \x1b\n\xff \xc3\x89 J\xcc\x8c.png')
RDFLIB_FORMATS = {"turtle": "turtle", "n3": "n3", "rdfxml": "xml", "jsonld": "json-ld"}


@pytest.fixture(scope="module")
def scene_library(tmp_path_factory):
    """High- and low-confidence objects, copies, metadata, and a directory without detections."""
    directory = tmp_path_factory.mktemp("scenes")
    rng = random.Random(0)
    for number in range(40):
        objects = [
            (rng.choice(PatchDetector.name.classes[:4]), x, rng.choice([5, 40]), score)
            for x in rng.sample(range(0, 180, 20), rng.randrange(6))
            for score in [rng.choice([1, 1, 0.9, 0.4, 0.01])]
        ]
        exif = {Tag.Model: rng.choice(["Canon EOS", "Nikon"]), Tag.Rating: number % 6}
        exif[IFD.Exif] = {Tag.DateTimeOriginal: f"{2019 + number % 3}:06:30 17:05:00"}
        file_name = SPECIAL_CHARACTER_NAME if number == 7 else f"{number}.png"
        path = directory / "abc"[number % 3] / file_name
        write_object_picture(path, *objects, exif=exif if number % 4 else None)
        if not number % 9:
            shutil.copy(path, directory)
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, objects=False)
    library.index(directory / "a", directory / "b")
    return library


@pytest.fixture(scope="module")
def taught_library(real, samples, tmp_path_factory):
    library = Library(shutil.copytree(real.path, tmp_path_factory.mktemp("taught") / "library"))
    library.teach('Zoë "}', samples / "chelsea.png", is_a="cat")
    return library


def build_condition_strategy(countable, others, fields):
    concept = st.sampled_from(countable + others)
    operator = st.sampled_from(["=", "!=", "<", "<=", ">", ">="])
    position = st.sampled_from(["left of", "right of", "above", "below"])
    predicates = st.one_of(
        concept,
        st.builds("{} {} {}".format, st.sampled_from(countable), operator, st.integers(0, 3)),
        st.builds("{} {} {}".format, concept, position, concept),
        st.builds("{1} {0} {2}".format, operator, st.just("taken"), st.integers(2019, 2021)),
        st.builds("rating {} {}".format, operator, st.integers(-1, 5)),
        st.sampled_from(fields),
    )
    return st.recursive(
        predicates,
        lambda part: (
            st.builds("not {}".format, part)
            | st.builds("({} {} {})".format, part, st.sampled_from(["and", "or"]), part)
        ),
        max_leaves=6,
    )


SCENE_CONDITIONS = build_condition_strategy(
    ["person", "dog", "car", "animal", "organism"],
    ["tree", "poodle"],
    [
        "folder = a",
        "folder != b",
        "name ~ 1",
        "name contains '\"} <'",
        "name ~ é",
        "name ~ J\u030c",
        "camera = canon",
    ],
)
PHOTOGRAPH_CONDITIONS = build_condition_strategy(
    ["person", "cat", "cup", "animal", "vehicle", "tableware", "artifact"],
    ["sky", "coffee", "rocket", "tabby", "flag", "'Zoë \"}'"],
    ["colour = grey", "orientation = square"],
)


def assert_sparql_matches_search(library, where):
    hits = library.search(where=where, limit=None)
    id_by_path = {str(path): hit.id for hit in hits for path in (hit.path, *hit.copies)}
    query = hits.sparql_where.replace(
        "DISTINCT ?image ?path WHERE {", "* { ?image <urn:semblant:terms#id> ?id ."
    )
    assert {row["id"] for row in library.sparql(query)} == set(id_by_path.values())


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(SCENE_CONDITIONS)
def test_a_condition_and_its_sparql_agree(scene_library, where):
    assert_sparql_matches_search(scene_library, where)
    assert_sparql_matches_search(scene_library, f"not {where}")


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(PHOTOGRAPH_CONDITIONS)
def test_sparql_matches_search_for_inferred_and_custom_concepts(taught_library, where):
    assert_sparql_matches_search(taught_library, where)
    assert_sparql_matches_search(taught_library, f"not {where}")


def test_sparql_matches_search_at_the_depth_and_length_limits(scene_library):
    assert_sparql_matches_search(scene_library, "(dog or (car and " * 50 + "person" + "))" * 50)
    assert_sparql_matches_search(scene_library, " or ".join(["car", "dog=2"] * 600))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(
            "dog not and ( ) = < 2 ' \" taken folder ./ ~ left of 0001 9999 \0 \udcff is".split()
        )
    )
)
def test_any_text_is_a_condition_or_a_clear_error(scene_library, words):
    try:
        assert scene_library.search(where=" ".join(["name ~ x or", *words])).total >= 0
    except InputError as error:
        assert "At character" in str(error)  # noqa: PT017


@pytest.mark.parametrize("format", RDFLIB_FORMATS)
def test_rdflib_reads_the_export_and_gives_the_same_answers(scene_library, format):
    graph = rdflib.Graph().parse(data=scene_library.export(format), format=RDFLIB_FORMATS[format])
    assert len(graph) == scene_library.sparql("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }")[0]["n"]
    conditions = (
        "animal and not car",
        "person = 1 or name ~ '<script>'",
        "not dog left of person and taken >= 2020 and folder != a",
    )
    for hits in (scene_library.search(where=where) for where in conditions):
        for query in (hits.sparql_where, hits.sparql):
            expected_rows = {(row["image"], row["path"]) for row in scene_library.sparql(query)}
            assert expected_rows
            assert {(str(image), str(path)) for image, path in graph.query(query)} == expected_rows


def test_visual_words_become_queries(lib, tmp_path):
    both = write_object_picture(
        tmp_path / "photos/both.png", ("dog", 5, 5), ("dog", 50, 5), ("car", 90, 5)
    )
    dog = write_object_picture(tmp_path / "photos/dog.png", ("dog", 5, 5))
    write_object_picture(tmp_path / "photos/cat.png", ("cat", 5, 5))
    lib.index(tmp_path / "photos")
    hits = lib.search(where="dog")
    assert hits.words == {"dog": 2, "car": 1}
    assert {row["path"] for row in lib.sparql(hits.sparql)} == {str(both), str(dog)}
    assert [row["path"] for row in lib.sparql(hits.sparql_and)] == [str(both)]
    empty_hits = lib.search(where="couch")
    assert lib.sparql(empty_hits.sparql) == lib.sparql(empty_hits.sparql_and) == []


def test_sparql_supports_select_ask_construct_and_web_annotations(lib, tmp_path):
    lib.index(write_object_picture(tmp_path / "photos/dog.png", ("dog", 5, 7)).parent)
    (row,) = lib.sparql("""SELECT ?box ?source ?confidence ?none {
        ?note oa:hasBody/rdfs:subClassOf+/rdfs:label "animal" ; sem:source ?source ;
          sem:confidence ?confidence ; oa:hasTarget/oa:hasSelector/rdf:value ?box } LIMIT 1""")
    expected_confidence = pytest.approx(lib.search(where="dog")[0].concepts["dog"])
    assert row == {
        "box": "xywh=5,7,16,16",
        "source": "detected",
        "confidence": expected_confidence,
        "none": None,
    }
    assert lib.sparql("ASK { ?image a c:animal-n-01 }") is True
    assert lib.sparql("CONSTRUCT { <a:b> <a:c> ?w } { ?i sem:width ?w }") == [("a:b", "a:c", 200)]


def test_snapshot_is_rebuilt_when_stale_or_corrupt(lib, tmp_path):
    path = write_object_picture(tmp_path / "photos/dog.png", ("dog", 5, 5))
    query = "SELECT ?path { ?image a c:dog-n-01 ; sem:path ?path }"
    lib.index(path.parent, objects=False)
    assert lib.sparql(query) == []
    lib.index()
    assert lib.sparql(query) == [{"path": str(path)}]
    path = path.rename(path.with_name("moved.png"))
    lib.index()
    assert lib.sparql(query) == [{"path": str(path)}]
    (snapshot,) = (lib.path / "rdf").iterdir()
    lib.index()
    assert lib.sparql(query)
    assert list((lib.path / "rdf").iterdir()) == [snapshot]
    for table in snapshot.glob("*.sst"):
        os.truncate(table, 10)
    assert lib.sparql(query) == [{"path": str(path)}]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        "SELECT*{?a ?b 1service<URL>{?s ?p ?o}}",
        "SELECT * { SeRvIcE SILENT <URL> { ?s ?p ?o } }",
        "PREFIX : <URL> SELECT * { SERVICE:x { ?s ?p ?o } }",
        "SELECT * { FILTER(1<2) #>\n SERVICE <URL> { ?s ?p ?o } }",
        "SELECT * { \\u0053ERVICE <URL> { ?s ?p ?o } }",
        "LOAD <URL>",
    ],
)
def test_sparql_does_not_reach_the_network(scene_library, query):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(InputError, match=r"SERVICE is refused|read-only"):
            scene_library.sparql(query.replace("URL", url), timeout=20)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_service_is_allowed_in_literals_variables_and_comments(scene_library):
    query = 'SELECT ("SERVICE <a> {}" AS ?service) {} # service'
    assert scene_library.sparql(query) == [{"service": "SERVICE <a> {}"}]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT ?x WHERE {", "not valid: error at 1:"),
        ("PREFIX a: <a:> DELETE WHERE { ?s ?p ?o }", "read-only"),
        ("# comment\nBASE <http://a.example/#>\n\ninsert data {}", "read-only"),
        ("PREFIX add: <a:> SELECT * { ?s <a:b> add:x", "not valid"),
        ("SELECT * {\nwith ?s ?p ?o }", "not valid"),
        ("ASK { ?image a c:dog.n.01 }", "as c:dog-n-01"),
        ("ASK { ?image a foaf:Image }", "Declare that prefix"),
        (" ", "Give a query"),
        ("SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }", "stopped at its limit"),
    ],
)
def test_a_bad_query_is_explained(scene_library, query, message):
    with pytest.raises(InputError, match=message):
        scene_library.sparql(query, timeout=2)


def test_an_export_goes_to_a_file_or_a_stream_but_never_over_a_picture(scene_library, tmp_path):
    stream = io.BytesIO()
    picture = write_object_picture(tmp_path / "picture.png")
    before = picture.read_bytes()
    for format in RDFLIB_FORMATS:
        scene_library.export(format, tmp_path / "all.ttl")
    for output in (stream, tmp_path / "all.ttl", tmp_path / "all.ttl"):
        scene_library.export("turtle", output)
    assert stream.getvalue() == (tmp_path / "all.ttl").read_bytes()
    for output, message in [
        (picture, "never overwrites"),
        (scene_library.path / "catalogue.sqlite", "never overwrites"),
        (tmp_path, "Cannot write"),
        (tmp_path / "no/such.ttl", "Cannot write"),
    ]:
        with pytest.raises(InputError, match=message):
            scene_library.export("turtle", output)
    assert picture.read_bytes() == before


def test_user_directory_named_rdf_is_not_modified(lib, tmp_path):
    picture = write_object_picture(lib.path / "rdf/holiday.png")
    with pytest.raises(LibraryError, match="no library"):
        lib.sparql("ASK {}")
    lib.index(write_object_picture(tmp_path / "photos/a.png").parent)
    assert lib.sparql("ASK {}")
    lib.forget(tmp_path / "photos")
    assert list(picture.parent.iterdir()) == [picture]


def test_queries_succeed_while_the_library_changes(lib, tmp_path):
    lib.index(write_object_picture(tmp_path / "photos/0.png").parent)

    def poll_picture_counts():
        return [
            lib.sparql("SELECT (COUNT(*) AS ?n) { ?i a sem:Picture }")[0]["n"] for _ in range(8)
        ]

    with ThreadPoolExecutor() as threads:
        readers = [threads.submit(poll_picture_counts) for _ in range(3)]
        picture_count = 1
        while not all(reader.done() for reader in readers):
            lib.index(write_object_picture(tmp_path / f"photos/{picture_count}.png").parent)
            picture_count += 1
    for counts in (reader.result() for reader in readers):
        assert counts == sorted(counts)
        assert 1 <= counts[0] < counts[-1] <= picture_count


def test_the_rdf_prefers_the_copy_that_is_online(lib, tmp_path):
    first = write_object_picture(tmp_path / "a/x.png")
    second = shutil.copytree(first.parent, tmp_path / "b") / "x.png"
    lib.index(first.parent, second.parent)
    assert lib.sparql("SELECT ?p { ?image sem:path ?p }") == [{"p": str(first)}]
    shutil.rmtree(first.parent)
    lib.index()
    assert lib.sparql("SELECT ?p { ?image sem:path ?p }") == [{"p": str(second)}]


def test_a_store_that_would_not_fit_the_disk_is_refused(lib, photos, monkeypatch):
    lib.index(photos)
    monkeypatch.setattr("semblant.rdf.snapshot_writer._BUILD_BYTES_PER_PICTURE", 1e18)
    with pytest.raises(SemblantError, match="GB of disk"):
        lib.sparql("ASK {}")
