"""The switch of the face pass on the command line and over HTTP, and in a released library."""

import json
import shutil

import httpx
import pytest
from fake_faces import write_face_picture
from released import open_library, unpack_fixture
from serving import create_app_with_fake_models, serve_in_thread
from support import ColourEncoder, PatchDetector, wait_until
from terminal import run_command

pytestmark = pytest.mark.usefixtures("fake_faces")


@pytest.fixture
def album(tmp_path):
    return write_face_picture(tmp_path / "album" / "anna.png", (1, 10, 10)).parent


def test_the_command_line_enables_and_erases_faces(lib, album, monkeypatch):
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}
    monkeypatch.setattr("semblant.cli.commands.get_model_options", lambda: models)

    indexed = run_command("index", album, "--faces", "--no-text", "--json", "--library", lib.path)
    assert json.loads(indexed.stdout)["analyzed"] == {"faces": 1}

    assert run_command("forget", "--faces", "--library", lib.path).stdout == "Forgot 1 face.\n"
    assert not lib.status().faces


def test_http_enables_faces(lib, album):
    lib.index(album, text=False)
    token = "a-token-for-this-test"

    with serve_in_thread(create_app_with_fake_models(lib.path, token=token)) as address:
        response = httpx.post(
            f"{address}/api/index?faces=true&text=false",
            headers={"Authorization": f"Bearer {token}"},
            trust_env=False,
        )
        wait_until(lib.list_people)

    assert response.status_code == 202
    assert lib.status().faces


@pytest.mark.slow
def test_a_released_library_gets_faces_without_encoding(samples, tmp_path, fake_faces):
    path = unpack_fixture("photographs", tmp_path / "library")
    vectors = {file: file.read_bytes() for file in path.glob("vectors/*")}
    pictures = shutil.copytree(samples, tmp_path / "pictures")

    with open_library("photographs", path) as library:
        assert library.list_people() == []
        library.index(pictures, text=False, faces=True)

    assert set(fake_faces) == set(pictures.iterdir())
    assert {file: file.read_bytes() for file in path.glob("vectors/*")} == vectors
