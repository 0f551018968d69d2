"""A complete analyzer in one module, as a plug-in would define it."""

import os

import numpy as np

from semblant.plugins import AnalysisItem, Analyzer, AnalyzerField


class RednessAnalyzer(Analyzer):
    name = "redness"
    version = "1"
    input_size = 8
    fields = (
        AnalyzerField("redness", "integer", aliases=("red level",)),
        AnalyzerField("worker", "text"),
    )

    def analyze_batch(self, inputs):
        red_levels = [np.asarray(picture.image)[..., 0].max() for picture in inputs]
        worker = f"process-{os.getpid()}"
        return [[AnalysisItem({"redness": level, "worker": worker})] for level in red_levels]
