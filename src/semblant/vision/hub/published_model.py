"""Identify a published model and its files."""

from typing import NamedTuple


class PublishedFile(NamedTuple):
    """A file of a model repository, with its size in bytes."""

    name: str
    size: int
    sha256: str


class PublishedModel(NamedTuple):
    """One revision of a model repository."""

    repository: str  # on Hugging Face
    revision: str
    files: tuple[PublishedFile, ...]

    @property
    def name(self) -> str:
        """Return the name of the repository without its owner."""
        return self.repository.partition("/")[2]
