"""Resolve the user's labels and keywords to concept names."""

import sqlite3
import zlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Self

from semblant.filters.syntax_tree import normalize_field_text
from semblant.ontology.taxonomy import Concept, load_built_in_taxonomy
from semblant.ontology.vocabulary import has_only_word_characters, normalize_phrase, qualify_name
from semblant.storage.keywords import UserConceptRow, insert_user_concept, list_user_concepts

_MAX_NAME_CHARACTERS = 60
# Below People or Family, these concepts and their descendants are not proper names: Family|Wedding.
_PERSON_TOPIC_CONCEPTS = ("person.n.01", "social_group.n.01", "event.n.01", "picnic.n.03", "selfie")
# Nor are these words, although their synonyms and descendants can be: Kitty, Forest.
_PERSON_TOPIC_WORDS = ("dog", "dogs", "cat", "cats", "group", "groups")
# Below Pets, these are names and not species: Pets|Tiger.
_WILD_ANIMAL_CONCEPTS = (
    "big_cat.n.01",
    "bear.n.01",
    "wolf.n.01",
    "fox.n.01",
    "deer.n.01",
    "giant_panda.n.01",
    "primate.n.02",
)
_NON_PLACE_CONCEPTS = ("organism.n.01", "food.n.01", "food.n.02", "ware.n.01")


class ConceptResolver:
    """Map labels to concept names. `insert_concept` gets each concept that `concepts` lacks."""

    @classmethod
    def from_database(cls, db: sqlite3.Connection) -> Self:
        """Return a resolver that reads and inserts the user concepts of `db`."""
        return cls(list_user_concepts(db), partial(insert_user_concept, db))

    def __init__(
        self, concepts: Sequence[UserConceptRow], insert_concept: Callable[[UserConceptRow], None]
    ) -> None:
        self._insert_concept = insert_concept
        self._taxonomy = load_built_in_taxonomy()
        self._labels_by_name = {name: label for name, label, _ in concepts}
        self._names_by_label_key = {
            _get_label_key(label): name for name, label in self._labels_by_name.items()
        }
        self._keyword_cache: dict[tuple[str, str | None], str] = {}
        self._find_keyword_concept = cache(self._look_up_keyword_concept)
        self.created_labels: list[str] = []  # the labels that WordNet lacks

    def resolve_keyword(self, keyword: str, category: str | None = None) -> str:
        """Return the name of the concept for `keyword`, inserting a user concept if none matches.

        Keywords are often proper names, so one with several WordNet senses gets none of them. A
        name in a `category` that WordNet would misinterpret gets a label such as `Rose (person)`.
        """
        if (keyword, category) not in self._keyword_cache:
            label = keyword.lstrip("#@").rstrip("!?") or keyword
            qualifier = "person" if category == "group" else category
            if qualifier and self._is_homonym(label, qualifier):
                label = qualify_name(label, qualifier)
            self._keyword_cache[keyword, category] = self._resolve_label(
                label, require_single_sense=True
            )
        return self._keyword_cache[keyword, category]

    def resolve_person(self, name: str) -> str:
        """Return the name of the concept for a tagged person, who is never a topic such as Cat."""
        label = qualify_name(name, "person") if self._is_ordinary_word(name) else name
        return self.resolve_keyword(label, "person")

    def is_person_name(self, keyword: str) -> bool:
        """Return whether `keyword`, below a level such as People, is a name and not a topic."""
        is_topic = self._is_ordinary_word(keyword) and not self._is_homonym(keyword, "person")
        return not is_topic and any(map(str.isalpha, keyword))

    def _is_ordinary_word(self, label: str) -> bool:
        """Return whether `label` is in the vocabulary, or has a single depictable WordNet sense."""
        return has_only_word_characters(label) and self._find_keyword_concept(label) is not None

    def _look_up_keyword_concept(self, label: str) -> Concept | None:
        """Return the concept of `label` in the vocabulary, or else its only sense in WordNet."""
        taxonomy = self._taxonomy
        return taxonomy.find_concept(label) or taxonomy.find_depictable_concept(
            label, require_single_sense=True
        )

    def _is_homonym(self, label: str, category: str) -> bool:
        """Return whether the proper name `label` is also a word for something outside `category`.

        `category` is "person", "pet" or "place". Rose is a homonym for a person, and Turkey for a
        place.
        """
        taxonomy = self._taxonomy
        if not has_only_word_characters(label):
            return False
        concept = self._find_keyword_concept(label)
        if not concept:  # a label file may have given the word one of its several senses
            name = self._names_by_label_key.get(_get_label_key(label))
            return name is not None and not name.startswith("given.")
        lineage = taxonomy.get_wordnet_lineage(concept.name)
        if category == "place":  # Places|beach is a beach, but Places|Turkey is no bird
            return not lineage.isdisjoint(_NON_PLACE_CONCEPTS)
        if category == "pet":
            return "animal.n.01" not in lineage or not lineage.isdisjoint(_WILD_ANIMAL_CONCEPTS)
        return (
            lineage.isdisjoint(_PERSON_TOPIC_CONCEPTS)
            and _get_label_key(label) not in _PERSON_TOPIC_WORDS
        )

    def resolve_classes(self, labels: Sequence[str]) -> list[str]:
        """Return a concept name for each of the class `labels` of one label file.

        Missing user concepts are inserted. A file that has both sofa and couch distinguishes them,
        so one becomes a child concept of the other.
        """
        names = [self._resolve_label(label, require_single_sense=False) for label in labels]
        primary_keys_by_name: dict[str, str] = {}
        for label, name in sorted(zip(labels, names, strict=True), key=self._is_synonym):
            primary_keys_by_name.setdefault(name, _get_label_key(label))
        return [
            name
            if primary_keys_by_name[name] == _get_label_key(label)
            else self._create_user_concept(label, name)
            for label, name in zip(labels, names, strict=True)
        ]

    def _is_synonym(self, label_and_name: tuple[str, str]) -> bool:
        """Return whether the label differs from the primary label of the named concept."""
        label, name = label_and_name
        concept_label = (
            self._taxonomy[name].label if name in self._taxonomy else self._labels_by_name[name]
        )
        return _get_label_key(concept_label) != _get_label_key(label)

    def _resolve_label(self, label: str, require_single_sense: bool) -> str:
        """Return the name of the concept for `label`, creating a user concept if none matches.

        With `require_single_sense`, a WordNet word outside the vocabulary matches only if it is
        unambiguous.
        """
        if name := self._names_by_label_key.get(_get_label_key(label)):
            return name
        is_word = has_only_word_characters(label)
        if is_word and (concept := self._taxonomy.find_concept(label)):
            return concept.name
        if is_word and (
            concept := self._taxonomy.find_depictable_concept(label, require_single_sense)
        ):
            return self._store_user_concept(concept.name, label, None)
        self.created_labels.append(label)
        return self._create_user_concept(label, None)

    def _create_user_concept(self, label: str, parent: str | None) -> str:
        """Store a concept for `label` under `parent`, and return its unique `given.*` name."""
        name = f"given.{normalize_phrase(label).replace(' ', '_')[:_MAX_NAME_CHARACTERS]}"
        if name in self._labels_by_name or name == "given.":
            name += f"_{zlib.crc32(ascii(_get_label_key(label)).encode()):08x}"
        return self._store_user_concept(name, label, parent)

    def _store_user_concept(self, name: str, label: str, parent: str | None) -> str:
        """Insert the concept `name` with `label` under `parent`, and return the name that was used.

        If `name` exists already, `label` becomes a new child concept of it instead.
        """
        if name in self._labels_by_name:
            # A synonym already has this concept, so `label` becomes its child.
            return self._create_user_concept(label, name)
        self._labels_by_name[name] = normalize_field_text(label)
        self._names_by_label_key[_get_label_key(label)] = name
        self._insert_concept((name, normalize_field_text(label), parent))
        return name


def _get_label_key(label: str) -> str:
    """Return `label` in a form that ignores case, underscores and repeated whitespace."""
    return " ".join(normalize_field_text(label).casefold().replace("_", " ").split())
