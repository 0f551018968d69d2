"""Replace draft embeddings in their slots, so that a picture stays searchable and keeps its id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semblant.analysis.file_encoding import (
    StoredEncoding,
    encode_image,
    get_decode_side,
    reduce_for_encoder,
)
from semblant.analysis.runner import AnalysisTask
from semblant.analysis.tag_writer import TagWriter
from semblant.common.arrays import Mask
from semblant.datatypes.results import Report
from semblant.ocr.repository import requeue_rejected_pictures
from semblant.plugins import AnalysisInput, Analyzer
from semblant.progress import OnProgress
from semblant.session.read_session import ReadSession
from semblant.storage import drafts
from semblant.storage.detections import OnlineFile
from semblant.storage.drafts import DraftKind
from semblant.storage.region_layouts import insert_region_layouts
from semblant.vector_store.embeddings import overwrite_embeddings
from semblant.vision.encoder import Encoder


@dataclass
class EmbeddingAnalyzer(Analyzer[StoredEncoding]):
    """Encode stored pictures exactly as the encoder's pass does."""

    encoder: Encoder

    def __post_init__(self) -> None:
        self.name = "embeddings"
        self.version = self.encoder.space.revision
        self.input_size = get_decode_side(self.encoder)

    def prepare(self, progress: OnProgress) -> None:
        self.encoder.prepare(progress)

    def analyze_batch(self, inputs: Sequence[AnalysisInput]) -> list[StoredEncoding]:
        images = (picture.image for picture in inputs if picture.image)
        return [
            encode_image(reduce_for_encoder(image, self.encoder), self.encoder) for image in images
        ]


class DraftUpgradeTask(AnalysisTask):
    """Overwrite draft embeddings, and derive their tags again.

    The vector files are not transactional, so each batch is first committed as `OVERWRITING`.
    After a crash, `check` tolerates their checksums, and the next run overwrites them again.
    """

    stage = "Upgrading drafts"
    skip_reason = "still a draft"

    def __init__(self, session: ReadSession, tag_writer: TagWriter, report: Report) -> None:
        self.analyzer = EmbeddingAnalyzer(session.models.encoder)
        self._session = session
        self._tag_writer = tag_writer
        self._report = report
        self._results_by_slot: dict[int, StoredEncoding] = {}

    def find_pending_slots(self) -> Mask:
        """Return the slots with draft embeddings, including those of an interrupted upgrade."""
        pictures = self._session.pictures
        slots = drafts.list_draft_slots(
            pictures.db, pictures.space_id, DraftKind.EMBEDDINGS, DraftKind.OVERWRITING
        )
        return np.isin(np.arange(pictures.slot_count), slots)

    def load_dependencies(self, slots: Sequence[int]) -> list[Mapping[str, Any]]:
        return [{} for _ in slots]

    def write_result(self, file: OnlineFile, result: StoredEncoding) -> None:
        self._results_by_slot[file.slot] = result
        self._report.upgraded += not file.is_later_frame

    def flush_results(self) -> None:
        """Write the queued vectors to disk, and then their checksums, layouts and tags."""
        results, self._results_by_slot = self._results_by_slot, {}
        if not results:
            return
        pictures = self._session.pictures
        db = pictures.db
        picture_ids, _ = pictures.get_ids_and_sizes(list(results))
        drafts.change_draft_kind(db, DraftKind.EMBEDDINGS, DraftKind.OVERWRITING, picture_ids)
        db.commit()
        records = {slot: result.vectors for slot, result in results.items()}
        overwrite_embeddings(self._session.library_path, pictures, records)
        pictures.set_vector_checksums({slot: record.checksum for slot, record in records.items()})
        layouts = {slot: result.layout for slot, result in results.items() if result.layout}
        insert_region_layouts(db, pictures.space_id, layouts)
        self._tag_writer.write_tags(list(results))
        drafts.change_draft_kind(db, DraftKind.OVERWRITING, DraftKind.INDEX_CODES, picture_ids)
        requeue_rejected_pictures(db, picture_ids)  # the gate of the text pass saw the drafts
