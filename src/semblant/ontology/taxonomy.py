"""Define concepts, the words that name them, and their is-a hierarchy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from semblant.common.text_folding import fold_text
from semblant.errors import InputError
from semblant.ontology import wordnet
from semblant.ontology.lexicon import ENGLISH, ROLES, analyze_text, get_meanings
from semblant.ontology.vocabulary import (
    Vocabulary,
    WordSpan,
    has_only_word_characters,
    list_phrase_forms,
    normalize_phrase,
    split_words,
)
from semblant.ontology.word_tables import is_dictionary_word

# WordNet's lemmas in these categories include slurs, so only the vocabulary may name them.
_RESTRICTED_CATEGORIES = frozenset({"person", "offensive"})
_DEPICTABLE_CATEGORIES = frozenset(
    "animal artifact body food object phenomenon plant substance".split()
)
# WordNet's first sense of each is a known concept, but not what people mean, or it is crude.
_MISLEADING_LEMMAS = frozenset(
    """ail boobtube chilly common coonbear crapper denim dory drop feeding hoops idiotbox lounge
    lovebird manus merle mike mill mitt murphy noel optic papers pike pointer posting rotary
    sinker stalls stuff warmer works young""".split()
)
# Words for people whose first sense in WordNet is something else.
_PERSON_WORDS = frozenset("male female queen blind elderly family couple police".split())
# Nouns only after an article: "a can", but "can see".
_NOUNS_REQUIRING_ARTICLE = frozenset("can saw well till skip present place".split())
_ARTICLES = frozenset({"a", "an", "the"})
# Adjectives before another concept: "orange cat".
_COLOUR_NOUNS = frozenset({"orange", "olive", "lilac", "lavender", "black and white"})
_MAX_NOUN_LENGTH = 80  # characters


class Concept(NamedTuple):
    """A node of the taxonomy. `name`, `parents` and `parts` are identifiers such as dog.n.01."""

    name: str
    label: str
    parents: tuple[str, ...]
    prompt: str | None  # the text to encode; None if never tagged directly
    wordnet_offset: int | None = None  # in WordNet 3.0's data.noun
    synonyms: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    is_found_by_label: bool = True  # if False, it is found only by name or through a parent


class Taxonomy:
    """The vocabulary with its ancestors, plus extra concepts, whose words take precedence."""

    def __init__(
        self, extra_concepts: Sequence[Concept] = (), aliases: Iterable[tuple[str, str]] = ()
    ) -> None:
        """Add a library's `extra_concepts`, and `aliases`: (word, concept name) pairs."""
        self._vocabulary, self._vocabulary_names_by_phrase = _load_vocabulary()
        self._irregular_plurals = wordnet.load_core_nouns().irregular_plurals
        # A value is None until the concept is first accessed.
        self._concepts: dict[str, Concept | None] = dict.fromkeys(self._vocabulary.rows)
        self._concepts.update(dict.fromkeys(wordnet.load_core_nouns().rows))
        self._concepts.update((concept.name, concept) for concept in extra_concepts)
        self._extra_names_by_phrase = self._index_extra_phrases(extra_concepts, aliases)
        self._extra_names = {concept.name for concept in extra_concepts}
        # Unlike phrases, labels keep their punctuation: C++ is not C#.
        self._extra_names_by_label = {
            concept.label.casefold(): concept.name
            for concept in extra_concepts
            if concept.is_found_by_label
        }
        self._add_missing_ancestors(
            parent for concept in extra_concepts for parent in concept.parents
        )

    def __getitem__(self, name: str) -> Concept:
        concept = self._concepts[name]
        if concept is None:
            concept = self._concepts[name] = self._create_concept(name)
        return concept

    def __contains__(self, name: object) -> bool:
        return name in self._concepts

    def __iter__(self) -> Iterator[Concept]:
        return (self[name] for name in self._concepts)

    def __len__(self) -> int:
        return len(self._concepts)

    def find_concept(self, words: str) -> Concept | None:
        """Return the concept for `words` (a label, synonym, plural or concept name), or None.

        The library's own labels take precedence. As a last resort, spaces and accents are ignored.
        Other languages and the rest of WordNet are not searched.
        """
        if extra_name := self._extra_names_by_label.get(words.casefold()):
            return self[extra_name]
        phrase = normalize_phrase(words)
        if phrase not in self._extra_names_by_phrase:
            for exact_name in (words, words.strip().lower()):
                if exact_name in self:
                    return self[exact_name]
        name = self._find_listed_name(phrase) or self._find_compact_name(phrase)
        return self[name] if name else None

    def find_wordnet_concept(self, words: str) -> Concept | None:
        """Return `find_concept(words)`, or else the likeliest sense in all of WordNet.

        The WordNet fallback never returns a kind of person or an offensive sense.
        """
        if concept := self.find_concept(words):
            return concept
        noun = self._find_noun_synset(words)
        if noun is None or noun.category in _RESTRICTED_CATEGORIES or self._is_person_word(words):
            return None
        return self.get_wordnet_concept(noun.name)

    def find_depictable_concept(self, words: str, require_single_sense: bool) -> Concept | None:
        """Return `find_wordnet_concept(words)` if the noun can appear in a picture, or else None.

        With `require_single_sense`, also return None if `words` has several noun senses. `words`
        must be a WordNet noun, even if the library has a concept of that name.
        """
        noun = self._find_noun_synset(words)
        if not noun or noun.category not in _DEPICTABLE_CATEGORIES:
            return None
        forms = list_phrase_forms(normalize_phrase(words), {})
        sense_count = sum(len(wordnet.find_noun_senses(form)) for form in forms)
        if require_single_sense and sense_count > 1:
            return None
        return self.find_wordnet_concept(words)

    def get_wordnet_concept(self, name: str) -> Concept:
        """Return the concept `name` from this taxonomy, or else create it from all of WordNet.

        A created concept is not added to the taxonomy.
        """
        return self[name] if name in self else self._create_concept(name)

    def suggest_alternatives(self, words: str) -> str:
        """Return a sentence of advice for `words`, which `find_concept` does not recognize.

        It names the nearest known ancestor or a similar spelling, if there is one.
        """
        noun = self._find_noun_synset(words)
        if self._is_person_word(words) or (noun and noun.category == "person"):
            return (
                "Semblant does not tag people by kind, only as person, child or baby. "
                "Search for this as words instead."
            )
        advice = "Search for it as words, or add it with `semblant teach`."
        if noun and noun.category != "offensive":
            for name in (noun.name, *_list_reachable(noun.name, self._get_wordnet_parents)):
                if self._vocabulary.has_name(name):
                    label = self[name].label
                    return f"The nearest concept that Semblant knows is {label}. {advice}"
        if similar_phrases := self._find_similar_phrases(normalize_phrase(words)):
            choices = " or ".join(similar_phrases)
            return f"Did you mean {choices}? If not, {advice[0].lower()}{advice[1:]}"
        return advice

    def create_unknown_concept_error(self, words: str) -> InputError:
        """Return, without raising it, an error that names `words` and suggests alternatives."""
        return InputError(
            f"{words!r} is not a concept that Semblant knows. {self.suggest_alternatives(words)}"
        )

    def find_mentions(self, text: str) -> list[tuple[Concept, int, int]]:
        """Return (concept, start offset, end offset) for each concept in `text`, in order.

        The language is detected from all of `text`. An English name may have a typing error.
        """
        words = split_words(text)
        language, phrases = analyze_text(text)
        phrases_by_start = {phrase.start: phrase for phrase in phrases}
        mentions = []
        start = 0
        while start < len(words):
            name, end = self._match_longest_phrase(text, words, start)
            phrase = phrases_by_start.get(start)
            if phrase and phrase.end >= end and name not in self._extra_names:
                is_noun = phrase.meaning not in ROLES
                name, end = (phrase.meaning, phrase.end) if is_noun else (None, start + 1)
                name = name and self._find_redefined_name(name)
            elif name and self._is_non_noun_usage(text, words, start, end):
                name = None
            elif not name and language == ENGLISH:
                name = self._find_mistyped_name(words[start].text)
            if name:
                mentions.append((self[name], words[start].start, words[end - 1].end))
            start = end
        return mentions

    def find_foreign_concept(self, words: str, context: str) -> Concept | None:
        """Return the concept that `words` name in another language than English, or None.

        `context` is the surrounding text. Its language takes precedence over that of `words`.
        """
        for language in (self.detect_language(context), self.detect_language(words)):
            for noun in (split_words(words), self.split_content_words(words)):
                name = get_meanings(noun).get(language)
                if name and name not in ROLES:
                    return self[self._find_redefined_name(name)]
        return None

    def detect_language(self, text: str) -> str:
        """Return the ISO 639-1 code of the language of `text`; "en" if it is unclear."""
        return analyze_text(text).language

    def split_content_words(self, text: str) -> list[WordSpan]:
        """Return the words of `text` without foreign stop words, conjunctions and negations.

        English stop words are kept.
        """
        stop_word_indexes = {
            index
            for phrase in analyze_text(text).phrases
            if phrase.meaning in ROLES and phrase.meaning != "other"
            for index in range(phrase.start, phrase.end)
        }
        words = split_words(text)
        return [word for index, word in enumerate(words) if index not in stop_word_indexes]

    def get_ancestors(self, name: str) -> tuple[str, ...]:
        """Return the names of all ancestors of the concept `name`, nearest first."""
        return _list_reachable(name, lambda child: self[child].parents)

    def get_lineage(self, name: str) -> tuple[str, ...]:
        """Return `name`, followed by the names of its ancestors, nearest first."""
        return (name, *self.get_ancestors(name))

    def get_wordnet_lineage(self, name: str) -> set[str]:
        """Return `name` and its ancestors, for a concept of this taxonomy or of all WordNet."""
        return {name, *_list_reachable(name, self._get_wordnet_parents)}

    def is_in_vocabulary(self, name: str) -> bool:
        """Return whether the vocabulary has a label for the concept `name`."""
        return self._vocabulary.has_name(name)

    def get_label_path(self, name: str) -> list[str]:
        """Return labels from a top-level ancestor down to the concept `name`: animal, bird, eagle.

        Only ancestors in the vocabulary appear. Of several parents, one is followed.
        """
        path = [name]
        for ancestor in filter(self.is_in_vocabulary, self.get_ancestors(name)):
            if ancestor in self.get_ancestors(path[-1]):
                path.append(ancestor)
        return [self[level].label for level in reversed(path)]

    def get_hypernym_labels(self, name: str) -> tuple[str, ...]:
        """Return the distinct labels of the ancestors of the concept `name`, nearest first."""
        return tuple(dict.fromkeys(self[ancestor].label for ancestor in self.get_ancestors(name)))

    def get_subtree(self, name: str) -> frozenset[str]:
        """Return `name` and the names of all its descendants."""
        return frozenset((name, *_list_reachable(name, self._children_by_name.__getitem__)))

    def _index_extra_phrases(
        self, extra_concepts: Sequence[Concept], aliases: Iterable[tuple[str, str]]
    ) -> dict[str, str]:
        """Return the concept name of each normalized alias, synonym and label.

        Labels override synonyms, which override aliases. An alias never overrides the vocabulary.
        """
        names_by_phrase = {}
        for word, name in aliases:
            phrase = normalize_phrase(word)
            if phrase not in self._vocabulary_names_by_phrase:
                names_by_phrase[phrase] = name
        synonyms = [(word, concept.name) for concept in extra_concepts for word in concept.synonyms]
        labels = [
            (concept.label, concept.name) for concept in extra_concepts if concept.is_found_by_label
        ]
        for word, name in synonyms + labels:
            # A user label such as dog/cat or *dog must not override a plain word.
            if has_only_word_characters(word) or not name.startswith("given."):
                names_by_phrase[normalize_phrase(word)] = name
        names_by_phrase.pop("", None)
        # "krakow" names Kraków, but "rose" stays the flower beside a label Rosé.
        names_by_folded_phrase = {
            folded_phrase: name
            for phrase, name in names_by_phrase.items()
            if (folded_phrase := fold_text(phrase)) not in self._vocabulary_names_by_phrase
        }
        return names_by_folded_phrase | names_by_phrase

    def _create_concept(self, name: str) -> Concept:
        """Build the concept `name` from its vocabulary entry and synset; either may be absent."""
        entry = self._vocabulary.get_entry(name)
        synset = wordnet.load_core_nouns().get_synset(name) if entry else wordnet.find_synset(name)
        hypernyms = synset.hypernyms if synset else ()
        words = entry.names if entry else ()
        return Concept(
            name=name,
            label=words[0] if words else name.rpartition(".n.")[0].replace("_", " "),
            parents=entry.apply_parent_edits(hypernyms) if entry else hypernyms,
            prompt=entry.prompt if entry else None,
            wordnet_offset=synset.offset if synset else None,
            synonyms=words[1:],
            parts=tuple(part for part in synset.parts if part in self) if synset else (),
        )

    def _add_missing_ancestors(self, names: Iterable[str]) -> None:
        """Add any of `names` that this taxonomy lacks from WordNet, with their ancestors.

        Raise InputError for a name that WordNet lacks too.
        """
        queue = list(names)
        for name in queue:
            if name not in self:
                synset = wordnet.load_extended_nouns().get_synset(name)
                if synset is None:
                    raise InputError(f"{name!r} is not a concept. Name a parent such as dog.n.01.")
                self._concepts[name] = None
                queue.extend(synset.hypernyms)

    def _get_wordnet_parents(self, name: str) -> tuple[str, ...]:
        """Return the parents of `name` in this taxonomy, or else in the rest of WordNet."""
        return self[name].parents if name in self else wordnet.load_extended_nouns()[name].hypernyms

    @cached_property
    def _children_by_name(self) -> dict[str, list[str]]:
        """Return the names of the direct children of each concept."""
        children: dict[str, list[str]] = {name: [] for name in self._concepts}
        core_nouns = wordnet.load_core_nouns()
        for name, cached_concept in self._concepts.items():
            if cached_concept or name not in core_nouns.rows:
                parents = self[name].parents
            else:  # creating every `Concept` would take a tenth of a search's time
                parents = tuple(core_nouns.get_hypernyms(name))
                if self._vocabulary.has_parent_edits(name):
                    entry = self._vocabulary.get_entry(name)
                    if entry:
                        parents = entry.apply_parent_edits(parents)
            for parent in parents:
                children[parent].append(name)
        return children

    def _find_listed_name(self, phrase: str) -> str | None:
        """Return the extra or vocabulary concept name for a normalized `phrase` or its singular."""
        for form in list_phrase_forms(phrase, self._irregular_plurals):
            if name := self._extra_names_by_phrase.get(form):
                return name
            if name := self._vocabulary_names_by_phrase.get(fold_text(form)):
                return name
        return None

    def _find_redefined_name(self, name: str) -> str:
        """Return the extra concept that has taken over the label of `name`, or else `name`."""
        return self._extra_names_by_label.get(self[name].label, name)

    def _find_mistyped_name(self, word: str) -> str | None:
        """Return the name of the concept that `word` misspells.

        Return None if `word` is a known word, or if its corrections name no concept or several.
        """
        if is_dictionary_word(word):
            return None
        from semblant.ontology.typing_errors import list_corrections

        names = {
            name
            for correction in list_corrections(word)
            if (name := self._find_listed_name(correction)) and is_dictionary_word(correction)
        }
        return names.pop() if len(names) == 1 else None

    def _find_compact_name(self, phrase: str) -> str | None:
        """Return the concept name for `phrase` or its singular, ignoring spaces and accents."""
        for form in list_phrase_forms(fold_text(phrase), self._irregular_plurals):
            if name := self._names_by_compact_phrase.get(form.replace(" ", "")):
                return name
        return None

    @cached_property
    def _names_by_compact_phrase(self) -> dict[str, str]:
        """Return the concept name of every usable phrase, keyed without spaces and accents."""
        return _index_built_in_phrases() | _compact_phrases(self._extra_names_by_phrase)

    @cached_property
    def _max_phrase_word_count(self) -> int:
        return 1 + max(
            phrase.count(" ")
            for phrase in (*self._vocabulary_names_by_phrase, *self._extra_names_by_phrase)
        )

    def _match_longest_phrase(
        self, text: str, words: list[WordSpan], start: int
    ) -> tuple[str | None, int]:
        """Return the concept name and exclusive end index of the longest phrase at `start`.

        `words` are the words of `text`. Returns (None, start + 1) if no phrase matches.
        """
        for end in range(min(len(words), start + self._max_phrase_word_count), start, -1):
            name = self._find_listed_name(" ".join(word.text for word in words[start:end]))
            if name and _is_same_clause(text, words[start], words[end - 1]):
                return name, end
        return None, start + 1

    def _is_non_noun_usage(self, text: str, words: list[WordSpan], start: int, end: int) -> bool:
        """Return whether `words[start:end]` is not a noun in `text`, as in "can see"."""
        phrase = " ".join(word.text for word in words[start:end])
        if phrase in self._extra_names_by_phrase:
            return False
        if phrase in _NOUNS_REQUIRING_ARTICLE:
            return start == 0 or words[start - 1].text not in _ARTICLES
        return (
            phrase in _COLOUR_NOUNS
            and self._match_longest_phrase(text, words, end)[0] is not None
            and _is_same_clause(text, words[start], words[end])
        )

    def _is_person_word(self, words: str) -> bool:
        """Return whether `words` or its singular is in `_PERSON_WORDS`."""
        return not _PERSON_WORDS.isdisjoint(list_phrase_forms(normalize_phrase(words), {}))

    def _find_noun_synset(self, words: str) -> wordnet.Synset | None:
        """Return the likeliest WordNet sense of `words`, preferring a depictable one, or None.

        `words` may be a plural or a synset name. A restricted sense (a kind of person, or
        offensive) is returned if it is the most frequent sense of a form of `words`. If it only
        precedes every depictable sense, the result is None.
        """
        if len(words) > _MAX_NOUN_LENGTH:
            return None
        if exact_synset := wordnet.find_synset(words.strip().lower()):
            return exact_synset
        plurals = wordnet.load_extended_nouns().irregular_plurals | self._irregular_plurals
        phrase = fold_text(normalize_phrase(words))
        sense_lists = [
            senses
            for form in list_phrase_forms(phrase, plurals)
            if (senses := wordnet.find_noun_senses(form))
        ]
        for first_sense, *_ in sense_lists:
            if first_sense.category in _RESTRICTED_CATEGORIES:
                return first_sense
        senses = [sense for sense_list in sense_lists for sense in sense_list]
        for sense in senses:
            if sense.category in _RESTRICTED_CATEGORIES:
                return None  # no depictable sense is likelier than this restricted one
            if sense.category in _DEPICTABLE_CATEGORIES:
                return sense
        return senses[0] if senses else None

    def _find_similar_phrases(self, phrase: str) -> list[str]:
        """Return up to two known phrases of which `phrase` may be a misspelling."""
        from difflib import get_close_matches

        if len(phrase) > _MAX_NOUN_LENGTH:
            return []
        known_phrases = [*self._extra_names_by_phrase, *self._vocabulary_names_by_phrase]
        # difflib rates two swapped letters in a short word too low.
        transpositions = {
            phrase[:index] + phrase[index + 1] + phrase[index] + phrase[index + 2 :]
            for index in range(len(phrase) - 1)
        }
        matches = [candidate for candidate in known_phrases if candidate in transpositions]
        return matches[:1] or get_close_matches(phrase, known_phrases, n=2, cutoff=0.75)


@cache
def load_built_in_taxonomy() -> Taxonomy:
    """Return the cached taxonomy without extra concepts."""
    return Taxonomy()


@cache
def _load_vocabulary() -> tuple[Vocabulary, dict[str, str]]:
    """Return the cached vocabulary, and the concept name of each of its phrases."""
    vocabulary = Vocabulary()
    return vocabulary, vocabulary.get_concepts_by_phrase()


@cache
def _index_built_in_phrases() -> dict[str, str]:
    """Return the concept name of each built-in phrase, keyed without spaces and accents.

    A WordNet lemma is included only in its most frequent sense. The result is cached.
    """
    vocabulary, names_by_phrase = _load_vocabulary()
    core_nouns = wordnet.load_core_nouns()
    names = {}
    for name in vocabulary.rows | core_nouns.rows:
        synset = core_nouns.get_synset(name)
        if synset and synset.category not in _RESTRICTED_CATEGORIES:
            for word, sense_number in synset.lemmas:
                letters = "".join(filter(str.isalnum, word))
                if sense_number == 1 and len(letters) > 2 and letters not in _MISLEADING_LEMMAS:
                    names[letters] = name
    return names | _compact_phrases(names_by_phrase)


def _compact_phrases(names_by_phrase: dict[str, str]) -> dict[str, str]:
    """Return `names_by_phrase` with the spaces and accents removed from its keys."""
    return {fold_text(phrase).replace(" ", ""): name for phrase, name in names_by_phrase.items()}


def _is_same_clause(text: str, first: WordSpan, last: WordSpan) -> bool:
    """Return whether no clause punctuation lies between the words `first` and `last` of `text`."""
    return not any(delimiter in text[first.end : last.start] for delimiter in ",;:!?()")


def _list_reachable(start: str, get_neighbors: Callable[[str], Iterable[str]]) -> tuple[str, ...]:
    """Return the nodes reachable from `start` in breadth-first order, excluding `start`."""
    queue = [start]
    visited = {start}
    for name in queue:
        for neighbor in get_neighbors(name):
            if neighbor not in visited:
                visited.add(neighbor)
                queue.append(neighbor)
    return tuple(queue[1:])
