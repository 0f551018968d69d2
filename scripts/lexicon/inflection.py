"""Inflect nouns by rule. A rule may also produce forms that are no words, which nobody types."""

import re
from itertools import product

# (pattern, replacements); the first pattern that matches the end of a word applies.
SuffixRules = tuple[tuple[str, str], ...]

PLURAL_RULES: dict[str, SuffixRules] = {
    "fr": (("[sxz]", "~"), ("al", "aux als"), ("(?<=[aeo]u)", "x s"), ("", "s")),
    "es": (("z", "ces"), ("(?<=[aeiouáéó])", "s"), ("[^aeiouáéíóú]", "~es ~s"), ("", "es s")),
    "it": (
        ("(?<=[cg])o", "hi i"),
        ("(?<=[cg])a", "he"),
        ("(?<=[cg])ia", "e ie"),
        ("io", "i"),
        ("[oe]", "i"),
        ("a", "e"),
    ),
    "pt": (
        ("ão", "ões ães ãos"),
        ("m", "ns"),
        ("il", "is"),
        ("l", "is"),
        ("[rzs]", "~es"),
        ("", "s"),
    ),
}
PREPOSITIONS = set(
    """à a al au aux con d da de dei del dell della delle des di do du em en in na no
    para per""".split()
)

# The last parts of German compounds that have a plural in -er, or in an umlaut alone.
GERMAN_ER_PLURALS = tuple(
    """haus buch mann kind rad glas blatt wald dach ei huhn kleid feld bild schild tuch licht horn
    band lamm kalb rind nest schloss brett fass gras wurm bad dorf tal mal schwert
    strauch""".split()
)
GERMAN_UMLAUT_PLURALS = tuple(
    "vogel apfel garten ofen mantel hafen nagel sattel hammer boden laden kasten schnabel".split()
)
GERMAN_RULES: SuffixRules = (
    ("e", "en"),
    ("(?<![ie])e[lr]|eier", "~n ~s"),
    ("en", "ens"),
    ("(?<!e)in", "innen ine inen"),
    ("[ao]", "~s en"),
    ("ei", "eien"),
    ("[iuy]", "~s"),
    ("us", "usse ussen"),
    ("", "e en s es"),
)
UMLAUTS = {"a": "ä", "o": "ö", "u": "ü", "au": "äu"}

RUSSIAN_ADJECTIVE_PATTERN = re.compile("([ыио]й|[ая]я|[оеыи]е)$")
RUSSIAN_ADJECTIVE_RULES: SuffixRules = (
    ("(?<=[кгх])[ио]й|(?<=[кгх])(ая|ое|ие)", "ого ому им ом ой ую ие их ими"),
    ("[ыо]й|(?<![жшщч])ая|ое|ые", "ого ому ым ом ой ую ые ых ыми"),
    ("ий|[ая]я|[еи]е", "его ему им ем ей юю ую ие их ими"),
)
RUSSIAN_NOUN_RULES: SuffixRules = (
    ("[ёо]нок", "ёнка ёнку ёнком ёнке онка онку онком ята ят ятами ятах ата ат атами"),
    ("(?<=[бвджзлмнпрстфчш])ка", "ки ке ку кой ок ек кам ками ках"),
    ("[йь]ка", "^и ^е ^у ^ой ек ^ам ^ами ^ах"),
    ("(?<=[кгхжшчщ])а", "и е у ой ей - ам ами ах"),
    ("а", "ы е у ой ей - ам ами ах"),
    ("(?<=[аеи])я", "и е ю ей ёй й ям ями ях"),
    ("ня", "ни не ню ней ен ень нь ням нями нях"),
    ("я", "и е ю ей ь ям ями ях"),
    ("(?<=[клмнр])ло", "ла лу лом ле ел л лам лами лах"),
    ("кно", "кна кну кном кне кон кнам кнами кнах"),
    ("о", "а у ом е - ам ами ах"),
    ("(?<=[цщ])е", "а у ем - ам ами ах"),
    ("(?<=и)е", "я ю ем и й ям ями ях"),
    ("[её]", "я ю ем ей ям ями ях"),
    ("ень", "ня ню нем не ни ней нями нях еня еню енем ене ени еней енью енями енях"),
    ("ь", "я ю ем ём е и ей ью ям ями ях ам ами ах"),
    ("ей", "ья ью ьём ье ьи ьев ьями ея ею еем ее еи еев еями еях"),
    ("й", "я ю ем е и ев ям ями ях"),
    ("ки", "ков ок ек кам ками ках"),
    ("[ыи]", "- ов ей ам ами ах ям ями ях"),
    ("[кгхжшчщ]", "~а ~у ~ом ~ем ~е ~и ~ов ~ей ~ам ~ами ~ах"),
    ("", "а у ом ем е ы ов ев ам ами ах"),
)
# A masculine noun drops this vowel before an ending.
RUSSIAN_FLEETING_VOWEL_PATTERN = re.compile("(?<=...)[оё](?=к$)|е(?=ц$)|(?<=..)ё(?=[лр]$)|е(?=л$)")


def inflect_name(name: str, language: str) -> set[str]:
    """Return the plural and case forms of the lower-case noun phrase `name`."""
    words = re.split("[ '-]", name)
    if language in PLURAL_RULES:
        word_forms = inflect_romance_words(words, PLURAL_RULES[language])
    elif language == "de":
        adjectives = [replace_suffix(word, (("e[rs]?", "e en er es em"),)) for word in words[:-1]]
        word_forms = [*adjectives, inflect_german_noun(words[-1])]
    elif language == "ru":
        word_forms = inflect_russian_words(words, is_compound="-" in name and " " not in name)
    else:
        return {name}
    return {" ".join(combination) for combination in product(*word_forms)}


def replace_suffix(word: str, rules: SuffixRules) -> set[str]:
    """Return `word` and its forms by the first of `rules` that matches.

    In a replacement, "~" is the matched suffix, "^" is that less its last letter, and "-" is empty.
    """
    for pattern, replacements in rules:
        if match := re.search(f"(?:{pattern})$", word):
            endings = replacements.replace("~", match[0]).replace("^", match[0][:-1]).split()
            return {word, *(word[: match.start()] + ending.strip("-") for ending in endings)}
    return {word}


def inflect_romance_words(words: list[str], rules: SuffixRules) -> list[set[str]]:
    """Return the forms of each of `words`. Those from the first preposition on are invariable."""
    return [
        replace_suffix(word, rules) if PREPOSITIONS.isdisjoint(words[: index + 1]) else {word}
        for index, word in enumerate(words)
    ]


def inflect_german_noun(noun: str) -> set[str]:
    stem = re.sub("(au|[aou])(?=[^aeiou]+(e[lnr])?$)", lambda match: UMLAUTS[match[0]], noun)
    if noun.endswith(GERMAN_UMLAUT_PLURALS):
        return {noun, f"{noun}s", stem, f"{stem}n"}
    if noun.endswith(GERMAN_ER_PLURALS) and not noun.endswith(("rei", "gei", "brei")):
        return {noun, f"{noun}s", f"{noun}es", f"{stem}er", f"{stem}ern"}
    forms = replace_suffix(noun, GERMAN_RULES)
    if not re.search("(?<![ie])e[lnr]$|e$", noun):
        forms |= {f"{stem}e", f"{stem}en"}
    return forms


def inflect_russian_words(words: list[str], *, is_compound: bool) -> list[set[str]]:
    """Return the forms of each of `words`. Those after the first noun are invariable.

    In a hyphenated compound, only the last word is inflected.
    """
    word_forms = [{word} for word in words]
    for index in range(len(words) - 1 if is_compound else 0, len(words)):
        word = words[index]
        is_last = index == len(words) - 1
        is_adjective = (
            word.endswith(("ая", "ое")) if is_last else RUSSIAN_ADJECTIVE_PATTERN.search(word)
        )
        if is_adjective:
            word_forms[index] = replace_suffix(word, RUSSIAN_ADJECTIVE_RULES)
            continue
        word_forms[index] = replace_suffix(word, RUSSIAN_NOUN_RULES)
        replacement = "ь" if word.endswith(("лец", "лёк", "рёк", "нёк")) else ""
        stem = RUSSIAN_FLEETING_VOWEL_PATTERN.sub(replacement, word)
        word_forms[index] |= replace_suffix(stem, RUSSIAN_NOUN_RULES) - {stem}
        break
    return word_forms
