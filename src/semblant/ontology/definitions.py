"""Read definitions from an installed WordNet 3.0. Semblant does not ship them."""

import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from semblant.ontology.taxonomy import Concept

_SYSTEM_DIRECTORIES = (
    "/usr/share/wordnet",
    "/usr/share/wordnet-3.0/dict",
    "/usr/local/share/wordnet",
    "/usr/local/WordNet-3.0/dict",
)
_NLTK_DIRECTORIES = ("/usr/share/nltk_data", "/usr/local/share/nltk_data", "/usr/lib/nltk_data")


def find_definition(concept: Concept) -> str | None:
    """Return the gloss of `concept` without its examples, or None if no WordNet 3.0 has it."""
    if concept.wordnet_offset is None:
        return None
    for wordnet_path in _iterate_wordnet_paths():
        try:
            record = _read_record(wordnet_path, concept.wordnet_offset)
        except (OSError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
            continue
        head, _, gloss = record.decode("utf-8", "replace").partition(" | ")
        fields = head.lower().split()
        # Another version of WordNet has a different synset at the same offset.
        expected = [f"{concept.wordnet_offset:08}", concept.name.rpartition(".n.")[0]]
        if fields[:1] + fields[4:5] == expected:
            return _remove_examples(gloss) or None
    return None


def _remove_examples(gloss: str) -> str:
    """Return `gloss` up to its first quoted example sentence."""
    for separator in ('; "', ': "', ';"'):
        gloss = gloss.partition(separator)[0]
    return gloss.strip().rstrip(";")


def _iterate_wordnet_paths() -> Iterator[Path]:
    """Yield the directories and ZIP archives that may contain WordNet, in order of precedence."""
    if search_directory := os.environ.get("WNSEARCHDIR"):
        yield Path(search_directory)
    yield from map(Path, _SYSTEM_DIRECTORIES)
    nltk_directories = [
        *os.environ.get("NLTK_DATA", "").split(os.pathsep),
        os.path.expanduser("~/nltk_data"),
        os.path.join(sys.prefix, "nltk_data"),
        *_NLTK_DIRECTORIES,
    ]
    if app_data_directory := os.environ.get("APPDATA"):
        nltk_directories.append(os.path.join(app_data_directory, "nltk_data"))
    for directory in filter(None, nltk_directories):
        yield Path(directory, "corpora", "wordnet")
        yield Path(directory, "corpora", "wordnet.zip")


def _read_record(wordnet_path: Path, offset: int) -> bytes:
    """Return the line at byte `offset` of data.noun, in a directory or a ZIP archive."""
    if wordnet_path.suffix == ".zip":
        nouns = _read_zipped_nouns(wordnet_path)
        return nouns[offset : nouns.find(b"\n", offset)]
    with open(wordnet_path / "data.noun", "rb") as file:
        file.seek(offset)
        return file.readline()


@lru_cache(maxsize=1)
def _read_zipped_nouns(archive: Path) -> bytes:
    """Return data.noun from `archive`, cached because each seek would decompress it again."""
    with zipfile.ZipFile(archive) as zip_file:
        return zip_file.read("wordnet/data.noun")
