"""Parsing of label and caption tables in common CSV dialects."""

import re

import pytest
from support import write_solid_picture

from semblant.errors import InputError
from semblant.exchange.datasets import read_dataset

PLAIN_CSV = "file,label\nimages/a.jpg,dog\nimages/b.jpg,traffic light\n"


@pytest.fixture
def read_table(tmp_path):
    def read_table(
        text, name="labels.csv", pictures="images/a.jpg images/b.jpg images/c.jpg", **options
    ):
        for picture in pictures.split():
            write_solid_picture(tmp_path / picture, "red")
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        dataset = read_dataset(tmp_path / name, **options)
        assert read_dataset(tmp_path, **options).pictures == dataset.pictures
        return dataset

    return read_table


def get_joined_labels(dataset):
    return ["+".join(picture.labels) for picture in dataset.pictures]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV,
        "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
        PLAIN_CSV.replace("\n", "\r"),
        "sep=;\n" + PLAIN_CSV.replace(",", ";"),
        PLAIN_CSV.replace(",", "\t"),
        PLAIN_CSV.replace(",", " | "),
        PLAIN_CSV.replace("\n", ",,\n,,\n\n"),
        "My labels, May 2024\n\n" + PLAIN_CSV,
        PLAIN_CSV.upper(),
        PLAIN_CSV.replace("images/", "C:\\Users\\me\\images\\"),
        PLAIN_CSV.replace("images/", "./").replace(".jpg", ""),
        PLAIN_CSV + PLAIN_CSV,
        PLAIN_CSV.partition("\n")[2],
        ',Class Name,File name\n0, "dog" ,a.jpg\n1,traffic  light\u200b,b.jpg',
        "bild,tier\na.jpg,dog\nb.jpg,traffic light\n",
        "id,url,label\na,https://example.org/1.jpg,dog\nb,,traffic light\n",
        "file,dog,traffic light\na.jpg,1.0,\nb.jpg,FALSE,x\n",
    ],
)
def test_csv_dialects_give_the_same_labels(read_table, text):
    dataset = read_table(text)
    assert get_joined_labels(dataset) == ["dog", "traffic light"]
    assert dataset.missing == ()
    assert dataset.layout == "csv"
    assert dataset.folder.name == "images"


@pytest.mark.parametrize(
    "rows",
    [
        "a.jpg,dog;hot dog",
        'a.jpg,"dog, hot dog"',
        "a.jpg,dog,hot dog",
        'a.jpg,"dog\nhot dog"',
        "a.jpg,\"['dog', 'hot dog']\"",
        "a.jpg,dog\nA.JPG,hot dog\na.jpg,Dog",
    ],
)
def test_multiple_labels_per_picture_are_read(read_table, rows):
    assert get_joined_labels(read_table(f"file,labels\n{rows}\nb.jpg,N/A\n")) == ["dog+hot dog", ""]


def test_class_column_takes_precedence_over_keywords(read_table):
    text = "file,split,keywords,theme\na.jpg,train,sea sun,1\nb.jpg,test,sky sun tree,2.0\n"
    dataset = read_table(text)
    assert get_joined_labels(dataset) == ["1", "2"]
    assert "'theme'" in dataset.notes[0]
    assert get_joined_labels(read_table(text, column="Keywords")) == ["sea+sun", "sky+sun+tree"]


@pytest.mark.parametrize("header", ["label", "labels", "tags"])
def test_two_word_labels_are_not_split(read_table, header):
    text = f"file,{header}\na.jpg,hot dog\nb.jpg,dog\nc.jpg,traffic light\n"
    assert get_joined_labels(read_table(text)) == ["hot dog", "dog", "traffic light"]


def test_box_columns_are_read(read_table):
    (picture,) = read_table("file;class;xmin;ymin;xmax;ymax\na.jpg;dog;0;0;8,0;4\n").pictures
    assert picture.things[0].box == (0, 0, 8, 4)
    assert picture.rasterize_segments(16, 16)[0][1].sum() == 32


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('file,label\na.jpg,"dog\nb.jpg,cat\n', "line 2: 'a.jpg,\"dog' opens a quote"),
        ("file,label\na.jpg,dog\n,cat\n", "line 3: ',cat' has no file name"),
        ("file,label,split\na.jpg,dog,cat,val\n", "line 2: 'val' lies past the last column"),
        ("file,a,b\n" + "a.jpg,1,0\n" * 4 + "b.jpg,2,1", "line 6: '2' under 'a'"),
        ("file,place,animal\na.jpg,zoo,cat\n", "`column=` one of 'place', 'animal'"),
        ("a.jpg,train,cat\nb.jpg,val,dog\n", "`column=` one of 'column 2', 'column 3'"),
        ("file,split\na.jpg,train\n", "no column of labels"),
        ("file,label\na.jpg,caf\xe9\n".encode("cp1252"), "line 2: the byte 0xE9 is not UTF-8"),
        (PLAIN_CSV.encode("utf-16"), "Save the file as UTF-8"),
        ("file,label\n", "names no pictures"),
        ("", "not a table"),
    ],
)
def test_ambiguous_or_invalid_table_is_rejected(read_table, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_table(text)


@pytest.mark.parametrize("path_prefix", ["", "D:\\old\\"])
def test_missing_picture_does_not_match_its_name_in_another_directory(read_table, path_prefix):
    text = f"file,label\n{path_prefix}cats/2.jpg,cat\n{path_prefix}dogs/1.jpg,dog\n"
    dataset = read_table(text, pictures="dogs/1.jpg dogs/2.jpg")
    assert get_joined_labels(dataset) == ["dog"]
    assert dataset.missing == (f"{path_prefix}cats/2.jpg",)


def test_name_in_two_directories_requires_the_pictures_option(read_table, tmp_path):
    with pytest.raises(InputError, match="`pictures=`"):
        read_table("file,label\n1.jpg,dog\n", pictures="one/1.jpg two/1.jpg")
    dataset = read_dataset(tmp_path / "labels.csv", pictures=tmp_path / "two")
    assert dataset.folder == tmp_path / "two"


@pytest.mark.parametrize(
    "text",
    [
        'a.jpg#0\tA wet dog, running\na.jpg#1\t"Stop" says a sign\n',
        'Captions\r\n\r\na.jpg#0\tA wet dog, running\t\r\na.jpg#1\t"""Stop"" says a sign"\t\r\n',
        'image,caption\na.jpg,"A wet dog, running"\na.jpg,"""Stop"" says a sign"\n',
        'image,caption\na.jpg#0,A wet dog, running\na.jpg#1,"""Stop"" says a sign"\n',
        'image_name| comment_number| comment\na.jpg| 0| A wet dog, running\na.jpg| 1  "Stop" says'
        " a sign\n",
    ],
)
def test_caption_files_are_read(read_table, text):
    dataset = read_table(text, "captions.txt")
    assert dataset.layout == "captions"
    assert get_joined_labels(dataset) == [""]
    assert dataset.pictures[0].captions == ("A wet dog, running", '"Stop" says a sign')


def test_labels_and_captions_are_read_from_one_table(read_table):
    (picture,) = read_table("file,caption,label\na.jpg,A Dog runs,dog\n").pictures
    assert picture.labels == ("dog",)
    assert picture.captions == ("A Dog runs",)


def test_official_flickr8k_layout_is_read(tmp_path):
    write_solid_picture(tmp_path / "Flicker8k_Dataset/a.jpg", "red")
    directory = tmp_path / "Flickr8k_text"
    directory.mkdir()
    (directory / "Flickr8k.token.txt").write_text("a.jpg#0\tTwo dogs run\nb.jpg.1#0\tA cat sits\n")
    (directory / "Flickr8k.lemma.token.txt").write_text("a.jpg#0\tTwo dog run\n")
    (directory / "ExpertAnnotations.txt").write_text("a.jpg\tb.jpg#2\t1\t1\t2\n")
    (directory / "Flickr_8k.testImages.txt").write_text("a.jpg\n")
    for path in (tmp_path, directory, directory / "Flickr8k.token.txt"):
        dataset = read_dataset(path)
        assert dataset.pictures[0].captions == ("Two dogs run",)
        assert dataset.missing == ("b.jpg.1",)


def test_labels_are_normalized_after_lowercasing(read_table):
    assert (
        get_joined_labels(read_table("file,label\na.jpg,H\u0331an\nb.jpg,\u1e96an\n"))
        == ["\u1e96an"] * 2
    )


def test_header_much_wider_than_the_rows_is_rejected(read_table):
    with pytest.raises(InputError, match="20,002 columns, but its 5,000 rows"):
        read_table("file,label" + ",x" * 20_000 + "\n" + "a.jpg,dog\n" * 5000)
