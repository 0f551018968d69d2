"""Provide the default detector, DETR in int8."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from semblant.detections import Detections, DetectorName
from semblant.progress import OnProgress
from semblant.vision.detr import checkpoint
from semblant.vision.hub.model_cache import BuildStep, CachedModel

if TYPE_CHECKING:
    from PIL.Image import Image


class DetrDetector:
    """A `Detector` that runs on ONNX Runtime, and loads its model on first use.

    With `is_draft`, its input has half the area, so it misses more small objects.
    """

    name = DetectorName(
        checkpoint.DETR_MODEL.repository,
        checkpoint.DETR_MODEL.revision,
        checkpoint.COCO_CLASS_NAMES,
    )
    side = checkpoint.DETR_SIDE_PIXELS * 7 // 8  # the input's height for a 4:3 picture

    def __init__(self, is_draft: bool = False) -> None:
        self.is_draft = is_draft
        self.cache = CachedModel(checkpoint.DETR_MODEL, 3, _import_build_steps)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return DetrDetector, (self.is_draft,)  # another machine has its own cache

    def prepare(self, progress: OnProgress) -> None:
        """Download the weights and build the int8 graph, unless it is cached. Nothing is loaded."""
        self.cache.ensure_built(progress)

    def detect(self, image: "Image", *, bulk: bool) -> Detections:
        """Return the detections in `image`, on one core if `bulk`. It needs `prepare` first."""
        from semblant.vision.detr.model import DetrModel

        load = DetrModel.load_for_bulk if bulk else DetrModel.load_for_query
        side = checkpoint.DETR_DRAFT_SIDE_PIXELS if self.is_draft else checkpoint.DETR_SIDE_PIXELS
        return self.cache.load_component(load).detect_objects(image, side)


def _import_build_steps() -> Sequence[BuildStep]:
    """Return the build steps. They are imported only for a build, because `onnx` loads slowly."""
    from semblant.vision.detr.build import DETR_BUILD_STEPS

    return DETR_BUILD_STEPS
