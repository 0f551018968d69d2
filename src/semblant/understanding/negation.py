"""Read negations: "without cars", "not wearing a tie", "car-free", "-cars", "人のいない"."""

from collections.abc import Iterator, Sequence

from semblant.datatypes.predictions import PERSON_CONCEPT
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.taxonomy import Concept
from semblant.understanding.readings import Effect, Reading, join_conditions
from semblant.understanding.typed_text import Mention, TypedText

_INFIX_ROLES = "negation infix", "article"
_NOTICE_DISTANCE = 3  # the most words between a negation and "sign"
_MAX_EXCLUDED_WORDS = 4
# Beside more content words, the text is a description. Only the detector's negations apply to it,
# because the others are often figures of speech: "eating a sandwich without using his hands".
_MAX_SUBJECT_WORDS = 2
# An empty one of these has no people. An empty plate lacks something else.
_OCCUPIED_CONCEPTS = frozenset(
    """location.n.01 structure.n.01 way.n.06 geological_formation.n.01 facility.n.01 seat.n.03
    bed.n.01 vehicle.n.01 public_transport.n.01""".split()
)
# An empty one of these has no traffic either.
_TRAFFIC_CONCEPTS = frozenset({"road.n.01", "parking_lot.n.01"})
_VEHICLE_CONCEPT = "motor_vehicle.n.01"
# Most "-less" words, such as "wireless" and "topless", do not say what a picture lacks.
_LESS_STEMS = frozenset(
    "tie hat helmet beard car people person dog cat tree cloud snow meat".split()
)
# These "-free" compounds do not say what a picture lacks.
_IDIOMATIC_FREE_WORDS = frozenset("hands gluten sugar duty toll care fat dairy lactose".split())


def read_negations(text: TypedText, library_taxonomy: LibraryTaxonomy) -> Iterator[Reading]:
    """Yield a reading for each negated list of things, and claim its words."""
    for index in range(len(text)):
        for read_phrase in (
            _read_nobody,
            _read_suffix,
            _read_postfix_negation,
            _read_prefix_negation,
        ):
            if reading := read_phrase(text, index, library_taxonomy):
                text.claim_words(reading.start, reading.end)
                yield reading
    for index in range(len(text)):
        if reading := _read_emptiness(text, index, library_taxonomy):
            text.claim_words(reading.start, reading.end)
            yield reading


def find_negation_start(text: TypedText, index: int) -> int | None:
    """Return the start of the words that negate the phrase at `index`, if any: "but not in"."""
    if _has_minus_sign(text, index):
        return index
    for end in range(index, text.skip_backward(index, *_INFIX_ROLES) - 1, -1):
        start = text.find_phrase_start(end, "negation")
        if start is not None and _match_negation(text, start):
            return text.skip_backward(start, "negation prefix")
    return None


def _match_negation(text: TypedText, index: int) -> int | None:
    """Return the index after the negating word at `index`, if there is one."""
    match = text.match_phrase(index, "negation")
    if not match or text.is_inside_mention(index, match.end):
        return None
    if text.match_phrase(index, "notice text", "comparison"):
        return None
    # Portuguese "gato no carro" passes for Spanish, where "no" needs a verb or a new clause.
    if text.words[index] == "no" and text.language == "es" and index > 0:
        is_new_clause = "," in text.get_separator(index) or text.get_word(index - 1) in (
            "pero",
            "y",
        )
        if text.get_mention(match.end) and not is_new_clause:
            return None
    following_indexes = range(match.end + 1, match.end + 1 + _NOTICE_DISTANCE)
    for following_index in following_indexes:
        if text.match_phrase(following_index - 1, "preposition", "article", "and", "or"):
            break
        if text.match_phrase(following_index, "notice") and not _follows_with(text, index):
            return None
    return match.end


def _follows_with(text: TypedText, index: int) -> bool:
    """Return whether the negation at `index` is "without" or "with no", which no notice says."""
    return text.words[index] == "without" or text.get_word(index - 1) == "with"


def _has_minus_sign(text: TypedText, index: int) -> bool:
    """Return whether the word at `index` is written like "-cars", and not joined by a hyphen."""
    separator = text.get_separator(index)
    return separator.endswith(" -") or (index == 0 and separator == "-")


def _read_nobody(text: TypedText, index: int, library_taxonomy: LibraryTaxonomy) -> Reading | None:
    """Return the reading of a phrase such as "nobody" or "no one" at `index`, or None."""
    match = text.match_phrase(index, "nobody")
    if not match or text.is_inside_mention(index, match.end):
        return None
    person = text.taxonomy[PERSON_CONCEPT]
    return _create_reading(text, index, match.end, [person], library_taxonomy)


def _read_suffix(text: TypedText, index: int, library_taxonomy: LibraryTaxonomy) -> Reading | None:
    """Return the reading of the word at `index` if a suffix negates it: "hatless", "autofreie"."""
    word = text.get_word(index)
    concepts = []
    if word.endswith("less") and word.removesuffix("less") in _LESS_STEMS:
        concepts = [text.taxonomy.find_concept(word.removesuffix("less"))]
    stem, _, ending = word.rpartition("frei")
    if stem and ending in ("", "e", "en", "er", "es"):
        concepts = [concept for concept, _, _ in text.taxonomy.find_mentions(f"ohne {stem}")]
    if not concepts or text.get_mention(index):
        return None
    return _create_reading(text, index, index + 1, list(filter(None, concepts)), library_taxonomy)


def _read_prefix_negation(
    text: TypedText, index: int, library_taxonomy: LibraryTaxonomy
) -> Reading | None:
    """Return the reading of the negation that starts at `index` and precedes its objects."""
    has_minus_sign = _has_minus_sign(text, index) and text.get_word(index).isalpha()
    object_start = index if has_minus_sign else _match_negation(text, index)
    if object_start is None:
        return None
    if nouns := _match_noun_list(text, object_start, allow_list=not has_minus_sign):
        concepts = [noun.concept for noun in nouns]
        if reading := _create_reading(text, index, nouns[-1].end, concepts, library_taxonomy):
            return reading
    # The object is no concept, as in "not smiling", so the encoder has to judge it.
    is_bound_morpheme = object_start == index + 1 and not text.get_separator(object_start).isspace()
    if is_bound_morpheme and not text.match_phrase(object_start, "negation infix"):
        return None  # "non-stop", or 不 in 不同
    object_start = text.skip_forward(object_start, *_INFIX_ROLES)
    end = index + 1 if has_minus_sign else _find_clause_end(text, object_start)
    start = text.skip_backward(index, "negation prefix")
    if end <= object_start or not 0 < text.count_content_words(start, end) <= _MAX_SUBJECT_WORDS:
        return None
    excluded_text = text.get_source(object_start, end)
    return Reading(start, end, "negation", "", Effect.EXCLUSION, excluded_text=excluded_text)


def _read_postfix_negation(
    text: TypedText, index: int, library_taxonomy: LibraryTaxonomy
) -> Reading | None:
    """Return the reading of the objects that start at `index` and precede their negation."""
    word = text.get_word(index)
    first_noun = text.get_mention(index)
    if not first_noun or first_noun.start != index or word in _IDIOMATIC_FREE_WORDS:
        return None
    nouns = [first_noun]
    while not (match := text.match_phrase(nouns[-1].end, "postfix negation")):
        conjunction = text.match_phrase(nouns[-1].end, "and", "or")
        next_noun = conjunction and text.get_mention(conjunction.end)
        if not next_noun or text.get_separator(nouns[-1].end):  # only Japanese lists end that way
            return None
        nouns.append(next_noun)
    is_spaced_free = text.get_word(match.end - 1) == "free" and "-" not in text.text
    if is_spaced_free and text.get_word(match.end) in ("of", "from", "range", "roaming", "to"):
        return None
    concepts = [noun.concept for noun in nouns]
    return _create_reading(text, index, match.end, concepts, library_taxonomy)


def _read_emptiness(
    text: TypedText, index: int, library_taxonomy: LibraryTaxonomy
) -> Reading | None:
    """Return the reading of "empty" at `index`, if it describes a location or a seat."""
    match = text.match_phrase(index, "empty")
    if not match or text.count_content_words(index, match.end) > _MAX_SUBJECT_WORDS:
        return None
    following_noun = text.get_mention(text.skip_forward(match.end, "date infix"))
    if following_noun:
        following_noun = _find_last_noun(text, following_noun)
    noun = following_noun or text.get_mention(text.skip_backward(index, "filler") - 1)
    lineage = text.taxonomy.get_lineage(noun.concept.name) if noun else ()
    if _OCCUPIED_CONCEPTS.isdisjoint(lineage):
        return None
    concepts = [text.taxonomy[PERSON_CONCEPT]]
    if not _TRAFFIC_CONCEPTS.isdisjoint(lineage):
        concepts.append(text.taxonomy[_VEHICLE_CONCEPT])
    reading = _create_reading(text, index, match.end, concepts, library_taxonomy)
    return reading._replace(start=index, end=match.end) if reading else None


def _match_noun_list(text: TypedText, start: int, allow_list: bool) -> list[Mention]:
    """Return the nouns of the list at `start`, such as "wearing a hat or a tie".

    Without `allow_list`, return at most the first noun.
    """
    nouns: list[Mention] = []
    confirmed_count = 0  # a comma continues a list only if a conjunction follows
    has_conjunction = True
    while noun := _match_noun(text, start):
        nouns.append(noun)
        if has_conjunction:
            confirmed_count = len(nouns)
        conjunction = text.match_phrase(noun.end, "or", "and")
        separator = text.get_separator(noun.end).strip()
        has_conjunction = conjunction is not None or separator in ("/", "、", "&")
        start = conjunction.end if conjunction else noun.end
        if not allow_list or not (has_conjunction or separator == ","):
            break
        # "No shirt and a hat" has a hat, but "without a shirt and a hat" has none.
        has_bare_first_noun = text.get_word(nouns[0].start - 1) not in ("a", "an", "the")
        is_new_clause = text.get_word(start) in ("a", "an", "the", "with") and has_bare_first_noun
        if is_new_clause and not text.match_phrase(noun.end, "or"):
            break
    return nouns[:confirmed_count]


def _match_noun(text: TypedText, index: int) -> Mention | None:
    """Return the noun at `index`, after any verb and article."""
    noun = text.get_mention(index)
    while infix := text.match_phrase(index, *_INFIX_ROLES):
        next_noun = text.get_mention(text.skip_forward(infix.end, *_INFIX_ROLES))
        if noun and noun.start == index and (noun.end > infix.end or not next_noun):
            break
        index = infix.end
        noun = text.get_mention(index)
    return _find_last_noun(text, noun) if noun and noun.start == index else None


def _find_last_noun(text: TypedText, noun: Mention) -> Mention:
    """Return the head of the English compound that starts with `noun`: "dog collar"."""
    while text.get_separator(noun.end) == " " and text.language == "en":
        next_noun = text.get_mention(noun.end)
        last_word = text.words[noun.end - 1]
        is_plural = last_word.endswith("s") or last_word == "people"
        if not next_noun or is_plural or text.words[next_noun.end - 1].endswith("ing"):
            break
        noun = next_noun
    return noun


def _find_clause_end(text: TypedText, start: int) -> int:
    """Return the end of the run of content words at `start`."""
    content_indexes = text.list_content_indexes()
    end = start
    while end in content_indexes and end - start < _MAX_EXCLUDED_WORDS:
        is_verb = text.words[end].endswith("ing")
        if end > start and (text.get_separator(end).strip(" -") or is_verb):
            break
        end += 1
    return end


def _create_reading(
    text: TypedText,
    start: int,
    end: int,
    concepts: Sequence[Concept],
    library_taxonomy: LibraryTaxonomy,
) -> Reading | None:
    """Return the reading of a range that negates `concepts`, with its adjacent function words.

    A concept that the rest of the text requires is left out: "a man with nobody around". So is
    one that the detector lacks, in a description. Return None if no concept remains.
    """
    from semblant.understanding.field_names import format_concept

    required_concepts: set[str] = set()
    for index in text.list_content_indexes():
        if start <= index < end:
            continue
        if text.match_phrase(index, "person noun"):
            required_concepts.add(PERSON_CONCEPT)
        elif (mention := text.get_mention(index)) and find_negation_start(text, index) is None:
            required_concepts.update(text.taxonomy.get_lineage(mention.concept.name))
    start = text.skip_backward(start, "negation prefix")
    end = text.skip_forward(end, "negation suffix")
    is_description = text.count_content_words(start, end) > _MAX_SUBJECT_WORDS + 1
    conditions = [
        f"not {format_concept(concept, library_taxonomy)}"
        for concept in concepts
        if concept.name not in required_concepts
        and (not is_description or library_taxonomy.is_detectable(concept.name))
    ]
    if not conditions:
        return None
    if text.get_word(end) == "on" and end + 1 == len(text):  # "with no tie on"
        end += 1
    return Reading(start, end, "negation", join_conditions("and", conditions), Effect.CONSTRAINT)
