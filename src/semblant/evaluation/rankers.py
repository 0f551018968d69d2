"""Fit a system to a corpus, and create the ranker for each query."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.evaluation.corpus import EvaluationCorpus
from semblant.evaluation.plan import EvaluationPlan
from semblant.evaluation.queries import EvaluationQuery, create_relevance_rules
from semblant.papers.fused_metric import select_descriptor_rows
from semblant.papers.ontology_ranker import OntologyRanker
from semblant.papers.ranker import PaperRanker
from semblant.papers.retrieval import PaperRetriever, VectorLabels
from semblant.papers.system import PaperSystem
from semblant.ranking.feedback import Ranker, RankerScores
from semblant.ranking.text_terms import TextTerm
from semblant.search.example import create_stored_example_term
from semblant.search.feedback_ranker import DefaultRanker
from semblant.search.query import normalize_query_text
from semblant.search.video_scores import compute_video_penalties

QueryPreparer = Callable[[EvaluationQuery], Callable[[Mask], Ranker]]
"""Encodes a query, and returns a function that creates its ranker from a mask of allowed slots."""


class _BestFrameRanker(DefaultRanker):
    """A `DefaultRanker` that gives the slot of a video the scores of its best frame."""

    def score_slots(self, slots: Ids) -> RankerScores:
        frames = self._session.frames
        if not frames:
            return super().score_slots(slots)
        _, frame_slots = frames.expand_rows(slots)
        scores, match_mask, prior_scores = super().score_slots(frame_slots)
        term_weight = self._query_terms[0].weight
        scores = scores - compute_video_penalties(self._session, frame_slots, scores, term_weight)
        best_indexes = frames.select_best_frames(frame_slots, scores)
        return RankerScores(
            scores[best_indexes], match_mask[best_indexes], prior_scores[best_indexes]
        )


def create_query_preparer(
    corpus: EvaluationCorpus,
    plan: EvaluationPlan,
    system: PaperSystem | None,
    seed: int,
    test_mask: Mask,
) -> QueryPreparer:
    """Fit `system` with `seed`, and return the function that prepares its queries.

    A `system` of None is the default method. `test_mask` selects the corpus pictures to search. Any
    others are the training set, with the data set's labels.
    """
    if system is None:
        return partial(_prepare_default_query, corpus)
    system = replace(system, settings=replace(system.settings, seed=seed))
    retriever = _fit_retriever(corpus, plan, system, test_mask)
    row_by_slot = retriever.get_row_indices(corpus.session.pictures.slot_count)

    def prepare_query(query: EvaluationQuery) -> Callable[[Mask], Ranker]:
        """Return a function that creates the `PaperRanker` for the query's example picture."""
        slot = corpus.slots[int(query.text_or_index)]
        probe = select_descriptor_rows(retriever.descriptor_arrays, int(row_by_slot[slot]))
        return partial(PaperRanker, retriever, probe, row_by_slot, exact=False)

    return prepare_query


def create_ontology_ranker(
    corpus: EvaluationCorpus,
    system: PaperSystem,
    query: EvaluationQuery,
    ranker: Ranker,
    allowed_mask: Mask,
) -> Ranker:
    """Return `ranker`, which is that of `system` for `query`, narrowed by the ontology.

    The session of `corpus` ignores the user's data, so the ontology has only the models' concepts.
    """
    assert isinstance(ranker, PaperRanker)
    slot = int(corpus.slots[int(query.text_or_index)])
    predictions = corpus.session.predictions.get_predictions([slot])[slot]
    return OntologyRanker(corpus.session, system, ranker, predictions, allowed_mask)


def _fit_retriever(
    corpus: EvaluationCorpus, plan: EvaluationPlan, system: PaperSystem, test_mask: Mask
) -> PaperRetriever:
    """Return a retriever that contains every picture of `corpus`.

    It is fitted to the pictures outside `test_mask`, with the data set's labels, and the test
    pictures are then added unlabelled. If all are test pictures, it is fitted to those.
    """
    repository = corpus.descriptor_repository
    # Shuffle, because a data set's order leaks its classes and a tree depends on insertion order.
    order = np.random.default_rng(system.settings.seed).permutation(len(test_mask))
    training_indices = order[~test_mask[order]]
    test_slots = corpus.slots[order[test_mask[order]]]
    if not len(training_indices):
        labels = None
        if plan.protocol.labels == "detected":
            labels = repository.load_labels(system, test_slots)
        values = repository.load_values(system, test_slots)
        return PaperRetriever.from_values(system, test_slots, values, labels)
    training_slots = corpus.slots[training_indices]
    values = repository.load_values(system, training_slots)
    labels = _get_dataset_labels(corpus, plan, system, training_indices)
    retriever = PaperRetriever.from_values(system, training_slots, values, labels)
    retriever.add_pictures(test_slots, repository.load_values(system, test_slots), None)
    return retriever


def _prepare_default_query(
    corpus: EvaluationCorpus, query: EvaluationQuery
) -> Callable[[Mask], Ranker]:
    """Encode `query`, and return a function that creates the default method's ranker for it."""
    session = corpus.session
    encoder = session.models.encoder
    if isinstance(query.text_or_index, int):
        query_term = create_stored_example_term(session, int(corpus.slots[query.text_or_index]))
    else:
        text = normalize_query_text(query.text_or_index) or ""
        query_term = TextTerm(text, encoder.encode_text(text), encoder, session.library_taxonomy)
    return lambda allowed: _BestFrameRanker(session, [query_term])


def _get_dataset_labels(
    corpus: EvaluationCorpus, plan: EvaluationPlan, system: PaperSystem, corpus_indices: Ids
) -> VectorLabels:
    """Return the data set's labels for each vector of the pictures at `corpus_indices`.

    A region without its own label gets its picture's labels. Ignored labels are removed.
    """
    uses_dataset_regions = (
        system.is_per_region and system.needs_regions and plan.protocol.regions == "given"
    )
    region_count = corpus.session.space.regions
    rules = create_relevance_rules(corpus, plan)
    ignored_labels = frozenset().union(*(rule.ignored_labels for rule in rules))
    labels_by_picture = []
    for index in corpus_indices.tolist():
        region_labels = []
        if uses_dataset_regions:
            slot = int(corpus.slots[index])
            region_labels = [[label] for label in corpus.dataset_regions.get_region_labels(slot)]
        region_labels += [corpus.labels[index]] * (region_count - len(region_labels))
        labels_by_picture.append([sorted(set(labels) - ignored_labels) for labels in region_labels])
    return labels_by_picture
