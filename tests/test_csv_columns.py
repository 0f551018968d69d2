"""The CSV of a whole library is read by column, and must agree with the CSV of its hits."""

import csv
import io
import shutil
from pathlib import Path

from test_keywords import build_rdf_array, build_xmp_packet

from tests.support import write_coco_file, write_object_picture
from tests.tagged_pictures import write_picture


def read_rows(text):
    """Return the rows of a CSV by picture id, without the columns that only hits have."""
    rows = {row["semblant_id"]: row for row in csv.DictReader(io.StringIO(text))}
    for row in rows.values():
        row.pop("score", None)
        row.pop("why", None)
    return rows


def assert_exports_agree(library):
    """Assert that both ways give the same rows, and return those."""
    rows = read_rows(library.export("csv"))
    assert rows == read_rows(library.export("csv", where="height > 0", limit=None))
    return list(rows.values())


def test_predictions_of_real_models_agree(real):
    rows = assert_exports_agree(real)

    assert any(row["machine_detected"] for row in rows)
    assert any("; " in row["machine_inferred"] for row in rows)


def test_counts_copies_labels_keywords_and_catalogues_agree(lib, tmp_path):
    photos = tmp_path / "photos"
    write_object_picture(photos / "dogs.png", ("dog", 0, 0, 0.9), ("cat", 40, 0), ("dog", 80, 0))
    write_object_picture(photos / "empty.png")
    write_object_picture(photos / "labelled.png", ("dog", 0, 0), ("car", 40, 0))
    shutil.copy(write_object_picture(photos / "car.png", ("car", 0, 0)), photos / "twin.png")
    keywords = build_rdf_array("dc:subject", "=sum", "cat")
    write_picture(photos / "tagged.jpg", xmp=build_xmp_packet(keywords))
    labels = {"labelled.png": [("cat", 0, 0)]}
    labels_path = write_coco_file(tmp_path / "labels.json", labels, ["dog", "cat"])
    (tmp_path / "table.csv").write_text("file,width,sold\ndogs.png,@x,yes\nempty.png,y,no")
    lib.index(photos, text=False)
    lib.index(labels=labels_path, metadata=tmp_path / "table.csv", text=False)

    rows = {Path(row["path"]).stem: row for row in assert_exports_agree(lib)}

    assert "dog x2 (" in rows["dogs"]["machine_detected"]
    assert rows["dogs"]["catalogue_width"] == "'@x"
    assert rows["car"]["copies"] == str(photos / "twin.png")
    assert rows["labelled"]["given"] == "cat"
    assert "cat" in rows["tagged"]["given"]
