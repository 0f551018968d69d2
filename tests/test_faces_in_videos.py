"""People in the sampled frames of a video."""

import io

import pytest
import video_scenes
from fake_faces import find_person, get_person_stems, write_face_picture
from PIL import Image
from video_scenes import get_scene_index, list_scene_hits, write_scene_video

pytestmark = pytest.mark.usefixtures("fake_faces")


def test_a_person_is_found_in_a_later_scene(lib, tmp_path, monkeypatch):
    def create_frame(colour, *faces):
        return Image.open(
            write_face_picture(tmp_path / "frame.png", *faces, background_colour=colour)
        ).copy()

    monkeypatch.setattr(video_scenes, "create_frame", create_frame)
    face = (250, 120, 40, 0)
    write_scene_video(tmp_path / "album" / "clip.mkv", ("white", (2, 10, 10)), ("navy", face))
    write_face_picture(tmp_path / "album" / "anna.png", (250, 10, 10))

    report = lib.index(tmp_path / "album", objects=False, text=False, faces=True)
    anna = lib.name_person(find_person(lib, "anna").id, "Anna")

    assert report.analyzed == {"faces": 2}
    assert lib.status().pending["faces"] == 0
    assert get_person_stems(anna) == {"anna", "clip"}
    assert ("clip", 1) in list_scene_hits(lib.search(where="anna"))
    video_face = next(each for each in lib.list_faces(anna.id) if each.time)
    assert get_scene_index(video_face.time) == 1
    crop = Image.open(io.BytesIO(lib.crop_face(video_face.id, 56).jpeg))
    assert crop.getpixel((28, 28)) == pytest.approx((250, 0, 7), abs=12)

    lib.forget(tmp_path / "album")
    assert lib.list_people() == []
    assert lib.check().ok
