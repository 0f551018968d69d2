"""Mask R-CNN with random weights, and its download from a local mock server."""

import hashlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from support import ColourEncoder, run_python_code

from semblant import Library, ModelError
from semblant.progress import ignore_progress
from semblant.vision import mask_rcnn
from semblant.vision.detr import DetrDetector
from semblant.vision.mask_rcnn import (
    MASK_RCNN_FILE_NAME,
    MASK_RCNN_MODEL_NAME,
    MaskRCNN,
    fetch_mask_rcnn_weights,
    get_mask_rcnn_input_size,
)

PICTURE_SIZE = (64, 43)
INPUT_SIZE = (192, 128)


@pytest.fixture(autouse=True)
def weights_server(tmp_path, monkeypatch):
    """Serves `server.content` as the published file, so that no test requests the real URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.request_count += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(server.content) + server.missing_byte_count))
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.request_count = 0
        server.status = 200
        server.content = b"weights"
        server.missing_byte_count = 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(
            mask_rcnn,
            "MASK_RCNN_URL",
            f"http://127.0.0.1:{server.server_port}/{MASK_RCNN_FILE_NAME}",
        )
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("SEMBLANT_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("SEMBLANT_CHECKPOINT", raising=False)
        yield server
        server.shutdown()


def patch_expected_checksum(monkeypatch, content):
    monkeypatch.setattr(
        mask_rcnn, "MASK_RCNN_SHA256_PREFIX", hashlib.sha256(content).hexdigest()[:8]
    )


def test_reading_the_name_imports_no_heavy_module():
    code = "import sys; from semblant.vision.mask_rcnn import MaskRCNN; MaskRCNN().name"
    imported = run_python_code(f"{code}; print(*sys.modules)").split()
    assert not {"torch", "torchvision", "huggingface_hub"} & set(imported)


def test_name_depends_on_the_content_of_the_weights(tmp_path, monkeypatch):
    patch_expected_checksum(monkeypatch, b"published")
    for name, content in {"a": "one", "copy": "one", "b": "two", "c": "published"}.items():
        (tmp_path / name).write_text(content)
    a, copy, b, c = (MaskRCNN(tmp_path / name).name for name in ("a", "copy", "b", "c"))
    assert a == copy != b != c == MaskRCNN().name
    assert a.classes == DetrDetector.name.classes
    missing_detector = MaskRCNN(tmp_path / "absent")
    with pytest.raises(ModelError, match=r"Cannot read the weights in .*absent"):
        _ = missing_detector.name


def test_without_torch_the_error_names_the_extra(weights_server, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    with pytest.raises(ModelError, match=r"-m pip install .*torchvision"):
        MaskRCNN().prepare(ignore_progress)
    assert weights_server.request_count == 0


def test_input_size_is_bounded_for_any_aspect_ratio():
    assert get_mask_rcnn_input_size(4000, 3000) == (1056, 800)
    assert get_mask_rcnn_input_size(60_000, 10) == (1344, 64)
    assert get_mask_rcnn_input_size(1, 1) == (64, 64)
    assert get_mask_rcnn_input_size(*PICTURE_SIZE) == INPUT_SIZE


def test_weights_are_downloaded_once(weights_server, monkeypatch):
    patch_expected_checksum(monkeypatch, weights_server.content)
    events = []
    assert fetch_mask_rcnn_weights(events.append).read_bytes() == b"weights"
    assert fetch_mask_rcnn_weights(ignore_progress).read_bytes() == b"weights"
    assert weights_server.request_count == 1
    assert events[-1].done == 7
    assert events[-1].total == 7


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"content": b"junk"}, "was damaged"),
        ({"status": 404}, "404"),
        ({"missing_byte_count": 9}, "Cannot down"),
    ],
)
def test_a_failed_download_leaves_no_weights_file(
    weights_server, tmp_path, monkeypatch, fault, cause
):
    patch_expected_checksum(monkeypatch, weights_server.content)
    vars(weights_server).update(fault)
    with pytest.raises(ModelError, match=rf"{cause}.*SEMBLANT_CHECKPOINT.*weights=PATH"):
        fetch_mask_rcnn_weights(ignore_progress)
    assert not list(tmp_path.rglob("*.pth"))


def test_unwritable_cache_is_reported(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(ModelError, match=r"Cannot store .*SEMBLANT_CACHE"):
        fetch_mask_rcnn_weights(ignore_progress)


def test_offline_mode_sends_no_request(weights_server, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        fetch_mask_rcnn_weights(ignore_progress)
    monkeypatch.setenv("SEMBLANT_CHECKPOINT", str(tmp_path))
    with pytest.raises(ModelError, match=f"{MASK_RCNN_FILE_NAME} is missing"):
        fetch_mask_rcnn_weights(ignore_progress)
    (tmp_path / MASK_RCNN_MODEL_NAME).mkdir()
    (tmp_path / MASK_RCNN_MODEL_NAME / MASK_RCNN_FILE_NAME).touch()
    assert (
        fetch_mask_rcnn_weights(ignore_progress)
        == tmp_path / MASK_RCNN_MODEL_NAME / MASK_RCNN_FILE_NAME
    )
    assert weights_server.request_count == 0


@pytest.fixture(scope="module")
def sample_image(samples):
    return Image.open(samples / "coffee.png").convert("RGB").resize(PICTURE_SIZE)


@pytest.fixture(scope="module")
def torchvision_run(sample_image, tmp_path_factory):
    """The path of a file of random weights, and torchvision's outputs with those weights."""
    import torch
    from torchvision.models.detection import maskrcnn_resnet50_fpn_v2
    from torchvision.transforms.functional import to_tensor

    torch.manual_seed(0)
    model = maskrcnn_resnet50_fpn_v2(min_size=min(INPUT_SIZE), box_score_thresh=0.002).eval()
    heads = model.roi_heads
    pixels = [to_tensor(sample_image.resize(INPUT_SIZE, Image.Resampling.BILINEAR))]
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    with torch.no_grad():
        heads.box_predictor.cls_score.weight *= 6  # for scores on both sides of the threshold
        upsampling_weight = heads.mask_predictor.conv5_mask.weight
        # Otherwise every mask is a checkerboard.
        upsampling_weight[:] = upsampling_weight[..., :1, :1].clone()
        for norm in norms:  # without running statistics, the activations explode
            norm.train().momentum = 1
        model(pixels)
        (outputs,) = model.eval()(pixels)
    path = tmp_path_factory.mktemp("weights") / "random.pth"
    torch.save(model.state_dict(), path)
    yield path, {key: value.numpy() for key, value in outputs.items()}
    path.unlink()


@pytest.fixture(scope="module")
def random_detector(torchvision_run):
    detector = MaskRCNN(torchvision_run[0])
    detector.detect(Image.new("RGB", (1, 1)), bulk=False)  # must not affect later pictures
    return detector


@pytest.fixture(scope="module")
def actual_detections(random_detector, sample_image):
    return random_detector.detect(sample_image, bulk=False)


@pytest.fixture(scope="module")
def expected_outputs(torchvision_run):
    """The rows of torchvision's outputs that `MaskRCNN` must return, with their class names."""
    from torchvision.models.detection import MaskRCNN_ResNet50_FPN_V2_Weights as Weights

    rows = torchvision_run[1]
    names = [Weights.COCO_V1.meta["categories"][label] for label in rows["labels"]]
    named_rows = [row for row, name in enumerate(names) if name != "N/A"]
    expected_rows = [
        row for row in named_rows if rows["scores"][row] >= 0.2 or names.index(names[row]) == row
    ]
    # The rows must exercise each rule: a repeated class, a low score and an unnamed class.
    assert len({names[row] for row in expected_rows}) < len(expected_rows)
    assert len(expected_rows) < len(named_rows) < len(names)
    return {
        key: np.asarray(value)[expected_rows] for key, value in (rows | {"names": names}).items()
    }


@pytest.mark.torch
def test_url_and_classes_match_torchvision():
    from torchvision.models.detection import MaskRCNN_ResNet50_FPN_V2_Weights as Weights

    assert Weights.COCO_V1.url == f"https://download.pytorch.org/models/{MASK_RCNN_FILE_NAME}"
    names = dict(enumerate(Weights.COCO_V1.meta["categories"][1:], 1))
    actual_names = dict(zip(mask_rcnn.COCO_CLASS_IDS, MaskRCNN().name.classes, strict=True))
    assert actual_names == {number: name for number, name in names.items() if name != "N/A"}


@pytest.mark.torch
def test_detections_match_torchvision(random_detector, actual_detections, expected_outputs):
    class_names = [random_detector.name.classes[index] for index in actual_detections.classes]
    assert class_names == list(expected_outputs["names"])
    assert actual_detections.scores == pytest.approx(expected_outputs["scores"], abs=1e-3)
    assert actual_detections.boxes * (INPUT_SIZE * 2) == pytest.approx(
        expected_outputs["boxes"], abs=0.05
    )
    assert 0 <= actual_detections.boxes.min() <= actual_detections.boxes.max() <= 1
    assert actual_detections.scores.dtype == actual_detections.boxes.dtype == np.float32
    assert actual_detections.masks.shape == (len(actual_detections.classes), 28, 28)
    assert actual_detections.masks.dtype == bool


@pytest.mark.torch
def test_resized_masks_match_torchvision(actual_detections, expected_outputs):
    def compute_agreement(masks):
        agreements = []
        for mask, box, expected_mask in zip(
            masks, actual_detections.boxes, expected_outputs["masks"], strict=True
        ):
            left, top, right, bottom = np.rint(box * (INPUT_SIZE * 2)).astype(int)
            if min(size := (right - left, bottom - top)) >= 28 and 0.2 < mask.mean() < 0.8:
                resized = np.asarray(Image.fromarray(mask).resize(size))
                agreements.append(
                    np.mean(resized == (expected_mask[0, top:bottom, left:right] > 0.5))
                )
        assert len(agreements) >= 3
        return np.mean(agreements)

    # torchvision rounds the box to pixels, and the masks are noise.
    assert compute_agreement(actual_detections.masks) > 0.85
    for distorted_masks in (
        actual_detections.masks.swapaxes(1, 2),
        actual_detections.masks[:, ::-1],
        np.roll(actual_detections.masks, 2, 2),
    ):
        assert compute_agreement(distorted_masks) < 0.75


@pytest.mark.torch
def test_concurrent_detections_match_and_use_one_thread_each(
    random_detector, actual_detections, sample_image
):
    import torch

    original_thread_count = torch.get_num_threads()
    thread_counts = []
    backbone = random_detector._network._model.backbone
    hook = backbone.register_forward_hook(lambda *_: thread_counts.append(torch.get_num_threads()))
    with hook, ThreadPoolExecutor(2) as pool:
        images = [sample_image, Image.new("RGB", (30_000, 1))]
        repeated, panorama = pool.map(
            lambda image: random_detector.detect(image, bulk=True), images
        )
    assert list(repeated.classes) == list(actual_detections.classes)
    assert repeated.boxes == pytest.approx(actual_detections.boxes, abs=1e-3)
    assert panorama.masks.shape == (len(panorama.boxes), 28, 28)
    assert thread_counts == [1, 1]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == original_thread_count


@pytest.mark.torch
def test_empty_detections_have_valid_shapes(random_detector, monkeypatch):
    monkeypatch.setattr(random_detector._network._model.roi_heads, "score_thresh", 1)
    detections = random_detector.detect(Image.new("RGB", (1, 1)), bulk=False)
    assert detections.boxes.shape == (0, 4)
    assert detections.masks.shape == (0, 28, 28)


@pytest.mark.torch
def test_a_library_is_indexed_with_downloaded_weights(
    torchvision_run, weights_server, tmp_path, monkeypatch
):
    weights_server.content = torchvision_run[0].read_bytes()
    patch_expected_checksum(monkeypatch, weights_server.content)
    monkeypatch.setattr("torch.hub.download_url_to_file", None)  # as for a backbone
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (16, 16), "red").save(tmp_path / "photos/red.png")
    with Library(tmp_path / "library", encoder=ColourEncoder(), detector=MaskRCNN()) as lib:
        report = lib.index(tmp_path / "photos")
        assert report.examined == 1
        assert report.skipped == []
        assert lib.status().unexamined == 0
        assert f"torchvision/{MASK_RCNN_MODEL_NAME}" in lib.status().models
    assert weights_server.request_count == 1
    fetch_mask_rcnn_weights(ignore_progress).write_text("spoilt")
    with pytest.raises(ModelError, match="is not the published file"):
        MaskRCNN().prepare(ignore_progress)


@pytest.mark.torch
def test_invalid_or_modified_weights_are_refused(tmp_path):
    import torch

    class Code:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    path = tmp_path / "weights.pth"
    for content in ({"weight": torch.zeros(1)}, Code()):
        torch.save(content, path)
        detector = MaskRCNN(path)
        with pytest.raises(ModelError, match="is not a state dict"):
            detector.prepare(ignore_progress)
    assert not (tmp_path / "ran").exists()
    path.write_text("newer")
    with pytest.raises(ModelError, match="changed while it was in use"):
        detector.prepare(ignore_progress)
