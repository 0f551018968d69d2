"""Videos of each container decode to upright sRGB frames with the right times."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageOps
from videos import (
    SIZE,
    create_scene,
    measure_difference,
    repeat_scenes,
    sample_video,
    write_tone,
    write_video,
)

from semblant.datatypes.box import Box
from semblant.errors import NotAPictureError, PictureError
from semblant.media.decoder_pool import decode_safely

SCENES = [create_scene(seed) for seed in range(3)]
MAX_DIFFERENCE = 9  # of lossy codecs; two scenes differ by about 60


@pytest.mark.parametrize(
    ("muxer", "codec", "format_name"),
    [
        ("mp4", "libx264", "mp4"),
        ("mp4", "libx265", "mp4"),
        ("mov", "libx264", "mov"),
        ("3gp", "mpeg4", "3gp"),
        ("matroska", "libx264", "mkv"),
        ("webm", "libvpx-vp9", "webm"),
        ("avi", "mpeg4", "avi"),
        ("avi", "libx264", "avi"),
        ("vob", "mpeg2video", "mpeg"),
        ("mpeg", "mpeg1video", "mpeg"),
        ("mpegts", "libx264", "mpeg"),
        ("mpegts", "mpeg2video", "mpeg"),
    ],
)
def test_each_container_is_recognised_by_content_and_sampled(tmp_path, muxer, codec, format_name):
    frames = repeat_scenes(SCENES, 2, 25)
    path = tmp_path / "unnamed"
    write_video(path, frames, codec=codec, container_format=muxer, frame_rate=25)

    video = sample_video(path)

    assert (video.width, video.height) == SIZE
    assert video.metadata.format == format_name
    assert video.metadata.duration == pytest.approx(6, abs=0.5)
    assert [int(frame.time // 2) for frame in video.frames] == [0, 1, 2]
    for frame, scene in zip(video.frames, SCENES, strict=True):
        assert measure_difference(frame.image, scene) < MAX_DIFFERENCE
        assert decode_safely(path, 64, time=frame.time).image == frame.image


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.m2ts"])
def test_times_count_from_the_first_frame_at_a_variable_rate(tmp_path, name):
    frame_numbers = [500, 501, 502, 540, 541, 542, 545, 546, 590]
    images = repeat_scenes(SCENES, 0.3)
    path = write_video(tmp_path / name, images, frame_numbers=frame_numbers, codec="mpeg4")

    for time, scene_index in [(0, 0), (3.9, 0), (4, 1), (4.4, 1), (4.5, 2), (1000, 2)]:
        image = decode_safely(path, 64, time=time).image
        assert measure_difference(image, SCENES[scene_index]) < MAX_DIFFERENCE, time


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation_and_mirroring_are_applied(tmp_path, degrees, is_mirrored):
    path = write_video(tmp_path / "a.mov", SCENES[:1], rotation=(degrees, is_mirrored))
    expected = SCENES[0].rotate(degrees, expand=True)
    if is_mirrored:
        expected = ImageOps.mirror(expected)

    video = sample_video(path)

    assert (video.width, video.height) == expected.size
    assert measure_difference(video.frames[0].image, expected) < MAX_DIFFERENCE


def test_non_square_pixels_are_stretched(tmp_path):
    attributes = {"sample_aspect_ratio": Fraction(3, 2)}
    path = write_video(tmp_path / "a.mp4", SCENES[:1], codec_attributes=attributes)

    video = sample_video(path)

    assert (video.width, video.height) == video.frames[0].image.size == (144, 64)


def test_a_box_is_in_pixels_of_the_upright_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", SCENES[:1], rotation=(90, False))
    box = Box(8, 50, 60, 90)

    image = decode_safely(path, 16, box).image

    assert measure_difference(image, SCENES[0].rotate(90, expand=True).crop(box)) < MAX_DIFFERENCE


def test_interlaced_fields_are_not_blended(tmp_path):
    woven = np.array(SCENES[0].convert("L"))
    woven[1::2] = np.asarray(SCENES[1].convert("L"))[1::2]
    images = [Image.fromarray(woven).convert("RGB")] * 3
    options = {"flags": "+ildct+ilme", "x264-params": "tff=1"}
    path = write_video(tmp_path / "a.mts", images, codec_options=options)

    image = sample_video(path).frames[0].image

    assert measure_difference(image.convert("L"), SCENES[0].convert("L")) < MAX_DIFFERENCE


@pytest.mark.parametrize(
    ("matrix", "code_point", "size"),
    [
        ("ITU601", 6, (1280, 720)),
        ("ITU709", 1, SIZE),
        ("ITU601", 2, SIZE),
        ("ITU709", 2, (1280, 720)),
    ],
)
@pytest.mark.parametrize("colour_range", [1, 2])
def test_the_colour_matrix_and_range_are_applied(tmp_path, matrix, code_point, size, colour_range):
    expected = Image.new("RGB", size, (20, 220, 40))
    path = write_video(
        tmp_path / "a.mp4",
        [expected],
        conversion={"dst_colorspace": matrix, "dst_color_range": colour_range},
        codec_attributes={"colorspace": code_point, "color_range": colour_range},
    )

    assert measure_difference(sample_video(path).frames[0].image, expected) < 3


@pytest.mark.parametrize(
    ("transfer", "grey_signal", "peak_signal"), [(16, 0.42, 0.75), (18, 0.43, 1)]
)
def test_hdr_is_tone_mapped(tmp_path, transfer, grey_signal, peak_signal):
    # In PQ and in HLG, the signals of 18% of diffuse white and of 1,000 cd/m².
    image = Image.new("RGB", SIZE, (round(255 * grey_signal),) * 3)
    image.paste((round(255 * peak_signal),) * 3, (0, 0, 32, 64))
    image.paste((150, 90, 90), (64, 0, 96, 64))
    attributes = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    path = write_video(
        tmp_path / "a.mp4",
        [image],
        conversion={"dst_colorspace": "BT2020", "dst_color_range": 1},
        codec_attributes=attributes | {"pix_fmt": "yuv420p10le"},
    )

    frame = sample_video(path).frames[0].image

    assert frame.getpixel((48, 32)) == pytest.approx((118, 118, 118), abs=10)
    assert min(frame.getpixel((16, 32))) > 245
    red, green, _ = frame.getpixel((80, 32))
    assert red - green > 90


@pytest.mark.parametrize("name", ["a.webm", "a.mkv"])
def test_a_recording_without_duration_or_index_is_sampled(tmp_path, name):
    frames = repeat_scenes(SCENES, 2)
    path = write_video(tmp_path / name, frames, codec="libvpx", container_options={"live": "1"})

    video = sample_video(path)

    assert video.metadata.duration == pytest.approx(6, abs=0.2)
    assert [int(frame.time // 2) for frame in video.frames] == [0, 1, 2]
    assert measure_difference(decode_safely(path, 64, time=5).image, SCENES[2]) < MAX_DIFFERENCE


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_a_truncated_video_gives_the_frames_that_it_has(tmp_path, name):
    scenes = [create_scene(seed, (192, 128)) for seed in range(8)]
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, repeat_scenes(scenes, 2), container_options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])

    frames = sample_video(path).frames

    assert 3 <= len(frames) < 8
    for frame, scene in zip(frames[:3], scenes, strict=False):
        assert measure_difference(frame.image, scene) < MAX_DIFFERENCE


def test_an_mp4_without_its_index_is_damaged(tmp_path):
    path = write_video(tmp_path / "a.mp4", SCENES)
    path.write_bytes(path.read_bytes().partition(b"moov")[0][:-4])

    with pytest.raises(PictureError, match="damaged") as raised:
        sample_video(path)
    assert not isinstance(raised.value, NotAPictureError)


def test_audio_with_cover_art_is_not_a_video(tmp_path):
    path = tmp_path / "song.mp4"
    with av.open(str(path), "w") as container:
        cover = container.add_stream("mjpeg", width=96, height=64, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        write_tone(container, "aac", 1)
        container.mux(cover.encode(av.VideoFrame.from_image(SCENES[0])) + cover.encode())

    with pytest.raises(NotAPictureError):
        sample_video(path)


def test_frames_over_the_pixel_limit_are_refused(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", SCENES)
    monkeypatch.setenv("SEMBLANT_MAX_MEGAPIXELS", "0.005")

    with pytest.raises(PictureError, match=r"limit of 0\.005 megapixels"):
        sample_video(path)
