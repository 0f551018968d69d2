"""Parse an XMP packet into a tree that records byte offsets, so that it can also be edited."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

from semblant.errors import PictureError

MAX_XMP_BYTES = 32_000_000  # masks make some sidecars several megabytes long
_MAX_ELEMENT_COUNT = 200_000
_MAX_NAMESPACE_COUNT = 200

# Resolved names use these canonical prefixes, whichever prefixes the packet declares.
XMP_NAMESPACES = {
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "semblant": "urn:semblant:xmp:1/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
_PREFIX_BY_URI = {uri.rstrip("/#"): prefix for prefix, uri in XMP_NAMESPACES.items()}
_ARRAY_NAMES = ("rdf:Bag", "rdf:Seq", "rdf:Alt")
_ENCODING_DECLARATION_PATTERN = re.compile(
    rb"""(<\?xml\s[^>]{0,100}?encoding\s*=\s*["'])([\w.-]+)"""
)
# Python's codecs that are not character sets. Punycode takes minutes for a few megabytes.
_NON_CHARSET_CODECS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")
_INVALID_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(slots=True, eq=False)
class XmpElement:
    """An XML element, with its byte offsets in `XmpPacket.data`."""

    tag: str  # with the prefix that the packet uses
    attributes: dict[str, str]
    namespaces: dict[str, str]  # the URI of each prefix in scope
    children: list["XmpElement"]
    start_offset: int = 0
    end_tag_offset: int = 0  # where its end tag starts, if it has one
    text: str = ""

    @property
    def name(self) -> str:
        """Return the tag with its canonical prefix."""
        return self.resolve_name(self.tag)

    @property
    def array_element(self) -> "XmpElement | None":
        """Return the rdf:Bag, rdf:Seq or rdf:Alt child, if any."""
        return next((child for child in self.children if child.name in _ARRAY_NAMES), None)

    @property
    def value(self) -> str:
        """Return the text, or the rdf:value that a qualified value has one or two levels down."""
        field = self.find_field("rdf:value")
        return field.text if field else self.struct_element.attributes.get("rdf:value", self.text)

    @property
    def struct_element(self) -> "XmpElement":
        """Return the element that has the fields: a nested rdf:Description, or else this one."""
        has_description = self.children and self.children[0].name == "rdf:Description"
        return self.children[0] if has_description else self

    def find_field(self, name: str) -> "XmpElement | None":
        """Return the child element that is the field `name` of this struct, if any."""
        return next((child for child in self.struct_element.children if child.name == name), None)

    def get_field_text(self, name: str) -> str:
        """Return the text of this struct's field `name`, an element or an attribute; or ""."""
        if field := self.find_field(name):
            return field.value.strip()
        struct = self.struct_element
        keys = (key for key in struct.attributes if struct.resolve_name(key) == name)
        return struct.attributes.get(next(keys, ""), "").strip()

    def resolve_name(self, qualified_name: str) -> str:
        """Return `qualified_name` with its canonical prefix from XMP_NAMESPACES.

        The prefix is empty, as in ":name", if the namespace is not listed there.
        """
        prefix, _, local_name = qualified_name.rpartition(":")
        if prefix in self.namespaces:  # an undeclared prefix is assumed to be canonical
            prefix = _PREFIX_BY_URI.get(self.namespaces[prefix].rstrip("/#"), "")
        return f"{prefix}:{local_name}"


class XmpPacket:
    """A parsed packet. Lookups return top-level properties, not those in a history or region."""

    def __init__(self, data: bytes, *, strict: bool = True) -> None:
        """Parse `data`. If it is malformed, raise PictureError when `strict`.

        Otherwise the elements that precede the error are kept.
        """
        self.data = b""  # in UTF-8
        self.rdf_element: XmpElement | None = None
        self._document = XmpElement("", {}, {}, [])
        if strict:
            self._parse_xml(_convert_to_utf8(data))
            if not self.rdf_element:
                raise PictureError("not XMP: it has no rdf:RDF element")
        elif data:
            self._parse_leniently(data)
        self.subjects = (self.rdf_element or self._document).children

    def find_elements(self, name: str) -> list[XmpElement]:
        """Return the elements of the property `name`, such as dc:subject, in all subjects."""
        local_name = name.partition(":")[2]
        candidates = [child for subject in self.subjects for child in subject.children]
        if not self.rdf_element:
            candidates = self.subjects + candidates
        return [
            element
            for element in candidates
            if element.tag.endswith(local_name) and element.name == name
        ]

    def find_attributes(self, name: str) -> list[tuple[XmpElement, str]]:
        """Return (subject, attribute key) for each occurrence of `name` as an attribute."""
        canonical_prefix, _, local_name = name.partition(":")
        matches = []
        for subject in self.subjects:
            for prefix in {*subject.namespaces, canonical_prefix}:
                key = f"{prefix}:{local_name}"
                if key in subject.attributes and subject.resolve_name(key) == name:
                    matches.append((subject, key))
        return matches

    def get_values(self, name: str) -> list[str] | None:
        """Return the non-blank values of `name`, default language first; None if it is absent."""
        attributes = self.find_attributes(name)
        elements = self.find_elements(name)
        values = [subject.attributes[key] for subject, key in attributes]
        for element in elements:
            array = element.array_element
            items = array.children if array else [element]
            items = sorted(items, key=lambda item: item.attributes.get("xml:lang") != "x-default")
            values += [item.value for item in items]
        return [value for value in values if value.strip()] if attributes or elements else None

    def iterate_structs(self, name: str) -> Iterator[dict[str, str]]:
        """Yield the fields of each element in the property `name`, at any depth, in order.

        XMP allows a field to be an attribute or a child element.
        """
        elements = self.find_elements(name)[::-1]
        while elements:
            element = elements.pop()
            elements += reversed(element.children)
            fields = {element.resolve_name(key): text for key, text in element.attributes.items()}
            yield fields | {child.name: child.text for child in element.children}

    def _parse_leniently(self, data: bytes) -> None:
        """Parse as much of `data` as possible, retrying without invalid characters on an error."""
        try:
            self._parse_xml(_convert_to_utf8(data[:MAX_XMP_BYTES]))
        except PictureError:  # cameras leave NULs and stray bytes in their values
            text = _INVALID_CHARACTER_PATTERN.sub("", data[:MAX_XMP_BYTES].decode(errors="replace"))
            with suppress(PictureError):
                self._parse_xml(text[text.find("<") :].encode())

    def _parse_xml(self, data: bytes) -> None:
        """Build the tree from UTF-8 `data`. On PictureError, the partial tree remains."""
        self.data = data
        self.rdf_element = None
        self._document = XmpElement("", {}, {}, [])
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.buffer_size = max(1, len(data))
        stack = [self._document]
        element_count = 0

        def start_element(tag: str, attributes: dict[str, str]) -> None:
            """Push a new element. Raises PictureError above the element or namespace limit."""
            nonlocal element_count
            namespaces = stack[-1].namespaces
            if attributes and (names := [key for key in attributes if key.startswith("xmlns")]):
                namespaces = namespaces | {key[6:]: attributes[key] for key in names}
            element_count += 1
            if element_count > _MAX_ELEMENT_COUNT or len(namespaces) > _MAX_NAMESPACE_COUNT:
                raise PictureError("it has too many elements or namespaces")
            element = XmpElement(tag, attributes, namespaces, [], parser.CurrentByteIndex)
            if not self.rdf_element and element.name == "rdf:RDF":
                self.rdf_element = element
            stack[-1].children.append(element)
            stack.append(element)

        def end_element(_: str) -> None:
            """Pop the current element, and record the offset of its end tag."""
            stack.pop().end_tag_offset = parser.CurrentByteIndex

        def append_text(text: str) -> None:
            """Add `text` to the current element, unless that already has a child."""
            if not stack[-1].children:
                stack[-1].text += text

        def reject_doctype(*_: object) -> None:
            raise PictureError("it has a DOCTYPE, which XMP does not allow")

        parser.StartElementHandler = start_element
        parser.EndElementHandler = end_element
        parser.CharacterDataHandler = append_text
        parser.StartDoctypeDeclHandler = reject_doctype
        try:
            parser.Parse(data, True)
        except expat.ExpatError as error:
            reason = expat.ErrorString(error.code)
            raise PictureError(f"damaged XML in line {error.lineno}: {reason}") from error
        finally:  # break the reference cycle, which would keep the tree until garbage collection
            parser.StartElementHandler = parser.EndElementHandler = None


def read_xmp_bytes(path: Path) -> bytes:
    """Read at most MAX_XMP_BYTES + 1 bytes of `path`, enough to detect an oversized sidecar."""
    with path.open("rb") as stream:
        return stream.read(MAX_XMP_BYTES + 1)


def _convert_to_utf8(data: bytes) -> bytes:
    """Return the XML `data` in UTF-8, without padding, and with its declaration updated.

    Raises PictureError if `data` is oversized, empty or not valid in its encoding.
    """
    if len(data) > MAX_XMP_BYTES:
        raise PictureError(f"larger than the limit of {MAX_XMP_BYTES // 10**6} MB")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    else:
        declaration = _ENCODING_DECLARATION_PATTERN.match(data.lstrip())
        encoding = declaration[2].decode() if declaration else "utf-8"
        encoding = {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}.get(data[:2], encoding)
    try:
        if codecs.lookup(encoding).name in _NON_CHARSET_CODECS:
            raise PictureError(f"{encoding.upper()} is not a character set")
        data = data.decode(encoding).lstrip("\ufeff \t\r\n").rstrip("\0").encode()
    except (LookupError, ValueError) as error:
        raise PictureError(f"its text is not {encoding.upper()}") from error
    if not data:
        raise PictureError("the file is empty")
    declaration = _ENCODING_DECLARATION_PATTERN.match(data)
    if declaration and declaration[2].upper() != b"UTF-8":
        return declaration[1] + b"UTF-8" + data[declaration.end() :]
    return data
