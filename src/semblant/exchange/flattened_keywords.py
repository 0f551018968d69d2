"""Detection of generated keywords that another program flattened, dropping their hierarchy."""

from functools import cache

from semblant.media.xmp_keywords import (
    GENERATED_KEYWORD_ROOT,
    KeywordLists,
    fold_keyword_case,
    normalize_single_line,
)
from semblant.ontology.taxonomy import Taxonomy


def find_flattened_keywords(keyword_lists: KeywordLists) -> set[str]:
    """Return the flat keywords that came from branches such as `Semblant|animal|dog`.

    A program that copies the root copies every level. A keyword is therefore a copy only if it is
    spelled exactly as Semblant spells it, and the top level of its branch is present too. The
    result includes the root `Semblant`, and is empty unless that was flattened too.
    """
    if not keyword_lists.has_flattened_root():
        return set()
    flat_keywords = set(map(normalize_single_line, keyword_lists.flat or ()))
    hierarchy = keyword_lists._replace(flat=None).list_user_keyword_paths()
    user_levels = {fold_keyword_case(level) for branch in hierarchy for level in branch}
    return {GENERATED_KEYWORD_ROOT} | {
        keyword
        for keyword in flat_keywords
        if fold_keyword_case(keyword) not in user_levels
        and _get_top_level_label(keyword) in flat_keywords
    }


def remove_flattened_keywords(keyword_lists: KeywordLists) -> KeywordLists:
    """Return `keyword_lists` without the flat keywords that `find_flattened_keywords` reports."""
    if not (flattened := find_flattened_keywords(keyword_lists)):
        return keyword_lists
    flat_keywords = [
        keyword
        for keyword in keyword_lists.flat or ()
        if normalize_single_line(keyword) not in flattened
    ]
    return keyword_lists._replace(flat=flat_keywords)


def _get_top_level_label(label: str) -> str | None:
    """Return the top level of `label`'s branch, or None unless it is an exact vocabulary label."""
    taxonomy = _load_taxonomy()
    concept = taxonomy.find_concept(label)
    if concept and concept.label == label and taxonomy.is_in_vocabulary(concept.name):
        return taxonomy.get_label_path(concept.name)[0]
    return None


_load_taxonomy = cache(Taxonomy)
