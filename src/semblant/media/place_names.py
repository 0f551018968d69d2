"""Read the names of the sublocation, city, region and country from XMP and IPTC."""

from collections.abc import Iterator

from semblant.media.xmp import XmpPacket

# Each table has the alternatives for the sublocation, city, region and country, in that order.
_XMP_PROPERTIES = (
    ("Iptc4xmpCore:Location",),
    ("photoshop:City",),
    ("photoshop:State",),
    ("photoshop:Country", "Iptc4xmpCore:CountryCode"),
)
_XMP_STRUCT_FIELDS = (
    ("Iptc4xmpExt:Sublocation",),
    ("Iptc4xmpExt:City",),
    ("Iptc4xmpExt:ProvinceState",),
    ("Iptc4xmpExt:CountryName", "Iptc4xmpExt:CountryCode"),
)
_IPTC_DATASETS = ((92,), (90,), (95,), (101, 100))


def read_place_names(xmp: XmpPacket, iptc_values: dict[int, list[str]]) -> list[str] | None:
    """Return [sublocation, city, region, country] from the first source that has any, or None.

    A missing name is an empty string. XMP takes precedence over IPTC.
    """
    return next(filter(any, _iterate_sources(xmp, iptc_values)), None)


def _iterate_sources(xmp: XmpPacket, iptc_values: dict[int, list[str]]) -> Iterator[list[str]]:
    """Yield the four names of each source, in order of precedence."""
    yield [_select_name([*map(xmp.get_values, names)]) for names in _XMP_PROPERTIES]
    for property_name in ("Iptc4xmpExt:LocationShown", "Iptc4xmpExt:LocationCreated"):
        for fields in xmp.iterate_structs(property_name):
            yield [
                _select_name([[fields.get(name, "")] for name in names])
                for names in _XMP_STRUCT_FIELDS
            ]
    yield [_select_name([*map(iptc_values.get, datasets)]) for datasets in _IPTC_DATASETS]


def _select_name(alternatives: list[list[str] | None]) -> str:
    """Return the first value in `alternatives` that is not blank, or else an empty string."""
    names = (name.strip() for values in alternatives for name in values or ())
    return next(filter(None, names), "")
