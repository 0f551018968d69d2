"""Detect faces of any size and tilt with YuNet.

YuNet finds faces of about 10 to 300 pixels, so two scales propose candidates. Its landmarks are
wrong for a tilted head, so each candidate is detected again in an upright crop of a fixed size.
"""

import cmath
import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semblant.common.arrays import Floats
from semblant.faces.alignment import Landmarks, SquareView, fit_aligned_view
from semblant.faces.matching import compute_overlaps
from semblant.vision.onnx.runtime import OnnxSession

_MIN_CANDIDATE_SCORE = 0.6
_MIN_FACE_SCORE = 0.82
_MAX_CANDIDATE_COUNT = 200  # bounds the time for a crowd
_MAX_OVERLAP = 0.5  # as a share of the smaller box

_STRIDES = (8, 16, 32)
_FINE_PIXEL_COUNT = 1280 * 960
_COARSE_PIXEL_COUNT = 288 * 216
_COARSE_MARGIN_PIXELS = 32  # a face that fills the frame needs some context

_CROP_SIDE_PIXELS = 128
_PATCH_SIDE_PIXELS = 182  # contains the crop at any angle
_CROP_TO_BOX_RATIO = 1.6
_MAX_CROP_OFFSET_PIXELS = 20  # from the crop's center; a face beyond that is a neighbour
_USUAL_TILT_DEGREES = (0, 30, -30)
_OTHER_TILT_DEGREES = (60, -60, 90, -90, 135, -135, 180)
_CONCLUSIVE_SCORE = 0.92
_SCORE_PENALTY_PER_DEGREE = 0.0003


class FaceDetection(NamedTuple):
    """A face, in pixels of the input image."""

    score: float
    edges: Floats  # left, top, right and bottom, possibly outside the image
    landmarks: Landmarks


class _Anchors(NamedTuple):
    """The network's detections, a row each. Points and sizes are complex numbers: x + iy."""

    scores: Floats
    centers: NDArray[np.complex128]
    sizes: NDArray[np.complex128]
    landmarks: NDArray[np.complex128]


def detect_faces(session: OnnxSession, image: Image.Image) -> list[FaceDetection]:
    """Return the faces in the RGB `image`."""
    fine_image = _reduce_image(image, _FINE_PIXEL_COUNT)
    coarse_image = _reduce_image(fine_image, _COARSE_PIXEL_COUNT)
    candidates = [
        *_propose_faces(session, fine_image, image.size, margin=0),
        *_propose_faces(session, coarse_image, image.size, _COARSE_MARGIN_PIXELS),
    ]
    faces = (_refine_face(session, image, face) for face in _suppress_overlaps(candidates))
    return _suppress_overlaps([face for face in faces if face and face.score >= _MIN_FACE_SCORE])


def _reduce_image(image: Image.Image, max_pixel_count: int) -> Image.Image:
    """Return `image`, downscaled if it has more than about `max_pixel_count` pixels."""
    scale = math.sqrt(max_pixel_count / (image.width * image.height))
    if scale >= 1:
        return image
    size = math.ceil(image.width * scale), math.ceil(image.height * scale)
    return image.resize(size, Image.Resampling.BILINEAR)


def _propose_faces(
    session: OnnxSession, image: Image.Image, output_size: tuple[int, int], margin: int
) -> Iterator[FaceDetection]:
    """Yield the detections in `image`, in pixels of the same picture at `output_size`."""
    x_scale, y_scale = np.divide(output_size, image.size)
    for score, center, size, landmarks in zip(*_run_network(session, image, margin), strict=True):
        edges = _compute_edges(center, size) * ((x_scale, y_scale) * 2)
        yield FaceDetection(score, edges, landmarks.real * x_scale + 1j * landmarks.imag * y_scale)


def _suppress_overlaps(faces: list[FaceDetection]) -> list[FaceDetection]:
    """Return the best of `faces` that no face with a higher score overlaps."""
    edges = np.array([face.edges for face in faces])
    remaining = np.argsort([-face.score for face in faces], kind="stable")
    selected: list[FaceDetection] = []
    while len(remaining) and len(selected) < _MAX_CANDIDATE_COUNT:
        selected.append(faces[remaining[0]])
        remaining = remaining[1:]
        overlaps, _ = compute_overlaps(selected[-1].edges, edges[remaining])
        remaining = remaining[overlaps[0] < _MAX_OVERLAP]
    return selected


def _refine_face(
    session: OnnxSession, image: Image.Image, candidate: FaceDetection
) -> FaceDetection | None:
    """Return the detection of `candidate` at its best angle, or None if it is not confirmed."""
    left, top, right, bottom = candidate.edges
    scale = _CROP_TO_BOX_RATIO * max(right - left, bottom - top) / _CROP_SIDE_PIXELS
    patch_view = SquareView(complex(left + right, top + bottom) / 2, scale, _PATCH_SIDE_PIXELS)
    detect_at_angle = partial(_detect_in_patch, session, patch_view.crop_image(image), patch_view)
    faces: list[FaceDetection] = []
    for tilts in (_USUAL_TILT_DEGREES, _OTHER_TILT_DEGREES):
        faces += filter(None, map(detect_at_angle, map(math.radians, tilts)))
        if any(face.score >= _CONCLUSIVE_SCORE for face in faces):
            break
    if not faces:
        return None
    best_face = max(faces, key=lambda face: face.score)
    return detect_at_angle(cmath.phase(fit_aligned_view(best_face.landmarks).step))


def _detect_in_patch(
    session: OnnxSession, patch: Image.Image, patch_view: SquareView, radians: float
) -> FaceDetection | None:
    """Return the face at the center of `patch`, assuming that it is tilted by `radians`.

    The result is in pixels of the image that `patch_view` cropped `patch` from.
    """
    rotation = cmath.rect(1, radians)
    crop = SquareView(complex(*patch.size) / 2, rotation, _CROP_SIDE_PIXELS).crop_image(patch)
    anchors = _run_network(session, crop, margin=0)
    is_central = abs(anchors.centers - complex(*crop.size) / 2) < _MAX_CROP_OFFSET_PIXELS
    if not is_central.any():
        return None
    best = np.argmax(anchors.scores * is_central)
    view = SquareView(patch_view.center, patch_view.step * rotation, _CROP_SIDE_PIXELS)
    # The box bounds the ellipse that is inscribed in the tilted one.
    axes = view.step * np.array([anchors.sizes[best].real, 1j * anchors.sizes[best].imag])
    size = complex(math.hypot(*axes.real), math.hypot(*axes.imag))
    return FaceDetection(
        float(anchors.scores[best]) - _SCORE_PENALTY_PER_DEGREE * abs(math.degrees(radians)),
        _compute_edges(view.map_points(anchors.centers)[best], size),
        view.map_points(anchors.landmarks[best]),
    )


def _compute_edges(center: complex, size: complex) -> Floats:
    start = center - size / 2
    end = center + size / 2
    return np.array([start.real, start.imag, end.real, end.imag])


def _run_network(session: OnnxSession, image: Image.Image, margin: int) -> _Anchors:
    """Return the anchors that reach the candidate score in `image`, which is padded by `margin`."""
    padded_width, padded_height = (
        math.ceil((side + 2 * margin) / _STRIDES[-1]) * _STRIDES[-1] for side in image.size
    )
    padded_image = image.crop((-margin, -margin, padded_width - margin, padded_height - margin))
    bgr_planes = np.asarray(padded_image).transpose(2, 0, 1)[None, ::-1]
    outputs = session.run_inference(input=np.ascontiguousarray(bgr_planes, np.float32))
    levels = []
    for level, stride in enumerate(_STRIDES):
        class_scores, objectness, boxes, offsets = (
            output[0] for output in outputs[level :: len(_STRIDES)]
        )
        scores = np.sqrt(class_scores * objectness).ravel()
        indexes = np.flatnonzero(scores >= _MIN_CANDIDATE_SCORE)
        rows, columns = np.divmod(indexes, padded_width // stride)
        origins = (columns + 1j * rows) * stride - complex(margin, margin)
        to_pixels = np.array([stride, stride * 1j])
        centers = origins + boxes[indexes, :2] @ to_pixels
        sizes = np.exp(boxes[indexes, 2:]) @ to_pixels
        landmarks = origins[:, None] + offsets[indexes].reshape(-1, 5, 2) @ to_pixels
        levels.append((scores[indexes], centers, sizes, landmarks))
    return _Anchors._make(map(np.concatenate, zip(*levels, strict=True)))
