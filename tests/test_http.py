"""The API, its guards and the SPARQL endpoint, on a real server."""

import io
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path

import httpx
import pytest
import rdflib
from PIL import Image
from serving import create_app_with_fake_models, serve_in_thread
from SPARQLWrapper import CSV, JSON, POST, POSTDIRECTLY, XML, SPARQLWrapper
from starlette.testclient import TestClient
from support import PatchDetector, open_fake_library, write_object_picture, write_solid_picture

from semblant.web import create_app

SPECIAL_CHARACTER_NAME = '<script>"\\ é'
DOG_QUERY = "SELECT ?path { ?image a c:dog-n-01 ; sem:path ?path }"


def create_client(address, **options):
    return httpx.Client(base_url=address, trust_env=False, timeout=30, **options)


@pytest.fixture(scope="module")
def picture_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    write_object_picture(
        directory / "dog.png", ("dog", 10, 10), ("person", 90, 10), background_colour="red"
    )
    write_object_picture(
        directory / "trip/dog.png", ("dog", 10, 10), ("dog", 50, 10), background_colour="blue"
    )
    write_object_picture(
        directory / f"{SPECIAL_CHARACTER_NAME}.png", ("car", 10, 10), background_colour="orange"
    )
    write_solid_picture(directory / "heic.png", "lime", (1000, 500))
    Image.open(directory / "heic.png").save(directory / "heic.png", "TIFF")
    shutil.copy(directory / "dog.png", directory / "copy.png")
    (directory / "trip/dog.cr2").write_text("raw")
    return directory


@pytest.fixture(scope="module")
def served_library(tmp_path_factory, picture_directory):
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(picture_directory, method="kernel")
    return library


@pytest.fixture(scope="module")
def server_url(served_library):
    with serve_in_thread(create_app_with_fake_models(served_library.path)) as address:
        yield address


@pytest.fixture
def http_client(server_url):
    with create_client(server_url) as client:
        yield client


def search_ids(client, **parameters):
    response = client.get("/api/search", params=parameters)
    assert response.status_code == 200, response.text
    return [hit["id"] for hit in response.json()["hits"]]


def find_picture_id(library, colour):
    return library.search(colour)[0].id


def test_search_matches_the_library_api(http_client, served_library):
    red = served_library.search("red")[0]
    blue = served_library.search("blue")[0]
    for parameters, arguments in [
        ({"q": "red"}, {"text": "red"}),
        ({"q": "dog >= 2"}, {"where": "dog >= 2"}),
        ({"q": "red where dog or car", "where": ["not car"]}, {"text": "red", "where": "dog"}),
        ({"like": red.id, "method": "kernel"}, {"like": red.path, "method": "kernel"}),
        ({"like": red.id, "box": "0,50,50,100"}, {"like": red.path, "box": (0, 50, 50, 100)}),
        (
            {"text": "red", "relevant": [blue.id], "irrelevant": [red.id]},
            {"text": "red", "relevant": blue, "irrelevant": red},
        ),
        ({"limit": 2, "offset": 1}, {"sort": "date", "limit": 2, "offset": 1}),
    ]:
        expected = [hit.id for hit in served_library.search(**arguments)]
        assert expected
        assert search_ids(http_client, **parameters) == expected


@pytest.mark.parametrize(
    ("query_string", "text", "where"),
    [
        ("dog", "dog", None),
        ("a dog and a cat", "a dog and a cat", None),
        ("a bird over the sea", "a bird over the sea", None),
        ("the house where we lived", "the house where we lived", None),
        ("dog and not car", None, "dog and not car"),
        ("dgo >= 2", None, "dgo >= 2"),
        ("where dog", None, "dog"),
        ("dog and not carr", None, "dog and not carr"),
        ('"I <3 NY"', "I <3 NY", None),
        ("at night WHERE taken = 2021", "at night", "taken = 2021"),
    ],
)
def test_query_string_is_split_into_text_and_condition(served_library, query_string, text, where):
    assert served_library.interpret(query_string) == (text, where)


def test_concepts_can_be_browsed_and_autocompleted(http_client):
    def list_concepts(**parameters):
        return [
            (concept["label"], concept["pictures"])
            for concept in http_client.get("/api/concepts", params=parameters).json()
        ]

    assert list_concepts()[0] == ("animal", 2)
    assert list_concepts(under="vehicle") == [("car", 1)]
    assert list_concepts(prefix="Do")[0] == ("dog", 2)
    assert list_concepts(prefix="sofa")[0] == ("couch", 0)


def test_upload_can_be_used_as_an_example(http_client, served_library, tmp_path):
    data = write_solid_picture(tmp_path / "q.png", "navy", (30, 20)).read_bytes()
    upload = http_client.post("/api/uploads", content=data).json()
    assert upload["width"] == 30
    assert http_client.get(f"/api/uploads/{upload['id']}").json() == upload
    assert search_ids(http_client, like=upload["id"])[0] == find_picture_id(served_library, "blue")
    assert http_client.post("/api/uploads", content=b"text").status_code == 422
    assert http_client.get("/api/search", params={"like": "u" + "0" * 24}).status_code == 404


def test_picture_details_include_objects_and_masks(http_client, served_library):
    picture_id = find_picture_id(served_library, "blue")
    details = http_client.get(f"/api/pictures/{picture_id}").json()
    assert [detected_object["box"] for detected_object in details["objects"]] == [
        [10, 10, 26, 26],
        [50, 10, 66, 26],
    ]
    assert "animal" in details["concepts"][0]["hypernyms"]
    (picture_by_digest,) = http_client.get(
        "/api/pictures", params={"digest": [details["digest"], "00"]}
    ).json()
    assert picture_by_digest["id"] == picture_id
    description = http_client.get(f"/api/pictures/{picture_id}/description").json()
    assert [detected_object["mask"][:22] for detected_object in description["objects"]] == [
        "data:image/png;base64,"
    ] * 2
    assert description["location"] is None


def test_previews_are_cached_jpegs(tmp_path, picture_directory):
    photos = shutil.copytree(picture_directory, tmp_path / "photos")
    library = open_fake_library(tmp_path / "library")
    library.index(photos)
    with (
        serve_in_thread(create_app_with_fake_models(library.path)) as address,
        create_client(address) as client,
    ):
        url = f"/api/pictures/{find_picture_id(library, 'lime')}/preview"
        first = client.get(url, params={"v": "abc"})
        image = Image.open(io.BytesIO(first.content))
        assert image.format == "JPEG"
        assert image.size == (480, 240)
        assert "immutable" in first.headers["cache-control"]
        assert client.get(url, headers={"If-None-Match": first.headers["etag"]}).status_code == 304
        photos.rename(tmp_path / "unplugged")
        assert client.get(url).content == first.content
        fallback_response = client.get(url, params={"size": "large", "v": "abc"})
        assert "immutable" not in fallback_response.headers["cache-control"]
        colour = Image.open(io.BytesIO(fallback_response.content)).getpixel((60, 30))
        assert colour == pytest.approx((0, 255, 0), abs=4)
        library.forget(photos)
        assert client.get(url).status_code == 404
        assert list(library.path.glob("previews/*/*")) == []


def test_download_export_and_duplicates_endpoints_match_the_library(
    http_client, served_library, picture_directory
):
    red, blue, orange = (
        find_picture_id(served_library, colour) for colour in ("red", "blue", "orange")
    )
    response = http_client.get("/api/download", params={"id": orange})
    assert response.content == (picture_directory / f"{SPECIAL_CHARACTER_NAME}.png").read_bytes()
    assert re.fullmatch(
        r"attachment; filename\*=utf-8''[\w%.]+", response.headers["content-disposition"]
    )
    archive = zipfile.ZipFile(
        io.BytesIO(http_client.get("/api/download", params={"id": [red, blue]}).content)
    )
    assert archive.namelist() == ["dog.png", f"dog_{blue}.png", f"dog_{blue}.cr2"]
    assert archive.read(f"dog_{blue}.png") == (picture_directory / "trip/dog.png").read_bytes()
    assert http_client.get("/api/export", params={"q": "dog = 2"}).text == served_library.export(
        "csv", where="dog = 2"
    )
    (group,) = http_client.get("/api/duplicates").json()["groups"]
    assert group["ids"] == [red, red]


def test_download_skips_and_lists_missing_files(tmp_path, picture_directory):
    photos = shutil.copytree(picture_directory, tmp_path / "photos")
    library = open_fake_library(tmp_path / "lib")
    library.index(photos)
    red = find_picture_id(library, "red")
    lime = find_picture_id(library, "lime")
    for name in ("dog.png", "heic.png"):
        (photos / name).unlink()
    with (
        serve_in_thread(create_app_with_fake_models(library.path)) as address,
        create_client(address) as client,
    ):
        archive = zipfile.ZipFile(
            io.BytesIO(client.get(f"/api/download?id={red}&id={lime}").content)
        )
        assert archive.namelist() == ["copy.png", "missing.txt"]
        assert b"heic.png" in archive.read("missing.txt")
        assert client.get(f"/api/download?id={lime}").status_code == 404


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("export?wher=dog", "wher"),
        ("search?q=dogg and not car", "[▶dogg and not car]"),
        ("search?q=dog >&where=car", "[dog >▶]"),
        ("search?where=dog) or (cat&where=car", "[dog▶) or (cat]"),
    ],
)
def test_invalid_query_error_locates_the_mistake(http_client, query, message):
    response = http_client.get(f"/api/{query}")
    assert response.status_code == 400
    assert message in response.json()["detail"]


def test_queued_descriptions_do_not_block_the_server(served_library):
    class BlockingDetector(PatchDetector):
        resume_event = threading.Event()

        def detect(self, image, *, bulk):
            self.resume_event.wait(30)
            return super().detect(image, bulk=bulk)

    blocking_detector = BlockingDetector()
    with (
        serve_in_thread(
            create_app_with_fake_models(served_library.path, detector=blocking_detector)
        ) as address,
        create_client(address) as client,
    ):
        for _ in range(os.cpu_count() + 5):
            with pytest.raises(httpx.ReadTimeout):
                client.get("/api/pictures/1/description", timeout=httpx.Timeout(9, read=0.05))
        assert client.get("/api/status").status_code == 200
        assert blocking_detector.call_count == 0
        blocking_detector.resume_event.set()
        assert client.get("/api/pictures/1/description").status_code == 200
        assert blocking_detector.call_count == 2


def test_sparql_memory_is_limited(http_client, monkeypatch):
    monkeypatch.setattr("semblant.rdf.sparql.MAX_QUERY_MEMORY_BYTES", 150_000_000)
    doubling_clauses = " ".join(f"BIND(CONCAT(?a{n}, ?a{n}) AS ?a{n + 1})" for n in range(26))
    query = f'SELECT (STRLEN(?a26) AS ?n) {{ BIND("0123456789" AS ?a0) {doubling_clauses} }}'
    assert "more memory" in http_client.get("/sparql", params={"query": query}).json()["detail"]


def test_timed_out_sparql_query_is_reused_by_a_retry(http_client, monkeypatch):
    wait_results = []
    resume_event = threading.Event()
    monkeypatch.setattr("semblant.web.sparql_endpoint.SPARQL_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr("semblant.web.sparql_endpoint._GRACE_PERIOD_SECONDS", 0)

    def run_blocked_query(*args, **kwargs):
        wait_results.append(resume_event.wait(30))
        return "text/csv", b"late"

    monkeypatch.setattr("semblant.library.Library.sparql_document", run_blocked_query)
    assert [http_client.get("/sparql?query=x").status_code for _ in range(6)] == [409] * 6
    resume_event.set()
    assert http_client.get("/sparql?query=x").text == "late"
    assert wait_results == [True]


def test_teach_endpoint_adds_and_deletes_a_concept(real, tmp_path):
    (cat,) = real.search(where="cat")
    with (
        serve_in_thread(create_app(shutil.copytree(real.path, tmp_path / "l"))) as address,
        create_client(address) as client,
    ):
        response = client.post("/api/teach", json={"name": "Tom", "examples": [cat.id]})
        assert response.json()["pictures"] == 1
        assert search_ids(client, where="tom") == [cat.id]
        assert client.delete("/api/teach", params={"name": "Tom"}).status_code == 204
        assert client.get("/api/search", params={"where": "tom"}).status_code == 400


def wait_for_indexing(client):
    while (state := client.get("/api/status").json())["indexing"]["running"]:
        time.sleep(0.01)
    return state


def test_search_works_during_indexing(tmp_path, picture_directory):
    resume_event = threading.Event()
    started_event = threading.Event()

    class BlockingDetector(PatchDetector):
        def detect(self, image, *, bulk):
            started_event.set()
            resume_event.wait(30)
            return super().detect(image, bulk=bulk)

    with (
        serve_in_thread(
            create_app_with_fake_models(
                tmp_path / "library", [picture_directory], detector=BlockingDetector()
            )
        ) as address,
        create_client(address) as client,
    ):
        assert started_event.wait(30)
        assert len(search_ids(client, q="lime")) == 4
        assert client.get("/api/search", params={"q": "not dog"}).json()["pending"] == 4
        assert client.post("/api/index").status_code == 409
        resume_event.set()
        assert wait_for_indexing(client)["indexing"]["report"]["added"] == 5
        assert client.post("/api/index", params={"method": "ic-tree"}).status_code == 202
        assert wait_for_indexing(client)["status"]["methods"] == ["ic-tree"]


def test_server_runs_without_a_library(tmp_path):
    with (
        serve_in_thread(create_app_with_fake_models(tmp_path / "none")) as address,
        create_client(address) as client,
    ):
        assert client.get("/api/status").json()["status"] is None
        assert client.get("/api/search").status_code == 404
        client.post("/api/index")
        assert "No directory has been indexed" in wait_for_indexing(client)["indexing"]["error"]
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "127.0.0.1.evil.example"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_cross_site_requests_are_rejected(http_client, headers):
    for method, url in [
        ("GET", "/api/pictures/1/preview"),
        ("GET", "/sparql?query=ASK{}"),
        ("POST", "/api/index"),
    ]:
        assert http_client.request(method, url, headers=headers).status_code == 403


def test_page_allows_links_but_not_framing(http_client, server_url):
    page = http_client.get(
        "/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    )
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert http_client.get("/api/status", headers={"Origin": server_url}).status_code == 200


def test_requests_cannot_reference_file_paths(http_client, picture_directory):
    file_path = str(picture_directory / "dog.png")
    for name in ("like", "relevant"):
        assert http_client.get("/api/search", params={name: file_path}).status_code == 400
    assert (
        http_client.post("/api/teach", json={"name": "x", "examples": [file_path]}).status_code
        == 400
    )
    assert http_client.get("/%2e%2e/app.py").status_code == 404
    # Apart from the name that it repeats, an error must not reveal whether the file exists.
    errors = [
        http_client.post("/api/teach", json={"name": name}).json()["detail"].replace(repr(name), "")
        for name in (file_path, f"{file_path}x.png")
    ]
    assert errors[0] == errors[1]


def test_valid_token_allows_any_host_header(served_library):
    token = "t" * 20
    with (
        serve_in_thread(create_app_with_fake_models(served_library.path, token=token)) as address,
        create_client(address) as client,
    ):
        for url in ("/", "/api/status", f"/api/status?token={token}", "/?token=wrong"):
            assert client.get(url).status_code == 401
        headers = {"Authorization": f"Bearer {token}", "Host": "nas.example"}
        assert client.get("/api/status", headers=headers).status_code == 200
        login = client.get(f"/?token={token}")
        assert "HttpOnly" in login.headers["set-cookie"]
        assert client.get(f"{login.headers['location']}api/status").status_code == 200
        assert (
            client.post("/api/index", headers={"Origin": "http://evil.example"}).status_code == 403
        )


def test_oversized_requests_are_rejected(http_client, monkeypatch):
    monkeypatch.setattr("semblant.web.guard.MAX_UPLOAD_BYTES", 1000)
    for content in (bytes(1001), iter([bytes(600)] * 2)):
        assert http_client.post("/api/uploads", content=content).status_code == 413
    assert "10,000" in http_client.get("/api/search", params={"where": "x" * 10_001}).text


@pytest.mark.parametrize("request_style", ["get", "form", "direct"])
def test_sparql_endpoint_works_with_sparqlwrapper(
    server_url, served_library, request_style, monkeypatch
):
    monkeypatch.setenv("no_proxy", "*")
    client = SPARQLWrapper(f"{server_url}/sparql")
    paths = {row["path"] for row in served_library.sparql(DOG_QUERY)}
    if request_style != "get":
        client.setMethod(POST)
    if request_style == "direct":
        client.setRequestMethod(POSTDIRECTLY)

    def run_query(query, result_format):
        client.setQuery(query)
        client.setReturnFormat(result_format)
        return client.queryAndConvert()

    assert {
        row["path"]["value"] for row in run_query(DOG_QUERY, JSON)["results"]["bindings"]
    } == paths
    assert len(run_query(DOG_QUERY, XML).getElementsByTagName("result")) == len(paths) == 2
    assert set(run_query(DOG_QUERY, CSV).decode().split()) == {"path", *paths}
    assert run_query("ASK { ?image a c:cat-n-01 }", JSON)["boolean"] is False
    graph = run_query("CONSTRUCT { ?i sem:width ?w } { ?i sem:width ?w FILTER(?w > 200) }", XML)
    assert list(graph.objects()) == [rdflib.Literal(1000)]


def test_sparql_rejects_updates_remote_access_and_excessive_queries(http_client, monkeypatch):
    def get_error_detail(query, **request_options):
        response = http_client.post("/sparql", **request_options or {"data": {"query": query}})
        assert response.status_code in (400, 415)
        return response.json()["detail"]

    assert "read-only" in get_error_detail("DELETE WHERE { ?s ?p ?o }")
    assert "read-only" in get_error_detail("", data={"update": "CLEAR ALL"})
    assert "read-only" in get_error_detail(
        "", content="CLEAR ALL", headers={"Content-Type": "application/sparql-update"}
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        assert "SERVICE is refused" in get_error_detail(
            f"SELECT * {{ SERVICE <{url}> {{ ?s ?p ?o }} }}"
        )
        assert "read-only" in get_error_detail(f"LOAD <{url}>")
        assert "one graph" in get_error_detail(
            "", data={"query": DOG_QUERY, "default-graph-uri": url}
        )
        ask_response = http_client.get(
            "/sparql", params={"query": f"ASK FROM <{url}> {{ ?s ?p ?o }}"}
        )
        assert ask_response.json()["boolean"] is False
        assert not select.select([listener], [], [], 0)[0]
    monkeypatch.setattr("semblant.web.sparql_endpoint.MAX_SPARQL_ROW_COUNT", 3)
    for form in ("SELECT *", "CONSTRUCT WHERE"):
        assert "limit of 3 rows" in get_error_detail(f"{form} {{ ?s ?p ?o }} LIMIT 4")
        assert (
            http_client.get(
                "/sparql", params={"query": f"{form} {{ ?s ?p ?o }} LIMIT 3"}
            ).status_code
            == 200
        )
    monkeypatch.setattr("semblant.web.sparql_endpoint.SPARQL_TIMEOUT_SECONDS", 0.5)
    assert "stopped at its limit" in get_error_detail(
        "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"
    )


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(real, tmp_path):
    with serve_in_thread(create_app(shutil.copytree(real.path, tmp_path / "library"))) as address:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{address}/openapi.json"]
        command += ["--checks", "not_a_server_error,response_schema_conformance"]
        command += "--seed 1 -n 15 --phases coverage,fuzzing".split()
        command += ["--exclude-path", "/api/index"]  # it would keep the library busy
        process = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env={"NO_PROXY": "*"}
        )
    assert process.returncode == 0, process.stdout[-6000:]


def test_serve_command_serves_and_exits_on_sigint(real):
    command = [
        sys.executable,
        "-m",
        "semblant",
        "serve",
        "--no-browser",
        "--port",
        "0",
        "--library",
        real.path,
    ]

    def restore_sigint_handler():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=restore_sigint_handler,
    ) as server:
        address = server.stdout.readline().strip()
        with create_client(address) as client:
            assert address[:17] == "http://127.0.0.1:"
            assert len(search_ids(client, q="a cat")) == 1
        port = address.rpartition(":")[2].strip("/")
        second = subprocess.run([*command, "--port", port], capture_output=True, text=True)
        assert "already in use" in second.stderr
        server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0
        assert "Traceback" not in server.stderr.read()


def test_non_loopback_address_requires_a_token(real, monkeypatch):
    from semblant.web import serve_library

    addresses = []

    def assert_token_required(server, sockets):
        client = TestClient(server.config.app)
        token = addresses[0].partition("=")[2]
        for sent_token, status in (("other", 401), (token, 200)):
            headers = {"Authorization": f"Bearer {sent_token}"}
            assert client.get("/api/status", headers=headers).status_code == status

    monkeypatch.setattr("uvicorn.Server.run", assert_token_required)
    monkeypatch.setattr("semblant.web.server.is_loopback", lambda host: False)
    serve_library(real.path, port=0, on_ready=addresses.append)
    assert re.search(r"/\?token=[\w-]{32}$", addresses[0])
