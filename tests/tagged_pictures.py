"""Write pictures and sidecars that have dates, positions and names."""

import json

from PIL.ExifTags import GPS, IFD
from test_keywords import build_xmp_packet, encode_picture_with_metadata

from semblant.storage.database import open_reader
from semblant.storage.fields import iterate_picture_fields

OSLO = {"latitude": 59.9139, "longitude": 10.7522}
LOS_ANGELES = {"latitude": 34.05, "longitude": -118.24}
SYDNEY_GPS_TAGS = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33.0, 51.0, 36.0),
    GPS.GPSLongitudeRef: "E",
    GPS.GPSLongitude: (151.0, 12.0, 36.0),
}


def write_picture(path, exif_tags=None, gps_tags=None, xmp=b"", iptc=b""):
    """Write a JPEG whose bytes are unique to its name. `exif_tags` go in the Exif directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    directories = {IFD.Exif: exif_tags, IFD.GPSInfo: gps_tags}
    exif = {key: tags for key, tags in directories.items() if tags}
    data = encode_picture_with_metadata(exif=exif, iptc=iptc, xmp=xmp, comment=ascii(path.name))
    path.write_bytes(data)
    return path


def build_property_packet(values_by_property):
    attributes = " ".join(f'{name}="{value}"' for name, value in values_by_property.items())
    return build_xmp_packet(attributes=attributes)


def write_takeout_sidecar(path, timestamp=1561982400, **values):
    """Write a Takeout sidecar. The default `timestamp` is 2019-07-01 12:00 UTC."""
    document = {"photoTakenTime": {"timestamp": str(timestamp)}, **values}
    path.write_text(json.dumps(document), "utf-8")


def get_fields(library, name):
    """Return all stored fields, coordinates included, of the picture in the file `name`."""
    with open_reader(library.path) as db:
        pictures = iterate_picture_fields(db, 1, include_coordinates=True)
        return next(each.fields for each in pictures if name in [path.name for path in each.paths])


def get_date(library, name):
    fields = get_fields(library, name)
    return fields["taken"], fields["date_source"]
