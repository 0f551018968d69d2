"""Libraries that libraries/make.py wrote with each format's own code. Never regenerate one."""

import shutil
from pathlib import Path

import pytest
from support import get_hit_names

from semblant import Library
from semblant.storage.migrations import FORMAT_VERSION, MIN_FORMAT_VERSION

ARCHIVES = sorted(Path(__file__).with_name("libraries").glob("format-*.zip"))


def test_every_superseded_format_has_an_archive():
    expected_names = {f"format-{number}" for number in range(MIN_FORMAT_VERSION, FORMAT_VERSION)}
    assert expected_names <= {archive.stem for archive in ARCHIVES}


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
@pytest.mark.parametrize("is_rescanned", [False, True])
def test_old_library_opens_with_all_its_data(archive, tmp_path, is_rescanned):
    shutil.unpack_archive(archive, tmp_path)
    lib = Library(tmp_path)
    if is_rescanned:
        assert len(lib.index().offline) == 1
    status = lib.status()
    assert status.pictures == 5
    assert status.files == 6
    assert status.unexamined == 0
    assert status.taught == ("Chelsea",)
    assert status.methods == ("kernel",)
    assert status.folders[0].excluded == ("draft*",)
    assert get_hit_names(status.skipped) == ["empty.jpg"]
    assert lib.check().problems == ()

    for name, query in [
        ("cat.jpg", {"text": "a tabby cat"}),
        ("cat.jpg", {"where": "chelsea and cat = 1 and taken = 2021-06-30"}),
        ("rocket.jpg", {"where": "canaveral and rating = 4"}),
        ("astronaut.jpg", {"where": "artist = NASA and price > 12 and person = 1"}),
        ("grass.jpg", {"where": "given:lawn"}),
    ]:
        assert get_hit_names(lib.search(**query)) == [name]
    (cat,) = lib.search(where="cat")
    (coffee,) = lib.search(where="cup")
    assert [path.name for path in (*cat.companions, *coffee.copies)] == [
        "cat.dng",
        "copy of coffee.jpg",
    ]
    assert len(lib.search(like=cat.id, method="kernel", cutoff=False)) == 4
    assert lib.sparql("ASK { ?image a c:cat-n-01 ; sem:taken ?when }") is True
