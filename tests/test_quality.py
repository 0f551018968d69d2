import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import open_fake_library
from test_photographs import find_unmatched_copies

from benchmarks import classes, labels, meaning, quality, searches
from benchmarks.harness import Setup
from semblant.evaluation import evaluate

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def benchmark_setup(tmp_path_factory):
    if "SEMBLANT_DATA" not in os.environ:
        pytest.skip("needs SEMBLANT_DATA")
    scratch = tmp_path_factory.mktemp("quality")
    libraries = Path(os.environ.get("SEMBLANT_LIBRARIES", scratch))
    return Setup(Path(os.environ["SEMBLANT_DATA"]).resolve(), scratch, [], 1, libraries)


@pytest.mark.parametrize(
    ("create_task", "min_score"),
    [
        (quality.load_flickr8k_task, 0.742),
        (quality.load_corel1k_task, 0.958),
        (quality.load_corel5k_task, 0.434),
        (quality.load_coco_task, 0.88),
        (quality.load_coco_examples_task, 0.9),
    ],
)
def test_ranking_quality(benchmark_setup, create_task, min_score):
    task = create_task(benchmark_setup.data)
    assert (
        quality.measure_ranking_quality(task, benchmark_setup.index_dataset(task.picture_directory))
        >= min_score
    )


def test_condition_quality(benchmark_setup):
    metrics = meaning.measure_conditions(benchmark_setup)
    assert metrics["class, F1"] >= 0.8
    assert metrics["the three groups, F1"] >= 0.8
    assert metrics["not class, holders returned"] <= 0.1
    assert metrics["not class, others returned"] >= 0.9
    assert metrics["person = 1 to 4, F1"] >= 0.65


def test_class_and_count_quality_on_held_out_pictures(benchmark_setup):
    library = benchmark_setup.index_dataset(benchmark_setup.data / "coco-fair/images")
    counts_by_class = classes.count_held_out_objects(benchmark_setup.data)

    class_metrics = classes.measure_classes(library, counts_by_class)
    count_metrics = classes.measure_counts(library, counts_by_class)

    assert class_metrics["class names, mAP"] >= 0.894
    assert class_metrics["where=CLASS, F1"] >= 0.83
    assert count_metrics["person = 1 to 5, F1"] >= 0.55
    assert count_metrics["other classes = 1 to 5, F1"] >= 0.555


def test_judged_search_quality_on_held_out_pictures(benchmark_setup):
    collections = searches.open_held_out_collections(benchmark_setup)

    metrics = searches.measure_judged_searches(collections)

    assert metrics["true matches returned"] >= 0.86
    assert metrics["returned hits that are right"] >= 0.72


def test_cutoff_rejects_absent_phrases_and_keeps_matches(benchmark_setup):
    metrics = meaning.measure_cutoff(benchmark_setup)
    assert metrics["absent phrases with no hit"] >= 0.9
    assert metrics["captions that keep their picture"] >= 0.95


def test_crop_and_mask_quality(benchmark_setup):
    assert min(meaning.measure_crops(benchmark_setup).values()) >= 0.9
    assert (
        meaning.measure_masks(benchmark_setup)["mask IoU, without person, held out, graph cut"]
        >= 0.65
    )


def test_conditions_match_the_imported_labels(benchmark_setup):
    condition_count, disagreements = labels.find_failed_conditions(benchmark_setup)
    assert condition_count > 400
    assert disagreements == []


def evaluate_dataset(setup, name, **options):
    return evaluate(setup.data / name, library=setup.libraries / name, **options)


@pytest.mark.parametrize(
    ("method", "min_score"), [("gp-sir", 0.5), ("ic-tree", 0.5), ("kernel", 0.7)]
)
def test_paper_descriptor_quality_without_labels(benchmark_setup, method, min_score):
    (result,) = evaluate_dataset(
        benchmark_setup, "corel1k", method=method, settings={"labels": "none"}
    ).results
    assert result.figures["P0.830"] >= min_score


def test_the_leaf_graph_beats_the_tree_at_equal_size(benchmark_setup):
    verdicts = evaluate_dataset(benchmark_setup, "corel1k", paper="gp-sir").verdicts
    assert {verdict.measure: verdict.verdict for verdict in verdicts}[
        "precision at equal size"
    ] == "holds"


def test_learned_codes_beat_random_codes_on_unseen_pictures(benchmark_setup):
    results = evaluate_dataset(
        benchmark_setup, "corel1k", index=["ksh", "lsh"], settings={"labels": "given"}
    ).results
    ksh_score, lsh_score = (result.figures["mAP"] for result in results)
    assert ksh_score >= 0.95 > lsh_score


def test_ranking_quality_after_three_feedback_rounds(benchmark_setup):
    (result,) = evaluate_dataset(benchmark_setup, "corel5k", feedback=3, queries=1000).results
    assert result.figures["next 20 with feedback"] >= 0.72


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
@pytest.mark.usefixtures("real")
@pytest.mark.parametrize(
    "expression",
    [
        "SiglipEncoder().encode_picture(image).whole",
        "DetrDetector().detect(image, bulk=True).scores",
    ],
)
def test_a_processor_without_vnni_gives_the_same_numbers(samples, expression):
    code = f"""
import sys
from PIL import Image
from semblant.vision.detr import DetrDetector
from semblant.vision.siglip import SiglipEncoder
image = Image.open(sys.argv[1]).convert("RGB").resize((100, 75))
print(*{expression})
"""
    command = [sys.executable, "-c", code, samples / "coffee.png"]
    native, emulated = (
        np.array(subprocess.check_output([*emulator, *command]).split(), float)
        for emulator in ([], ["qemu-x86_64", "-cpu", "Haswell"])
    )
    if "Detr" in expression:
        assert np.sort(emulated)[-5:] == pytest.approx(np.sort(native)[-5:], abs=0.03)
    else:
        assert native @ emulated > 0.999  # 0.97 if the products saturate


def test_every_sample_format_is_indexed(benchmark_setup, tmp_path):
    report = open_fake_library(tmp_path).index(benchmark_setup.data / "formats")
    assert report.skipped == []
    assert report.passed_over == len(list(benchmark_setup.data.glob("formats/*/SOURCE.txt")))


def test_copies_in_any_form_find_their_originals_first(benchmark_setup):
    directory = benchmark_setup.data / "coco/images"
    assert (
        find_unmatched_copies(
            benchmark_setup.index_dataset(directory), sorted(directory.iterdir())[::20]
        )
        == []
    )
