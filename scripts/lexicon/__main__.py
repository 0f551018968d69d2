"""Derive the word tables: python -m scripts.lexicon /usr/share/dict

It needs Debian's wamerican and wbritish, and `pip install faker opencc`.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from scripts.lexicon.inflection import inflect_name
from semblant.common.text_folding import fold_text
from semblant.ontology.lexicon import LEXICON_FILE_NAME, ROLES, build_lexicon_key
from semblant.ontology.taxonomy import Taxonomy
from semblant.ontology.vocabulary import ONTOLOGY_DATA_DIRECTORY, split_words
from semblant.ontology.word_tables import (
    COMMON_WORD,
    ENGLISH_FILE_NAME,
    FAMILY_NAME,
    GIVEN_NAME,
    HOMOGRAPH,
    NAMES_FILE_NAME,
    PROPER_NOUN,
)

SOURCE_DIRECTORY = Path(__file__).parent
COLUMN_LANGUAGES = ("de", "fr", "es", "it", "pt", "ru", "ja", "zh")
GERMAN_TRANSLITERATION = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
HIRAGANA_TO_KATAKANA = {code_point: code_point + 0x60 for code_point in range(0x3041, 0x3097)}
KATAKANA_TO_HIRAGANA = {katakana: hiragana for hiragana, katakana in HIRAGANA_TO_KATAKANA.items()}
MIN_HIRAGANA_VARIANT_LENGTH = 3  # a shorter one is too often another word

Entry = tuple[str, str, str]  # spelling, language, concept name or role


def read_lines(file_name: str) -> list[str]:
    """Return the lines of a source list, without comments and empty lines."""
    lines = (SOURCE_DIRECTORY / file_name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def read_words(file_name: str) -> list[str]:
    return " ".join(read_lines(file_name)).split()


def iterate_nouns() -> Iterator[Entry]:
    """Yield each name of nouns.txt as it is written there, with any leading "="."""
    taxonomy = Taxonomy()
    for line in read_lines("nouns.txt"):
        label, *columns = line.split("|")
        concept = taxonomy.find_concept(label)
        if concept is None:
            raise ValueError(f"nouns.txt has a label that is not in the vocabulary: {label}")
        for language, names in zip(COLUMN_LANGUAGES, columns, strict=True):
            for name in filter(None, names.lower().split(",")):
                yield name, language, concept.name


def iterate_entries() -> Iterator[Entry]:
    """Yield the function words, then the listed nouns, then their inflected forms."""
    for line in read_lines("function-words.txt"):
        language, role, words = line.split("|")
        for word in words.split():
            yield word.replace("_", " "), language, role
    nouns = list(iterate_nouns())
    for name, language, concept in nouns:
        yield name.removeprefix("="), language, concept
    for name, language, concept in nouns:
        if not name.startswith("="):
            for form in sorted(inflect_name(name, language)):
                yield form, language, concept


def iterate_spelling_variants(
    entries: list[Entry], english_words: Mapping[str, str]
) -> Iterator[Entry]:
    """Yield `entries` without accents, in the other kana, and in traditional characters."""
    from opencc import OpenCC

    converters = [OpenCC(configuration) for configuration in ("s2t", "s2tw", "s2hk")]
    for spelling, language, meaning in entries:
        if language == "zh":
            variants = [converter.convert(spelling) for converter in converters]
        elif language == "ja":
            variants = list_kana_variants(spelling) if meaning not in ROLES else []
        else:
            variants = [fold_text(spelling)]
            if language == "de":
                variants.append(spelling.translate(GERMAN_TRANSLITERATION))
        for variant in variants:
            if english_words.get(variant) != COMMON_WORD:  # "thé" must not make "the" French
                yield variant, language, meaning


def list_kana_variants(spelling: str) -> list[str]:
    variants = [spelling.translate(HIRAGANA_TO_KATAKANA)]
    if len(spelling) >= MIN_HIRAGANA_VARIANT_LENGTH:
        variants.append(spelling.translate(KATAKANA_TO_HIRAGANA))
    return variants


def build_lexicon(english_words: Mapping[str, str]) -> dict[str, str]:
    """Return the meanings of each key. In one language, the first entry for a key wins."""
    entries = list(iterate_entries())
    meanings_by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for spelling, language, meaning in (
        *entries,
        *iterate_spelling_variants(entries, english_words),
    ):
        meanings_by_key[build_lexicon_key(split_words(spelling))].setdefault(language, meaning)
    return {
        key: " ".join(f"{language}:{meaning}" for language, meaning in meanings.items())
        for key, meanings in meanings_by_key.items()
    }


def build_english_words(dictionary_directory: Path) -> dict[str, str]:
    """Return the kind of each word of SCOWL and of the vocabulary, keyed in lower case."""
    words = [
        word
        for file_name in ("american-english", "british-english")
        for word in (dictionary_directory / file_name).read_text(encoding="utf-8").split()
        if word.isalpha() and (len(word) > 1 or word == "a")
    ]
    for concept in Taxonomy():
        if concept.prompt:
            words += " ".join((concept.label, *concept.synonyms)).replace("-", " ").split()
    kinds = {fold_text(word): PROPER_NOUN for word in words}
    kinds |= {word: COMMON_WORD for word in words if word.islower()}
    kinds |= dict.fromkeys(read_words("not-english.txt"), PROPER_NOUN)
    kinds |= dict.fromkeys(read_words("english-homographs.txt"), HOMOGRAPH)
    return kinds


def build_personal_names() -> dict[str, str]:
    """Return the kind of each one-word name of Faker's locales and of given-names.txt, folded."""
    from faker.providers import person

    providers = [
        import_module(f"{person.__name__}.{module.name}").Provider
        for module in iter_modules(person.__path__)
    ]
    kinds = {}
    for attribute, kind in (("last_names", FAMILY_NAME), ("first_names", GIVEN_NAME)):
        for provider in providers:
            names = getattr(provider(None), attribute)
            kinds |= {fold_text(name): kind for name in names if name.isalpha() and len(name) > 1}
    return kinds | dict.fromkeys(map(fold_text, read_words("given-names.txt")), GIVEN_NAME)


def write_table(file_name: str, values_by_key: Mapping[str, str]) -> None:
    lines = sorted(f"{key}\t{value}\n".encode() for key, value in values_by_key.items())
    Path(ONTOLOGY_DATA_DIRECTORY, file_name).write_bytes(b"".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dictionary_directory", type=Path)
    english_words = build_english_words(parser.parse_args().dictionary_directory)
    write_table(ENGLISH_FILE_NAME, english_words)
    write_table(LEXICON_FILE_NAME, build_lexicon(english_words))
    write_table(NAMES_FILE_NAME, build_personal_names())


if __name__ == "__main__":
    main()
