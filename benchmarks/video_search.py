"""Measure the search for videos by the name of their action, on `clips`."""

import hashlib
import shutil
from pathlib import Path
from statistics import fmean

from benchmarks.harness import Setup
from semblant import Library
from semblant.evaluation.metrics import Judged

# The indexes of the clips of each action, by file name. Nothing was tuned on the held-out ones.
_SPLITS = {"development": slice(0, None, 2), "held out": slice(1, None, 2), "all": slice(None)}


def copy_with_neutral_names(clip_directory: Path, output_directory: Path) -> dict[str, list[str]]:
    """Copy each clip under a hash of its name, and return the new names of each action's clips."""
    output_directory.mkdir(parents=True, exist_ok=True)
    names_by_action: dict[str, list[str]] = {}
    for path in sorted(clip_directory.glob("*/*.mp4")):
        name = f"{hashlib.sha256(path.name.encode()).hexdigest()[:12]}.mp4"
        shutil.copyfile(path, output_directory / name)
        names_by_action.setdefault(path.parent.name.replace("_", " "), []).append(name)
    return names_by_action


def measure_actions(
    library: Library, names_by_action: dict[str, list[str]], split: slice
) -> dict[str, float]:
    """Return the average precision of each action's name, among the clips that `split` selects."""
    split_names = {name for names in names_by_action.values() for name in names[split]}
    precisions = {}
    for action, names in names_by_action.items():
        hits = library.search(action, limit=None, cutoff=False)
        relevance = [hit.path.name in names for hit in hits if hit.path.name in split_names]
        precisions[action] = Judged(relevance, len(names[split])).average_precision()
    return precisions


def run_suite(setup: Setup) -> None:
    """Print the mAP of each split, before and after the detector's and the text pass."""
    media_directory = setup.scratch / "media"
    names_by_action = copy_with_neutral_names(setup.data / "clips", media_directory)
    library = Library(setup.scratch / "library")
    for label, is_complete in (("first pass", False), ("default", True)):
        library.index(media_directory, objects=is_complete, text=is_complete)
        for split_name, split in _SPLITS.items():
            precisions = measure_actions(library, names_by_action, split)
            print(f"{label:12}{split_name:14}mAP {fmean(precisions.values()):.3f}", flush=True)
