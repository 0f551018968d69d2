"""Find the names of people, pets and places in XMP: tags, regions and keyword hierarchies."""

import re
from collections.abc import Iterable, Iterator

from semblant.datatypes.metadata import ProperNames
from semblant.media.xmp import XmpPacket
from semblant.media.xmp_keywords import (
    KeywordLists,
    fold_keyword_case,
    join_keywords,
    normalize_single_line,
)

# The hierarchy levels, case-folded, below which keywords are names. Programs translate them.
CATEGORY_KEYWORDS = {
    "person": """people person persons faces names family friends who personen menschen familie
        personnes famille personas gente familia persone famiglia pessoas família mensen personer
        henkilöt ihmiset ludzie osoby lidé emberek kişiler люди 人物 人 사람 인물""",
    "pet": "pets haustiere mascotas huisdieren",
    "place": "places place locations location where orte lieux lugares luoghi plaatsen места",
}
CATEGORIES = {word: name for name, words in CATEGORY_KEYWORDS.items() for word in words.split()}
REGION_CATEGORIES = {"face": "person", "pet": "pet"}

# Below a person category, the keywords under these levels are subjects again.
_EVENT_WORDS = frozenset(
    """birthday birthdays wedding weddings anniversary christmas xmas easter halloween thanksgiving
    holiday holidays vacation vacations trip trips travel party parties event events reunion
    graduation picnic celebration celebrations geburtstag hochzeit weihnachten ostern urlaub feier
    anniversaire mariage vacances fête cumpleaños boda navidad vacaciones fiesta compleanno
    matrimonio vacanze festa aniversário casamento férias verjaardag bruiloft vakantie""".split()
)
# What digiKam and Picasa call a face that has no name.
_PLACEHOLDER_NAMES = ("unknown", "unconfirmed", "ignored", "ffffffffffffffff")
PERSON_PROPERTY = "Iptc4xmpExt:PersonInImage"
_REGION_PROPERTIES = ("mwg-rs:Regions", "MP:RegionInfo")


def find_proper_names(packet: XmpPacket, keyword_lists: KeywordLists) -> ProperNames:
    """Return the category of each case-folded name in a picture's XMP.

    Reads the keyword hierarchy, `PersonInImage`, and MWG and Microsoft face regions. A group is a
    level between a category and a person, such as Smith in Family|Smith|Anna.
    """
    names = {fold_keyword_case(name): category for name, category in _iterate_tagged_names(packet)}
    paths = [
        tuple(map(fold_keyword_case, path)) for path in keyword_lists.list_user_keyword_paths()
    ]
    parent_levels = {level for path in paths for level in path[:-1]}
    for path in paths:
        category = ""
        for level in path:
            words = re.findall(r"[^\W\d_]+", level)
            is_parent = level in parent_levels
            if level_category := CATEGORIES.get(" ".join(words)):
                category = level_category
            elif category == "person" and _is_event(words, is_parent):
                category = ""  # Family|Birthday|Cake
            elif category == "person" and (is_parent or level in _PLACEHOLDER_NAMES):
                names[level] = "group"
            elif category:
                names[level] = category
    return names


def read_tagged_people(packet: XmpPacket) -> str | None:
    """Return the joined names in `PersonInImage` and face regions; None if `packet` has neither."""
    if not any(map(packet.find_elements, (PERSON_PROPERTY, *_REGION_PROPERTIES))):
        return None
    tagged_names = _iterate_tagged_names(packet)
    return join_person_names(name for name, category in tagged_names if category == "person")


def join_person_names(names: Iterable[str]) -> str:
    """Return the distinct `names` as `Metadata.people` stores them, without placeholders."""
    return join_keywords(
        name for name in map(normalize_single_line, names) if name.lower() not in _PLACEHOLDER_NAMES
    )


def _is_event(words: list[str], is_parent: bool) -> bool:
    """Return whether a keyword level that consists of `words` names an event, such as a wedding.

    A leaf (not `is_parent`) of several words never does, because it may be a name: Billie Holiday.
    """
    return (is_parent or len(words) == 1) and not _EVENT_WORDS.isdisjoint(words)


def _iterate_tagged_names(packet: XmpPacket) -> Iterator[tuple[str, str]]:
    """Yield (name, category) for `PersonInImage` and each named face or pet region."""
    for person in packet.get_values(PERSON_PROPERTY) or ():
        yield normalize_single_line(person), "person"
    for property_name in _REGION_PROPERTIES:
        for fields in packet.iterate_structs(property_name):
            name = fields.get("mwg-rs:Name") or fields.get("MPReg:PersonDisplayName")
            category = REGION_CATEGORIES.get(fields.get("mwg-rs:Type", "face").lower(), "")
            if name and category:
                yield normalize_single_line(name), category
