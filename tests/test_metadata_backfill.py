"""The next `index` adds the metadata that a library of format 6 lacks."""

import io
import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from support import get_hit_names
from tagged_pictures import (
    OSLO,
    SYDNEY_GPS_TAGS,
    build_property_packet,
    get_fields,
    write_picture,
    write_takeout_sidecar,
)
from test_keywords import build_rdf_array, build_xmp_packet, encode_picture_with_metadata
from test_migrations import ARCHIVE

from semblant import Library
from semblant.common.file_signature import get_file_signature
from semblant.media.hashing import compute_picture_digest

ANNA_PACKET = build_xmp_packet(build_rdf_array("Iptc4xmpExt:PersonInImage", "Anna"))


def attach_files(library_path, paths_by_stored_name):
    """Make the format 6 database describe other files, of one directory, as if it had read them."""
    with closing(sqlite3.connect(library_path / "catalogue.sqlite")) as db, db:
        for stored_name, path in paths_by_stored_name.items():
            query = "SELECT folder, picture FROM files WHERE name = ?"
            directory_id, picture_id = db.execute(query, [stored_name.encode()]).fetchone()
            digest = compute_picture_digest(io.BytesIO(path.read_bytes()), path.name)
            db.execute("UPDATE pictures SET digest = ? WHERE id = ?", (digest, picture_id))
            db.execute(
                "UPDATE files SET name = ?, size = ?, modified = ?, changed = ? WHERE picture = ?",
                (path.name.encode(), *get_file_signature(path.stat()), picture_id),
            )
        db.execute("UPDATE folders SET path = ? WHERE id = ?", (bytes(path.parent), directory_id))
        db.execute("UPDATE roots SET path = ?", (bytes(path.parent),))


def test_new_fields_are_pending_until_the_files_are_read(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    library = Library(tmp_path)
    for _ in ("unmigrated", "migrated, with the files offline"):
        for condition in ("iso > 100", "format = jpeg", "not people = Anna", "sharpness > 1"):
            hits = library.search(where=condition)
            assert (hits.total, hits.pending, hits.unsure) == (0, 5, 0)
        assert library.search(where="width > 1").total == 5
        assert get_hit_names(library.search(where="month = june")) == ["cat.jpg"]
        library.index()


@pytest.mark.parametrize("is_moved", [False, True])
def test_index_reads_headers_names_and_sidecars(tmp_path, is_moved):
    library_path, directory = tmp_path / "library", tmp_path / "photos"
    shutil.unpack_archive(ARCHIVE, library_path)
    paths = {
        "rocket.jpg": write_picture(directory / "IMG-20190314-WA0001.jpg"),
        "grass.jpg": write_picture(directory / "takeout.jpg"),
        "astronaut.jpg": directory / "tagged.png",
        "cat.jpg": write_picture(
            directory / "scan.jpg", xmp=build_property_packet({"photoshop:DateCreated": "1978"})
        ),
    }
    exif = {IFD.GPSInfo: SYDNEY_GPS_TAGS, IFD.Exif: {Tag.ISOSpeedRatings: 800}}
    paths["astronaut.jpg"].write_bytes(encode_picture_with_metadata("PNG", exif, xmp=ANNA_PACKET))
    write_takeout_sidecar(directory / "takeout.jpg.json", geoData=OSLO)
    attach_files(library_path, paths)
    if is_moved:
        directory = directory.rename(tmp_path / "moved")
    library = Library(library_path)

    report = library.index(directory, objects=False)

    assert (report.unchanged + report.moved, report.added, report.updated) == (4, 0, 0)
    dates = [get_fields(library, path.name)["taken"] for path in paths.values()]
    assert dates == ["2019-03-14", "2019-07-01T14:00:00", None, "1978"]
    hits = library.search(where="anna and iso = 800 and format = png and location = Sydney")
    # The fifth picture is missing, or after a move offline and still unread.
    assert (get_hit_names(hits), hits.pending) == (["tagged.png"], int(is_moved))
