"""The task of a registered analyzer: it validates the items, and stores them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from semblant.analysis.runner import AnalysisTask
from semblant.common.arrays import Mask
from semblant.datatypes.field import has_value_kind
from semblant.datatypes.results import Report
from semblant.errors import ModelError
from semblant.plugins import (
    OBJECT_ANALYZER_NAME,
    AnalysisItem,
    ItemAnalyzer,
    load_analyzers,
)
from semblant.session.read_session import ReadSession
from semblant.storage.analyses import AnalysisRepository
from semblant.storage.database import update_revision
from semblant.storage.detections import OnlineFile, get_detections


class ItemTask(AnalysisTask):
    """Store the results of `analyzer` in the tables that all registered analyzers share.

    `report` gets the number of pictures.
    """

    stage = "Analyzing"

    def __init__(self, session: ReadSession, analyzer: ItemAnalyzer, report: Report) -> None:
        self.analyzer = analyzer
        self.skip_reason = f"not analyzed by {analyzer.name}"
        self._session = session
        self._report = report
        self._field_types = {field.name: field.value_type for field in analyzer.fields}
        self._repositories = {
            name: AnalysisRepository(session.db, registered, session.models.detector.name)
            for name, registered in load_analyzers().items()
        }

    def find_pending_slots(self) -> Mask:
        """Return the slots without a current result, except those with a pending dependency."""
        session = self._session
        space_id = session.pictures.space_id
        is_pending = np.zeros(session.pictures.slot_count, bool)
        is_pending[self._repositories[self.analyzer.name].list_pending_slots(space_id)] = True
        for name in self.analyzer.depends_on:
            if name == OBJECT_ANALYZER_NAME:
                is_pending &= session.predictions.get_tagging_states()["detected"]
            else:
                is_pending[self._repositories[name].list_pending_slots(space_id)] = False
        return is_pending

    def load_dependencies(self, slots: Sequence[int]) -> list[Mapping[str, Any]]:
        picture_ids, _ = self._session.pictures.get_ids_and_sizes(slots)
        return [
            {name: self._load_result(name, picture_id) for name in self.analyzer.depends_on}
            for picture_id in picture_ids
        ]

    def write_result(self, file: OnlineFile, result: object) -> None:
        """Store `result`, or raise ModelError unless it is a list of valid items."""
        if not isinstance(result, Sequence) or not all(
            isinstance(item, AnalysisItem) for item in result
        ):
            raise self._create_error(f"returned {result!r:.80}; expected a list of AnalysisItem")
        items = [self._validate_item(item) for item in result]
        items = [item._replace(time=file.time) if item.time is None else item for item in items]
        self._repositories[self.analyzer.name].replace_items(file.picture_id, items)
        update_revision(self._session.db)
        if not file.is_later_frame:
            picture_counts = self._report.analyzed
            picture_counts[self.analyzer.name] = picture_counts.get(self.analyzer.name, 0) + 1

    def _load_result(self, analyzer_name: str, picture_id: int) -> object:
        """Return a picture's stored items from an analyzer, or its detections for "objects"."""
        if analyzer_name == OBJECT_ANALYZER_NAME:
            detector_id = self._session.predictions.detector_id
            return get_detections(self._session.db, detector_id, picture_id)
        return self._repositories[analyzer_name].get_items(picture_id)

    def _validate_item(self, item: AnalysisItem) -> AnalysisItem:
        """Return `item` with Python scalars as values. Raise ModelError if it is invalid."""
        if item.time is not None and not math.isfinite(item.time):
            raise self._create_error(f"returned the time {item.time}; expected a finite number")
        values: dict[str, Any] = {
            name: self._validate_value(name, value) for name, value in item.values.items()
        }
        return item._replace(values=values)

    def _validate_value(self, field_name: str, value: object) -> object:
        """Return `value` as a Python scalar. Raise ModelError unless it has its field's type."""
        if field_name not in self._field_types:
            raise self._create_error(f"returned a value for the undeclared field {field_name!r}")
        value = value.item() if isinstance(value, np.generic) else value
        value_type = self._field_types[field_name]
        if value is not None and not has_value_kind(value, value_type):
            raise self._create_error(
                f"returned {value!r:.80} for the field {field_name!r} of type {value_type}"
            )
        return value

    def _create_error(self, problem: str) -> ModelError:
        return ModelError(f"analyzer {self.analyzer.name!r} {problem}")
