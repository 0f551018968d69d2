"""Download a `transformers` checkpoint from the hub, into the layout of the hub's cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from semblant.common.paths import get_cache_directory
from semblant.errors import ModelError
from semblant.progress import OnProgress, ignore_progress
from semblant.vision.hub.download import DownloadError
from semblant.vision.hub.model_files import download_hub_file, fetch_model_listing
from semblant.vision.hub.published_model import PublishedFile, PublishedModel

METADATA_PATTERNS = ("*.json", "*.txt", "*.model")
WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")  # in order of preference

_CONFIG_NAME = "config.json"
_COMPLETION_MARKER = ".whole"  # once it exists, no further request is sent


class HubSnapshot:
    """One revision of a repository, whose files are downloaded on demand."""

    def __init__(self, repository: str, revision: str | None) -> None:
        """If `revision` is None, use the latest commit, or offline the last one downloaded."""
        self._repository = repository
        self._revision = revision
        self._root = get_cache_directory() / "hub" / f"models--{repository.replace('/', '--')}"

    @cached_property
    def directory(self) -> Path:
        """Return the directory, named after its commit, after downloading config.json to it."""
        with self._translate_errors():
            directory = self._root / "snapshots" / (self._revision or self._resolve_main())
            if not (directory / _CONFIG_NAME).exists():
                for file in self._select_files([_CONFIG_NAME]):
                    download_hub_file(self._listing, file, directory, ignore_progress)
        return directory

    def download_files(self, progress: OnProgress) -> None:
        """Download the tokenizer and the weights to `directory`, unless that is already complete.

        Raise ModelError if a download fails, or if the repository has no weights.
        """
        marker_path = self.directory / _COMPLETION_MARKER
        if marker_path.exists():
            return
        with self._translate_errors():
            candidates = (self._select_files([pattern]) for pattern in WEIGHT_PATTERNS)
            weight_files = next(filter(None, candidates), None)
            if not weight_files:
                expected = " or ".join(WEIGHT_PATTERNS)
                raise ModelError(f"{self._repository} has no weights: expected {expected}.")
            for file in self._select_files(METADATA_PATTERNS) + weight_files:
                download_hub_file(self._listing, file, self.directory, progress)
            marker_path.touch()

    @cached_property
    def _listing(self) -> PublishedModel:
        """The repository's commit and files. The first access sends a request to the hub."""
        return fetch_model_listing(self._repository, self._revision)

    def _resolve_main(self) -> str:
        """Pin this snapshot to the latest commit of main, record that in refs/main, and return it.

        If the request fails, use the recorded commit. Without one, raise `DownloadError`.
        """
        reference_path = self._root / "refs" / "main"
        cached_revision = reference_path.read_text() if reference_path.exists() else None
        try:
            self._revision = self._listing.revision
        except DownloadError:
            if not cached_revision:
                raise
            self._revision = cached_revision
        if self._revision != cached_revision:
            reference_path.parent.mkdir(parents=True, exist_ok=True)
            reference_path.write_text(self._revision)
        return self._revision

    def _select_files(self, patterns: Sequence[str]) -> list[PublishedFile]:
        """Return the files of the repository whose names match one of the glob `patterns`."""
        return [
            file
            for file in self._listing.files
            if any(fnmatchcase(file.name, pattern) for pattern in patterns)
        ]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert download and file system errors to a ModelError with advice."""
        try:
            yield
        except DownloadError as error:
            raise ModelError(
                f"{error}. Check the model's name and the connection, or give a directory that "
                "contains it."
            ) from error
        except OSError as error:
            raise ModelError(
                f"Cannot store the model in {self._root}: {error.strerror or error}. Free disk "
                "space, or set SEMBLANT_CACHE to another directory."
            ) from error
