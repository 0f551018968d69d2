"""Load the field `text` for a condition, through the index of its words."""

from semblant.filters.column import FieldColumn
from semblant.filters.syntax_tree import Condition
from semblant.ocr.repository import TextRepository
from semblant.ocr.substrings import find_candidate_slots, list_text_substrings
from semblant.session.read_session import ReadSession
from semblant.storage.full_text import has_picture_text


def load_text_column(session: ReadSession, condition: Condition) -> FieldColumn:
    """Return each slot's value of the field `text`, as `condition` tests it.

    A text that cannot contain any of its substrings is not loaded, and is empty.
    An unread one is unknown.
    """
    repository = TextRepository(session.db, session.pictures.space_id)
    values: list[str | None] = [""] * session.pictures.slot_count
    for slot in repository.list_unread_slots():
        values[slot] = None
    if has_picture_text(session.db):
        candidate_slots = find_candidate_slots(repository, list_text_substrings(condition))
        for slot, text in repository.get_texts_by_slot(candidate_slots).items():
            values[slot] = text
    return FieldColumn(values)


def get_frame_texts(session: ReadSession, slots: list[int]) -> dict[int, str | None]:
    """Return the value of the field `text` in each still or frame of `slots`; None if unread."""
    texts = TextRepository(session.db, session.pictures.space_id).get_texts_by_slot(slots)
    unread_slots = session.get_cached(_read_unread_slots)
    return {slot: None if slot in unread_slots else texts.get(slot, "") for slot in slots}


def _read_unread_slots(session: ReadSession) -> set[int]:
    return set(TextRepository(session.db, session.pictures.space_id).list_unread_slots())
