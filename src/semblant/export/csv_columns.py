"""Read the CSV table by column, which is several times faster than a record for each picture."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from semblant.common.arrays import Ids
from semblant.datatypes.field import Field
from semblant.datatypes.predictions import PRESENCE_THRESHOLD
from semblant.exchange.writers.csv_table import (
    HEADERS_BY_SOURCE,
    LIST_SEPARATOR,
    CsvColumns,
    CsvWriter,
    format_confidence,
    format_counted_label,
)
from semblant.filters.fields import ALBUM_FIELD, PEOPLE_FIELD, list_fields, list_picture_fields
from semblant.progress import OnProgress, Progress, ignore_progress
from semblant.session.concept_arrays import get_label_file_ids, get_overruled_concepts
from semblant.session.export_records import iterate_export_batches
from semblant.session.field_values import get_analyzer_values
from semblant.session.people import join_names, list_picture_appearances
from semblant.session.picture_facts import create_count_status_lookup
from semblant.session.read_session import ReadSession
from semblant.session.user_fields import get_user_field_values
from semblant.storage.catalogue_values import get_catalogue_rows
from semblant.storage.database import has_face_database
from semblant.storage.fields import PictureColumns, iterate_picture_columns
from semblant.storage.keywords import get_keyword_concepts
from semblant.storage.pictures import count_pictures
from semblant.storage.postings import CONFIDENCE_SCALE, QUANTIZED_PRESENCE_THRESHOLD
from semblant.storage.predictions import STORED_CONCEPT_SOURCES

_BATCH_SIZE = 512


def iterate_library_columns(
    session: ReadSession, writer: CsvWriter, include_coordinates: bool, progress: OnProgress
) -> Iterator[CsvColumns]:
    """Yield the rows of all pictures in batches, as `writer.convert_records` would give them."""
    fields = [field for field in list_picture_fields(include_coordinates) if field.is_csv_column]
    formatter = _PredictionFormatter(session)
    # Only records merge labels with predictions, and a video's frames with each other.
    needs_record = (session.get_cached(get_label_file_ids) > 0) | session.frames.video_mask
    needs_record[[*get_overruled_concepts(session), *session.tag_corrections.by_slot]] = True
    needs_record |= bool(session.pending_concepts)
    total_count = count_pictures(session.db)
    exported_count = 0
    for batch in iterate_picture_columns(
        session.db, session.pictures.space_id, fields, _BATCH_SIZE
    ):
        columns: CsvColumns = {
            "path": batch.paths,
            "semblant_id": batch.ids,
            "copies": [None] * len(batch.ids),
            **dict(zip(fields, batch.field_values, strict=True)),
            **formatter.format_predictions(np.array(batch.slots)),
            **_read_user_columns(session, batch),
        }
        has_copies = np.array(batch.file_counts) > 1
        if rows := np.flatnonzero(needs_record[batch.slots] | has_copies).tolist():
            record_batches = iterate_export_batches(
                session,
                None,
                ignore_progress,
                PRESENCE_THRESHOLD,
                include_coordinates=include_coordinates,
                picture_ids=[batch.ids[row] for row in rows],
            )
            records = list(chain.from_iterable(record_batches))
            _replace_rows(columns, rows, writer.convert_records(records))
        yield columns
        exported_count += len(batch.ids)
        progress(Progress("Exporting", exported_count, total_count, "pictures"))


def _read_user_columns(session: ReadSession, batch: PictureColumns) -> CsvColumns:
    """Return the columns of the albums, keywords' concepts, people, analyzers and catalogues."""
    album_values = get_user_field_values(session, ALBUM_FIELD, batch.slots)
    columns: CsvColumns = {ALBUM_FIELD: list(map(album_values.get, batch.slots))}
    if has_face_database(session.db):
        people_by_picture = list_picture_appearances(session, batch.slots)
        columns[PEOPLE_FIELD] = list(map(join_names, people_by_picture))
    if session.has_keywords:
        taxonomy = session.library_taxonomy.taxonomy
        concepts_by_picture = get_keyword_concepts(session.db, batch.ids)
        columns[HEADERS_BY_SOURCE["given"]] = [
            LIST_SEPARATOR.join([taxonomy[name].label for name in concepts_by_picture[picture_id]])
            for picture_id in batch.ids
        ]
    fields = session.get_cached(_list_library_fields)
    if analyzer_fields := [field for field in fields if field.source == "analyzer"]:
        values_by_slot = get_analyzer_values(session, batch.slots)
        for field in analyzer_fields:
            columns[field] = [values_by_slot[slot].get(field.name) for slot in batch.slots]
    if catalogue_fields := [field for field in fields if field.source == "catalogue"]:
        rows_by_picture = get_catalogue_rows(session.db, batch.ids)
        for field in catalogue_fields:
            values = (rows_by_picture[picture_id].get(field.name) for picture_id in batch.ids)
            columns[field] = list(map(field.value_type.decode_value, values))
    return columns


def _list_library_fields(session: ReadSession) -> list[Field]:
    return list_fields(session.library_taxonomy)


def _replace_rows(columns: CsvColumns, rows: Sequence[int], replacements: CsvColumns) -> None:
    """Set the cells of `columns` at the indexes `rows` to those of `replacements`."""
    for key, cells in replacements.items():
        column = columns[key]
        for row, cell in zip(rows, cells, strict=True):
            column[row] = cell


class _PredictionFormatter:
    """Formats stored predictions as cells such as "person x2 (0.98); dog (0.71)"."""

    def __init__(self, session: ReadSession) -> None:
        self._session = session
        taxonomy = session.library_taxonomy.taxonomy
        ids_by_name = session.predictions.get_concept_ids()
        self._names = sorted(name for name in ids_by_name if name in taxonomy)
        # The index in `_names` of each stored concept id, or -1.
        self._name_indexes = np.full(max(ids_by_name.values(), default=0) + 1, -1)
        self._name_indexes[[ids_by_name[name] for name in self._names]] = range(len(self._names))
        self._labels = np.array([taxonomy[name].label for name in self._names], object)
        confidences = np.arange(CONFIDENCE_SCALE + 1) / CONFIDENCE_SCALE
        self._confidence_texts = np.array([*map(format_confidence, confidences.tolist())], object)

    def format_predictions(self, slots: Ids) -> CsvColumns:
        """Return a column for each concept source, with a cell for each of `slots`."""
        source_count = len(STORED_CONCEPT_SOURCES)
        cells, name_indexes, confidences = self._read_present_predictions(slots)
        # Each concept of a cell is listed once, at the position of its most confident prediction.
        _, first_indexes, counts = np.unique(
            cells * len(self._names) + name_indexes, return_index=True, return_counts=True
        )
        order = first_indexes.argsort()
        listed_indexes = first_indexes[order]
        cells = cells[listed_indexes]
        labels = self._format_labels(
            name_indexes[listed_indexes], cells % source_count, counts[order]
        )
        texts = (labels + self._confidence_texts[confidences[listed_indexes]]).tolist()
        starts = np.flatnonzero(np.diff(cells, prepend=-1)).tolist()
        ends = [*starts[1:], len(texts)]
        table = np.full(len(slots) * source_count, "", object)
        table[cells[starts]] = [
            LIST_SEPARATOR.join(texts[start:end]) for start, end in zip(starts, ends, strict=False)
        ]
        return {
            HEADERS_BY_SOURCE[source]: table[index::source_count].tolist()
            for index, source in enumerate(STORED_CONCEPT_SOURCES)
        }

    def _read_present_predictions(self, slots: Ids) -> tuple[Ids, Ids, Ids]:
        """Return the cell, name index and quantized confidence of each present prediction.

        Cells are numbered by slot and then by source. The order is by cell, descending confidence
        and name.
        """
        row_slots, rows = self._session.predictions.get_prediction_rows(slots.tolist())
        indexes = np.flatnonzero(rows["confidence"] >= QUANTIZED_PRESENCE_THRESHOLD)
        indexes = indexes[self._name_indexes[rows["concept"][indexes]] >= 0]
        name_indexes = self._name_indexes[rows["concept"][indexes]]
        confidences = rows["confidence"][indexes].astype(np.int64)
        slot_order = slots.argsort()
        positions = slot_order[np.searchsorted(slots, row_slots[indexes], sorter=slot_order)]
        cells = positions * len(STORED_CONCEPT_SOURCES) + rows["source"][indexes]
        ranks = cells * (CONFIDENCE_SCALE + 1) - confidences
        order = np.argsort(ranks * len(self._names) + name_indexes)
        return cells[order], name_indexes[order], confidences[order]

    def _format_labels(self, name_indexes: Ids, source_indexes: Ids, counts: Ids) -> Any:
        """Return an array with each concept's label, and its count if its objects are counted."""
        labels = self._labels[name_indexes]
        get_count_status = self._session.get_cached(create_count_status_lookup)
        for index in np.flatnonzero(counts > 1).tolist():
            source = STORED_CONCEPT_SOURCES[source_indexes[index]]
            if get_count_status(self._names[name_indexes[index]], source) == "counted":
                labels[index] = format_counted_label(labels[index], int(counts[index]))
        return labels
