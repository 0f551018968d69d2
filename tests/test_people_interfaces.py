"""People on the command line and over HTTP."""

import io
import json

import httpx
import pytest
from fake_faces import find_person, write_face_picture
from PIL import Image
from serving import create_app_with_fake_models, serve_in_thread
from support import ColourEncoder, PatchDetector
from terminal import run_command

pytestmark = pytest.mark.usefixtures("fake_faces")


@pytest.fixture
def library(lib, tmp_path, fake_faces):
    for stem, identity in {"a1": 1, "a2": 1, "b": 2}.items():
        write_face_picture(tmp_path / f"photos/{stem}.png", (identity, 10, 10))
    lib.index(tmp_path / "photos", faces=True, objects=False)
    return lib


@pytest.fixture
def run_people(library, monkeypatch):
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}
    monkeypatch.setattr("semblant.cli.program.get_model_options", lambda: models)
    return lambda *arguments: run_command("people", *arguments, "--library", library.path)


def test_commands_make_and_undo_decisions(library, run_people):
    def run_json(*arguments):
        result = run_people(*arguments, "--json")
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    first_id, second_id = (person["id"] for person in run_json())

    assert run_json("name", first_id, "Zoë", "Berg")[0]["name"] == "Zoë Berg"
    assert len(run_json("merge", "zoe berg", second_id)[0]["paths"]) == 3
    assert len(run_json("unmerge", second_id)[0]["paths"]) == 1
    run_json("hide", first_id)
    assert [person["id"] for person in run_json("--hidden")] == [first_id]
    assert run_json("unhide", "Zoë Berg")[0]["hidden"] is False
    face_id = run_json("show", first_id)[0]["faces"][0]["id"]
    run_json("remove-face", face_id)
    assert len(library.get_person(first_id).paths) == 1
    assert len(run_json("assign-face", face_id, first_id)[0]["paths"]) == 2
    assert run_json("unname", first_id)[0]["name"] is None


def test_show_lists_faces_and_never_overwrites_a_file(library, run_people, tmp_path):
    person = library.name_person(find_person(library, "b").id, "Tom")

    result = run_people("show", "tom", "--avatar", tmp_path / "tom.jpg")

    assert f"face {person.face_id}" in result.stdout
    assert Image.open(tmp_path / "tom.jpg").format == "JPEG"
    picture_bytes = person.paths[0].read_bytes()
    assert run_people("show", "tom", "--avatar", person.paths[0]).exit_code == 2
    assert person.paths[0].read_bytes() == picture_bytes


def test_unknown_or_ambiguous_person_is_an_invalid_argument(library, run_people):
    for person in library.list_people():
        library.name_person(person.id, "Tom")

    for person, message in {"Tom": "Several", "Ben": "No person", "99": "no person"}.items():
        result = run_people("hide", person)
        assert result.exit_code == 2
        assert message in result.stderr
    assert library.list_people(hidden=True) == []


def test_one_word_of_a_name_identifies_a_person_unless_ambiguous(library, run_people):
    first, second = library.list_people()
    library.name_person(first.id, "Tom Baker")
    library.name_person(second.id, "Anna Baker")

    assert "Tom Baker" in run_people("show", "tom").stdout
    assert "Several" in run_people("show", "Baker").stderr
    assert "No person" in run_people("show", "Ann").stderr
    library.name_person(second.id, "Tom")
    assert "Baker" not in run_people("show", "tom").stdout


@pytest.fixture
def client(library):
    app = create_app_with_fake_models(library.path, token="a-token-for-this-test")
    headers = {"Authorization": "Bearer a-token-for-this-test"}
    with (
        serve_in_thread(app) as address,
        httpx.Client(base_url=f"{address}/api/", headers=headers, trust_env=False) as client,
    ):
        yield client


def test_routes_make_and_undo_decisions(client):
    first, second = client.get("people").json()
    url = f"people/{first['id']}"
    face_url = f"faces/{first['face_id']}"

    assert client.patch(url, json={"name": "Anna"}).json()["name"] == "Anna"
    assert client.patch(url, json={"hidden": True}).json()["name"] == "Anna"
    assert client.get("people").json() == [second]
    merged = client.post(f"{url}/merge", json={"other_ids": [second["id"]]}).json()
    assert merged["picture_count"] == 3
    assert client.post(f"people/{second['id']}/unmerge").json()["picture_count"] == 1
    assert client.delete(f"{face_url}/person").status_code == 204
    assert len(client.get(f"{url}/faces").json()) == 1
    client.put(f"{face_url}/person", json={"person_id": first["id"]})
    assert len(client.get(url).json()["paths"]) == 2
    hit = client.get("search", params={"q": "people == Anna"}).json()["hits"][0]
    assert hit["evidence"][0]["people"] == [{"name": "Anna", "source": "face", "box": hit["box"]}]
    assert client.delete("faces").json() == {"face_count": 3}
    assert client.get("people").json() == []


def test_avatar_needs_the_token_and_bad_requests_are_rejected(client):
    person = client.get("people").json()[0]
    crop_url = f"faces/{person['face_id']}/crop"

    crop = client.get(crop_url, params={"size": 64})

    assert Image.open(io.BytesIO(crop.content)).size == (64, 64)
    assert client.get(crop_url, headers={"Authorization": ""}).status_code == 401
    assert client.get("people/99").status_code == 404
    assert client.patch(f"people/{person['id']}", json={"name": "a\nb;"}).status_code == 400
