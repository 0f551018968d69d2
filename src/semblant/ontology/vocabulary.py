"""Read the vocabulary of concepts that pictures are tagged with, and normalize their names.

data/vocabulary.tsv describes its own columns.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from semblant.common.text_folding import has_unspaced_characters

ONTOLOGY_DATA_DIRECTORY = os.path.join(os.path.dirname(__file__), "data")

# (plural suffix, singular suffix)
_PLURAL_SUFFIX_RULES = (
    ("s", ""),
    ("ies", "y"),
    ("men", "man"),
    *((ending + "es", ending) for ending in ("s", "x", "z", "ch", "sh", "o")),
)


class VocabularyEntry(NamedTuple):
    """A parsed row of vocabulary.tsv."""

    names: tuple[str, ...]  # the label first; empty for an ancestor that only has parent edits
    prompt: str | None
    parent_edits: tuple[str, ...]  # +NAME adds a parent, and -NAME removes one

    def apply_parent_edits(self, hypernyms: Iterable[str]) -> tuple[str, ...]:
        """Return WordNet's `hypernyms` with `parent_edits` applied."""
        retained = [name for name in hypernyms if f"-{name}" not in self.parent_edits]
        added = [edit[1:] for edit in self.parent_edits if edit[0] == "+"]
        return (*retained, *added)


class Vocabulary:
    """Entries by concept name. Rows are parsed on demand, because a search needs few."""

    def __init__(self) -> None:
        self.rows: dict[str, str] = {}
        path = os.path.join(ONTOLOGY_DATA_DIRECTORY, "vocabulary.tsv")
        with open(path, encoding="utf-8") as file:
            for line in file.read().splitlines():
                if line and line[0] != "#":
                    name, _, row = line.partition("\t")
                    self.rows[name] = row

    def get_entry(self, name: str) -> VocabularyEntry | None:
        """Parse the row of the concept `name`. Return None if it has no row."""
        if name not in self.rows:
            return None
        names_field, prompt_field, edits_field, *_ = (self.rows[name] + "\t\t").split("\t")
        names = tuple(names_field.split(",")) if names_field else ()
        prompt = None if prompt_field == "-" else (prompt_field or names[0])
        return VocabularyEntry(names, prompt, tuple(edits_field.split()))

    def has_parent_edits(self, name: str) -> bool:
        """Return whether the parents of the concept `name` differ from WordNet's."""
        row = self.rows.get(name, "")
        return row.count("\t") > 1

    def has_name(self, name: str) -> bool:
        """Return whether the vocabulary lists a label for the concept `name`."""
        return not self.rows.get(name, "\t").startswith("\t")

    def get_concepts_by_phrase(self) -> dict[str, str]:
        """Return the concept name of each label and synonym, keyed by space-separated words."""
        return {
            phrase: name
            for name, row in self.rows.items()
            for phrase in row.partition("\t")[0].replace("-", " ").replace("'", " ").split(",")
            if phrase
        }


class WordSpan(NamedTuple):
    """A word, and its character offsets in the original text. `end` is exclusive."""

    text: str  # composed and case-folded
    start: int
    end: int


def split_words(text: str) -> list[WordSpan]:
    """Return the words of `text`, in any script. Each ideograph, kana or emoji is one word."""
    spans: list[list[int]] = []
    can_extend_word = False
    for index, character in enumerate(text):
        category = unicodedata.category(character)
        is_standalone = category == "So" or (
            category[0] == "L" and "\u3040" <= character <= "\u9fff"
        )
        if not is_standalone and category[0] not in "LNM":
            continue
        is_mark = category[0] == "M"
        is_adjacent = spans and spans[-1][1] == index
        if is_adjacent and (is_mark or (can_extend_word and not is_standalone)):
            spans[-1][1] = index + 1
        else:
            spans.append([index, index + 1])
        if not is_mark:
            can_extend_word = not is_standalone
    return [WordSpan(_fold_word(text[start:end]), start, end) for start, end in spans]


def split_search_terms(text: str) -> list[str]:
    """Return the case-folded words of `text` for a full-text search.

    Adjacent characters of an unspaced script, such as ideographs or kana, form one term.
    """
    terms: list[str] = []
    run_end = None
    for word in split_words(text):
        is_unspaced = has_unspaced_characters(word.text)
        if is_unspaced and word.start == run_end:
            terms[-1] += word.text
        else:
            terms.append(word.text)
        run_end = word.end if is_unspaced else None
    return terms


def normalize_phrase(text: str) -> str:
    """Return the case-folded words of `text`, joined by spaces: the key for comparing names."""
    if text.isascii():  # the same result, several times faster
        return " ".join(re.findall("[a-z0-9]+", text.lower()))
    return " ".join(word.text for word in split_words(text))


def has_only_word_characters(name: str) -> bool:
    """Return False if `name` has significant symbols that `normalize_phrase` drops, as in C++."""
    return all(
        character.isalnum() or character in " -_'." or unicodedata.combining(character)
        for character in name
    )


def qualify_name(name: str, category: str) -> str:
    """Return "Rose (person)": the label of a proper name that is also an ordinary word."""
    return f"{name} ({category})"


def remove_qualifier(label: str) -> str:
    """Return `label` without the category that `qualify_name` appends."""
    return re.sub(r" \((person|pet|place)\)$", "", label)


def list_phrase_forms(phrase: str, irregular_plurals: Mapping[str, str]) -> list[str]:
    """Return `phrase`, followed by each candidate singular, which need not be a real word.

    The word that is inflected is the last one before " of ", or else the last of `phrase`.
    `irregular_plurals` maps a plural to its space-separated singulars.
    """
    head, preposition, tail = phrase.partition(" of ")
    modifiers, space, noun = head.rpartition(" ")
    singulars = irregular_plurals.get(noun, "").split()
    if not noun.endswith("ss"):
        singulars += [
            noun.removesuffix(plural_suffix) + singular_suffix
            for plural_suffix, singular_suffix in _PLURAL_SUFFIX_RULES
            if noun.endswith(plural_suffix)
        ]
    forms = [modifiers + space + word + preposition + tail for word in singulars if len(word) > 1]
    return [phrase, *forms]


def _fold_word(word: str) -> str:
    """Return `word` case-folded and composed, with compatibility characters replaced."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", word).casefold())
