"""Changes to a sharded library: of its files, its shard count and its concepts."""

import os
import shutil

import pytest
from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng
from PIL import Image
from sharded_collections import (
    KEYWORD_PACKET,
    assert_same_hits,
    generate_queries,
    list_all_pictures,
    open_library,
    write_mixed_collection,
)
from support import get_hit_names, get_report_counts, write_object_picture, write_solid_picture
from tagged_pictures import write_takeout_sidecar

from semblant import InputError, Library, LibraryError, NoLibraryError


class StopError(BaseException):
    pass


@pytest.fixture
def collection(tmp_path):
    return write_mixed_collection(tmp_path / "collection", 20)


@pytest.fixture
def colours(tmp_path):
    for index in range(24):
        write_solid_picture(tmp_path / f"colours/{index % 2}/{index}.png", (index * 10, 99, 99))
    return tmp_path / "colours"


def get_ids_by_digest(library):
    return {hit.digest: hit.id for hit in list_all_pictures(library)}


def count_encodings(library):
    return len(library._models.encoder.encoded_images)


def replace_shard(library, index):
    """Delete a shard, and create the empty marker file that requests its replacement."""
    path = library.status().shards[index].path
    shutil.rmtree(path)
    path.mkdir()
    (path / "shard.json").touch()


def interrupt_index(library, stage, *directories, **options):
    def stop_at_stage(progress):
        if progress.stage == stage:
            raise StopError

    with pytest.raises(StopError):
        open_library(library.path, progress=stop_at_stage).index(*directories, **options)


def test_changed_files_give_the_report_and_the_hits_of_one_library(tmp_path, collection):
    single, sharded = open_library(tmp_path / "single"), open_library(tmp_path / "sharded")
    single.index(collection, text=False)
    sharded.index(collection, text=False, shards=3)
    ids = get_ids_by_digest(sharded)
    encoding_count = count_encodings(sharded)

    (collection / "roll 0").rename(collection / "renamed")
    (collection / "paired.jpg").unlink()  # its RAW file becomes a picture
    (collection / "tagged.xmp").rename(collection / "person.xmp")
    edited_paths = sorted((collection / "roll 1").iterdir())
    for path in edited_paths:
        write_object_picture(path, ("cat", 5, 5), background_colour="red")

    assert sharded.index(text=False) == single.index(text=False)
    assert count_encodings(sharded) - encoding_count == len(edited_paths) + 1
    assert all(ids.get(key, value) == value for key, value in get_ids_by_digest(sharded).items())
    for query in ({"sort": "date"}, {"where": "zorblat"}, {"where": "cat"}):
        assert_same_hits(sharded.search(**query, limit=None), single.search(**query, limit=None))
    assert sharded.check().ok


def test_added_shards_keep_ids_and_answers_and_encode_nothing(tmp_path, collection):
    sharded = open_library(tmp_path / "sharded")
    sharded.index(collection, text=False, shards=2)
    expected_report = sharded.index(text=False)
    queries = list(generate_queries([hit.path for hit in list_all_pictures(sharded)], 12))
    expected_results = [sharded.search(**query) for query in queries]
    ids = get_ids_by_digest(sharded)
    encoding_count = count_encodings(sharded)
    detection_count = sharded._models.detector.call_count

    report = sharded.index(text=False, shards=5)

    assert report == expected_report
    assert count_encodings(sharded) == encoding_count
    assert sharded._models.detector.call_count == detection_count
    assert get_ids_by_digest(sharded) == ids
    assert all(shard.pictures for shard in sharded.status().shards)
    for query, expected in zip(queries, expected_results, strict=True):
        assert_same_hits(sharded.search(**query), expected, query)
    assert sharded.check().ok
    with pytest.raises(InputError, match="5 or more"):
        sharded.index(shards=4)


def test_an_unsharded_library_is_divided_unless_that_would_lose_data(tmp_path, colours):
    library = open_library(tmp_path / "library")
    library.index(colours, text=False)
    expected = library.search("red", limit=None)
    library.create_album("Reds", expected[:2])
    with pytest.raises(InputError, match="has albums"):
        library.index(shards=2)

    library.delete_album("Reds")
    library.preview(expected[0])
    user_paths = [
        write_solid_picture(library.path / name / "red.png") for name in ("vectors", "previews/01")
    ]
    assert get_report_counts(library.index(text=False, shards=2)) == {"unchanged": 24}
    assert [hit.id for hit in library.search("red", limit=None)] == [hit.id for hit in expected]
    assert count_encodings(library) == 24
    assert {*library.path.glob("vectors/*"), *library.path.glob("previews/*/*")} == {*user_paths}
    assert len(library.status().shards) == 2


@pytest.mark.parametrize(
    ("initial_count", "stage"),
    [(2, "Moving to new shards"), (2, "Tagging"), (None, "Tagging")],
)
def test_an_interrupted_growth_is_completed(tmp_path, colours, initial_count, stage):
    library = open_library(tmp_path / "library")
    library.index(colours, text=False, shards=initial_count)
    ids = get_ids_by_digest(library)
    interrupt_index(library, stage, text=False, shards=3)

    assert get_ids_by_digest(library) == ids
    with pytest.raises(InputError, match=r"[Ss]hard"):  # it would be deleted with the database
        library.create_album("Reds")
    assert get_report_counts(library.index(text=False)) == {"unchanged": 24}
    assert get_ids_by_digest(library) == ids
    assert len(library.status().shards) == 3
    assert library.check().ok


def test_an_interrupted_first_run_is_reported_and_completed(tmp_path, colours):
    library = open_library(tmp_path / "library")
    interrupt_index(library, "Indexing", colours, text=False, shards=3, exclude="1?.png")

    assert "Indexing is under way" in library.search(sort="name").notes[0]
    library.index(text=False)
    assert library.status().files == 14
    assert library.search(sort="name").notes == ()


def test_a_moved_root_keeps_its_exclude_patterns(tmp_path, colours):
    library = open_library(tmp_path / "library")
    library.index(colours, text=False, shards=2, exclude="1?.png")

    moved_root = colours.rename(tmp_path / "moved")

    assert get_report_counts(library.index(moved_root, text=False)) == {"moved": 14}
    assert library.index(moved_root, text=False, exclude="").added == 10


def test_an_unreadable_file_keeps_its_picture(tmp_path):
    targets = [
        write_solid_picture(tmp_path / f"drive/{name}.png") for name in ("red", "blue", "lime")
    ]
    directory = tmp_path / "links"
    directory.mkdir()
    for target in targets:
        (directory / target.name).symlink_to(target)
    library = open_library(tmp_path / "library")
    library.index(directory, text=False, shards=3)

    for target in targets[:2]:
        target.unlink()

    assert get_report_counts(library.index(text=False)) == {"unchanged": 1, "skipped": 2}
    assert library.status().files == 3


def test_a_root_inside_the_library_stays_online(tmp_path):
    library = open_library(tmp_path / "library")
    picture_path = write_solid_picture(library.path / "samples/red.png")
    library.index(tmp_path, picture_path.parent, text=False, shards=2)

    assert get_report_counts(library.index(text=False)) == {"unchanged": 1}


def test_a_file_that_changes_after_its_assignment_waits_for_the_next_run(tmp_path, colours):
    def edit_files(progress):
        if progress.stage == "Scanning":
            write_solid_picture(colours / "0/0.png", "orange")

    report = open_library(tmp_path / "library", progress=edit_files).index(colours, shards=3)
    assert get_report_counts(report) == {"added": 23, "skipped": 1}
    library = open_library(tmp_path / "library")
    assert get_report_counts(library.index()) == {"added": 1, "unchanged": 23}


def test_an_unplugged_drive_is_offline_and_shards_can_be_added_meanwhile(tmp_path, colours):
    library = open_library(tmp_path / "library")
    for index in range(2, 24, 2):  # Takeout's sidecar lacks the stem of an edited picture
        (colours / f"0/{index}.png").rename(colours / f"0/{index}-edited.png")
        write_takeout_sidecar(colours / f"0/{index}.png.json", description="The old harbour")
    library.index(colours, text=False, shards=2)
    colours.rename(tmp_path / "elsewhere")

    assert library.index(text=False, shards=3).offline == [colours]
    assert [hit.offline for hit in list_all_pictures(library)] == [True] * 24
    assert library.search(where="caption contains harbour").total == 11

    (tmp_path / "elsewhere").rename(colours)
    assert get_report_counts(library.index(text=False)) == {"unchanged": 24, "passed_over": 11}
    assert count_encodings(library) == 24


def test_exclusions_and_forget_apply_to_every_shard(tmp_path, colours):
    library = open_library(tmp_path / "library")
    library.index(colours, text=False, shards=3, exclude="1?.png")
    assert library.status().files == 14

    assert library.forget(colours / "1") == 7
    assert all(name[-5] in "02468" for name in get_hit_names(list_all_pictures(library)))
    stored_bytes = b"".join(path.read_bytes() for path in library.path.rglob("*") if path.is_file())
    assert os.fsencode(colours / "0") in stored_bytes
    assert os.fsencode(colours / "1") not in stored_bytes
    with pytest.raises(InputError, match="still exists"):
        library.forget(colours / "0/0.png")
    with pytest.raises(InputError, match="not in the library"):
        library.forget(tmp_path / "unknown")


def test_forget_is_not_satisfied_by_the_shards_that_know_the_path(tmp_path, colours):
    library = open_library(tmp_path / "library")
    edited_path = colours / "single/edited.png"
    for colour in ("red", "blue", "lime"):  # its versions are in several shards
        write_solid_picture(edited_path, colour)
        library.index(colours, text=False, shards=3)
    with pytest.raises(InputError, match="still exists"):
        library.forget(edited_path)

    shutil.rmtree(colours / "1")
    deleted_path = colours / "0/0.png"
    deleted_path.unlink()
    library.index(text=False)

    assert library.forget(deleted_path, deleted=True) == 1 + 12 + 2
    assert library.forget(deleted=True) == 0


def test_a_lost_or_outdated_layout_is_reported(tmp_path, colours):
    library = open_library(tmp_path / "library")
    layout_path = library.path / "shards.json"
    library.index(colours, text=False, shards=1)
    outdated_layout = layout_path.read_bytes()
    library.index(text=False, shards=2)
    current_layout = layout_path.read_bytes()

    layout_path.unlink()
    for options in ({}, {"shards": 2}):
        with pytest.raises(LibraryError, match=r"no shards\.json"):
            library.index(colours, **options)
    layout_path.write_bytes(outdated_layout)
    with pytest.raises(LibraryError, match="has grown to 2"):
        library.index()

    layout_path.write_bytes(current_layout)
    assert library.search(sort="name").total == 24
    (library.path / "catalogue.sqlite").touch()
    with pytest.raises(LibraryError, match="has both"):
        library.index()


def test_a_lost_shard_is_replaced_only_on_request(tmp_path, colours):
    library = open_library(tmp_path / "library")
    library.index(colours, text=False, shards=2)
    lost_shard = library.status().shards[1]
    replace_shard(library, 1)
    marker_path = lost_shard.path / "shard.json"
    marker_path.unlink()  # as if its disk were not mounted
    with pytest.raises(LibraryError, match=lost_shard.path.name):
        library.index()

    marker_path.touch()
    interrupt_index(library, "Assigning to shards")
    assert "Indexing is under way" in library.search(sort="name").notes[0]
    assert library.index(text=False).added == lost_shard.pictures
    assert library.check().ok


def test_an_export_leaves_the_sidecar_of_another_picture_with_the_stem(tmp_path):
    directory = tmp_path / "shots"
    directory.mkdir()
    image = Image.new("RGB", (64, 48), "navy")
    (directory / "a.jpg").write_bytes(encode_camera_jpeg(image, CAPTURE_TIME))
    (directory / "a.dng").write_bytes(encode_dng(image, image, capture_time="2001:01:01 00:00:00"))
    library = open_library(tmp_path / "library")
    library.index(directory, text=False, shards=2)
    (directory / "a.xmp").write_bytes(KEYWORD_PACKET)

    library.export("xmp", in_place=True, where="name = a.jpg")

    assert [path.name for path in sorted(directory.glob("*.xmp"))] == ["a.jpg.xmp", "a.xmp"]
    assert (directory / "a.xmp").read_bytes() == KEYWORD_PACKET


def test_repair_encodes_a_shards_lost_vectors_again(tmp_path, colours):
    library = open_library(tmp_path / "library")
    library.index(colours, text=False, shards=2)
    expected = library.search("red", limit=None)
    (library.status().shards[1].path / "vectors/1.whole").write_bytes(b"")

    assert library.check().problems[0].startswith("Shard 1: ")
    assert library.search("red").missing_shards == (1,)
    assert library.check(repair=True).ok
    assert_same_hits(library.search("red", limit=None), expected)


def test_invalid_requests_change_nothing(tmp_path, colours):
    library = open_library(tmp_path / "library")
    with pytest.raises(InputError, match="from 1 to"):
        library.index(colours, shards=0)
    with pytest.raises(InputError, match="does not exist"):
        library.index(tmp_path / "mistyped", shards=2)
    with pytest.raises(NoLibraryError):
        library.status()

    library.index(colours, text=False, shards=2)
    with pytest.raises(InputError, match="is a shard"):
        open_library(library.status().shards[0].path).index()


def test_taught_concepts_reach_every_shard_and_added_ones(tmp_path, samples):
    directory = tmp_path / "samples"
    directory.mkdir()
    for name in ("motorcycle_left.png", "motorcycle_right.png", "chelsea.png", "coffee.png"):
        shutil.copy(samples / name, directory)
    options = {"objects": False, "text": False}
    with Library(tmp_path / "library") as library:
        library.index(directory, shards=2, **options)
        assert library.teach("Rex", directory / "motorcycle_left.png").pictures == 2
        expected = library.search(where="Rex")
        assert sorted(get_hit_names(expected)) == ["motorcycle_left.png", "motorcycle_right.png"]

        library.index(shards=5, **options)
        assert_same_hits(library.search(where="Rex"), expected)
        replace_shard(library, 0)  # the others copy its concepts
        library.index(**options)
        assert_same_hits(library.search(where="Rex"), expected)
        assert library.check().ok

        library.unteach("Rex")
        with pytest.raises(InputError, match="Rex"):
            library.search(where="Rex")
