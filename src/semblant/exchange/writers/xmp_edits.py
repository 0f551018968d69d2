"""Edits of an XMP packet that preserve all its other bytes."""

import re
from collections.abc import Callable, Sequence
from xml.sax.saxutils import escape

from semblant.media.xmp import XMP_NAMESPACES, XmpElement, XmpPacket

# The packet is well-formed, so these patterns need only find token boundaries.
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_START_TAG = re.compile(rb"<[^\s/>]+(?:%s)*(?P<end>\s*/?>)" % _ATTRIBUTE.pattern)

_Edit = tuple[int, int, bytes]  # start offset, end offset and replacement


def remove_xmp_entries(
    packet: XmpPacket, name: str, should_remove: Callable[[str], bool]
) -> XmpPacket:
    """Return `packet` without the entries of property `name` that satisfy `should_remove`.

    The property itself is removed if all its entries are.
    """
    edits = [
        _make_attribute_deletion(packet, subject, attribute_name)
        for subject, attribute_name in packet.find_attributes(name)
        if should_remove(subject.attributes[attribute_name])
    ]
    for element in packet.find_elements(name):
        items = array.children if (array := element.array_element) else [element]
        removed_items = [item for item in items if should_remove(item.value)]
        if removed_items and len(removed_items) == len(items):
            removed_items = [element]
        edits += [_make_element_deletion(packet, item) for item in removed_items]
    return _apply_edits(packet, edits)


def remove_xmp_elements(packet: XmpPacket, elements: Sequence[XmpElement]) -> XmpPacket:
    """Return `packet` without `elements`, none of which may contain another."""
    return _apply_edits(packet, [_make_element_deletion(packet, each) for each in elements])


def append_xmp_lines(packet: XmpPacket, parent: XmpElement, lines: Sequence[str]) -> XmpPacket:
    """Return `packet` with `lines` of XML as the last children of `parent`."""
    return _apply_edits(packet, [_make_append_edit(packet, parent, lines)] if lines else [])


def format_namespace_declarations(parent: XmpElement | None, *prefixes: str) -> str:
    """Return the xmlns attributes that a new child of `parent` needs in order to use `prefixes`."""
    namespaces = parent.namespaces if parent else {}
    return "".join(
        f' xmlns:{prefix}="{XMP_NAMESPACES[prefix]}"'
        for prefix in prefixes
        if namespaces.get(prefix) != XMP_NAMESPACES[prefix]
    )


def append_xmp_entries(
    packet: XmpPacket, name: str, array_type: str, entries: Sequence[str]
) -> XmpPacket:
    """Return `packet` with `entries` appended to the array property `name`.

    If there is no such array, one of `array_type` (Bag, Seq or Alt) is created, even for no
    `entries`. A scalar value of `name` becomes its first entry.
    """
    arrays = [array for element in packet.find_elements(name) if (array := element.array_element)]
    if arrays:
        item_tag = arrays[0].tag[: -len("Bag")] + "li"
        lines = [f"<{item_tag}>{escape(entry)}</{item_tag}>" for entry in entries]
        return append_xmp_lines(packet, arrays[0], lines)
    entries = [*(packet.get_values(name) or ()), *entries]  # a scalar may represent a list
    language = ' xml:lang="x-default"' if array_type == "Alt" else ""
    items = [f"  <rdf:li{language}>{escape(entry)}</rdf:li>" for entry in entries]
    lines = [f" <rdf:{array_type}>", *items, f" </rdf:{array_type}>"]
    return add_xmp_property(remove_xmp_entries(packet, name, lambda _: True), name, lines)


def add_xmp_property(packet: XmpPacket, name: str, content: str | list[str]) -> XmpPacket:
    """Return `packet` with the property `name` added to its first subject.

    `content` is either text, which is escaped, or a list of lines of XML. A subject and namespace
    declarations are added if they are missing.
    """
    assert packet.rdf_element
    if not packet.subjects:
        empty_subject = f'<rdf:Description xmlns:rdf="{XMP_NAMESPACES["rdf"]}" rdf:about=""/>'
        packet = _apply_edits(
            packet, [_make_append_edit(packet, packet.rdf_element, [empty_subject])]
        )
    subject = packet.subjects[0]
    subject_declarations = property_declarations = ""
    for prefix in ("rdf", name.partition(":")[0]):
        declaration = f' xmlns:{prefix}="{XMP_NAMESPACES[prefix]}"'
        if prefix not in subject.namespaces:
            subject_declarations += declaration
        elif subject.resolve_name(f"{prefix}:") != f"{prefix}:":
            # The packet binds this prefix to another namespace.
            property_declarations += declaration
    if isinstance(content, str):
        lines = [f"<{name}{property_declarations}>{escape(content)}</{name}>"]
    else:
        lines = [f"<{name}{property_declarations}>", *content, f"</{name}>"]
    offset = _match_start_tag(packet, subject).start("end")
    return _apply_edits(
        packet,
        [
            (offset, offset, subject_declarations.encode()),
            _make_append_edit(packet, subject, lines),
        ],
    )


def insert_xmp_comment(packet: XmpPacket, comment: str) -> bytes:
    """Return the packet's bytes with `comment` at the end of its RDF element.

    The comment cannot come first, because programs identify a sidecar by its first bytes.
    """
    assert packet.rdf_element
    return _splice_bytes(
        packet.data, [_make_append_edit(packet, packet.rdf_element, [f"<!-- {comment} -->"])]
    )


def _make_append_edit(packet: XmpPacket, parent: XmpElement, lines: Sequence[str]) -> _Edit:
    """Return an edit that appends `lines` to `parent`, with matching indentation and newlines."""
    newline = "\r\n" if packet.data.partition(b"\n")[0].endswith(b"\r") else "\n"
    leading_whitespace = packet.data[
        _find_whitespace_start(packet, parent.start_offset) : parent.start_offset
    ]
    line_prefix = newline + leading_whitespace.decode().rpartition("\n")[2]
    inserted_text = "".join(f"{line_prefix} {line}" for line in lines)
    if (tag := _match_start_tag(packet, parent))[0].endswith(b"/>"):
        return tag.end() - 2, tag.end(), f">{inserted_text}{line_prefix}</{parent.tag}>".encode()
    offset = _find_whitespace_start(packet, parent.end_tag_offset)
    return offset, offset, inserted_text.encode()


def _make_element_deletion(packet: XmpPacket, element: XmpElement) -> _Edit:
    """Return an edit that deletes `element` and the whitespace before it."""
    start_tag = _match_start_tag(packet, element)
    if start_tag[0].endswith(b"/>"):
        end = start_tag.end()
    else:
        end = packet.data.index(b">", element.end_tag_offset) + 1
    return _find_whitespace_start(packet, element.start_offset), end, b""


def _make_attribute_deletion(packet: XmpPacket, element: XmpElement, attribute_name: str) -> _Edit:
    """Return an edit that deletes the attribute that `element` spells as `attribute_name`."""
    matches = _ATTRIBUTE.finditer(packet.data, *_match_start_tag(packet, element).span())
    attribute = next(match for match in matches if match[1] == attribute_name.encode())
    return attribute.start(), attribute.end(), b""


def _match_start_tag(packet: XmpPacket, element: XmpElement) -> re.Match[bytes]:
    """Return the match of the start tag of `element`. Its group "end" is the `>` or `/>`."""
    tag = _START_TAG.match(packet.data, element.start_offset)
    assert tag
    return tag


def _find_whitespace_start(packet: XmpPacket, offset: int) -> int:
    """Return the start of the run of whitespace that ends at byte `offset`."""
    while offset and packet.data[offset - 1] in b" \t\r\n":
        offset -= 1
    return offset


def _apply_edits(packet: XmpPacket, edits: list[_Edit]) -> XmpPacket:
    """Return a new packet, parsed after applying `edits`, or `packet` itself if there are none."""
    return XmpPacket(_splice_bytes(packet.data, edits)) if edits else packet


def _splice_bytes(data: bytes, edits: list[_Edit]) -> bytes:
    """Return `data` with `edits` applied. Their ranges must not overlap."""
    chunks = []
    offset = 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        chunks += [data[offset:start], replacement]
        offset = end
    return b"".join([*chunks, data[offset:]])
