"""CSV export, with one row for each picture."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import IO, Any

from semblant.datatypes.field import Field
from semblant.datatypes.hits import Hit
from semblant.datatypes.predictions import PRESENCE_THRESHOLD, ExportRecord
from semblant.exchange.writers.csv_text import serialize_columns
from semblant.filters.fields import list_fields
from semblant.ontology.library_taxonomy import LibraryTaxonomy

CsvColumns = dict[Field | str, list[Any]]
"""The unescaped cells of some rows, by field, or by header for a column that is no field."""

LIST_SEPARATOR = "; "
HEADERS_BY_SOURCE = {
    "given": "given",
    "detected": "machine_detected",
    "inferred": "machine_inferred",
    "taught": "machine_taught",
}
_FIRST_RELEASED_FORMAT = 6


class CsvWriter:
    """A writer of export records as CSV. With `hits`, rows also have `score` and `why` columns.

    If one of them is a video, the last column is `hit_time`.
    """

    def __init__(
        self,
        library_taxonomy: LibraryTaxonomy,
        hits: Sequence[Hit] | None,
        include_coordinates: bool,
    ) -> None:
        self._library_taxonomy = library_taxonomy
        self._hits_by_id = {hit.id: hit for hit in hits or ()}
        self._hit_fields = [] if hits is None else ["score", "why"]
        all_fields = list_fields(library_taxonomy, include_coordinates=include_coordinates)
        fields = [field for field in all_fields if field.is_csv_column]
        # Fields of later formats come last, so that no released column moves or is renamed.
        later_fields = [field for field in fields if field.first_format > _FIRST_RELEASED_FORMAT]
        built_in_fields = [
            field for field in fields if field.is_built_in and field not in later_fields
        ]
        extra_fields = [field for field in fields if not field.is_built_in] + later_fields
        first_keys: list[Field | str] = [
            "path",
            "semblant_id",
            *self._hit_fields,
            *built_in_fields,
            *HEADERS_BY_SOURCE.values(),
            "copies",
        ]
        self._fields = fields
        self._keys = [*first_keys, *extra_fields]
        self._header = [key if isinstance(key, str) else key.name for key in first_keys]
        for field in extra_fields:
            is_duplicate = field.name in self._header
            self._header.append(f"{field.source}_{field.name}" if is_duplicate else field.name)
        if any(hit.time is not None for hit in hits or ()):
            self._hit_fields.append("time")
            self._keys.append("time")
            self._header.append("hit_time")

    def write_batches(self, batches: Iterable[CsvColumns], output: IO[bytes]) -> None:
        """Write the header and the rows of `batches` to `output`, as UTF-8.

        Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
        """
        output.write(serialize_columns([[name] for name in self._header]))
        for columns in batches:
            output.write(serialize_columns([columns[key] for key in self._keys]))

    def serialize_rows(self, columns: CsvColumns) -> list[bytes]:
        """Return each row of `columns` as `write_batches` would write it."""
        rows = zip(*(columns[key] for key in self._keys), strict=True)
        return [serialize_columns([[cell] for cell in row]) for row in rows]

    def convert_records(self, records: Sequence[ExportRecord]) -> CsvColumns:
        """Return the columns of `records`."""
        columns: CsvColumns = {
            field: [record.fields.get(field.key) for record in records] for field in self._fields
        }
        columns["path"] = [str(record.paths[0]) for record in records]
        columns["semblant_id"] = [record.id for record in records]
        columns["copies"] = [LIST_SEPARATOR.join(map(str, record.paths[1:])) for record in records]
        for name in self._hit_fields:
            columns[name] = [getattr(self._hits_by_id[record.id], name) for record in records]
        for source, header in HEADERS_BY_SOURCE.items():
            columns[header] = [self._format_labels(record, source) for record in records]
        return columns

    def _format_labels(self, record: ExportRecord, source: str) -> str:
        """Return the record's concepts from `source`, such as "person x2 (0.98); dog (0.71)".

        Only facts that reach `PRESENCE_THRESHOLD` count. Those from "given" have no confidence.
        """
        facts = [
            fact
            for fact in record.facts
            if fact.source == source and fact.confidence >= PRESENCE_THRESHOLD
        ]
        counts = Counter(fact.concept for fact in facts if fact.count_status == "counted")
        texts_by_concept: dict[str, str] = {}
        for fact in facts:
            label = self._library_taxonomy.taxonomy[fact.concept].label
            text = format_counted_label(label, counts[fact.concept])
            if source != "given":
                text += format_confidence(fact.confidence)
            texts_by_concept.setdefault(fact.concept, text)
        return LIST_SEPARATOR.join(texts_by_concept.values())


def format_counted_label(label: str, count: int) -> str:
    """Return `label`, with `count` if that is more than one: "person x2"."""
    return f"{label} x{count}" if count > 1 else label


def format_confidence(confidence: float) -> str:
    """Return the text that follows a prediction's label: " (0.98)"."""
    return f" ({confidence:.2f})"
