"""The full-text index follows a change log, instead of comparing every picture's text."""

import sqlite3
from contextlib import closing

from support import get_hit_stems, write_object_picture

CAPTION_TAG = 0x010E


def read_indexed_words(library):
    with closing(sqlite3.connect(library.path / "catalogue.sqlite")) as db:
        assert db.execute("SELECT * FROM text_changes").fetchall() == []
        return {word for (body,) in db.execute("SELECT body FROM texts") for word in body.split()}


def test_only_changed_pictures_are_indexed_again(lib, tmp_path):
    write_object_picture(tmp_path / "photos/old.png", exif={CAPTION_TAG: "harbour"})
    lib.index(tmp_path / "photos")
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE texts SET body = 'marker'")
    write_object_picture(tmp_path / "photos/new.png", exif={CAPTION_TAG: "meadow"})
    lib.index()
    assert read_indexed_words(lib) == {"marker", "meadow"}
    assert lib.check(repair=True).ok
    assert read_indexed_words(lib) == {"harbour", "meadow"}


def test_imports_and_erasures_reach_the_index(lib, tmp_path):
    for name in ("a/first.png", "b/second.png"):
        write_object_picture(tmp_path / "photos" / name, exif={CAPTION_TAG: name[0] * 3})
    artists, years = tmp_path / "artists.csv", tmp_path / "years.csv"
    artists.write_text("file,artist,medium\nfirst.png,Leyster,oil\nsecond.png,Ruysch,ink")
    years.write_text("file,note\nfirst.png,restored")
    lib.index(tmp_path / "photos", metadata=artists)
    lib.index(metadata=years)
    assert {"Leyster", "Ruysch", "restored"} <= read_indexed_words(lib)
    assert lib.check().ok
    lib.forget(artists)
    assert read_indexed_words(lib).isdisjoint({"Leyster", "Ruysch", "oil", "ink"})
    lib.forget(tmp_path / "photos/a")
    assert read_indexed_words(lib) == {"bbb"}
    assert get_hit_stems(lib.search(where="caption contains bbb")) == {"second"}
    assert lib.check().ok
