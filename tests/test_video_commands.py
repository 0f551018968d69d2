"""`teach`, `--no-videos`, XMP export and copying treat a video as one file."""

import json

import pytest
from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng
from PIL import Image, ImageOps
from support import ColourEncoder, PatchDetector
from terminal import run_command
from video_scenes import create_frame, list_scene_hits, write_frames_video, write_scene_video

from semblant import Library


@pytest.fixture
def video(photos):
    return write_scene_video(photos / "clip.mp4", "yellow", "magenta", ("cyan", ("cat", 5, 5)))


@pytest.mark.slow
def test_hit_teaches_its_frame_and_a_file_its_most_typical_one(samples, tmp_path):
    cat, rocket, coffee = (
        Image.open(next(samples.glob(f"{stem}.*"))).convert("RGB").resize((320, 240))
        for stem in ("chelsea", "rocket", "coffee")
    )
    write_frames_video(tmp_path / "videos/clip.mp4", [coffee, rocket, cat])
    example = write_frames_video(
        tmp_path / "example.mp4", [coffee, rocket, ImageOps.mirror(rocket)]
    )
    library = Library(tmp_path / "library")
    library.index(tmp_path / "videos", objects=False, text=False)

    library.teach("Zorble", library.search("a cat")[0])
    library.teach("Quenk", example)

    assert list_scene_hits(library.search(where="zorble")) == [("clip", 2)]
    assert list_scene_hits(library.search(where="quenk")) == [("clip", 1)]


def test_command_line_passes_over_videos_on_request(tmp_path):
    write_scene_video(tmp_path / "videos/clip.mp4", "yellow")

    result = run_command("index", tmp_path / "videos", "--no-videos", "--json")

    report = json.loads(result.stdout)
    assert (report["added"], report["passed_over"]) == (0, 1)


def test_xmp_export_writes_one_sidecar_with_the_concepts_of_later_frames(lib, photos, video):
    content = video.read_bytes()
    lib.index(photos)

    lib.export("xmp", in_place=True, where="type = video")

    (sidecar,) = photos.rglob("*.xmp")
    assert sidecar.name == "clip.mp4.xmp"
    assert "|cat<" in sidecar.read_text()
    assert video.read_bytes() == content


def test_xmp_export_leaves_a_raw_file_with_the_same_stem_alone(lib, photos, video):
    image = create_frame("white")
    (photos / "clip.jpg").write_bytes(encode_camera_jpeg(image, CAPTURE_TIME))
    (photos / "clip.dng").write_bytes(encode_dng(image))
    assert lib.index(photos).companions == 1

    lib.export("xmp", in_place=True, where="type = video")

    assert [path.name for path in photos.rglob("*.xmp")] == ["clip.mp4.xmp"]


def test_copy_of_a_hit_is_the_whole_video(lib, photos, video, tmp_path):
    lib.index(photos)

    lib.search(where="cat", copy_to=tmp_path / "copies")

    (copy,) = (tmp_path / "copies").iterdir()
    assert (copy.name, copy.read_bytes()) == (video.name, video.read_bytes())


def test_hit_is_accepted_in_place_of_its_id(lib, photos, video):
    lib.index(photos, objects=False)
    (hit,) = lib.search(where="type = video")

    assert lib.picture(hit).path == video
    assert lib.get_video_file(hit).path == video


def test_describe_prints_the_time_of_the_frame(lib, video, monkeypatch):
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}
    monkeypatch.setattr("semblant.cli.program.get_model_options", lambda: models)

    result = run_command("describe", video, "--time", 1, "--library", lib.path)

    assert "frame at 1.0 s" in result.stdout


def test_progress_does_not_count_frames_as_pictures(tmp_path):
    write_scene_video(tmp_path / "videos/clip.mp4", "yellow", "magenta")
    updates = []
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}

    with Library(tmp_path / "library", progress=updates.append, **models) as library:
        library.index(tmp_path / "videos", text=False)

    totals = {(update.total, update.unit) for update in updates if "objects" in update.stage}
    assert totals == {(2, "images")}
