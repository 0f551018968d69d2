"""Declare the fields of a library: the built-in ones, those of analyzers, and catalogue columns.

The parser, the evaluator, the SPARQL generator and the RDF and CSV exports have no other list.
"""

from collections.abc import Iterable, Iterator

from semblant.common.field_names import normalize_field_name
from semblant.datatypes.field import Field
from semblant.datatypes.metadata import (
    COLOUR_NAMES,
    FILE_NAME_SOURCE,
    FORMAT_NAMES,
    KEYWORD_SEPARATOR,
    MEDIA_TYPES,
    ORIENTATIONS,
    TAKEN_EXPRESSION,
    UNDECODABLE_SHARPNESS,
)
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME
from semblant.errors import InputError
from semblant.filters.value_types import (
    BOOLEAN,
    DIRECTORY,
    FILE_NAME,
    INTEGER,
    KEYWORD_LIST,
    LOCATION,
    MONTH,
    NUMBER,
    PERIOD,
    RATING,
    TEXT,
    VALUE_TYPES_BY_KIND,
    WORDS,
)
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.taxonomy import load_built_in_taxonomy
from semblant.plugins import load_analyzers

FILE_FIELDS = (
    Field("folder", DIRECTORY, "A file's folder", ("directory",), "file", is_csv_column=False),
    Field(
        "name",
        FILE_NAME,
        "A file's name",
        ("file", "filename", "file name"),
        "file",
        is_csv_column=False,
    ),
)
# CSV columns are in the order of these declarations.
_FORMAT_6_FIELDS = (
    Field("width", INTEGER, "Pixels, upright"),
    Field("height", INTEGER, "Pixels, upright"),
    Field(
        "taken",
        PERIOD,
        "In local time",
        aliases=("date", "date taken", "year"),
        sql_expression=TAKEN_EXPRESSION,
        dublin_core_term="dcterms:created",
    ),
    Field("camera", WORDS, "Its maker and model"),
    Field("lens", WORDS, "Its model"),
    Field("rating", RATING, "Stars; -1 is rejected", aliases=("stars",)),
    Field(
        "colour",
        TEXT._replace(choices=COLOUR_NAMES),
        "The dominant colour",
        aliases=("color", "dominant colour", "dominant color"),
    ),
    Field(
        "title",
        TEXT,
        "From XMP, IPTC or EXIF, like the next two",
        dublin_core_term="dcterms:title",
    ),
    Field(
        "caption",
        TEXT,
        "Its description",
        aliases=("description",),
        dublin_core_term="dcterms:description",
    ),
    Field(
        "keywords",
        KEYWORD_LIST,
        "Joined by semicolons",
        aliases=("keyword", "tag", "tags"),
        dublin_core_term="dcterms:subject",
    ),
    Field(
        "orientation",
        TEXT._replace(choices=ORIENTATIONS),
        "landscape, portrait or square",
        sql_expression="""CASE WHEN width > height THEN 'landscape'
                          WHEN width < height THEN 'portrait' ELSE 'square' END""",
        is_csv_column=False,
    ),
)
PEOPLE_FIELD = Field(
    "people",
    KEYWORD_LIST,
    "The names of the people in the metadata and of named faces, joined by semicolons",
    # `session.people` adds the faces. A condition on this field tests a concept of PERSON_SOURCE.
    sql_expression=f"""(SELECT group_concat(people.name, '{KEYWORD_SEPARATOR}') FROM people
                        WHERE people.picture = pictures.id)""",
    first_format=7,
)
# `session.user_fields` reads these from the user's database. A name may contain a semicolon, but
# never a no-break space.
ALBUM_FIELD = Field(
    "album",
    KEYWORD_LIST._replace(delimiter=";\N{NO-BREAK SPACE}"),
    "The names of its albums, joined by semicolons",
    aliases=("albums",),
    sql_expression="NULL",
    dublin_core_term="dcterms:isPartOf",
    first_format=7,
)
USER_FIELDS = (
    ALBUM_FIELD,
    Field(
        "wrong_tags",
        ALBUM_FIELD.value_type,
        "The tags that the user marked wrong, joined by semicolons",
        aliases=("wrong tag",),
        sql_expression="NULL",
        first_format=7,
    ),
)
# It is NULL until the picture is read or passed over. A video has the text of all its frames.
_TEXT_EXPRESSION = """CASE WHEN pictures.id NOT IN (SELECT picture FROM unread_pictures) THEN
    replace(coalesce(
        (SELECT group_concat(text, ' ') FROM frames CROSS JOIN picture_texts USING (picture)
         WHERE video = pictures.id AND text != ''),
        (SELECT text FROM picture_texts WHERE picture_texts.picture = pictures.id),
        ''), char(10), ' ') END"""
_FORMAT_7_FIELDS = (
    Field(
        "date_source",
        TEXT,
        "Where the date was read",
        sql_expression=f"""CASE WHEN sidecars.taken NOTNULL THEN sidecars.date_source
                          WHEN pictures.taken NOTNULL THEN pictures.date_source
                          WHEN pictures.file_name_date NOTNULL THEN '{FILE_NAME_SOURCE}' END""",
    ),
    Field(
        "month",
        MONTH,
        "Of the date taken, from 1 to 12",
        sql_expression=f"CAST(nullif(substr({TAKEN_EXPRESSION}, 6, 2), '') AS INTEGER)",
        is_csv_column=False,
    ),
    Field("format", TEXT._replace(choices=FORMAT_NAMES), "The file format, by content"),
    Field("iso", INTEGER, "The ISO speed"),
    PEOPLE_FIELD,
    Field(
        "location",
        LOCATION,
        "Town, region and country, from GPS or written names",
        aliases=("place", "city", "town", "region", "country"),
        dublin_core_term="dcterms:spatial",
        rdf_name="place",  # sem:location is a file's path
    ),
    Field(
        "sharpness",
        NUMBER,
        "From 0 (blurred) to 100",
        sql_expression=f"nullif(pictures.sharpness, {UNDECODABLE_SHARPNESS})",
    ),
    Field(
        "monochrome",
        BOOLEAN,
        "Black and white, or toned with one hue",
        aliases=("grayscale", "greyscale"),
    ),
    Field(
        "type",
        TEXT._replace(choices=MEDIA_TYPES),
        "picture or video",
        sql_expression="CASE WHEN duration IS NULL THEN 'picture' ELSE 'video' END",
    ),
    Field("duration", NUMBER, "Of a video, in seconds"),
    Field(
        TEXT_ANALYZER_NAME,
        WORDS,
        "The lines that were read in it, joined by spaces",
        sql_expression=_TEXT_EXPRESSION,
        varies_by_frame=True,
    ),
    *USER_FIELDS,
    # These are optional, so they come last in a CSV export.
    Field("latitude", NUMBER, "Degrees north", is_filterable=False, is_sensitive=True),
    Field("longitude", NUMBER, "Degrees east", is_filterable=False, is_sensitive=True),
)
PICTURE_FIELDS = (
    *_FORMAT_6_FIELDS,
    *(field._replace(first_format=7) for field in _FORMAT_7_FIELDS),
)
BUILT_IN_FIELDS = (*FILE_FIELDS, *PICTURE_FIELDS)


def list_fields(
    library_taxonomy: LibraryTaxonomy, *, include_coordinates: bool = False
) -> list[Field]:
    """Return the built-in fields, then those of the analyzers, then the catalogues' columns."""
    catalogue_fields: Iterable[Field] = ()
    if field_kinds := library_taxonomy.user_concepts.field_kinds:
        from semblant.filters.catalogue_fields import iterate_catalogue_fields

        catalogue_fields = iterate_catalogue_fields(field_kinds)
    picture_fields = list_picture_fields(include_coordinates)
    return [*FILE_FIELDS, *picture_fields, *list_analyzer_fields(), *catalogue_fields]


def list_picture_fields(include_coordinates: bool) -> list[Field]:
    """Return `PICTURE_FIELDS`, with the sensitive ones only if `include_coordinates`."""
    return [field for field in PICTURE_FIELDS if include_coordinates or not field.is_sensitive]


def list_analyzer_fields() -> list[Field]:
    """Return the registered analyzers' fields. Raise InputError if a name or alias is in use."""
    fields = [
        Field(
            field.name,
            VALUE_TYPES_BY_KIND[field.value_type],
            aliases=tuple(field.aliases),
            source="analyzer",
            analyzer_name=analyzer.name,
        )
        for analyzer in load_analyzers().values()
        for field in analyzer.fields
    ]
    fields_by_alias: dict[str, Field] = {}
    for alias, field in _iterate_aliases([*BUILT_IN_FIELDS, *fields]):
        if (first_field := fields_by_alias.setdefault(alias, field)) is not field:
            raise InputError(
                f"analyzer {field.analyzer_name!r}: {alias!r} is already a name of the field "
                f"{first_field.name!r}"
            )
    _reject_concept_names(fields)
    return fields


def _reject_concept_names(fields: Iterable[Field]) -> None:
    """Raise InputError if a condition such as `person = 1` would test a field, not the concept."""
    ambiguous_types = [VALUE_TYPES_BY_KIND[kind] for kind in ("integer", "number", "boolean")]
    for alias, field in _iterate_aliases(fields):
        if field.value_type in ambiguous_types and load_built_in_taxonomy().find_concept(alias):
            raise InputError(
                f"analyzer {field.analyzer_name!r}: {alias!r} is the name of a concept; "
                "give the field another name"
            )


def index_fields_by_alias(fields: Iterable[Field]) -> dict[str, Field]:
    """Return the filterable `fields` by each normalized name and alias. A later one prevails.

    A field that has lost all its names to later ones gets its name with the prefix "built_in_".
    """
    filterable_fields = [field for field in fields if field.is_filterable]
    fields_by_alias = dict(_iterate_aliases(filterable_fields))
    named_keys = {field.key for field in fields_by_alias.values()}
    shadowed_fields = (field for field in filterable_fields if field.key not in named_keys)
    return {f"built_in_{field.name}": field for field in shadowed_fields} | fields_by_alias


def _iterate_aliases(fields: Iterable[Field]) -> Iterator[tuple[str, Field]]:
    """Yield (normalized alias, field) for the name and each alias of `fields`."""
    for field in fields:
        for alias in (field.name, *field.aliases):
            yield normalize_field_name(alias), field
