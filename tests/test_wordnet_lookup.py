"""The lemma index gives the results of a scan, and only bulk lookups build it."""

import json

from support import run_python_code, write_solid_picture
from test_keywords import build_keyword_packet

from semblant.ontology import wordnet
from semblant.ontology.vocabulary import normalize_phrase, split_words

LOOKUP_SCRIPT = """
import json, sys
from semblant.ontology import wordnet
wordnet.MAX_UNINDEXED_LOOKUPS = int(sys.argv[1])
senses_by_phrase = [wordnet.find_noun_senses(phrase) for phrase in sys.argv[2:]]
print(json.dumps([[sense.name for sense in senses] for senses in senses_by_phrase]))
"""
SEARCH_SCRIPT = """
from semblant.ontology import taxonomy
from semblant.ontology import wordnet
taxonomy.Taxonomy().suggest_alternatives("aardwolves")
print(wordnet._build_lemma_index.cache_info().currsize)
"""


def test_the_index_agrees_with_a_scan():
    names = list(wordnet.load_extended_nouns().rows)[::2000]
    phrases = [normalize_phrase(wordnet.find_synset(name).lemmas[-1][0]) for name in names]
    phrases += ["dog", "jack o lantern", "a m", "xyzzy"]
    scanned = json.loads(run_python_code(LOOKUP_SCRIPT, len(phrases), *phrases))
    assert scanned[-4][0] == "dog.n.01"
    assert json.loads(run_python_code(LOOKUP_SCRIPT, 0, *phrases)) == scanned


def test_one_unknown_word_builds_no_index():
    assert run_python_code(SEARCH_SCRIPT).strip() == "0"


def test_unknown_keywords_cause_a_bounded_number_of_scans(lib, tmp_path, monkeypatch):
    scanned_phrases = []
    scan_rows = wordnet._scan_rows
    monkeypatch.setattr(
        wordnet, "_scan_rows", lambda phrase: scanned_phrases.append(phrase) or scan_rows(phrase)
    )
    path = write_solid_picture(tmp_path / "photos/red.png")
    keywords = [*(f"guest{number}" for number in range(500)), "aardwolf"]
    path.with_suffix(".xmp").write_bytes(build_keyword_packet(keywords))
    lib.index(path.parent, objects=False)
    assert len(scanned_phrases) <= wordnet.MAX_UNINDEXED_LOOKUPS
    assert len(lib.search(where="guest499 and given:mammal")) == 1


def test_ascii_phrases_are_split_like_others():
    text = "".join(f"Ab{chr(code)}9" for code in range(128))
    assert normalize_phrase(text) == " ".join(word.text for word in split_words(text))
