"""Split the input of a single search box into query text and a `where` condition."""

import re
from pathlib import Path

from semblant.errors import InputError
from semblant.filters.parser import parse_condition
from semblant.filters.syntax_tree import ConceptPredicate, iterate_predicates
from semblant.search.query import extract_quoted_text
from semblant.session.cache import SessionCache
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.vision.model_pair import ModelPair

_CONDITION_SYNTAX_PATTERN = re.compile(r"[<>=≤≥≠]|\b(given|detected):", re.I)
_BOOLEAN_NEGATION_PATTERN = re.compile(r"\b(and|or) not\b", re.I)
_OPERATOR_PATTERN = re.compile(r"[()|!~]|&&|\bcontains\b", re.I)
_WHERE_KEYWORD_PATTERN = re.compile(r"(?:^|\s)where\s", re.I)
_ARTICLE_PATTERN = re.compile(r"\b(an?|the)\s", re.I)


def interpret_search_input(
    library_path: Path, search_input: str, models: ModelPair, cache: SessionCache
) -> tuple[str | None, str | None]:
    """Return the (text, where) arguments that `search_input` stands for. Either may be None.

    Input that is entirely in quotation marks is always text.
    """
    if (quoted_text := extract_quoted_text(search_input)) is not None:
        return quoted_text or None, None
    with open_reader(library_path) as db:
        library_taxonomy = ReadSession(library_path, db, models, cache).library_taxonomy

    def is_condition(text: str, is_whole_input: bool) -> bool:
        """Return whether `text` is meant as a condition. It is not necessarily a valid one."""
        # Condition syntax is sufficient, so that the user sees the error of an invalid condition.
        if _CONDITION_SYNTAX_PATTERN.search(text):
            return True
        has_article = _ARTICLE_PATTERN.search(text)
        if _BOOLEAN_NEGATION_PATTERN.search(text) and not has_article:
            return True
        try:
            condition = parse_condition(text, library_taxonomy)
        except InputError:
            return False
        # As text, "cats and dogs" and "a bird over the sea" are also ranked by visual similarity.
        predicates = iterate_predicates(condition)
        has_only_concepts = all(isinstance(each, ConceptPredicate) for each in predicates)
        is_plain = has_only_concepts and not _OPERATOR_PATTERN.search(text)
        return not is_whole_input or not (is_plain or has_article)

    if where_match := _WHERE_KEYWORD_PATTERN.search(search_input):
        prefix = search_input[: where_match.start()]
        suffix = search_input[where_match.end() :]
        if is_condition(suffix, is_whole_input=False):
            return prefix.strip() or None, suffix.strip()
    if is_condition(search_input, is_whole_input=True):
        return None, search_input.strip()
    return search_input.strip() or None, None
