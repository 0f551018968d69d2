import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import pytrec_eval
from click.testing import CliRunner
from PIL import Image
from support import (
    ColourEncoder,
    PatchDetector,
    open_fake_library,
    write_scene_dataset,
    write_solid_picture,
)

from semblant import InputError
from semblant.cli import main
from semblant.evaluation import evaluate
from semblant.evaluation.systems import DESCRIPTORS_BY_NAME, EVALUATION_INDEX_NAMES


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    """A dataset with two mislabelled pictures, so that no ranking is perfect."""
    directory = write_scene_dataset(tmp_path_factory.mktemp("classes"))
    (directory / "red/red0.png").rename(directory / "blue/red0.png")
    (directory / "green/green0.png").rename(directory / "red/green0.png")
    return directory


@pytest.fixture(scope="module")
def library_path(tmp_path_factory):
    return tmp_path_factory.mktemp("kept")


@pytest.fixture
def run_evaluation(dataset_directory, library_path):
    def evaluate_with_fake_models(dataset=dataset_directory, **options):
        models = {"encoder": ColourEncoder(), "detector": PatchDetector(), "library": library_path}
        return evaluate(dataset, **models | options)

    return evaluate_with_fake_models


def write_label_table(path, rows, header="file,label"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.mark.parametrize("method", ["default", "gp-sir"])
def test_metrics_match_trec_eval_on_search_results(
    run_evaluation, dataset_directory, library_path, method
):
    (result,) = run_evaluation(method=method, settings={"k": 10}).results
    lib = open_fake_library(library_path)
    paths = sorted(dataset_directory.glob("*/*"))
    lib.index(method=method)
    relevance = {
        str(path): {
            str(other_path): 1 for other_path in path.parent.iterdir() if other_path != path
        }
        for path in paths
    }
    for cutoff, measures in (
        (False, {"map": "mAP", "P_10": "P@10", "recall_5": "R@5"}),
        (True, {"set_P": "precision", "set_recall": "recall", "set_F": "F", "num_ret": "size"}),
    ):
        hits_by_path = {
            path: lib.search(like=path, method=method, limit=None, cutoff=cutoff) for path in paths
        }
        scores = {
            str(path): {str(hit.path): hit.score for hit in hits}
            for path, hits in hits_by_path.items()
        }
        query_metrics = (
            pytrec_eval.RelevanceEvaluator(relevance, set(measures)).evaluate(scores).values()
        )
        for trec_name, metric_name in measures.items():
            assert result.figures[metric_name] == pytest.approx(
                np.mean([query[trec_name] for query in query_metrics])
            )
    assert result.chance["mAP"] < result.figures["mAP"] < 1
    assert result.chance["P@10"] == pytest.approx((9 * 8 + 8 * 7 + 7 * 6) / 24 / 23)
    assert {sample.query.name for sample in result.worst[:2]} == {"red0.png", "green0.png"}
    assert {name: class_result.pictures for name, class_result in result.classes.items()} == {
        "blue": 9,
        "green": 7,
        "red": 8,
    }


def test_every_descriptor_works_with_every_index(run_evaluation):
    descriptors = list(DESCRIPTORS_BY_NAME)
    results = run_evaluation(
        descriptor=descriptors, index=EVALUATION_INDEX_NAMES, queries=2
    ).results
    system_count = len({result.system for result in results})
    assert system_count == len(descriptors) * len(EVALUATION_INDEX_NAMES)
    assert all(np.isfinite(list(result.figures.values())).all() for result in results)
    evaluation = run_evaluation(
        descriptor=["moments+gabor", "encoder"], index=EVALUATION_INDEX_NAMES
    )
    for result in evaluation.results:
        assert result.figures["mAP"] > 0.7, result.system


@pytest.mark.parametrize("index", ["exact", "auto"])
def test_inner_product_indexes_find_the_nearest_neighbors(run_evaluation, index):
    (result,) = run_evaluation(
        descriptor="moments", index=index, settings={"size": 5, "k": 5}
    ).results
    (baseline,) = run_evaluation(descriptor="moments", settings={"k": 5}).results
    assert result.figures["size"] == 5
    assert result.figures["precision"] == baseline.figures["P@5"]


def test_a_second_run_opens_no_picture(run_evaluation, monkeypatch):
    first = run_evaluation(method="all").results
    monkeypatch.setattr("semblant.media.decoder_pool.DecoderPool.decode_picture", None)
    monkeypatch.setattr("semblant.analysis.file_encoding.compute_picture_digest", None)
    monkeypatch.setattr("semblant.session.picture_sources.compute_picture_digest", None)
    for before, after in zip(first, run_evaluation(method="all").results, strict=True):
        assert before.figures | {"ms": 0} == after.figures | {"ms": 0}


def test_parameters_take_effect_and_are_recorded(run_evaluation):
    small, large = (
        run_evaluation(
            method="gp-sir",
            index="gp-tree",
            settings={"theta": threshold, "M": 3 if threshold < 1 else 99},
            seed=1,
        )
        for threshold in (0.3, 9)
    )
    assert small.results[0].figures["size"] < 3 < large.results[0].figures["size"] == 23
    recorded = json.loads(small.json())
    assert recorded["parameters"]["seed"] == 1
    assert recorded["results"][0]["parameters"]["threshold"] == 0.3
    assert "threshold=0.3" in small.table()
    assert "threshold=0.3" in small.html()
    colour, combined = run_evaluation(
        descriptor=["histogram", "histogram+shape"], settings={"weight.shape": 0}
    ).results
    assert combined.figures["mAP"] == colour.figures["mAP"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gp"}, "no method 'gp'"),
        ({"descriptor": "gabor+sift"}, "no descriptor 'sift'"),
        ({"index": "hnsw"}, "no index 'hnsw'"),
        ({"method": "default", "index": "ksh"}, "has its own index"),
        ({"settings": {"theta": 0.3}}, "no parameter|has a parameter 'theta'"),
        ({"method": "gp-sir", "settings": {"theta": "high"}}, "threshold must be a distance"),
        ({"method": "kernel", "settings": {"mix": 2}}, "mix must be a number from 0 to 1"),
        ({"method": "kernel", "task": "names"}, "cannot search by names"),
        ({"task": "captions"}, "needs captions"),
        ({"paper": "kernel", "index": "ksh"}, "its own methods"),
        ({"method": "ic-tree", "settings": {"regions": "given"}}, "gives no regions"),
        ({"method": "gp-sir", "settings": {"labels": "given"}}, "learn from labels"),
        ({"output": "table.csv"}, "Name a directory or table.html"),
        ({"queries": 0}, "queries must be"),
    ],
)
def test_invalid_options_are_rejected_before_indexing(run_evaluation, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run_evaluation(library=tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_training_labels_do_not_leak_into_the_test_set(run_evaluation, tmp_path):
    """Hashing can memorize random labels, so a score above the random baseline indicates a leak."""
    rng = np.random.default_rng(0)
    for number in range(120):
        write_solid_picture(
            tmp_path / f"set/{number % 4}/{number}.png", tuple(rng.integers(256, size=3))
        )
    options = {"index": "ksh", "settings": {"labels": "given"}, "library": tmp_path / "kept"}
    evaluation = run_evaluation(tmp_path / "set", **options)
    (result,) = evaluation.results
    assert result.figures["mAP"] == pytest.approx(result.chance["mAP"], abs=0.04)
    assert result.relevant_share == pytest.approx(9 / 39)
    assert "labels reach the indexes" in evaluation.table()


def test_supervised_hashing_learns_labels_that_are_not_visually_clustered(run_evaluation, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(150):
        colour = rng.integers(256, size=3)
        write_solid_picture(
            tmp_path / f"set/{abs(colour[0] - 128) > 64}/{number}.png", tuple(colour)
        )
    options = {
        "index": ["ksh", "lsh"],
        "settings": {"labels": "given"},
        "library": tmp_path / "kept",
    }
    supervised, unsupervised = run_evaluation(tmp_path / "set", **options).results
    assert supervised.figures["mAP"] > unsupervised.figures["mAP"] + 0.1
    rows = [
        (path, label) for path in tmp_path.glob("set/*/*") for label in (path.parent.name, "person")
    ]
    *_, strict, _ = run_evaluation(
        write_label_table(tmp_path / "labels.csv", rows), **options
    ).results
    assert strict.figures["mAP"] == supervised.figures["mAP"]


def test_strict_relevance_rule_ignores_the_person_label(
    run_evaluation, dataset_directory, tmp_path
):
    rows = [
        (path.relative_to(dataset_directory), label)
        for path in dataset_directory.glob("*/*")
        for label in ("Person", path.parent.name)
    ]
    rows += [("red/red1.png", "rare"), ("blue/blue1.png", "rare")]
    loose, strict = run_evaluation(
        write_label_table(tmp_path / "labels.csv", rows), pictures=dataset_directory
    ).results
    assert loose.relevant_share == 1
    assert loose.figures["mAP"] == 1
    assert strict.rule == "shares a label other than person"
    assert strict.relevant_share < 0.35
    class_scores = [strict.classes[name].figures["mAP"] for name in ("blue", "green", "red")]
    assert len(strict.classes) == 4
    assert strict.class_mean["mAP"] == pytest.approx(np.mean(class_scores))


def test_class_names_and_captions_are_used_as_queries(run_evaluation, dataset_directory, tmp_path):
    (names,) = run_evaluation(task="names").results
    assert names.queries == 3
    assert names.figures["AUC"] > 0.85
    rows = [
        (write_solid_picture(tmp_path / f"set/{name}.png").name, name)
        for name in ("red", "lime", "blue")
    ]
    captions = write_label_table(
        tmp_path / "set/captions.txt", [*rows, ("red.png", "navy")], "image,caption"
    )
    (result,) = run_evaluation(captions, library=tmp_path / "kept").results
    assert result.queries == 4
    assert result.figures["R@1"] == 0.75
    assert result.worst[0].query == "navy"


def test_feedback_metrics_match_search_results(run_evaluation, dataset_directory, library_path):
    (result,) = run_evaluation(feedback=2, settings={"k": 3}).results
    lib = open_fake_library(library_path)
    precisions = []
    for path in dataset_directory.glob("*/*"):
        shown_paths = []
        for _ in range(3):
            relevant = [other for other in shown_paths if other.parent == path.parent]
            feedback = {"relevant": relevant, "irrelevant": set(shown_paths) - set(relevant)}
            hits = lib.search(like=path, cutoff=False, limit=None, **feedback)
            shown_paths += [hit.path for hit in hits if hit.path not in shown_paths][:3]
        precisions.append(np.mean([other.parent == path.parent for other in shown_paths[-3:]]))
    assert result.figures["next 3 with feedback"] == pytest.approx(np.mean(precisions))


def test_evaluation_adds_no_pictures_to_an_existing_library(run_evaluation, lib, photos):
    lib.index(photos)
    before = lib.status()
    assert run_evaluation(library=lib.path).pictures == 24
    assert lib.status().folders == before.folders
    assert len(lib.search("red", cutoff=False)) == 3


def test_exhaustive_candidate_set_is_noted(run_evaluation):
    assert "kernel is every picture" in run_evaluation(method="kernel").table()
    assert "every picture" not in run_evaluation(method="kernel", settings={"size": 3}).table()


def test_feedback_requires_enough_pictures(run_evaluation):
    with pytest.raises(InputError, match="looks at 80 hits"):
        run_evaluation(feedback=3)


def test_each_paper_claim_gets_a_verdict(run_evaluation):
    graph_evaluation = run_evaluation(paper="gp-sir", settings={"M": 2, "theta": 9})
    verdicts = {verdict.measure: verdict.verdict for verdict in graph_evaluation.verdicts}
    assert verdicts["recall"] == "holds"
    assert len(verdicts) == 3
    tree_evaluation = run_evaluation(
        paper="ic-tree", settings={"M": 4}, queries=1
    )  # too few for significance
    assert {verdict.verdict for verdict in tree_evaluation.verdicts} == {"no clear difference"}
    fusion_verdicts = {
        (verdict.rival, verdict.measure): verdict.verdict
        for verdict in run_evaluation(paper="kernel").verdicts
    }
    assert len(fusion_verdicts) == 16
    assert fusion_verdicts["shape", "mAP"] == "holds"


@pytest.mark.parametrize("paper", ["gp-sir", "ic-tree"])
def test_an_index_that_returns_every_picture_gets_no_verdict(run_evaluation, paper):
    evaluation = run_evaluation(paper=paper, settings={"M": 999}, repeats=1)
    assert evaluation.verdicts == ()
    assert "gets no verdict" in evaluation.table()
    assert " beats " not in evaluation.table() + evaluation.html()


def test_annotated_segments_are_used_as_regions(run_evaluation, tmp_path):
    """The pictures differ by one pixel, so only the segmentations separate the classes."""
    images = []
    annotations = []
    for number in range(12):
        image = Image.new("RGB", (60, 60), "gray")
        image.putpixel((59, number), (129, 128, 128))
        image.save(tmp_path / f"{number}.png")
        width, height = (40, 10) if number % 2 else (10, 40)
        polygon = [[0, 0, width, 0, width, height, 0, height]]
        images.append({"id": number, "file_name": f"{number}.png", "width": 60, "height": 60})
        annotations.append(
            {
                "id": number,
                "image_id": number,
                "category_id": number % 2,
                "bbox": [0, 0, width, height],
                "segmentation": polygon,
            }
        )
    categories = [{"id": 0, "name": "tall"}, {"id": 1, "name": "wide"}]
    labels = tmp_path / "instances.json"
    labels.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )

    def compute_mean_average_precision(**options):
        return (
            run_evaluation(labels, library=tmp_path / "kept", **options).results[-1].figures["mAP"]
        )

    assert (
        compute_mean_average_precision(method="ic-tree")
        == compute_mean_average_precision(paper="ic-tree", repeats=1)
        == 1
    )
    assert compute_mean_average_precision(method="ic-tree", settings={"regions": "encoder"}) < 0.8
    for first, second in (("0.png", "x"), ("1.png", "0.png"), ("x", "1.png")):
        (tmp_path / first).rename(tmp_path / second)
    assert (
        compute_mean_average_precision(method="ic-tree") == 1
    )  # segmentations are matched by file name


def test_duplicate_unreadable_and_unlabelled_files_are_excluded(
    run_evaluation, dataset_directory, tmp_path
):
    directory = shutil.copytree(dataset_directory, tmp_path / "set")
    shutil.copy(directory / "red/red1.png", directory / "red/again.png")
    (directory / "red/broken.png").write_text("not a picture")
    rows = [(path.relative_to(directory), path.parent.name) for path in directory.glob("*/*")]
    write_solid_picture(directory / "red/white.png")
    encoder = ColourEncoder()
    labels = write_label_table(directory / "labels.csv", [*rows, ("gone.png", "red")])
    evaluation = run_evaluation(labels, library=tmp_path / "kept", encoder=encoder)
    assert evaluation.pictures == 24
    assert len(encoder.encoded_images) == 24
    assert evaluation.results[0].figures["mAP"] == pytest.approx(
        run_evaluation().results[0].figures["mAP"]
    )
    assert re.search(r"gone.png.*broken.png.*copy another", " ".join(evaluation.notes))


class TagCollector(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def test_html_report_is_self_contained_and_escapes_text(
    run_evaluation, dataset_directory, tmp_path
):
    directory = shutil.copytree(dataset_directory, tmp_path / "<script>\x1b[2J")
    (directory / "red").rename(directory / '"><script>alert(1)')
    evaluation = run_evaluation(directory, library=tmp_path / "kept", output=tmp_path / "out")
    page, figures, table = (path.read_text() for path in evaluation.files)
    tags = TagCollector(page).tags
    assert not {"script", "link", "a"} & {tag for tag, _ in tags}
    sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
    assert len(sources) == 6 * 9
    assert all(re.fullmatch("data:image/jpeg;base64,/9j/.+", source) for source in sources)
    assert [tag for tag, _ in tags].count("polyline") == 4
    assert "&lt;script&gt;alert(1)" in page
    assert "\x1b" not in page + table
    assert '"><script>alert(1)' in json.loads(figures)["results"][0]["classes"]


def test_reports_overwrite_only_those_of_the_same_run(run_evaluation, tmp_path):
    first, repeated, other = (
        run_evaluation(output=tmp_path, seed=seed).files for seed in (0, 0, 1)
    )
    assert first == repeated
    assert set(first) & set(other) == set()
    assert json.loads(
        run_evaluation(method="gp-sir", settings={"theta": np.inf}).json(),
        parse_constant=pytest.fail,
    )
    (tmp_path / "labels.json").write_text("{}")
    with pytest.raises(InputError, match="never overwrites"):
        run_evaluation(output=tmp_path / "labels.html")
    assert (tmp_path / "labels.json").read_text() == "{}"


def test_eval_command_works_with_the_real_models(real, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = {"bike": ("motorcycle_left", "motorcycle_right"), "ground": ("grass", "gravel")}
    rows = [(f"{name}.png", label) for label, names in pairs.items() for name in names]
    library_path = shutil.copytree(real.path, tmp_path / "kept")
    command = [
        "eval",
        write_label_table(tmp_path / "labels.csv", rows),
        "--pictures",
        samples,
        "--library",
        library_path,
    ]
    command += "--method default --method gp-sir --set theta=0.3 --seed 1 --json".split()
    result = CliRunner().invoke(main, list(map(str, command)))
    assert result.exit_code == 0, result.output
    default, paper = json.loads(result.stdout)["results"]
    assert default["figures"]["mAP"] == 1
    assert paper["parameters"]["threshold"] == 0.3
    assert sorted(path.suffix for path in tmp_path.glob("semblant-eval/*")) == [
        ".html",
        ".json",
        ".txt",
    ]
