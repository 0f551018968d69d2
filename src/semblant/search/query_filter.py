"""Evaluate a query's `where` argument together with the conditions in its text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from semblant.common.arrays import Mask
from semblant.datatypes.hits import InterpretedPhrase
from semblant.filters.syntax_tree import list_condition_concepts, list_person_concepts
from semblant.search.conditions import FilterResult
from semblant.session.library_facts import AbsenceNote
from semblant.session.read_session import ReadSession

# Until the detector has examined a picture, it passes a typed negation with this confidence.
_MIN_PENDING_CONFIDENCE = 0.88


class QueryFilter(NamedTuple):
    """The result of all conditions, the slots that may become hits, and notes for the user."""

    condition: FilterResult
    match_mask: Mask
    notes: list[str]


def evaluate_query_filter(
    session: ReadSession, where: str | None, phrases: Sequence[InterpretedPhrase]
) -> QueryFilter:
    """Return the conjunction of `where` and the conditions of `phrases`. There must be one.

    A picture that a model has yet to examine may become a hit if it is likely to satisfy `phrases`.
    """
    typed_conditions = [phrase.condition for phrase in phrases]
    condition = FilterResult.from_text(session, *filter(None, [where, *typed_conditions]))
    where_result = FilterResult.from_text(session, where) if where else None
    match_mask = condition.match_mask
    if phrases and condition.pending_mask.any():
        likely_mask = condition.pending_mask.copy()
        for phrase in phrases:
            likely_mask &= _find_likely_matches(session, phrase)
        if where_result:
            likely_mask &= where_result.match_mask
        match_mask = match_mask | likely_mask
    notes = [] if match_mask.any() else list(_describe_unmatched_phrases(session, phrases))
    if where_result and (hint := where_result.get_no_match_hint()):
        notes.append(hint)
    return QueryFilter(condition, match_mask, list(map(AbsenceNote, notes)))


def _find_likely_matches(session: ReadSession, phrase: InterpretedPhrase) -> Mask:
    """Return the slots that satisfy `phrase`, and the pending ones that may.

    Every pending slot may satisfy a count. Its noun remains in the text, so the encoder judges it.
    """
    result = FilterResult.from_text(session, phrase.condition)
    if phrase.kind == "count":
        return result.match_mask | result.pending_mask
    is_likely = result.compute_match_scores(session) >= _MIN_PENDING_CONFIDENCE
    return result.match_mask | (result.pending_mask & is_likely)


def find_relaxed_matches(
    session: ReadSession, where: str | None, phrases: Sequence[InterpretedPhrase]
) -> Mask:
    """Return the slots that satisfy `where` and `phrases`, apart from counts and negated things."""
    conditions = [phrase.condition for phrase in phrases if not _depends_on_models(session, phrase)]
    if not (where or conditions):
        return session.searchable_mask
    return FilterResult.from_text(session, *filter(None, [where, *conditions])).match_mask


def _depends_on_models(session: ReadSession, phrase: InterpretedPhrase) -> bool:
    """Return whether the condition of `phrase` tests a concept, not only fields and people."""
    condition = FilterResult.from_text(session, phrase.condition).condition
    has_concept = list_condition_concepts(condition) != list_person_concepts(condition)
    return has_concept and phrase.kind != "person"


def _describe_unmatched_phrases(
    session: ReadSession, phrases: Sequence[InterpretedPhrase]
) -> Iterator[str]:
    """Yield a note for each of `phrases` whose condition no picture satisfies."""
    for phrase in phrases:
        if not FilterResult.from_text(session, phrase.condition).match_mask.any():
            yield (
                f'No picture has the {phrase.kind} "{phrase.phrase}". '
                "To search for what it looks like, use a literal search."
                if phrase.kind in ("date", "location", "person", "identifier")
                else f'No picture matches "{phrase.phrase}", read as: {phrase.condition}.'
            )
