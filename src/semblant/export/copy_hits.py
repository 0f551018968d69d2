"""Copy the files of hits to a directory."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

from semblant.datatypes.file_results import SkippedFile, WrittenFiles
from semblant.datatypes.hits import Hit
from semblant.errors import InputError
from semblant.media.copying import ContentChangedError, PictureCopier
from semblant.media.extensions import is_raw_file_name
from semblant.media.walk import describe_os_error
from semblant.progress import OnProgress, Progress


def copy_hits(hits: Sequence[Hit], output_directory: Path, progress: OnProgress) -> WrittenFiles:
    """Copy each hit's file, its companions and the sidecars of both to `output_directory`.

    A file that has changed or cannot be copied is reported as skipped. Raise `InputError` if
    `output_directory` is unusable or full.
    """
    try:
        copier = PictureCopier(output_directory)
    except OSError as error:
        raise InputError(
            f"Cannot copy to {output_directory}: {describe_os_error(error)}."
        ) from error
    written_paths: list[Path] = []
    skipped = []
    listings: dict[Path, dict[str, list[str]]] = {}
    for done_count, hit in enumerate(hits, 1):
        try:
            directory = hit.path.parent
            if directory not in listings:
                listings[directory] = _group_related_files(directory)
            related_paths = _find_related_paths(hit, listings[directory])
            copies, conflicting_paths = copier.copy_picture(hit.path, hit.digest, related_paths)
            written_paths += copies
            skipped += [
                SkippedFile(path, "an earlier copy that differs is there")
                for path in conflicting_paths
            ]
        except ContentChangedError:
            skipped.append(
                SkippedFile(hit.path, "modified since the last scan; run semblant index")
            )
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise InputError(
                    f"{output_directory} is full, after {len(written_paths):,} files."
                ) from error
            skipped.append(SkippedFile(hit.path, describe_os_error(error)))
        progress(Progress("Copying", done_count, len(hits), "pictures"))
    return WrittenFiles(tuple(written_paths), tuple(skipped))


def _find_related_paths(hit: Hit, names_by_stem: dict[str, list[str]]) -> list[Path]:
    """Return the companions of `hit`, and the sidecars of its file and of those companions."""
    candidate_names = [
        *names_by_stem.get(hit.path.stem.lower(), ()),
        *names_by_stem.get(hit.path.name.lower(), ()),
    ]
    names = [
        name
        for name in candidate_names
        if not is_raw_file_name(name) or hit.path.with_name(name) in hit.companions
    ]
    names += [path.name for path in hit.companions]
    sidecar_names = [sidecar for name in names for sidecar in names_by_stem.get(name.lower(), ())]
    return [hit.path.with_name(name) for name in dict.fromkeys(names + sidecar_names)]


def _group_related_files(directory: Path) -> dict[str, list[str]]:
    """Return the names of the RAW files and sidecars in `directory`, by lowercase stem."""
    names_by_stem: dict[str, list[str]] = {}
    for name in map(Path, sorted(os.listdir(directory))):
        if is_raw_file_name(name) or name.suffix.lower() == ".xmp":
            names_by_stem.setdefault(name.stem.lower(), []).append(name.name)
    return names_by_stem
