"""Stream pictures' original files as a ZIP archive."""

import zipfile
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import IO, cast

from semblant.common.text import escape_control_characters
from semblant.datatypes.results import PictureDetails
from semblant.errors import SemblantError
from semblant.library import Library


class _ChunkBuffer:
    """Buffer the output of `ZipFile`. It has no `seek`, so written bytes are never modified."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def flush(self) -> None:
        pass

    def drain(self) -> bytes:
        """Return the bytes written since the last call, and clear the buffer."""
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def select_copies(picture: PictureDetails, copy_paths: Container[str]) -> list[Path]:
    """Return the paths of `picture` that are in `copy_paths`, or else its main path."""
    paths = sorted(path for path in (picture.path, *picture.copies) if str(path) in copy_paths)
    return paths or [picture.path]


def stream_zip_archive(
    library: Library, picture_ids: Sequence[int], copy_paths: Container[str] = ()
) -> Iterator[bytes]:
    """Yield the chunks of a ZIP archive of the pictures' files and their companions.

    A picture has an entry for each of its `copy_paths`, all with the bytes of its verified file.
    Each picture is verified just before it is written, which can be long after the request. Files
    that cannot be read are listed in the entry "missing.txt".
    """
    buffer = _ChunkBuffer()
    used_stems = {"missing"}  # reserved for missing.txt
    error_lines = []
    with zipfile.ZipFile(cast(IO[bytes], buffer), "w") as archive:
        for picture_id in picture_ids:
            try:
                picture = library.picture(picture_id, verify=True)
            except SemblantError as error:
                error_lines.append(f"{escape_control_characters(str(error))}\n")
                continue
            for copy_path in select_copies(picture, copy_paths):
                stem = _escape_entry_name(copy_path.stem)
                while stem.casefold() in used_stems:
                    stem += f"_{picture.id}"
                used_stems.add(stem.casefold())
                sources = [(picture.path, copy_path.suffix)]
                if copy_path == picture.path:
                    sources += [(path, path.suffix) for path in picture.companions]
                for path, suffix in sources:
                    try:
                        yield from _write_entry(
                            archive, buffer, path, stem + _escape_entry_name(suffix)
                        )
                    except OSError as error:
                        error_lines.append(f"{escape_control_characters(path)}: {error.strerror}\n")
        if error_lines:
            archive.writestr("missing.txt", "".join(error_lines))
    yield buffer.drain()


def _escape_entry_name(name: str) -> str:
    return escape_control_characters(name).replace("\\", "_")


def _write_entry(
    archive: zipfile.ZipFile, buffer: _ChunkBuffer, path: Path, name: str
) -> Iterator[bytes]:
    """Add the file at `path` to `archive` as `name`, and yield the chunks that reach `buffer`."""
    entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
    with path.open("rb") as source, archive.open(entry, "w") as target:
        while chunk := source.read(1 << 20):
            target.write(chunk)
            yield buffer.drain()
