"""The contents of a labelled data set, independent of its layout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from semblant.common.arrays import Mask
from semblant.errors import InputError
from semblant.exchange.datasets.outlines import BoxEdges, FrameSize, Outline, rasterize_box
from semblant.media.decode import decode_picture

DatasetItemId = int | str


class ObjectAnnotation(NamedTuple):
    """A labelled object or region. It is a tuple, because a file may have millions."""

    label: str
    box: BoxEdges | None  # in the units of the picture's `frame`; None if there is only a mask
    id: DatasetItemId | None = None
    outline: Outline | None = None
    crowd: bool = False  # many objects as one region
    class_id: DatasetItemId | None = None
    area: float | None = None  # as declared in the label file


class DatasetCategory(NamedTuple):
    """A class that a data set declares."""

    id: DatasetItemId
    name: str  # in its original letter case
    supercategory: str | None = None


@dataclass(frozen=True, slots=True)
class LabelledPicture:
    """A picture file with its labels, captions and object annotations (`things`)."""

    path: Path
    labels: tuple[str, ...] = ()  # distinct, in lower case
    captions: tuple[str, ...] = ()
    things: tuple[ObjectAnnotation, ...] = ()
    id: DatasetItemId | None = None
    frame: FrameSize | None = None  # its size in the units of its boxes; None if those are pixels
    name: str | None = None  # the file name, exactly as the label file spells it
    credit: dict[str, Any] | None = None  # COCO's attribution fields, such as "license"

    def rasterize_segments(self, width: int, height: int) -> list[tuple[str, Mask]]:
        """Return each annotation's label and mask, of shape (`height`, `width`).

        The box is used if the outline is absent or covers no pixel. Raises InputError for an
        invalid outline.
        """
        if not self.things:
            return []
        frame = self.frame or self._read_pixel_size()
        segments = []
        for annotation in self.things:
            mask = None
            try:
                if annotation.outline:
                    mask = annotation.outline.rasterize_mask(frame, width, height)
            except (ValueError, TypeError, OverflowError) as error:
                raise InputError(
                    f"The outline of {annotation.label!r} (id {annotation.id}) in {self.path} "
                    f"cannot be read: {error}. Correct it or remove it."
                ) from error
            if annotation.box and (mask is None or not mask.any()):
                mask = rasterize_box(annotation.box, frame, width, height)
            if mask is not None:
                segments.append((annotation.label, mask))
        return segments

    def _read_pixel_size(self) -> FrameSize:
        """Decode the file, and return its original width and height."""
        picture = decode_picture(self.path, 1)
        return picture.width, picture.height


@dataclass(frozen=True)
class Dataset:
    """The pictures and labels that `read_dataset` read, with `notes` for the user."""

    layout: str
    folder: Path  # the deepest directory that contains every picture, with symlinks resolved
    pictures: tuple[LabelledPicture, ...]  # each file once, sorted by path
    missing: tuple[str, ...] = ()  # names in the labels that match no file
    notes: tuple[str, ...] = ()
    outlined: bool = False  # whether any annotation has an outline
    classes: tuple[DatasetCategory, ...] = ()
    licences: tuple[Any, ...] = ()  # COCO's "licenses", unchanged
