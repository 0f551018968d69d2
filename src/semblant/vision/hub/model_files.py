"""Get a model's published files from Hugging Face, from its cache, or from a user's directory."""

import json
import re
from pathlib import Path

from semblant.errors import ModelError
from semblant.progress import OnProgress
from semblant.vision.hub.download import (
    DownloadError,
    RemoteFile,
    download_file,
    import_hub,
    open_url,
    verify_file,
)
from semblant.vision.hub.published_model import PublishedFile, PublishedModel


def verify_model_directory(model: PublishedModel, directory: Path) -> Path:
    """Return `directory`, or raise ModelError unless it has the exact files of `model`.

    Libraries record their vectors under the revision of those files.
    """
    for file in model.files:
        path = directory / file.name
        if not verify_file(path, file.sha256, file.size):
            problem = "is not the published file" if path.is_file() else "is missing"
            advice = _format_download_advice(model)
            raise ModelError(f"{path} {problem}. To do without the download, {advice}.")
    return directory


def download_model(model: PublishedModel, directory: Path, progress: OnProgress) -> Path:
    """Download the files of `model` that `directory` lacks, and return `directory`.

    Raise ModelError if a download fails.
    """
    try:
        for file in model.files:
            download_hub_file(model, file, directory, progress)
    except DownloadError as error:
        raise ModelError(
            f"{error}. Check the connection and try again; an interrupted download resumes. "
            f"Or {_format_download_advice(model)}."
        ) from error
    return directory


def download_hub_file(
    model: PublishedModel, file: PublishedFile, directory: Path, progress: OnProgress
) -> None:
    """Download `file` to `directory` unless it is there. Raise `DownloadError` on failure.

    An intact copy in the hub's cache is used instead, if there is one.
    """
    path = directory / file.name
    if path.exists():
        return
    hub = import_hub()
    url = hub.hf_hub_url(model.repository, file.name, revision=model.revision)
    remote = RemoteFile(
        url, f"{model.name}/{file.name}", file.sha256, file.size, send_hub_token=True
    )
    cached_path = hub.try_to_load_from_cache(model.repository, file.name, revision=model.revision)
    download_file(
        remote, path, progress, Path(cached_path) if isinstance(cached_path, str) else None
    )


def fetch_model_listing(repository: str, revision: str | None) -> PublishedModel:
    """Return the commit and the top-level files of `repository` at `revision`, by default main.

    It sends a request to the hub, and raises `DownloadError` if that or its response fails.
    """
    endpoint = import_hub().constants.ENDPOINT
    url = f"{endpoint}/api/models/{repository}/revision/{revision or 'main'}?blobs=true"
    with open_url(url, repository, send_hub_token=True) as response:
        listing = json.loads(response.read())
        if not re.fullmatch(r"[0-9a-f]{40}", listing["sha"]):
            raise ValueError(f"the hub sent an invalid commit hash: {listing['sha']!r}")
        files = tuple(
            PublishedFile(
                entry["rfilename"], entry["size"], (entry.get("lfs") or {}).get("sha256", "")
            )
            for entry in listing["siblings"]
            if re.fullmatch(r"\w[\w.-]*", entry["rfilename"])
        )
    return PublishedModel(repository, listing["sha"], files)


def _format_download_advice(model: PublishedModel) -> str:
    """Return the clause of an error message that explains how to install `model` manually."""
    return (
        f"put {' and '.join(file.name for file in model.files)} from "
        f"https://huggingface.co/{model.repository}/tree/{model.revision} in a directory named "
        f"{model.name}, and set SEMBLANT_CHECKPOINT to its parent directory"
    )
