"""Define the plan of a search, which `planner` builds and `executor` runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from semblant.common.arrays import Ids, Mask
from semblant.datatypes.evidence import Evidence
from semblant.datatypes.hits import InterpretedPhrase
from semblant.progress import OnProgress
from semblant.ranking.terms import QueryTerm
from semblant.search.scored_pictures import ScoredPictures
from semblant.session.read_session import ReadSession

if TYPE_CHECKING:
    from semblant.search.conditions import FilterResult
    from semblant.search.feedback_pictures import FeedbackSet

ExplainFunction = Callable[[Ids], Sequence[Evidence]]
"""A function that takes slots, and returns one item of `Hit.evidence` for each."""


class Examples(Protocol):
    """The pictures or vectors of a query's `like`."""

    @property
    def identical_slot(self) -> int | None:
        """The slot with the same content as a single example, which is always scored."""

    def list_own_slots(self) -> list[int]:
        """Return the slots to exclude from the hits."""

    def create_query_term(self, progress: OnProgress) -> QueryTerm:
        """Return the term that scores the resemblance to any of the examples."""


class PictureFilter(NamedTuple):
    """The slots that may become hits, and the counts of those that could not be evaluated."""

    allowed_mask: Mask
    condition: "FilterResult | None"  # already applied to `allowed_mask`
    pending_count: int  # pictures that a model or a paper's method has not processed
    unsure_count: int  # processed pictures for which the condition is neither true nor false
    index_command: str  # processes the pending pictures
    weaker_count: int = 0  # pictures that a typed count or negation excludes only with the cut-off
    printed_only_mask: Mask | None = None  # slots that have a typed name only in their printed text


class Page(NamedTuple):
    """The range of hits to return. With `cutoff`, pictures below the cut-off are not hits."""

    offset: int
    limit: int | None
    sort: str
    cutoff: bool

    @property
    def end(self) -> int | None:
        """The rank after the last hit, or None if there is no limit."""
        return None if self.limit is None else self.offset + self.limit


class RankedPage(NamedTuple):
    """The result of a `PageRanker`."""

    ranking: ScoredPictures
    positions: Ids  # of the page's hits in `ranking`, in their final order
    explainers: Sequence[ExplainFunction] = ()  # for evidence other than terms and the condition
    visual_word_counts: Mapping[str, int] | None = None  # None: count the concepts of the hits


class PageRanker(Protocol):
    """A retrieval strategy: by terms, by terms with feedback, or by a paper's method."""

    def rank_page(self, session: ReadSession, plan: "QueryPlan") -> RankedPage:
        """Score enough of the pictures that pass `plan.filter` to select `plan.page`."""


class QueryPlan(NamedTuple):
    """A query whose text, pictures and condition have been resolved for one `ReadSession`."""

    filter: PictureFilter
    terms: Sequence[QueryTerm]  # empty for a paper's method, or if the filter allows no picture
    feedback: "FeedbackSet | None"  # None if no picture is marked
    ranker: PageRanker
    page: Page
    notes: tuple[str, ...]  # for the user
    interpretation: tuple[InterpretedPhrase, ...] = ()
