"""Read the concepts that are present in pictures, from the models and from the user's labels."""

from semblant.common.arrays import Ids
from semblant.session.picture_facts import get_concept_facts
from semblant.session.read_session import ReadSession


def read_concept_confidences(session: ReadSession, slots: Ids) -> list[dict[str, float]]:
    """Return {concept: confidence} for each of `slots`. A video has those of all its frames."""
    indexes, frame_slots = session.frames.expand_rows(slots)
    facts_by_slot = get_concept_facts(session, frame_slots.tolist())
    confidences: list[dict[str, float]] = [{} for _ in slots]
    for index, slot in zip(indexes.tolist(), frame_slots.tolist(), strict=True):
        for fact in facts_by_slot[slot]:
            concept = session.library_taxonomy.get_display_concept(fact.concept)
            confidences[index][concept] = max(fact.confidence, confidences[index].get(concept, 0))
    return confidences
