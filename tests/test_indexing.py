import os
import shutil

import pytest
from PIL import Image
from support import (
    ColourEncoder,
    get_hit_names,
    get_report_counts,
    open_fake_library,
    write_solid_picture,
)

from semblant import InputError


def get_indexed_paths(lib):
    return {path for hit in lib.search("red", limit=None) for path in (hit.path, *hit.copies)}


def test_new_pictures_are_added_once_and_not_modified(lib, photos, encoder):
    before = {path: (path.read_bytes(), path.stat().st_ctime_ns) for path in photos.rglob("*.png")}
    assert get_report_counts(lib.index(photos)) == {"added": 3}
    assert get_report_counts(lib.index()) == {"unchanged": 3}
    assert len(encoder.encoded_images) == 3
    assert get_indexed_paths(lib) == set(before)
    assert before == {path: (path.read_bytes(), path.stat().st_ctime_ns) for path in before}


def test_newest_files_are_indexed_first(lib, photos):
    for age, name in enumerate(["lime.png", "trip/blue.png", "red.png"]):
        os.utime(photos / name, (0, 10**9 - age))
    lib.index(photos)
    by_id = sorted(lib.search("red"), key=lambda hit: hit.id)
    assert get_hit_names(by_id) == ["lime.png", "blue.png", "red.png"]


def test_moves_and_copies_are_detected_by_content(lib, photos, encoder):
    lib.index(photos)
    blue = lib.search("blue")[0]
    (photos / "trip").rename(photos / "holiday")
    shutil.copy(photos / "red.png", photos / "red again.png")
    assert get_report_counts(lib.index()) == {"added": 1, "moved": 1, "unchanged": 2}
    assert len(encoder.encoded_images) == 3
    moved = lib.search("blue")[0]
    assert moved.id == blue.id
    assert moved.path == photos / "holiday/blue.png"
    assert lib.search("red")[0].copies == (photos / "red again.png",)
    assert lib.status().pictures == 3
    assert lib.status().files == 4


def test_copies_in_one_scan_are_encoded_once(lib, tmp_path, encoder):
    for number in range(100):
        write_solid_picture(tmp_path / f"photos/{number}.png", "red")
    assert get_report_counts(lib.index(tmp_path / "photos")) == {"added": 100}
    assert len(encoder.encoded_images) == 1


def test_edit_that_preserves_the_modification_time_is_detected(lib, photos):
    path = photos / "same size.bmp"
    Image.new("RGB", (8, 8), "white").save(path)
    lib.index(photos)
    old_stat = path.stat()
    Image.new("RGB", (8, 8), "yellow").save(path)
    os.utime(path, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
    assert get_report_counts(lib.index()) == {"updated": 1, "unchanged": 3}
    assert lib.search("yellow")[0].score == pytest.approx(1, abs=0.01)


def test_a_touched_file_is_unchanged(lib, photos, encoder):
    lib.index(photos)
    os.utime(photos / "red.png", (0, 2**33))
    assert get_report_counts(lib.index()) == {"unchanged": 3}
    assert len(encoder.encoded_images) == 3


def test_deleted_files_are_removed_from_results(lib, photos):
    lib.index(photos)
    (photos / "red.png").unlink()
    shutil.rmtree(photos / "trip")
    assert get_report_counts(lib.index()) == {"missing": 2, "unchanged": 1}
    assert get_hit_names(lib.search("red")) == ["lime.png"]
    assert lib.status().pictures == 1


@pytest.mark.parametrize("keeps_mount_point", [False, True])
def test_offline_drive_keeps_its_pictures(lib, photos, tmp_path, keeps_mount_point):
    lib.index(photos)
    photos.rename(tmp_path / "away")
    if keeps_mount_point:
        photos.mkdir()
    report = lib.index(photos)
    assert get_report_counts(report) == {}
    assert report.offline == [photos]
    assert [hit.offline for hit in lib.search("red")] == [True] * 3
    (tmp_path / "away").rename(photos)
    assert get_report_counts(lib.index()) == {"unchanged": 3}
    assert not lib.search("red")[0].offline


def test_drive_mounted_at_another_path_counts_as_moved(lib, photos, tmp_path, encoder):
    lib.index(photos)
    new_directory = photos.rename(tmp_path / "elsewhere")
    assert get_report_counts(lib.index(new_directory)) == {"moved": 3}
    assert len(encoder.encoded_images) == 3
    assert get_indexed_paths(lib) == set(new_directory.rglob("*.png"))
    assert lib.index().offline == []

    write_solid_picture(photos / "white.png")
    assert get_report_counts(lib.index()) == {"added": 1, "unchanged": 3}


@pytest.mark.parametrize("is_symlink", [False, True])
def test_nested_drive_can_be_offline(lib, photos, tmp_path, is_symlink):
    drive = tmp_path / "drive" if is_symlink else photos / "drive"
    write_solid_picture(drive / "2020/white.png")
    if is_symlink:
        (photos / "drive").symlink_to(drive)
    lib.index(photos, *([] if is_symlink else [drive]))
    drive.rename(tmp_path / "away")
    drive.mkdir()  # the mount point
    report = lib.index(photos)
    assert get_report_counts(report) == {"unchanged": 3}
    assert report.offline == [photos / "drive"]
    assert get_hit_names(hit for hit in lib.search("red") if hit.offline) == ["white.png"]


def test_forget_removes_a_directory(lib, photos, tmp_path):
    backup = shutil.copytree(photos, tmp_path / "photos backup")
    lib.index(photos, backup)
    shutil.rmtree(photos)
    lib.index()
    assert get_indexed_paths(lib) == set(backup.rglob("*.png"))
    assert lib.forget(photos) == 3
    assert lib.index().offline == []
    assert lib.forget(backup) == 3
    assert lib.status().folders == ()
    assert get_indexed_paths(lib) == set()
    with pytest.raises(InputError, match="not in the library"):
        lib.forget(backup)


def test_directory_replaced_by_a_symlink_counts_as_moved(lib, photos, tmp_path):
    lib.index(photos)
    photos.symlink_to(photos.rename(tmp_path / "big disk"))
    assert get_report_counts(lib.index(photos)) == {"moved": 3}
    assert get_report_counts(lib.index()) == {"unchanged": 3}


def test_interrupted_run_keeps_moved_pictures_and_is_reported_as_unfinished(lib, photos, encoder):
    lib.index(photos)
    (photos / "trip").rename(photos / "holiday")
    write_solid_picture(photos / "white.png")

    def raise_interrupt(progress):
        raise KeyboardInterrupt

    encoder.prepare = raise_interrupt
    with pytest.raises(KeyboardInterrupt):
        lib.index()
    del encoder.prepare
    assert len(lib.search("red")) == 3
    assert "was stopped" in lib.search("red").notes[0]
    assert lib.status().folders[0].unfinished
    assert get_report_counts(lib.index()) == {"added": 1, "moved": 1, "unchanged": 2}
    assert not lib.search("red").notes


def test_directories_with_a_common_prefix_are_independent(lib, photos, tmp_path):
    other_path = write_solid_picture(tmp_path / "photos2/red.png", "maroon")
    lib.index(photos, other_path.parent)
    assert get_report_counts(lib.index(photos)) == {"unchanged": 3}
    assert other_path in get_indexed_paths(lib)


def test_nested_directories_are_indexed_once(lib, photos):
    assert get_report_counts(lib.index(photos / "trip")) == {"added": 1}
    assert get_report_counts(lib.index(photos, photos / "trip", photos)) == {
        "added": 2,
        "unchanged": 1,
    }
    assert get_report_counts(lib.index(photos / "trip")) == {"unchanged": 1}
    assert get_report_counts(lib.index()) == {"unchanged": 3}
    assert lib.status().files == 3


def test_hidden_and_system_files_are_excluded_unless_named(photos, encoder):
    for name in ("._red.png", "@eaDir/a.png", ".thumbnails/a.png", "$RECYCLE.BIN/a.png", "lib/a"):
        write_solid_picture(photos / name, "white")
    lib = open_fake_library(photos / "lib", encoder=encoder)
    assert get_report_counts(lib.index(photos)) == {"added": 3}
    assert get_report_counts(lib.index(photos / ".thumbnails")) == {"added": 1}
    assert get_report_counts(lib.index()) == {"unchanged": 4}


@pytest.mark.parametrize(
    "name", ['it\'s "100%"_[a]*?#', "two\nlines", "🙂", "cafe\u0301", os.fsdecode(b"caf\xe9")]
)
def test_special_characters_in_paths_are_supported(tmp_path, encoder, name):
    path = write_solid_picture(tmp_path / name / f"{name}.png", "red")
    lib = open_fake_library(tmp_path / f"{name} library", encoder=encoder)
    lib.index(path.parent)
    assert get_report_counts(lib.index()) == {"unchanged": 1}
    assert get_indexed_paths(lib) == {path}


def test_symlinks_are_followed_once_and_broken_ones_reported(lib, photos, tmp_path):
    write_solid_picture(tmp_path / "outside/white.png")
    (photos / "outside").symlink_to(tmp_path / "outside")
    (photos / "alias").symlink_to(photos / "trip")
    (photos / "trip/loop").symlink_to(photos)
    (photos / "dangling").symlink_to(tmp_path / "nothing")
    os.mkfifo(photos / "pipe.jpg")
    report = lib.index(photos)
    assert report.added == 4
    assert get_hit_names(report.skipped) == ["dangling", "loop"]

    shutil.rmtree(tmp_path / "outside")
    assert get_report_counts(lib.index()) == {"unchanged": 3, "skipped": 3}
    assert photos / "outside/white.png" in get_indexed_paths(lib)
    (photos / "outside").unlink()
    assert get_report_counts(lib.index()) == {"unchanged": 3, "skipped": 2, "missing": 1}


def test_invalid_files_do_not_affect_other_files(lib, photos):
    (photos / "empty.jpg").touch()
    (photos / "text.jpg").write_text("not a picture")
    (photos / "cut.png").write_bytes((photos / "red.png").read_bytes()[:50])
    (photos / "notes.txt").write_text("BMW for sale")
    (photos / "song.m4a").write_bytes(b"\0\0\0\x18ftypM4A " + bytes(100))
    first_report = lib.index(photos)
    assert get_report_counts(first_report) == {"added": 3, "skipped": 3, "passed_over": 2}
    reasons = {item.path.name: item.reason for item in first_report.skipped}
    assert reasons["empty.jpg"] == "the file is empty"
    assert reasons["text.jpg"].startswith("not a picture")
    assert reasons["cut.png"].startswith("damaged")
    second_report = lib.index()
    assert second_report.skipped == first_report.skipped
    assert second_report.passed_over == 2
    assert list(lib.status().skipped) == first_report.skipped

    write_solid_picture(photos / "empty.jpg", "white")
    assert get_report_counts(lib.index()) == {
        "added": 1,
        "unchanged": 3,
        "skipped": 2,
        "passed_over": 2,
    }


def test_file_modified_during_indexing_is_deferred_to_the_next_scan(lib, photos, encoder):
    path = photos / "trip/blue.png"
    os.utime(shutil.copy(path, path.with_name("older copy.png")), (0, 0))
    # `prepare` runs after hashing and before decoding.
    encoder.prepare = lambda progress: write_solid_picture(path, "yellow")
    assert get_report_counts(lib.index(path.parent)) == {"added": 1, "skipped": 1}
    del encoder.prepare
    assert get_report_counts(lib.index()) == {"added": 1, "unchanged": 1}
    for colour in ("blue", "yellow"):
        assert lib.search(colour)[0].score == pytest.approx(1, abs=0.01)


def test_two_encoders_share_a_library(lib, photos, encoder):
    lib.index(photos)
    other_library = open_fake_library(lib.path, encoder=ColourEncoder("other"))
    assert get_report_counts(other_library.index(photos / "trip")) == {"updated": 1}
    hits = other_library.search("red")
    assert get_hit_names(hits) == ["blue.png"]
    assert hits.pending == 2
    assert get_report_counts(lib.index()) == {"unchanged": 3}
    assert lib.search("blue")[0].id == hits[0].id


def test_invalid_directory_is_rejected_and_creates_no_library(lib, photos):
    for directories, message in [
        ([photos, photos / "typo"], "typo does not exist"),
        ([photos / "red.png"], "is a file"),
        ([], "No directory has been indexed"),
        ([""], "not a path"),
        ([lib.path], "cannot be both"),
    ]:
        with pytest.raises(InputError, match=message):
            lib.index(*directories)
    assert not lib.path.exists()


@pytest.mark.parametrize("unrelated_file", ["Thumbs.db", "NOT_MOUNTED", "not mounted/README.txt"])
def test_mount_point_with_an_unrelated_file_counts_as_offline(
    lib, photos, tmp_path, unrelated_file
):
    (photos / "Thumbs.db").write_text("the drive's own")
    lib.index(photos)
    photos.rename(tmp_path / "away")
    (photos / unrelated_file).parent.mkdir(parents=True)
    (photos / unrelated_file).write_text("x")
    for _ in range(2):
        report = lib.index()
        assert report.offline == [photos]
        assert report.missing == 0
        assert lib.status().pictures == 3


def test_drive_unmounted_during_indexing_is_resumed(lib, photos, tmp_path):
    lib.index(photos)
    write_solid_picture(photos / "yellow.png")
    other_directory = shutil.copytree(photos / "trip", tmp_path / "visit")
    write_solid_picture(photos / "trip/cyan.png")

    def unmount_drive(progress):
        if progress.stage == "Scanning" and progress.done == 6:
            photos.rename(tmp_path / "away")

    open_fake_library(lib.path, progress=unmount_drive).index(photos, other_directory)
    assert [directory.unfinished for directory in lib.status().folders] == [True, False]
    (tmp_path / "away").rename(photos)
    lib.index()
    assert lib.status().files == 6
