"""Run an evaluation: read a data set, index it, and compare systems on it."""

import math
import os
import platform
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import count
from typing import Any

from semblant.common.paths import parse_user_path
from semblant.datatypes.results import Report
from semblant.errors import InputError
from semblant.evaluation import summary
from semblant.evaluation.corpus import EvaluationCorpus, index_dataset, resolve_evaluation_library
from semblant.evaluation.plan import (
    EvaluationPlan,
    EvaluationProtocol,
    NameOrNames,
    create_evaluation_plan,
)
from semblant.evaluation.queries import create_evaluation_queries, create_relevance_rules
from semblant.evaluation.report import Evaluation
from semblant.evaluation.report_files import create_report_directory
from semblant.evaluation.results import ClaimVerdict, SystemResult
from semblant.evaluation.scoring import run_trials
from semblant.evaluation.systems import get_system_parameters
from semblant.exchange.datasets import read_dataset
from semblant.exchange.datasets.types import Dataset
from semblant.papers.system import PaperSystem
from semblant.progress import OnProgress, Progress, ignore_progress
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.vision.detector import Detector
from semblant.vision.detr import DetrDetector
from semblant.vision.encoder import Encoder
from semblant.vision.encoder_selection import select_encoder, validate_model_options
from semblant.vision.mask_rcnn import MaskRCNN
from semblant.vision.model_pair import ModelPair

PathLike = str | os.PathLike[str]


def evaluate(
    dataset: PathLike,
    *,
    method: NameOrNames = (),
    descriptor: NameOrNames = (),
    index: NameOrNames = (),
    paper: str | None = None,
    settings: Mapping[str, Any] | None = None,
    task: str | None = None,
    seed: int = 0,
    repeats: int | None = None,
    queries: int | None = None,
    feedback: int = 0,
    layout: str | None = None,
    pictures: PathLike | None = None,
    column: str | None = None,
    encoding: str | None = None,
    output: PathLike | None = None,
    library: PathLike | None = None,
    model: PathLike | None = None,
    device: str | None = None,
    encoder: Encoder | None = None,
    detector: Detector | None = None,
    progress: OnProgress = ignore_progress,
) -> Evaluation:
    """Rank a labelled data set's pictures with one or more systems, and score the rankings.

    `method`, `descriptor` and `index` each take one name or several. `paper` reruns a paper's
    experiment instead. `settings` overrides parameters of the systems and of the run. `task` is
    "examples", "captions" or "names". The run uses `repeats` seeds starting at `seed`, at most
    `queries` queries, and `feedback` rounds of relevance feedback.

    `layout`, `pictures`, `column` and `encoding` are passed to `read_dataset`. If `output` is
    given, the reports are saved there. `library` stores the encodings for later runs, and is in the
    cache directory by default. `model`, `device`, `encoder` and `detector` select the models.
    """
    path = parse_user_path(dataset)
    picture_directory = None if pictures is None else parse_user_path(pictures)
    loaded_dataset = read_dataset(
        path, layout=layout, pictures=picture_directory, column=column, encoding=encoding
    )
    component_names = method or (), descriptor or (), index or ()
    plan = create_evaluation_plan(
        loaded_dataset,
        component_names,
        paper,
        settings or {},
        task,
        seed,
        repeats,
        queries,
        feedback,
    )
    if output is not None:
        create_report_directory(output)
    default_detector = MaskRCNN() if plan.protocol.detector == "mask-rcnn" else DetrDetector()
    models = ModelPair(
        encoder or select_encoder(validate_model_options(model, device), device),
        detector or default_detector,
    )
    library_path, directories = resolve_evaluation_library(
        loaded_dataset, None if library is None else parse_user_path(library)
    )
    report = index_dataset(loaded_dataset, plan, library_path, directories, models, progress)
    models.encoder.prepare(progress)
    with open_reader(library_path) as db:
        corpus = EvaluationCorpus(
            ReadSession(library_path, db, models, ignore_user_data=True), loaded_dataset, plan
        )
        results, verdicts = _compare_systems(corpus, plan, progress)
    run_parameters = {
        "paper": paper,
        "task": plan.task,
        "seed": plan.seeds[0],
        "repeats": len(plan.seeds),
        "queries": queries,
        "feedback": feedback,
        "column": column,
    }
    if encoding is not None:
        run_parameters["encoding"] = encoding
    evaluation = Evaluation(
        dataset=path,
        folder=loaded_dataset.folder,
        layout=loaded_dataset.layout,
        pictures=len(corpus.slots),
        parameters=run_parameters | asdict(plan.protocol),
        versions=_collect_versions(models),
        notes=(
            *loaded_dataset.notes,
            *_generate_notes(loaded_dataset, corpus, plan, report, results),
        ),
        results=tuple(results),
        verdicts=tuple(verdicts),
    )
    return evaluation if output is None else replace(evaluation, files=evaluation.save(output))


def _compare_systems(
    corpus: EvaluationCorpus, plan: EvaluationPlan, progress: OnProgress
) -> tuple[list[SystemResult], list[ClaimVerdict]]:
    """Run all queries on all systems, and return the results and verdicts, ordered by rule.

    A rule under which no query has a relevant picture is omitted. Raise `InputError` if that leaves
    no result.
    """
    queries = create_evaluation_queries(corpus, plan)
    rules = create_relevance_rules(corpus, plan)
    query_counter = count(1)
    total_query_count = len(queries) * len(plan.seeds) * len(plan.systems)

    def report_progress() -> None:
        progress(Progress("Searching", next(query_counter), total_query_count, "queries"))

    trials_by_system = run_trials(corpus, plan, queries, rules, report_progress)
    results: list[SystemResult] = []
    verdicts: list[ClaimVerdict] = []
    for rule, trials in zip(rules, zip(*trials_by_system, strict=True), strict=True):
        if not trials[0].outcomes:
            continue
        if len(trials) > 1:
            summary.add_equal_size_precision(trials)
        trials_by_name = {
            name: trial for (name, _), trial in zip(plan.systems, trials, strict=True)
        }
        rule_results = [
            summary.summarize_trial(
                name, _describe_system(system), trials_by_name[name], rule, corpus, queries
            )
            for name, system in plan.systems
        ]
        results += rule_results
        verdicts += summary.evaluate_claims(plan, trials_by_name, rule, rule_results)
    if not results:
        raise InputError(
            "No query has a relevant picture: no two that are searched together share a label."
        )
    return results, verdicts


def _describe_system(system: PaperSystem | None) -> dict[str, Any]:
    """Return the descriptor names, index kind and parameters of `system`, for the report.

    The default method, which is None, gives an empty dict.
    """
    if not system:
        return {}
    components = {
        "descriptors": [descriptor.name for descriptor in system.descriptor_weights],
        "index": system.index_kind,
    }
    if system.uses_ontology:
        components["visual words"] = "query" if system.uses_query_words else "result set"
    return components | _replace_infinities(get_system_parameters(system))


def _replace_infinities(values: dict[str, Any]) -> dict[str, Any]:
    """Return `values` with infinity replaced by "inf", because JSON cannot represent it."""
    return {name: "inf" if value == math.inf else value for name, value in values.items()}


def _generate_notes(
    dataset: Dataset,
    corpus: EvaluationCorpus,
    plan: EvaluationPlan,
    report: Report,
    results: list[SystemResult],
) -> Iterator[str]:
    """Yield the report's notes on excluded files and on conditions that affect the metrics."""
    if dataset.missing:
        yield f"Names that match no file, such as {dataset.missing[0]!r}: {len(dataset.missing):,}."
    if corpus.unreadable_count:
        first_failure = "".join(f" {item.path}: {item.reason}." for item in report.skipped[:1])
        yield (
            "Pictures that were skipped because they cannot be read: "
            f"{corpus.unreadable_count:,}.{first_failure}"
        )
    if corpus.duplicate_count:
        yield f"Files that copy another, and count as that picture: {corpus.duplicate_count:,}."
    if corpus.dataset_regions.get_region_source(plan):
        yield "The regions are the data set's own, for the queries too."
    if plan.protocol.labels == "given" and plan.task == "examples":
        yield (
            "The data set's labels reach the indexes that learn. Each fold "
            "is searched by itself, after learning from the others."
        )
    if plan.protocol.labels == "detected" and plan.learns_from_labels:
        yield "Indexes that learn from labels get the models' concepts, and not the data set's."
    if any(system.uses_ontology for _, system in plan.systems if system):
        yield "The ontology has the models' concepts, and not the data set's labels."
    unselective_systems = dict.fromkeys(
        result.system for result in results if summary.returns_all_pictures(result)
    )
    if unselective_systems:
        yield (
            f"The result set of {', '.join(unselective_systems)} is every picture, so its "
            "index was not put to the test. For so few pictures, set a smaller M or size."
        )
        if any(claim.compares_indexes for claim in plan.claims):
            yield "A claim about an untested index gets no verdict."
    captions = [caption for picture in dataset.pictures for caption in picture.captions]
    if plan.task == "captions" and len(captions) > len(set(captions)):
        yield "A caption that several pictures share is one query, to which they are all relevant."
    if plan.protocol.ignore != EvaluationProtocol.ignore and (
        unknown := plan.protocol.ignored_labels - set(corpus.classes)
    ):
        yield f"No picture has these labels to ignore: {', '.join(sorted(unknown))}."
    if plan.feedback_round_count:
        yield "The data set's labels give the marks for feedback."


def _collect_versions(models: ModelPair) -> dict[str, str]:
    """Return the versions of Python, the main packages and both models, by name."""
    space = models.encoder.space
    detector = models.detector.name
    return {
        **{name: version(name) for name in ("semblant", "numpy", "scipy", "pillow", "onnxruntime")},
        "python": platform.python_version(),
        space.model: space.revision,
        detector.model: detector.revision,
    }
