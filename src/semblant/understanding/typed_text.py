"""Split a query's text into words, and look up its function words and concepts."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from semblant.common.text_folding import fold_text
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.taxonomy import Concept
from semblant.ontology.vocabulary import split_words
from semblant.ontology.word_tables import is_dictionary_word

FUNCTION_WORDS_PATH = os.path.join(os.path.dirname(__file__), "function-words.tsv")
STOP_WORD_ROLES = "article", "preposition", "filler", "and", "or"

_MAX_WORD_COUNT = 64  # the encoder reads no more tokens than this
_MAX_PHRASE_LENGTH = 8  # words of a function phrase; each ideograph or kana is one
_FIRST_UNSPACED_CHARACTER = "\u3040"
_QUOTATION_PATTERN = '["“„«「][^"“”«»「」]*["“”»」]'


class PhraseMatch(NamedTuple):
    """A function phrase's value, and the index of the word after it."""

    value: str
    end: int


class Mention(NamedTuple):
    """A concept, and the range of words that names it."""

    concept: Concept
    start: int
    end: int


class TypedText:
    """The folded `words` of `text`. Positions are word indexes, and a range excludes its end.

    A reader claims the words that it has interpreted, so that no later reader uses them. Words in
    quotation marks are claimed from the start.
    """

    def __init__(self, text: str, library_taxonomy: LibraryTaxonomy) -> None:
        self.text = text
        self.taxonomy = library_taxonomy.taxonomy
        self.notes: list[str] = []  # for the user
        self._library_taxonomy = library_taxonomy
        self._spans = split_words(text)[:_MAX_WORD_COUNT]
        self.words = [fold_text(span.text) or span.text for span in self._spans]
        self._claimed_indexes: set[int] = set()
        for quotation in re.finditer(_QUOTATION_PATTERN, text):
            self.claim_words(*self.get_word_range(*quotation.span()))
        self._phrases = [self._find_phrases(index) for index in range(len(self.words))]

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def language(self) -> str:
        """The two-letter code of the text's language."""
        return self.taxonomy.detect_language(self.text)

    @cached_property
    def mentions(self) -> list[Mention]:
        """The concepts that the text names, in order."""
        mentions = (
            Mention(concept, *self.get_word_range(start, end))
            for concept, start, end in self.taxonomy.find_mentions(self.text)
        )
        return [mention for mention in mentions if mention.start < mention.end]

    def get_word(self, index: int) -> str:
        """Return the word at `index`, or "" if there is none or it is claimed."""
        return self.words[index] if self.is_unclaimed(index, index + 1) else ""

    def get_word_range(self, start_offset: int, end_offset: int) -> tuple[int, int]:
        """Return the range of the words that overlap a range of characters."""
        start = sum(span.end <= start_offset for span in self._spans)
        return start, sum(span.start < end_offset for span in self._spans)

    def get_offsets(self, start: int, end: int) -> tuple[int, int]:
        """Return the range of characters of a non-empty range of words."""
        return self._spans[start].start, self._spans[end - 1].end

    def get_source(self, start: int, end: int) -> str:
        """Return a non-empty range of words as it was typed."""
        return self.text[slice(*self.get_offsets(start, end))]

    def get_separator(self, index: int) -> str:
        """Return the characters between the word at `index` and the previous word."""
        start = self._spans[index - 1].end if 0 < index <= len(self) else 0
        return self.text[start : self._spans[index].start if index < len(self) else None]

    def is_capitalized(self, index: int) -> bool:
        """Return whether the word at `index` has a capital letter that only a name explains."""
        is_title_case = self.get_source(index, index + 1).istitle()
        return is_title_case and index > 0 and not self.text.istitle() and self.language != "de"

    def claim_words(self, start: int, end: int) -> None:
        """Hide a range of words from later readers."""
        self._claimed_indexes.update(range(start, end))

    def is_unclaimed(self, start: int, end: int) -> bool:
        """Return whether a range lies within the text, and has no claimed word."""
        is_in_text = start >= 0 and end <= len(self)
        return is_in_text and self._claimed_indexes.isdisjoint(range(start, end))

    def match_phrase(self, index: int, *roles: str) -> PhraseMatch | None:
        """Return the longest unclaimed function phrase of one of `roles` that starts at `index`."""
        for end, values_by_role in self._phrases[index] if 0 <= index < len(self) else ():
            for role in roles:
                if role in values_by_role and self.is_unclaimed(index, end):
                    return PhraseMatch(values_by_role[role], end)
        return None

    def find_phrase_start(self, end: int, *roles: str) -> int | None:
        """Return the start of the longest function phrase of one of `roles` that ends at `end`.

        Return None if there is none.
        """
        for start in range(max(0, end - _MAX_PHRASE_LENGTH), end):
            match = self.match_phrase(start, *roles)
            if match and match.end == end:
                return start
        return None

    def skip_forward(self, index: int, *roles: str) -> int:
        """Return the index after the run of function phrases of `roles` that starts at `index`."""
        while match := self.match_phrase(index, *roles):
            index = match.end
        return index

    def skip_backward(self, end: int, *roles: str) -> int:
        """Return the start of the run of function phrases of `roles` that ends at `end`."""
        while (start := self.find_phrase_start(end, *roles)) is not None:
            end = start
        return end

    def get_mention(self, index: int) -> Mention | None:
        """Return the unclaimed mention that includes the word at `index`, or None."""
        for mention in self.mentions:
            if mention.start <= index < mention.end and self.is_unclaimed(*mention[1:]):
                return mention
        return None

    def is_inside_mention(self, start: int, end: int) -> bool:
        """Return whether a range is only a part of a concept's name: "hot" in "hot dog"."""
        return any(
            mention.start < boundary < mention.end
            for mention in self._visual_mentions
            for boundary in (start, end)
        )

    def is_inside_famous_name(self, start: int, end: int) -> bool:
        """Return whether a range is only a part of a name such as "Big Ben" or "Berlin Wall"."""
        for index in range(start + 1):
            match = self.match_phrase(index, "famous name")
            if match and match.end >= end and (index, match.end) != (start, end):
                return True
        return False

    def is_visual_word(self, index: int) -> bool:
        """Return whether the word at `index` is part of a concept that a model or a label knows."""
        return any(mention.start <= index < mention.end for mention in self._visual_mentions)

    def is_ordinary_phrase(self, start: int, end: int) -> bool:
        """Return whether every word of a range has a meaning other than as a name."""
        if self.language != "en" and not self.get_source(start, end).istitle():
            return True  # there is a dictionary only for English
        return all(
            index not in self._content_indexes
            or self.is_visual_word(index)
            or self.words[index].isdecimal()
            or is_dictionary_word(self.words[index])
            for index in range(start, end)
        )

    def precedes_noun(self, end: int) -> bool:
        """Return whether the range that ends at `end` may be an attribute of the next word."""
        next_word = self.get_word(end)
        is_adjacent = self.get_separator(end) in (" ", "-") and end in self._content_indexes
        is_noun = next_word.isalpha() and not next_word.endswith("ing")
        roles = "negation", "month", "season", "last", "this", "relative date", "date comparison"
        return is_adjacent and is_noun and not self.match_phrase(end, *roles)

    def list_content_indexes(self) -> list[int]:
        """Return the indexes of the unclaimed words that are not stop words."""
        return [index for index in self._content_indexes if index not in self._claimed_indexes]

    def count_content_words(self, start: int = 0, end: int = 0) -> int:
        """Return the number of unclaimed content words outside a range.

        A concept's name counts as one word, and so does a run of ideographs or kana.
        """
        indexes = {index for index in self.list_content_indexes() if not start <= index < end}
        return sum(index - 1 not in indexes or not self._continues_word(index) for index in indexes)

    def iterate_ranges(self, max_length: int) -> Iterator[tuple[int, int]]:
        """Yield the unclaimed ranges that start and end with a content word, longest first."""
        indexes = self.list_content_indexes()
        for length in range(max_length, 0, -1):
            for start in indexes:
                if start + length - 1 in indexes and self.is_unclaimed(start, start + length):
                    yield start, start + length

    def remove_ranges(self, ranges: Iterable[tuple[int, int]]) -> str | None:
        """Return the text without `ranges` of words, or None if only stop words remain."""
        removed_indexes = {index for start, end in ranges for index in range(start, end)}
        if not removed_indexes:
            return self.text
        if removed_indexes.issuperset(self._content_indexes):
            return None
        parts: list[str] = []
        for index in range(len(self)):
            if index in removed_indexes:
                continue
            separator = self.get_separator(index)
            if index - 1 in removed_indexes:
                separator = " " if separator or self.get_separator(index - 1) else ""
            parts += separator, self.get_source(index, index + 1)
        if len(self) - 1 not in removed_indexes:
            parts.append(self.get_separator(len(self)))
        return self._translate_lost_mentions("".join(parts).strip(), removed_indexes)

    def _translate_lost_mentions(self, remaining_text: str, removed_indexes: set[int]) -> str:
        """Return `remaining_text`, with English labels for nouns that now pass for English.

        "chat en mai" has a cat, but "chat" alone has none.
        """
        if self.language == "en":
            return remaining_text
        found_concepts = [concept for concept, _, _ in self.taxonomy.find_mentions(remaining_text)]
        for concept, start, end in self.mentions:
            if start not in removed_indexes and concept not in found_concepts:
                noun = self.get_source(start, end)
                remaining_text = remaining_text.replace(noun, concept.label, 1)
        return remaining_text

    @cached_property
    def _visual_mentions(self) -> list[Mention]:
        """The `mentions` other than the user's keywords, which are often names."""
        is_keyword_only = self._library_taxonomy.is_keyword_only
        return [mention for mention in self.mentions if not is_keyword_only(mention.concept.name)]

    @cached_property
    def _content_indexes(self) -> list[int]:
        stop_indexes: set[int] = set()
        for start, phrases in enumerate(self._phrases):
            for end, values_by_role in phrases:
                if not values_by_role.keys().isdisjoint(STOP_WORD_ROLES):
                    stop_indexes.update(range(start, end))
        return [index for index in range(len(self)) if index not in stop_indexes]

    def _continues_word(self, index: int) -> bool:
        """Return whether the word at `index` and the previous one are parts of one term."""
        if any(mention.start == index or mention.end == index for mention in self.mentions):
            return False
        return not self.get_separator(index) or self.is_inside_mention(index, index)

    def _find_phrases(self, start: int) -> list[tuple[int, dict[str, str]]]:
        """Return (end, {role: value}) for each function phrase at `start`, longest first."""
        function_words = load_function_words()
        phrases = []
        phrase = ""
        for end, word in enumerate(self.words[start : start + _MAX_PHRASE_LENGTH], start + 1):
            is_spaced = phrase and word < _FIRST_UNSPACED_CHARACTER
            phrase += f" {word}" if is_spaced else word
            values_by_role = function_words.get(phrase, {})
            has_homograph = any(role.startswith("homograph") for role in values_by_role)
            if has_homograph and f"homograph {self.language}" in values_by_role:
                continue
            if values_by_role:
                phrases.append((end, values_by_role))
        return phrases[::-1]


@cache
def load_function_words() -> dict[str, dict[str, str]]:
    """Return {phrase: {role: value}} for the function words of all supported languages."""
    function_words: dict[str, dict[str, str]] = defaultdict(dict)
    with open(FUNCTION_WORDS_PATH, encoding="utf-8") as file:
        for line in file.read().splitlines():
            if line and not line.startswith("#"):
                role, value, phrases = line.split("\t")
                for phrase in phrases.split(","):
                    function_words[phrase][role] = value
    return dict(function_words)
