"""Detect what storing a custom concept would lose: earlier examples, or a built-in concept."""

from dataclasses import dataclass

from semblant.common.formatting import format_count
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.predictions import PRESENCE_THRESHOLD
from semblant.errors import ConceptConflictError
from semblant.session.read_session import ReadSession
from semblant.teaching.learning import subtract_examples


@dataclass(frozen=True)
class CustomConceptConflict:
    """Describe the examples that a custom concept discards, and the concept that it shadows."""

    label: str
    discarded_example_count: int
    # The pictures that have the built-in concept, or None if no concept is newly shadowed.
    displaced_picture_count: int | None

    def create_error(self) -> ConceptConflictError:
        """Return an error that describes the loss, with `can_extend` set if examples are lost."""
        sentences = []
        if self.discarded_example_count:
            sentences.append(
                f'"{self.label}" is already taught. '
                f"Replacing it discards {self._format_examples()}."
            )
        if self.displaced_picture_count is not None:
            sentences.append(
                f"{self._describe_built_in_concept()} "
                "The word would find the taught concept instead."
            )
        error = ConceptConflictError(" ".join(sentences))
        error.can_extend = self.discarded_example_count > 0
        return error

    def create_notes(self) -> tuple[str, ...]:
        """Return the notes to report if the custom concept is stored."""
        notes = []
        if self.discarded_example_count:
            notes.append(
                f'Replaced "{self.label}" and discarded {self._format_examples()}. '
                "To add examples instead, use `extend=True`."
            )
        if self.displaced_picture_count is not None:
            notes.append(
                f"{self._describe_built_in_concept()} "
                "The word now finds the taught concept instead, until you unteach it."
            )
        return tuple(notes)

    def _format_examples(self) -> str:
        return format_count(self.discarded_example_count, "earlier example")

    def _describe_built_in_concept(self) -> str:
        pictures = format_count(self.displaced_picture_count or 0, "picture")
        return f'"{self.label}" is a built-in concept, found in {pictures}.'


def is_shadowing_built_in_concept(session: ReadSession, custom_concept: CustomConcept) -> bool:
    """Return whether the label of `custom_concept` hides a concept of the built-in vocabulary."""
    return (
        not custom_concept.extends_parent
        and session.library_taxonomy.built_in_taxonomy.find_concept(custom_concept.label)
        is not None
    )


def find_concept_conflict(
    session: ReadSession, previous: CustomConcept | None, custom_concept: CustomConcept
) -> CustomConceptConflict | None:
    """Return what is lost if `custom_concept` replaces `previous`, or None if nothing is.

    The loss is the examples that only `previous` has, and a built-in concept that is newly
    shadowed.
    """
    discarded_count = 0
    if previous:
        discarded_examples = subtract_examples(
            previous.example_embeddings, custom_concept.example_embeddings
        )
        discarded_count = len(discarded_examples)
    displaced_count = None
    was_shadowing = previous is not None and is_shadowing_built_in_concept(session, previous)
    built_in_concept = session.library_taxonomy.built_in_taxonomy.find_concept(custom_concept.label)
    if (
        built_in_concept
        and is_shadowing_built_in_concept(session, custom_concept)
        and not was_shadowing
    ):
        is_present = session.get_confidences(built_in_concept.name) >= PRESENCE_THRESHOLD
        displaced_count = session.frames.count_pictures(is_present & session.searchable_mask)
    if not discarded_count and displaced_count is None:
        return None
    return CustomConceptConflict(custom_concept.label, discarded_count, displaced_count)
