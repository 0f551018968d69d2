"""Write the library or the hits of a search in other programs' formats, for `export`."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from semblant.common.extras import require_extra
from semblant.datatypes.file_results import WrittenFiles
from semblant.datatypes.hits import Hit
from semblant.datatypes.predictions import ABSENCE_THRESHOLD, PRESENCE_THRESHOLD, ExportRecord
from semblant.errors import InputError
from semblant.exchange.writers.coco import (
    CocoItem,
    ExportedPicture,
    ImportedLabels,
    write_coco_json,
)
from semblant.exchange.writers.csv_table import CsvWriter
from semblant.export.csv_columns import iterate_library_columns
from semblant.export.splits import SplitRequest, assign_splits
from semblant.media.output_files import open_output_file
from semblant.progress import OnProgress
from semblant.rdf.library_turtle import generate_library_turtle
from semblant.rdf.oxigraph import RDF_FORMATS, write_rdf
from semblant.session.export_records import iterate_export_batches
from semblant.session.picture_facts import resolve_label_layers
from semblant.session.read_session import ReadSession
from semblant.storage.captions import get_image_details
from semblant.storage.database import open_reader
from semblant.storage.exports import is_recorded_export, record_export_digest
from semblant.storage.fields import iterate_picture_fields
from semblant.storage.files import FileRepository
from semblant.storage.imports import list_imports
from semblant.storage.labels import iterate_label_entries
from semblant.vision.detr import checkpoint
from semblant.vision.model_pair import ModelPair

EXPORT_FORMATS = (*RDF_FORMATS, "csv", "coco", "xmp", "yolo", "parquet")

_FORMATS_BY_SUFFIX = {
    "": "turtle",
    ".ttl": "turtle",
    ".n3": "n3",
    ".jsonld": "jsonld",
    ".csv": "csv",
    ".parquet": "parquet",
    ".rdf": "rdfxml",
    ".xml": "rdfxml",
    ".owl": "rdfxml",
}
_IRI_PATTERN = r"[a-zA-Z][a-zA-Z0-9+.-]*:[^\s<>\"{}|^`\\]*"


def resolve_export_format(format: str | None, output: object, base_iri: str | None) -> str:
    """Return `format`, or if it is None, the format that the suffix of `output` implies.

    Raise `InputError` if the format is unknown or incompatible with `output` or `base_iri`, or if
    `base_iri` is not an IRI.
    """
    suffix = output.suffix.lower() if isinstance(output, Path) else ""
    if format is None and not (format := _FORMATS_BY_SUFFIX.get(suffix)):
        raise InputError(f"Give `format=`, since {suffix} names no one format.")
    if not isinstance(format, str) or format not in EXPORT_FORMATS:
        raise InputError(f"There is no format {format!r}. Choose {', '.join(EXPORT_FORMATS)}.")
    if format == "xmp" and not isinstance(output, Path):
        raise InputError(
            "Name an output directory, for a mirror of the sidecars, or give `in_place=True`."
        )
    if format in ("yolo", "parquet") and output is None:
        raise InputError(f"The format {format} is binary, so it requires `output=`.")
    if format == "parquet":
        require_extra("parquet", "pyarrow")
    if base_iri is not None and format not in RDF_FORMATS:
        raise InputError("Only RDF has IRIs. Leave out the base IRI, or choose a format of RDF.")
    if base_iri is not None and not re.fullmatch(_IRI_PATTERN, str(base_iri)):
        raise InputError(
            f"{base_iri!r} is not an IRI. Give one such as https://example.org/object/"
        )
    return format


def export_library(
    library_path: Path,
    format: str,
    output: Path | IO[bytes] | None,
    hits: Sequence[Hit] | None,
    base_iri: str | None,
    include_coordinates: bool,
    models: ModelPair,
    progress: OnProgress,
    split: SplitRequest | None = None,
) -> str | WrittenFiles | None:
    """Write `hits`, or all pictures if it is None, to `output` in `format`.

    Return the text if `output` is None, the files for "xmp" and "yolo", and otherwise None.
    `format` is a result of `resolve_export_format`, and `base_iri` applies only to RDF.
    """
    buffer = io.BytesIO()
    with open_reader(library_path) as db:
        session = ReadSession(library_path, db, models)
        # The other formats do not express uncertainty, so they get only what is present.
        has_uncertainty = format in (*RDF_FORMATS, "coco")
        min_confidence = ABSENCE_THRESHOLD if has_uncertainty else PRESENCE_THRESHOLD
        batches = iterate_export_batches(
            session, hits, progress, min_confidence, include_coordinates=include_coordinates
        )
        if isinstance(output, Path) and format == "xmp":
            from semblant.export.sidecars import write_sidecars_to_mirror

            return write_sidecars_to_mirror(session, chain.from_iterable(batches), output)
        splits_by_id = assign_splits(split, _read_digests(session, hits)) if split else None
        if output is not None and format == "yolo":
            return _write_yolo(session, chain.from_iterable(batches), splits_by_id, output)
        with open_export_output(buffer if output is None else output, library_path) as stream:
            if format == "csv":
                writer = CsvWriter(session.library_taxonomy, hits, include_coordinates)
                if hits is None:
                    columns = iterate_library_columns(
                        session, writer, include_coordinates, progress
                    )
                else:
                    columns = map(writer.convert_records, batches)
                writer.write_batches(columns, stream)
            elif format == "parquet":
                from semblant.export.parquet import write_parquet

                write_parquet(session, batches, hits, splits_by_id, include_coordinates, stream)
            elif format == "coco":
                _write_coco(session, batches, stream)
            else:
                turtle = generate_library_turtle(session, batches, base_iri, include_coordinates)
                write_rdf(turtle, format, stream)
    return buffer.getvalue().decode() if output is None else None


def _read_digests(session: ReadSession, hits: Sequence[Hit] | None) -> dict[int, bytes]:
    """Return the digest of each of `hits`, or of all pictures, by id."""
    picture_ids = None if hits is None else [hit.id for hit in hits]
    pictures = iterate_picture_fields(session.db, session.pictures.space_id, picture_ids)
    return {picture.id: picture.digest for picture in pictures}


def _write_yolo(
    session: ReadSession,
    records: Iterator[ExportRecord],
    splits_by_id: dict[int, str] | None,
    output: Path | IO[bytes],
) -> WrittenFiles:
    """Write a data set to the directory `output`, or as an archive to a stream or a .zip file."""
    from semblant.export.yolo import YoloWriter, open_dataset_directory

    if isinstance(output, Path) and output.suffix.lower() != ".zip":
        with open_dataset_directory(output) as write_file:
            return YoloWriter(session, splits_by_id, write_file).write_records(records, output)
    with (
        open_export_output(output, session.library_path) as stream,
        zipfile.ZipFile(stream, "w") as file,
    ):
        return YoloWriter(session, splits_by_id, file.writestr).write_records(records, Path())


def _write_coco(
    session: ReadSession, batches: Iterator[list[ExportRecord]], stream: IO[bytes]
) -> None:
    """Write the records of `batches` and their imported labels to `stream` as COCO JSON."""
    label_imports = list_imports(session.db, "labels")
    classes_by_import = {rule.id: rule.classes for rule in session.label_rules}
    licences = [
        licence for label_import in label_imports for licence in label_import.details["licences"]
    ]
    # COCO lists images, and a loader would fail on a video.
    still_batches = ([record for record in batch if not record.frames] for batch in batches)
    pictures = _attach_imported_labels(session, still_batches)
    root_directory = FileRepository(session.db).get_common_directory()
    categories = _get_coco_categories(session)
    write_coco_json(
        pictures,
        classes_by_import,
        licences,
        session.library_taxonomy,
        categories,
        root_directory,
        stream,
    )


def _get_coco_categories(session: ReadSession) -> dict[str, CocoItem]:
    """Return the id and name of each of COCO's 80 classes, keyed by concept."""
    return {
        concept.name: {"id": category_id, "name": name}
        for category_id, name in zip(
            checkpoint.COCO_CLASS_IDS, checkpoint.COCO_CLASS_NAMES, strict=True
        )
        if (concept := session.library_taxonomy.built_in_taxonomy.find_concept(name))
    }


def _attach_imported_labels(
    session: ReadSession, batches: Iterator[list[ExportRecord]]
) -> Iterator[ExportedPicture]:
    """Yield each record of `batches` with its imported labels and image details.

    The labels of a picture's latest import are complete. Those of earlier imports are limited to
    the annotations that were not overridden.
    """
    for batch in batches:
        labels_by_picture: dict[int, list[ImportedLabels]] = {record.id: [] for record in batch}
        entries = list(
            iterate_label_entries(session.db, list(labels_by_picture), include_details=True)
        )
        layers = resolve_label_layers(session, entries)
        for import_id, picture_id, annotations, details in entries:
            if import_id == layers[picture_id][0].rule.id:
                labels_by_picture[picture_id].append(
                    ImportedLabels(import_id, annotations, details, range(len(annotations)))
                )
        image_details = get_image_details(session.db, list(labels_by_picture))
        for record in batch:
            earlier_labels = [
                ImportedLabels(entry.import_id, entry.annotations, entry.details, indexes)
                for _, entry, indexes in layers[record.id][1:]
                if indexes
            ]
            details = image_details.get(record.id, {})
            labels, earlier_labels = (
                [_omit_rejected_labels(session, record, each) for each in imported_labels]
                for imported_labels in (labels_by_picture[record.id], earlier_labels)
            )
            yield ExportedPicture(record, labels, earlier_labels, details)


def _omit_rejected_labels(
    session: ReadSession, record: ExportRecord, labels: ImportedLabels
) -> ImportedLabels:
    """Return `labels` without those that the user marked wrong in the picture of `record`."""
    if not record.rejected_concepts:
        return labels
    (rule,) = (rule for rule in session.label_rules if rule.id == labels.import_id)
    get_subtree = session.library_taxonomy.taxonomy.get_subtree
    rejected_concepts = frozenset().union(*map(get_subtree, record.rejected_concepts))
    indexes = [
        index
        for index in labels.indexes
        if rule.classes[labels.annotations["class"][index]].concept not in rejected_concepts
    ]
    return labels._replace(indexes=indexes)


@contextmanager
def open_export_output(output: Path | IO[bytes], library_path: Path) -> Iterator[IO[bytes]]:
    """Yield a stream for `output`, and convert its write errors to `InputError`.

    The digest of a written file is recorded in the library, so that a later export may overwrite
    that file.
    """
    if isinstance(output, Path):
        with open_output_file(output, partial(is_recorded_export, library_path)) as stream:
            yield stream
        record_export_digest(library_path, output)
        return
    try:
        yield output
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write the export: {error.strerror or error}.") from error
