"""Detect the faces of a picture, encode them, and rate their quality."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from semblant.datatypes.box import Box
from semblant.datatypes.people import FACE_ANALYZER_NAME
from semblant.errors import ModelError
from semblant.faces.alignment import fit_aligned_view
from semblant.faces.detection import FaceDetection, detect_faces
from semblant.faces.embeddings import FACE_MODEL_VERSION, MIN_STRONG_QUALITY, EncodedFace
from semblant.faces.models import (
    SFACE_MODEL,
    YUNET_MODEL,
    create_cached_model,
    format_download_advice,
    load_session,
)
from semblant.plugins import AnalysisInput, Analyzer
from semblant.progress import OnProgress
from semblant.vision.hub.download import DownloadError

# The values of each measure at which the quality is 0, MIN_STRONG_QUALITY and 1.
_SIDE_PIXELS_SCALE = (16, 32, 160)  # of the aligned crop, in the decoded image
_SHARPNESS_SCALE = (0.3, 0.46, 0.75)
_DETECTION_SCORE_SCALE = (0.8, 0.88, 0.94)
_EMBEDDING_NORM_SCALE = (6.5, 8.8, 14)  # it is low for a profile or an occluded face

_INNER_FACE_BOX = (24, 32, 88, 104)  # in the aligned crop


class FaceAnalyzer(Analyzer[list[EncodedFace]]):
    """Run YuNet and SFace, which are loaded on first use."""

    name = FACE_ANALYZER_NAME
    version = FACE_MODEL_VERSION
    input_size = 1500  # a JPEG of 12 megapixels is decoded at half its side

    def __init__(self) -> None:
        self._detector = create_cached_model(YUNET_MODEL)
        self._encoder = create_cached_model(SFACE_MODEL)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return FaceAnalyzer, ()  # another machine has its own cache

    def prepare(self, progress: OnProgress) -> None:
        try:
            self._detector.ensure_built(progress)
            self._encoder.ensure_built(progress)
        except ModelError as error:
            if not isinstance(error.__cause__, DownloadError):
                raise
            # The advice in `error` names only one of the two models.
            raise ModelError(f"{error.__cause__}. {format_download_advice()}") from error

    def analyze_batch(self, inputs: Sequence[AnalysisInput]) -> list[list[EncodedFace]]:
        return list(map(self._analyze_picture, inputs))

    def _analyze_picture(self, picture: AnalysisInput) -> list[EncodedFace]:
        image = picture.image
        assert image is not None
        faces = []
        for detection in detect_faces(self._detector.load_component(load_session), image):
            fractions = (detection.edges / (image.size * 2)).clip(0, 1).tolist()
            box = Box.from_fractions(fractions, picture.width, picture.height)
            faces.append(self._encode_face(image, detection, box))
        return faces

    def _encode_face(self, image: Image.Image, detection: FaceDetection, box: Box) -> EncodedFace:
        """Return the face with the quality of its worst measure, and no embedding if that is 0."""
        view = fit_aligned_view(detection.landmarks)
        crop = view.crop_image(image)
        quality = min(
            _rate_measure(abs(view.step) * view.side, _SIDE_PIXELS_SCALE),
            _rate_measure(_measure_sharpness(crop), _SHARPNESS_SCALE),
            _rate_measure(detection.score, _DETECTION_SCORE_SCALE),
        )
        if not quality:
            return EncodedFace(box, 0, None)
        rgb_planes = np.ascontiguousarray(np.asarray(crop).transpose(2, 0, 1)[None], np.float32)
        embedding = self._encoder.load_component(load_session).run_inference(data=rgb_planes)[0][0]
        norm = float(np.linalg.norm(embedding))
        quality = min(quality, _rate_measure(norm, _EMBEDDING_NORM_SCALE))
        return EncodedFace(box, quality, embedding / norm if quality else None)


def _rate_measure(value: float, scale: tuple[float, float, float]) -> float:
    return float(np.interp(value, scale, (0, MIN_STRONG_QUALITY, 1)))


def _measure_sharpness(crop: Image.Image) -> float:
    """Return the ratio of fine to coarse detail in an aligned face, which ignores its contrast."""
    pixels = np.asarray(crop.crop(_INNER_FACE_BOX).convert("L"), np.float32)
    fine, medium, coarse = (gaussian_filter(pixels, sigma) for sigma in (1, 2, 4))
    return float((fine - medium).std() / ((medium - coarse).std() + 1e-3))
