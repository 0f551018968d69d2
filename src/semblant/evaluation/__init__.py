"""Measure retrieval quality on labelled data sets."""

from semblant.evaluation.report import Evaluation
from semblant.evaluation.run import evaluate

__all__ = ["Evaluation", "evaluate"]
