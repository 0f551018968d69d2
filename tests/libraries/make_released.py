"""Writes the fixtures in ff38be3/. It runs against a checkout of commit ff38be3, and no other:

    PYTHONPATH=CHECKOUT/src python tests/libraries/make_released.py DIRECTORY [STEP...]

DIRECTORY is created and removed. The libraries store its path, so use one like /no-such-drive;
the tests then see their pictures as offline. A test that fails on these fixtures has found a
change of format or behaviour: running this script again is no fix.
"""

import json
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import ExifTags, Image

from semblant import Library
from semblant.index import KINDS, build, load
from semblant.media.samples import sample_photographs
from semblant.vision.runtime import Session

sys.path.append(str(Path(__file__).parent.parent))

import released
from interface import NAME_LISTERS

SYNTHETIC_PICTURE_COUNT = 8200  # a library has a vector index from 8,192 on
PERTURBED_RUN_COUNT = 3
CATALOGUE = "file,id,artist,price,acquired,framed\n{},N-1,NASA,12.5,1999-07-23,true\n"

# No value is a default, so an option that `load` drops changes the answers.
TREE_OPTIONS = {"leaf_size": 12, "branches": 6, "quantile": 0.2, "seed": 7}
INDEX_OPTIONS = {
    "auto": {"sample_queries": released.generate_vectors(100, seed=6)},
    "exact": {},
    "c-tree": {"node_size": 12, "parts": 3, "seed": 7},
    "ic-tree": {"node_size": 12, "neighbours": 3, "threshold": 0.9, "labels": [*"abc"] * 100},
    "gp-tree": TREE_OPTIONS,
    "gp-graph": TREE_OPTIONS | {"cut": "linkage", "cluster_size": 3, "height": 0.8},
    "k-means": {"clusters": 5, "seed": 7},
    "ksh": {"bits": 24, "anchors": 30, "sample_size": 100, "labels": [*"abc"] * 100},
    "lsh": {"bits": 24, "seed": 7},
}


def write_answers(name, answers):
    """Write one top-level key to a line, with six decimal places."""
    answers = json.loads(json.dumps(answers), parse_float=lambda text: round(float(text), 6))
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items())
    (released.FIXTURE_DIRECTORY / f"{name}.json").write_text(f"{{\n{lines}\n}}\n", "utf-8")


def write_archive(name, directory):
    with zipfile.ZipFile(released.FIXTURE_DIRECTORY / f"{name}.zip", "w", zipfile.ZIP_LZMA) as file:
        for path in sorted(directory.rglob("*")):
            file.write(path, path.relative_to(directory))


def copy_samples(directory):
    directory.mkdir()
    for index, path in enumerate(sample_photographs()):
        os.utime(shutil.copy(path, directory), (0, 1e9 + 86400 * index))
    return directory


def store_library(name, library, picture_directory):
    """Archive `library` while its pictures are online, and record its answers without them."""
    library.close()
    write_archive(name, library.path)
    shutil.rmtree(picture_directory)
    write_answers(name, released.collect_library_answers(name, library))


def make_synthetic_library(directory, temporary_directory):
    (pictures := directory / "synthetic").mkdir()
    for number in range(SYNTHETIC_PICTURE_COUNT):
        path = pictures / f"{number}.png"
        Image.new("RGB", (8, 8), (*divmod(number, 256), 0)).save(path)
        os.utime(path, (0, 1e9 + 60 * number))
    (pictures / "5.xmp").write_text(released.SIDECAR)
    (labels := pictures / "labels.csv").write_text("file,label\n6.png,lawn\n7.png,lawn\n")
    (catalogue := pictures / "catalogue.csv").write_text(CATALOGUE.format("8.png"))
    library = released.open_library("synthetic", temporary_directory)
    library.index(pictures, labels=labels, metadata=catalogue)
    store_library("synthetic", library, pictures)


def make_photograph_library(directory, temporary_directory):
    pictures = copy_samples(directory / "photographs")
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "Acme One"
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {ExifTags.Base.DateTimeOriginal: "2021:06:30 17:05:00", ExifTags.Base.LensModel: "Prime"}
    )
    xmp = released.XMP_TEMPLATE.format(
        rating=2, keyword="espresso", title="Cup", caption="In the morning"
    )
    Image.open(pictures / "coffee.png").save(pictures / "tagged.jpg", exif=exif, xmp=xmp.encode())
    shutil.copy2(pictures / "moon.png", pictures / "moon copy.png")
    (pictures / "empty.jpg").touch()
    (pictures / "rocket.xmp").write_text(released.SIDECAR)
    (labels := pictures / "labels.csv").write_text("file,label\ngrass.png,lawn\n")
    (catalogue := pictures / "catalogue.csv").write_text(CATALOGUE.format("astronaut.png"))
    annotation = {"image_id": 9, "category_id": 4, "bbox": [80, 70, 400, 320], "area": 9.5}
    polygon = {"id": 1, "iscrowd": 0, "segmentation": [[80, 70, 480, 70, 480, 390]]}
    runs = {"id": 2, "iscrowd": 1, "segmentation": {"counts": [9, 239991], "size": [400, 600]}}
    coco = {
        "images": [{"id": 9, "file_name": "coffee.png", "width": 600, "height": 400}],
        "annotations": [annotation | polygon, annotation | runs],
        "categories": [{"id": 4, "name": "saucer", "supercategory": "tableware"}],
    }
    (pictures / "coco.json").write_text(json.dumps(coco))
    library = Library(temporary_directory)
    library.index(pictures, exclude="draft*")
    library.index(labels=labels, metadata=catalogue)
    library.index(labels=pictures / "coco.json")
    library.teach("Chelsea", pictures / "chelsea.png", is_a="cat")
    library.teach("masonry", pictures / "brick.png")
    library.teach("old coins")
    for method in released.PAPER_METHODS:
        library.index(method=method)
    store_library("photographs", library, pictures)


def make_indexes(directory, temporary_directory):
    answers = {}
    for kind in KINDS:
        vectors = released.generate_vectors(6000 if kind == "auto" else 300, seed=3)
        index = build(kind, vectors, **INDEX_OPTIONS[kind])
        index.add(released.generate_vectors(20, seed=8))
        index.remove([4, 5])
        index.save(temporary_directory / kind)
        answers[kind] = released.collect_index_answers(load(temporary_directory / kind))
    write_archive("indexes", temporary_directory)
    write_answers("indexes", answers)


def perturb_model_inputs(seed):
    """Return a patch that imitates another CPU, whose rounding changes some int8 activations."""
    run_session = Session.run

    def perturb_array(array):
        random = np.random.default_rng([seed, zlib.crc32(array.tobytes())])
        if array.dtype == np.float32:
            return array * random.normal(1, 1e-4, array.shape).astype(np.float32)
        if array.dtype == np.uint8:
            return array ^ (random.random(array.shape) < 1e-3)
        return array

    def run_perturbed(session, **inputs):
        if seed and "row" not in inputs:  # "row" is the input of the VNNI probe
            inputs = {name: perturb_array(array) for name, array in inputs.items()}
        return run_session(session, **inputs)

    return patch.object(Session, "run", run_perturbed)


def make_rankings(directory, temporary_directory):
    """Record the range of each score over one exact run and several perturbed ones."""
    samples = copy_samples(directory / "samples")
    runs = {name: [] for name in released.RANKING_QUERIES}
    for seed in range(PERTURBED_RUN_COUNT + 1):
        with perturb_model_inputs(seed), Library(temporary_directory / str(seed)) as library:
            for method in ("default", *released.PAPER_METHODS):
                library.index(samples, method=method)
            for name, query in released.RANKING_QUERIES.items():
                search = partial(released.search_samples, library, samples, query)
                runs[name].append((search(cutoff=False), set(search())))
    write_answers("rankings", {name: merge_rankings(each) for name, each in runs.items()})


def merge_rankings(runs):
    rankings, matches = zip(*runs, strict=True)
    scores = {name: [ranking[name] for ranking in rankings] for name in rankings[0]}
    return {
        "score_ranges": {name: (min(values), max(values)) for name, values in scores.items()},
        "always_matched": sorted(set.intersection(*matches)),
        "ever_matched": sorted(set.union(*matches)),
    }


def make_interface(directory, temporary_directory):
    samples, names = copy_samples(directory / "interface"), {}
    for group, list_names in NAME_LISTERS.items():
        (temporary_directory / group).mkdir()
        names[group] = sorted(set(list_names(temporary_directory / group, samples)))
    text = json.dumps(names, indent=0)
    (released.FIXTURE_DIRECTORY / "interface.json").write_text(f"{text}\n", "utf-8")


STEPS = {
    "synthetic": make_synthetic_library,
    "photographs": make_photograph_library,
    "indexes": make_indexes,
    "rankings": make_rankings,
    "interface": make_interface,
}


def run_steps(directory, step_names):
    released.FIXTURE_DIRECTORY.mkdir(exist_ok=True)
    directory.mkdir()
    try:
        for name in step_names:
            with tempfile.TemporaryDirectory() as temporary_directory:
                STEPS[name](directory, Path(temporary_directory))
    finally:
        shutil.rmtree(directory)


if __name__ == "__main__":
    run_steps(Path(sys.argv[1]), sys.argv[2:] or STEPS)
