"""The serialization of CSV by column, against the standard library's writer."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from semblant.exchange.writers.csv_text import serialize_columns

TEXTS = st.text(",\"\r\n\t =+-@'aé", max_size=4)
CELLS = st.none() | st.booleans() | st.integers() | st.floats() | TEXTS


def escape_formula(cell):
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula else cell


@given(st.lists(st.tuples(CELLS, CELLS, TEXTS), min_size=1, max_size=5))
def test_output_equals_that_of_the_csv_module(rows):
    expected = io.StringIO()
    csv.writer(expected).writerows(map(escape_formula, row) for row in rows)

    assert serialize_columns(list(zip(*rows, strict=True))).decode() == expected.getvalue()
