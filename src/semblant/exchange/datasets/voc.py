"""Reader of Pascal VOC data sets: an XML file for each picture."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from semblant.errors import InputError
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.types import Dataset, ObjectAnnotation
from semblant.exchange.parsing.file_tree import FileTree
from semblant.exchange.parsing.text import (
    format_short_repr,
    make_line_error,
    parse_label_number,
    read_file_head,
)

_ANNOTATION_TAG = re.compile(rb"<(\w+:)?annotation[\s>]", re.I)


@dataclass(slots=True)
class _Element:
    """An XML element with its line number. `tag` is in lower case, without a namespace prefix."""

    tag: str
    line: int
    text_chunks: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.text_chunks).strip()

    def find_child(self, tag: str) -> "_Element":
        """Return the first child with `tag`, or an empty element if there is none."""
        return next(
            (child for child in self.children if child.tag == tag), _Element(tag, self.line)
        )


def find_voc_sources(tree: FileTree) -> list[Path]:
    """Return the root of `tree` if any XML file in it has an <annotation> element."""
    heads = map(read_file_head, tree.find_by_suffix(".xml"))
    return [tree.root] if any(map(_ANNOTATION_TAG.search, heads)) else []


def read_voc_dataset(source: Path, builder: DatasetBuilder) -> Dataset:
    """Read `source`: one VOC file, or a directory that is searched for them."""
    entries = []
    fallback_names = {}
    skipped_count = 0
    for file in builder.tree.find_by_suffix(".xml") if source.is_dir() else [source]:
        root = _parse_xml(file)
        if root.tag == "annotation":
            entry = _build_entry(file, root, builder)
            entries.append(entry)
            fallback_names[entry.name] = entry.declared_name or file.stem
        elif file == source:
            problem = f"<{root.tag}> is not Pascal VOC's <annotation>. Export the labels as VOC."
            raise make_line_error(file, root.line, problem)
        else:
            skipped_count += 1
    if skipped_count:
        builder.notes.append(f"XML files skipped, not being Pascal VOC: {skipped_count:,}.")
    # Match by the XML file's name first, because <filename> is stale once both files are renamed.
    paths_by_name = builder.resolve_names(fallback_names, source)
    matched_paths = set(paths_by_name.values())
    unmatched_entries = [entry for entry in entries if entry.name not in paths_by_name]
    for entry in unmatched_entries:
        entry.name = fallback_names[entry.name]
    if unmatched_entries:
        fallback_paths = builder.resolve_names([entry.name for entry in unmatched_entries], source)
        paths_by_name |= {
            name: path for name, path in fallback_paths.items() if path not in matched_paths
        }
    return builder.build_dataset("voc", entries, paths_by_name)


def _build_entry(file: Path, root: _Element, builder: DatasetBuilder) -> DatasetEntry:
    """Return the entry for the <annotation> `root` of `file`, named by the path without `.xml`.

    An <object> without a <bndbox> becomes a label of the picture.
    """

    def parse_number(element: _Element) -> float:
        if not element.text:
            raise make_line_error(
                file, element.line, f"<{element.tag}> is missing or empty. Give a number."
            )
        return parse_label_number(element.text, file, element.line)

    entry = DatasetEntry(
        os.path.splitext(file)[0], declared_name=root.find_child("filename").text or None
    )
    size_elements = [root.find_child("size").find_child(tag) for tag in ("width", "height")]
    width, height = (parse_number(element) if element.text else 0 for element in size_elements)
    entry.frame = (width, height) if width > 0 and height > 0 else None
    for item in root.children:
        if item.tag != "object":
            continue
        if not (label := builder.normalize_label(item.find_child("name").text)):
            raise make_line_error(
                file, item.line, "an <object> has no <name>. Give it one, or remove it."
            )
        box = item.find_child("bndbox")
        if not box.children:
            entry.labels.append(label)
            continue
        left, right = sorted(parse_number(box.find_child(tag)) for tag in ("xmin", "xmax"))
        top, bottom = sorted(parse_number(box.find_child(tag)) for tag in ("ymin", "ymax"))
        entry.annotations.append(ObjectAnnotation(label, (left, top, right, bottom)))
    return entry


def _parse_xml(file: Path) -> _Element:
    """Return the root element of `file`. Raises InputError for invalid XML or an entity.

    expat is used directly, because it reports line numbers and can reject entities.
    """
    parser = expat.ParserCreate()
    open_elements = [_Element("", 1)]

    def handle_start_tag(tag: str, attributes: object) -> None:
        element = _Element(tag.rpartition(":")[2].lower(), parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def reject_entity(name: str, *details: object) -> None:
        problem = (
            f"the entity {format_short_repr(name)} is not expanded. Write its text in its place."
        )
        raise make_line_error(file, parser.CurrentLineNumber, problem)

    parser.StartElementHandler = handle_start_tag
    parser.EndElementHandler = lambda tag: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].text_chunks.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = reject_entity
    data = file.read_bytes()
    content = data.lstrip()  # XML forbids the blank lines that templates leave before <?xml
    try:
        parser.Parse(content if content.startswith(b"<?xml") else data, True)
    except expat.ExpatError as error:
        problem = f"not valid XML ({expat.ErrorString(error.code)}). Correct it, and save as UTF-8."
        raise make_line_error(file, error.lineno, problem) from error
    except InputError:
        raise
    except (LookupError, ValueError) as error:  # from the codec that the file names
        problem = f"its encoding cannot be read ({error}). Save the file as UTF-8."
        raise make_line_error(file, 1, problem) from error
    return open_elements[0].children[0]
