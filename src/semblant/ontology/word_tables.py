"""Look up words in the sorted tables that scripts/lexicon derives, without loading them.

A table has a key, a tab and a value on each line, and is sorted by its UTF-8 bytes.
"""

import mmap
import os
from bisect import bisect_left
from functools import cache, lru_cache

from semblant.ontology.vocabulary import ONTOLOGY_DATA_DIRECTORY

ENGLISH_FILE_NAME = "english-words.tsv"
# The values of that table.
COMMON_WORD = "c"
HOMOGRAPH = "h"  # a common word that, alone, is likelier to be foreign, such as "Tier"
PROPER_NOUN = "p"  # or another word that is neither English nor a typing error

NAMES_FILE_NAME = "personal-names.tsv"  # its keys are folded
# The values of that table.
GIVEN_NAME = "g"
FAMILY_NAME = "f"


def is_dictionary_word(word: str) -> bool:
    """Return whether the lower-case `word` is English, in any inflection, and not only a name."""
    return get_table_value(ENGLISH_FILE_NAME, word) in (COMMON_WORD, HOMOGRAPH)


def get_table_value(file_name: str, key: str) -> str | None:
    """Return the value of `key` in the table `file_name`, or None."""
    return find_line_remainder(file_name, f"{key}\t")


@lru_cache(maxsize=1024)
def find_line_remainder(file_name: str, prefix: str) -> str | None:
    """Return the rest of the first line that starts with `prefix`, or None if no line does."""
    table = _map_table(file_name)

    def read_line(offset: int) -> bytes:
        return table[table.rfind(b"\n", 0, offset) + 1 : table.find(b"\n", offset)]

    encoded_prefix = prefix.encode(errors="replace")
    line = read_line(bisect_left(range(len(table) - 1), encoded_prefix, key=read_line))
    return line[len(encoded_prefix) :].decode() if line.startswith(encoded_prefix) else None


@cache
def _map_table(file_name: str) -> mmap.mmap:
    """Return the data file `file_name`, memory-mapped read-only for the life of the process."""
    with open(os.path.join(ONTOLOGY_DATA_DIRECTORY, file_name), "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
