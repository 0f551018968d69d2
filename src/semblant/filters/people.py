"""Resolve a person's name in a condition, from faces and from metadata alike."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from semblant.common.text_folding import fold_text
from semblant.filters.syntax_tree import format_person_concept
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.vocabulary import normalize_phrase, qualify_name

_CACHED_LIBRARY_COUNT = 4

NameWords = tuple[str, ...]


def split_name(name: str) -> NameWords:
    """Return the words of `name` without case, accents and punctuation. Each ideograph is one."""
    return tuple(fold_text(normalize_phrase(name)).split())


def find_person_names(words: Sequence[str], library_taxonomy: LibraryTaxonomy) -> list[str]:
    """Return the library's names that the folded `words` are all or part of.

    "anna" finds Anna and Anna Smith, but not Joanna. "anna smith" also finds Anna Maria Smith and
    "Smith, Anna".
    """
    names_by_words = _index_person_names(tuple(library_taxonomy.user_concepts.person_names))
    return names_by_words.get(tuple(words), [])


def resolve_people_comparison(operator: str, text: str, library_taxonomy: LibraryTaxonomy) -> str:
    """Return the concept for `people operator text`. `operator` is "=", "==" or "contains"."""
    folded_text = " ".join(fold_text(text).split())
    all_names = library_taxonomy.user_concepts.person_names
    if operator == "contains":
        return format_person_concept(name for name in all_names if folded_text in fold_text(name))
    names = [name for name in all_names if fold_text(name) == folded_text]
    if operator == "=":
        names += find_person_names(split_name(text), library_taxonomy)
    return format_person_concept(names)


def resolve_name(text: str, library_taxonomy: LibraryTaxonomy) -> list[str]:
    """Return the concepts that a bare phrase stands for, or [] unless it is a person's name.

    An ordinary word keeps its meaning, and also matches the people whose name starts with it:
    "rose" is the flower and Rose Smith, but not Ann Rose.
    """
    words = split_name(text)
    names = find_person_names(words, library_taxonomy)
    if not names:
        return []
    taxonomy = library_taxonomy.taxonomy
    concept = taxonomy.find_concept(text)
    if concept and not concept.name.startswith("given."):
        names = [name for name in names if split_name(name)[: len(words)] == words]
    if not names:
        return []
    # A keyword or a label can have the name without marking it as a person's.
    homonym = taxonomy.find_concept(qualify_name(text, "person"))
    other_concepts = dict.fromkeys(each.name for each in (concept, homonym) if each)
    return [format_person_concept(names), *other_concepts]


@lru_cache(_CACHED_LIBRARY_COUNT)
def _index_person_names(names: tuple[str, ...]) -> dict[NameWords, list[str]]:
    """Return the `names` that have each run of words, or each first and last word."""
    names_by_words = defaultdict(list)
    for name in names:
        words = split_name(name)
        keys = {words[start:end] for end in range(len(words) + 1) for start in range(end)}
        keys.update([words[:1] + words[-1:], words[::-1]])
        for key in keys:
            is_initial = len("".join(key)) == 1 and key != words
            if key and not is_initial:
                names_by_words[key].append(name)
    return dict(names_by_words)
