"""Merge the concepts and the field values of a video's frames."""

from collections.abc import Mapping, Sequence
from typing import Any

from semblant.datatypes.predictions import ConceptFact
from semblant.filters.fields import list_analyzer_fields


def merge_frame_facts(
    facts_by_frame: Sequence[Sequence[ConceptFact]],
) -> list[tuple[ConceptFact, int]]:
    """Return (fact, frame index) for each concept and source, from the most confident frame.

    Objects are therefore counted within one frame. The user's labels come first, and then the
    predictions by descending confidence. The facts of a single frame are returned as they are.
    """
    best_frames: dict[tuple[str, str], tuple[float, int]] = {}
    for index, facts in enumerate(facts_by_frame):
        for fact in facts:
            key = fact.concept, fact.source
            if key not in best_frames or fact.confidence > best_frames[key][0]:
                best_frames[key] = fact.confidence, index
    merged_facts = [
        (fact, index)
        for index, facts in enumerate(facts_by_frame)
        for fact in facts
        if best_frames[fact.concept, fact.source][1] == index
    ]
    if len(facts_by_frame) > 1:
        merged_facts.sort(key=lambda pair: (pair[0].source != "given", -pair[0].confidence))
    return merged_facts


def merge_frame_values(values_by_frame: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return each field's first value among the frames, or for a text, its distinct lines."""
    text_fields = {each.name for each in list_analyzer_fields() if each.value_type.kind == "text"}
    merged_values: dict[str, Any] = {}
    for values in values_by_frame:
        for name, value in values.items():
            previous_value = merged_values.setdefault(name, value)
            if name in text_fields and previous_value is not value:
                lines = [*previous_value.split("\n"), *value.split("\n")]
                merged_values[name] = "\n".join(dict.fromkeys(lines))
    return merged_values
