"""Render a hit's evidence as the sentence `Hit.why`."""

from collections.abc import Iterable

from semblant.datatypes.evidence import (
    ConceptEvidence,
    ConditionEvidence,
    Evidence,
    FeedbackEvidence,
    PaperEvidence,
    TermEvidence,
)

_TERM_HEADINGS = {"text": "words", "example": "example", "crop": "boxed part"}
_MAX_VALUE_LENGTH = 100  # characters


def render_evidence(evidence: Iterable[Evidence]) -> str:
    """Return a text such as "words: whole 0.12, left 0.15, dog 0.97; where: car not found"."""
    parts = []
    for item in evidence:
        if item.kind == "condition":
            heading, phrases = "where", _list_condition_phrases(item)
        elif item.kind == "feedback":
            heading, phrases = "feedback", _list_feedback_phrases(item)
        elif item.kind == "paper":
            heading, phrases = item.method, _list_paper_phrases(item)
        else:
            heading, phrases = _TERM_HEADINGS[item.kind], _list_term_phrases(item)
        parts.append(f"{heading}: {', '.join(phrases)}")
    return "; ".join(parts)


def _list_term_phrases(evidence: TermEvidence) -> list[str]:
    """Return the parts of a term's explanation, such as "whole 0.12" and "dog 0.97"."""
    phrases = [f"whole {evidence.global_similarity:z.2f}"]
    if evidence.region:
        phrases.append(f"{evidence.region.position} {evidence.region.similarity:z.2f}")
    phrases += [_format_concept(concept, concept.label) for concept in evidence.concepts]
    if evidence.matches_user_text:
        phrases.append("in its own text")
    if evidence.text_line:
        phrases.append(f'reads "{_format_field_value(evidence.text_line.text)}"')
    return phrases


def _list_paper_phrases(evidence: PaperEvidence) -> list[str]:
    """Return the parts of a paper method's explanation, such as "distance 0.31"."""
    phrases = []
    if (votes := evidence.region_votes) is not None:
        phrases.append(f"{votes} matching region{'' if votes == 1 else 's'}")
    phrases.append(f"distance {evidence.distance:z.2f}")
    if evidence.nearest_descriptors:
        phrases.append(f"most alike in {', '.join(evidence.nearest_descriptors)}")
    if evidence.visual_words:
        phrases.append(f"visual words {', '.join(evidence.visual_words)}")
    if evidence.in_result_set is not None:
        phrases.append(f"{'in' if evidence.in_result_set else 'outside'} the query's result set")
    return phrases


def _list_feedback_phrases(evidence: FeedbackEvidence) -> list[str]:
    """Return the score adjustment and the nearest marked picture as text, or ["like no mark"]."""
    adjustment = f"{evidence.adjustment:+z.2f}"
    if evidence.is_marked_relevant:
        return [adjustment, "marked relevant"]
    if evidence.nearest_mark is None:
        return ["like no mark"]
    mark = "relevant" if evidence.adjustment > 0 else "irrelevant"
    return [adjustment, f"most like the {mark} {evidence.nearest_mark.name}"]


def _list_condition_phrases(evidence: ConditionEvidence) -> list[str]:
    """Return a text for each tested person, concept and field value, or ["true"] for none."""
    phrases = [
        f"face of {person.name}" if person.box else f"{person.name} in the metadata"
        for person in evidence.people
    ]
    for concept in evidence.concepts:
        if concept.match:
            phrases.append(_format_concept(concept.match, concept.label))
        else:
            phrases.append(f"{concept.label} not {concept.qualifier or 'found'}")
    phrases += [f"{field.name} {_format_field_value(field.value)}" for field in evidence.fields]
    return list(dict.fromkeys(phrases)) or ["true"]


def _format_concept(evidence: ConceptEvidence, requested_label: str) -> str:
    """Return "dog x3 0.97", or "animal x3 (dog 0.97)" if `requested_label` is an ancestor's."""
    count_suffix = f" x{evidence.count}" if evidence.count > 1 else ""
    confidence = "given" if evidence.source == "given" else f"{evidence.confidence:.2f}"
    if requested_label == evidence.label:
        return f"{evidence.label}{count_suffix} {confidence}"
    return f"{requested_label}{count_suffix} ({evidence.label} {confidence})"


def _format_field_value(value: object) -> str:
    """Return `value` as text, without a time of midnight, and truncated if it is long."""
    text = str(value).removesuffix("T00:00:00")
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}..."
