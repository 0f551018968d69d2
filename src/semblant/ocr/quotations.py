"""Find how the phrases of a query are spelled in the field `text`, to quote them in a condition."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from semblant.common.arrays import Mask
from semblant.common.text_folding import fold_text
from semblant.ocr.repository import TextRepository, format_alternatives
from semblant.ocr.spellings import find_inexact_spellings
from semblant.ocr.words import split_index_words

_MAX_QUOTED_PICTURES = 200
_MAX_QUOTATIONS = 8


class Quotations(NamedTuple):
    """The commonest folded `texts` that contain `phrase`, each from one space to another.

    They include its misreadings and its adjacent punctuation. Unless `is_complete`, there are more.
    """

    phrase: str
    texts: list[str]
    is_complete: bool


def find_quotations(
    repository: TextRepository, phrases: Sequence[str], slot_mask: Mask
) -> list[Quotations]:
    """Return each phrase's quotations from the slots of `slot_mask` that have all `phrases`.

    Return [] if no slot has them all.
    """
    spellings_by_phrase = {
        phrase: _list_spellings(repository, words)
        for phrase in phrases
        if (words := split_index_words(phrase))
    }
    if not spellings_by_phrase:
        return []
    expression = " AND ".join(map(format_alternatives, spellings_by_phrase.values()))
    slots = [slot for slot in repository.find_slots(expression) if slot_mask[slot]]
    if not slots:
        return []
    texts = repository.get_texts_by_slot(slots[:_MAX_QUOTED_PICTURES]).values()
    folded_texts = list(map(fold_text, texts))
    all_quotations = []
    for phrase, spellings in spellings_by_phrase.items():
        counts = _count_quotations(folded_texts, spellings)
        if not counts:
            return []
        commonest_texts = sorted(text for text, _ in counts.most_common(_MAX_QUOTATIONS))
        is_complete = len(slots) <= _MAX_QUOTED_PICTURES and len(counts) <= _MAX_QUOTATIONS
        all_quotations.append(Quotations(phrase, commonest_texts, is_complete))
    return all_quotations


def _list_spellings(repository: TextRepository, words: list[str]) -> list[str]:
    joined_word = "".join(words)
    return [" ".join(words), joined_word, *find_inexact_spellings(repository, joined_word)]


def _count_quotations(folded_texts: Sequence[str], spellings: Sequence[str]) -> Counter[str]:
    """Count the first quotation of one of `spellings` in each of `folded_texts`."""
    joined_spellings = dict.fromkeys(spelling.replace(" ", "") for spelling in spellings)
    alternatives = "|".join(r"[\W_]*".join(spelling) for spelling in joined_spellings)
    pattern = re.compile(rf"(?<!\S)\S*?(?<![a-z\d])(?:{alternatives})(?![a-z\d])\S*")
    matches = filter(None, map(pattern.search, folded_texts))
    return Counter(" ".join(match[0].split()) for match in matches)
