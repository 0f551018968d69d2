"""A picture that only prints a name ranks after the pictures of that person or location."""

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from printed_text import use_instant_reader, write_encoded_text
from typed_queries import index_pictures


def test_photograph_of_a_location_outranks_a_newer_picture_that_prints_it(tmp_path, monkeypatch):
    use_instant_reader(monkeypatch)
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2019:05:01 12:00:00"}
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitude: (38, 43, 12),
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLongitude: (9, 8, 24),
        GPS.GPSLongitudeRef: "W",
    }
    write_encoded_text(tmp_path / "pictures/photograph.png", "", exif=exif)
    write_encoded_text(tmp_path / "pictures/booking.png", "Flight to Lisbon")
    library = index_pictures(tmp_path / "pictures", objects=False)

    by_relevance = library.search("Lisbon")
    by_date = library.search("Lisbon", sort="date")

    assert [hit.path.stem for hit in by_relevance] == ["photograph", "booking"]
    assert [hit.path.stem for hit in by_date] == ["booking", "photograph"]
