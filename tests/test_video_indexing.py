"""Videos are indexed, moved, repaired and forgotten as a whole."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import ColourEncoder, get_hit_stems, get_report_counts, open_fake_library
from video_scenes import create_frame, list_scene_hits, write_scene_video


@pytest.fixture
def video(photos):
    return write_scene_video(photos / "trip/clip.mp4", "yellow", "magenta", ("cyan", ("cat", 5, 5)))


def find_video_scene(library, colour):
    return list_scene_hits(library.search(colour, where="type = video", cutoff=False))


def test_video_counts_as_one_file_and_is_not_read_again(lib, encoder, photos, video):
    assert get_report_counts(lib.index(photos)) == {"added": 4}
    encoder.encoded_images.clear()

    assert get_report_counts(lib.index()) == {"unchanged": 4}
    assert encoder.encoded_images == []
    assert lib.check().problems == ()


def test_videos_option_postpones_new_videos(lib, photos, video):
    assert get_report_counts(lib.index(photos, videos=False)) == {"added": 3, "passed_over": 1}
    assert get_report_counts(lib.index(videos=False)) == {"unchanged": 3, "passed_over": 1}
    assert find_video_scene(lib, "magenta") == []

    assert get_report_counts(lib.index()) == {"added": 1, "unchanged": 3}
    assert find_video_scene(lib, "magenta") == [("clip", 1)]


def test_videos_option_keeps_indexed_videos_even_if_they_move(lib, photos, video):
    lib.index(photos)
    assert get_report_counts(lib.index(videos=False)) == {"unchanged": 4}
    video.rename(photos / "moved.mp4")

    assert get_report_counts(lib.index(videos=False)) == {"moved": 1, "unchanged": 3}
    assert find_video_scene(lib, "magenta") == [("moved", 1)]


@pytest.mark.parametrize("keeps_size", [False, True])
def test_videos_option_drops_the_frames_of_an_edited_video(lib, photos, video, keeps_size):
    lib.index(photos)
    if keeps_size:
        video.write_bytes(video.read_bytes().replace(b"clip.mp4", b"edit.mp4"))
    else:
        write_scene_video(video, "white", "magenta")

    for _ in range(2):
        assert get_report_counts(lib.index(videos=False)) == {"passed_over": 1, "unchanged": 3}
        assert lib.search(where="type = video").total == 0

    lib.index()
    assert find_video_scene(lib, "magenta") == [("clip", 1)]


def test_videos_option_keeps_the_videos_of_another_encoder(lib, photos, video):
    lib.index(photos, objects=False)

    open_fake_library(lib.path, encoder=ColourEncoder("other")).index(videos=False, objects=False)

    assert find_video_scene(lib, "magenta") == [("clip", 1)]


def test_edited_video_replaces_all_its_frames(lib, photos, video):
    lib.index(photos)
    write_scene_video(video, "magenta", "white")

    assert get_report_counts(lib.index()) == {"updated": 1, "unchanged": 3}
    assert find_video_scene(lib, "magenta") == [("clip", 0)]
    assert lib.search(where="cat").total == 0


def test_class_directories_label_videos(lib, photos, video):
    write_scene_video(photos / "party/other.mp4", "white", "cyan")
    for name in ("red.png", "lime.png"):
        (photos / name).unlink()

    lib.index(photos, labels=photos, objects=False)

    assert get_hit_stems(lib.search(where="given:trip")) == {"blue", "clip"}


def test_damaged_video_is_skipped_with_a_reason(lib, photos, video):
    video.write_bytes(video.read_bytes()[:100])

    (skipped,) = lib.index(photos).skipped

    assert skipped.path == video
    assert lib.status().videos == 0


def test_offline_video_is_found_and_has_a_preview(lib, photos, video, tmp_path):
    lib.index(photos)
    photos.rename(tmp_path / "unmounted")
    lib.index()

    (hit,) = lib.search(where="cat")

    assert hit.offline
    assert lib.preview(hit).stand_in


def test_duplicates_are_identical_videos_and_never_a_frame(lib, photos, video):
    shutil.copy(video, photos / "copy.mp4")
    write_scene_video(photos / "longer.mp4", "yellow", "white")
    create_frame("yellow").save(photos / "frame.png")
    lib.index(photos, objects=False)

    groups = [{path.name for path in group.paths} for group in lib.duplicates()]

    assert groups == [{"clip.mp4", "copy.mp4"}]


def test_another_encoder_reuses_the_detections_of_the_frames(lib, detector, photos, video):
    lib.index(photos)
    detector.call_count = 0
    other = open_fake_library(lib.path, encoder=ColourEncoder("other"), detector=detector)

    other.index()

    assert list_scene_hits(other.search(where="cat")) == [("clip", 2)]
    assert detector.call_count == 0


def test_repair_encodes_a_video_with_a_corrupt_frame_again(lib, photos, video):
    lib.index(photos)
    with open(lib.path / "vectors/1.whole", "r+b") as file:
        file.seek(-2, os.SEEK_END)
        file.write(b"\x01\x02")
    assert not lib.check()

    assert lib.check(repair=True)

    assert find_video_scene(lib, "cyan") == [("clip", 2)]
    assert lib.search(sort="date").total == 4


def test_forget_deleted_erases_only_the_deleted_video(lib, photos, video):
    deleted_video = write_scene_video(photos / "deleted.mp4", "white", ("orange", ("dog", 5, 5)))
    lib.index(photos)
    deleted_video.unlink()
    lib.index()
    assert lib.search(where="dog").total == 0

    assert lib.forget(deleted=True) == 1

    assert list_scene_hits(lib.search(where="cat")) == [("clip", 2)]
    assert (lib.status().pictures, lib.status().videos) == (4, 1)
    assert lib.check().problems == ()


@pytest.mark.skipif(os.name != "posix", reason="requires SIGKILL")
def test_kill_while_a_video_is_written_leaves_no_frames(lib, photos, video):
    lib.index(photos, videos=False)
    code = """if True:
        import os, signal, sys
        from semblant.ingest import picture_writer
        from support import open_fake_library
        picture_writer.add_frames = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)
        open_fake_library(sys.argv[1]).index()"""
    process = subprocess.run([sys.executable, "-c", code, lib.path], cwd=Path(__file__).parent)
    assert process.returncode == -signal.SIGKILL
    assert lib.search(sort="date").total == 3

    assert get_report_counts(lib.index()) == {"added": 1, "unchanged": 3}

    assert list_scene_hits(lib.search(where="cat")) == [("clip", 2)]
    assert lib.check().problems == ()


def test_files_that_an_earlier_decoder_passed_over_are_added(lib, encoder, photos, video):
    lib.index(photos, videos=False)
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE files SET decoder = 1")
        db.execute("UPDATE folders SET listing = NULL")
    encoder.encoded_images.clear()

    assert get_report_counts(lib.index()) == {"added": 1, "unchanged": 3}
    assert len(encoder.encoded_images) == 3  # the frames


def test_forget_erases_every_frame(lib, photos, video):
    lib.index(photos)
    lib.preview(lib.search(where="cat")[0])

    assert lib.forget(photos / "trip") == 2

    assert get_hit_stems(lib.search(sort="date")) == {"red", "lime"}
    assert list(lib.path.glob("previews/*/*")) == []
    assert not any((lib.path / "vectors/1.whole").read_bytes()[3 * 8 :])
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db:
        for table in ("sketches", "detections"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (2,)
    assert lib.check().problems == ()
