"""Build labelled texts for the model that recognizes personal names and nonsense."""

from pathlib import Path
from random import Random
from string import ascii_lowercase, digits

from semblant.ontology.lexicon import LEXICON_FILE_NAME
from semblant.ontology.vocabulary import ONTOLOGY_DATA_DIRECTORY
from semblant.ontology.word_tables import (
    COMMON_WORD,
    ENGLISH_FILE_NAME,
    FAMILY_NAME,
    GIVEN_NAME,
    NAMES_FILE_NAME,
    PROPER_NOUN,
)

KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
ONSETS = "b bl br d dr f fl fr g gl gr j k kl kr m n p pl qu r sk sn spl t thr v w wr z zl".split()
RIMES = "ab ax arb emp ert ib ig imp ix ob og omp onk oob orp ub ump urb urg uzz".split()
ENDINGS = ("", "", "le", "el", "er", "nax", "ix", "ish", "o", "ly", "on")
# Model-written: names that are also English words, on either side of the decision.
NAME_WORDS = """John Peter Mike Tom Ben Bob Mark Bill Jack Frank Grace Sally Molly Maria Josh Harry
    Nick Matt Will Max Lily Laura Martin Billy Ted Ken Jimmy Terry Sue Carol Victor Eve""".split()
THING_WORDS = """summer autumn winter amber ruby pearl jade violet hazel ivory crystal angel joy
    sunny hunter prince princess king queen dawn sage willow heather jasmine scarlet sandy rocky
    misty love baker cook bride marine indigo coral cherry storm ocean spring""".split()


def read_table(file_name: str) -> dict[str, str]:
    lines = Path(ONTOLOGY_DATA_DIRECTORY, file_name).read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def list_keys(table: dict[str, str], value: str) -> list[str]:
    return [key for key in table if table[key] == value]


def build_examples() -> dict[str, list[str]]:
    """Return texts by group. The groups other than "name" and "nonsense" can be depicted."""
    random = Random(0)
    english_words = read_table(ENGLISH_FILE_NAME)
    long_words = [word for word in list_keys(english_words, COMMON_WORD) if len(word) > 5]
    foreign_words = [key for key in read_table(LEXICON_FILE_NAME) if key.isalpha() and key < "z"]
    lines = Path(__file__).with_name("depictable-names.txt").read_text("utf-8").splitlines()
    return {
        "name": NAME_WORDS + generate_names(random, set(list_keys(english_words, PROPER_NOUN))),
        "nonsense": [generate_nonsense(random) for _ in range(360)],
        "proper noun or foreign word": [
            text for line in lines if line[0] != "#" for text in line.split(", ")
        ],
        "inflected foreign word": random.sample(foreign_words, 100),
        "English word": THING_WORDS,
        "typing error": [mistype_word(random, word) for word in random.sample(long_words, 120)],
    }


def generate_names(random: Random, proper_nouns: set[str]) -> list[str]:
    """Return given names and full names. Those that SCOWL lists are the commoner ones."""
    names = read_table(NAMES_FILE_NAME)
    given_names, family_names = list_keys(names, GIVEN_NAME), list_keys(names, FAMILY_NAME)
    common_given_names = [name for name in given_names if name in proper_nouns]
    common_family_names = [name for name in family_names if name in proper_nouns]
    texts = random.sample(common_given_names, 260) + random.sample(given_names, 160)
    for first_names, last_names in (
        (common_given_names, common_family_names),
        (given_names, family_names),
    ):
        latin_names = [name for name in last_names if name.isascii()]
        texts += [
            f"{name} {random.choice(latin_names)}"
            for name in random.sample(first_names, 100)
            if name.isascii()
        ]
    return list(dict.fromkeys(texts))


def generate_nonsense(random: Random) -> str:
    """Return a run of keys, random characters, or one to three invented words."""
    length = random.randint(4, 12)
    row = random.choice(KEYBOARD_ROWS)
    start = random.randrange(len(row) - 3)
    word_count = random.choice((1, 1, 2, 2, 3))
    return random.choice(
        [
            row[start : start + length] + random.choice(("", row[:3], row[-3:])),
            "".join(random.choices(row + KEYBOARD_ROWS[1], k=length)),
            " ".join("".join(random.choices(ascii_lowercase, k=length)) for _ in range(word_count)),
            "".join(random.choices(ascii_lowercase + digits + "#$%&", k=length + 2)),
            *(" ".join(generate_word(random) for _ in range(word_count)) for _ in range(2)),
        ]
    )


def generate_word(random: Random) -> str:
    return "".join(random.choice(parts) for parts in (ONSETS, RIMES, ENDINGS))


def mistype_word(random: Random, word: str) -> str:
    index = random.randrange(1, len(word) - 1)
    head, letter, tail = word[:index], word[index], word[index + 1 :]
    edits = (tail, tail[0] + letter + tail[1:], letter * 2 + tail, random.choice("aeiou") + tail)
    return head + random.choice(edits)
