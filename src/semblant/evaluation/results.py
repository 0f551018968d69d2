"""Define the results of an evaluation. The field names are the keys of the JSON report."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

# Near the start of every report. Only a file that contains it is ever overwritten.
REPORT_SIGNATURE = "Semblant evaluation"

MetricValues = dict[str, float]


@dataclass(frozen=True)
class QuerySample:
    """Hold a query and its top hits, for display in a report."""

    query: str | Path  # the query text, or an example picture's path
    labels: tuple[str, ...]
    average_precision: float
    hits: tuple[tuple[Path, bool], ...]  # (path, is_relevant)


@dataclass(frozen=True)
class ClassResult:
    """Hold one class's counts, mean metrics (`figures`) and random baseline (`chance`)."""

    pictures: int
    queries: int
    figures: MetricValues
    chance: MetricValues


@dataclass(frozen=True)
class SystemResult:
    """Hold one system's metrics under one relevance rule, averaged over queries and seeds."""

    system: str
    rule: str
    parameters: dict[str, Any]
    queries: int
    figures: MetricValues
    margins: MetricValues  # half the width of each metric's 95% confidence interval
    chance: MetricValues  # of a random ranking, with result sets of the same sizes
    build_seconds: float
    relevant_share: float  # the mean fraction of the pictures that are relevant to a query
    class_mean: MetricValues  # over the classes that have enough pictures
    class_chance: MetricValues
    classes: dict[str, ClassResult] = field(repr=False)
    precision_curve: tuple[float, ...] = field(repr=False)  # at recalls 0, 0.01, ... 1
    chance_curve: tuple[float, ...] = field(repr=False)  # the same of shuffled rankings
    roc_curve: tuple[float, ...] = field(repr=False)  # at false positive rates 0, 0.01, ... 1
    best: tuple[QuerySample, ...] = field(repr=False)
    worst: tuple[QuerySample, ...] = field(repr=False)


@dataclass(frozen=True)
class ClaimVerdict:
    """Hold the verdict on a paper's claim that `system` scores higher than `rival`."""

    system: str
    rival: str
    rule: str
    measure: str
    figures: tuple[float, float]
    margin: float  # half the width of the difference's 95% confidence interval
    verdict: str  # "holds", "fails" or "no clear difference"


@dataclass(frozen=True)
class EvaluationResults:
    """Hold the parameters, results and verdicts of one run of `evaluate`."""

    dataset: Path
    folder: Path  # of the pictures
    layout: str
    pictures: int
    parameters: dict[str, Any]  # of the whole run
    versions: dict[str, str]
    notes: tuple[str, ...]
    results: tuple[SystemResult, ...]
    verdicts: tuple[ClaimVerdict, ...]
    files: tuple[Path, ...] = ()  # that `evaluate` wrote

    def json(self) -> str:
        """Return every field except `files` as a JSON document."""
        fields = {name: value for name, value in asdict(self).items() if name != "files"}
        return json.dumps({"kind": REPORT_SIGNATURE} | fields, default=str)
