"""The server streams a video's file with Range requests, or transcodes it while a client reads."""

import io
import threading

import av
import httpx
import psutil
import pytest
from PIL import Image
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library, wait_until
from tagged_pictures import write_picture
from videos import create_scene, measure_difference, repeat_scenes, write_video

from semblant.browse import video_streaming
from semblant.errors import SemblantError

SCENES = [create_scene(seed) for seed in range(3)]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("videos")
    frames = repeat_scenes(SCENES, 2)
    write_video(directory / "turned.mov", frames, rotation=(90, False), audio_codec="aac")
    write_video(directory / "old.avi", frames, audio_codec="ac3")
    write_video(directory / "camera.ts", frames, audio_codec="ac3")
    write_picture(directory / "still.jpg")
    write_picture(directory / "live.jpg")
    write_video(directory / "live.mov", frames[:10])
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, objects=False)
    return library


@pytest.fixture(scope="module")
def hits(library):
    return {hit.path.name: hit for hit in library.search(where="width > 0")}


@pytest.fixture(scope="module")
def client(library):
    with (
        serve_in_thread(create_app_with_fake_models(library.path)) as url,
        httpx.Client(base_url=f"{url}/api/pictures", timeout=120, trust_env=False) as client,
    ):
        yield client


def list_transcoders():
    children = psutil.Process().children()
    return [child for child in children if "semblant.video.transcoder_worker" in child.cmdline()]


def test_a_range_of_the_original_is_served(client, hits):
    hit = hits["turned.mov"]

    response = client.get(f"/{hit.id}/video", headers={"Range": "bytes=10-99"})

    assert response.status_code == 206
    assert response.headers["content-type"] == "video/mp4"
    assert response.content == hit.path.read_bytes()[10:100]


@pytest.mark.parametrize(
    ("byte_range", "expected_slice"),
    [("-7", slice(-7, None)), ("7-", slice(7, None)), ("0-99999999999", slice(None))],
)
def test_an_open_or_excessive_range_ends_with_the_file(client, hits, byte_range, expected_slice):
    hit = hits["old.avi"]

    response = client.get(f"/{hit.id}/video", headers={"Range": f"bytes={byte_range}"})

    assert response.status_code == 206
    assert response.content == hit.path.read_bytes()[expected_slice]


@pytest.mark.parametrize(("byte_range", "expected_status"), [("99999999999-", 416), ("9-3", 400)])
def test_an_invalid_range_is_refused(client, hits, byte_range, expected_status):
    response = client.get(f"/{hits['old.avi'].id}/video", headers={"Range": f"bytes={byte_range}"})

    assert response.status_code == expected_status


def test_a_live_photo_has_a_video_and_a_still_has_none(client, hits):
    live = hits["live.jpg"]

    assert client.get(f"/{live.id}/video").content == live.companions[0].read_bytes()
    assert client.get(f"/{hits['still.jpg'].id}/video").status_code == 404


def test_the_preview_shows_the_requested_time(client, hits):
    response = client.get(f"/{hits['old.avi'].id}/preview", params={"time": 5})

    assert measure_difference(Image.open(io.BytesIO(response.content)), SCENES[2]) < 10


@pytest.mark.parametrize(
    ("name", "degrees"), [("turned.mov", 90), ("old.avi", 0), ("camera.ts", 0)]
)
def test_the_fallback_is_upright_webm_from_the_start_time(client, hits, name, degrees):
    response = client.get(f"/{hits[name].id}/video", params={"transcode": True, "start": 3})

    assert response.headers["content-type"] == "video/webm"
    with av.open(io.BytesIO(response.content)) as container:
        frames = list(container.decode())
    video_frames = [frame for frame in frames if isinstance(frame, av.VideoFrame)]
    audio_frames = [frame for frame in frames if isinstance(frame, av.AudioFrame)]
    assert len(video_frames) == pytest.approx(30, abs=3)
    assert video_frames[-1].time == pytest.approx(2.9, abs=0.3)
    assert sum(frame.samples for frame in audio_frames) / 48_000 == pytest.approx(3, abs=0.3)
    for frame, scene in ((video_frames[0], SCENES[1]), (video_frames[-1], SCENES[2])):
        assert measure_difference(frame.to_image(), scene.rotate(degrees, expand=True)) < 12


@pytest.mark.parametrize("start", ["-1", "nan", "inf"])
def test_an_invalid_start_is_refused(client, hits, start):
    response = client.get(f"/{hits['old.avi'].id}/video?transcode=true&start={start}")

    assert response.status_code == 400


def test_the_transcoder_stops_when_the_client_disconnects(client, hits, monkeypatch):
    receive_chunks = video_streaming._receive_chunks

    def repeat_first_chunk(path, start_time):
        """Simulate a video that never ends."""
        chunks = receive_chunks(path, start_time)
        chunk = next(chunks)
        while True:
            yield chunk

    monkeypatch.setattr(video_streaming, "_receive_chunks", repeat_first_chunk)
    with client.stream("GET", f"/{hits['old.avi'].id}/video?transcode=true"):
        (transcoder,) = list_transcoders()

    wait_until(lambda: not transcoder.is_running())


def test_the_number_of_transcoders_is_limited(library, hits, monkeypatch):
    monkeypatch.setattr(video_streaming, "_transcoder_slots", threading.Semaphore(1))
    first, second, third = (library.transcode_video(hits["old.avi"].id) for _ in range(3))
    next(first)

    with pytest.raises(SemblantError, match="limit"):
        next(second)
    first.close()
    assert next(third)
    third.close()
