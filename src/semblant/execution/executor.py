"""The protocol through which a pass runs batches, and its implementations with threads."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from semblant.execution.preemption import get_current_preemption
from semblant.execution.threads import prefetch_items

Key = TypeVar("Key")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    """Run a function on batches of items, in order, reading a bounded number of them ahead."""

    def map_batches(
        self,
        function: Callable[[Sequence[Item]], Sequence[Result]],
        requests: Iterable[tuple[Key, Item | None]],
    ) -> Generator[tuple[Key, Result | Any], None, None]:
        """For each (key, item), in order, yield the key and the result of `function` for the item.

        `function` must return one result for each item of a batch. For an item that is None, it is
        not called, and the result is None. `requests` is read in the calling thread. `function` and
        the items may be pickled; the keys never are.
        """


@dataclass(frozen=True)
class ThreadExecutor:
    """Give each item to `pool` as a batch of one, because a CPU gains nothing from larger ones."""

    pool: ThreadPoolExecutor
    max_prefetch_weight: float
    get_key_weight: Callable[[Any], float] = lambda key: 1

    def map_batches(
        self,
        function: Callable[[Sequence[Item]], Sequence[Result]],
        requests: Iterable[tuple[Key, Item | None]],
    ) -> Generator[tuple[Key, Any], None, None]:
        """Submit `function([item])` to `pool` for each request, and yield (key, result) in order.

        Requests are read ahead until their keys weigh more than `max_prefetch_weight`. A None item
        gives None.
        """
        futures = (
            (key, None if item is None else self.pool.submit(function, [item]))
            for key, item in requests
        )
        for key, future in prefetch_items(
            futures, self.max_prefetch_weight, lambda pair: self.get_key_weight(pair[0])
        ):
            yield key, future.result()[0] if future else None


@dataclass(frozen=True)
class PreemptibleExecutor:
    """Wrap an `executor` whose workers are threads, so that it obeys `enable_preemption`."""

    executor: Executor

    def map_batches(
        self,
        function: Callable[[Sequence[Item]], Sequence[Result]],
        requests: Iterable[tuple[Key, Item | None]],
    ) -> Generator[tuple[Key, Any], None, None]:
        """Map as `executor` does. PreemptedError follows the results of the items that started."""
        preemption = get_current_preemption()
        if preemption is None:
            yield from self.executor.map_batches(function, requests)
            return

        def run_batch(items: Sequence[Item]) -> Sequence[Result]:
            preemption.raise_if_due()
            results = function(items)
            preemption.record_result()
            return results

        preemption.start_pass()
        yield from self.executor.map_batches(run_batch, requests)
