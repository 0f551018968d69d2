"""Measure how many altered copies `duplicates` finds, and how often it groups different sources.

For the edited copies: python -m benchmarks.duplicates DATA_DIRECTORY SCRATCH_DIRECTORY
"""

import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from PIL import Image, ImageOps

from benchmarks.edits import EDITS, crop_all_sides, crop_one_side, resize_image
from semblant import Duplicates, Library

_SOURCE_COUNT = 100
_EDITED_SOURCE_COUNT = 60
_ALTERATIONS = ("resized", "recompressed", "cropped all round", "cropped on one side")


def measure_duplicate_detection(data_directory: Path, scratch: Path) -> dict[str, float]:
    """Return the recall for each alteration, and the number of groups that mix sources."""
    copies_directory = scratch / "copies"
    rng = random.Random(0)
    source_paths = sorted((data_directory / "coco/images").iterdir())[:_SOURCE_COUNT]
    for source_path in source_paths:
        _write_copies(source_path, copies_directory / source_path.stem, rng)
    groups = _find_groups(copies_directory, scratch / "duplicates-library")
    return _score_groups(groups, source_paths, _ALTERATIONS)


def measure_edit_detection(data_directory: Path, scratch: Path) -> dict[str, float]:
    """Return the recall for each edit, and the errors of the groups, on held-out pictures."""
    copies_directory = scratch / "edits"
    rng = random.Random(0)
    paths = sorted((data_directory / "coco-fair/images").iterdir())
    source_paths = [path for path in paths if int(path.stem) % 2][:_EDITED_SOURCE_COUNT]
    if not copies_directory.exists():
        for index, source_path in enumerate(source_paths):
            _write_edits(source_path, copies_directory / source_path.stem, rng, index % 4 == 0)
    groups = _find_groups(copies_directory, scratch / "edits-library")
    return {
        **_score_groups(groups, source_paths, EDITS),
        "extras": sum(len(group.extras) for group in groups),
        "groups with the source first": fmean(group.paths[0].stem == "source" for group in groups),
    }


def _find_groups(picture_directory: Path, library_directory: Path) -> list[Duplicates]:
    with Library(library_directory) as library:
        library.index(picture_directory, objects=False, text=False)
        return library.duplicates()


def _score_groups(
    groups: Iterable[Duplicates], source_paths: Sequence[Path], alterations: Iterable[str]
) -> dict[str, float]:
    """Return the recall for each of `alterations`, and the number of groups that mix sources."""
    detected_copies = set()
    mixed_group_count = 0
    for group in groups:
        members = {(path.parent.name, path.stem) for path in group.paths}
        for source_name, alteration in members:
            if (source_name, "source") in members:
                detected_copies.add((source_name, alteration))
        if len({source_name for source_name, _ in members}) > 1:
            mixed_group_count += 1
    recalls = {
        alteration: fmean((path.stem, alteration) in detected_copies for path in source_paths)
        for alteration in alterations
    }
    return {**recalls, "groups of different pictures": mixed_group_count}


def _write_edits(
    source_path: Path, output_directory: Path, rng: random.Random, is_wide: bool
) -> None:
    """Create `output_directory` with source.jpg, at 16:9 if `is_wide`, and a JPEG of each edit.

    Half of the edited copies are also reduced.
    """
    output_directory.mkdir(parents=True)
    with Image.open(source_path) as file:
        image = file.convert("RGB")
    if is_wide:
        image = ImageOps.fit(image, (image.width, image.width * 9 // 16))
    image.save(output_directory / "source.jpg", quality=92)
    for name, edit_image in EDITS.items():
        copy = edit_image(image, rng)
        if rng.random() < 0.5:
            copy = resize_image(copy, rng)
        copy.save(output_directory / f"{name}.jpg", quality=rng.randint(50, 90))


def _write_copies(source_path: Path, output_directory: Path, rng: random.Random) -> None:
    """Create `output_directory` with source.jpg, and a JPEG named after each alteration."""
    output_directory.mkdir(parents=True)
    (output_directory / "source.jpg").write_bytes(source_path.read_bytes())
    with Image.open(source_path) as image:
        copies = _generate_altered_copies(image.convert("RGB"), rng)
        for alteration, (copy, quality) in zip(_ALTERATIONS, copies, strict=True):
            copy.save(output_directory / f"{alteration}.jpg", quality=quality)


def _generate_altered_copies(
    image: Image.Image, rng: random.Random
) -> Iterator[tuple[Image.Image, int]]:
    """Yield a copy of `image` and its JPEG quality for each of `_ALTERATIONS`, in that order."""
    yield resize_image(image, rng), 85
    yield image, rng.randint(20, 60)
    yield crop_all_sides(image, rng), 85
    yield crop_one_side(image, rng), 85


if __name__ == "__main__":
    for metric, value in measure_edit_detection(*map(Path, sys.argv[1:])).items():
        print(f"{metric}: {value:.3g}")
