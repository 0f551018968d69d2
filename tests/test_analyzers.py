"""The registry of analyzers, and the runner that applies them to a library."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from support import open_fake_library, write_object_picture, write_solid_picture

from semblant import Box, InputError, Library, ModelError, PictureError
from semblant.media.decoder_pool import DecoderPool
from semblant.plugins import AnalysisItem, Analyzer, AnalyzerField, register_analyzer


class RecordingAnalyzer(Analyzer):
    """Return `compute_result(input)`, and keep each input by the stem of its file."""

    version = "1"
    input_size = 8

    def __init__(self, name="first", compute_result=lambda picture: [], **attributes):
        self.name = name
        self.compute_result = compute_result
        self.inputs = {}
        vars(self).update(attributes)

    def analyze_batch(self, inputs):
        self.inputs.update((picture.path.stem, picture) for picture in inputs)
        return [self.compute_result(picture) for picture in inputs]


@pytest.fixture
def register_until_teardown():
    """Return a function that registers an analyzer until the end of the test."""
    with ExitStack() as stack:

        def register_for_test(analyzer):
            stack.enter_context(register_analyzer(analyzer))
            return analyzer

        yield register_for_test


@pytest.fixture
def decoded_sides(monkeypatch):
    """Return a list that receives the `min_side` of each decode."""
    sides = []
    decode_picture = DecoderPool.decode_picture

    def record_decode(self, source, file_name, min_side, **options):
        sides.append(min_side)
        return decode_picture(self, source, file_name, min_side, **options)

    monkeypatch.setattr(DecoderPool, "decode_picture", record_decode)
    return sides


def test_closing_a_registration_undoes_it(lib, photos):
    lib.index(photos)
    registration = register_analyzer(RecordingAnalyzer())
    assert lib.status().pending == {"first": 3}
    registration.close()
    assert lib.status().pending == {}


def test_only_pending_pictures_are_analyzed(lib, photos, register_until_teardown):
    analyzer = register_until_teardown(RecordingAnalyzer())
    lib.index(photos)
    analyzer.inputs.clear()
    write_solid_picture(photos / "navy.png")

    lib.index()

    assert set(analyzer.inputs) == {"navy"}


def test_a_new_version_also_makes_dependent_analyzers_pending(lib, photos, register_until_teardown):
    first = register_until_teardown(RecordingAnalyzer("first"))
    register_until_teardown(RecordingAnalyzer("second", depends_on=("first",)))
    register_until_teardown(RecordingAnalyzer("independent"))
    lib.index(photos)

    first.version = "2"

    assert lib.status().pending == {"first": 3, "second": 3, "independent": 0}
    lib.index()
    assert lib.status().pending == {"first": 0, "second": 0, "independent": 0}


def test_a_dependent_analyzer_receives_the_stored_items(lib, photos, register_until_teardown):
    items = [
        AnalysisItem({"word": "exit"}, Box(1, 2, 3, 4), time=1.5, data=b"\0\1"),
        AnalysisItem({"word": None}),
    ]
    register_until_teardown(
        RecordingAnalyzer("first", lambda _: items, fields=(AnalyzerField("word", "text"),))
    )
    second = register_until_teardown(RecordingAnalyzer("second", depends_on=("first",)))

    lib.index(photos)

    assert second.inputs["red"].dependencies == {"first": items}
    assert lib.check().problems == ()


def test_an_analyzer_that_depends_on_objects_waits_for_the_detector(
    lib, tmp_path, register_until_teardown
):
    analyzer = register_until_teardown(RecordingAnalyzer(depends_on=("objects",)))
    path = write_object_picture(tmp_path / "photos/dogs.png", ("dog", 5, 5), ("dog", 50, 5))
    lib.index(path.parent, objects=False)
    assert lib.status().pending == {"first": 1}

    lib.index()

    assert len(analyzer.inputs["dogs"].dependencies["objects"].classes) == 2


def test_analyzers_share_one_decode_with_the_detector(
    lib, photos, detector, register_until_teardown, decoded_sides
):
    lib.index(photos, objects=False)
    decoded_sides.clear()
    register_until_teardown(RecordingAnalyzer("first"))
    register_until_teardown(RecordingAnalyzer("second", input_size=300))

    report = lib.index()

    assert decoded_sides == [300] * 3
    assert report.examined == detector.call_count == 3
    assert lib.status().pending == {"first": 0, "second": 0}


def test_nothing_is_decoded_without_an_input_size(
    lib, photos, register_until_teardown, decoded_sides
):
    lib.index(photos)
    decoded_sides.clear()
    analyzer = register_until_teardown(RecordingAnalyzer(input_size=None))

    lib.index()

    assert decoded_sides == []
    assert analyzer.inputs["red"] == (photos / "red.png", 16, 16, None, {}, None)


def test_a_picture_error_skips_one_picture_for_one_analyzer(lib, photos, register_until_teardown):
    def reject_red(picture):
        return PictureError("too red") if picture.path.stem == "red" else []

    register_until_teardown(RecordingAnalyzer("first", reject_red))
    register_until_teardown(RecordingAnalyzer("second", depends_on=("first",)))
    register_until_teardown(RecordingAnalyzer("independent"))

    (skipped_file,) = lib.index(photos).skipped

    assert skipped_file.path == photos / "red.png"
    assert skipped_file.reason == "not analyzed by first: too red"
    assert lib.status().pending == {"first": 1, "second": 1, "independent": 0}


def test_an_interrupted_pass_keeps_its_committed_results(
    lib, photos, register_until_teardown, monkeypatch
):
    monkeypatch.setattr("semblant.execution.threads._COMMIT_INTERVAL_SECONDS", 0)
    register_until_teardown(RecordingAnalyzer())

    def interrupt_last_picture(progress):
        if (progress.stage, progress.done, progress.total) == ("Analyzing", 3, 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_fake_library(lib.path, progress=interrupt_last_picture).index(photos, objects=False)

    assert lib.status().pending["first"] == 1


def test_a_format_6_library_has_pending_counts_without_a_migration(
    tmp_path, register_until_teardown
):
    shutil.unpack_archive(Path(__file__).with_name("libraries") / "format-6.zip", tmp_path)
    register_until_teardown(RecordingAnalyzer())

    status = Library(tmp_path).status()

    assert status.pending == {"first": 5, "text": 5}
    assert status.format == 6


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"count": 1}, "expected a list of AnalysisItem"),
        ([AnalysisItem({"size": 1})], "undeclared field 'size'"),
        ([AnalysisItem({"count": "1"})], "'1' for the field 'count' of type integer"),
        ([AnalysisItem({"ratio": float("nan")})], "nan for the field 'ratio'"),
        ([AnalysisItem({"due": "July"})], "'July' for the field 'due'"),
    ],
)
def test_an_invalid_result_is_rejected(lib, photos, register_until_teardown, result, message):
    fields = (
        AnalyzerField("count", "integer"),
        AnalyzerField("ratio", "number"),
        AnalyzerField("due", "date"),
    )
    register_until_teardown(RecordingAnalyzer("first", lambda _: result, fields=fields))

    with pytest.raises(ModelError, match=f"analyzer 'first' returned .*{message}"):
        lib.index(photos)

    assert lib.status().pending["first"] == 3


@pytest.mark.parametrize(
    ("analyzer", "message"),
    [
        ("toy_analyzer:Missing", "cannot import the analyzer 'toy_analyzer:Missing'"),
        (object(), "has no attribute 'name'"),
        (RecordingAnalyzer("objects"), "'objects' is already registered"),
        (RecordingAnalyzer(depends_on=("later",)), "depends on 'later'"),
        (RecordingAnalyzer(fields=(AnalyzerField("a b", "text"),)), "field name 'a b'"),
        (RecordingAnalyzer(fields=(AnalyzerField("a", "float"),)), "value_type 'float'"),
        (RecordingAnalyzer(fields=(AnalyzerField("a", "text"),) * 2), "already declared"),
    ],
)
def test_an_invalid_analyzer_is_rejected_before_a_library_is_created(
    lib, photos, register_until_teardown, analyzer, message
):
    register_until_teardown(analyzer)

    with pytest.raises(InputError, match=message):
        lib.index(photos)

    assert not lib.path.exists()


def test_forget_erases_the_results_of_an_unregistered_analyzer(lib, photos):
    def create_marker(picture):
        return [AnalysisItem({}, data=f"marker of {picture.path.stem}".encode())]

    with register_analyzer(RecordingAnalyzer("first", create_marker)):
        lib.index(photos)

    lib.forget(photos / "trip")

    content = b"".join(path.read_bytes() for path in lib.path.glob("catalogue.sqlite*"))
    assert b"marker of red" in content
    assert b"marker of blue" not in content


@pytest.mark.parametrize(
    "statement", ["UPDATE analysis_items SET data = x'00'", "DELETE FROM analysis_items"]
)
def test_repair_makes_a_corrupt_result_pending(lib, photos, register_until_teardown, statement):
    register_until_teardown(RecordingAnalyzer("first", lambda _: [AnalysisItem({}, data=b"data")]))
    lib.index(photos)
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute(f"{statement} WHERE picture = 1")
    assert lib.check().problems == ("Corrupt results of analyzers (first): 1.",)

    assert lib.check(repair=True).ok

    assert lib.status().pending == {"first": 1}
