"""A small library for the tests of albums, saved searches and tag corrections."""

import csv
import io

import pytest
from support import get_hit_stems, write_object_picture


def write_pet_pictures(directory):
    """Write four pictures, whose backgrounds have different vectors."""
    write_object_picture(directory / "dog.png", ("dog", 10, 10), background_colour="red")
    write_object_picture(
        directory / "dogs.png", ("dog", 10, 10), ("dog", 50, 10), background_colour="maroon"
    )
    write_object_picture(
        directory / "pair.png", ("cat", 10, 10), ("dog", 50, 10), background_colour="blue"
    )
    write_object_picture(directory / "empty.png", background_colour="lime")
    return directory


@pytest.fixture
def pets(lib, tmp_path):
    """The directory of `write_pet_pictures`, which `lib` has indexed."""
    directory = write_pet_pictures(tmp_path / "pets")
    lib.index(directory, text=False)
    return directory


def find_stems(library, where):
    return get_hit_stems(library.search(where=where, limit=None))


def find_sparql_stems(library, where):
    """Return the stems that match `where`, after asserting that its SPARQL finds the same files."""
    hits = library.search(where=where, limit=None)
    sparql_paths = {row["path"] for row in library.sparql(hits.sparql_where)}
    assert sparql_paths == {str(hit.path) for hit in hits}, where
    return get_hit_stems(hits)


def read_csv_rows(library, **search):
    """Return the rows of a CSV export by file name."""
    rows = csv.DictReader(io.StringIO(library.export("csv", **search)))
    return {row["path"].rpartition("/")[2]: row for row in rows}
