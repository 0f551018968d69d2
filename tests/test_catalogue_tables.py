"""Parsing of catalogue tables: CSV dialects, column types and key matching."""

import csv
import io
import re
from pathlib import Path

import pytest

from semblant.common.field_names import normalize_field_name
from semblant.errors import InputError
from semblant.exchange.catalogue import read_catalogue

OFFLINE_DIRECTORY = Path("/offline/pictures")
PLAIN_CSV = (
    "Inv. No.,Title,Height (cm),Made\nINV-1,Vase,12.5,1887-06-30\nINV-2,Old bowl,7,1901-02-03\n"
)
EUROPEAN_CSV = (
    "Inv. No.;Title;Height (cm);Made\nINV-1;Vase;12,5;30.06.1887\nINV-2;Old bowl;7;3.2.1901\n"
)


@pytest.fixture
def read_table(tmp_path):
    def read_table(text, files="INV-1.jpg|INV-2.jpg", **options):
        (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        paths = [OFFLINE_DIRECTORY / name for name in files.split("|")]
        return read_catalogue(tmp_path / "table.csv", paths, **options)

    return read_table


@pytest.fixture
def read_column(read_table):
    def read_column(header, cells, **options):
        rows = [(f"{row}.jpg", cell) for row, cell in enumerate(cells.split("|"))]
        return read_table(format_csv([("file", header), *rows]), "0.jpg", **options)

    return read_column


@pytest.fixture
def match_keys(read_table):
    def match_keys(keys, files, header="key"):
        rows = [(key, f"Title {row}") for row, key in enumerate(keys)]
        catalogue = read_table(format_csv([(header, "title"), *rows]), files, key=header)
        return [
            "|".join(files.split("|")[file_index] for file_index in file_indices)
            for file_indices in catalogue.matches
        ]

    return match_keys


def format_csv(rows):
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue()


def raises_input_error(message):
    return pytest.raises(InputError, match=re.escape(message))


def has_note(catalogue, substring):
    return any(substring in note for note in catalogue.notes)


@pytest.mark.parametrize(
    ("header", "name"),
    [("Height (cm)", "height_cm"), (" dc:Title ", "dc_title"), ("Ho\u0308he", "höhe"), ("%", "")],
)
def test_field_names_are_normalized(header, name):
    assert normalize_field_name(header) == normalize_field_name(name) == name


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV,
        EUROPEAN_CSV,
        "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
        "sep=;\n" + EUROPEAN_CSV,
        PLAIN_CSV.replace(",", "\t"),
        PLAIN_CSV.replace(",", " | "),
        PLAIN_CSV.replace("\n", ",,\n,,\n\n"),
        PLAIN_CSV.replace(",", ",,"),
        "Ceramics, May 2024\nBy Ann, keeper\n\n" + EUROPEAN_CSV,
        "Ceramics,,,\nExported,2024-05-01,,\n" + PLAIN_CSV,
        PLAIN_CSV + "Total,,19.5,\n",
        PLAIN_CSV + ",Totals:,19.5,\n\nPrinted on 1 May 2024\n",
        PLAIN_CSV + PLAIN_CSV,
        PLAIN_CSV.replace("Made\n", "Made\n,,cm,(date)\n"),
        PLAIN_CSV.replace("12.5", "12.5 cm").replace(",7,", ",7cm,"),
        PLAIN_CSV.replace("Old bowl", '"Old\n  bowl"'),
        PLAIN_CSV.replace("1887-06-30", "6/30/1887").replace("1901-02-03", "2/3/1901"),
        PLAIN_CSV.replace("1887-06-30", '"Jun 30, 1887"').replace(
            "1901-02-03", "3rd February 1901"
        ),
        PLAIN_CSV.replace("-30", "-30 00:00:00").replace("-03", "-03 00:00:00"),
    ],
)
def test_spreadsheet_dialects_give_the_same_fields(read_table, text):
    catalogue = read_table(text)
    assert [(field.name, field.kind, field.values) for field in catalogue.fields] == [
        ("inv_no", "text", ["INV-1", "INV-2"]),
        ("title", "text", ["Vase", "Old bowl"]),
        ("height_cm", "number", [12.5, 7]),
        ("made", "date", ["1887-06-30", "1901-02-03"]),
    ]
    assert catalogue.ids == ["INV-1", "INV-2"]
    assert catalogue.matches == [(0,), (1,)]
    assert catalogue.unmatched == []
    assert has_note(catalogue, "by the column 'Inv. No.'")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "not a table"),
        (b"PK\3\4", {}, "workbook"),
        (PLAIN_CSV.replace("Vase", "Vasé").encode("cp1252"), {}, "line 2: the byte 0xE9"),
        (PLAIN_CSV.partition("\n")[0], {}, "no rows follow"),
        (PLAIN_CSV.partition("\n")[2], {}, "no header"),
        ("INV-1.jpg,Vase\n", {}, "no header"),
        (PLAIN_CSV.replace("Old bowl", "Bowl, old"), {}, "line 3: '1901-02-03' lies past"),
        (PLAIN_CSV.replace("INV", "X"), {}, "no column names a picture"),
        (PLAIN_CSV, {"key": "file"}, "Give `key=` one of 'Inv. No.'"),
        (PLAIN_CSV, {"dates": "ymd"}, "Give dmy or mdy"),
        (PLAIN_CSV + "inv-1,Jug,12.5,1887\n", {}, "as line 2 does, but 'Title' is 'Jug'"),
    ],
)
def test_invalid_table_is_rejected(read_table, text, options, message):
    with raises_input_error(message):
        read_table(text, **options)


def test_first_text_row_is_the_only_header(read_table):
    catalogue = read_table("Werk,Art\nsun,photo\nsea,print\n", "/sun.jpg|sea.jpg")
    assert catalogue.fields[0].name == "werk"
    assert catalogue.matches == [(0,), (1,)]


def test_missing_table_is_rejected(tmp_path):
    with raises_input_error("Cannot read"):
        read_catalogue(tmp_path / "none.csv", [])


@pytest.mark.parametrize(
    ("header", "cells", "kind", "values"),
    [
        ("n", "1|-2||3.0|1 000", "integer", [1, -2, None, 3, 1000]),
        ("n", "1,234|1,234.5|\u22122|1.5E+3", "number", [1234, 1234.5, -2, 1500]),
        ("n", "1.234|0,5", "number", [1234, 0.5]),
        ("n", "0.125|1.234", "number", [0.125, 1.234]),
        ("price", "$1,200.50|($3.00)|7|1987.10", "number", [1200.5, -3, 7, 1987.1]),
        ("price", "1.200,00 €|3,- €", "integer", [1200, 3]),
        ("share", "12%|7.5 %", "number", [12, 7.5]),
        ("year", "1887|unknown|n.d.|?", "integer", [1887, None, None, None]),
        ("date", "1887|[n.d.]|19010203", "date", ["1887", None, "1901-02-03"]),
        ("on", "1887|June 1887|06/1887", "date", ["1887", "1887-06", "1887-06"]),
        ("on", "30-Jun-1887|Thursday, June 30, 1887|30. Juni 1887", "date", ["1887-06-30"] * 3),
        ("on", "6/30/1887 5:05 PM|1887:06:30 17:05:00", "date", ["1887-06-30T17:05:00"] * 2),
        ("on", "01/01/2024", "date", ["2024-01-01"]),
        ("shown", "Yes|no|TRUE|", "boolean", [True, False, True, None]),
        ("box", '007|12|="08"', "text", ["007", "12", "08"]),
        ("lot", "1987.10|1987.1", "text", ["1987.10", "1987.1"]),
        ("Negative no.", "4.10|1.234", "text", ["4.10", "1.234"]),
        ("n", f"1|{2**63}", "text", ["1", str(2**63)]),
        ("n", "1e+999|inf", "text", ["1e+999", "inf"]),
        ("price", "$5|£5", "text", ["$5", "£5"]),
        ("id", "1.0|2.0", "integer", [1, 2]),
        ("n", "1.5-|2", "number", [-1.5, 2]),
        ("size", "5 cm|5 mm", "text", ["5 cm", "5 mm"]),
        ("n", "1²", "text", ["1²"]),
        ("artist", "Unknown|Monet", "text", ["Unknown", "Monet"]),
    ],
)
def test_column_type_is_inferred(read_column, header, cells, kind, values):
    (field,) = read_column(header, cells).fields[1:]
    assert field.kind == kind
    assert field.values == values
    if kind == "number":
        assert all(type(value) is float for value in field.values)


@pytest.mark.parametrize(
    ("cells", "message", "options", "value"),
    [
        ("01/02/2024", "2024-02-01 or 2024-01-02. Give `dates=", {"dates": "mdy"}, "2024-01-02"),
        ("1/2/2024|30/6/1887|6/30/1887", "`dates=", {"dates": "dmy"}, "2024-02-01"),
        ("1.234|5", "line 2: '1.234' under 'x' could be", {"decimal": "comma"}, 1234),
        ("1,234", "`decimal='point'` or `decimal='comma'`", {"decimal": "comma"}, 1.234),
    ],
)
def test_option_resolves_an_ambiguous_column(read_column, cells, message, options, value):
    with raises_input_error(message):
        read_column("x", cells)
    assert read_column("x", cells, **options).fields[1].values[0] == value


def test_unresolvable_dates_are_rejected(read_column):
    for cell in ("6/30/87", "30-Jun-87", "Jun-87"):
        with raises_input_error("a year of two digits"):
            read_column("x", cell)
    with raises_input_error("line 3: '6/30/1887' under 'x' does not fit `dates='dmy'`"):
        read_column("x", "1/2/1887|6/30/1887", dates="dmy")


def test_partly_parsable_column_stays_text_and_adds_a_typed_field(read_column):
    catalogue = read_column("Date", "1887-06|c. 1890|n.d.|1890-95|1901?|31/02/1900")
    _, text, dates = catalogue.fields
    assert text.values == ["1887-06", "c. 1890", None, "1890-95", "1901?", "31/02/1900"]
    assert dates.name == "date_as_date"
    assert dates.kind == "date"
    assert dates.values == ["1887-06", "1890", None, None, "1901", None]
    assert has_note(catalogue, "stays text")
    assert has_note(catalogue, "line 3")


def test_field_names_are_unique(read_table):
    catalogue = read_table("file,Title,title,Title 2,%\nINV-1.jpg,a,b,c,d\n")
    names = [field.name for field in catalogue.fields]
    assert names == ["file", "title", "title_3", "title_2", "column_5"]


@pytest.mark.parametrize(
    ("keys", "files", "expected"),
    [
        (["A.JPG", "C:\\old\\x\\b", "c.tif"], "a.jpg|x/b.jpg|y/b.jpg|c.jpg", "a.jpg,x/b.jpg,c.jpg"),
        (["a.jpg; b.jpg", "c.jpg d.jpg"], "a.jpg|b.jpg|c.jpg|d.jpg", "a.jpg|b.jpg,c.jpg|d.jpg"),
        (
            ["a, b", "['c.jpg', 'x/d.jpg']"],
            "a.jpg|b.jpg|c.jpg|x/d.jpg",
            "a.jpg|b.jpg,c.jpg|x/d.jpg",
        ),
        (["https://example.org/i/a%20b.jpg?s=1"], "a b.jpg", "a b.jpg"),
        (["a", "a.png"], "a.jpg|a.png|a.tif", "a.jpg|a.tif,a.png"),
        (["cats/1.jpg", "dogs/1.jpg"], "dogs/1.jpg", ",dogs/1.jpg"),
        (["1", "2"], "1/1.jpg|1/2.jpg|2/1.jpg|2/2.jpg", "1/1.jpg|1/2.jpg,2/1.jpg|2/2.jpg"),
        (
            ["1987.1", "1987.10"],
            "1987.1.jpg|1987.10_a.jpg|1987.10.2.jpg",
            "1987.1.jpg,1987.10_a.jpg",
        ),
        (["1987/12", "1988/13"], "1987_12.jpg|12.jpg|13.jpg", "1987_12.jpg,"),
        (["x/a", "y/a"], "x/a_1.jpg|y/a/1.jpg|z/a_1.jpg", "x/a_1.jpg,y/a/1.jpg"),
    ],
)
def test_keys_match_file_paths(match_keys, keys, files, expected):
    assert match_keys(keys, files) == expected.split(",")


def test_file_name_may_contain_a_comma(match_keys):
    assert match_keys(["Smith, J.jpg"], "Smith, J.jpg|J.jpg") == ["Smith, J.jpg"]


def test_longest_id_prefix_matches_each_file(match_keys):
    object_files = "INV-12.jpg|INV-12_back.jpg|INV-12 (2).tif|INV-12/front.jpg|INV-12/raw/1.jpg"
    part_files = "INV-12_2.jpg|INV-12/INV-12_2_back.jpg"
    assert match_keys(["INV-12", "INV-12_2"], f"{object_files}|{part_files}|INV-120.jpg") == [
        object_files,
        part_files,
    ]


def test_ambiguous_file_names_are_rejected_or_noted(read_table, match_keys):
    for key in ("1.jpg", "1"):
        with raises_input_error(f"line 2: '{key}' could be any of 'a/1.jpg', 'b/1.jpg'"):
            match_keys([key], "a/1.jpg|b/1.jpg")
    shared_catalogue = read_table("id,title\nINV-1,Vase\n", "master/INV-1.jpg|web/INV-1.jpg")
    assert shared_catalogue.matches == [(0, 1)]
    assert has_note(shared_catalogue, "several directories")
    for key in ("1.jpg", "1"):
        full_size_catalogue = read_table(f"file,title\n{key},Vase\n", "thumbs/1.jpg|full/1.jpg")
        assert full_size_catalogue.matches == [(1,)]
        assert has_note(full_size_catalogue, "Names of several files")


def test_key_column_ids_and_unmatched_rows_are_detected(read_table):
    text = "No,Object number,Scan,Year\n1,A.1,2.jpg,2024\n2,A.2,1.jpg,2024\n3,A.3,9.jpg,\n4,A.4,,\n"
    catalogue = read_table(text, "2024/1.jpg|2024/2.jpg")
    assert catalogue.matches == [(1,), (0,), (), ()]
    assert catalogue.unmatched == [(4, "9.jpg"), (5, "")]
    assert catalogue.ids == ["A.1", "A.2", "A.3", "A.4"]
    assert read_table(text, "1.jpg|2.jpg", key="no").matches[:2] == [(0,), (1,)]
    assert read_table(text.replace("A.2", "A.1"), "1.jpg|2.jpg").ids == ["2", "1", "9", ""]


def test_long_and_repeated_headers_are_read(read_table):
    long_header = "x " * 60_000 + "1"
    assert read_table(f"file,{long_header}\nINV-1.jpg,Vase\n").fields[1].header == long_header
    fields = read_table("file" + ",x" * 3000 + "\nINV-1.jpg" + ",Vase" * 3000).fields
    assert [field.name for field in (*fields[1:3], fields[-1])] == ["x", "x_2", "x_3000"]


def test_raw_file_names_are_detected_as_keys(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("shot,place\nDSC_1.NEF,Oslo\nDSC_2.NEF,Bergen\n")
    catalogue = read_catalogue(table, [tmp_path / "DSC_1.NEF", tmp_path / "DSC_2.NEF"])
    assert list(catalogue.fields[-1].values) == ["Oslo", "Bergen"]
