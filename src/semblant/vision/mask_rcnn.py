"""Run torchvision's Mask R-CNN, which also returns masks. It needs the `torch` extra."""

import hashlib
import io
import os
import threading
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semblant.common.paths import get_cache_directory, get_checkpoint_directory, parse_user_path
from semblant.detections import Detections, DetectorName
from semblant.errors import ModelError, format_install_command
from semblant.progress import OnProgress, ignore_progress
from semblant.vision.detr.checkpoint import (
    COCO_CLASS_IDS,
    COCO_CLASS_NAMES,
    MIN_BEST_OF_CLASS_SCORE,
    MIN_DETECTION_SCORE,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

MASK_RCNN_MODEL_NAME = "maskrcnn_resnet50_fpn_v2"
MASK_RCNN_SHA256_PREFIX = "73cbd019"  # torchvision publishes only this prefix
MASK_RCNN_FILE_NAME = f"{MASK_RCNN_MODEL_NAME}_coco-{MASK_RCNN_SHA256_PREFIX}.pth"
MASK_RCNN_URL = f"https://download.pytorch.org/models/{MASK_RCNN_FILE_NAME}"

# torchvision's limits on the input size.
_MAX_SHORT_SIDE_PIXELS = 800
_MAX_LONG_SIDE_PIXELS = 1333
_STRIDE_PIXELS = 32
_MAX_UPSCALE_FACTOR = 3


class MaskRCNN:
    """A `Detector` with torchvision's COCO weights, or with the state dict in the file `weights`.

    That state dict must have the same shapes as torchvision's.
    """

    side = _MAX_SHORT_SIDE_PIXELS

    def __init__(self, weights: str | os.PathLike[str] | None = None) -> None:
        self._weights_path = None if weights is None else parse_user_path(weights)
        self._load_lock = threading.Lock()
        self._network: _Network | None = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return MaskRCNN, (self._weights_path,)

    @cached_property
    def name(self) -> DetectorName:
        """The detector's identity. For custom `weights`, this reads the file to hash it."""
        revision = MASK_RCNN_SHA256_PREFIX
        if self._weights_path:
            revision = _compute_revision(_read_weights(self._weights_path))
        return DetectorName(f"torchvision/{MASK_RCNN_MODEL_NAME}", revision, COCO_CLASS_NAMES)

    def prepare(self, progress: OnProgress) -> None:
        """Download the weights if necessary and load the network, or raise ModelError."""
        self._load_network(progress)

    def detect(self, image: "Image", *, bulk: bool) -> Detections:
        """Return the detections in `image`, with masks. The first call may download the weights."""
        return self._load_network(ignore_progress).detect(image, bulk)

    def _load_network(self, progress: OnProgress) -> "_Network":
        """Return the network. The first call fetches, verifies and loads its weights."""
        with self._load_lock:
            if self._network is None:
                _require_torchvision()  # fail before the download
                path = self._weights_path or fetch_mask_rcnn_weights(progress)
                weights_bytes = _read_weights(path)
                if _compute_revision(weights_bytes) != self.name.revision:
                    raise ModelError(
                        f"{path} changed while it was in use. Start again."
                        if self._weights_path
                        else f"{path} is not the published file. Replace it with {MASK_RCNN_URL}."
                    )
                self._network = _Network(weights_bytes, path)
            return self._network


class _Network:
    """The loaded model, on a CUDA device if there is one. `path` is for error messages."""

    def __init__(self, weights_bytes: bytes, path: Path) -> None:
        import torch
        from torchvision.models.detection import maskrcnn_resnet50_fpn_v2

        model = maskrcnn_resnet50_fpn_v2(
            weights=None, weights_backbone=None, box_score_thresh=MIN_BEST_OF_CLASS_SCORE
        )
        try:
            model.load_state_dict(torch.load(io.BytesIO(weights_bytes), "cpu", weights_only=True))
        except Exception as error:  # the errors for an invalid file have no narrower base class
            raise ModelError(
                f"{path} is not a state dict of {MASK_RCNN_MODEL_NAME} with COCO's 91 class ids "
                f"({type(error).__name__}). Save one with torch.save(model.state_dict(), path)."
            ) from error
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = model.eval().to(self._device)
        # One picture for each core, concurrently, would exhaust the GPU's memory.
        self._inference_lock = threading.Lock() if self._device == "cuda" else nullcontext()

    def detect(self, image: "Image", bulk: bool) -> Detections:
        """Return the detections that reach MIN_DETECTION_SCORE, and the best of each class.

        Each has a mask that covers its box. With `bulk`, the model uses one core.
        """
        import numpy as np
        from PIL.Image import Resampling

        image = image.resize(get_mask_rcnn_input_size(*image.size), Resampling.BILINEAR)
        outputs = self._run_model(image, bulk)
        # The model also scores the ids that COCO does not use.
        is_coco_class = np.isin(outputs["labels"], COCO_CLASS_IDS)
        classes = np.searchsorted(COCO_CLASS_IDS, outputs["labels"][is_coco_class])
        scores = outputs["scores"][is_coco_class]
        is_selected = scores >= MIN_DETECTION_SCORE
        # The outputs are sorted by score, so the first of each class is its best.
        is_selected[np.unique(classes, return_index=True)[1]] = True
        boxes = outputs["boxes"][is_coco_class][is_selected] / np.array(image.size * 2, np.float32)
        masks = outputs["masks"][is_coco_class][is_selected, 0] > 0.5
        return Detections(classes[is_selected], scores[is_selected], boxes, masks)

    def _run_model(self, image: "Image", bulk: bool) -> dict[str, "NDArray[Any]"]:
        """Run torchvision's forward pass, without resizing or pasting masks into full pictures."""
        from torchvision.models.detection.image_list import ImageList
        from torchvision.transforms.functional import to_tensor

        from semblant.vision.pytorch.runtime import enter_inference_mode

        model = self._model
        sizes = [(image.height, image.width)]
        with self._inference_lock, enter_inference_mode(bulk):
            pixels = model.transform.normalize(to_tensor(image).to(self._device))[None]
            features = model.backbone(pixels)
            proposals, _ = model.rpn(ImageList(pixels, sizes), features)
            (outputs,), _ = model.roi_heads(features, proposals, sizes)
            return {key: value.cpu().numpy() for key, value in outputs.items()}


def get_mask_rcnn_input_size(width: int, height: int) -> tuple[int, int]:
    """Return the network's input width and height for a picture.

    Both are multiples of the stride, because torchvision infers its feature scales from the first
    picture and reuses them.
    """
    scale = min(
        _MAX_SHORT_SIDE_PIXELS / min(width, height),
        _MAX_LONG_SIDE_PIXELS / max(width, height),
        _MAX_UPSCALE_FACTOR,
    )
    column_count = max(round(width * scale / _STRIDE_PIXELS), 2)
    row_count = max(round(height * scale / _STRIDE_PIXELS), 2)
    return column_count * _STRIDE_PIXELS, row_count * _STRIDE_PIXELS


def fetch_mask_rcnn_weights(progress: OnProgress) -> Path:
    """Return the path of torchvision's weights: below SEMBLANT_CHECKPOINT, or else downloaded.

    Raise ModelError if the file is missing there, or if the download fails.
    """
    if directory := get_checkpoint_directory():
        path = directory / MASK_RCNN_MODEL_NAME / MASK_RCNN_FILE_NAME
        if not path.is_file():
            raise ModelError(
                f"{path} is missing. To do without the download, {_format_download_advice()}."
            )
        return path
    path = (
        get_cache_directory()
        / f"{MASK_RCNN_MODEL_NAME}-{MASK_RCNN_SHA256_PREFIX}"
        / MASK_RCNN_FILE_NAME
    )
    from semblant.vision.hub.download import DownloadError, RemoteFile, download_file

    try:
        download_file(
            RemoteFile(MASK_RCNN_URL, MASK_RCNN_FILE_NAME, MASK_RCNN_SHA256_PREFIX), path, progress
        )
    except DownloadError as error:
        raise ModelError(
            f"{error}. Check the connection and try again, or {_format_download_advice()}."
        ) from error
    except OSError as error:
        raise ModelError(
            f"Cannot store the model in {path.parent}: {error.strerror or error}. It needs 0.2 GB. "
            "Free disk space, or set SEMBLANT_CACHE to another directory, and try again."
        ) from error
    return path


def _require_torchvision() -> None:
    """Import torchvision, or raise a ModelError that says how to install it."""
    try:
        import torchvision  # noqa: F401
    except (ImportError, OSError, RuntimeError) as error:  # the last two: incompatible builds
        raise ModelError(
            f"Mask R-CNN needs torch and a torchvision that matches it ({error}). Install the "
            f"torch extra: {format_install_command('torch')}"
        ) from error


def _read_weights(path: Path) -> bytes:
    """Return the contents of the file `path`, or raise ModelError."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(
            f"Cannot read the weights in {path}: {error.strerror or error}. Check the path."
        ) from error


def _compute_revision(weights_bytes: bytes) -> str:
    """Return the SHA-256 of `weights_bytes`, or for the published file only its prefix.

    The published file thus has the same revision at any path.
    """
    digest = hashlib.sha256(weights_bytes).hexdigest()
    return MASK_RCNN_SHA256_PREFIX if digest.startswith(MASK_RCNN_SHA256_PREFIX) else digest


def _format_download_advice() -> str:
    """Return the clause of an error message that explains how to install the weights manually."""
    return (
        f"put {MASK_RCNN_URL} in a directory named {MASK_RCNN_MODEL_NAME} and set "
        "SEMBLANT_CHECKPOINT to its parent directory, or give the file as MaskRCNN(weights=PATH)"
    )
