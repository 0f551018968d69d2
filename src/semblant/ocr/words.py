"""Split recognized text and queries into the words of the text index."""

import re
from itertools import groupby

from semblant.common.text_folding import fold_text, separate_unspaced_characters

_WORD_PATTERN = r"[^\W_]+"


def split_index_words(text: str) -> list[str]:
    """Return the folded runs of letters and digits. A character of an unspaced script is a word."""
    return re.findall(_WORD_PATTERN, separate_unspaced_characters(fold_text(text)))


def list_line_words(line: str) -> list[str]:
    """Return the words of `line`, followed by their joined spellings.

    Those are of words that only punctuation separates ("Wi-Fi"), and of adjacent groups that have
    digits, as in a telephone number.
    """
    chunks = [words for chunk in line.split() if (words := split_index_words(chunk))]
    groups = [*chunks]
    for has_digits, run in groupby(chunks, lambda words: has_digit("".join(words))):
        if has_digits:
            groups.append([word for words in run for word in words])
    joined_words = ["".join(words) for words in groups if len(words) > 1]
    return [
        *(word for words in chunks for word in words),
        *filter(str.isascii, dict.fromkeys(joined_words)),
    ]


def has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))
