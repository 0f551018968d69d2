"""Score masks computed from true boxes against COCO's outlines. The baseline fills the box."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from semblant.common.arrays import Mask
from semblant.datatypes.box import Box
from semblant.progress import ignore_progress
from semblant.vision.masks import compute_graph_cut_mask
from semblant.vision.siglip import SiglipEncoder

_MIN_BOX_AREA_PIXELS = 96 * 96  # COCO's threshold for a large object


class GroundTruthObject(NamedTuple):
    """One annotated object, with its picture."""

    image: Image.Image
    box: Box
    mask: Mask  # has the shape of the box
    is_person: bool
    is_held_out: bool  # the graph cut's constants were tuned on the pictures with even ids


def compute_mean_ious(data_directory: Path) -> dict[str, float]:
    """Return the mean intersection over union, by keys like "with person, held out, graph cut"."""
    encoder = SiglipEncoder()
    encoder.prepare(ignore_progress)
    ious: dict[str, list[float]] = {
        f"{class_subset}, {split}, {method}": []
        for class_subset in ("without person", "with person")
        for split in ("all", "tuning", "held out")
        for method in ("graph cut", "filled box")
    }
    for expected in _read_large_objects(data_directory / "coco-masks"):
        mask = compute_graph_cut_mask(expected.image, expected.box, encoder)
        iou = (mask & expected.mask).sum() / (mask | expected.mask).sum()
        class_subsets = ["with person"] if expected.is_person else ["with person", "without person"]
        for class_subset in class_subsets:
            for split in ("all", "held out" if expected.is_held_out else "tuning"):
                ious[f"{class_subset}, {split}, graph cut"].append(iou)
                ious[f"{class_subset}, {split}, filled box"].append(expected.mask.mean())
    return {name: fmean(values) for name, values in ious.items()}


def _read_large_objects(dataset_directory: Path) -> Iterator[GroundTruthObject]:
    """Yield the objects of a COCO dataset that are large and are not crowds."""
    labels = json.loads((dataset_directory / "instances.json").read_text("utf-8"))
    file_names = {image["id"]: image["file_name"] for image in labels["images"]}
    class_names = {category["id"]: category["name"] for category in labels["categories"]}
    for annotation in labels["annotations"]:
        left, top, width, height = annotation["bbox"]
        if annotation["iscrowd"] or width * height <= _MIN_BOX_AREA_PIXELS:
            continue
        with Image.open(dataset_directory / "images" / file_names[annotation["image_id"]]) as file:
            image = file.convert("RGB")
        right = min(math.ceil(left + width), image.width)
        bottom = min(math.ceil(top + height), image.height)
        box = Box(int(left), int(top), right, bottom)
        canvas = Image.new("1", image.size)
        for polygon in annotation["segmentation"]:
            ImageDraw.Draw(canvas).polygon(polygon, fill=1)
        yield GroundTruthObject(
            image,
            box,
            mask=np.asarray(canvas.crop(box)),
            is_person=class_names[annotation["category_id"]] == "person",
            is_held_out=annotation["image_id"] % 2 == 1,
        )
