"""A textured photograph and copies of it, for the tests of duplicates."""

from PIL import ExifTags, Image
from support import ColourEncoder

from semblant.media.samples import list_sample_photographs

NOON_CAPTURE_TIME = "2021:06:30 12:00:00"
EVENING_CAPTURE_TIME = "2021:06:30 18:00:00"


class FullSizeEncoder(ColourEncoder):
    side = 224  # sketches are made at the encoder's size, and aligning them needs detail


def load_photo(name="coffee"):
    path = next(path for path in list_sample_photographs() if path.stem == name)
    with Image.open(path) as image:
        return image.convert("RGB")


def save_image(image, path, capture_time=None, quality=80):
    exif = Image.Exif()
    if capture_time:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = capture_time
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, exif=exif.tobytes(), quality=quality)
    return path


def list_file_names(paths):
    return [path.name for path in paths]
