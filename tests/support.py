import hashlib
import json
import os
import subprocess
import sys
import time

import numpy as np
from PIL import Image, ImageColor

from semblant import Library
from semblant.common.arrays import normalize_vectors
from semblant.detections import Detections, DetectorName
from semblant.encoding import Encoding, Space
from semblant.vision.encoder import Baselines, EncodedText

QUADRANT_BOXES = np.array([(0, 0, 1, 1), (1, 0, 2, 1), (0, 1, 1, 2), (1, 1, 2, 2)], np.float32) / 2


class ColourEncoder:
    """A fake encoder: vectors are mean colours, regions are quadrants, texts are colour names."""

    side = 8

    def __init__(self, name="colours"):
        self.space = Space(name, "1", "mean", dimensions=4, regions=4)
        self.encoded_images = []

    def prepare(self, progress):
        pass

    def encode_picture(self, image):
        self.encoded_images.append(image)
        quadrant_colours = np.asarray(image.resize((2, 2), Image.Resampling.BOX)).reshape(4, 3)
        return Encoding(
            self.encode_example(image), _encode_colours(quadrant_colours), QUADRANT_BOXES
        )

    def encode_example(self, image):
        return _encode_colours(np.asarray(image).mean(axis=(0, 1)))[0]

    def encode_patches(self, image, *, bulk):
        return _encode_colours(np.asarray(image.resize((8, 8))).reshape(-1, 3)).reshape(8, 8, -1)

    def encode_text(self, text):
        return EncodedText(_encode_colours(ImageColor.getrgb(text))[0], 1, cut=False)

    def baselines(self):
        return Baselines(*np.zeros((2, 4), np.float32))


class PatchDetector:
    """A fake detector of patches whose blue is 0. Green encodes the class, and red the score."""

    name = DetectorName("patches", "1", ("person", "dog", "cat", "car", "couch", "traffic light"))
    side = 200

    def __init__(self):
        self.call_count = 0

    def prepare(self, progress):
        pass

    def detect(self, image, *, bulk):
        from scipy import ndimage  # it loads slowly, and many child processes import this module

        self.call_count += 1
        pixels = np.asarray(image)
        object_mask = (pixels[..., 2] == 0) & np.isin(pixels[..., 1], range(1, 7))
        object_mask &= image.height in (100, 200)  # the heights of the generated pictures
        patches = ndimage.find_objects(ndimage.label(object_mask)[0])
        corners = [(x.start, y.start, x.stop, y.stop) for y, x in patches]
        boxes = np.array(corners, int).reshape(-1, 4)
        red, green, _ = pixels[boxes[:, 1], boxes[:, 0]].T
        return Detections(green.astype(int) - 1, red / np.float32(255), boxes / (image.size * 2))


def open_fake_library(path, **options):
    return Library(path, **{"encoder": ColourEncoder(), "detector": PatchDetector()} | options)


def write_object_picture(
    path, *objects, size=(200, 100), background_colour="gray", exif=None, **save_options
):
    """Write a PNG for `PatchDetector`. Each of `objects` is (class, left, top[, score])."""
    image = Image.new("RGB", size, background_colour)
    for class_name, left, top, *optional_score in objects:
        score = optional_score[0] if optional_score else 1
        colour = round(255 * score), PatchDetector.name.classes.index(class_name) + 1, 0
        image.paste(colour, (left, top, left + 16, top + 16))
    # One pixel depends on `path`, so that no two files have the same digest.
    unique_colour = tuple(hashlib.sha256(os.fsencode(path)).digest()[:3])
    image.putpixel((size[0] - 1, size[1] - 1), unique_colour)
    exif_tags = Image.Exif()
    exif_tags.update(exif or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, "PNG", exif=exif_tags, **save_options)
    return path


def write_coco_file(path, pictures, classes, **category_fields):
    """`pictures` maps each file name to a list of (class, left, top[, annotation fields])."""
    images = [{"id": 7 + 10**15 * index, "file_name": name} for index, name in enumerate(pictures)]
    objects = [(image["id"], entry) for image in images for entry in pictures[image["file_name"]]]
    annotations = [
        {
            "id": 3 * index + 1,
            "image_id": image_id,
            "category_id": 5 * classes.index(class_name),
            "iscrowd": 0,
        }
        | {"bbox": [left, top, 16.1, 15.3], "area": 200.5}
        | dict(*extra_fields)
        for index, (image_id, (class_name, left, top, *extra_fields)) in enumerate(objects)
    ]
    data = {
        "images": [image | {"width": 200, "height": 100, "license": 4} for image in images],
        "annotations": annotations,
        "categories": [
            {"id": 5 * index, "name": name} | category_fields for index, name in enumerate(classes)
        ],
    }
    path.write_text(json.dumps(data))
    return path


def get_hit_stems(hits):
    return {hit.path.stem for hit in hits}


def _encode_colours(colours):
    centered = np.array(colours, np.float32, ndmin=2) - 127.5
    return normalize_vectors(np.pad(centered, ((0, 0), (0, 1)), constant_values=50))


def write_solid_picture(path, colour=None, size=(16, 16)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour or path.stem).save(path, "PNG")
    return path


def get_hit_names(hits):
    return [hit.path.name for hit in hits]


def get_report_counts(report):
    field_names = ("added", "updated", "moved", "unchanged", "missing", "companions", "passed_over")
    counts = {name: getattr(report, name) for name in field_names}
    counts["skipped"] = len(report.skipped)
    return {name: count for name, count in counts.items() if count}


def run_python_code(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def generate_clustered_vectors(count, seed=0, center_seed=0, dimensions=64):
    """Return `count` unit vectors near 100 cluster centers, which `center_seed` determines."""
    rng = np.random.default_rng(seed)
    centers = np.random.default_rng([center_seed, 1]).normal(size=(100, dimensions))
    noise = rng.normal(size=(count, dimensions)) * np.geomspace(1.5, 0.2, dimensions)
    return normalize_vectors((centers[rng.integers(100, size=count)] + noise).astype(np.float32))


def compute_mean_recall(actual_ids, expected_ids):
    pairs = zip(actual_ids, expected_ids, strict=True)
    return np.mean([len(set(actual) & set(expected)) / len(expected) for actual, expected in pairs])


# The mean colour, the standard deviation of the noise, and the object's class.
SCENE_CLASSES = {
    "red": ((200, 40, 40), 3, "dog"),
    "green": ((40, 170, 60), 12, "car"),
    "blue": ((50, 60, 210), 40, "cat"),
}


def write_noisy_scene(path, scene_class, seed):
    """Write noise around the colour of `scene_class`, with its object at a random position."""
    rng = np.random.default_rng([seed, *scene_class.encode()])
    colour, noise_deviation, object_class = SCENE_CLASSES[scene_class]
    pixels = np.add(colour, rng.normal(0, 8, 3)) + rng.normal(0, noise_deviation, (100, 200, 3))
    pixels = pixels.clip(1, 255).astype(np.uint8)
    left, top = rng.integers(60, size=2)
    object_colour = 255, PatchDetector.name.classes.index(object_class) + 1, 0
    pixels[top : top + 30, left : left + 30] = object_colour
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "PNG", compress_level=0)
    return path


def write_scene_dataset(directory, count=8):
    for scene_class in SCENE_CLASSES:
        for seed in range(count):
            write_noisy_scene(
                directory / scene_class / f"{scene_class}{seed}.png", scene_class, seed
            )
    return directory


def wait_until(predicate, seconds=60):
    deadline = time.monotonic() + seconds
    while not predicate():
        assert time.monotonic() < deadline, f"the predicate is still false after {seconds} seconds"
        time.sleep(0.05)
