"""List the freely licensed photographs that scikit-image installs."""

from importlib.metadata import distribution
from pathlib import Path

_FILE_NAMES = (
    "chelsea.png",
    "rocket.jpg",
    "coins.png",
    "astronaut.png",
    "brick.png",
    "camera.png",
    "clock_motion.png",
    "coffee.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "moon.png",
    "motorcycle_left.png",
    "motorcycle_right.png",
    "page.png",
    "retina.jpg",
    "text.png",
)


def list_sample_photographs() -> list[Path]:
    package = distribution("scikit-image")
    return [Path(str(package.locate_file(f"skimage/data/{name}"))) for name in _FILE_NAMES]
