"""The content decides what is a video, and FFmpeg reads no file but the one that it is given."""

import io
import struct

import av
import pytest
from support import get_hit_names, open_fake_library, run_python_code
from videos import create_scene, repeat_scenes, sample_video, write_tone, write_video

from semblant.errors import PictureError
from semblant.media.video_formats import detect_demuxer

SCENES = [create_scene(seed) for seed in range(3)]


def write_reference_movie(path, target):
    """Write a QuickTime file whose index refers to the samples in `target`, in its directory."""
    data = target.read_bytes()
    name = target.name.encode()
    location = b"volume:" + name
    alias = (
        bytes(10)
        + b"\x06volume".ljust(28, b"\0")
        + bytes(12)
        + bytes([len(name)])
        + name.ljust(63, b"\0")
        + bytes(16)
        + struct.pack(">HH", 1, 1)  # the levels up to the common directory, and down from it
        + bytes(16)
        + struct.pack(">HH", 2, len(location))
        + location.ljust(len(location) + len(location) % 2, b"\0")
        + struct.pack(">hH", -1, 0)
    )
    entry = struct.pack(">I4sI", 12 + len(alias), b"alis", 0) + alias
    index = bytearray(data[data.rindex(b"moov") - 4 :])
    entry_start = index.index(b"dref") + 12
    index[entry_start : entry_start + 12] = entry
    for box_type in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        start = index.index(box_type) - 4
        size = int.from_bytes(index[start : start + 4]) + len(entry) - 12
        index[start : start + 4] = size.to_bytes(4)
    path.write_bytes(data[: int.from_bytes(data[:4])] + index)
    return path


def test_a_reference_movie_is_not_followed(tmp_path):
    path = write_reference_movie(tmp_path / "a.mov", write_video(tmp_path / "b.mov", SCENES))
    with av.open(str(path), container_options={"enable_drefs": "1"}) as container:
        assert len(list(container.decode(video=0))) == len(SCENES)

    with pytest.raises(PictureError, match="damaged"):
        sample_video(path)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile b.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nb.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, playlist):
    write_video(tmp_path / "b.ts", SCENES)
    path = tmp_path / "a.m3u8"
    path.write_text(playlist)
    with av.open(str(path)) as container:
        assert len(list(container.decode(video=0))) == len(SCENES)

    with pytest.raises(PictureError, match="in a supported format"):
        sample_video(path)


@pytest.mark.parametrize("text", ["The free lunch", "G" * 2000, "RIFF....WAVEfmt "])
def test_other_content_is_not_a_video(text):
    assert detect_demuxer(io.BytesIO(text.encode())) is None


def test_animations_motion_photos_and_audio_are_not_videos(tmp_path):
    directory = tmp_path / "files"
    video = write_video(directory / "video.jpg", repeat_scenes(SCENES, 1), container_format="mp4")
    for name in ("animation.gif", "sequence.avif"):
        SCENES[0].save(directory / name, save_all=True, append_images=SCENES[1:])
    for name, separator in (("google.jpg", b""), ("samsung.jpg", b"MotionPhoto_Data")):
        SCENES[0].save(directory / name)
        with (directory / name).open("ab") as stream:
            stream.write(separator + video.read_bytes())
    for name, codec in (("a.m4a", "aac"), ("b.mp4", "aac"), ("c.webm", "libopus")):
        with av.open(str(directory / name), "w") as container:
            write_tone(container, codec, 0.2)
    (directory / "module.ts").write_text("export {};")
    (directory / "text.mp4").write_text("404 Not Found")
    library = open_fake_library(tmp_path / "library")

    report = library.index(directory, objects=False)

    assert (report.added, report.passed_over) == (5, 4)
    assert [(file.path.name, file.reason) for file in report.skipped] == [
        ("text.mp4", "not a video in a supported format")
    ]
    assert get_hit_names(library.search(where="type = video")) == ["video.jpg"]


def test_the_size_limit_of_pictures_does_not_apply(tmp_path, monkeypatch):
    write_video(tmp_path / "files/a.mp4", SCENES)
    monkeypatch.setenv("SEMBLANT_MAX_GIGABYTES", "0.0000001")

    assert open_fake_library(tmp_path / "library").index(tmp_path / "files").added == 1


def test_decoding_a_picture_imports_no_video_or_jpeg_xl_codec(tmp_path):
    SCENES[0].save(tmp_path / "a.jpg")
    code = """if True:
        import pathlib, sys
        import semblant.media.decoder_worker, semblant.media.decode as decode
        decode.decode_picture(pathlib.Path(sys.argv[1]), 8)
        print(sorted({"av", "brotli", "pillow_jxl"} & sys.modules.keys()))"""

    assert run_python_code(code, tmp_path / "a.jpg").strip() == "[]"
