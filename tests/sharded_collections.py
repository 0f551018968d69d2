"""A mixed collection, and the means to compare its sharded library with a single one."""

import dataclasses
import os
import random
import shutil

import pytest
from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng
from located_pictures import POSITIONS, write_located_picture
from PIL import Image
from support import PatchDetector, open_fake_library
from tagged_pictures import write_picture, write_takeout_sidecar
from test_keywords import build_xmp_packet
from typed_queries import AnyTextEncoder, write_dated_picture
from video_scenes import write_scene_video

PERSON_PACKET = build_xmp_packet(
    '<Iptc4xmpExt:PersonInImage xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">'
    "<rdf:Bag><rdf:li>Anna Berg</rdf:li></rdf:Bag></Iptc4xmpExt:PersonInImage>"
)
KEYWORD_PACKET = build_xmp_packet(
    "<dc:subject><rdf:Bag><rdf:li>zorblat</rdf:li></rdf:Bag></dc:subject>"
)
# Few pictures have these names, so most shards would read them as ordinary words.
TEXTS = (
    *("red", "blue", "lime dog", "two dogs", "red without cats", "dog and couch", "red in 2019"),
    *("Florence", "red in Tuscany", "Anna", "gray with Anna in 2020", "zorblat", "blue Lanzarote"),
    *("videos", "red videos", "IMG_0007", "last summer", "June", "harbour", "Paris", "xqzt"),
)
CONDITIONS = (
    *("dog", "not person", "dog >= 2 or cat", "animal and not car", "taken < 2020", "zorblat"),
    *('"Anna Berg"', "location = Italy", "name contains img", "type = video", "dog left of cat"),
)
SORT_ORDERS = "relevance", "relevance", "relevance", "date", "name", "-width, taken", "location"


def open_library(path, **options):
    return open_fake_library(path, encoder=AnyTextEncoder(), **options)


def write_mixed_collection(directory, count=60):
    """Write `count` pictures with objects, and one of each kind that needs special care."""
    rng = random.Random(0)
    for index in range(count):
        objects = [
            (rng.choice(PatchDetector.name.classes), 20 + 40 * position, 30, rng.uniform(0.3, 1))
            for position in range(rng.randrange(4))
        ]
        path = write_dated_picture(
            directory / ("Lanzarote" if index < 2 else f"roll {index % 3}") / f"IMG_{index:04}.png",
            f"{rng.randint(2017, 2021)}-{rng.randint(1, 12):02}-01",
            *objects,
            size=(rng.choice([200, 220]), 100),
            background_colour=tuple(rng.randint(10, 250) for _ in range(3)),
        )
        os.utime(path, (0, 1e9 + rng.randrange(20)))
    for place_name in POSITIONS:
        write_located_picture(directory / f"place {len(place_name)}{place_name[0]}.jpg", place_name)
    write_picture(directory / "person.jpg", xmp=PERSON_PACKET)
    write_picture(directory / "tagged.jpg")
    (directory / "tagged.xmp").write_bytes(KEYWORD_PACKET)
    write_picture(directory / "takeout.jpg")
    write_takeout_sidecar(directory / "takeout.jpg.json", description="The old harbour")
    for index, path in enumerate(sorted(directory.glob("*.jpg"))):
        recolour_picture(path, (250 - index * 20, index * 15, 120))
    for stem, raw_time in (("paired", CAPTURE_TIME), ("unpaired", "2001:01:01 00:00:00")):
        image = Image.new("RGB", (64, 48), (len(stem) * 20, 90, 160))
        (directory / f"{stem}.jpg").write_bytes(encode_camera_jpeg(image, CAPTURE_TIME))
        (directory / f"{stem}.dng").write_bytes(encode_dng(image, image, capture_time=raw_time))
    write_scene_video(directory / "clip.mkv", "red", ("blue", ("dog", 20, 30)), "lime")
    shutil.copy2(directory / "Lanzarote/IMG_0000.png", directory / "copy.png")
    (directory / "cut.png").write_bytes((directory / "copy.png").read_bytes()[:60])
    (directory / "notes.txt").write_text("no picture")
    return directory


def recolour_picture(path, colour):
    """Replace the pixels of a JPEG. Scores of equal pixels would tie only up to their rounding."""
    with Image.open(path) as image:
        metadata = {name: image.info[name] for name in ("exif", "xmp") if name in image.info}
    Image.new("RGB", (64, 48), colour).save(path, **metadata)


def generate_queries(paths, count):
    """Yield `count` arguments of `search`. Examples and marks are among `paths`."""
    rng = random.Random(1)
    for _ in range(count):
        query = {"limit": rng.choice([3, 20, None]), "offset": rng.choice([0, 0, 4, 30])}
        query |= {"sort": rng.choice(SORT_ORDERS), "cutoff": rng.random() < 0.7, "exact": True}
        for kind in rng.sample(["text", "text", "where", "like", "marks"], rng.randint(1, 2)):
            if kind == "text":
                query["text"] = rng.choice(TEXTS)
            elif kind == "where":
                query["where"] = rng.choice(CONDITIONS)
            elif kind == "like":
                query["like"] = rng.sample(paths, rng.choice([1, 1, 3]))
                if len(query["like"]) == 1 and rng.random() < 0.3:
                    query["box"] = 0, 0, 12, 12
            else:
                marks = rng.sample(paths, 4)
                query |= {"relevant": marks[:2], "irrelevant": marks[2 : rng.randint(2, 4)]}
        yield query


def assert_same_hits(actual, expected, query=None):
    """Assert that two results differ only in their ids, and in the rounding of their scores."""
    assert [hit.path for hit in actual] == [hit.path for hit in expected], query
    assert [hit.score for hit in actual] == pytest.approx(
        [hit.score for hit in expected], abs=1e-5
    ), query
    for name in ("total", "weaker", "pending", "unsure", "words", "missing_shards"):
        assert getattr(actual, name) == getattr(expected, name), (name, query)
    actual_hits, expected_hits = (
        [dataclasses.replace(hit, id=0, score=0) for hit in hits] for hits in (actual, expected)
    )
    assert actual_hits == expected_hits, query


def list_all_pictures(library):
    return library.search(sort="name", limit=None)
