"""An id or a hit stands for the indexed content, even after its file was replaced."""

import io
import os
import shutil

import pytest
from PIL import Image
from support import open_fake_library, write_solid_picture

from semblant import InputError, Library, PictureError

BOX = (0, 0, 8, 8)
RED = (255, 0, 0)


@pytest.fixture
def indexed_hit(lib, photos):
    """The hit of red.png. Searching by red finds darkred.png first, and by blue, navy.png."""
    write_solid_picture(photos / "darkred.png")
    write_solid_picture(photos / "navy.png")
    lib.index(photos, objects=False)
    return lib.search(where="name = red")[0]


@pytest.fixture(params=["id", "hit"])
def id_or_hit(request, indexed_hit):
    return indexed_hit.id if request.param == "id" else indexed_hit


def replace_file(hit):
    write_solid_picture(hit.path, "mediumblue")


def search_best_name(library, **query):
    return library.search(cutoff=False, **query)[0].path.name


def test_like_uses_the_stored_vector(lib, indexed_hit, id_or_hit):
    replace_file(indexed_hit)
    assert search_best_name(lib, like=id_or_hit) == "darkred.png"


def test_operations_that_read_the_pixels_are_refused(lib, indexed_hit, id_or_hit):
    replace_file(indexed_hit)
    with pytest.raises(PictureError, match=r"red\.png has changed since it was indexed"):
        lib.search(like=id_or_hit, box=BOX)
    with pytest.raises(PictureError, match=r"red\.png has changed since it was indexed"):
        lib.describe(id_or_hit)


def test_a_papers_method_refuses_a_box_too(lib, indexed_hit, id_or_hit):
    lib.index(method="kernel")
    replace_file(indexed_hit)
    with pytest.raises(PictureError, match="has changed"):
        lib.search(like=id_or_hit, box=BOX, method="kernel")


def test_a_preview_shows_the_indexed_picture(lib, indexed_hit, id_or_hit):
    replace_file(indexed_hit)
    preview = lib.preview(id_or_hit)
    assert preview.stand_in
    assert Image.open(io.BytesIO(preview.jpeg)).getpixel((4, 4)) == pytest.approx(RED, abs=8)


def test_a_thumbnail_is_refused(lib, indexed_hit):
    hits = lib.search(where="name = red")
    replace_file(indexed_hit)
    assert "<img" not in hits._repr_html_()
    with pytest.raises(PictureError, match="has changed"):
        lib.thumbnail(indexed_hit)


def test_an_unchanged_copy_is_used_instead(lib, photos, indexed_hit, id_or_hit):
    shutil.copy(indexed_hit.path, photos / "trip/copy.png")
    lib.index(objects=False)
    replace_file(indexed_hit)
    assert search_best_name(lib, like=id_or_hit, box=BOX) == "darkred.png"
    assert not lib.preview(id_or_hit).stand_in


def test_a_file_that_was_only_touched_is_used(lib, indexed_hit, id_or_hit):
    os.utime(indexed_hit.path, (0, 0))
    assert search_best_name(lib, like=id_or_hit, box=BOX) == "darkred.png"


@pytest.mark.parametrize("argument", ["like", "relevant", "irrelevant"])
def test_a_hit_whose_content_left_the_library_is_refused(lib, indexed_hit, argument):
    replace_file(indexed_hit)
    lib.index(objects=False)
    with pytest.raises(PictureError, match="has changed"):
        lib.search("red", **{argument: indexed_hit})


def test_feedback_follows_the_content_to_its_new_name(lib, photos, indexed_hit):
    indexed_hit.path.rename(photos / "renamed.png")
    replace_file(indexed_hit)
    lib.index(objects=False)
    assert search_best_name(lib, relevant=indexed_hit) == "renamed.png"


def test_a_hit_of_another_library_is_its_own_picture(tmp_path, indexed_hit):
    other = open_fake_library(tmp_path / "other")
    assert other.preview(indexed_hit).width == 16  # before the library exists
    for colour in ("blue", "lime", "maroon", "white"):
        write_solid_picture(tmp_path / f"other photos/{colour}.png")
    other.index(tmp_path / "other photos", objects=False)
    assert search_best_name(other, like=indexed_hit) == "maroon.png"
    with pytest.raises(InputError, match="not in the library"):
        other.search(relevant=indexed_hit)


@pytest.mark.parametrize("use_id", [True, False])
def test_teach_uses_the_stored_vectors(samples, tmp_path, use_id):
    directory = tmp_path / "photos"
    directory.mkdir()
    for name in ("coins.png", "coffee.png"):
        shutil.copy(samples / name, directory)
    library = Library(tmp_path / "library")
    library.index(directory, objects=False)
    (coins,) = library.search(where="name = coins")
    shutil.copy(samples / "coffee.png", coins.path)
    library.teach("Blip", coins.id if use_id else coins)
    assert [hit.id for hit in library.search(where="blip")] == [coins.id]
