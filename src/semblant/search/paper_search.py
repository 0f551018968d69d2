"""Search by the retrieval method of one of the papers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from semblant.datatypes.predictions import ConceptPrediction
from semblant.errors import InputError
from semblant.papers.descriptor_input import DescriptorInput, ModelOutputs
from semblant.papers.features.raster import RASTER_SIDE_PIXELS
from semblant.papers.fused_metric import DescriptorArrays, select_descriptor_rows
from semblant.papers.ontology_ranker import OntologyRanker, count_query_words
from semblant.papers.ranker import PaperRanker
from semblant.papers.registry import get_index_name
from semblant.papers.repository import DescriptorRepository
from semblant.papers.retrieval import PaperRetriever
from semblant.papers.system import PaperSystem
from semblant.progress import OnProgress
from semblant.search.example import QueryExample
from semblant.search.pagination import select_page_positions
from semblant.search.plan import ExplainFunction, QueryPlan, RankedPage
from semblant.search.scored_pictures import ScoredPictures
from semblant.session.picture_sources import decode_example
from semblant.session.read_session import ReadSession
from semblant.storage.index_files import get_index_file_signatures, get_method_file_names


class PaperSearch:
    """A `PageRanker` that compares pictures with `example` by `system`, whose name is `method`.

    With `exact`, the method's index is bypassed. `progress` reports model preparation.

    `indexed_mask` marks the slots that are indexed for the method, and `notes` has messages for the
    user. The constructor raises `InputError` if no picture is indexed for the method.
    """

    def __init__(
        self,
        session: ReadSession,
        method: str,
        system: PaperSystem,
        example: QueryExample | None,
        exact: bool,
        progress: OnProgress,
    ) -> None:
        self._method = method
        self._system = system
        self._example = example
        self._exact = exact
        self._progress = progress
        self._index_command = f"`Library.index(method={method!r})`"
        file_names = get_method_file_names(session.db, session.predictions.tagger_id)
        index_name = get_index_name(method)
        if index_name not in file_names:
            raise InputError(
                f"No picture of the library is indexed for {method} yet. Run: {self._index_command}"
            )
        self._retriever, is_refitted = session.cache.paper_retrievers.get_or_compute(
            get_index_file_signatures(session.library_path, [*file_names.values()]),
            index_name,
            partial(_load_or_fit_retriever, session, system, file_names[index_name]),
        )
        self.notes: list[str] = []
        if is_refitted:
            self.notes.append(
                f"Its index was lost and made anew. To keep it: {self._index_command}"
            )
        self._row_by_slot = self._retriever.get_row_indices(session.pictures.slot_count)
        self.indexed_mask = self._row_by_slot >= 0

    def rank_page(self, session: ReadSession, plan: QueryPlan) -> RankedPage:
        """Rank the pictures. Raise `InputError` if a marked one is not indexed for the method."""
        example = self._example
        feedback = plan.feedback
        allowed_mask = plan.filter.allowed_mask
        if feedback:
            feedback.require_indexed(self.indexed_mask, self._index_command)
        descriptors, predictions = (
            self._analyze_example(session, example) if example else (None, None)
        )
        paper_ranker = PaperRanker(
            self._retriever, descriptors, self._row_by_slot, allowed_mask, self._exact
        )
        if feedback:
            feedback.select_frames(paper_ranker, allowed_mask)
        identical_slot = example.identical_slot if example and not example.box else None
        if identical_slot is not None and allowed_mask[identical_slot]:
            paper_ranker.boost_identical_picture(identical_slot)
        ranker: PaperRanker | OntologyRanker = paper_ranker
        visual_word_counts = None
        if self._system.uses_ontology:
            ranker = OntologyRanker(
                session, self._system, paper_ranker, predictions or [], allowed_mask
            )
            visual_word_counts = ranker.word_counts if example else None
        elif self._system.uses_query_words and predictions is not None:
            visual_word_counts = count_query_words(session, predictions)
        ranking = ScoredPictures(session, [], plan.page.cutoff, allowed_mask)
        slots = np.flatnonzero(allowed_mask)
        if plan.page.cutoff:  # only the members of the result sets need distances
            may_match = ranker.find_possible_matches(slots)
            if feedback:
                may_match |= ranker.find_example_matches(feedback.relevant_slots, slots)
                may_match |= np.isin(slots, feedback.relevant_slots)
            is_candidate = np.zeros_like(allowed_mask)
            is_candidate[slots[may_match]] = True
            may_match = session.frames.mark_any_frame(is_candidate)[slots]
            ranking.reject_slots(slots[~may_match])
            slots = slots[may_match]
        scores = ranker.score_slots(slots)
        explainers: list[ExplainFunction] = []
        if example:
            explainers.append(partial(ranker.explain_scores, method=self._method))
        if feedback:
            model = feedback.fit_model(ranker)
            scores = model.apply_feedback(slots, scores)
            explainers.append(partial(feedback.explain_scores, model))
        ranking.add_ranker_scores(slots, scores)
        positions = select_page_positions(session, plan.page, ranking)
        return RankedPage(ranking, positions, explainers, visual_word_counts)

    def _analyze_example(
        self, session: ReadSession, example: QueryExample
    ) -> tuple[DescriptorArrays, Sequence[ConceptPrediction] | None]:
        """Return the descriptors of `example`, and its predictions if stored or computed."""
        progress = self._progress
        slot = example.identical_slot
        if slot is not None and self.indexed_mask[slot] and not example.box:
            row = int(self._row_by_slot[slot])
            descriptors = select_descriptor_rows(self._retriever.descriptor_arrays, row)
            return descriptors, session.predictions.get_predictions([slot])[slot]
        encoder = session.models.encoder
        picture = decode_example(
            example.pixel_source, max(encoder.side, RASTER_SIDE_PIXELS), example.box
        )
        if self._system.needs_objects or self._system.uses_query_words:
            from semblant.search.picture_analysis import analyze_picture

            analysis = analyze_picture(
                example.pixel_source, example.box, session.custom_concepts, session.models, progress
            )
            encoding = analysis.encoding
            detections = analysis.detections
            predictions = analysis.predictions
        else:
            encoder.prepare(progress)
            encoding = encoder.encode_picture(picture.image)
            detections = None
            predictions = None
        size = picture.width, picture.height
        model_outputs = ModelOutputs(
            encoding.members, encoding.boxes, size, predictions or [], detections
        )
        descriptor_input = DescriptorInput(picture.image, model_outputs, encoder, bulk=False)
        values = {}
        for descriptor in self._system.descriptor_weights:
            if descriptor.is_from_encoder:
                values[descriptor.name] = descriptor.select_values(encoding)[None]
            else:
                values[descriptor.name] = descriptor.compute_values(descriptor_input)[None]
        return select_descriptor_rows(
            self._retriever.metric.transform_values(values), 0
        ), predictions


def _load_or_fit_retriever(
    session: ReadSession, system: PaperSystem, file_name: str
) -> tuple[PaperRetriever, bool]:
    """Return the retriever of `system`, and whether it was fitted because `file_name` is missing.

    The file is also missing when a writer has just replaced it.
    """
    repository = DescriptorRepository(session)
    if retriever := repository.load_retriever(system, file_name):
        return retriever, False
    slots = repository.get_measured_slots(system.descriptor_weights)
    slots = slots[session.searchable_mask[slots]]
    if not len(slots):
        raise InputError("That method has changed since it was indexed. Index it again.")
    return repository.fit_retriever(system, slots), True
