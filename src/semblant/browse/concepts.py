"""List the concepts of a library, for browsing and for completion."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from semblant.common.text_folding import fold_text
from semblant.datatypes.results import ConceptSummary
from semblant.ontology.vocabulary import normalize_phrase
from semblant.session.cache import SessionCache
from semblant.session.concept_arrays import compute_merged_confidences
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.storage.postings import QUANTIZED_PRESENCE_THRESHOLD
from semblant.vision.model_pair import ModelPair

_MAX_COMPLETIONS = 10
_MAX_COMPLETION_CANDIDATES = 40


def list_concepts(
    library_path: Path,
    under: str | None,
    prefix: str | None,
    models: ModelPair,
    cache: SessionCache,
) -> list[ConceptSummary]:
    """Return the completions of `prefix`, or if it is None, the children of the concept `under`.

    Without `under`, return the top-level concepts. Children that no picture has are omitted.
    Completions are limited to `_MAX_COMPLETIONS`. An unknown `under` raises `InputError`.
    """
    with open_reader(library_path) as db:
        session = ReadSession(library_path, db, models, cache)
        return select_concepts(summarize_candidate_concepts(session, under, prefix), prefix)


def summarize_candidate_concepts(
    session: ReadSession, under: str | None, prefix: str | None
) -> list[ConceptSummary]:
    """Return all the concepts among which `list_concepts` selects, with their picture counts."""
    if prefix is not None:
        return _summarize_concepts(session, _find_completions(session, prefix))
    taxonomy = session.library_taxonomy.taxonomy
    parent = taxonomy.find_concept(under) if under else None
    if under and not parent:
        raise taxonomy.create_unknown_concept_error(under)
    tree = session.get_cached(_build_concept_tree)
    return _summarize_concepts(session, tree.get(parent.name if parent else None, ()))


def select_concepts(candidates: list[ConceptSummary], prefix: str | None) -> list[ConceptSummary]:
    """Return the result of `list_concepts`, in descending order of picture count."""
    summaries = sorted(candidates, key=lambda summary: -summary.pictures)
    if prefix is None:
        return [summary for summary in summaries if summary.pictures]
    word_start = f" {_fold_phrase(prefix)}"
    # Concepts with pictures come first, and within each group, synonym matches come last.
    summaries.sort(
        key=lambda summary: (
            not summary.pictures,
            word_start not in f" {_fold_phrase(summary.label)}",
        )
    )
    return summaries[:_MAX_COMPLETIONS]


def _summarize_concepts(session: ReadSession, names: Iterable[str]) -> list[ConceptSummary]:
    picture_counts = session.get_cached(_create_count_cache)
    tree = session.get_cached(_build_concept_tree)
    taxonomy = session.library_taxonomy.taxonomy
    summaries = []
    for name in names:
        if name not in picture_counts:  # threads that race here only repeat the work
            confidences = compute_merged_confidences(session, "", name)
            is_present = confidences >= QUANTIZED_PRESENCE_THRESHOLD
            picture_counts[name] = session.frames.count_pictures(
                is_present & session.searchable_mask
            )
        summaries.append(
            ConceptSummary(taxonomy[name].label, name, picture_counts[name], name in tree)
        )
    return summaries


def _find_completions(session: ReadSession, prefix: str) -> list[str]:
    """Return the names of concepts with a word that starts with `prefix`, shortest phrase first.

    Labels and synonyms match whatever their case and accents. There are at most
    `_MAX_COMPLETION_CANDIDATES`, and none for a blank `prefix`.
    """
    folded_prefix = _fold_phrase(prefix)
    if not folded_prefix:
        return []
    phrases = session.get_cached(_list_concept_phrases)
    matches = sorted(
        (len(phrase), name) for phrase, name in phrases if f" {folded_prefix}" in f" {phrase}"
    )
    return list(dict.fromkeys(name for _, name in matches))[:_MAX_COMPLETION_CANDIDATES]


def _fold_phrase(phrase: str) -> str:
    """Return the words of `phrase` in lower case, without accents, and joined by spaces."""
    return fold_text(normalize_phrase(phrase))


def _create_count_cache(session: ReadSession) -> dict[str, int]:
    """Return an empty mapping of concept names to picture counts, for `session.get_cached`."""
    return {}


def _list_browsable_concepts(session: ReadSession) -> list[str]:
    """Return the names of the vocabulary's concepts, then of the user and custom concepts."""
    library_taxonomy = session.library_taxonomy
    taxonomy = library_taxonomy.taxonomy
    vocabulary_names = [
        concept.name for concept in taxonomy if taxonomy.is_in_vocabulary(concept.name)
    ]
    user_names = [
        concept.name
        for concept in taxonomy
        if concept.is_found_by_label
        and (
            library_taxonomy.is_user_concept(concept.name)
            or library_taxonomy.is_custom_concept(concept.name)
        )
    ]
    return list(dict.fromkeys(vocabulary_names + user_names))


def _list_concept_phrases(session: ReadSession) -> list[tuple[str, str]]:
    """Return (folded phrase, concept name) for each browsable concept's label and synonyms."""
    taxonomy = session.library_taxonomy.taxonomy
    concepts = [taxonomy[name] for name in session.get_cached(_list_browsable_concepts)]
    return [
        (_fold_phrase(phrase), concept.name)
        for concept in concepts
        for phrase in (concept.label, *concept.synonyms)
    ]


def _build_concept_tree(session: ReadSession) -> dict[str | None, list[str]]:
    """Return the children of each browsable concept, with the top-level concepts under None.

    WordNet's intermediate levels are omitted, because they only lengthen the navigation.
    """
    taxonomy = session.library_taxonomy.taxonomy
    names = session.get_cached(_list_browsable_concepts)
    name_set = set(names)
    ancestors_by_name = {
        name: name_set.intersection(taxonomy.get_ancestors(name)) for name in names
    }
    tree = defaultdict(list)
    for name, ancestors in ancestors_by_name.items():
        parents = ancestors.difference(*(ancestors_by_name[ancestor] for ancestor in ancestors))
        for parent in parents or [None]:
            tree[parent].append(name)
    return dict(tree)
