"""Build a custom concept from a label and example pictures."""

from dataclasses import replace

import numpy as np

from semblant.common.arrays import Floats
from semblant.concepts.custom_concepts import compute_name_signals
from semblant.concepts.tagging import create_tagged_batch
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.datatypes.custom_concept import CustomConcept
from semblant.encoding import Encoding
from semblant.errors import InputError
from semblant.filters.syntax_tree import normalize_field_text
from semblant.ontology.vocabulary import normalize_phrase
from semblant.ranking.text_similarity import center_text_embedding
from semblant.session.read_session import ReadSession

_MAX_LABEL_CHARACTERS = 80
# The median over the examples, for a label that describes them. A pet's name is far below this.
_MIN_LABEL_PROBABILITY = 0.1
MAX_EXAMPLE_DIFFERENCE = 1e-3  # in any component of one picture's vector; above float16's rounding


def build_custom_concept_name(label: str) -> str:
    """Return the `taught.*` concept name for `label`, or raise `InputError` if it is invalid."""
    if (
        not normalize_phrase(label)
        or len(label) > _MAX_LABEL_CHARACTERS
        or normalize_field_text(label) != label
    ):
        raise InputError(
            f"A concept's name is a few words, of at most {_MAX_LABEL_CHARACTERS} characters."
        )
    return f"taught.{normalize_phrase(label).replace(' ', '_')}"


def find_custom_concept(session: ReadSession, label: str) -> CustomConcept | None:
    """Return the custom concept that was taught as `label`, or None.

    Raise `InputError` if a taught label differs from `label` only in symbols, as C# from C++.
    """
    name = build_custom_concept_name(label)
    existing = next((custom for custom in session.custom_concepts if custom.concept == name), None)
    if existing and _get_symbols(existing.label) != _get_symbols(label):
        raise InputError(f"{label!r} cannot be told from {existing.label!r}. Choose another name.")
    return existing


def create_custom_concept(
    session: ReadSession, label: str, is_a: str | None, encodings: list[Encoding]
) -> CustomConcept:
    """Return a custom concept for `label` with the examples `encodings`, without storing it.

    The label's text embedding is used only if it describes the examples. In that case, and
    without `is_a`, the parent comes from the label's WordNet sense, if it has one.
    """
    name = build_custom_concept_name(label)
    built_in_taxonomy = session.library_taxonomy.built_in_taxonomy
    parent = None if is_a is None else _resolve_parent(session, is_a, name)
    encoder = session.models.encoder
    label_embedding = center_text_embedding(encoder.encode_text(label), encoder.baselines())
    is_descriptive = not encodings or _is_descriptive_label(
        session, label_embedding, Encoding.stack_encodings(encodings)
    )
    if (
        parent is None
        and is_descriptive
        and (sense := built_in_taxonomy.find_wordnet_concept(label))
    ):
        is_in_vocabulary = built_in_taxonomy.find_concept(label)
        parent = sense.name if is_in_vocabulary else next(iter(sense.parents), None)
    return CustomConcept(
        name,
        label,
        parent,
        extends_parent=_is_built_in_name_of(session, label, parent),
        label_embedding=label_embedding if is_descriptive else None,
        example_embeddings=_stack_global_embeddings(session, encodings),
    )


def extend_custom_concept(
    session: ReadSession, custom_concept: CustomConcept, is_a: str | None, encodings: list[Encoding]
) -> CustomConcept:
    """Return `custom_concept` with the new examples among `encodings` added.

    It keeps its parent unless `is_a` is given.
    """
    if is_a is not None:
        parent = _resolve_parent(session, is_a, custom_concept.concept)
        custom_concept = replace(
            custom_concept,
            parent=parent,
            extends_parent=_is_built_in_name_of(session, custom_concept.label, parent),
        )
    new_examples = subtract_examples(
        _stack_global_embeddings(session, encodings), custom_concept.example_embeddings
    )
    return replace(
        custom_concept,
        example_embeddings=np.vstack([custom_concept.example_embeddings, new_examples]),
    )


def subtract_examples(examples: Floats, others: Floats) -> Floats:
    """Return the rows of `examples` that are not among `others`.

    Rows are equal if no component differs by more than `MAX_EXAMPLE_DIFFERENCE`.
    """
    is_missing = [
        (abs(others - example).max(axis=1) > MAX_EXAMPLE_DIFFERENCE).all() for example in examples
    ]
    return examples.compress(is_missing, axis=0)


def _stack_global_embeddings(session: ReadSession, encodings: list[Encoding]) -> Floats:
    """Return the global embeddings of `encodings`, with the shape (examples, dimensions)."""
    vectors = np.array([encoding.whole for encoding in encodings], np.float32)
    return vectors.reshape(-1, session.space.dimensions)


def _is_built_in_name_of(session: ReadSession, label: str, concept: str | None) -> bool:
    """Return whether `label` denotes `concept` in the built-in vocabulary."""
    built_in_concept = session.library_taxonomy.built_in_taxonomy.find_concept(label)
    return built_in_concept is not None and built_in_concept.name == concept


def _get_symbols(label: str) -> list[str]:
    """Return the characters of `label` that `where` conditions ignore, as in C++ and C#.

    Those are all but letters, digits, spaces, hyphens, underscores and apostrophes.
    """
    return [character for character in label if not character.isalnum() and character not in " -_'"]


def _resolve_parent(session: ReadSession, is_a: str, child_name: str) -> str:
    """Return the name of the concept that `is_a` denotes, as the parent of `child_name`.

    Raise `InputError` if that concept is unknown, or if it would create a cycle.
    """
    library_taxonomy = session.library_taxonomy
    taxonomy = library_taxonomy.taxonomy
    parent = taxonomy.find_wordnet_concept(is_a)
    if parent and parent.name == child_name:  # use the word's meaning before it was taught
        parent = library_taxonomy.built_in_taxonomy.find_wordnet_concept(is_a) or parent
    # A user concept is deleted with its labels, and a custom concept must outlive them.
    if parent and library_taxonomy.is_user_concept(parent.name):
        parent = library_taxonomy.built_in_taxonomy.find_wordnet_concept(is_a)
    if not parent:
        raise taxonomy.create_unknown_concept_error(is_a)
    if parent.name in taxonomy and child_name in taxonomy.get_lineage(parent.name):
        raise InputError(f"{is_a!r} is this concept or a kind of it, so it cannot be its parent.")
    return parent.name


def _is_descriptive_label(
    session: ReadSession, label_embedding: Floats, examples: Encoding
) -> bool:
    """Return whether a label describes `examples`, as "dachshund" does and "Rex" does not.

    It does if its median calibrated probability over them reaches `_MIN_LABEL_PROBABILITY`.
    """
    example_count = len(examples.whole)
    tagger = VocabularyTagger(session.space, session.library_taxonomy)
    tags = tagger.compute_tags(examples, [None] * example_count, [(1, 1)] * example_count)
    candidates = create_tagged_batch(
        session.space, examples, tags, get_confidences=lambda _: np.zeros(example_count, np.float32)
    )
    model = candidates.calibration_models["taught by name"]
    probabilities = model.compute_probabilities(compute_name_signals(candidates, label_embedding))
    return bool(np.median(probabilities) >= _MIN_LABEL_PROBABILITY)
