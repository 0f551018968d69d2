"""Upgrade the drafts that `index --fast` stored. Only the default models have drafts."""

from collections.abc import Sequence

from semblant.analysis.executors import Executors
from semblant.analysis.index_writer import IndexWriter
from semblant.analysis.tag_writer import TagWriter
from semblant.session.read_session import ReadSession
from semblant.storage.drafts import DraftKind, delete_drafts, list_draft_slots
from semblant.storage.pictures import PictureRepository
from semblant.vision.drafts import is_default_model
from semblant.vision.siglip import SiglipEncoder


def upgrade_draft_embeddings(
    executors: Executors, tag_writer: TagWriter, roots: Sequence[bytes]
) -> None:
    """Replace the draft embeddings below `roots`, and then their codes in the vector index.

    Do nothing unless this run uses the default encoder at its full quality.
    """
    session = executors.session
    if not is_default_model(session.models.encoder):
        return
    db = session.db
    space_id = session.pictures.space_id
    if list_draft_slots(db, space_id, DraftKind.EMBEDDINGS, DraftKind.OVERWRITING):
        from semblant.analysis.draft_upgrade import DraftUpgradeTask
        from semblant.analysis.runner import AnalysisRunner

        task = DraftUpgradeTask(session, tag_writer, executors.report)
        AnalysisRunner(executors, roots).run_tasks([task])
    if slots := list_draft_slots(db, space_id, DraftKind.INDEX_CODES):
        current_session = ReadSession(session.library_path, db, session.models)
        if IndexWriter(current_session, executors.progress).replace_codes(slots):
            delete_drafts(db, DraftKind.INDEX_CODES, session.pictures.get_ids_and_sizes(slots)[0])
            db.commit()


def list_upgradable_detection_slots(session: ReadSession) -> list[int]:
    """Return the slots with draft detections, if `session` has the default detector."""
    if not is_default_model(session.models.detector):
        return []
    return list_draft_slots(session.db, session.pictures.space_id, DraftKind.DETECTIONS)


def exclude_overwritten_drafts(pictures: PictureRepository, slots: list[int]) -> list[int]:
    """Return `slots` without those whose upgrade has begun. The next `index` overwrites them."""
    if pictures.space != SiglipEncoder.space:
        return slots
    overwritten_slots = list_draft_slots(pictures.db, pictures.space_id, DraftKind.OVERWRITING)
    return sorted(set(slots).difference(overwritten_slots))
