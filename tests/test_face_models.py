"""YuNet and SFace, and their download from a mock hub.

The tests that run them need SEMBLANT_FACE_MODELS: the output of scripts/unpack_face_models.py.
"""

import os
from pathlib import Path

import pytest
import test_download
from fake_faces import find_person, get_person_stems, write_face_picture
from PIL import Image, ImageFilter
from skimage import data
from test_download import mock_hub  # noqa: F401

from semblant.faces.models import SFACE_MODEL, YUNET_MODEL

FACE_CENTER = (223, 120)  # in the astronaut's picture


@pytest.fixture
def checkpoint_directory():
    if not os.environ.get("SEMBLANT_FACE_MODELS"):
        pytest.skip("SEMBLANT_FACE_MODELS is not set")
    return Path(os.environ["SEMBLANT_FACE_MODELS"])


@pytest.fixture
def hub(request):
    return request.getfixturevalue("mock_hub")


def index_images(library, directory, **images):
    """Index `images` under their keywords, and return the faces of each."""
    directory.mkdir(exist_ok=True)
    for stem, image in images.items():
        image.save(directory / f"{stem}.jpg", quality=90)
    library.index(directory, objects=False, text=False, faces=True)
    hits = library.search(sort="date")
    return {hit.path.stem: library.picture(hit.id).faces for hit in hits}


def test_one_person_is_recognized_at_any_size_and_tilt(
    lib, tmp_path, checkpoint_directory, monkeypatch
):
    monkeypatch.setenv("SEMBLANT_CHECKPOINT", str(checkpoint_directory))
    astronaut = Image.fromarray(data.astronaut())
    head = astronaut.crop((100, 0, 356, 256))
    scene = Image.new("RGB", (4000, 3000), "gray")
    scene.paste(astronaut, (2000, 1000))

    faces = index_images(
        lib,
        tmp_path / "album",
        scene=scene,
        close_up=astronaut.crop((180, 70, 270, 180)).resize((900, 1100)),
        tilted=head.rotate(45),
        lying=head.rotate(90),
        cup=Image.fromarray(data.coffee()),
        line=Image.new("RGB", (900, 1)),
    )

    assert len(lib.list_people()) == 1
    assert get_person_stems(find_person(lib, "scene")) == {"scene", "close_up", "tilted", "lying"}
    assert faces["cup"] == ()
    left, top, right, bottom = faces["scene"][0].box
    center = (left + right) / 2 - 2000, (top + bottom) / 2 - 1000
    assert center == pytest.approx(FACE_CENTER, abs=10)
    assert lib.describe(tmp_path / "album" / "tilted.jpg").faces == faces["tilted"]


def test_downloaded_models_start_no_person_from_tiny_or_blurred_faces(
    lib, tmp_path, checkpoint_directory, hub, monkeypatch
):
    for path in checkpoint_directory.glob("*/*.onnx"):
        monkeypatch.setitem(test_download.FILES, path.name, path.read_bytes())
    head = Image.fromarray(data.astronaut()).crop((100, 0, 356, 256))

    faces = index_images(
        lib,
        tmp_path / "album",
        tiny=head.resize((56, 56)),
        blurred=head.filter(ImageFilter.GaussianBlur(4)),
    )

    assert len(hub.requests) == 2
    assert len(faces["tiny"]) == 1
    assert len(faces["blurred"]) == 1
    assert lib.list_people() == []


@pytest.mark.parametrize("status", [403, 200], ids=["refused", "another file"])
def test_a_failed_download_leaves_the_faces_pending(lib, tmp_path, hub, monkeypatch, status):
    for model in (YUNET_MODEL, SFACE_MODEL):
        monkeypatch.setitem(test_download.FILES, model.files[0].name, bytes(model.files[0].size))
    hub.scripted_responses.append((status, {}))
    write_face_picture(tmp_path / "album" / "anna.png", (1, 10, 10))

    report = lib.index(tmp_path / "album", text=False, faces=True)

    assert report.examined == 1
    assert len(hub.requests) == 1
    (note,) = report.notes
    assert YUNET_MODEL.files[0].name in note
    assert SFACE_MODEL.files[0].name in note
    assert "SEMBLANT_CHECKPOINT" in note
    assert lib.status().pending["faces"] == 1
    assert lib.list_people() == []
