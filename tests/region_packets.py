"""Build XMP packets with face regions, and pictures with a marked face."""

from PIL import Image
from PIL.ExifTags import Base as Tag
from test_keywords import build_xmp_packet

from semblant.storage.database import open_reader
from semblant.storage.named_regions import get_named_regions

STORED_SIZE = (200, 100)
STORED_FACE = (20, 20, 60, 50)  # red, in pixels before the orientation is applied
FACE_AREA = (0.2, 0.35, 0.2, 0.3)  # its center and size
OTHER_AREA = (0.8, 0.7, 0.2, 0.3)

_NAMESPACES = (
    'xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/" '
    'xmlns:stArea="http://ns.adobe.com/xmp/sType/Area#" '
    'xmlns:stDim="http://ns.adobe.com/xap/1.0/sType/Dimensions#"'
)


def build_mwg_item(name, area=FACE_AREA, kind="Face", unit="normalized"):
    """Return a region whose fields are attributes, as Lightroom, digiKam and Picasa write it."""
    x, y, width, height = area
    return f"""<rdf:li><rdf:Description mwg-rs:Name="{name}" mwg-rs:Type="{kind}">
        <mwg-rs:Area stArea:x="{x}" stArea:y="{y}" stArea:w="{width}" stArea:h="{height}"
        stArea:unit="{unit}"/></rdf:Description></rdf:li>"""


def build_mwg_element_item(name, area=FACE_AREA):
    """Return a region whose fields are elements, as Apple and exiftool write it."""
    fields = "".join(
        f"<stArea:{key}>{value}</stArea:{key}>" for key, value in zip("xywh", area, strict=True)
    )
    return f"""<rdf:li rdf:parseType="Resource"><mwg-rs:Name>{name}</mwg-rs:Name>
        <mwg-rs:Area rdf:parseType="Resource">{fields}</mwg-rs:Area>
        <mwg-rs:Type>Face</mwg-rs:Type></rdf:li>"""


def build_mwg_packet(*items, size=STORED_SIZE, other_properties=""):
    return build_xmp_packet(
        f"""<mwg-rs:Regions {_NAMESPACES} rdf:parseType="Resource">
        <mwg-rs:AppliedToDimensions stDim:w="{size[0]}" stDim:h="{size[1]}" stDim:unit="pixel"/>
        <mwg-rs:RegionList><rdf:Bag>{"".join(items)}</rdf:Bag></mwg-rs:RegionList>
        </mwg-rs:Regions>{other_properties}"""
    )


def build_microsoft_packet(name, rectangle="0.1, 0.2, 0.2, 0.3"):
    return build_xmp_packet(
        f"""<MP:RegionInfo xmlns:MP="http://ns.microsoft.com/photo/1.2/"><rdf:Description>
        <MPRI:Regions xmlns:MPRI="http://ns.microsoft.com/photo/1.2/t/RegionInfo#"><rdf:Bag><rdf:li>
        <rdf:Description xmlns:MPReg="http://ns.microsoft.com/photo/1.2/t/Region#">
        <MPReg:Rectangle>{rectangle}</MPReg:Rectangle>
        <MPReg:PersonDisplayName>{name}</MPReg:PersonDisplayName>
        </rdf:Description></rdf:li></rdf:Bag></MPRI:Regions></rdf:Description></MP:RegionInfo>"""
    )


def write_marked_picture(path, orientation=1, xmp=b""):
    """Write a grey picture, unique to its name, with a red rectangle at STORED_FACE."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.new("RGB", STORED_SIZE, "gray")
    image.paste("red", STORED_FACE)
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    exif[Tag.Artist] = ascii(path.name)
    if path.suffix == ".tif" and xmp:
        exif[Tag.XMLPacket] = xmp
    image.save(path, exif=exif.tobytes(), xmp=xmp)
    return path


def read_stored_regions(library, file_name):
    """Return the named regions in effect for a picture, which name its faces."""
    (hit,) = library.search(where=f'name = "{file_name}"')
    with open_reader(library.path) as db:
        return get_named_regions(db, [hit.id])[hit.id]
