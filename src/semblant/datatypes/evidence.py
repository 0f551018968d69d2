"""Define the evidence for a hit: one record for each part of the query."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from semblant.datatypes.box import Box
from semblant.datatypes.predictions import ConceptSource, PersonAppearance
from semblant.datatypes.text_line import TextLine


@dataclass(frozen=True)
class ConceptEvidence:
    """A picture's best fact about a concept of the query, or about one of its descendants."""

    label: str
    concept: str
    confidence: float
    source: ConceptSource
    count: int  # objects of the query's concept; 0 if they were not counted


@dataclass(frozen=True)
class RegionEvidence:
    """The region of a picture that is most similar to a query term."""

    similarity: float
    position: str  # the cell of a 3 by 3 grid that has its center, such as "top left"
    box: Box  # includes adjacent regions that are nearly as similar


@dataclass(frozen=True)
class TermEvidence:
    """How a picture matches the query's text, its example picture or a crop of that."""

    kind: Literal["text", "example", "crop"]
    global_similarity: float  # to the whole picture
    region: RegionEvidence | None = None  # None for an example
    concepts: tuple[ConceptEvidence, ...] = ()  # those of the term that the picture contains
    matches_user_text: bool = False  # the text is in its title, caption or catalogue fields
    box: Box | None = None  # of the object that the text names first, or else of `region`
    text_line: TextLine | None = None  # the line in the picture that has the text


@dataclass(frozen=True)
class PaperEvidence:
    """How a picture matches the example under a paper's method.

    An exact search uses no index, so both `region_votes` and `in_result_set` are None.
    """

    method: str
    distance: float
    nearest_descriptors: tuple[str, ...]  # nearest first; empty if the method has only one
    region_votes: int | None  # matching regions, if the method compares regions
    in_result_set: bool | None  # if the method compares whole pictures
    kind: Literal["paper"] = "paper"
    visual_words: tuple[str, ...] | None = None  # those it has, if the method uses the ontology


@dataclass(frozen=True)
class FeedbackEvidence:
    """How the marked pictures changed a picture's score."""

    adjustment: float
    is_marked_relevant: bool
    # The most similar relevant picture if `adjustment` is positive, or else the most similar
    # irrelevant one. None if there is no such picture, or if `is_marked_relevant`.
    nearest_mark: Path | None
    kind: Literal["feedback"] = "feedback"


@dataclass(frozen=True)
class ConditionConcept:
    """A concept that a condition tests, and the picture's `match` for it, if any."""

    label: str
    qualifier: str | None  # "given" or "detected", if the condition restricts the source
    match: ConceptEvidence | None


@dataclass(frozen=True)
class ConditionField:
    """A field that a condition tests, and the picture's value."""

    name: str
    value: str | int | float | bool


@dataclass(frozen=True)
class ConditionEvidence:
    """A picture's facts that the `where` condition tests."""

    concepts: tuple[ConditionConcept, ...]
    fields: tuple[ConditionField, ...]  # only those with a known value
    box: Box | None  # of the first of `people`, or else of `concepts`, that has one
    kind: Literal["condition"] = "condition"
    text_line: TextLine | None = None  # the line that satisfies a test of the field `text`
    people: tuple[PersonAppearance, ...] = ()  # the tested people that the picture has


Evidence = TermEvidence | PaperEvidence | FeedbackEvidence | ConditionEvidence
