"""Find the directory or file names that contain a sequence of whole words."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

from semblant.common.text_folding import fold_text
from semblant.filters.syntax_tree import normalize_field_text

_FIRST_UNSPACED_CHARACTER = "\u3040"
_MAX_CACHED_TOKENS = 256
_LETTER = r"[^\W\d_]"


class NameIndex:
    """The folded form of `names`, which are joined by slashes.

    One string is searched much faster than a list of a million.
    """

    def __init__(self, names: str) -> None:
        if not names.isascii():
            # Folding is slow, so only the distinct non-ASCII runs are folded.
            parts = re.split(r"([^\x00-\x7f]+)", unicodedata.normalize("NFC", names))
            parts[1::2] = map(cache(fold_text), parts[1::2])
            names = "".join(parts)
        self._names = f"/{names.lower()}/"
        # A query asks for each of its words many times.
        self._has_token = lru_cache(_MAX_CACHED_TOKENS)(self._names.__contains__)

    def find_names(self, words: Sequence[str], limit: int) -> list[str]:
        """Return up to `limit` distinct names that contain the folded `words`, sorted."""
        tokens = split_tokens(words)
        if not tokens or not all(map(self._has_token, tokens)):
            return []
        names: set[str] = set()
        for match in compile_word_pattern(tokens).finditer(self._names):
            start = self._names.rfind("/", 0, match.start()) + 1
            names.add(self._names[start : self._names.index("/", match.end())])
            if len(names) == limit:
                break
        return sorted(map(normalize_field_text, names))


def split_tokens(words: Sequence[str]) -> list[str]:
    """Return the runs of digits and of other characters: "dsc0042" has two."""
    return [token for word in words for token in re.findall(r"\d+|\D+", word)]


def compile_word_pattern(tokens: Sequence[str]) -> re.Pattern[str]:
    """Return a pattern for `tokens` as whole words, with any separators, or in the plural."""
    first, *others = map(re.escape, tokens)
    # A pattern that starts with a literal is scanned fastest, so the look-behind follows it.
    pattern = first
    if tokens[0] < _FIRST_UNSPACED_CHARACTER:
        pattern += rf"(?<!\d{first})" if tokens[0].isdecimal() else f"(?<!{_LETTER}{first})"
    for previous_token, token in zip(tokens, others, strict=False):
        needs_separator = previous_token.isdecimal() and token.isdecimal()
        pattern += rf"(?:[^\w/]|_){'+' if needs_separator else '*'}{token}"
    if tokens[-1] < _FIRST_UNSPACED_CHARACTER:
        pattern += r"(?!\d)" if tokens[-1].isdecimal() else f"s?(?!{_LETTER})"
    return re.compile(pattern)
