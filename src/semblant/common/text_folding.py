"""Fold case and accents, so that "krakow" equals "Kraków", and segment unspaced scripts."""

import re
import unicodedata
from functools import cache

# The contents of a regular expression's character class: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED_CHARACTERS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
)

# Letters that Unicode does not decompose into a base letter and an accent.
_LETTER_REPLACEMENTS = str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th"} | dict(zip("øłđðħŧ\u0131", "olddhti", strict=True))
)
# Inclusive ranges of code points. In other scripts a mark makes a different letter, as in й or が.
_FOLDED_RANGES = (
    (0x00C0, 0x024F),  # Latin
    (0x0300, 0x03FF),  # combining accents, Greek
    (0x0451, 0x0451),  # Cyrillic io
    (0x0591, 0x05C7),  # Hebrew vowel points
    (0x064B, 0x0652),  # Arabic vowel marks
    (0x1E00, 0x1FFF),  # more Latin and Greek
    (0xFB00, 0xFB06),  # ligatures
    (0xFF10, 0xFF5A),  # full-width digits and letters
)


def fold_text(text: str) -> str:
    """Return `text` in lower case, without accents, and with letters such as ø and ß in ASCII.

    Texts that a user considers equal have the same result. Its length may differ from `text`'s.
    """
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text).lower().translate(build_folding_table())


@cache
def build_folding_table() -> dict[int, str]:
    """Return the replacement of each lower-case code point that `fold_text` changes."""
    table = {}
    for first, last in _FOLDED_RANGES:
        for character in map(chr, range(first, last + 1)):
            is_foldable = character.isalnum() or unicodedata.combining(character)
            if is_foldable and character == character.lower():
                decomposed = unicodedata.normalize("NFKD", character).casefold()
                letters = "".join(filter(str.isalnum, decomposed)).translate(_LETTER_REPLACEMENTS)
                if letters != character:
                    table[ord(character)] = letters
    return table


def has_unspaced_characters(text: str) -> bool:
    """Return whether `text` has a character of a script that has no spaces between words."""
    return separate_unspaced_characters(text) != text


def separate_unspaced_characters(text: str) -> str:
    """Return `text` with spaces around each character of a script that has none between words."""
    return text if text.isascii() else re.sub(f"[{UNSPACED_CHARACTERS}]", r" \g<0> ", text)
