"""Select the names of places for scripts/gazetteer.py, from GeoNames, CLDR and Natural Earth."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from semblant.locations.names import normalize_place_name
from semblant.ontology.word_tables import is_dictionary_word

LANGUAGES = "en de fr es it pt ru ja zh zh_Hant ko nl pl sv da no fi cs hu ro el tr uk ca".split()
NATURAL_EARTH_LANGUAGES = "en de fr es it pt ru ja zh zht ko nl pl sv hu el tr uk".split()
# GeoNames' codes of continents, and CLDR's.
CONTINENT_CODES = {"AF": "002", "AS": "142", "EU": "150", "NA": "003", "OC": "009", "SA": "005"}
# Informal names that the sources lack, by country code and display name. They are model-written.
INFORMAL_NAMES = {
    ("AE", "United Arab Emirates"): ["UAE", "Emirates"],
    ("BR", "Rio de Janeiro"): ["Rio"],
    ("CN", "China"): ["PRC"],
    ("CZ", "Czechia"): ["Czech Republic"],
    ("FR", "Provence-Alpes-Côte d'Azur"): ["Provence"],
    ("GB", "United Kingdom"): [
        "UK",
        "Britain",
        "Great Britain",
        "Großbritannien",
        "Grande-Bretagne",
    ],
    ("KR", "South Korea"): ["Korea"],
    ("NL", "Netherlands"): ["Holland"],
    ("NZ", "New Zealand"): ["NZ"],
    ("PT", "Faro"): ["Algarve"],
    ("RU", "Russia"): ["Russian Federation"],
    ("TR", "Turkey"): ["Türkiye"],
    ("US", "California"): ["加州"],
    ("US", "Las Vegas"): ["Vegas"],
    ("US", "Los Angeles"): ["LA"],
    ("US", "New York City"): ["NYC", "NY", "New York", "纽约"],
    ("US", "San Francisco"): ["SF"],
    ("US", "United States"): [
        "US",
        "USA",
        "America",
        "United States of America",
        "Amerika",
        "アメリカ",
    ],
    ("US", "Washington"): ["Washington DC"],
}

_GENERIC_WORDS = re.compile(
    "((north|south)?(east|west)?(ern)?|cent(ral|re|er)|upper|lower|far|capital|coast|bay|lakes?"
    "|rivers?|plateaux?|islands?|highlands|gulf|delta|savannah?|oriental|littoral|cascades|plains"
    "|region|province|district|division|department|area|state|city| )+"
)
# Latin, Greek, Cyrillic, kana, Han and Hangul.
_SUPPORTED_SCRIPTS = re.compile("[ -\u04ff\u1e00-\u201f\u3005\u3040-\u9fff\uac00-\ud7af]+")
# The type of a division, which users omit: "Provincia di Siena", "Kent County", "トスカーナ州".
_DIVISION_PREFIX = re.compile(
    r"^(autonome gemeinschaft|provin[cz]i?[ae]?|regi(on[e]?|ao)|departe?[am]+ento?|[ck]anton[e]?"
    r"|county|state|e?stado|distri[ck]t?t?o?|prefe[ct]t?t?ur[ae]|isla|isola|ile|ilha)"
    r"( autonom[ae])? (of |d[eiuoa]l?s? )?(?=...)"
)
_DIVISION_SUFFIX = re.compile(
    r"(?<=..)( (province|region|prefecture|county|district|state|governorate|department|island)"
    r"|自由州|自治州|自治区|地域圏|大区|[州県省市府都島岛县縣郡])$"
)


def read_cldr_names(cldr_directory: Path, subdirectory: str, tag: str) -> dict[str, list[str]]:
    """Return the names in all LANGUAGES of each `tag` element's code, English first."""
    names_by_code = defaultdict(list)
    for language in LANGUAGES:
        if (path := cldr_directory / subdirectory / f"{language}.xml").exists():
            for element in ElementTree.parse(path).iter(tag):
                names_by_code[element.get("type")].append(element.text)
    return names_by_code


def list_feature_names(attributes: dict[str, str]) -> list[str]:
    """Return the names of a Natural Earth feature, English first."""
    columns = [*(f"name_{language}" for language in NATURAL_EARTH_LANGUAGES), "name"]
    return [attributes[column] for column in columns if attributes[column]]


def select_alternate_names(names: Iterable[str]) -> list[str]:
    """Return GeoNames' `names` without airport codes and lower-case machine transliterations."""
    return [
        name
        for name in names
        if not name.isascii() or (len(name) > 2 and name[0].isupper() and not name.isupper())
    ]


def is_common_phrase(key: str) -> bool:
    """Return whether `key` consists of English words, or is too short to be distinctive."""
    if not (key.isascii() and key.islower()):
        return False
    return len(key) <= 2 or all(map(is_dictionary_word, key.split()))


def is_generic_name(name: str) -> bool:
    """Return whether a region's `name`, such as "Central" or "North Coast", is a common phrase."""
    return bool(_GENERIC_WORDS.fullmatch(normalize_place_name(name)))


def create_keys(names: Iterable[str], *, is_division: bool = False) -> set[str]:
    """Return the keys of `names`. Those of a division also appear without its type."""
    keys = {normalize_place_name(name) for name in names if _SUPPORTED_SCRIPTS.fullmatch(name)}
    if is_division:
        keys |= {_DIVISION_PREFIX.sub("", key) for key in keys}
    keys |= {_DIVISION_SUFFIX.sub("", key) for key in keys if is_division or not key.isascii()}
    return {key for key in keys if len(key) > 1}
