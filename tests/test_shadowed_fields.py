"""A catalogue's column that has the only name of a built-in field."""

from support import get_hit_names
from tagged_pictures import write_picture


def test_the_built_in_field_remains_usable(lib, tmp_path):
    july_path = write_picture(tmp_path / "photos/20190714.jpg")
    march_path = write_picture(tmp_path / "photos/20190314.jpg")
    catalogue_path = tmp_path / "catalogue.csv"
    catalogue_path.write_text(f"file,month\n{july_path.name},billed\n{march_path.name},open\n")
    lib.index(july_path.parent, metadata=catalogue_path, objects=False)

    assert get_hit_names(lib.search(where="month = open")) == [march_path.name]
    assert get_hit_names(lib.search(where="built_in_month = 7")) == [july_path.name]
