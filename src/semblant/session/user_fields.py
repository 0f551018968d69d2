"""Load the fields whose values are in the user's database: albums and wrong tags."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

from semblant.datatypes.field import Field
from semblant.filters.fields import ALBUM_FIELD
from semblant.session.read_session import ReadSession
from semblant.storage.user_data import get_album_names_by_slot


def get_user_field_values(
    session: ReadSession, field: Field, slots: Sequence[int] | None = None
) -> dict[int, str]:
    """Return {slot: value} for one of `USER_FIELDS`, omitting empty lists.

    It covers `slots`, or by default all.
    """
    if session.ignore_user_data:
        return {}
    if field == ALBUM_FIELD:
        items_by_slot = get_album_names_by_slot(session.db, session.pictures.space_id, slots)
    else:
        corrections = session.tag_corrections.by_slot
        items_by_slot = {
            slot: [each.label for each in corrections[slot] if not each.is_present]
            for slot in (corrections if slots is None else corrections.keys() & slots)
        }
    delimiter = field.value_type.delimiter
    return {slot: delimiter.join(items) for slot, items in items_by_slot.items() if items}


def compute_user_data_checksums(session: ReadSession) -> dict[int, int]:
    """Return {slot: checksum} for the pictures that are in an album or have a correction."""
    checksums: dict[int, int] = defaultdict(int)
    album_values = get_user_field_values(session, ALBUM_FIELD)
    for slot, value in (*album_values.items(), *session.tag_corrections.by_slot.items()):
        checksums[slot] = zlib.crc32(ascii(value).encode(), checksums[slot])
    return checksums
