"""The interface through which a quantized index reads the vectors, which it does not store."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from semblant.common.arrays import Floats, Ids, Mask

_ROW_BATCH_SIZE = 2048


class WeightedQueries(NamedTuple):
    """Sample queries of one type. `weight` affects the fit; recall is tuned for every type."""

    vectors: Floats
    weight: float


class VectorSource(NamedTuple):
    """The vectors to index. An id has `rows_per_id` consecutive rows, and its best row's score."""

    id_count: int
    rows_per_id: int
    read_rows: Callable[[Ids], Floats]  # takes row numbers
    get_query_samples: Callable[[], Sequence[WeightedQueries]]
    get_isotropic_queries: Callable[[], Floats]  # spread evenly over all possible query directions
    is_present: Mask | None = None  # False for ids that no search will allow

    def read_batches(self, row_numbers: Ids) -> Iterator[Floats]:
        """Yield the rows with `row_numbers`, in order, at most `_ROW_BATCH_SIZE` at a time."""
        for start in range(0, len(row_numbers), _ROW_BATCH_SIZE):
            yield self.read_rows(row_numbers[start : start + _ROW_BATCH_SIZE])
