"""Match the words of a query against the text that was read in pictures."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats
from semblant.datatypes.text_line import TextLine
from semblant.ocr.repository import TextRepository, format_alternatives
from semblant.ocr.spellings import find_inexact_spellings, is_code
from semblant.ocr.words import list_line_words, split_index_words
from semblant.ranking.query_concepts import STOP_WORDS

# The confidence of each kind of match.
_EXACT_CONFIDENCE = 1.0
_INEXACT_CONFIDENCE = 0.7
_CODE_CONFIDENCE = 0.5
_SCATTERED_CONFIDENCE = 0.25

# Words that ask for the text or say where it is. Beside others, a picture need not contain them.
_OPTIONAL_WORDS = frozenset(
    """screenshot screenshots receipt receipts document documents sign signs text word words
    says saying reads that from for my our about containing what where which is are was""".split()
) | {"what s", "where s"}
_MAX_TERM_COUNT = 32
_MAX_INEXACT_TERM_COUNT = 6  # a longer query is not worth the look-ups of other spellings
_MAX_WORD_GAP = 2  # other words that may stand between the terms of a phrase
_MAX_PHRASE_SPELLINGS = 32


class _Term(NamedTuple):
    """A part of a query between spaces. Each spelling is index words, joined by spaces."""

    exact_spellings: tuple[str, ...]
    inexact_spellings: tuple[str, ...]
    is_code: bool

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.exact_spellings + self.inexact_spellings


class TextMatcher:
    """The pictures' text that may be the query `text`, despite the errors of OCR.

    Its words must be close together, unless `allows_scattered_words`. A code suffices alone.
    """

    def __init__(
        self, repository: TextRepository, text: str, *, allows_scattered_words: bool
    ) -> None:
        self._repository = repository
        self._allows_scattered_words = allows_scattered_words
        self._chunks = _split_chunks(text)
        required_chunks = list_required_chunks(text)
        is_short = len(required_chunks) <= _MAX_INEXACT_TERM_COUNT
        self._terms = [self._create_term(words, is_short) for words in required_chunks]

    def compute_confidences(self, slot_count: int) -> Floats:
        """Return each slot's confidence that its text matches, which is 0 if it does not."""
        confidences = np.zeros(slot_count, np.float32)
        for confidence, expression in self._iterate_expressions():
            confidences[self._repository.find_slots(expression)] = confidence
        return confidences

    def find_best_line(self, lines: Sequence[TextLine]) -> TextLine | None:
        """Return the first of the `lines` with the most terms, or None if none has any."""
        scores = [self._score_line(line.text) for line in lines]
        return lines[int(np.argmax(scores))] if any(scores) else None

    def _create_term(self, words: list[str], tolerates_errors: bool) -> _Term:
        joined_word = "".join(words)
        inexact_spellings = []
        if tolerates_errors or is_code(joined_word):
            inexact_spellings = find_inexact_spellings(self._repository, joined_word)
        exact_spellings = tuple(dict.fromkeys([" ".join(words), joined_word]))
        return _Term(exact_spellings, tuple(inexact_spellings), is_code(joined_word))

    def _iterate_expressions(self) -> Iterator[tuple[float, str]]:
        """Yield (confidence, FTS5 expression) for each kind of match, the weakest first."""
        terms = self._terms
        if not terms:
            return
        if len(terms) == 1:
            if terms[0].inexact_spellings:
                yield _INEXACT_CONFIDENCE, format_alternatives(terms[0].inexact_spellings)
            yield _EXACT_CONFIDENCE, format_alternatives(terms[0].exact_spellings)
            return
        if self._allows_scattered_words:
            yield _SCATTERED_CONFIDENCE, _format_conjunction(terms)
        if codes := [term for term in terms if term.is_code]:
            yield _CODE_CONFIDENCE, _format_conjunction(codes)
        yield _INEXACT_CONFIDENCE, self._format_phrase(term.spellings for term in terms)
        yield _INEXACT_CONFIDENCE, format_alternatives([self._join_all_words()])
        yield _EXACT_CONFIDENCE, self._format_phrase(term.exact_spellings for term in terms)

    def _format_phrase(self, spellings_by_term: Iterable[Sequence[str]]) -> str:
        """Return the expression for a spelling of each term, close together in any order."""
        # FTS5 counts the words between the first and the last term, and has no OR within NEAR.
        distance = _MAX_WORD_GAP + sum(map(len, self._chunks[1:-1]))
        phrases = islice(product(*spellings_by_term), _MAX_PHRASE_SPELLINGS)
        return " OR ".join(
            f"NEAR({' '.join(map(_quote_spelling, phrase))}, {distance})" for phrase in phrases
        )

    def _join_all_words(self) -> str:
        return "".join(word for words in self._chunks for word in words)

    def _score_line(self, line: str) -> float:
        """Return how many terms `line` contains. An inexact spelling counts less."""
        words = f" {' '.join(list_line_words(line))} "
        if f" {self._join_all_words()} " in words:
            return len(self._terms)
        score = 0.0
        for term in self._terms:
            if any(f" {spelling} " in words for spelling in term.exact_spellings):
                score += _EXACT_CONFIDENCE
            elif any(f" {spelling} " in words for spelling in term.inexact_spellings):
                score += _INEXACT_CONFIDENCE
        return score


def list_required_chunks(text: str) -> list[list[str]]:
    """Return the index words of each part of the query `text` that a picture must contain."""
    content_chunks = _remove_words(_split_chunks(text), STOP_WORDS)
    return _remove_words(content_chunks, _OPTIONAL_WORDS) or content_chunks


def _split_chunks(text: str) -> list[list[str]]:
    """Return the index words of each part of `text` between spaces: "Wi-Fi" has two."""
    chunks = [words for chunk in text.split() if (words := split_index_words(chunk))]
    return chunks[:_MAX_TERM_COUNT]


def _remove_words(chunks: Sequence[list[str]], words: frozenset[str]) -> list[list[str]]:
    return [chunk for chunk in chunks if " ".join(chunk) not in words]


def _quote_spelling(spelling: str) -> str:
    return f'"{spelling}"'  # it has only letters, digits and spaces


def _format_conjunction(terms: Iterable[_Term]) -> str:
    return " AND ".join(format_alternatives(term.spellings) for term in terms)
