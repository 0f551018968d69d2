"""Write conditions for a phrase in titles, captions, keywords and catalogue fields."""

from collections import defaultdict

from semblant.common.text_folding import fold_text
from semblant.datatypes.metadata import KEYWORD_SEPARATOR
from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.storage.catalogue_values import get_catalogue_rows
from semblant.storage.fields import iterate_picture_fields
from semblant.storage.full_text import search_full_text
from semblant.understanding.readings import join_alternatives, join_conditions, quote_value

_SAMPLE_SIZE = 200  # pictures that are read to see which fields have the phrase
_MAX_LISTED_LENGTH = 300  # characters of a field's values; more are selected by `contains`


@declare_library_fact(join_alternatives)
def create_text_condition(session: ReadSession, phrase: str) -> str:
    """Return the condition for the pictures whose own text has `phrase`, or "" if none has."""
    if not phrase.isprintable():  # FTS5 rejects a null character
        return ""
    slots = search_full_text(session.db, session.pictures.space_id, [phrase])
    if not slots:
        return ""
    from semblant.filters.fields import list_fields
    from semblant.understanding.field_names import format_field

    step = len(slots) // _SAMPLE_SIZE + 1
    dated_keys = {each.key for each in list_fields(session.library_taxonomy) if each.has_dates}
    conditions = []
    for key, values in _find_field_values(session, slots[::step], phrase).items():
        field = format_field(key, session.library_taxonomy)
        # Whole values are exact: `contains` would also find "Anna" in "savanna".
        if (
            step == 1
            and sum(map(len, values)) <= _MAX_LISTED_LENGTH
            and all(map(_is_plain, values))
        ):
            operator = "==" if key in dated_keys else "="
            conditions += [f"{field} {operator} {quote_value(value)}" for value in sorted(values)]
        else:
            conditions.append(f"{field} contains {quote_value(phrase)}")
    return join_conditions("or", conditions)


def _is_plain(value: str) -> bool:
    """Return whether `value` has only single spaces, as `=` requires."""
    return value == " ".join(value.split())


def _find_field_values(session: ReadSession, slots: list[int], phrase: str) -> dict[str, set[str]]:
    """Return the values of `slots` that contain `phrase`, by `Field.key`."""
    picture_ids = [each.id for each in session.pictures.get_pictures_by_slot(slots).values()]
    entries: list[tuple[str, object]] = []
    for picture in iterate_picture_fields(session.db, session.pictures.space_id, picture_ids):
        entries += [(key, picture.fields[key]) for key in ("title", "caption")]
        keywords = (picture.fields["keywords"] or "").split(KEYWORD_SEPARATOR)
        entries += [("keywords", keyword) for keyword in keywords]
    field_kinds = session.library_taxonomy.user_concepts.field_kinds
    for row in get_catalogue_rows(session.db, picture_ids).values():
        names = [name for name in row if field_kinds.get(name) == "text"]
        entries += [(f"field:{name}", row[name]) for name in names]
    folded_phrase = fold_text(phrase)
    values_by_key = defaultdict(set)
    for key, value in entries:
        if isinstance(value, str) and folded_phrase in fold_text(value):
            values_by_key[key].add(value)
    return values_by_key
