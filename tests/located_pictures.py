"""Write pictures that were taken at known places."""

from PIL.ExifTags import GPS, Base
from tagged_pictures import write_picture

POSITIONS = {
    "florence": (43.7711, 11.2486),
    "siena": (43.3188, 11.3308),
    "venice": (45.4371, 12.3326),
    "tbilisi": (41.6941, 44.8337),
    "atlanta": (33.749, -84.388),
    "alice springs": (-23.6975, 133.8836),
    "outback": (-22.5, 131.0),  # in the same region, far from any town
}


def write_located_picture(path, place_name, year=2020):
    """Write a JPEG that was taken in `year`, at the position of `place_name` in POSITIONS."""
    latitude, longitude = POSITIONS[place_name]
    gps_tags = {
        GPS.GPSLatitudeRef: "S" if latitude < 0 else "N",
        GPS.GPSLatitude: (abs(latitude), 0.0, 0.0),
        GPS.GPSLongitudeRef: "W" if longitude < 0 else "E",
        GPS.GPSLongitude: (abs(longitude), 0.0, 0.0),
    }
    return write_picture(path, {Base.DateTimeOriginal: f"{year}:06:01 12:00:00"}, gps_tags)
