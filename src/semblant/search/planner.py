"""Turn a validated query into a `QueryPlan`. No later step reads the query.

Modules are imported where they are used: a query loads only what it needs, and the imports overlap
with the encoding of its text.
"""

import shlex
from concurrent.futures import Executor
from typing import TYPE_CHECKING, cast

import numpy as np

from semblant.common.arrays import Mask
from semblant.papers.registry import load_paper_system
from semblant.progress import OnProgress
from semblant.ranking.terms import QueryTerm
from semblant.search.plan import Page, PageRanker, PictureFilter, QueryPlan
from semblant.search.query import SORT_ORDERS, SearchQuery
from semblant.search.text_query import TextQuery
from semblant.session.library_facts import AbsenceNote
from semblant.session.read_session import ReadSession
from semblant.storage.files import FileRepository
from semblant.storage.pictures import count_pictures, list_picture_repositories

if TYPE_CHECKING:
    from semblant.index.auto.quantized_index import QuantizedIndex
    from semblant.search.example import QueryExample
    from semblant.search.feedback_pictures import FeedbackSet
    from semblant.search.plan import Examples

_MIN_PICTURES_FOR_INDEX = 1000  # with fewer allowed pictures, opening the index is not worthwhile


class QueryPlanner:
    """The builder of one plan for `query`. `progress` reports model preparation.

    The constructor starts to encode the query's text in `thread_pool`, and `build_plan` waits for
    the result last.
    """

    def __init__(
        self, session: ReadSession, query: SearchQuery, thread_pool: Executor, progress: OnProgress
    ) -> None:
        self._session = session
        self._query = query
        self._progress = progress
        self._notes: list[str] = []
        self._paper_system = load_paper_system(query.method)
        self._text_query = TextQuery(session, query, thread_pool, progress)

    def build_plan(
        self, example: "Examples | None" = None, feedback: "FeedbackSet | None" = None
    ) -> QueryPlan:
        """Return the plan. Raise `InputError` for an invalid condition or an unknown picture.

        A shard is given the `example` and the `feedback`, because their pictures are in others.
        """
        query = self._query
        if query.sort not in SORT_ORDERS:
            from semblant.search.field_order import parse_sort_keys

            parse_sort_keys(self._session, query.sort)  # an error must not wait for the ranking
        self._notes += _list_library_notes(self._session)
        example = example or self._resolve_example()
        picture_filter = self._build_filter(example)
        allowed_mask = picture_filter.allowed_mask
        feedback = feedback or self._resolve_feedback()
        if feedback:
            allowed_mask[self._session.frames.expand_slots(feedback.irrelevant_slots)] = False

        ranker: PageRanker
        terms = []
        if self._paper_system:
            from semblant.search.paper_search import PaperSearch

            ranker = paper_search = PaperSearch(
                self._session,
                query.method,
                self._paper_system,
                cast("QueryExample | None", example),  # `build_search_query` rejects a set
                query.exact,
                self._progress,
            )
            self._notes += paper_search.notes
            pending_mask = self._session.frames.mark_any_frame(~paper_search.indexed_mask)
            picture_filter = _exclude_pending_slots(self._session, picture_filter, pending_mask)
        else:
            ranker = self._create_default_ranker(example, feedback, allowed_mask)
            if allowed_mask.any():
                terms = self._create_terms(example)
                if (verbatim_mask := self._text_query.find_verbatim_matches()) is not None:
                    allowed_mask &= verbatim_mask
                if self._session.tag_corrections:
                    allowed_mask &= ~self._text_query.find_rejected_pictures()
        page = Page(query.offset, query.limit, query.sort, query.cutoff)
        notes = tuple(dict.fromkeys(self._notes + self._text_query.notes))
        phrases = self._text_query.phrases
        return QueryPlan(picture_filter, terms, feedback, ranker, page, notes, phrases)

    def _resolve_example(self) -> "Examples | None":
        """Return the query's `like` picture and `box` as an example, or None without `like`."""
        examples = self._query.like
        if examples is None:
            return None
        if len(examples) > 1 or isinstance(examples[0], np.ndarray):
            from semblant.search.example_set import ExampleSet

            return ExampleSet(examples, self._session)
        from semblant.search.example import QueryExample

        return QueryExample(examples[0], self._query.box, self._session, self._query.time)

    def _resolve_feedback(self) -> "FeedbackSet | None":
        """Return the query's relevant and irrelevant pictures, or None if there are none."""
        if not (self._query.relevant or self._query.irrelevant):
            return None
        from semblant.search.feedback_pictures import FeedbackSet

        return FeedbackSet(self._session, self._query.relevant, self._query.irrelevant)

    def _build_filter(self, example: "Examples | None") -> PictureFilter:
        """Return the filter of `where` and the text's required phrases, which excludes `example`.

        It also counts the pending and unsure pictures, and adds notes on conditions that match
        nothing.
        """
        session = self._session
        allowed_mask = session.searchable_mask.copy()
        if example:
            allowed_mask[example.list_own_slots()] = False
        pending_count = session.get_cached(_count_unencoded_pictures)
        index_command = "semblant index"
        if self._paper_system:
            index_command += f" --method {self._query.method}"
        if pending_count and list_picture_repositories(session.db)[0].space != session.space:
            index_command += f" --model {shlex.quote(session.space.model)}"
        phrases = [each for each in self._text_query.phrases if each.is_required]
        if self._query.where is None and not phrases:
            if self._query.unsure:
                allowed_mask[:] = False
            return PictureFilter(allowed_mask, None, pending_count, 0, index_command)

        from semblant.search.query_filter import evaluate_query_filter, find_relaxed_matches

        condition, match_mask, notes = evaluate_query_filter(session, self._query.where, phrases)
        frames = session.frames
        pending_count += frames.count_pictures(condition.pending_mask & allowed_mask)
        unsure_count = frames.count_pictures(condition.unsure_mask & allowed_mask)
        if self._query.unsure:
            allowed_mask &= condition.unsure_mask
            return PictureFilter(allowed_mask, condition, pending_count, 0, index_command)
        self._notes += notes
        weaker_count = 0
        if self._query.cutoff and self._text_query.remaining_text is not None:
            relaxed_mask = find_relaxed_matches(session, self._query.where, phrases)
            unmatched_mask = ~frames.mark_any_frame(match_mask)
            weaker_count = frames.count_pictures(allowed_mask & relaxed_mask & unmatched_mask)
        allowed_mask &= match_mask
        if condition.has_skipped_labelled_pictures:
            index_command += " --all-objects"
        return PictureFilter(
            allowed_mask,
            condition,
            pending_count,
            unsure_count,
            index_command,
            weaker_count,
            self._find_printed_only_matches(),
        )

    def _find_printed_only_matches(self) -> Mask | None:
        """Return the slots that only printed text can match to a typed person or location.

        Return None if no picture prints such a name, or if the remaining text ranks the pictures.
        """
        conditions = self._text_query.list_extended_name_conditions()
        if not conditions or self._text_query.remaining_text is not None:
            return None
        from semblant.search.conditions import FilterResult

        return ~FilterResult.from_text(self._session, *conditions).match_mask

    def _create_default_ranker(
        self, example: "Examples | None", feedback: "FeedbackSet | None", allowed_mask: Mask
    ) -> PageRanker:
        """Return a `FeedbackSearch` if there is `feedback`, or else a `TermSearch`."""
        vector_index = self._load_vector_index(example is not None, feedback, allowed_mask)
        # A crop may show something too rare to have a leaf, and encoding it takes longer anyway.
        scan_more_leaves = self._query.box is not None
        if feedback:
            from semblant.search.feedback_search import FeedbackSearch

            return FeedbackSearch(vector_index, scan_more_leaves)
        from semblant.search.term_search import TermSearch

        identical_slot = example.identical_slot if example else None
        return TermSearch(vector_index, scan_more_leaves, identical_slot)

    def _load_vector_index(
        self, has_example: bool, feedback: "FeedbackSet | None", allowed_mask: Mask
    ) -> "QuantizedIndex | None":
        """Return the vector index, or None if every allowed picture is to be scored."""
        query = self._query
        has_text = self._text_query.remaining_text is not None
        uses_similarity = has_text or has_example or (feedback and feedback.has_relevant_marks)
        is_sorted_feedback = feedback is not None and query.sort != "relevance"
        needs_full_scan = not query.limit or query.exact or is_sorted_feedback
        has_few_pictures = np.count_nonzero(allowed_mask) < _MIN_PICTURES_FOR_INDEX
        if not uses_similarity or needs_full_scan or has_few_pictures:
            return None
        if vector_index := self._session.load_vector_index():
            vector_index.load_scanner()
        return vector_index

    def _create_terms(self, example: "Examples | None") -> list[QueryTerm]:
        """Return the terms of `example` and of the remaining text. It waits for the encoder."""
        terms = [example.create_query_term(self._progress)] if example else []
        if text_term := self._text_query.create_term():
            terms.append(text_term)
        return terms


def _exclude_pending_slots(
    session: ReadSession, picture_filter: PictureFilter, pending_mask: Mask
) -> PictureFilter:
    """Return a copy of `picture_filter` with the slots of `pending_mask` pending, not allowed."""
    allowed_mask = picture_filter.allowed_mask
    excluded_count = session.frames.count_pictures(allowed_mask & pending_mask)
    return picture_filter._replace(
        allowed_mask=allowed_mask & ~pending_mask,
        pending_count=picture_filter.pending_count + excluded_count,
    )


def _list_library_notes(session: ReadSession) -> list[str]:
    """Return notes for the user if the library is empty or its indexing is incomplete."""
    notes = []
    if FileRepository(session.db).has_unfinished_root():
        notes.append("Indexing is under way or was stopped, so some pictures are not in yet.")
    if not session.has_files_mask.any() and not session.get_cached(_count_unencoded_pictures):
        note = "The library holds no picture yet. Add some with: semblant index FOLDER"
        notes.append(AbsenceNote(note))
    return notes


def _count_unencoded_pictures(session: ReadSession) -> int:
    """Return the number of pictures that have no embedding in the session's space."""
    return count_pictures(session.db) - int(np.count_nonzero(session.has_files_mask))
