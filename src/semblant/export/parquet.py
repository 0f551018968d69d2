"""Write pictures, their fields, objects and vectors as a Parquet table."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from semblant.common.batching import iterate_batches
from semblant.datatypes.hits import Hit
from semblant.datatypes.predictions import ExportRecord
from semblant.filters.fields import list_fields
from semblant.session.global_embeddings import read_unit_embeddings
from semblant.session.read_session import ReadSession

_ROW_GROUP_SIZE = 8192
_TYPES_BY_KIND = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.string(),  # it may be only a year
    "text": pa.string(),
}
_CONCEPT_FIELDS = [
    ("label", pa.string()),
    ("concept", pa.string()),
    ("confidence", pa.float64()),
    ("source", pa.string()),
]


def write_parquet(
    session: ReadSession,
    batches: Iterable[list[ExportRecord]],
    hits: Sequence[Hit] | None,
    splits_by_id: Mapping[int, str] | None,
    include_coordinates: bool,
    stream: IO[bytes],
) -> None:
    """Write a row for each record of `batches`, holding one row group in memory at a time."""
    builder = _TableBuilder(session, hits, splits_by_id, include_coordinates)
    with pq.ParquetWriter(pa.PythonFile(stream, "w"), builder.schema, compression="zstd") as writer:
        for records in iterate_batches(chain.from_iterable(batches), _ROW_GROUP_SIZE):
            writer.write_table(builder.build_table(records))


class _TableBuilder:
    """Converts records to tables of `schema`."""

    def __init__(
        self,
        session: ReadSession,
        hits: Sequence[Hit] | None,
        splits_by_id: Mapping[int, str] | None,
        include_coordinates: bool,
    ) -> None:
        self._session = session
        self._hits_by_id = {hit.id: hit for hit in hits or ()}
        self._splits_by_id = splits_by_id or {}
        types = {"path": pa.string(), "semblant_id": pa.int64(), "digest": pa.string()}
        if hits is not None:
            types |= {"score": pa.float64(), "hit_time": pa.float64()}
        if splits_by_id is not None:
            types["split"] = pa.string()
        types |= {
            "copies": pa.list_(pa.string()),
            "concepts": pa.list_(pa.struct(_CONCEPT_FIELDS)),
            "objects": pa.list_(pa.struct([*_CONCEPT_FIELDS, ("box", pa.list_(pa.int32()))])),
            "embedding": pa.list_(pa.float32(), session.space.dimensions),
        }
        self._keys_by_column = {}
        for field in list_fields(session.library_taxonomy, include_coordinates=include_coordinates):
            if field.is_csv_column:
                name = field.name
                while name in types:
                    name = f"{field.source}_{name}"
                types[name] = _TYPES_BY_KIND[field.value_type.kind]
                self._keys_by_column[name] = field.key
        self.schema = pa.schema(types, {"semblant.space": json.dumps(asdict(session.space))})

    def build_table(self, records: Sequence[ExportRecord]) -> pa.Table:
        hits = [self._hits_by_id.get(record.id) for record in records]
        times = [hit.time if hit else None for hit in hits]
        slots = [record.slot for record in records]
        embeddings = read_unit_embeddings(self._session, slots, times)
        facts = [self._list_facts(record) for record in records]
        columns: dict[str, Any] = {
            "path": [_escape_surrogates(str(record.paths[0])) for record in records],
            "semblant_id": [record.id for record in records],
            "digest": [record.digest.hex() for record in records],
            "score": [hit.score if hit else None for hit in hits],
            "hit_time": times,
            "split": [self._splits_by_id.get(record.id) for record in records],
            "copies": [
                [_escape_surrogates(str(path)) for path in record.paths[1:]] for record in records
            ],
            "concepts": [concepts for concepts, _ in facts],
            "objects": [objects for _, objects in facts],
            "embedding": pa.FixedSizeListArray.from_arrays(embeddings.ravel(), embeddings.shape[1]),
        }
        for name, key in self._keys_by_column.items():
            columns[name] = [_escape_surrogates(record.fields.get(key)) for record in records]
        return pa.table({name: columns[name] for name in self.schema.names}, self.schema)

    def _list_facts(self, record: ExportRecord) -> tuple[list[Any], list[Any]]:
        """Return the best fact of each concept of `record`, and its counted objects."""
        taxonomy = self._session.library_taxonomy.taxonomy
        concepts: dict[str, Any] = {}
        objects = []
        for fact in record.facts:
            values = taxonomy[fact.concept].label, fact.concept, fact.confidence, fact.source
            concepts.setdefault(fact.concept, values)
            if fact.box and fact.count_status == "counted":
                objects.append((*values, list(fact.box)))
        return list(concepts.values()), objects


def _escape_surrogates(value: Any) -> Any:
    """Return `value`, with escapes for the bytes of a file name that are not UTF-8."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
