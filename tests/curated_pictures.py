"""Write a small data set with three clusters, two outliers and one wrong label."""

from support import open_fake_library, write_object_picture

COLOURS_BY_CLASS = {"dog": (200, 40, 40), "car": (40, 200, 40), "cat": (40, 40, 200)}
COUNTS_BY_CLASS = {"dog": 24, "car": 16, "cat": 12}
OUTLIER_NAMES = {"white.png", "<b>black.png"}
PICTURE_COUNT = sum(COUNTS_BY_CLASS.values()) + len(OUTLIER_NAMES)


def create_curated_library(directory):
    """Index the data set below `directory`. Its file `cat0.png` is labelled as a car."""
    rows = ["file,label"]
    for name, count in COUNTS_BY_CLASS.items():
        for index in range(count):
            offsets = [(index * step) % 31 - 15 for step in (7, 11, 17)]
            colour = tuple(map(sum, zip(COLOURS_BY_CLASS[name], offsets, strict=True)))
            path = directory / f"data/{name}{index}.png"
            write_object_picture(path, (name, 10, 10), background_colour=colour)
            rows.append(f"{path.name},{'car' if path.stem == 'cat0' else name}")
    write_object_picture(directory / "data/white.png", background_colour="white")
    write_object_picture(directory / "data/<b>black.png", background_colour="black")
    (directory / "labels.csv").write_text("\n".join(rows))
    library = open_fake_library(directory / "library")
    library.index(directory / "data", labels=directory / "labels.csv", objects="all")
    return library
