"""python tests/libraries/make.py FOLDER: adds a library of the present format to those here.

Run it for each released format, with the code of that release.
FOLDER is made and removed. The library keeps its path, so name one like /no-such-drive.
The pictures are scikit-image's: CC0 or public domain. Only their vectors and sketches are kept.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

from semblant import Library
from semblant.media.samples import list_sample_photographs

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent))

from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng  # noqa: E402

SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description xmp:Rating="4"
xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject>
<rdf:Bag><rdf:li>Canaveral</rdf:li></rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"""


def write_sample_files(directory: Path) -> None:
    samples = {path.stem: Image.open(path).convert("RGB") for path in list_sample_photographs()}
    files = {
        f"{name}.jpg": encode_camera_jpeg(samples[name])
        for name in ("rocket", "coffee", "astronaut", "grass")
    }
    files |= {
        "cat.jpg": encode_camera_jpeg(samples["chelsea"], CAPTURE_TIME),
        "cat.dng": encode_dng(samples["chelsea"]),
    }
    files |= {"old/brick.jpg": encode_camera_jpeg(samples["brick"]), "rocket.xmp": SIDECAR.encode()}
    files |= {"copy of coffee.jpg": files["coffee.jpg"], "empty.jpg": b"", "draft.jpg": b""}
    files["labels.csv"] = b"file,label\ngrass.jpg,lawn\n"
    files["catalogue.csv"] = b"file,id,artist,price\nastronaut.jpg,N-1,NASA,12.5\n"
    directory.mkdir()
    (directory / "old").mkdir()
    for name, data in files.items():
        (directory / name).write_bytes(data)


if __name__ == "__main__":
    write_sample_files(directory := Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as path, Library(path) as library:
        library.index(directory, exclude="draft*")
        library.forget(directory / "old")
        shutil.rmtree(directory / "old")
        imports = {"labels": directory / "labels.csv", "metadata": directory / "catalogue.csv"}
        library.index(**imports, method="kernel")
        library.teach("Chelsea", directory / "cat.jpg", is_a="cat")
        shutil.make_archive(str(HERE / f"format-{library.status().format}"), "zip", path)
    shutil.rmtree(directory)
