"""Add named faces to an XMP packet as MWG regions and `PersonInImage`, and remove them again.

The array `semblant:Added` lists what was added, so that the user's own entries are never removed.
A region is listed with its name and box, so one that another program has edited is the user's.
"""

from collections.abc import Sequence
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from semblant.datatypes.named_region import NamedRegion
from semblant.exchange.writers.xmp_edits import (
    add_xmp_property,
    append_xmp_entries,
    append_xmp_lines,
    format_namespace_declarations,
    remove_xmp_elements,
)
from semblant.media.proper_names import PERSON_PROPERTY, read_tagged_people
from semblant.media.xmp import XmpElement, XmpPacket
from semblant.media.xmp_keywords import normalize_single_line
from semblant.media.xmp_regions import (
    MWG_REGIONS_PROPERTY,
    PictureFrame,
    StoredRegion,
    find_region_array,
    iterate_mwg_regions,
    read_regions,
)

_ADDED_PROPERTY = "semblant:Added"


class PicturePeople(NamedTuple):
    """The people of one picture, and what its file has about them."""

    names: Sequence[str]  # from faces and from metadata
    recognized_names: Sequence[str]  # from faces
    faces: Sequence[NamedRegion]  # a video has none
    frame: PictureFrame
    embedded_regions: Sequence[StoredRegion]


def read_exported_faces(packet: XmpPacket) -> list[StoredRegion]:
    """Return the faces that `add_people` wrote, without its copies of the picture's regions."""
    entries = set(packet.get_values(_ADDED_PROPERTY) or ())
    return [
        region._replace(applied_size=None)  # the declared size may be another program's
        for _, region in iterate_mwg_regions(packet)
        if _format_region_entry("face", region) in entries
    ]


def remove_exported_people(packet: XmpPacket) -> XmpPacket:
    """Return `packet` without the regions and names that `add_people` wrote."""
    entries = set(packet.get_values(_ADDED_PROPERTY) or ())
    if not entries:
        return packet
    elements = packet.find_elements(_ADDED_PROPERTY)
    elements += [
        item
        for item, region in iterate_mwg_regions(packet)
        if any(_format_region_entry(kind, region) in entries for kind in ("face", "copy"))
    ]
    if array := _find_person_array(packet):
        elements += [item for item in array.children if f"person {item.value}" in entries]
    packet = remove_xmp_elements(packet, elements)
    for name, array in (
        (MWG_REGIONS_PROPERTY, _find_region_array(packet)),
        (PERSON_PROPERTY, _find_person_array(packet)),
    ):
        if f"property {name}" in entries and array and not array.children:
            packet = remove_xmp_elements(packet, packet.find_elements(name))
    return packet


def add_people(
    packet: XmpPacket, people: PicturePeople, previous_faces: Sequence[StoredRegion]
) -> XmpPacket:
    """Return `packet`, which has only the user's entries, with the named faces of `people`.

    `previous_faces` are those of an earlier export. One is kept while the picture has its name, so
    that a library without face data does not delete it.
    """
    frame = people.frame
    faces = list(people.faces)
    faces += [
        face
        for face in frame.convert_to_upright(previous_faces)
        if face.name in people.names and not any(map(face.has_same_face, people.faces))
    ]
    if not faces and not people.recognized_names:
        return packet
    user_regions = frame.convert_to_upright(read_regions(packet))
    copies = []
    if read_tagged_people(packet) is None:  # new regions would hide the picture's in other programs
        embedded_regions = frame.convert_to_upright(people.embedded_regions)
        copies = [region for region in embedded_regions if region.name in people.names]
    new_faces = [face for face in faces if not _has_region(user_regions + copies, face)]

    entries = []
    regions = []
    for kind, named_regions in (("copy", copies), ("face", new_faces)):
        for region in map(frame.convert_to_stored, named_regions):
            regions.append(region)
            entries.append(_format_region_entry(kind, region))
    if regions:
        if not packet.find_elements(MWG_REGIONS_PROPERTY):
            entries.append(f"property {MWG_REGIONS_PROPERTY}")
        packet = _append_regions(packet, regions, frame)

    user_names = packet.get_values(PERSON_PROPERTY)
    if user_names is None:
        entries.append(f"property {PERSON_PROPERTY}")
    folded_names = {normalize_single_line(name).casefold() for name in user_names or ()}
    new_names = [name for name in people.names if name.casefold() not in folded_names]
    entries += [f"person {name}" for name in new_names]
    if not entries:
        return packet
    packet = append_xmp_entries(packet, PERSON_PROPERTY, "Bag", new_names)
    return append_xmp_entries(packet, _ADDED_PROPERTY, "Bag", entries)


def _has_region(regions: Sequence[NamedRegion], face: NamedRegion) -> bool:
    return any(region.name == face.name and region.has_same_face(face) for region in regions)


def _append_regions(
    packet: XmpPacket, regions: Sequence[StoredRegion], frame: PictureFrame
) -> XmpPacket:
    """Return `packet` with `regions` at the end of its MWG list, which is created if missing."""
    if not packet.find_elements(MWG_REGIONS_PROPERTY):
        width, height = frame.stored_size
        dimensions = (
            f"<mwg-rs:AppliedToDimensions{format_namespace_declarations(None, 'stDim')}"
            f' stDim:w="{width}" stDim:h="{height}" stDim:unit="pixel"/>'
        )
        lines = [" <rdf:Description>", f"  {dimensions}", " </rdf:Description>"]
        packet = add_xmp_property(packet, MWG_REGIONS_PROPERTY, lines)
    if not _find_region_array(packet):
        struct = packet.find_elements(MWG_REGIONS_PROPERTY)[0].struct_element
        declarations = format_namespace_declarations(struct, "rdf", "mwg-rs")
        lines = [f"<mwg-rs:RegionList{declarations}>", " <rdf:Bag/>", "</mwg-rs:RegionList>"]
        packet = append_xmp_lines(packet, struct, lines)
    array = _find_region_array(packet)
    assert array
    declarations = format_namespace_declarations(array, "rdf", "mwg-rs", "stArea")
    lines = []
    for region in regions:
        x, y, width_text, height_text = _format_area(region)
        lines += [
            f"<rdf:li{declarations}>",
            f' <rdf:Description mwg-rs:Name={quoteattr(region.name)} mwg-rs:Type="Face">',
            f'  <mwg-rs:Area stArea:x="{x}" stArea:y="{y}" stArea:w="{width_text}"'
            f' stArea:h="{height_text}" stArea:unit="normalized"/>',
            " </rdf:Description>",
            "</rdf:li>",
        ]
    return append_xmp_lines(packet, array, lines)


def _find_region_array(packet: XmpPacket) -> XmpElement | None:
    arrays = map(find_region_array, packet.find_elements(MWG_REGIONS_PROPERTY))
    return next(filter(None, arrays), None)


def _find_person_array(packet: XmpPacket) -> XmpElement | None:
    arrays = (element.array_element for element in packet.find_elements(PERSON_PROPERTY))
    return next(filter(None, arrays), None)


def _format_area(region: StoredRegion) -> list[str]:
    """Return the center and the size of `region`, as x, y, width and height."""
    # With one digit more than the edges, the numbers are exact, and so read back unchanged.
    left, top, right, bottom = (round(edge, 5) for edge in region.box)
    numbers = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    return [f"{number:.6f}" for number in numbers]


def _format_region_entry(kind: str, region: StoredRegion) -> str:
    return f"{kind} {' '.join(_format_area(region))} {region.name}"
