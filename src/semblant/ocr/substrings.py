"""Find the pictures and the lines that a condition on the field `text` is about."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from semblant.common.text_folding import fold_text
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME, TextLine
from semblant.filters.syntax_tree import Condition, SubstringPredicate, iterate_predicates
from semblant.ocr.repository import TextRepository, format_alternatives
from semblant.ocr.words import split_index_words

_TRIGRAM_LENGTH = 3
_MAX_CONTAINING_WORDS = 1000


def list_text_substrings(condition: Condition) -> tuple[str, ...]:
    """Return the folded substrings that `condition` looks for in the field `text`."""
    return tuple(
        substring
        for predicate in iterate_predicates(condition)
        if isinstance(predicate, SubstringPredicate) and predicate.field.key == TEXT_ANALYZER_NAME
        for substring in predicate.substrings
    )


def find_candidate_slots(repository: TextRepository, substrings: Iterable[str]) -> list[int]:
    """Return slots that include all whose text contains one of `substrings`.

    If the index cannot narrow them down, they are all slots that were read.
    """
    words = []
    for substring in substrings:
        part = max(split_index_words(substring), key=len, default="")
        # The words at the ends of `substring` may be parts of longer ones.
        whole_word = max(split_index_words(f"x{substring}x")[1:-1], key=len, default="")
        if whole_word and (whole_word == part or len(part) < _TRIGRAM_LENGTH):
            words.append(whole_word)
        elif len(part) >= _TRIGRAM_LENGTH:
            words += repository.find_containing_words(part, _MAX_CONTAINING_WORDS)
        else:
            return repository.list_read_slots()
    if len(words) >= _MAX_CONTAINING_WORDS:
        return repository.list_read_slots()
    return repository.find_slots(format_alternatives(words)) if words else []


def find_containing_line(lines: Sequence[TextLine], substrings: Iterable[str]) -> TextLine | None:
    """Return the line in which the first of `substrings` that occurs in the field starts."""
    folded_lines = [f"{fold_text(line.text)} " for line in lines]
    enclosed_text = f" {''.join(folded_lines)}"
    line_ends = list(accumulate(map(len, folded_lines)))
    for substring in substrings:
        if substring.strip() and (offset := enclosed_text.find(substring)) >= 0:
            start = offset + substring.startswith(" ") - 1
            return lines[bisect_right(line_ends, start)]
    return None
