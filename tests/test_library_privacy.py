"""A library is unreadable for other users, and does not reveal pictures that it no longer lists."""

import os
import stat

import pytest
from support import open_fake_library, write_object_picture, write_solid_picture

CAPTION_TAG = 0x010E

posix_only = pytest.mark.skipif(os.name != "posix", reason="requires permission bits")


@pytest.fixture(autouse=True)
def permissive_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def populate_library(lib, photos):
    lib.index(photos, method="kernel", objects=False)
    lib.preview(lib.search("red")[0].id)
    lib.sparql("ASK {}")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def list_exposed_files(directory):
    """Return the non-empty files that another user can reach and read."""
    exposed = []
    for path in directory.iterdir() if get_mode(directory) & 0o011 else ():
        if path.is_dir():
            exposed += list_exposed_files(path)
        elif get_mode(path) & 0o044 and path.stat().st_size:
            exposed.append(path)
    return exposed


@posix_only
def test_a_new_library_is_private(lib, photos):
    populate_library(lib, photos)
    assert get_mode(lib.path) == 0o700
    assert get_mode(lib.path / "catalogue.sqlite") == 0o600


@posix_only
@pytest.mark.parametrize("command", ["status", "index"])
def test_an_existing_library_becomes_private_at_its_next_use(lib, photos, command):
    populate_library(lib, photos)
    for path in (lib.path, *lib.path.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    getattr(lib, command)()
    assert get_mode(lib.path) == 0o700
    lib.path.chmod(0o755)
    assert list_exposed_files(lib.path) == []


@posix_only
def test_the_users_own_files_in_the_library_directory_stay_accessible(photos, tmp_path):
    directory = tmp_path / "project"
    own_names = "a.png", "index/a.png", "previews/a.png", "rdf/a.png"
    own_files = {write_solid_picture(directory / name, "red") for name in own_names}
    populate_library(open_fake_library(directory), photos)
    assert set(list_exposed_files(directory)) == own_files


@pytest.fixture
def captioned_directory(lib, tmp_path):
    directory = tmp_path / "captioned"
    for name in ("public", "excluded", "deleted"):
        write_object_picture(directory / f"{name}.png", exif={CAPTION_TAG: f"{name}caption"})
    lib.index(directory, objects=False)
    return directory


def remove_two_pictures(lib, directory):
    (directory / "deleted.png").unlink()
    lib.index(directory, exclude="excluded.png", objects=False)


@pytest.mark.parametrize(
    "condition", ["caption = zzz", "caption = deletedcaption", "caption = zzz and name != a"]
)
def test_a_hint_lists_only_values_of_pictures_with_files(lib, captioned_directory, condition):
    remove_two_pictures(lib, captioned_directory)
    assert lib.search(where=condition).notes[-1].endswith("Here are: publiccaption.")


def test_sparql_does_not_reveal_removed_pictures(lib, captioned_directory):
    query = 'ASK { ?s ?p ?o FILTER(STR(?o) IN ("deletedcaption", "excludedcaption")) }'
    assert lib.sparql(query) is True
    remove_two_pictures(lib, captioned_directory)
    assert lib.sparql(query) is False
