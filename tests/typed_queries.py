"""Shared parts of the tests of typed queries."""

from PIL import ImageColor
from PIL.ExifTags import IFD, Base
from support import ColourEncoder, open_fake_library, write_object_picture


class AnyTextEncoder(ColourEncoder):
    """An encoder that accepts any text, and encodes its first colour name, or else grey."""

    def __init__(self):
        super().__init__()
        self.encoded_texts = []

    def encode_text(self, text):
        self.encoded_texts.append(text)
        colours = (word for word in text.lower().split() if word in ImageColor.colormap)
        return super().encode_text(next(colours, "gray"))


def index_pictures(directory, **options):
    """Return a library of `directory`. Its encoder has no cut-off, so only conditions exclude."""
    library = open_fake_library(directory.parent / "library", encoder=AnyTextEncoder())
    library.index(directory, **options)
    return library


def write_dated_picture(path, date, *objects, **options):
    exif = {IFD.Exif: {Base.DateTimeOriginal: f"{date.replace('-', ':')} 12:00:00"}}
    return write_object_picture(path, *objects, exif=exif, **options)


def list_conditions(hits):
    return [phrase.condition for phrase in hits.interpretation]


def join_stems(hits):
    """Return the sorted stems of the hits' files, joined by spaces."""
    return " ".join(sorted(hit.path.stem for hit in hits))
