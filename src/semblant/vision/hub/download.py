"""Download model files, with resumption, verification and retries.

`hf_hub_download` discards a partial file when its process ends, so this sends its own range
requests. It uses the hub's HTTP client for backoff, and for proxy and offline settings.
"""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from semblant.errors import ModelError
from semblant.progress import OnProgress, Progress, log_duration

DOWNLOAD_TIMEOUT_SECONDS = 60
RETRY_STATUS_CODES = (408, 429, 500, 502, 503, 504)

_logger = logging.getLogger(__name__)


class DownloadError(ModelError):
    """A download failed. The message has the cause, and callers append their advice."""


class RemoteFile(NamedTuple):
    """A file to download, and the values that verify it."""

    url: str
    label: str  # for progress reports and errors
    sha256_prefix: str  # empty if the publisher gives no checksum
    size: int | None = None
    send_hub_token: bool = False


def import_hub() -> ModuleType:
    """Import `huggingface_hub` with its telemetry disabled."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub.constants
    import huggingface_hub.utils

    return huggingface_hub


def download_file(
    remote: RemoteFile, path: Path, progress: OnProgress, local_copy: Path | None = None
) -> None:
    """Create `path` unless it exists: from `local_copy` if that is intact, or else by download.

    A download resumes any partial file, under a lock between processes. Raise `DownloadError` if it
    fails, or if the result does not match `remote`.
    """
    if path.exists():
        return
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name("download.lock")):
        if path.exists():
            return
        partial_path = path.with_name(f"{path.name}.partial")
        if local_copy and verify_file(local_copy, remote.sha256_prefix, remote.size):
            _logger.info("Using the local copy %r for %s", str(local_copy), remote.label)
            try:
                os.link(local_copy.resolve(), path)
                partial_path.unlink(missing_ok=True)
                return
            except OSError:  # another volume, or no hard links
                shutil.copyfile(local_copy, partial_path)
        else:
            with log_duration(_logger, f"Downloading {remote.label}") as counts:
                _resume_download(remote, partial_path, progress)
                counts["bytes"] = partial_path.stat().st_size
            if not verify_file(partial_path, remote.sha256_prefix, remote.size):
                partial_path.unlink()
                raise DownloadError(f"The download of {remote.label} was damaged")
        partial_path.rename(path)


def verify_file(path: Path, sha256_prefix: str, size: int | None) -> bool:
    """Return whether `path` is readable and matches `sha256_prefix` and, unless None, `size`."""
    if not os.access(path, os.R_OK) or size not in (None, path.stat().st_size):
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest().startswith(sha256_prefix)


@contextmanager
def open_url(url: str, label: str, *, send_hub_token: bool, offset: int = 0) -> Iterator[Any]:
    """Yield the streamed response from byte `offset` on. Network errors become `DownloadError`.

    `label` names the file in errors. With `send_hub_token`, the user's Hugging Face token is sent,
    and the request is repeated without it if it is refused. The status 416 is no error.
    """
    hub_utils = import_hub().utils
    try:
        headers = {"Accept-Encoding": "identity"}
        if send_hub_token and (token := hub_utils.get_token_to_send(None)):
            headers["Authorization"] = f"Bearer {token}"
        if offset:
            headers["Range"] = f"bytes={offset}-"
        while True:
            with hub_utils.http_stream_backoff(
                "GET",
                url,
                headers=headers,
                timeout=DOWNLOAD_TIMEOUT_SECONDS,
                retry_on_exceptions=(),  # fail at once without a network
                retry_on_status_codes=RETRY_STATUS_CODES,
            ) as response:
                if response.status_code == HTTPStatus.UNAUTHORIZED and "Authorization" in headers:
                    del headers["Authorization"]  # an expired token must not block a public file
                    continue
                if response.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    response.raise_for_status()
                yield response
                return
    except Exception as error:  # the hub's client, and so its errors, change between releases
        if isinstance(error, OSError) and error.errno is not None:
            raise  # a file system error
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise DownloadError(f"Cannot download {label}: {cause}") from error


def _resume_download(remote: RemoteFile, partial_path: Path, progress: OnProgress) -> None:
    """Download the bytes that `partial_path` lacks, and append them to it.

    A failed request is repeated if it added some bytes. Otherwise its `DownloadError` is raised.
    """
    partial_path.touch()
    while (offset := partial_path.stat().st_size) != remote.size:
        try:
            _download_range(remote, partial_path, offset, progress)
            if remote.size is None or partial_path.stat().st_size >= remote.size:
                return
            raise DownloadError(f"Cannot download {remote.label}: the response was truncated")
        except DownloadError as error:
            if partial_path.stat().st_size <= offset:
                raise
            _logger.info("Resuming after an error: %r", str(error))


def _download_range(
    remote: RemoteFile, partial_path: Path, offset: int, progress: OnProgress
) -> None:
    """Request the bytes from `offset` on, and write them to `partial_path`.

    If the server ignores the range, the file is written from its start.
    """
    with (
        open_url(
            remote.url, remote.label, send_hub_token=remote.send_hub_token, offset=offset
        ) as response,
        partial_path.open("r+b") as output,
    ):
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # no bytes are missing
        start = offset if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        length = response.headers.get("Content-Length")
        total = remote.size or (start + int(length) if length else None)
        output.seek(start)
        for chunk in response.iter_bytes():
            output.write(chunk)
            progress(Progress(f"Downloading {remote.label}", output.tell(), total, "bytes"))
