"""Fuzz targets and seed inputs for Semblant's own parsers.

`python tests/fuzzing.py TARGET SECONDS DIRECTORY` runs one under atheris. It continues after a
failure, and writes the input and the traceback of each distinct one to DIRECTORY/findings.
"""

import io
import json
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

PART_SEPARATOR = b"\n@@@\n"  # between the parts of one input
CPU_TIMEOUT_SECONDS = 5  # for one input
# Tokens that mutation rarely produces: edge values, digits that int() rejects, lone surrogates.
EDGE_TOKENS = [
    *(
        word.encode()
        for word in "nan inf NaN Infinity 1e999 1e308 -1 -0 null true [] {} [[ ]] ² ٣ ① İ ß ﷺ "
        "\\ud800 \\u0000 &#0; &#13; <![CDATA[ ]]> <!-- --> .jpg ../ 0000 9999 \ufeff \u0301".split()
    ),
    *(b"\0", b'""', b"\r", b"\xff\xfe", b"\xed\xa0\x80", b"9" * 19, b"9" * 60),
]
LONG_TOKENS = [b"9" * 400, b"9" * 5000, b"0" * 5000, b" " * 3000, b"[" * 1500, b"(" * 1500]

# An element, a tag, an attribute, a value in JSON or a line.
_SYNTAX_UNIT_PATTERN = re.compile(
    rb'<([\w:]+)[^<>]*>[^<]*</\1>|<[\w:/]+/?>| [\w:]+="[^"]*"|\[[^][]*\]|"[^"]*"|(?m:^[^<\n]+\n)'
)


class FuzzTarget(NamedTuple):
    """`run` returns a truthy value if it parsed the input."""

    run: Callable[[bytes], object]
    seeds: list[bytes]


class CpuTimeout(BaseException):
    """Not an `Exception`, so that the code under test cannot catch it."""


def create_where_target(directory):
    from pyoxigraph import Store
    from support import open_fake_library, write_coco_file, write_object_picture

    from semblant.ontology.taxonomy import Taxonomy

    write_object_picture(
        directory / "photos/a.png", ("dog", 10, 10), ("person", 90, 40), exif={271: "Nikon"}
    )
    write_object_picture(directory / "photos/trip/b.png", ("cat", 10, 10, 0.5))
    write_object_picture(directory / "photos/c.png")
    table = directory / "table.csv"
    table.write_text("file,maker,price,made,sold\na.png,Ann,1.5,1887-06,yes\nb.png,Bo,20,1990,no\n")
    labels = write_coco_file(directory / "labels.json", {"c.png": [("widget", 5, 5)]}, ["widget"])
    library = open_fake_library(directory / "library")
    library.index(directory / "photos", labels=labels, metadata=table)
    empty_store = Store()

    def run_input(data):
        text = data.decode(errors="surrogateescape")  # as in sys.argv
        # Spelling suggestions would take 90% of the time, so only 1 input in 64 computes them.
        disable_suggestions = patch.object(Taxonomy, "suggest_alternatives", lambda *_: "")
        with disable_suggestions if sum(data) % 64 else nullcontext():
            library.interpret(text)
            hits = library.search(where=text)
        if len(hits.sparql_where) < 20_000:  # Oxigraph takes seconds to plan the longest
            empty_store.query(hits.sparql_where)
        return True

    seeds = [
        "person >= 2 and animal and not (car or cat = 0)",
        "dog left of person || given:widget is above detected:'cat'",
        "taken >= 2020-06-30 17:05 but rating != 3 without a couch",
        'camera = nikon & name contains "a" | folder = trip & keywords ~ sea',
        "price < 1.5e3 and made = 1887 and sold is not no and maker = “Ann”",
        "colour = gray or orientation = portrait or title = x or sold or widget ≤ 1",
    ]
    return FuzzTarget(run_input, [seed.encode() for seed in seeds])


def create_catalogue_target(directory):
    from semblant.exchange.catalogue import read_catalogue

    names = "a.jpg b.jpg c.png x/d.jpg y/d.jpg 1987_12.jpg 7/1.jpg 7/2.jpg INV-3_front.jpg".split()
    files = [directory / name for name in names]
    path = directory / "table.csv"
    options = [{}, {"dates": "dmy", "decimal": "comma"}, {"key": "1", "dates": "mdy"}]

    def run_input(data):
        path.write_bytes(data[1:])
        return read_catalogue(path, files, **_select_by_first_byte(options, data)).fields

    seeds = [
        '0file,title,price,date,sold\na.jpg,"A, b",$1.50,1887-06-30,yes\nb.jpg,C,(2.25),c. 1890,no',
        "1sep=;\nid;Datum;Wert\n1987/12;3.4.1990 17:05;1.234,5 €\n7;5 März 1901;2,-\nTotal;;3\n",
        "2Objects\ninv no\tmade\theight\n\t\tcm\nINV-3\tJune 3rd, 1887\t12 cm\nc\t1/2/1990\tn/a\n",
        "0image|code|taken\nx/d.jpg; a.tif|=\"0012\"|20200630\n['b.jpg']|1987.10|"
        "2020-06-30T05:05:00.5+01:00\nhttp://h/c.png?x|3.0|unknown\n",
    ]
    return FuzzTarget(run_input, [seed.encode() for seed in seeds])


def create_tables_target(directory):
    options = [{}, {"column": "2"}, {"layout": "captions"}, {"layout": "csv"}]
    read_table = _create_dataset_reader(directory, ["labels.csv"])
    seeds = [
        b"0file,label\na.jpg,\"cat; dog\"\nb.jpg,['sea' 'sky']\nx/c.jpg,3.0\n",
        b"0image;cat;dog;split\na;1;0;train\nb;no;yes;val\n",
        b"0filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,5,6.5\nb.jpg,dog,0,0,1,1\n",
        b"1# made by hand\na.jpg\tsea sky\nb.jpg\tsky sun\n",
        b'0a.jpg#0\tA dog on a beach .\na.jpg#1\t"It says ""hello"" to us"\n',
        b"0image_name| comment_number| comment\na.jpg| 0| A dog on a beach .\n",
        b"2image,caption\na.jpg,A dog, on a beach\n",
    ]
    return FuzzTarget(
        lambda data: read_table(data[1:], **_select_by_first_byte(options, data)), seeds
    )


def create_coco_target(directory):
    images = [
        {"id": 1, "file_name": "a.jpg", "width": 8, "height": 8, "license": 1},
        {"id": "2", "coco_url": "http://h/x/c.jpg"},
    ]
    annotations = [
        {"category_id": 1, "bbox": [1, 2, 3.5, 4], "area": 14, "iscrowd": 0},
        {"category_id": "1", "segmentation": [[1, 1, 6, 1, 6, 6.5]], "area": "3"},
        {"category_id": 1, "segmentation": {"counts": [9, 5, 50], "size": [8, 8]}},
        {"category_id": 1, "segmentation": {"counts": "95b1", "size": [8, 8]}},
        {"caption": "A dog", "source": "given"},
    ]
    other_sections = {
        "categories": [{"id": 1, "name": "dog", "supercategory": "animal"}],
        "licenses": [],
    }
    seeds = [
        json.dumps(
            {"images": images, "annotations": [{"id": 5, "image_id": 1} | annotation]}
            | other_sections
        )
        for annotation in annotations
    ]
    return FuzzTarget(
        _create_dataset_reader(directory, ["labels.json"]), [seed.encode() for seed in seeds]
    )


def create_text_layouts_target(directory):
    """YOLO, MIRFLICKR and SAIAPR. The first byte selects the layout."""
    read_yolo_config = _create_dataset_reader(
        directory / "0", ["data.yaml", "labels/x/c.txt"], ["images/x/c.jpg"]
    )
    layouts = [
        # A configuration can name any path, so skip inputs that could escape `directory`.
        lambda data: not re.search(rb"\\|\.\.|(?<!\w)/", data) and read_yolo_config(data),
        _create_dataset_reader(
            directory / "1", ["classes.txt", "a.txt", "b.txt"], read_directory=True
        ),
        _create_dataset_reader(
            directory / "2", ["sky.txt", "sea.txt"], ["im1.jpg", "im2.jpg"], read_directory=True
        ),
        _create_dataset_reader(
            directory / "3",
            ["wlist.txt", "00/labels.txt"],
            ["00/images/1.jpg"],
            read_directory=True,
        ),
    ]
    seeds = [
        [b"0path: .\ntrain: images/x\nval: [images]\nnames: [cat, dog]", b"1 0.5 0.5 0.2 0.2\n"],
        [b"0kpt_shape: [1, 2]\nnames:\n  0: &a cat\n  1: *a", b"0 .5 .5 .2 .2 .1 .1\n"],
        [b"1cat\ndog\n", b"0 0.1 0.1 0.9 0.1 0.9 0.9\n# none", b"1,0.5,0.5,0.2,0.2,0.9\n"],
        [b"21\n2\n", b"02\r\n"],
        [b"31\tsky\n2 sea\nsand\n", b"1 1 2\n1 2 0.5 3\n"],
    ]
    return FuzzTarget(
        lambda data: _select_by_first_byte(layouts, data)(data[1:]),
        list(map(PART_SEPARATOR.join, seeds)),
    )


def create_voc_target(directory):
    seeds = [
        b'<?xml version="1.0" encoding="latin-1"?><annotation><filename>b.jpg</filename>'
        b"<size><width>8</width><height>8</height></size><object><name>dog</name><bndbox>"
        b"<xmin>1</xmin><ymin>2,5</ymin><xmax>6</xmax><ymax>7</ymax></bndbox></object></annotation>",
        b'\n<!DOCTYPE a SYSTEM "a"><v:Annotation xmlns:v="v"><filename>x/c</filename>'
        b"<object><name>caf&#233;</name></object></v:Annotation>",
    ]
    return FuzzTarget(_create_dataset_reader(directory, ["labels.xml"]), seeds)


def create_xmp_target(directory):
    from semblant.exchange.writers.xmp_sidecar import (
        has_valid_sidecar_checksum,
        merge_sidecar_keywords,
    )
    from semblant.media.metadata_reader import parse_sidecar_metadata
    from semblant.media.xmp import XmpPacket

    def run_input(data):
        XmpPacket(data, strict=False).get_values("dc:subject")
        merged = merge_sidecar_keywords(data, [("animal", "dog"), ("sea",)])
        assert has_valid_sidecar_checksum(merged)
        expected_metadata = parse_sidecar_metadata(data)._replace(keywords=None)
        assert parse_sidecar_metadata(merged)._replace(keywords=None) == expected_metadata
        return merge_sidecar_keywords(merged, [("cat",)])

    seeds = [
        _XMP_PACKET,
        _XMP_PACKET.decode().encode("utf-16"),
        merge_sidecar_keywords(_XMP_PACKET, [("animal", "cat")]),
        b'<?xml version="1.0" encoding="latin-1"?>\r\n<rdf:RDF/>',
        b'<rdf:RDF><rdf:Description dc:subject="Semblant|dog" exif:DateTimeOriginal="2020-06-30"/>'
        b"<rdf:Description><lr:hierarchicalSubject><rdf:value>a|b</rdf:value>"
        b"</lr:hierarchicalSubject></rdf:Description></rdf:RDF>",
    ]
    return FuzzTarget(run_input, seeds)


def create_tags_target(directory):
    """An input is a picture file, or its raw metadata blocks, which have no checksums."""
    from PIL import Image
    from PIL.ExifTags import IFD
    from PIL.ExifTags import Base as Tag

    from semblant.media.colour import find_colour_code_points
    from semblant.media.metadata_reader import read_image_metadata, read_keyword_lists

    def run_input(data):
        code_points = find_colour_code_points(data)
        if PART_SEPARATOR in data:
            image = Image.new("L", (1, 1))
            exif, packet, iptc = _split_parts(data, 3)
            image.info = {"exif": exif, "xmp": packet, "photoshop": {0x0404: iptc}}
            if iptc.startswith(b"\n"):
                image.info["Raw profile type iptc"] = iptc.decode("latin-1")
        else:
            try:
                image = Image.open(io.BytesIO(data), formats=["JPEG", "TIFF"])
            except Exception:  # Pillow's parser, which is not the one under test
                return code_points
        read_keyword_lists(image)
        return any(read_image_metadata(image))

    exif = Image.Exif()
    exif.update({Tag.Make: "Nikon", Tag.Model: "D750", Tag.ImageDescription: "Sea", Tag.Rating: 3})
    exif[Tag.XPKeywords] = "sea;sky".encode("utf-16-le")
    exif[IFD.Exif] = {Tag.DateTimeOriginal: "2020:06:30 17:05:00", Tag.LensModel: "50mm"}
    iptc = b"\x1c\1\x5a\0\3\x1b%G\x1c\2\5\0\3Sea\x1c\2\x19\x80\2\0\3sky\x1c\2\x78\0\2Hi"
    resource = b"8BIM\4\4\0\0" + len(iptc).to_bytes(4) + iptc
    jpeg, tiff = io.BytesIO(), io.BytesIO()
    Image.new("L", (1, 1)).save(jpeg, "JPEG", exif=exif, xmp=_XMP_PACKET, optimize=True)
    Image.new("L", (1, 1)).save(
        tiff, "TIFF", tiffinfo={271: "Nikon", 700: _XMP_PACKET, 33723: iptc}
    )
    seeds = [
        exif.tobytes() + PART_SEPARATOR,
        PART_SEPARATOR + _XMP_PACKET,
        PART_SEPARATOR * 2 + iptc,
        PART_SEPARATOR * 2 + b"\niptc\n 40\n" + resource.hex().encode(),
        jpeg.getvalue(),
        tiff.getvalue(),
        b"ipco\0\0\0\x13colrnclx\0\x09\0\x10\0\x09\x80",
    ]
    return FuzzTarget(run_input, seeds)


def create_raw_target(directory):
    """The RAW header fields that pairing reads, and the patterns of `--exclude`."""
    from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng
    from PIL import Image

    from semblant.media.exclusions import ExclusionRules
    from semblant.media.formats import can_be_raw
    from semblant.media.metadata_reader import read_image_metadata
    from semblant.media.raw import is_raw_tiff, read_raw_header

    def run_input(data):
        if PART_SEPARATOR in data:
            pattern, path = _split_parts(data, 2)
            return ExclusionRules([(b"/top", pattern)]).match_path_or_ancestor(b"/top/" + path)
        is_raw_tiff(stream := io.BytesIO(data), has_raw_extension=False)
        return can_be_raw(stream, "a.nef") and read_image_metadata(read_raw_header(stream)).taken

    image = Image.new("RGB", (4, 4))
    seeds = [encode_dng(image), b"FUJIFILMCCD-RAW " + encode_camera_jpeg(image, CAPTURE_TIME)]
    return FuzzTarget(run_input, [*seeds, b"./[a-c]*/**/?.jpg" + PART_SEPARATOR + b"b/x/y/1.jpg"])


def create_index_target(directory):
    from support import generate_clustered_vectors

    from semblant.index import KINDS, build, load

    path = directory / "index"
    vectors = generate_clustered_vectors(12, dimensions=4)
    seeds = []
    for kind in KINDS:
        build(kind, vectors).save(path)
        seeds.append(path.read_bytes())
    with patch("semblant.index.auto.index._MIN_VECTOR_COUNT", 32):  # a small quantized index
        build("auto", generate_clustered_vectors(32, dimensions=16)).save(path)
    seeds.append(path.read_bytes())

    def pad_header(match):
        header = match[1] + b" " * (-(len(match[1]) + 11) % 64) + b"\n"
        return len(header).to_bytes(2, "little") + header

    def run_input(data):
        path.unlink()  # the previous file may still be memory-mapped
        # Otherwise a change in a header's length would misalign every array after it.
        path.write_bytes(re.sub(rb"(?s)(?<=NUMPY\x01\0)..(\{[ -~]*?) *\n", pad_header, data))
        return len(load(path))

    return FuzzTarget(run_input, seeds)


FUZZ_TARGETS = {
    "where": create_where_target,
    "catalogue": create_catalogue_target,
    "tables": create_tables_target,
    "coco": create_coco_target,
    "text_layouts": create_text_layouts_target,
    "voc": create_voc_target,
    "xmp": create_xmp_target,
    "tags": create_tags_target,
    "raw": create_raw_target,
    "index": create_index_target,
}

_XMP_PACKET = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmp:Rating="3" tiff:Make="Nikon">
<dc:title><rdf:Alt><rdf:li xml:lang="x-default">Sea &amp; sky</rdf:li></rdf:Alt></dc:title>
<dc:subject><rdf:Bag><rdf:li>sea</rdf:li><rdf:li>Semblant</rdf:li></rdf:Bag></dc:subject>
<digiKam:TagsList><rdf:Seq><rdf:li>a/sea</rdf:li><rdf:li>Semblant/x</rdf:li></rdf:Seq>
</digiKam:TagsList></rdf:Description></rdf:RDF></x:xmpmeta>"""


def _create_dataset_reader(
    directory, file_names, pictures=("a.jpg", "b.jpg", "x/c.jpg"), *, read_directory=False
):
    """Return a function that writes an input's parts to `file_names` and reads the data set.

    It reads `directory` if `read_directory` is true, and otherwise the first file.
    """
    from support import write_solid_picture

    from semblant.exchange.datasets import read_dataset

    paths = [directory / name for name in file_names]
    for name in pictures:
        write_solid_picture(directory / name, "red", (8, 8))
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)

    def read_input(data, **options):
        for path, part in zip(paths, _split_parts(data, len(paths)), strict=True):
            path.write_bytes(part)
        source = directory if read_directory else paths[0]
        dataset_pictures = read_dataset(source, **options).pictures
        for picture in dataset_pictures:
            picture.rasterize_segments(6, 4)  # segments are parsed lazily
        return any(picture.labels or picture.captions for picture in dataset_pictures)

    return read_input


def _split_parts(data, count):
    return [*data.split(PART_SEPARATOR, count - 1), *[b""] * count][:count]


def _select_by_first_byte(choices, data):
    return choices[(sum(data[:1]) - ord("0")) % len(choices)]


def mutate_bytes(data, rng):
    """Apply one random mutation. Moving a syntax unit or replacing a word keeps many valid."""
    if rng.random() < 0.3 and (units := list(_SYNTAX_UNIT_PATTERN.finditer(data))):
        start, end = rng.choice(units).span()
        replacement = rng.choice(units)[0]
        return data[:start] + rng.choice((b"", replacement)) + data[rng.choice((start, end)) :]
    start = rng.randint(0, len(data))
    end = start + rng.choice((0, 1, 1, 4, 30))
    if rng.random() < 0.5 and (word := re.compile(rb"[\w.]+").search(data, start)):
        start, end = word.span()
    copy_start = rng.randint(0, len(data))
    replacement = rng.choice(
        (
            b"",
            rng.randbytes(1),
            data[copy_start : copy_start + 20],
            rng.choice(EDGE_TOKENS + LONG_TOKENS),
        )
    )
    return data[:start] + replacement + data[end:]


@contextmanager
def suppress_semblant_errors():
    """Suppress `SemblantError` only, and raise `CpuTimeout` after `CPU_TIMEOUT_SECONDS`."""
    from semblant import SemblantError

    def raise_timeout(*_):
        raise CpuTimeout

    previous_handler = signal.signal(signal.SIGVTALRM, raise_timeout)  # libFuzzer uses SIGALRM
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_TIMEOUT_SECONDS)
    try:
        with suppress(SemblantError):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)


def run_fuzzer(target_name, seconds, directory):
    from random import Random

    import atheris

    corpus = directory / "corpus"
    findings = directory / "findings"
    files = directory / "files/of/target"
    for subdirectory in (corpus, findings, files):
        subdirectory.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    with atheris.instrument_imports(include=["semblant"], enable_loader_override=False):
        target = FUZZ_TARGETS[target_name](files)
        for number, seed in enumerate(target.seeds):  # this also triggers the lazy imports
            assert target.run(seed), seed
            (corpus / f"seed-{number}").write_bytes(seed)

    def run_and_record(data):
        try:
            with suppress_semblant_errors():
                target.run(data)
        except (Exception, CpuTimeout) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own_frames = [frame for frame in frames if "semblant" in Path(frame.filename).parts]
            last_frame = (own_frames or frames)[-1]
            location = f"{Path(last_frame.filename).stem}-{last_frame.lineno}"
            finding_name = f"{type(error).__name__}-{location}"
            if not (findings / f"{finding_name}.txt").exists():
                (findings / f"{finding_name}.input").write_bytes(data)
                (findings / f"{finding_name}.txt").write_text(
                    traceback.format_exc(), errors="replace"
                )

    def mutate_input(data, max_size, seed):
        rng = Random(seed)
        if seed % 3 == 0:
            return mutate_bytes(data, rng)[:max_size]
        return atheris.Mutate(data, max_size)

    flags = f"-seed=1 -max_total_time={seconds} -max_len=20000 -timeout=60 -rss_limit_mb=2048"
    path_arguments = [f"-artifact_prefix={findings}/", str(corpus)]
    arguments = [sys.argv[0], *flags.split(), "-print_final_stats=1", *path_arguments]
    atheris.Setup(arguments, run_and_record, custom_mutator=mutate_input)
    atheris.Fuzz()


if __name__ == "__main__":
    run_fuzzer(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]).absolute())
