"""A person's name, from `serve --faces` to each export."""

import csv
import io

import httpx
import pytest
import video_scenes
from fake_faces import create_fake_embedding, find_person, write_face_picture
from PIL import Image
from serving import create_app_with_fake_models, serve_in_thread
from support import wait_until

from semblant.faces.embeddings import pack_embedding
from semblant.media.xmp import XmpPacket
from semblant.media.xmp_regions import read_regions

pytestmark = pytest.mark.usefixtures("fake_faces")

NAME = '=1+1 <script> "Zoë" O\'Brien \\'
INDEX_OPTIONS = {"objects": False, "text": False, "faces": True}


def test_the_server_finds_faces_and_erasing_them_overrides_its_option(lib, tmp_path):
    write_face_picture(tmp_path / "album" / "anna.png", (1, 10, 10))
    token = "a-token-for-this-test"
    app = create_app_with_fake_models(
        lib.path, [tmp_path / "album"], watch=True, token=token, index_options=INDEX_OPTIONS
    )
    headers = {"Authorization": f"Bearer {token}"}
    with (
        serve_in_thread(app) as address,
        httpx.Client(
            base_url=f"{address}/api/", headers=headers, trust_env=False, timeout=60
        ) as client,
    ):

        def get_report():
            return client.get("status").json()["indexing"]["report"]

        wait_until(get_report)
        assert len(client.get("people").json()) == 1

        assert client.delete("faces").json() == {"face_count": 1}
        write_face_picture(tmp_path / "album" / "tom.png", (2, 10, 10))
        wait_until(lambda: lib.status().pictures == 2 and get_report())

    assert not (lib.path / "faces.sqlite").exists()


def test_a_name_stays_text_in_exports_and_conditions(lib, tmp_path):
    write_face_picture(tmp_path / "album" / "a.png", (1, 10, 10, 1))
    lib.index(tmp_path / "album", **INDEX_OPTIONS)
    lib.name_person(find_person(lib, "a").id, NAME)

    lib.export("csv", tmp_path / "out.csv")

    content = (tmp_path / "out.csv").read_bytes()
    (row,) = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert row["people"] == f"'{NAME}"
    assert pack_embedding(create_fake_embedding(1, 1)) not in content
    assert len(lib.search(where="people contains zoe")) == 1
    assert {"name": NAME} in lib.sparql("SELECT ?name { ?subject ?predicate ?name }")


def test_the_sidecar_of_a_video_has_its_names_and_no_regions(lib, tmp_path):
    frame_path = write_face_picture(tmp_path / "frame.png", (250, 120, 40, 0))
    video_scenes.write_frames_video(tmp_path / "album" / "clip.mkv", [Image.open(frame_path)])
    lib.index(tmp_path / "album", **INDEX_OPTIONS)
    lib.name_person(find_person(lib, "clip").id, NAME)

    assert lib.export("xmp", in_place=True).skipped == ()

    packet = XmpPacket((tmp_path / "album" / "clip.mkv.xmp").read_bytes())
    assert packet.get_values("Iptc4xmpExt:PersonInImage") == [NAME]
    assert not read_regions(packet)
