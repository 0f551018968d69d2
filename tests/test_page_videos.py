"""A video's tile shows its matching moment, and the viewer plays from there."""

import re

import pytest
from browsing import click_button, expect_tile_names, locate_tile
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library, wait_until, write_solid_picture
from video_scenes import create_frame
from videos import repeat_scenes, write_video

SCENE_SECONDS = 20
# Return the name of the strongest channel of a pixel of an image or a video.
GET_COLOUR = """element => {
    const context = new OffscreenCanvas(4, 4).getContext("2d");
    context.drawImage(element, 0, 0, 4, 4);
    const channels = [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    return ["red", "lime", "blue"][channels.indexOf(Math.max(...channels))];
}"""


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("videos")
    scenes = map(create_frame, ["red", "lime", "blue"])
    frames = repeat_scenes(scenes, SCENE_SECONDS, frame_rate=1)
    write_video(directory / "native.webm", frames, codec="libvpx", frame_rate=1)
    write_video(directory / "foreign.avi", frames, codec="mpeg4", frame_rate=1)
    write_solid_picture(directory / "black.png")
    write_solid_picture(directory / "white.png")
    live_frames = repeat_scenes([create_frame("lime")], 2, frame_rate=5)
    write_video(directory / "white.mov", live_frames, codec="mpeg4", frame_rate=5)
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, objects=False, text=False)
    with serve_in_thread(create_app_with_fake_models(library.path)) as url:
        yield f"{url}/"


def wait_for_video_colour(page, colour):
    video = page.locator("video")
    is_decoded = "video => video.readyState >= video.HAVE_CURRENT_DATA"
    wait_until(lambda: video.evaluate(is_decoded) and video.evaluate(GET_COLOUR) == colour, 20)


def test_tile_and_playback_start_at_the_matching_moment(visit, base_url):
    page = visit(f"{base_url}?q=blue")
    tile = locate_tile(page, "native.webm")
    expect(tile.locator(".badge")).to_have_text(re.compile(r"^0:[45]\d / 1:00$"))
    assert tile.locator("img.loaded").evaluate(GET_COLOUR) == "blue"

    tile.click()

    wait_for_video_colour(page, "blue")
    video = page.locator("video")
    assert "transcode" not in video.get_attribute("src")
    page.get_by_role("button", name="Pause at").click()
    expect(video).to_have_js_property("paused", True)
    click_button(page.get_by_role("dialog"), "More like this")
    expect(page).to_have_url(re.compile(r"like=\d+&time=[45]\d"))
    expect(locate_tile(page, "foreign.avi").locator(".badge")).to_contain_text(re.compile("0:[45]"))


def test_an_unsupported_codec_is_transcoded_and_can_seek(visit, base_url):
    page = visit(f"{base_url}?q=blue")

    locate_tile(page, "foreign.avi").click()

    wait_for_video_colour(page, "blue")
    assert "transcode=true" in page.locator("video").get_attribute("src")
    page.get_by_role("slider", name="Position in the video").fill("22")
    wait_for_video_colour(page, "lime")


def test_videos_chip_keeps_only_videos(visit, base_url):
    page = visit(f"{base_url}?where=not+name+contains+avi")

    page.get_by_role("link", name="Videos").click()

    expect_tile_names(page, "native.webm")


def test_videos_chip_is_absent_if_the_text_sets_the_type(visit, base_url):
    page = visit(f"{base_url}?q=blue+videos")

    expect(page.get_by_role("link", name="Remove videos")).to_be_visible()
    expect(page.get_by_role("link", name="Videos", exact=True)).to_have_count(0)


def test_live_photo_plays_once_and_returns_to_the_still(visit, base_url):
    page = visit(base_url)
    play_button = page.get_by_role("button", name="Play the Live Photo")
    locate_tile(page, "black.png").click()
    expect(page.get_by_role("button", name="Zoom in")).to_be_visible()
    expect(play_button).to_have_count(0)
    page.keyboard.press("Escape")
    locate_tile(page, "white.png").click()

    play_button.click()

    wait_for_video_colour(page, "lime")
    expect(page.locator("video")).to_have_count(0, timeout=20_000)
