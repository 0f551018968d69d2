"""Write a YOLO data set: images, a label file for each, and data.yaml."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml  # type: ignore[import-untyped, unused-ignore]
from PIL import ExifTags, Image

from semblant.common.atomic_write import replace_atomically
from semblant.datatypes.file_results import SkippedFile, WrittenFiles
from semblant.datatypes.predictions import ConceptFact, ExportRecord
from semblant.errors import InputError, PictureError
from semblant.export.splits import SPLIT_NAMES
from semblant.media.cloud import is_cloud_only
from semblant.session.picture_sources import decode_example
from semblant.session.read_session import ReadSession

WriteFile = Callable[[str, bytes], object]
"""A function that takes a POSIX path within the data set, and the file's content."""

_SUFFIXES_BY_COPIED_FORMAT = {"JPEG": ".jpg", "PNG": ".png"}
_COPIED_MODES = "RGB", "RGBA", "L", "P"
_JPEG_QUALITY = 95
_MAX_STEM_LENGTH = 60  # characters, each of up to 4 bytes


@contextmanager
def open_dataset_directory(directory: Path) -> Iterator[WriteFile]:
    """Yield a writer whose files become `directory` on success. That must be absent or empty."""
    try:
        target = directory.resolve()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{directory} already exists. Name a new or empty directory.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(target) as temporary_directory:

            def write_file(name: str, content: bytes) -> None:
                path = temporary_directory / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

            yield write_file
            if target.exists():  # Windows cannot replace a directory
                target.rmdir()
    except OSError as error:
        raise InputError(f"Cannot write {directory}: {error.strerror or error}.") from error


class YoloWriter:
    """A writer of one data set through `write_file`. Without `splits_by_id`, all is "train"."""

    def __init__(
        self, session: ReadSession, splits_by_id: Mapping[int, str] | None, write_file: WriteFile
    ) -> None:
        self._taxonomy = session.library_taxonomy.taxonomy
        self._splits_by_id = splits_by_id or {}
        self._write_file = write_file
        self._used_stems: set[str] = set()
        self._class_names: list[str] = []
        self._class_indexes: dict[str, int] = {}  # by concept
        rules = [rule for rule in session.label_rules if rule.has_boxes]
        self._boxed_import_ids = {rule.id for rule in rules}
        for rule in sorted(rules, key=lambda rule: rule.id):
            for label_class in rule.classes:
                self._add_class(label_class.concept, label_class.name)
        if not rules:
            detector_classes = session.models.detector.name.classes
            detector_concepts = session.library_taxonomy.detector_concepts
            for concept, name in zip(detector_concepts, detector_classes, strict=True):
                self._add_class(concept, name)

    def write_records(self, records: Iterable[ExportRecord], root: Path) -> WrittenFiles:
        """Write the stills among `records`, and return their images' paths below `root`."""
        image_names = []
        predicted_names = []
        skipped = []
        for record in records:
            if record.frames:
                continue
            try:
                image_name = self._write_picture(record)
            except PictureError as error:
                skipped.append(SkippedFile(record.paths[0], str(error)))
                continue
            image_names.append(image_name)
            if not self._is_labelled(record):
                predicted_names.append(image_name)
        predicted_lines = "".join(f"./{name}\n" for name in predicted_names)
        self._write_file("predicted.txt", predicted_lines.encode())
        if skipped:
            lines = (f"{file.path.name!r}: {file.reason}\n" for file in skipped)
            self._write_file("skipped.txt", "".join(lines).encode(errors="backslashreplace"))
        self._write_description({name.split("/")[1] for name in image_names})
        return WrittenFiles(tuple(root / name for name in image_names), tuple(skipped))

    def _is_labelled(self, record: ExportRecord) -> bool:
        return not self._boxed_import_ids.isdisjoint(record.label_import_id)

    def _write_picture(self, record: ExportRecord) -> str:
        """Write the image and labels of `record`, and return the image's name."""
        source = "given" if self._is_labelled(record) else "detected"
        # An empty label file would state that the picture has no object.
        if source == "detected" and not record.has_detections:
            raise PictureError("it has no imported boxes, and the detector has not examined it")
        suffix, content = _read_upright_image(record)
        split = self._splits_by_id.get(record.id, SPLIT_NAMES[0])
        stem = self._reserve_stem(record)
        lines = [
            self._format_object(fact, record.fields["width"], record.fields["height"])
            for fact in record.facts
            if fact.source == source and fact.count_status == "counted" and fact.box
        ]
        image_name = f"images/{split}/{stem}{suffix}"
        self._write_file(image_name, content)
        self._write_file(f"labels/{split}/{stem}.txt", "".join(lines).encode())
        return image_name

    def _reserve_stem(self, record: ExportRecord) -> str:
        """Return a portable stem that no other picture has, even ignoring case."""
        characters = record.paths[0].stem[:_MAX_STEM_LENGTH]
        stem = "".join(each if each.isalnum() or each in "-." else "_" for each in characters)
        stem = stem.lstrip(".") or "_"
        while stem.casefold() in self._used_stems:
            stem += f"_{record.id}"
        self._used_stems.add(stem.casefold())
        return stem

    def _add_class(self, concept: str, name: str) -> int:
        """Return the index of `concept`, which is appended as `name` if it is new."""
        if concept not in self._class_indexes:
            self._class_indexes[concept] = len(self._class_names)
            self._class_names.append(name)
        return self._class_indexes[concept]

    def _format_object(self, fact: ConceptFact, width: int, height: int) -> str:
        """Return the line "class x y width height" of `fact`, in fractions of the picture."""
        assert fact.box
        index = self._add_class(fact.concept, self._taxonomy[fact.concept].label)
        left, top, right, bottom = (
            min(max(edge / side, 0), 1)
            for edge, side in zip(fact.box, (width, height) * 2, strict=True)
        )
        values = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        return f"{index} {' '.join(f'{value:.6f}' for value in values)}\n"

    def _write_description(self, used_splits: set[str]) -> None:
        """Write data.yaml. A trainer requires "val", which defaults to the training set."""
        description: dict[str, object] = dict.fromkeys(SPLIT_NAMES[:2], "images/train")
        description |= {name: f"images/{name}" for name in SPLIT_NAMES if name in used_splits}
        description |= {"nc": len(self._class_names), "names": dict(enumerate(self._class_names))}
        self._write_file("data.yaml", yaml.safe_dump(description, sort_keys=False).encode())


def _read_upright_image(record: ExportRecord) -> tuple[str, bytes]:
    """Return the suffix and content of an image that every loader shows as it was indexed.

    That is the original if it is an upright JPEG or PNG, and otherwise a new JPEG.
    """
    path, content = _read_indexed_file(record)
    size = record.fields["width"], record.fields["height"]
    with suppress(OSError, ValueError, Image.DecompressionBombError):
        image = Image.open(io.BytesIO(content), formats=list(_SUFFIXES_BY_COPIED_FORMAT))
        is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        is_plain = is_upright and image.size == size and image.mode in _COPIED_MODES
        if is_plain:
            return _SUFFIXES_BY_COPIED_FORMAT.get(image.format or "", ".jpg"), content
    buffer = io.BytesIO()
    decode_example(path, max(size)).image.save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return ".jpg", buffer.getvalue()


def _read_indexed_file(record: ExportRecord) -> tuple[Path, bytes]:
    """Return a path and the content of a file that has the digest of `record`."""
    for path in record.paths:
        with suppress(OSError):
            if not is_cloud_only(os.fsencode(path)):
                content = path.read_bytes()
                if hashlib.sha256(content).digest() == record.digest:
                    return path, content
    raise PictureError("offline, or modified since the last scan")
