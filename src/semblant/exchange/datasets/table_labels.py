"""Reader of the labels, boxes and captions in a table."""

import re
from pathlib import Path

from semblant.errors import InputError
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.coordinates import CoordinateParser
from semblant.exchange.datasets.table import LabelTable, read_label_table
from semblant.exchange.datasets.types import Dataset, ObjectAnnotation
from semblant.exchange.parsing import format_detection
from semblant.exchange.parsing.cells import (
    KEYWORD_HEADERS,
    MULTI_LABEL_HEADERS,
    parse_boolean_cell,
    split_label_cells,
)
from semblant.exchange.parsing.file_tree import FileTree, is_picture_name
from semblant.exchange.parsing.headers import FILE_NAME_HEADERS, normalize_header
from semblant.exchange.parsing.rows import NumberedRow, make_long_row_error
from semblant.exchange.parsing.text import (
    format_name_list,
    format_short_repr,
    make_line_error,
    read_file_head,
)

# Best first: a name for the picture's class, then its keywords, then a number for the class.
_LABEL_HEADERS = (
    *"labelname classname categoryname label class category".split(),
    *MULTI_LABEL_HEADERS,
    *"theme topic target species breed".split(),
    *KEYWORD_HEADERS,
    *"keyword tag labelid classid categoryid".split(),
)
_CAPTION_HEADER = re.compile(r"(captions?|sentence)\d*")
_FALLBACK_CAPTION_HEADERS = ("description", "text", "comment")  # if no column is named as captions
_BOX_HEADERS = ("xmin", "ymin", "xmax", "ymax")
_IGNORED_HEADER = re.compile(
    r"(is)?(split|set|subset|k?fold|train(ing)?(set|image)|valid|usage|index|unnamed\d*|width|"
    r"height|[xy](min|max)|date|licen[cs]e|notes?|remarks?|no|row)|.*(number|url)"
)


def find_table_sources(tree: FileTree) -> list[Path]:
    """Return the CSV, TSV and text files in `tree` whose first bytes suggest a label table."""
    sources = []
    for path in tree.find_by_suffix(".csv", ".tsv", ".txt"):
        head = read_file_head(path)
        is_text_file = path.suffix.lower() == ".txt"
        if format_detection.has_numbered_captions(head):
            continue
        if is_text_file and format_detection.has_caption_header(head):
            continue
        evidence = format_detection.has_file_header(head), format_detection.has_picture_names(head)
        # NUL bytes suggest UTF-16. Such a CSV is included, so that its encoding error is reported.
        is_table = all(evidence) if is_text_file else (any(evidence) or b"\0" in head)
        if is_table:
            sources.append(path)
    return sources


def read_table_dataset(
    source: Path, builder: DatasetBuilder, *, captions_only: bool = False
) -> Dataset:
    """Read the labels, boxes and captions in the table `source`.

    With `captions_only`, no column is read as labels. The result's layout is "captions" if it has
    no label column, and otherwise "csv". Raises InputError for a row without a file name.
    """
    table = read_label_table(source, builder.encoding)
    for line, cells in table.rows:
        if not cells[table.key_index]:
            problem = "has no file name. Give one on every row, or remove the row."
            row_text = format_short_repr(table.separator.join(cells))
            raise make_line_error(source, line, f"{row_text} {problem}")
    names = dict.fromkeys(cells[table.key_index] for _, cells in table.rows)
    entries = {name: DatasetEntry(name, declared_name=name) for name in names}
    paths_by_name = builder.resolve_names(entries, source)
    # A row such as totals is reported as missing, and does not affect the selection of columns.
    rows = [
        row
        for row in table.rows
        if (name := row[1][table.key_index]) in paths_by_name or is_picture_name(name)
    ]
    if not rows:
        return builder.build_dataset("csv", entries.values(), paths_by_name)
    label_columns, caption_columns = _select_columns(table, rows, builder, captions_only)
    _merge_excess_cells(table, rows, table.separator + " " if caption_columns else ";")
    for _, cells in rows:
        entries[cells[table.key_index]].captions += [cells[index] for index in caption_columns]
    if len(label_columns) == 1:
        _read_label_column(table, rows, label_columns[0], entries, builder)
    elif label_columns:
        _read_one_hot_columns(table, rows, label_columns, entries, builder)
    return builder.build_dataset(
        "csv" if label_columns else "captions", entries.values(), paths_by_name
    )


def _select_columns(
    table: LabelTable, rows: list[NumberedRow], builder: DatasetBuilder, captions_only: bool
) -> tuple[list[int], list[int]]:
    """Return the indices of the label columns and of the caption columns.

    Several label columns are one-hot. `builder.column` overrides the inference. Raises InputError
    if it names no column, or the label column is absent or ambiguous.
    """
    headers = {
        index: normalize_header(name)
        for index, name in enumerate(table.header)
        if index != table.key_index
    }
    caption_columns = [index for index, name in headers.items() if _CAPTION_HEADER.fullmatch(name)]
    if not caption_columns:
        fallbacks = [index for index, name in headers.items() if name in _FALLBACK_CAPTION_HEADERS]
        caption_columns = fallbacks[:1]
    if builder.column:
        index = _find_requested_column(table, headers, builder.column)
        if captions_only or index in caption_columns:
            return [], [index]
        return [index], caption_columns
    candidates = _list_candidate_columns(table, rows, headers, caption_columns)
    if (
        len(candidates) == 1
        and not caption_columns
        and (captions_only or _is_unnamed_caption_column(table, rows, candidates[0]))
    ):
        return [], candidates
    if captions_only and caption_columns:
        return [], caption_columns
    named_columns = [
        index
        for label_header in _LABEL_HEADERS
        for index in candidates
        if headers[index] == label_header
    ]
    boolean_columns = [index for index in candidates if _is_boolean_column(rows, index)]
    if len(boolean_columns) > 1 and not named_columns and not captions_only:
        selected = boolean_columns
    elif captions_only or (caption_columns and not named_columns):
        selected = []
    else:
        preferred = [
            index for index in named_columns if headers[index] == headers[named_columns[0]]
        ]
        selected = preferred or candidates
        if len(selected) > 1:  # ambiguous
            selected = []
    if selected or (caption_columns and not named_columns):
        ignored_columns = sorted(set(candidates) - set(selected))
        if ignored_headers := [table.header[index] for index in ignored_columns]:
            builder.notes.append(
                f"Ignored columns, which `column=` can name: {format_name_list(ignored_headers)}."
            )
        return selected, caption_columns
    content_type = "captions" if captions_only else "labels"
    if not candidates:
        raise InputError(
            f"{table.path} has no column of {content_type}. Add one, named `{content_type[:-1]}`."
        )
    raise InputError(
        f"Which column of {table.path} holds the {content_type}? "
        f"Give `column=` one of {_format_column_names(table)}, or its number."
    )


def _find_requested_column(table: LabelTable, headers: dict[int, str], column: str) -> int:
    """Return the index of the normalized header that `column` names, or raise InputError.

    `column` is a header or, if no header equals it, the column's number from 1.
    """
    indices_by_number = {str(index + 1): index for index in headers}
    requested_header = normalize_header(column)
    for index, header in headers.items():
        if header == requested_header:
            return index
    if (number := column.strip()) in indices_by_number:
        return indices_by_number[number]
    raise InputError(
        f"{table.path} has no column {format_short_repr(column)}. "
        f"Choose from {_format_column_names(table)}."
    )


def _format_column_names(table: LabelTable) -> str:
    """Return the headers other than the file name column's, for an error message."""
    names = (name for index, name in enumerate(table.header) if index != table.key_index)
    return format_name_list(names, 30)


def _list_candidate_columns(
    table: LabelTable, rows: list[NumberedRow], headers: dict[int, str], caption_columns: list[int]
) -> list[int]:
    """Return the indices in `headers` of the non-empty columns that could contain labels."""
    candidates = [
        index
        for index, header in headers.items()
        if index not in caption_columns
        and any(cells[index] for _, cells in rows)
        and not _IGNORED_HEADER.fullmatch(header)
    ]
    # A header such as "name" is a candidate only if the table has no other content.
    preferred = [index for index in candidates if headers[index] not in FILE_NAME_HEADERS]
    if preferred or caption_columns:
        candidates = preferred
    if table.has_header:  # an unnamed column beside named ones contains row numbers
        candidates = [index for index in candidates if table.header[index] != f"column {index + 1}"]
    return candidates


def _is_boolean_column(rows: list[NumberedRow], column_index: int) -> bool:
    """Return whether over two thirds of a column's non-blank cells are booleans, such as 1 or no.

    The rest must all be one value, presumably a typo, which is reported when the column is read.
    """
    values = [parse_boolean_cell(cells[column_index]) for _, cells in rows if cells[column_index]]
    invalid_cells = {
        cells[column_index] for _, cells in rows if parse_boolean_cell(cells[column_index]) is None
    }
    return values.count(None) < len(values) / 3 and len(invalid_cells) < 2


def _is_unnamed_caption_column(
    table: LabelTable, rows: list[NumberedRow], column_index: int
) -> bool:
    """Return whether the table has no header and the column averages four or more words."""
    word_count = sum(len(cells[column_index].split()) for _, cells in rows)
    return not table.has_header and word_count >= 4 * len(rows)


def _merge_excess_cells(table: LabelTable, rows: list[NumberedRow], separator: str) -> None:
    """Join the excess cells of each long row into its second cell with `separator`, in place.

    That is unambiguous only if the table has a file name and one other column. In any other table,
    a long row raises InputError.
    """
    width = len(table.header)
    for line, cells in rows:
        if len(cells) > width:
            if (width, table.key_index) != (2, 0):
                raise make_long_row_error(table.path, (line, cells), table.separator)
            cells[1:] = [separator.join(cells[1:])]


def _read_label_column(
    table: LabelTable,
    rows: list[NumberedRow],
    column_index: int,
    entries: dict[str, DatasetEntry],
    builder: DatasetBuilder,
) -> None:
    """Add a column's labels to `entries`, as annotations in rows that have box coordinates.

    If no coordinate exceeds 1, all are fractions of the picture's size. The column is reported in
    `builder.notes`.
    """
    header = table.header[column_index]
    labels_by_cell, note = split_label_cells(
        normalize_header(header), (cells[column_index] for _, cells in rows)
    )
    builder.notes.insert(
        0, f"Took the labels from the column {format_short_repr(header)}. {note}".strip()
    )
    headers = list(map(normalize_header, table.header))
    box_columns = (
        [headers.index(name) for name in _BOX_HEADERS] if set(_BOX_HEADERS) <= set(headers) else []
    )
    parser = CoordinateParser(
        table.path, (cells[index] for _, cells in rows for index in box_columns)
    )
    for line, cells in rows:
        entry = entries[cells[table.key_index]]
        labels = map(builder.normalize_label, labels_by_cell[cells[column_index]])
        if any(cells[index] for index in box_columns):
            left, top, right, bottom = (
                parser.parse_coordinate(cells[index], line) for index in box_columns
            )
            entry.annotations += [
                ObjectAnnotation(label, (left, top, right, bottom)) for label in labels
            ]
        else:
            entry.labels += labels
    annotations = [annotation for entry in entries.values() for annotation in entry.annotations]
    if annotations and all(
        annotation.box and max(annotation.box) <= 1 for annotation in annotations
    ):
        for entry in entries.values():
            entry.frame = (1, 1)


def _read_one_hot_columns(
    table: LabelTable,
    rows: list[NumberedRow],
    column_indices: list[int],
    entries: dict[str, DatasetEntry],
    builder: DatasetBuilder,
) -> None:
    """Add each column's header as a label to the `entries` whose cell in that column is true.

    The columns are reported in `builder.notes`. A cell that is not a boolean raises InputError.
    """
    names = format_name_list(table.header[index] for index in column_indices)
    builder.notes.insert(0, f"Took each yes-or-no column as a label: {names}.")
    for line, cells in rows:
        entry = entries[cells[table.key_index]]
        for index in column_indices:
            has_label = parse_boolean_cell(cells[index])
            if has_label is None:
                cell = format_short_repr(cells[index])
                header = format_short_repr(table.header[index])
                problem = f"{cell} under {header} is neither 1 nor 0. Correct it."
                raise make_line_error(table.path, line, problem)
            if has_label:
                entry.labels.append(builder.normalize_label(table.header[index]))
