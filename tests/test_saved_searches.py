"""Saved searches in Python."""

import pytest
from support import get_hit_stems, write_object_picture, write_solid_picture

from semblant import InputError, NotFoundError


def test_a_saved_search_keeps_its_options_and_finds_new_pictures(lib, pets):
    options = {"where": ["dog", "not cat"], "cutoff": False, "sort": "date", "limit": 5}
    saved = lib.save_search("Red dogs", "red", exact=False, **options)
    assert saved.options == {"text": "red", **options}
    write_object_picture(pets / "new.png", ("dog", 10, 10))
    lib.index(text=False)

    assert get_hit_stems(lib.run_saved_search("red dogs")) == {"dog", "dogs", "new"}
    assert len(lib.run_saved_search(saved.id, limit=1)) == 1
    lib.rename_saved_search("Red dogs", "Dogs")
    assert [each.name for each in lib.list_saved_searches()] == ["Dogs"]
    lib.delete_saved_search("Dogs")
    with pytest.raises(NotFoundError):
        lib.run_saved_search("Dogs")


def test_an_outside_example_outlives_its_file(lib, pets, tmp_path):
    example = tmp_path / "example.png"
    write_solid_picture(example, "lime")
    lib.save_search("Green", like=example, box=(0, 0, 8, 8), limit=1)
    example.unlink()

    assert get_hit_stems(lib.run_saved_search("Green")) == {"empty"}


def test_several_examples_and_vectors_are_saved(lib, pets):
    _, vectors = lib.vectors(lib.search(where="cat"))
    lib.save_search("Vector", like=vectors[0], limit=1, cutoff=False)
    lib.save_search("Two", like=[pets / "dog.png", pets / "pair.png"], cutoff=False)

    assert get_hit_stems(lib.run_saved_search("Vector")) == {"pair"}
    assert get_hit_stems(lib.run_saved_search("Two")) == {"dogs", "empty"}


def test_a_deleted_mark_is_omitted_and_a_deleted_example_is_reported(lib, pets):
    lib.save_search("Marks", where="dog", irrelevant=[pets / "dogs.png", pets / "dog.png"])
    lib.save_search("Example", like=pets / "dog.png")
    (pets / "dog.png").unlink()
    lib.index(text=False)

    assert get_hit_stems(lib.run_saved_search("Marks", cutoff=False)) == {"pair"}
    with pytest.raises(NotFoundError, match='example of the saved search "Example"'):
        lib.run_saved_search("Example")


def test_renaming_an_album_updates_saved_conditions(lib, pets):
    lib.create_album("Rome 2019", [pets / "dog.png", pets / "empty.png"])
    lib.create_album("Rome", pets / "pair.png")
    lib.save_search("Quoted", where='album = "rome 2019" or album = Rome')
    lib.save_search("Bare", where="(album = Rome 2019 and dog)")

    lib.rename_album("Rome 2019", 'The "trip"')

    assert get_hit_stems(lib.run_saved_search("Quoted")) == {"dog", "empty", "pair"}
    assert get_hit_stems(lib.run_saved_search("Bare")) == {"dog"}


@pytest.mark.parametrize(
    "template",
    [
        "album is {} but not cat",
        "album is not {}",
        "albums <> {}&&dog",
        "Hund und album = {}",
        "album == {} or album = {}",
        'name = "album = Rome or Oslo" or album = {}',
    ],
)
def test_renaming_an_album_changes_only_its_comparisons(lib, pets, template):
    lib.create_album("Rome", pets / "dog.png")
    lib.save_search("Saved", where=template.format("rome", "“Rome”"))

    lib.rename_album("Rome", "Italy")

    assert lib.get_saved_search("Saved").options["where"] == [template.format(*['"Italy"'] * 2)]


def test_renaming_an_album_keeps_the_conditions_on_a_catalogue_column(lib, pets, tmp_path):
    (tmp_path / "table.csv").write_text("file,album\npair.png,Rome\ndogs.png,Oslo\n")
    lib.index(metadata=tmp_path / "table.csv", text=False)
    album = lib.create_album("Rome", pets / "dog.png")
    lib.save_search("Both", where=f"album = Rome or {album.condition}")

    lib.rename_album("Rome", "Italy")

    assert get_hit_stems(lib.run_saved_search("Both")) == {"dog", "pair"}


def test_the_examples_can_be_an_iterator(lib, pets):
    lib.save_search("Similar", like=pets.glob("dog.*"), limit=1, cutoff=False)

    assert get_hit_stems(lib.run_saved_search("Similar")) == {"dogs"}


@pytest.mark.parametrize(
    "options", [{}, {"where": "dog and"}, {"where": "dog", "copy_to": "x"}, {"colour": "red"}]
)
def test_an_invalid_search_is_not_saved(lib, pets, options):
    with pytest.raises(InputError):
        lib.save_search("Invalid", **options)
    assert lib.list_saved_searches() == []
