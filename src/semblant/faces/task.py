"""Connect the face analyzer to the face database."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from semblant.analysis.runner import AnalysisTask
from semblant.common.arrays import Mask
from semblant.datatypes.people import FACE_ANALYZER_NAME
from semblant.datatypes.results import Report
from semblant.faces.analyzer import FaceAnalyzer
from semblant.faces.clustering import update_clusters
from semblant.faces.database import write_transaction
from semblant.faces.embeddings import EncodedFace
from semblant.faces.repository import FrameKey, replace_faces, update_region_names
from semblant.faces.versions import inherit_decisions
from semblant.session.read_session import ReadSession
from semblant.storage.detections import OnlineFile

# Clustering reads every cluster, so a long pass repeats it only after the faces grow by a share.
_MIN_CLUSTERING_BATCH_SIZE = 100
_CLUSTERING_GROWTH_SHARE = 0.1


class FaceTask(AnalysisTask):
    """Store the faces of the pictures in `pending_slots`, and cluster them periodically."""

    stage = "Finding faces"
    skip_reason = "not examined for faces"

    def __init__(
        self,
        session: ReadSession,
        db: sqlite3.Connection,
        pending_slots: Sequence[int],
        report: Report,
    ) -> None:
        self.analyzer = FaceAnalyzer()
        self._session = session
        self._db = db
        self._pending_slots = pending_slots
        self._report = report
        self._results: dict[FrameKey, Sequence[EncodedFace]] = {}
        self._analyzed_picture_ids: set[int] = set()
        self._clustered_count: int = db.execute("SELECT count(*) FROM faces").fetchone()[0]
        self._unclustered_count = 0

    def find_pending_slots(self) -> Mask:
        return np.isin(np.arange(self._session.pictures.slot_count), self._pending_slots)

    def load_dependencies(self, slots: Sequence[int]) -> list[Mapping[str, Any]]:
        return [{} for _ in slots]

    def write_result(self, file: OnlineFile, result: Sequence[EncodedFace]) -> None:
        """Buffer `result`, so that the face database is locked only while it is flushed."""
        digest = self._session.pictures.get_digest(file.slot)
        query = "SELECT video FROM frames WHERE picture = ?"
        video_row = self._session.db.execute(query, (file.picture_id,)).fetchone()
        picture_id = video_row[0] if video_row else file.picture_id
        key = FrameKey(file.picture_id, picture_id, file.time, digest)
        self._results[key] = result
        self._unclustered_count += len(result)
        self._analyzed_picture_ids.add(key.picture_id)
        self._report.analyzed[FACE_ANALYZER_NAME] = len(self._analyzed_picture_ids)

    def flush_results(self) -> None:
        if not self._results:
            return
        new_ids_by_picture: dict[int, list[int]] = defaultdict(list)
        with write_transaction(self._db):
            for key, faces in self._results.items():
                new_ids_by_picture[key.picture_id] += replace_faces(self._db, key, faces)
            inherit_decisions(self._db, self._session.db, new_ids_by_picture)
            update_region_names(self._db, self._session.db, list(new_ids_by_picture))
        self._results.clear()
        growth_limit = _CLUSTERING_GROWTH_SHARE * self._clustered_count
        if self._unclustered_count >= max(_MIN_CLUSTERING_BATCH_SIZE, growth_limit):
            update_clusters(self._db)
            self._clustered_count += self._unclustered_count
            self._unclustered_count = 0
