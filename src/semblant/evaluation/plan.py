"""Validate the arguments of an evaluation and build its plan, before any picture is opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from semblant.errors import InputError
from semblant.evaluation.claims import PAPER_EXPERIMENTS, PaperClaim
from semblant.evaluation.systems import (
    EvaluatedSystem,
    apply_system_settings,
    create_evaluated_systems,
)
from semblant.exchange.datasets.types import Dataset
from semblant.index import build, get_default_options
from semblant.index.papers.options import validate_choice_option, validate_integer_option

EVALUATION_TASKS = ("examples", "captions", "names")

NameOrNames = str | Sequence[str]


@dataclass(frozen=True)
class EvaluationProtocol:
    """Hold the run-wide parameters. The field names are public keys of `settings`."""

    k: int = 20  # the rank cutoff of P@k and mAP@k
    labels: str = "detected"  # the source of an index's training labels
    folds: int = 3  # for cross-validation, with labels=given
    regions: str = "encoder"
    ignore: str = "person,people"  # comma-separated labels that the strict relevance rule ignores
    detector: str = "detr"
    sizes: tuple[int, ...] | None = None  # further rank cutoffs, of precision and recall

    def __post_init__(self) -> None:
        """Raise `InputError` if a field is out of range or not one of its choices."""
        validate_integer_option("k", self.k, 1, 1000)
        # With 2 folds, hashing would also train on the test fold.
        validate_integer_option("folds", self.folds, 3, 100)
        validate_choice_option("labels", self.labels, ("detected", "given", "none"))
        validate_choice_option("regions", self.regions, ("encoder", "given"))
        validate_choice_option("detector", self.detector, ("detr", "mask-rcnn"))

    @property
    def ignored_labels(self) -> frozenset[str]:
        """Return the labels in `ignore`, in lower case."""
        return frozenset(label.strip().lower() for label in str(self.ignore).split(","))


@dataclass(frozen=True)
class EvaluationPlan:
    """Specify the systems to run, the claims to test and the queries to use."""

    systems: Sequence[EvaluatedSystem]
    claims: Sequence[PaperClaim]
    protocol: EvaluationProtocol
    task: str
    seeds: range
    max_query_count: int | None  # None for all queries
    feedback_round_count: int

    @property
    def needs_objects(self) -> bool:
        """Return whether any system, or its training labels, requires object detection.

        The default method always does.
        """
        uses_detected_labels = self.learns_from_labels and self.protocol.labels == "detected"
        return uses_detected_labels or any(
            not system or system.needs_objects or system.uses_ontology for _, system in self.systems
        )

    @property
    def learns_from_labels(self) -> bool:
        """Return whether any system's index accepts training labels."""
        return any(
            "labels" in get_default_options(system.index_kind)
            for _, system in self.systems
            if system
        )


def create_evaluation_plan(
    dataset: Dataset,
    component_names: tuple[NameOrNames, NameOrNames, NameOrNames],
    paper: str | None,
    settings: Mapping[str, Any],
    task: str | None,
    seed: int,
    repeat_count: int | None,
    max_query_count: int | None,
    feedback_round_count: int,
) -> EvaluationPlan:
    """Return the plan for the arguments of `evaluate`, or raise `InputError` if any is invalid.

    `component_names` is (methods, descriptors, indexes). A "seed" in `settings` overrides `seed`.
    """
    methods, descriptors, indexes = (
        [names] if isinstance(names, str) else names for names in component_names
    )
    settings = _normalize_setting_names(settings)
    seed = validate_integer_option("seed", settings.pop("seed", seed), 0)
    protocol_values: dict[str, Any] = {"regions": "given"} if dataset.outlined else {}
    claims: Sequence[PaperClaim] = ()
    if paper is None:
        systems = create_evaluated_systems(methods, descriptors, indexes)
    else:
        paper = validate_choice_option("The paper", paper, tuple(PAPER_EXPERIMENTS))
        experiment = PAPER_EXPERIMENTS[paper]
        if methods or indexes or len(descriptors) > 1:
            raise InputError(
                "A paper's experiment has its own methods and indexes. Omit both, and give at most "
                "one descriptor."
            )
        systems, claims = experiment.create_setup(*descriptors)
        if repeat_count is None:
            repeat_count = experiment.repeat_count
        if dataset.outlined and experiment.uses_dataset_labels:
            protocol_values["labels"] = "given"

    protocol_names = [field.name for field in fields(EvaluationProtocol)]
    protocol_values |= {name: settings.pop(name) for name in protocol_names if name in settings}
    if "sizes" in protocol_values:
        protocol_values["sizes"] = _parse_sizes(protocol_values["sizes"])
    protocol = EvaluationProtocol(**protocol_values)
    systems = apply_system_settings(systems, settings, protocol_names)
    for _, system in systems:
        if system:  # building an empty index validates its options
            build(system.index_kind, np.zeros((0, 1)), **system.index_options)
    task = _resolve_task(dataset, task, systems)
    if protocol.regions == "given" and not any(picture.things for picture in dataset.pictures):
        raise InputError("This data set gives no regions or boxes. Leave out regions=given.")

    if repeat_count is None:
        repeat_count = 1
    repeat_count = validate_integer_option("repeats", repeat_count, 1, 1000)
    if max_query_count is not None:
        max_query_count = validate_integer_option("queries", max_query_count, 1)
    plan = EvaluationPlan(
        systems=systems,
        claims=claims,
        protocol=protocol,
        task=task,
        seeds=range(seed, seed + repeat_count),
        max_query_count=max_query_count,
        feedback_round_count=validate_integer_option("feedback", feedback_round_count, 0, 20),
    )
    if protocol.labels == "given" and not plan.learns_from_labels:
        raise InputError(
            "Only the indexes ic-tree and ksh learn from labels. Leave out labels=given."
        )
    return plan


def _normalize_setting_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` with lower-case keys, in snake case, or hyphenated if they have a dot.

    A dotted key, such as "weight.encoder-regions", ends in a descriptor's name.
    """
    normalized = {}
    for key, value in settings.items():
        name = str(key).lower()
        name = name.replace("_", "-") if "." in name else name.replace("-", "_")
        normalized[name] = value
    return normalized


def _parse_sizes(sizes: object) -> tuple[int, ...]:
    """Return `sizes`, which is a number, a sequence of numbers or a text such as "50,200", sorted.

    Raise `InputError` unless each is a positive integer.
    """
    items: Sequence[object] = sizes if isinstance(sizes, list | tuple) else [sizes]
    if isinstance(sizes, str):
        items = [int(text) if text.strip().isdecimal() else text for text in sizes.split(",")]
    return tuple(sorted({validate_integer_option("Each of sizes", item, 1) for item in items}))


def _resolve_task(dataset: Dataset, task: str | None, systems: Sequence[EvaluatedSystem]) -> str:
    """Return `task`, or raise `InputError` if `dataset` or one of `systems` cannot run it.

    The default is "captions" for a data set with captions and no labels, and otherwise "examples".
    """
    has_labels = any(picture.labels for picture in dataset.pictures)
    has_captions = any(picture.captions for picture in dataset.pictures)
    default_task = "captions" if has_captions and not has_labels else "examples"
    task = validate_choice_option("The task", task or default_task, EVALUATION_TASKS)
    if not (has_captions if task == "captions" else has_labels):
        required_data = "captions" if task == "captions" else "labels"
        raise InputError(f"The task {task} needs {required_data}, and this data set has none.")
    if task != "examples" and (names := [name for name, system in systems if system]):
        raise InputError(
            f"{names[0]} compares pictures, and cannot search by {task}. Use the default method, "
            "or a data set with labels and the task examples."
        )
    return task
