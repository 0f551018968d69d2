"""Find personal names in a text, by word lists alone."""

from semblant.common.text_folding import fold_text
from semblant.ontology.lexicon import analyze_text
from semblant.ontology.taxonomy import Taxonomy
from semblant.ontology.vocabulary import split_words
from semblant.ontology.word_tables import (
    GIVEN_NAME,
    NAMES_FILE_NAME,
    get_table_value,
    is_dictionary_word,
)

TITLES = frozenset(
    """uncle aunt auntie aunty grandma grandpa granny grandad nana cousin mr mrs ms dr onkel tante
    oma opa oncle mamie tio tia abuelo abuela zio zia nonno nonna дядя тетя бабушка
    дедушка""".split()
)
# English words that are nearly always meant as names, and those that are if capitalized.
_NAMES_IN_ANY_CASE = frozenset(
    """john peter mike tom ben maria josh harry molly sally matt billy jimmy ken ted terry johnny
    bobby tommy martin henry alec timothy eddy randy joey patty kirk lee marge toby tony russell
    bernard roger""".split()
)
_CAPITALIZED_NAMES = frozenset(
    """mark bill jack bob frank grace nick max sue carol victor eve will pat rob ray rick don earl
    grant chuck hank wade miles gene dean glen norm lance warren mason carter cooper dale chad
    troy bonnie""".split()
)
# Given names that are likelier to be a location, a brand or a character.
_DEPICTABLE_NAMES = frozenset(
    """santa paris london sydney india africa asia america china kenya israel jordan brooklyn dallas
    austin orlando florence georgia virginia mercedes disney mickey minnie barbie jesus buddha
    venice vienna milan sahara everest alaska arizona montana dakota nevada texas boston""".split()
)
_DEPICTABLE_PHRASES = (
    "tom and jerry, ben and jerry, romeo and juliet, adam and eve, hansel and gretel, mr bean, "
    "bert and ernie, rick and morty, elsa and anna, anna and elsa, mario and luigi, uncle sam, "
    "mary and joseph, granny smith, dr pepper, dr martens, dr seuss, dr strange"
).split(", ")
_LOCATION_PREFIXES = frozenset("san santa santo sao saint st mount mt lake new fort port".split())


def find_personal_names(text: str, taxonomy: Taxonomy) -> list[tuple[int, int]]:
    """Return the (start, end) offsets of each name: a given name, with any title and family name.

    A word that names a concept of `taxonomy`, or is a word of the text's language, is no name.
    """
    words = split_words(text)
    typed_words = [text[word.start : word.end] for word in words]
    folded_words = list(map(fold_text, typed_words))
    if " ".join(folded_words) in _DEPICTABLE_PHRASES:
        return []
    mention_starts = {start for _, start, _ in taxonomy.find_mentions(text)}
    foreign_indexes = {phrase.start for phrase in analyze_text(text).phrases}
    spans: list[tuple[int, int]] = []
    for index, word in enumerate(words):
        previous_word = folded_words[index - 1] if index else ""
        if spans and text[spans[-1][1] : word.start] in (" ", "-"):
            is_capitalized = typed_words[index].istitle()
            is_ordinary = is_dictionary_word(word.text) or index in foreign_indexes
            if get_name_kind(word.text) and (is_capitalized or not is_ordinary):
                spans[-1] = (spans[-1][0], word.end)
                continue
        if previous_word in TITLES and is_name_after_title(typed_words[index]):
            spans.append((words[index - 1].start, word.end))
        elif (
            is_given_name(typed_words[index])
            and folded_words[index] not in _DEPICTABLE_NAMES | TITLES
            and previous_word not in _LOCATION_PREFIXES
            and word.start not in mention_starts
            and index not in foreign_indexes
        ):
            spans.append((word.start, word.end))
    return spans


def get_name_kind(word: str) -> str | None:
    """Return GIVEN_NAME or FAMILY_NAME if `word` is listed as a name, whatever else it means."""
    return get_table_value(NAMES_FILE_NAME, fold_text(word))


def is_given_name(typed_word: str) -> bool:
    """Return whether `typed_word` is a given name rather than an English word."""
    word = typed_word.lower()
    if word in _NAMES_IN_ANY_CASE or (word in _CAPITALIZED_NAMES and typed_word.istitle()):
        return True
    return len(word) > 2 and get_name_kind(word) == GIVEN_NAME and not is_dictionary_word(word)


def is_name_after_title(typed_word: str) -> bool:
    """Return whether `typed_word` would be a name after a title, as in "uncle bob".

    Any listed name counts if it is capitalized ("Aunt Rose"). The "hat" of "uncle hat" does not.
    """
    is_capitalized_name = typed_word.istitle() and get_name_kind(typed_word) is not None
    return is_capitalized_name or is_given_name(typed_word.title())
