"""People and locations in a library of format 6."""

import shutil
import sqlite3
from contextlib import closing

from region_packets import build_mwg_item, build_mwg_packet, write_marked_picture
from test_metadata_backfill import attach_files
from test_migrations import ARCHIVE

from semblant import Box, Library


def test_index_reads_the_regions_of_earlier_pictures(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path / "library")
    packet = build_mwg_packet(build_mwg_item("Anna"))
    path = write_marked_picture(tmp_path / "photos/a.jpg", xmp=packet)
    attach_files(tmp_path / "library", {"cat.jpg": path})
    library = Library(tmp_path / "library")
    with closing(sqlite3.connect(tmp_path / "library/catalogue.sqlite")) as db, db:
        db.execute("UPDATE pictures SET width = 200, height = 100")

    library.index(objects=False, text=False)

    (hit,) = library.search(where="anna")
    assert hit.box == Box(20, 20, 60, 50)


def test_note_on_missing_locations_says_to_index(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)

    notes = Library(tmp_path).search("cat in Paris").notes

    assert any("Paris" in note and "semblant index" in note for note in notes)
