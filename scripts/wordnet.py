"""Derive the shipped noun tables from WordNet 3.0: python scripts/wordnet.py /usr/share/wordnet

Run it again after changing the concepts or the parents in vocabulary.tsv.
"""

import argparse
import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from semblant.ontology.vocabulary import ONTOLOGY_DATA_DIRECTORY, Vocabulary
from semblant.ontology.wordnet import CORE_NOUNS_FILE_NAME, EXTENDED_NOUNS_FILE_NAME, Synset

LICENSE_FILE_NAME = "WORDNET-LICENSE"
# The lexicographer files of nouns, which are numbered from 3.
LEXICOGRAPHER_FILES = """top act animal artifact attribute body cognition communication event
    feeling food group location motive object person phenomenon plant possession process quantity
    relation shape state substance time""".split()
OFFENSIVE_USAGES = {"ethnic_slur.n.01", "disparagement.n.01", "obscenity.n.02"}


HYPERNYM_POINTER = "@"
INSTANCE_HYPERNYM_POINTER = "@i"
PART_POINTER = "%p"
USAGE_POINTER = ";u"


def read_records(path: Path) -> Iterator[list[str]]:
    """Yield the fields of each line, without the licence header or the gloss at the line's end."""
    for line in path.read_text(encoding="ascii").splitlines():
        if not line.startswith(" "):
            yield line.partition(" | ")[0].split()


def read_synsets(wordnet_directory: Path) -> dict[str, Synset]:
    """Return every noun synset by its name, such as "dog.n.01"."""
    offsets_by_word = {}
    for word, _, sense_count, *fields in read_records(wordnet_directory / "index.noun"):
        offsets_by_word[word] = fields[-int(sense_count) :]

    def get_sense_number(word: str, offset: str) -> int:
        return offsets_by_word[word].index(offset) + 1

    records = list(read_records(wordnet_directory / "data.noun"))
    names_by_offset = {}
    for offset, _, _, _, first_word, *_ in records:
        word = first_word.lower()
        names_by_offset[offset] = f"{word}.n.{get_sense_number(word, offset):02}"

    synsets = {}
    for offset, file_number, _, hex_word_count, *fields in records:
        words_end = 2 * int(hex_word_count, 16)
        words = dict.fromkeys(word.lower() for word in fields[:words_end:2])
        targets_by_pointer = defaultdict(list)
        for start in range(words_end + 1, len(fields), 4):
            symbol, target_offset, part_of_speech = fields[start : start + 3]
            if part_of_speech == "n":
                pointer = symbol.replace(INSTANCE_HYPERNYM_POINTER, HYPERNYM_POINTER)
                targets_by_pointer[pointer].append(names_by_offset[target_offset])
        is_offensive = not OFFENSIVE_USAGES.isdisjoint(targets_by_pointer[USAGE_POINTER])
        name = names_by_offset[offset]
        synsets[name] = Synset(
            name,
            int(offset),
            "offensive" if is_offensive else LEXICOGRAPHER_FILES[int(file_number) - 3],
            tuple((word, get_sense_number(word, offset)) for word in words),
            tuple(targets_by_pointer[HYPERNYM_POINTER]),
            tuple(targets_by_pointer[PART_POINTER]),
        )
    return synsets


def find_core_names(vocabulary: Vocabulary, synsets: dict[str, Synset]) -> set[str]:
    """Return the names of the vocabulary's concepts and of all their ancestors."""
    visited_names = set()
    pending_names = list(vocabulary.rows)
    while pending_names:
        name = pending_names.pop()
        if name not in visited_names:
            visited_names.add(name)
            entry = vocabulary.get_entry(name)
            if name not in synsets and (entry is None or ".n." in name):
                raise SystemExit(f"vocabulary.tsv names {name}, which WordNet does not have")
            hypernyms = synsets[name].hypernyms if name in synsets else ()
            pending_names.extend(entry.apply_parent_edits(hypernyms) if entry else hypernyms)
    return visited_names


def format_table(synsets: list[Synset], singulars_by_plural: dict[str, list[str]]) -> str:
    """Return a tab-separated line for each synset, an empty line, and one for each plural."""
    lines = []
    for name, offset, category, lemmas, hypernyms, parts in synsets:
        words = " ".join(f"{word}:{sense}" for word, sense in lemmas)
        fields = (name, str(offset), category, words, " ".join(hypernyms), " ".join(parts))
        lines.append("\t".join(fields))
    lines.append("")
    for plural, singulars in singulars_by_plural.items():
        lines.append(f"{plural}\t{' '.join(singulars)}")
    return "\n".join(lines) + "\n"


def derive_noun_tables(wordnet_directory: Path) -> dict[str, str]:
    """Return the text of each shipped file, by file name."""
    with open(wordnet_directory / "data.noun", encoding="ascii") as file:
        header_lines = [line.strip().partition(" ")[2] for line in file if line.startswith(" ")]
    licence_text = "\n".join(header_lines) + "\n"
    if "WordNet 3.0" not in licence_text:
        raise SystemExit(f"{wordnet_directory} does not contain WordNet 3.0")

    synsets = read_synsets(wordnet_directory)
    vocabulary = Vocabulary()
    core_names = find_core_names(vocabulary, synsets)
    core_synsets = [synset for name, synset in synsets.items() if name in core_names]
    extended_synsets = [synset for name, synset in synsets.items() if name not in core_names]

    core_phrases = list(vocabulary.get_concepts_by_phrase())
    core_phrases += [lemma for synset in core_synsets for lemma, _ in synset.lemmas]
    core_words = {word for phrase in core_phrases for word in phrase.replace("_", " ").split()}
    singulars_by_plural = defaultdict(list)
    for plural, *singulars in read_records(wordnet_directory / "noun.exc"):
        singulars_by_plural[plural].extend(singulars)
    core_plurals = {}
    extended_plurals = {}
    for plural, singulars in singulars_by_plural.items():
        if core_words.intersection(singulars):
            core_plurals[plural] = singulars
        else:
            extended_plurals[plural] = singulars
    return {
        CORE_NOUNS_FILE_NAME: format_table(core_synsets, core_plurals),
        EXTENDED_NOUNS_FILE_NAME: format_table(extended_synsets, extended_plurals),
        LICENSE_FILE_NAME: licence_text,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="contains data.noun, index.noun and noun.exc")
    for file_name, text in derive_noun_tables(parser.parse_args().directory).items():
        content = text.encode("ascii")
        if file_name.endswith(".gz"):
            content = gzip.compress(content, mtime=0)
        Path(ONTOLOGY_DATA_DIRECTORY, file_name).write_bytes(content)


if __name__ == "__main__":
    main()
