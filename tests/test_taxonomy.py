import gzip
import runpy
import subprocess
import sys
import time
import unicodedata
import zipfile
from pathlib import Path

import pytest

from semblant.errors import InputError
from semblant.ontology import definitions, wordnet
from semblant.ontology.definitions import find_definition
from semblant.ontology.taxonomy import Concept, Taxonomy
from semblant.ontology.vocabulary import ONTOLOGY_DATA_DIRECTORY, Vocabulary, normalize_phrase

WORDNET_DIRECTORY = Path("/usr/share/wordnet")
needs_wordnet = pytest.mark.skipif(
    not (WORDNET_DIRECTORY / "data.noun").exists(), reason="needs WordNet"
)

COCO_CLASS_NAMES = """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign
    parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella
    handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove
    skateboard surfboard tennis_racket bottle wine_glass cup fork knife spoon bowl banana apple
    sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant bed
    dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
    refrigerator book clock vase scissors teddy_bear hair_drier toothbrush
""".split()


@pytest.fixture(scope="module")
def taxonomy():
    return Taxonomy()


def parse_pairs(text):
    return [tuple(pair.split(":")) for pair in text.split()]


def test_the_vocabulary_is_large_and_each_name_finds_its_concept(taxonomy):
    tagged = [concept for concept in taxonomy if concept.prompt]
    assert len(tagged) >= 1500
    assert len({concept.prompt for concept in tagged}) == len(tagged)
    vocabulary = Vocabulary()
    for concept in taxonomy:
        assert taxonomy.find_concept(concept.name) == concept
        if vocabulary.has_name(concept.name):
            for word in (concept.label, *concept.synonyms):
                assert taxonomy.find_concept(word) == concept


def test_the_hierarchy_has_one_root_and_no_cycle(taxonomy):
    assert taxonomy.get_subtree("entity.n.01") == {concept.name for concept in taxonomy}
    for concept in taxonomy:
        assert all(
            concept.name not in (parent, *taxonomy.get_ancestors(parent))
            for parent in concept.parents
        )
        assert all(part in taxonomy for part in concept.parts)
    assert taxonomy.get_ancestors("poodle.n.01")[0] == "dog.n.01"


def test_each_edit_removes_a_link_that_wordnet_has():
    vocabulary = Vocabulary()
    for name in vocabulary.rows:
        for edit in vocabulary.get_entry(name).parent_edits:
            assert edit[0] == "+" or edit[1:] in wordnet.load_core_nouns()[name].hypernyms


def test_detector_classes_are_tagged_and_none_is_an_ancestor_of_another(taxonomy):
    names = {taxonomy.find_concept(word).name for word in COCO_CLASS_NAMES}
    assert len(names) == 80
    for name in names:
        assert taxonomy[name].prompt
        assert names.isdisjoint(taxonomy.get_ancestors(name))


@pytest.mark.parametrize(
    ("words", "expected_name"),
    parse_pairs(
        """mouse:mouse.n.04 mice:mouse.n.04 mouse.n.01:mouse.n.01 kite:kite.n.03 tie:necktie.n.01
        orange:orange.n.01 cow:cattle.n.01 bus:bus.n.01 buses:bus.n.01 knives:knife.n.01
        people:person.n.01 children:child.n.01 glasses:spectacles.n.01 Wine-Glasses:wineglass.n.01
        SOFA:sofa.n.01 puppies:puppy.n.01 snowmen:snowman.n.01 dining_table:dining_table.n.01
        auto:car.n.01 machine:machine.n.01 teddybear:teddy.n.01 café:cafe.n.01 Stop_Sign:stop_sign
        carnivores:carnivore.n.01 chests_of_drawers:chest_of_drawers.n.01"""
    ),
)
def test_word_resolves_to_its_depictable_sense(taxonomy, words, expected_name):
    assert taxonomy.find_concept(words).name == expected_name


@pytest.mark.parametrize("words", ["frank", "mike", "", " - ", "cares", "aardvark", "\0", "\ud800"])
def test_unknown_words_resolve_to_no_concept(taxonomy, words):
    assert taxonomy.find_concept(words) is None
    assert taxonomy.suggest_alternatives(words)


@pytest.mark.parametrize(
    ("word", "group"),
    parse_pairs(
        """poodle:dog puppy:dog kitten:cat taxi:car polar_bear:bear ship:boat sailboat:boat
        smartphone:cell_phone tennis_ball:sports_ball locomotive:train duck:bird mug:cup
        drinking_glass:cup bus:vehicle train:vehicle apple:food broccoli:food pizza:food cake:food
        teddy_bear:toy bench:furniture bed:furniture sea:water river:water rose:flower palm:tree
        house:building tv:electronics baby:person"""
    ),
)
def test_hyponyms_are_in_the_subtree_of_their_group(taxonomy, word, group):
    assert taxonomy.find_concept(word).name in taxonomy.get_subtree(
        taxonomy.find_concept(group).name
    )


@pytest.mark.parametrize(
    ("word", "group"),
    parse_pairs(
        """wheelchair:chair koala:bear teddy_bear:bear skateboard:vehicle shopping_cart:vehicle
        car:container person:animal lion:cat lynx:cat chicken:mammal pancake:cake hammock:bed
        submarine:boat beer:food"""
    ),
)
def test_misleading_hypernym_links_are_removed(taxonomy, word, group):
    assert taxonomy.find_concept(group).name not in taxonomy.get_ancestors(
        taxonomy.find_concept(word).name
    )


def test_people_are_not_tagged_by_kind(taxonomy):
    assert {taxonomy[name].label for name in taxonomy.get_subtree("person.n.01")} == {
        "person",
        "child",
        "baby",
    }
    for words in ("woman", "men", "doctors", "Muslim", "girl", "female", "nipper"):
        assert taxonomy.find_concept(words) is None
        assert taxonomy.find_wordnet_concept(words) is None
        assert "people by kind" in taxonomy.suggest_alternatives(words)


def test_suggestions_offer_a_spelling_or_a_broader_concept(taxonomy):
    assert "Did you mean dog?" in taxonomy.suggest_alternatives("dgo")
    assert "giraffe" in taxonomy.suggest_alternatives("girafe")
    assert "is mammal" in taxonomy.suggest_alternatives("aardvarks")
    assert "semblant teach" in taxonomy.suggest_alternatives("qzxv")


def test_find_wordnet_concept_searches_all_of_wordnet(taxonomy):
    assert taxonomy.find_wordnet_concept("mouse") == taxonomy.find_concept("mouse")
    assert taxonomy.find_wordnet_concept("qzxv") is None
    aardvark = taxonomy.find_wordnet_concept("Aardvarks")
    assert aardvark.name == "aardvark.n.01"
    assert aardvark.prompt is None
    assert aardvark.name not in taxonomy
    assert aardvark.name in Taxonomy([aardvark]).get_subtree("animal.n.01")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A hot dog and two Wine Glasses", ["hot dog", "Wine Glasses"]),
        ("it is hot, dogs sleep", ["dogs"]),
        ("a photo of a whole group of objects", []),
        ("I can see a can", ["can"]),
        ("an orange car and an orange", ["car", "orange"]),
        ("the cat's t-shirt", ["cat", "t-shirt"]),
        ("Straße cafe\u0301 dog", ["cafe\u0301", "dog"]),
    ],
)
def test_find_mentions_returns_the_spans_of_concepts(taxonomy, text, expected):
    assert [text[start:end] for _, start, end in taxonomy.find_mentions(text)] == expected


def test_long_input_is_quick(taxonomy):
    start = time.process_time()
    taxonomy.suggest_alternatives("x" * 10_000)
    assert len(taxonomy.find_mentions("hot dog " * 5_000)) == 5_000
    assert time.process_time() - start < 3


def test_custom_concepts_take_precedence_in_any_script():
    labels = {"mine": "Mouse", "zoe": "Zoë", "sharik": "Шарик", "tama": "たま", "moti": "मोती"}
    custom_concepts = [
        Concept(name, label, ("basenji.n.01",), label) for name, label in labels.items()
    ]
    taxonomy = Taxonomy([Concept("pup", "Little Zoë", ("zoe",), None), *custom_concepts])
    for name, label in labels.items():
        assert taxonomy.find_concept(unicodedata.normalize("NFD", label.upper())).name == name
        assert taxonomy.find_mentions(f"see {label}!") == [(taxonomy[name], 4, 4 + len(label))]
    mentions = taxonomy.find_mentions("庭のたまです")
    assert [concept.name for concept, *_ in mentions] == ["garden.n.01", "tama"]
    assert taxonomy.get_ancestors("pup")[:3] == ("zoe", "basenji.n.01", "dog.n.01")
    assert taxonomy.find_concept("computer mouse").name == "mouse.n.04"
    assert normalize_phrase("मोती") != normalize_phrase("माता")


def test_an_unknown_parent_is_refused():
    with pytest.raises(InputError, match="nothing"):
        Taxonomy([Concept("rex", "Rex", ("nothing.n.09",), None)])


def test_a_search_does_not_load_the_large_table():
    code = """if True:
        from semblant.ontology import taxonomy
        from semblant.ontology import wordnet
        concepts = taxonomy.Taxonomy()
        concepts.find_mentions("aardvarks and dogs")
        concepts.find_concept("aardvark")
        concepts.get_subtree("dog.n.01")
        assert not wordnet.load_extended_nouns.cache_info().currsize
    """
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_wordnet
def test_the_shipped_tables_are_what_the_script_derives():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "wordnet.py"))
    for name, text in script["derive_noun_tables"](WORDNET_DIRECTORY).items():
        shipped = Path(ONTOLOGY_DATA_DIRECTORY, name).read_bytes()
        is_current = (
            gzip.decompress(shipped) if name.endswith(".gz") else shipped
        ) == text.encode()
        assert is_current, f"{name} is stale: run scripts/wordnet.py"


@needs_wordnet
def test_definitions_come_from_the_installed_wordnet(taxonomy):
    assert find_definition(taxonomy["dog.n.01"]).endswith("occurs in many breeds")
    assert find_definition(taxonomy["stop_sign"]) is None
    assert all(find_definition(concept) for concept in taxonomy if concept.wordnet_offset)


def test_definitions_are_read_from_a_zip_and_checked(tmp_path, monkeypatch):
    archive = tmp_path / "wordnet.zip"
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("wordnet/data.noun", 'head\n00000005 05 n 01 Dog 0 000 | a pet; "woof"  \n')
    monkeypatch.setattr(
        definitions, "_iterate_wordnet_paths", lambda: [tmp_path / "absent", archive]
    )
    assert find_definition(Concept("dog.n.01", "dog", (), None, 5)) == "a pet"
    assert find_definition(Concept("cat.n.01", "cat", (), None, 5)) is None
    assert find_definition(Concept("dog.n.01", "dog", (), None, 9)) is None
