"""Define the results that list files."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SkippedFile:
    """A file that could not be processed, and the reason."""

    path: Path
    reason: str


@dataclass(frozen=True)
class WrittenFiles:
    """Files that were copied or exported."""

    paths: tuple[Path, ...]
    skipped: tuple[SkippedFile, ...]
