"""Rank the label errors of the selected pictures, for `Library.find_label_errors`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats
from semblant.common.formatting import format_count
from semblant.curation.embeddings import iterate_batch_indexes
from semblant.curation.labels.checker import LabelChecker, SuspectedError
from semblant.curation.labels.label_sets import LabelSet, load_label_sets
from semblant.curation.selection import (
    Selection,
    SelectionRequest,
    create_page_slice,
    iterate_pictures,
    open_selection,
)
from semblant.datatypes.box import Box
from semblant.datatypes.curation import LabelError, LabelErrors
from semblant.errors import InputError
from semblant.session.read_session import ReadSession
from semblant.storage.labels import iterate_label_entries
from semblant.storage.pictures import StoredPicture


class _RankedErrors(NamedTuple):
    """All suspected errors of a selection, most probable first, each with its label set."""

    errors: list[tuple[LabelSet, SuspectedError]]
    checked_count: int
    notes: tuple[str, ...]


def find_label_errors(request: SelectionRequest, limit: int | None, offset: int) -> LabelErrors:
    """Return a page of the errors. The models learn from all labels, whatever is selected."""
    page = create_page_slice(limit, offset)
    with open_selection(request) as (session, selection, plan):
        ranked = session.get_cached(_rank_errors, selection)
        slots = [label_set.slots[error.entry] for label_set, error in ranked.errors[page]]
        pictures = iterate_pictures(session, np.array(slots, np.int64))
        errors = tuple(
            _create_label_error(session, label_set, error, picture)
            for (label_set, error), picture in zip(ranked.errors[page], pictures, strict=True)
        )
        notes = plan.notes + ranked.notes
        return LabelErrors(errors, len(ranked.errors), ranked.checked_count, notes)


def _rank_errors(session: ReadSession, selection: Selection) -> _RankedErrors:
    """Check the selected entries of each label set. Raise `InputError` without any labels."""
    label_sets = [
        each for each in load_label_sets(session, selection.progress) if each.classes.size
    ]
    if not label_sets:
        raise InputError(
            "The library has no labels to check. Import a label file or class directories"
            " with `Library.index(labels=)`"
        )
    errors = []
    is_checked = np.zeros(session.pictures.slot_count, bool)
    has_boxes = np.zeros_like(is_checked)
    for label_set in label_sets:
        entries = np.flatnonzero(np.isin(label_set.slots, selection.slots))
        if not len(entries):
            continue
        checker = LabelChecker(session, label_set, selection.progress)
        for batch in iterate_batch_indexes(len(entries), "Checking labels", selection.progress):
            errors += [(label_set, error) for error in checker.check_entries(entries[batch])]
        is_checked[label_set.slots[entries]] = True
        has_boxes[label_set.slots[entries]] |= label_set.has_boxes
    errors.sort(key=lambda pair: -pair[1].score)

    notes = []
    checked_count = int(is_checked.sum())
    if unlabelled_count := len(selection.slots) - checked_count:
        notes.append(f"Not checked, without labels: {format_count(unlabelled_count, 'picture')}.")
    if unexamined_count := int((has_boxes & ~session.detected_mask).sum()):
        notes.append(
            f"The detector has not examined {format_count(unexamined_count, 'labelled picture')}. "
            "To locate missing objects and misplaced boxes, run: semblant index --all-objects"
        )
    return _RankedErrors(errors, checked_count, tuple(notes))


def _create_label_error(
    session: ReadSession, label_set: LabelSet, error: SuspectedError, picture: StoredPicture
) -> LabelError:
    def get_class_name(index: int | None) -> str | None:
        return None if index is None else label_set.class_names[index]

    def convert_box(fractions: Floats | None) -> Box | None:
        if fractions is None:
            return None
        return Box.from_fractions(fractions.tolist(), picture.width, picture.height)

    return LabelError(
        picture_id=picture.id,
        path=_find_labelled_path(session, picture, label_set.positions[error.entry]),
        width=picture.width,
        height=picture.height,
        kind=error.kind,
        label=get_class_name(error.label_class),
        suggestion=get_class_name(error.suggested_class),
        box=convert_box(error.box),
        score=float(error.score),
        suggested_box=convert_box(error.suggested_box),
    )


def _find_labelled_path(session: ReadSession, picture: StoredPicture, position: int) -> Path:
    """Return the one of a picture's identical files that its entry at `position` labels."""
    if len(picture.paths) > 1:
        entries = list(iterate_label_entries(session.db, [picture.id], include_details=True))
        if (path := Path(entries[position].details["path"])) in picture.paths:
            return path
    return picture.paths[0]
