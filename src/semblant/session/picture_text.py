"""Read the lines of text of a picture."""

from dataclasses import replace

from semblant.datatypes.text_line import TextLine
from semblant.ocr.repository import TextRepository
from semblant.session.read_session import ReadSession


def get_text_lines(
    session: ReadSession, slot: int, *, all_frames: bool = True
) -> list[TextLine] | None:
    """Return the lines of the picture in `slot` in reading order, or None if it was not read.

    With `all_frames`, a video has each frame's lines, less those that repeat an earlier frame's.
    """
    lines_by_slot = _load_lines(session, session.frames.list_slots(slot) if all_frames else [slot])
    lines: list[TextLine] = []
    for _, frame_lines in sorted(lines_by_slot.items()):
        earlier_texts = {line.text for line in lines}
        lines += [line for line in frame_lines if line.text not in earlier_texts]
    return lines if lines_by_slot else None


def get_frame_lines(session: ReadSession, slot: int) -> list[TextLine]:
    """Return the lines of the still or the one frame in `slot`."""
    return _load_lines(session, [slot]).get(slot, [])


def _load_lines(session: ReadSession, slots: list[int]) -> dict[int, list[TextLine]]:
    """Return the lines of those of `slots` that were read, each with the time of its frame."""
    repository = TextRepository(session.db, session.pictures.space_id)
    times = dict(zip(slots, session.frames.get_times(slots), strict=True))
    return {
        slot: [replace(line, time=times[slot]) for line in lines]
        for slot, lines in repository.get_lines_by_slot(slots).items()
    }
