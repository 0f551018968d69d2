"""Sampling finds each scene near its start, skips blank frames, and stays within its limits."""

from contextlib import nullcontext
from fractions import Fraction
from itertools import accumulate

import pytest
from PIL import Image, ImageEnhance
from videos import SIZE, create_scene, measure_difference, repeat_scenes, sample_video, write_video

from semblant.media.decoder_pool import decode_safely
from semblant.video import probe_plan, requests
from semblant.video.reader import VideoReader
from semblant.video.requests import VideoRequests

SCENE_SECONDS = (13, 18, 11, 6, 15)
BLACK = Image.new("RGB", SIZE)


def create_key_frame_options(interval: int | str, scenecut: int = 0) -> dict[str, str]:
    return {"preset": "veryfast", "x264-params": f"keyint={interval}:scenecut={scenecut}"}


def find_scene_index(image, scenes):
    differences = [measure_difference(image, scene) for scene in scenes]
    return differences.index(min(differences))


@pytest.fixture
def count_decoded_packets(monkeypatch):
    """Return a function that samples a video in this process, and counts the decoder's packets."""
    packets = []
    decode_packet = VideoReader._decode_packet

    def record_packet(reader, packet):
        packets.append(packet)
        return decode_packet(reader, packet)

    def sample_and_count(path):
        video = VideoRequests(path, nullcontext, lambda: None).sample_frames(64)
        return video, sum(packet is not None for packet in packets)

    monkeypatch.setattr(VideoReader, "_decode_packet", record_packet)
    return sample_and_count


@pytest.mark.parametrize(
    ("interval", "scenecut"), [(250, 40), (10, 0), (30, 0), (100, 0), ("infinite", 0)]
)
def test_each_scene_is_sampled_once_within_5_seconds(tmp_path, interval, scenecut):
    scenes = [create_scene(seed, (192, 128)) for seed in range(len(SCENE_SECONDS))]
    frames = [
        frame
        for scene, seconds in zip(scenes, SCENE_SECONDS, strict=True)
        for frame in repeat_scenes([scene], seconds)
    ]
    options = create_key_frame_options(interval, scenecut)
    path = write_video(tmp_path / "a.mp4", frames, codec_options=options)

    sampled = sample_video(path).frames

    assert [find_scene_index(frame.image, scenes) for frame in sampled] == list(range(len(scenes)))
    for frame, start in zip(sampled, accumulate([0, *SCENE_SECONDS]), strict=False):
        assert start <= frame.time <= start + 5


def test_blank_and_faded_frames_are_skipped(tmp_path):
    scenes = [create_scene(1), create_scene(2)]
    faded = [ImageEnhance.Brightness(scene).enhance(0.2) for scene in scenes]
    sequence = [BLACK, faded[0], scenes[0], faded[0], BLACK, faded[1], scenes[1], BLACK]
    path = write_video(tmp_path / "a.mp4", repeat_scenes(sequence, 1))

    sampled = sample_video(path).frames

    assert [int(frame.time) for frame in sampled] == [2, 6]


def test_a_video_of_only_blank_frames_has_one_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", repeat_scenes([BLACK], 3))

    assert [frame.time for frame in sample_video(path).frames] == [0]


def test_a_short_clip_with_motion_has_three_frames(tmp_path):
    panorama = create_scene(1, (140, 64))
    frames = [panorama.crop((left // 2, 0, left // 2 + 96, 64)) for left in range(40)]
    path = write_video(tmp_path / "a.mp4", frames)

    assert len(sample_video(path).frames) == 3


def test_the_frames_do_not_depend_on_the_requested_size(tmp_path):
    path = write_video(tmp_path / "a.mp4", [create_scene(seed // 3) for seed in range(300)])

    small, large = (sample_video(path, side).frames for side in (1, 500))

    assert [frame.time for frame in small] == [frame.time for frame in large]


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_the_frames_do_not_depend_on_the_reader_count(
    tmp_path, name, monkeypatch, count_decoded_packets
):
    frames = repeat_scenes([create_scene(seed) for seed in range(5)], 12)
    path = write_video(tmp_path / name, frames, codec_options=create_key_frame_options(20))
    expected_video, _ = count_decoded_packets(path)
    monkeypatch.setattr(requests, "choose_reader_count", lambda plan, frame_pixel_count: 3)

    video, _ = count_decoded_packets(path)

    assert len(video.frames) == 5
    assert video == expected_video


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_long_film_has_100_frames_from_few_key_frames(tmp_path, name, count_decoded_packets):
    frame_rate = Fraction(1, 5)
    frames = repeat_scenes(map(create_scene, range(300)), 10, frame_rate)
    options = create_key_frame_options(2)
    path = write_video(tmp_path / name, frames, frame_rate=frame_rate, codec_options=options)

    video, packet_count = count_decoded_packets(path)

    assert len(video.frames) == 100
    assert packet_count <= 240 + 1  # the first frame is decoded twice
    last = video.frames[-1]
    assert last.time > 2700
    assert decode_safely(path, 64, time=last.time).image == last.image


def test_decoding_between_key_frames_is_limited(tmp_path, monkeypatch, count_decoded_packets):
    monkeypatch.setattr(probe_plan, "MAX_DECODED_FRAMES", 100)
    frames = repeat_scenes(map(create_scene, range(10)), 4)
    options = create_key_frame_options("infinite")
    path = write_video(tmp_path / "a.mp4", frames, codec_options=options)

    video, packet_count = count_decoded_packets(path)

    assert len(video.frames) == 3
    assert packet_count <= 101
