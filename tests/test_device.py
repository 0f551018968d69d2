"""The batched PyTorch path. Each test runs on the CPU, and on a GPU if there is one.

With SEMBLANT_RANDOM_WEIGHTS set, the tests use random weights and download nothing.
"""

import io
import os
import shutil

import numpy as np
import psutil
import pytest
from PIL import Image, ImageCms
from support import get_report_counts, run_python_code

from semblant import Library
from semblant.media.decode import decode_picture
from semblant.media.jpeg import parse_baseline_jpeg
from semblant.media.samples import list_sample_photographs
from semblant.media.sketch import create_sketch
from semblant.progress import ignore_progress
from semblant.vision.detr import DetrDetector
from semblant.vision.siglip import SiglipEncoder

pytestmark = pytest.mark.torch

ORIENTATION_TAG = 0x0112


@pytest.fixture(scope="module", autouse=True)
def model_cache(tmp_path_factory):
    if os.environ.get("SEMBLANT_RANDOM_WEIGHTS"):
        from benchmarks.random_weights import create_random_cache

        create_random_cache(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", params=["torch-cpu", "cuda"])
def device_name(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    return request.param


@pytest.fixture(scope="module")
def device_models(device_name):
    from semblant.vision.pytorch.device_models import DeviceModels

    return DeviceModels(SiglipEncoder(), device_name)


@pytest.fixture(scope="module")
def sample_images():
    return [Image.open(path).convert("RGB") for path in list_sample_photographs()]


def save_jpeg(image, orientation=1, **options):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=90, exif=exif, **options)
    return stream.getvalue()


def create_swapped_profile():
    """Return an sRGB profile with red and blue exchanged, so that ignoring it is obvious."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")


def resize_batch(device_models, sources):
    return device_models.resize_pictures(sources, for_encoder=True, for_detector=True)


def test_device_pixels_match_the_cpu_decoder(device_models, sample_images):
    image = sample_images[0].resize((451, 301))
    contents = [save_jpeg(image, orientation) for orientation in range(10)]
    contents += [save_jpeg(image, subsampling=level) for level in range(3)]
    contents += [
        save_jpeg(image, 6, icc_profile=create_swapped_profile()),
        save_jpeg(image, icc_profile=b"damaged"),
        save_jpeg(image.resize((4000, 3000)), 8),
        save_jpeg(image, restart_marker_rows=1) + b"an appended video \xff\xd9 and more",
    ]
    jpegs = [parse_baseline_jpeg(content) for content in contents]
    batch = resize_batch(device_models, jpegs)
    sketches, _ = device_models.summarize_pixels(batch)
    for index, content in enumerate(contents):
        expected = decode_picture(content, 224)
        assert (jpegs[index].width, jpegs[index].height) == (expected.width, expected.height)
        expected_pixels = np.asarray(expected.image.resize((224, 224), Image.Resampling.BILINEAR))
        pixels = batch.encoder_pixels[index].permute(1, 2, 0).cpu().numpy()
        assert np.abs(pixels.astype(int) - expected_pixels).mean() < 1.5, index
        sketch_error = np.subtract(list(sketches[index]), list(create_sketch(expected.image)))
        assert np.abs(sketch_error).mean() < 1.5, index
        _, height, width = batch.detector_pixels[index].shape
        assert (width > height) == (expected.width > expected.height)


def test_ward_clustering_equals_scipy(device_models):
    import torch

    from semblant.vision.pytorch.ward import cluster_patches
    from semblant.vision.regions import build_region_encoding

    random = np.random.default_rng(0)
    features = random.normal(size=(40, 196, 6)).cumsum(axis=1) + random.normal(size=(40, 196, 6))
    features /= np.linalg.norm(features, axis=2, keepdims=True)
    cosines = (features @ features.mT).astype(np.float32)
    members = cluster_patches(device_models.copy_array(cosines)).cpu().numpy()
    for picture_cosines, picture_members in zip(cosines, members, strict=True):
        expected = build_region_encoding(picture_cosines, lambda shares: shares).members
        assert {row.tobytes() for row in picture_members} == {row.tobytes() for row in expected}
    tied = cluster_patches(torch.ones(1, 196, 196, device=device_models.device))
    assert tied.any(dim=2).all()
    assert (tied.sum(dim=1) == 1).all()


def test_the_encoder_matches_the_float32_graph(device_models, sample_images):
    from semblant.vision.onnx.build_support import open_tensor_reader
    from semblant.vision.onnx.runtime import OnnxSession
    from semblant.vision.siglip import checkpoint, towers
    from semblant.vision.siglip.inputs import extract_patches

    read = open_tensor_reader(
        SiglipEncoder().cache.fetch_published_files(ignore_progress)
        / checkpoint.SIGLIP_WEIGHTS_FILE.name
    )
    tower = OnnxSession(towers.build_picture_tower(read))
    head = OnnxSession(towers.build_pooling_head(read, int8=False))
    pictures = [decode_picture(image, 224) for image in sample_images[:4]]
    encodings = device_models.encode_pictures(resize_batch(device_models, pictures))
    for index, picture in enumerate(pictures):
        patches = extract_patches(picture.image)  # converted to sRGB, like the device's input
        members = encodings.members[index].reshape(16, -1).astype(np.float32)
        shares = members / members.sum(axis=1, keepdims=True)
        tokens = tower.run_inference(patches=patches)[0]
        expected = head.run_inference(tokens=tokens, shares=shares)[0][0]
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
        assert expected[0] @ encodings.whole[index].cpu().numpy() > 0.999
        assert np.vecdot(expected[1:], encodings.regions[index].cpu().numpy()).min() > 0.995


def test_the_detector_matches_the_float32_graph(device_models, sample_images):
    from semblant.vision.detr.checkpoint import COCO_CLASS_IDS, DETR_WEIGHTS_FILE
    from semblant.vision.detr.model import prepare_detr_inputs
    from semblant.vision.detr.network import build_detr_graph
    from semblant.vision.onnx.build_support import open_tensor_reader
    from semblant.vision.onnx.runtime import OnnxSession

    graph_inputs = prepare_detr_inputs(sample_images[7])
    read = open_tensor_reader(
        DetrDetector().cache.fetch_published_files(ignore_progress) / DETR_WEIGHTS_FILE.name
    )
    (scores,), (boxes,) = OnnxSession(build_detr_graph(read, None)).run_inference(**graph_inputs)
    pixels = graph_inputs["pixels"][:, 3:-3, 3:-3].transpose(0, 3, 1, 2).copy()
    predictions = device_models._detector.predict_queries(device_models.copy_array(pixels))
    rows = predictions[0].cpu().numpy()
    assert np.abs(rows[:, COCO_CLASS_IDS] - scores).max() < 0.03 * scores.max()
    assert np.abs(rows[:, -4:] - boxes).max() < 0.02


def test_running_out_of_memory_halves_the_batch():
    import torch

    from semblant import ModelError
    from semblant.vision.pytorch.runtime import BatchSplitter

    batch_sizes = []

    def double_items(items):
        batch_sizes.append(len(items))
        if sum(items) > 3:
            raise torch.OutOfMemoryError
        return [2 * item for item in items]

    splitter = BatchSplitter()
    assert splitter.map_batches(double_items, [1] * 9) == [2] * 9
    assert batch_sizes == [9, 4, 2, 2, 2, 2, 1]
    with pytest.raises(ModelError, match="too little memory"):
        splitter.map_batches(double_items, [4])


@pytest.fixture(scope="module")
def mixed_files(tmp_path_factory, sample_images):
    directory = tmp_path_factory.mktemp("mixed")
    baseline = save_jpeg(sample_images[3])
    contents = {
        "astronaut.jpg": baseline,
        "astronaut copy.jpg": baseline,
        "rotated.jpg": save_jpeg(sample_images[0], 6),
        "progressive.jpg": save_jpeg(sample_images[1], progressive=True),
        "cmyk.jpg": save_jpeg(sample_images[7].convert("CMYK")),
        "no end marker.jpg": save_jpeg(sample_images[13])[:-2],
        "truncated.jpg": baseline[:3000],
        "empty.jpg": b"",
        "notes.txt": b"not a picture",
    }
    for name, content in contents.items():
        (directory / name).write_bytes(content)
    sample_images[2].save(directory / "coins.png")
    return directory


def test_indexing_on_the_device_matches_the_cpu(tmp_path, device_name, mixed_files):
    code = """import sys, semblant
report = semblant.Library(sys.argv[1], device=sys.argv[2]).index(sys.argv[3])
print(report.added, len(report.skipped), report.passed_over, report.examined, report.device)
print("torch" in sys.modules)"""
    summary, loaded_torch = run_python_code(
        code, tmp_path / "device", device_name, mixed_files
    ).splitlines()
    assert summary.startswith("7 2 1 6 ")
    assert device_name in summary
    assert loaded_torch == "False"
    library = Library(tmp_path / "device")
    assert library.check().ok
    assert library.status().unexamined == 0
    expected = Library(tmp_path / "cpu", device="cpu")
    expected.index(mixed_files, objects=False)
    paths, vectors = library.vectors()
    expected_paths, expected_vectors = expected.vectors()
    assert paths == expected_paths
    assert np.vecdot(vectors, expected_vectors).min() > 0.99
    assert library.status().skipped == expected.status().skipped
    for hit in library.search(where="width > 0"):
        metadata = library.picture(hit.id).metadata
        expected_metadata = expected.picture(hit.id).metadata
        assert metadata["sharpness"] == pytest.approx(expected_metadata["sharpness"], abs=2)
        assert metadata["monochrome"] == expected_metadata["monochrome"]


def test_a_later_detector_pass_gives_the_same_library(tmp_path, device_name, mixed_files):
    together = Library(tmp_path / "together", device=device_name)
    together.index(mixed_files)
    apart = Library(tmp_path / "apart", device=device_name)
    assert apart.index(mixed_files, objects=False).examined == 0
    assert apart.index().examined == 6
    assert apart.check().ok
    condition = "person or not person"
    hits = together.search(where=condition, cutoff=False)
    assert {hit.path for hit in apart.search(where=condition, cutoff=False)} == {
        hit.path for hit in hits
    }


def test_moved_files_are_not_encoded_again(tmp_path, device_name, mixed_files):
    shutil.copytree(mixed_files, tmp_path / "photos" / "old")
    library = Library(tmp_path / "library", device=device_name)
    library.index(tmp_path / "photos", objects=False)
    (tmp_path / "photos" / "old").rename(tmp_path / "photos" / "new")
    report = library.index(objects=False)
    assert get_report_counts(report) == {"moved": 7, "skipped": 2, "passed_over": 1}


def test_a_killed_worker_is_replaced(tmp_path, device_name, sample_images):
    from benchmarks.gpu import write_unique_copies

    (tmp_path / "source.jpg").write_bytes(save_jpeg(sample_images[0].resize((96, 64))))
    file_count = 60 if device_name == "torch-cpu" else 8000
    directory = write_unique_copies([tmp_path / "source.jpg"], tmp_path / "photos", file_count)
    killed = []

    def kill_one_worker(progress):
        if progress.stage.startswith("Indexing on") and not killed:
            killed.append(find_workers()[0])
            killed[0].kill()

    library = Library(tmp_path / "library", device=device_name, progress=kill_one_worker)
    assert get_report_counts(library.index(directory, objects=False)) == {"added": file_count}
    assert killed
    assert not find_workers()


def find_workers():
    children = [each for each in psutil.Process().children() if each.status() != "zombie"]
    return [child for child in children if "semblant.analysis.device_worker" in child.cmdline()]


def test_an_unusable_gpu_leaves_the_job_to_the_cpu(tmp_path, mixed_files):
    fake_driver = tmp_path / "nvidia-smi"
    fake_driver.touch(0o755)
    code = """import sys, semblant, semblant.analysis.executors as executors
executors._DEVICE_STARTUP_SECONDS = 0
report = semblant.Library(sys.argv[1]).index(sys.argv[2], objects=False)
print(report.added, report.device, *report.notes)"""
    environment = os.environ | {"PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    output = run_python_code(code, tmp_path / "library", mixed_files, env=environment)
    assert output.startswith("7 None The GPU was not used: PyTorch finds no device cuda")
