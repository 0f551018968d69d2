"""Find the concepts that a query's text names."""

import re
from itertools import pairwise
from typing import NamedTuple

from semblant.datatypes.metadata import COLOUR_NAMES
from semblant.filters.syntax_tree import FULL_TEXT_SOURCE
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.vocabulary import split_search_terms

STOP_WORDS = frozenset(
    """a an the some any something anything everything to and or with in on at of
    photo photos picture pictures image images close up closeup""".split()
)
_COMPARISON_PATTERN = re.compile(r"\w\s*([<>!]=|[<>=≤≥])\s*\w")
_OR_PATTERN = re.compile(r"(?i)\b(or|oder|ou|o|oppure|или)\b|或|または|か")
_MAX_QUERY_CONCEPTS = 16
_MAX_FULL_TEXT_WORDS = 64


class QueryConcepts(NamedTuple):
    """The concepts that a query's text names, and how it combines them."""

    names: tuple[str, ...]
    covers_whole_text: bool  # the text has only concepts and stop words
    is_disjunction: bool  # the concepts are joined only by "or"
    # Any word may be the name of a user's concept, so these can raise a score but never lower it.
    user_concept_names: tuple[str, ...]


def parse_query_concepts(text: str, library_taxonomy: LibraryTaxonomy) -> QueryConcepts:
    """Return the first 16 concepts that `text` names, and how it combines them."""
    taxonomy = library_taxonomy.taxonomy
    content_words = [
        word for word in taxonomy.split_content_words(text) if word.text not in STOP_WORDS
    ]
    content_word_starts = {word.start for word in content_words}
    mentions = [
        (concept, start, end)
        for concept, start, end in taxonomy.find_mentions(text)[:_MAX_QUERY_CONCEPTS]
        # An "orange vest" has no fruit.
        if not (text[start:end].lower() in COLOUR_NAMES and end + 1 in content_word_starts)
    ]
    # "snowy mountain" need not be about the horse that was taught as Snowy.
    possible_adjectives = {
        concept.name
        for (concept, start, end), (_, next_start, _) in pairwise(mentions)
        if library_taxonomy.is_custom_concept(concept.name)
        and text[end:next_start].isspace()
        and text[start:end].islower()
        and not concept.label.islower()
    }
    all_names = dict.fromkeys(concept.name for concept, _, _ in mentions)
    user_concept_names = tuple(
        name
        for name in all_names
        if library_taxonomy.is_user_concept(name) or name in possible_adjectives
    )
    names = tuple(name for name in all_names if name not in user_concept_names)
    spans = [(start, end) for concept, start, end in mentions if concept.name in names]
    covers_whole_text = bool(names) and all(
        any(start <= word.start < end for start, end in spans) for word in content_words
    )
    separators = [text[end:start] for (_, end), (start, _) in pairwise(spans)]
    conjunctions = [separator for separator in separators if separator.strip() != ","]
    is_disjunction = (
        covers_whole_text and bool(conjunctions) and all(map(_OR_PATTERN.search, conjunctions))
    )
    return QueryConcepts(names, covers_whole_text, is_disjunction, user_concept_names)


def get_unsupported_syntax_note(text: str) -> str | None:
    """Return a note for the user if `text` has a comparison."""
    if _COMPARISON_PATTERN.search(text):
        return "That was searched for as words. For a condition, use `where=`."
    return None


def build_full_text_concept(text: str) -> str | None:
    """Return a concept name that matches the pictures whose title, caption or fields have `text`.

    Return None if `text` has only stop words.
    """
    words = split_search_terms(text)[:_MAX_FULL_TEXT_WORDS]
    content_words = [word for word in dict.fromkeys(words) if word not in STOP_WORDS]
    if not content_words:
        return None
    return f"{FULL_TEXT_SOURCE}:{' '.join(content_words)}"
