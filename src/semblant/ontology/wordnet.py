"""Read WordNet 3.0's nouns from the two tables that scripts/wordnet.py derives.

A table has a synset on each line, then an empty line, then an irregular plural and its singulars
on each line. A synset's tab-separated fields are those of `Synset`; lists are space-separated,
and a lemma is written `word:sense`.
"""

import os
from collections import defaultdict
from functools import cache
from itertools import count
from typing import NamedTuple

from semblant.ontology.vocabulary import ONTOLOGY_DATA_DIRECTORY, normalize_phrase

CORE_NOUNS_FILE_NAME = "nouns-core.tsv"
EXTENDED_NOUNS_FILE_NAME = "nouns-rest.tsv.gz"
# Building the lemma index costs about as much as this many scans. A search needs fewer.
MAX_UNINDEXED_LOOKUPS = 32

_lookup_counter = count()


class Synset(NamedTuple):
    """One noun sense of WordNet. `name`, `hypernyms` and `parts` are identifiers like dog.n.01."""

    name: str
    offset: int
    category: str  # WordNet's lexicographer file, such as "animal"; or "offensive"
    lemmas: tuple[tuple[str, int], ...]  # (word, 1-based sense number) pairs
    hypernyms: tuple[str, ...]
    parts: tuple[str, ...]


class SynsetTable:
    """Synsets by name. Rows are parsed on demand, because a search needs few."""

    def __init__(self, text: str) -> None:
        synsets, _, plurals = text.partition("\n\n")
        self.rows = dict(line.split("\t", 1) for line in synsets.splitlines())
        self.irregular_plurals = dict(line.split("\t") for line in plurals.splitlines())

    def get_synset(self, name: str) -> Synset | None:
        return self[name] if name in self.rows else None

    def get_hypernyms(self, name: str) -> list[str]:
        """Return the direct hypernyms of `name`, if any, without parsing its other fields."""
        return self.rows[name].split("\t")[3].split() if name in self.rows else []

    def __getitem__(self, name: str) -> Synset:
        offset, category, lemma_field, hypernyms, parts = self.rows[name].split("\t")
        lemmas = []
        for lemma in lemma_field.split():
            word, _, sense_number = lemma.rpartition(":")
            lemmas.append((word.replace("_", " "), int(sense_number)))
        return Synset(
            name,
            int(offset),
            category,
            tuple(lemmas),
            tuple(hypernyms.split()),
            tuple(parts.split()),
        )


@cache
def load_core_nouns() -> SynsetTable:
    """Return the cached table of the vocabulary's synsets and their ancestors."""
    path = os.path.join(ONTOLOGY_DATA_DIRECTORY, CORE_NOUNS_FILE_NAME)
    with open(path, encoding="ascii") as file:
        return SynsetTable(file.read())


@cache
def load_extended_nouns() -> SynsetTable:
    """Return the cached table of all other nouns, which is too large for an ordinary search."""
    import gzip

    path = os.path.join(ONTOLOGY_DATA_DIRECTORY, EXTENDED_NOUNS_FILE_NAME)
    with gzip.open(path, "rt", encoding="ascii") as file:
        return SynsetTable(file.read())


def find_synset(name: str) -> Synset | None:
    """Return the synset `name`, or None. Loads the extended table only if the core one lacks it."""
    return load_core_nouns().get_synset(name) or load_extended_nouns().get_synset(name)


def find_noun_senses(phrase: str) -> list[Synset]:
    """Return the noun senses of a `phrase` from `normalize_phrase`, most frequent first."""
    if not phrase:
        return []
    if next(_lookup_counter) < MAX_UNINDEXED_LOOKUPS:
        candidates = _scan_rows(phrase)
    else:
        candidates = _build_lemma_index().get(phrase, [])
    ranked = [
        (sense, candidate)
        for candidate in filter(None, map(find_synset, dict.fromkeys(candidates)))
        for word, sense in candidate.lemmas
        if word[-1].isalnum() and normalize_phrase(word) == phrase
    ]
    return [candidate for _, candidate in sorted(ranked)]


def _scan_rows(phrase: str) -> list[str]:
    """Return candidate synset names for `phrase`: those with a lemma that ends in its last word."""
    last_word = phrase.rpartition(" ")[2]
    suffix = f"{last_word}:"
    return [
        name
        for table in (load_core_nouns(), load_extended_nouns())
        for name, row in table.rows.items()
        if suffix in row
    ]


@cache
def _build_lemma_index() -> dict[str, list[str]]:
    """Return the synset names for each normalized lemma of all WordNet. The result is cached."""
    index = defaultdict(list)
    for table in (load_core_nouns(), load_extended_nouns()):
        for name, row in table.rows.items():
            for lemma in row.split("\t")[2].split():
                word = lemma.rpartition(":")[0]
                index[normalize_phrase(word)].append(name)
    return index
