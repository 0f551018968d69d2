"""Unusual values of an analyzer, and values of an earlier version, leave the library usable."""

import csv
import io
import math
import os

import pytest
from support import get_hit_stems

from semblant import InputError, ModelError
from semblant.plugins import AnalysisItem, Analyzer, AnalyzerField, register_analyzer


class ConstantAnalyzer(Analyzer):
    """Return `value` for the field "readout" of every picture."""

    name = "constant"
    input_size = None

    def __init__(self, value_type, value, *, version="1", depends_on=(), time=None):
        self.version = version
        self.depends_on = depends_on
        self.fields = (AnalyzerField("readout", value_type),)
        self._item = AnalysisItem({"readout": value}, time=time)

    def analyze_batch(self, inputs):
        return [[self._item] for _ in inputs]


def read_csv_readouts(library):
    return {row["readout"] for row in csv.DictReader(io.StringIO(library.export("csv")))}


@pytest.mark.parametrize(
    ("old_type", "old_value", "new_type", "new_value", "condition"),
    [
        ("text", "high", "number", 0.5, "readout < 1"),
        ("number", 0.5, "text", "high", "readout contains high"),
        ("text", "high", "date", "2021", "readout > 2000"),
        ("integer", 1, "boolean", True, "readout = yes"),
    ],
)
def test_old_value_of_another_type_is_pending(
    lib, photos, old_type, old_value, new_type, new_value, condition
):
    with register_analyzer(ConstantAnalyzer(old_type, old_value)):
        lib.index(photos, objects=False)

    with register_analyzer(ConstantAnalyzer(new_type, new_value, version="2")):
        hits = lib.search(where=condition)
        assert (hits.total, hits.pending) == (0, 3)
        assert read_csv_readouts(lib) == {""}
        lib.index(objects=False)
        assert lib.search(where=condition).total == 3


@pytest.mark.parametrize("text", [os.fsdecode(b"caf\xe9 menu"), "before\0 menu"], ids=ascii)
def test_text_with_a_surrogate_or_a_null_is_searchable(lib, photos, text):
    with register_analyzer(ConstantAnalyzer("text", text)):
        lib.index(photos, objects=False)
        assert lib.search(where="readout contains menu").total == 3
        (readout,) = read_csv_readouts(lib)
        assert readout.endswith(" menu")


@pytest.mark.parametrize("date", ["2021-13", "2021-02-30", "2021-06-30T25:00", "0000"])
def test_nonexistent_date_is_rejected(lib, photos, date):
    with register_analyzer(ConstantAnalyzer("date", date)), pytest.raises(ModelError, match=date):
        lib.index(photos, objects=False)


def test_time_that_is_not_finite_is_rejected(lib, photos):
    analyzer = ConstantAnalyzer("integer", 1, time=math.nan)
    with register_analyzer(analyzer), pytest.raises(ModelError, match="time"):
        lib.index(photos, objects=False)


def test_remedy_covers_labelled_pictures_that_wait_for_the_detector(lib, photos, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("file,label\nred.png,warm\n")
    with register_analyzer(ConstantAnalyzer("integer", 1, depends_on=("objects",))):
        lib.index(photos, labels=labels)
        hits = lib.search(where="readout = 1")
        assert (hits.pending, hits.remedy) == (1, "semblant index --all-objects")

        lib.index(objects="all")
        assert get_hit_stems(lib.search(where="readout = 1")) == {"red", "lime", "blue"}


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"fields": (AnalyzerField("person", "integer"),)}, "'person' is the name of a concept"),
        ({"fields": (AnalyzerField("pets", "boolean", ("dog",)),)}, "is the name of a concept"),
        ({"fields": AnalyzerField("total", "integer")}, "fields must be a tuple"),
        ({"depends_on": "objects"}, "depends_on must be a tuple"),
    ],
)
def test_invalid_declaration_is_refused(lib, photos, attributes, message):
    lib.index(photos)
    analyzer = ConstantAnalyzer("integer", 7)
    vars(analyzer).update(attributes)
    with register_analyzer(analyzer), pytest.raises(InputError, match=message):
        lib.search(where="person = 1")


def test_class_in_place_of_an_instance_is_refused(lib, photos):
    class EmptyAnalyzer(Analyzer):
        name, version, input_size = "empty", "1", None

    with register_analyzer(EmptyAnalyzer), pytest.raises(InputError, match="as a class"):
        lib.index(photos)
