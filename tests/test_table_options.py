"""The text encoding and the decimal mark of tables."""

import pytest
from support import ColourEncoder, PatchDetector, write_scene_dataset

from semblant import InputError
from semblant.evaluation import evaluate
from semblant.exchange.catalogue import read_catalogue
from semblant.exchange.datasets import read_dataset

ENCODED_WORDS = [("cp1252", "café"), ("utf-16", "café"), ("utf-16-be", "café"), ("sjis", "表紙")]


def read_values(directory, text, file_encoding="utf-8", **options):
    path = directory / "table.csv"
    path.write_text(text, file_encoding)
    catalogue = read_catalogue(path, [directory / "a.jpg", directory / "b.jpg"], **options)
    return {field.name: field.values for field in catalogue.fields}


@pytest.mark.parametrize(("encoding", "word"), ENCODED_WORDS)
def test_a_catalogue_in_another_encoding(tmp_path, encoding, word):
    text = f"file,title\r\na.jpg,{word}\r\n"
    with pytest.raises(InputError, match="`encoding=`"):
        read_values(tmp_path, text, encoding)
    assert read_values(tmp_path, text, encoding, encoding=encoding)["title"] == [word]


@pytest.mark.parametrize(("encoding", "word"), ENCODED_WORDS)
@pytest.mark.parametrize("template", ["file,label\na.jpg,{}\n", "a.jpg#0\tit is a {} here\n"])
def test_labels_and_captions_in_another_encoding(tmp_path, encoding, word, template):
    path = tmp_path / "labels.txt"
    path.write_text(template.format(word), encoding)
    files = [tmp_path / "a.jpg"]
    with pytest.raises(InputError, match="`encoding=`"):
        read_dataset(path, files=files)
    (picture,) = read_dataset(path, files=files, encoding=encoding).pictures
    assert (picture.labels, picture.captions) in [((word,), ()), ((), (f"it is a {word} here",))]


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("no-such-codec", "'no-such-codec' is not a text encoding"),
        ("hex", "'hex' is not a text encoding"),
        ("ascii", "line 2: the byte 0xC3 is not ascii"),
        ("utf-16", "is not utf-16"),
    ],
)
def test_a_wrong_encoding_is_refused(tmp_path, encoding, message):
    with pytest.raises(InputError, match=message):
        read_values(tmp_path, "file,title\na.jpg,café\n", encoding=encoding)


def test_evaluate_takes_an_encoding(tmp_path):
    rows = [
        f"{path.name},{path.parent.name}é" for path in write_scene_dataset(tmp_path, 2).glob("*/*")
    ]
    table = tmp_path / "labels.csv"
    table.write_text("\n".join(["file,label", *rows]), "cp1252")
    models = {"encoder": ColourEncoder(), "detector": PatchDetector()}
    evaluation = evaluate(table, encoding="cp1252", library=tmp_path / "library", **models)
    assert set(evaluation.results[0].classes) == {"redé", "greené", "blueé"}


@pytest.mark.parametrize(
    ("height", "options", "expected_price"),
    [
        ("12.5", {}, 1200),
        ("12,5", {}, 1.2),
        ("1,234,567", {}, 1200),
        ("12.5", {"decimal": "comma"}, 1.2),
    ],
)
def test_another_column_determines_the_decimal_mark(tmp_path, height, options, expected_price):
    text = f'file,price,height\na.jpg,"1,200","{height}"\nb.jpg,800,3\n'
    assert read_values(tmp_path, text, **options)["price"] == [expected_price, 800]


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("height;width", "12.5;12,5"),
        ("height;width", "12;13"),
        ("accession number;made", "87.10;06.1887"),
    ],
)
def test_conflicting_or_non_numeric_columns_determine_no_decimal_mark(tmp_path, headers, cells):
    with pytest.raises(InputError, match="`decimal='point'` or `decimal='comma'`"):
        read_values(tmp_path, f"file;price;{headers}\na.jpg;1,200;{cells}\n")


def read_box(directory, coordinates):
    path = directory / "boxes.csv"
    path.write_text(f"file;label;xmin;ymin;xmax;ymax\na.jpg;dog;{coordinates}\n")
    return read_dataset(path, files=[directory / "a.jpg"]).pictures[0].things[0].box


@pytest.mark.parametrize(
    ("coordinates", "expected"),
    [
        ("0.5;2;1,200;1,300.25", (0.5, 2, 1200, 1300.25)),
        ("0,5;2;1.200;1.300,25", (0.5, 2, 1200, 1300.25)),
        ("1.200;2.000;30.125;40.000", (1.2, 2, 30.125, 40)),
        ("1,200;2,000;30,125;40,000", (1.2, 2, 30.125, 40)),
    ],
)
def test_other_coordinates_determine_the_decimal_mark(tmp_path, coordinates, expected):
    assert read_box(tmp_path, coordinates) == expected


def test_an_ambiguous_coordinate_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: the coordinate '1,200' could be"):
        read_box(tmp_path, "5;6;1,200;80")


def test_a_quoted_caption_keeps_the_text_after_a_tab(tmp_path):
    path = tmp_path / "captions.txt"
    path.write_text('a.jpg#0\tA dog on a mat\na.jpg#1\t"A dog\tasleep"\tremark\n')
    (picture,) = read_dataset(path, files=[tmp_path / "a.jpg"]).pictures
    assert picture.captions == ("A dog on a mat", "A dog asleep")


@pytest.mark.parametrize(
    ("header", "column", "expected"),
    [
        ("file,size,mood\n", "2", "large"),
        ("file,size,mood\n", "3", "calm"),
        ("file,3,mood\n", "3", "large"),
        ("", "3", "calm"),
        ("", "column 2", "large"),
    ],
)
def test_a_column_is_selected_by_its_header_or_else_its_number(tmp_path, header, column, expected):
    path = tmp_path / "labels.csv"
    path.write_text(f"{header}a.jpg,large,calm\n")
    (picture,) = read_dataset(path, files=[tmp_path / "a.jpg"], column=column).pictures
    assert picture.labels == (expected,)


@pytest.mark.parametrize("column", ["0", "1", "4", "-2"])
def test_the_number_of_no_label_column_is_rejected(tmp_path, column):
    path = tmp_path / "labels.csv"
    path.write_text("file,size,mood\na.jpg,large,calm\n")
    with pytest.raises(InputError, match="has no column"):
        read_dataset(path, files=[tmp_path / "a.jpg"], column=column)
