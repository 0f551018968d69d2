"""Fields that a registered analyzer declares, in conditions, SPARQL, RDF and CSV."""

import csv
import io
from pathlib import Path

import pytest
from support import get_hit_stems, run_python_code

from semblant import InputError
from semblant.plugins import AnalysisItem, Analyzer, AnalyzerField, register_analyzer
from semblant.storage.analyses import AnalysisRepository
from semblant.storage.database import open_writer, update_revision

# "lime" is analyzed and has no values. "blue" is not analyzed.
VALUES_BY_STEM = {
    "red": {
        "brightness": 0.25,
        "edge_count": 3,
        "blurry": True,
        "stamped": "2021-06",
        "source": "Oslo",
    },
    "lime": {},
}


class ExampleAnalyzer(Analyzer):
    name = "example"
    version = "1"
    input_size = None
    fields = (
        AnalyzerField("brightness", "number", ("mean luminance",)),
        AnalyzerField("edge_count", "integer"),
        AnalyzerField("blurry", "boolean"),
        AnalyzerField("stamped", "date"),
        AnalyzerField("source", "text"),  # sem:source is an annotation's
    )

    def analyze_batch(self, inputs):
        return [[AnalysisItem(VALUES_BY_STEM.get(each.path.stem, {}))] for each in inputs]


@pytest.fixture
def stored_lib(lib, photos, detector):
    """A library with stored results of an `ExampleAnalyzer`, which is not registered."""
    lib.index(photos)
    ids_by_stem = {hit.path.stem: hit.id for hit in lib.search(where="name contains png")}
    with open_writer(lib.path) as db:
        repository = AnalysisRepository(db, ExampleAnalyzer(), detector.name)
        for stem, values in VALUES_BY_STEM.items():
            repository.replace_items(ids_by_stem[stem], [AnalysisItem(values)])
        update_revision(db)
        db.commit()
    return lib


@pytest.fixture
def analyzer():
    instance = ExampleAnalyzer()
    with register_analyzer(instance):
        yield instance


@pytest.fixture
def analyzed_lib(stored_lib, analyzer):
    return stored_lib


def read_csv_rows(library):
    rows = csv.DictReader(io.StringIO(library.export("csv")))
    return {Path(row["path"]).stem: row for row in rows}


def test_conditions_and_their_sparql_match_the_same_pictures(analyzed_lib):
    expected_stems_by_condition = {
        "brightness < 0.5": {"red"},
        "not brightness < 0.5": set(),
        "Mean Luminance = 0.25": {"red"},
        "edge count >= 3 and name = red": {"red"},
        "edge_count > 3 or folder = trip": {"blue"},
        "blurry": {"red"},
        "blurry = no": set(),
        "stamped = 2021-06-01": {"red"},
        "stamped < 2021": set(),
        "source = oslo": {"red"},
        "source contains png": set(),
    }
    for condition, expected_stems in expected_stems_by_condition.items():
        hits = analyzed_lib.search(where=condition)
        rows = analyzed_lib.sparql(hits.sparql_where)

        assert get_hit_stems(hits) == expected_stems, condition
        assert {Path(row["path"]).stem for row in rows} == expected_stems, condition


def test_unanalyzed_pictures_are_pending_and_missing_values_are_unsure(analyzed_lib, analyzer):
    hits = analyzed_lib.search(where="brightness < 0.5")
    assert (hits.total, hits.pending, hits.unsure) == (1, 1, 1)

    analyzer.version = "2"

    hits = analyzed_lib.search(where="brightness < 0.5")
    assert (hits.total, hits.pending, hits.unsure) == (1, 3, 0)  # the match is stale too


def test_errors_name_analyzer_fields(analyzed_lib):
    with pytest.raises(InputError, match=r"The fields are .*brightness, edge_count"):
        analyzed_lib.search(where="brightnes < 0.5")
    with pytest.raises(InputError, match="edge count = VALUE"):
        analyzed_lib.search(where="edge count")


def test_csv_appends_a_column_for_each_analyzer_field(analyzed_lib):
    rows = read_csv_rows(analyzed_lib)

    columns = list(rows["red"].items())
    start = list(rows["red"]).index("copies")
    assert columns[start : start + 6] == [
        ("copies", ""),
        *((name, str(value)) for name, value in VALUES_BY_STEM["red"].items()),
    ]
    assert rows["blue"]["brightness"] == ""


def test_picture_metadata_has_analyzer_fields(analyzed_lib):
    (hit,) = analyzed_lib.search(where="blurry")

    metadata = analyzed_lib.picture(hit.id).metadata

    assert metadata.items() >= VALUES_BY_STEM["red"].items()
    assert metadata["blurry"] is True


def test_rdf_snapshot_follows_the_registered_analyzers(stored_lib):
    query = "SELECT ?value { ?image analyzer:brightness ?value }"
    assert stored_lib.sparql(query) == []

    with register_analyzer(ExampleAnalyzer()):
        assert stored_lib.sparql(query) == [{"value": 0.25}]


def test_catalogue_column_shadows_an_analyzer_field_only_in_conditions(analyzed_lib, photos):
    table = photos / "table.csv"
    table.write_text("file,source\nred.png,Vault\n")
    analyzed_lib.index(photos, metadata=table)

    assert get_hit_stems(analyzed_lib.search(where="source = vault")) == {"red"}
    row = read_csv_rows(analyzed_lib)["red"]
    assert (row["source"], row["catalogue_source"]) == ("Oslo", "Vault")
    rows = analyzed_lib.sparql("SELECT ?a ?b { ?image analyzer:source ?a ; field:source ?b }")
    assert rows == [{"a": "Oslo", "b": "Vault"}]


@pytest.mark.parametrize(
    ("field", "existing_name"),
    [
        (AnalyzerField("width", "integer"), "width"),
        (AnalyzerField("date_taken", "date"), "taken"),
        (AnalyzerField("grade", "integer", ("Stars",)), "rating"),
        (AnalyzerField("glow", "number", ("brightness",)), "brightness"),
    ],
)
def test_name_of_another_field_is_rejected(analyzed_lib, analyzer, field, existing_name):
    analyzer.fields += (field,)

    with pytest.raises(InputError, match=f"already a name of the field '{existing_name}'"):
        analyzed_lib.search(where="rating = 5")


def test_search_without_a_condition_imports_no_field_declarations(lib, photos):
    lib.index(photos)
    code = """import sys, support
assert support.open_fake_library(sys.argv[1]).search("red")
print(*sys.modules)"""

    modules = run_python_code(code, lib.path, cwd=Path(__file__).parent).split()

    assert "semblant.search.explain" in modules
    assert "semblant.datatypes.field" not in modules  # all other field modules import it
