"""Execute a `QueryPlan`: rank the pictures, and build the hits of its page."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from semblant.datatypes.hits import Hit, Hits
from semblant.progress import log_duration
from semblant.rdf.query_generator import generate_concepts_query, generate_condition_query
from semblant.search.explain import HitExplainer
from semblant.search.plan import QueryPlan, RankedPage
from semblant.session.read_session import ReadSession

logger = logging.getLogger(__name__)

_MAX_SUMMARY_CONCEPTS = 5  # in `Hits.words`


def execute_plan(session: ReadSession, plan: QueryPlan) -> Hits:
    """Return the hits of `plan`, which must have been built for `session`."""
    logger.info(
        "Query plan: %s, terms: %s, allowed pictures: %d, %s",
        type(plan.ranker).__name__,
        ", ".join(type(term).__name__ for term in plan.terms) or "none",
        np.count_nonzero(plan.filter.allowed_mask),
        plan.page,
    )
    with log_duration(logger, "Ranking") as counts:
        ranked_page = plan.ranker.rank_page(session, plan)
        ranking = ranked_page.ranking
        counts["scored pictures"] = len(ranking.slots) + ranking.below_cutoff_count
        counts["hits"] = len(ranked_page.positions)
    return build_hits(session, plan, ranked_page)[0]


def build_hits(
    session: ReadSession, plan: QueryPlan, ranked_page: RankedPage
) -> tuple[Hits, list[dict[str, str]]]:
    """Return the hits of `ranked_page`, and for each hit, its labels by concept."""
    ranking, positions, explainers, concept_counts = ranked_page
    filter_result = plan.filter.condition
    explainer = HitExplainer(session, plan.terms, filter_result, explainers, plan.interpretation)
    hits = tuple(explainer.build_hits(ranking.slots[positions], ranking.scores[positions]))
    if concept_counts is None:
        concept_counts = count_commonest_concepts(explainer.hit_concepts)
    library_taxonomy = session.library_taxonomy
    taxonomy = library_taxonomy.taxonomy
    condition_sparql = None
    if filter_result:
        condition_sparql = generate_condition_query(
            filter_result.condition, library_taxonomy, has_videos=bool(session.frames)
        )
    result = Hits(
        hits,
        total=ranking.match_count,
        exact=not ranking.unscored_mask.any(),
        weaker=ranking.below_cutoff_count + plan.filter.weaker_count,
        pending=plan.filter.pending_count,
        remedy=plan.filter.index_command,
        unsure=plan.filter.unsure_count,
        notes=plan.notes,
        **summarize_visual_words(concept_counts, lambda concept: taxonomy[concept].label),
        sparql_where=condition_sparql,
        _html=_render_html,
        interpretation=plan.interpretation,
    )
    return result, explainer.hit_concepts


def count_commonest_concepts(concepts_by_hit: Iterable[Iterable[str]]) -> dict[str, int]:
    """Return the hit count of each concept of `Hits.words`, the commonest first."""
    counts = Counter(chain.from_iterable(concepts_by_hit))
    return dict(counts.most_common(_MAX_SUMMARY_CONCEPTS))


def summarize_visual_words(
    concept_counts: Mapping[str, int], get_label: Callable[[str], str]
) -> dict[str, Any]:
    """Return the fields of `Hits` that follow from the hit count of each visual word."""
    return {
        "words": {get_label(concept): count for concept, count in concept_counts.items()},
        "concepts": tuple(concept_counts),
        "sparql": generate_concepts_query(list(concept_counts), require_all=False),
        "sparql_and": generate_concepts_query(list(concept_counts), require_all=True),
    }


def _render_html(hits: Sequence[Hit]) -> str:
    """Return `hits` as HTML. Only a notebook calls this, so a search does not import its module."""
    from semblant.search.notebook import render_hits_html

    return render_hits_html(hits)
