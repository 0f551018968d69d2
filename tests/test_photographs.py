"""The real model on real photographs."""

import io
import json
import shutil
import unicodedata

import numpy as np
import pillow_heif
import pytest
import tifffile
from cameras import encode_dng
from PIL import Image, ImageOps
from support import get_hit_names, run_python_code

from semblant import Library


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cat", "chelsea.png"),
        ("A CUP OF COFFEE", "coffee.png"),
        ("a man looks through a camera on a tripod", "camera.png"),
        ("galaxies", "hubble_deep_field.jpg"),
        ("eine Rakete auf der Startrampe", "rocket.jpg"),
        ("кошка", "chelsea.png"),
    ],
)
def test_words_find_the_photograph(real, text, expected):
    assert get_hit_names(real.search(text, limit=1)) == [expected]


def test_text_is_normalized_before_encoding(real):
    typed = unicodedata.normalize("NFD", "  Une\u00a0 FUSÉE\n")
    assert real.search(typed) == real.search("une fusée")


def test_text_truncation_is_reported(real):
    assert not real.search("cat " * 63).notes
    assert "cut" in real.search("cat " * 64).notes[0]


@pytest.mark.parametrize(
    ("text", "area"), [("flag", (0, 0, 130, 400)), ("space shuttle", (320, 0, 512, 300))]
)
def test_region_match_finds_a_background_object(real, text, area):
    hit = next(hit for hit in real.search(text, limit=2) if hit.path.name == "astronaut.png")
    assert area[0] <= hit.box.left < hit.box.right <= area[2]
    assert area[1] <= hit.box.top < hit.box.bottom <= area[3]


def test_search_by_example_finds_similar_photographs(real, samples):
    astronaut = samples / "astronaut.png"
    assert (
        get_hit_names(real.search(like=samples / "motorcycle_left.png"))[0]
        == "motorcycle_right.png"
    )
    assert get_hit_names(real.search(like=astronaut, box=(350, 0, 470, 290)))[0] == "rocket.jpg"
    assert get_hit_names(real.search("a machine", like=astronaut, cutoff=False))[0] in (
        "rocket.jpg",
        "camera.png",
    )

    small = io.BytesIO()
    Image.open(astronaut).resize((300, 300)).save(small, "JPEG", quality=60)
    assert get_hit_names(real.search(like=small.getvalue()))[0] == "astronaut.png"


def test_solid_pictures_get_valid_vectors(tmp_path):
    (tmp_path / "photos").mkdir()
    for colour in ("black", "white", "red"):
        Image.new("RGB", (1, 1), colour).save(tmp_path / f"photos/{colour}.png")
    with Library(tmp_path / "library") as lib:
        lib.index(tmp_path / "photos")
        hits = lib.search("plain red", cutoff=False)
    assert get_hit_names(hits)[0] == "red.png"
    assert all(-1 < hit.score < 1 for hit in hits)


def test_vectors_take_14_kilobytes_a_picture(real):
    size = sum(path.stat().st_size for path in (real.path / "vectors").iterdir())
    assert size / real.status().pictures < 14_000


AUDIT_SCRIPT = """
import json, os, sys
events = {"open": [], "socket.connect": [], "socket.getaddrinfo": []}
sys.addaudithook(lambda name, args: name in events and events[name].append(str(args[0])))
from semblant import Library
lib = Library(sys.argv[1])
exec(sys.argv[2])
print(json.dumps(events | {"modules": list(sys.modules), "environment": dict(os.environ)}))
"""


def test_a_rescan_loads_no_model_and_opens_no_picture(real, samples):
    audit = json.loads(
        run_python_code(AUDIT_SCRIPT, real.path, "assert lib.index().unchanged == 18")
    )
    assert "onnxruntime" not in audit["modules"]
    assert audit["open"]
    assert not [path for path in audit["open"] if str(samples) in path]


def test_status_loads_no_numeric_library(real):
    audit = json.loads(
        run_python_code(AUDIT_SCRIPT, real.path, "import semblant.cli; lib.status()")
    )
    assert not {"numpy", "PIL.Image", "onnxruntime"} & set(audit["modules"])


def test_cached_models_use_no_network(real, samples, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    directory = tmp_path / "photos"
    directory.mkdir()
    for name in ("chelsea.png", "rocket.jpg", "page.png"):  # the last needs the text reader
        shutil.copy(samples / name, directory)
    code = f"assert lib.index({str(directory)!r}).analyzed['text']; lib.search('cat')"
    audit = json.loads(run_python_code(AUDIT_SCRIPT, tmp_path / "library", code))
    assert audit["socket.connect"] == audit["socket.getaddrinfo"] == []
    assert not {"huggingface_hub", "torch"} & set(audit["modules"])
    assert audit["environment"]["ORT_DISABLE_TELEMETRY"] == "1"


def _encode_variants(image):
    rotated = image.transpose(Image.Transpose.ROTATE_90)
    exif = Image.Exif()
    exif[0x0112] = 6
    transparent = image.convert("RGBA")
    transparent.putalpha(
        ImageOps.expand(Image.new("L", (image.width - 40, image.height - 40), 255), 20)
    )
    samples_16_bit = np.asarray(image).astype(np.uint16) * 257
    tifffile.imwrite(tiff_buffer := io.BytesIO(), samples_16_bit, photometric="rgb")
    yield "16-bit colour", tiff_buffer.getvalue()
    yield "RAW", encode_dng(rotated, orientation=6)
    for name, copy, file_format, options in [
        ("rotated", rotated, "JPEG", {"exif": exif}),
        (
            "16-bit grey",
            Image.fromarray(np.asarray(image.convert("L")) * np.uint16(3) + 291),
            "PNG",
            {},
        ),
        ("transparent", transparent, "PNG", {"compress_level": 1}),
        ("CMYK", image.convert("CMYK"), "JPEG", {}),
        ("HEIC", rotated, "HEIF", {"exif": exif.tobytes(), "enc_params": {"preset": "ultrafast"}}),
    ]:
        copy.save(buffer := io.BytesIO(), file_format, **options)
        yield name, buffer.getvalue()


def find_unmatched_copies(library, paths):
    pillow_heif.register_heif_opener()
    return [
        (path.name, variant_name)
        for path in paths
        for variant_name, data in _encode_variants(Image.open(path).convert("RGB"))
        if [hit.path for hit in library.search(like=data, limit=1)] != [path]
    ]


def test_copy_in_any_format_finds_its_original_first(real, samples):
    assert find_unmatched_copies(real, [samples / "chelsea.png"]) == []


def test_custom_concept_does_not_override_a_word_in_a_phrase(real, samples, tmp_path):
    lib = Library(shutil.copytree(real.path, tmp_path / "copy"))
    lib.teach("Red", samples / "astronaut.png")
    assert "motorcycle_left.png" in get_hit_names(lib.search("red motorcycle"))
    assert get_hit_names(lib.search("red")) == ["astronaut.png"]


@pytest.mark.parametrize(
    ("text", "expected_note"),
    [("person >= 2", "as words"), ("sin city", None)],
)
def test_text_that_resembles_a_condition_gets_a_note(real, text, expected_note):
    matches = [expected_note in note for note in real.search(text).notes]
    assert matches == ([True] if expected_note else [])


def test_box_locates_the_first_named_object(real):
    (word_hit,), (phrase_hit,) = (
        real.search(text, limit=1) for text in ("a cup", "a cup with a spoon")
    )
    assert phrase_hit.box == word_hit.box
