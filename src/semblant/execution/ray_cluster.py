"""Maps a function over items on a Ray cluster. Requires the `ray` extra."""

import logging
import os
import pickle
import socket
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from semblant.common.batching import iterate_batches
from semblant.common.cores import limit_blas_to_one_thread
from semblant.errors import ClusterError, SemblantError
from semblant.execution.ray_connection import MAX_TASK_RETRIES, connect_to_ray, require_ray_extra
from semblant.media.limits import get_limit_variables

Key = TypeVar("Key")
Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_BATCH_SIZE = 4


class RayCluster:
    """Connects to `address`, or starts Ray for "local", on the first call that has items."""

    def __init__(self, address: str, stack: ExitStack) -> None:
        require_ray_extra()
        self._address = address
        self._stack = stack
        self._is_connected = False
        self._error_messages = deque[str](maxlen=1)

    def run_tasks(
        self,
        function: Callable[[Sequence[Item]], Sequence[Result]],
        items: Sequence[Item],
        *,
        max_batch_size: int,
        use_gpu: bool,
    ) -> Generator[Result, None, None]:
        """Call `function` on batches of `items`, and yield each item's result, in order.

        `function` must return one result for each item. With `use_gpu`, each worker has one GPU. A
        task whose worker process dies is retried `MAX_TASK_RETRIES` times. An exception from
        `function` is not retried. Either failure raises ClusterError.
        """
        if not items:
            return
        if not self._is_connected:
            self._stack.enter_context(connect_to_ray(self._address, self._error_messages))
            self._is_connected = True
        import ray.data

        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        resource = "GPU" if use_gpu else "CPU"
        worker_count = int(ray.cluster_resources().get(resource, 0))
        if not worker_count:
            raise ClusterError(f"The Ray cluster has no {resource}.")
        tasks = _split_into_tasks(items, worker_count, _MIN_BATCH_SIZE, max_batch_size)
        dataset = ray.data.from_items(tasks, override_num_blocks=len(tasks))
        dataset.context.execution_options.preserve_order = True
        arguments = ray.cloudpickle.dumps(function), get_limit_variables()
        options: dict[str, Any]
        if use_gpu:
            options = {
                "fn": _GpuActor,
                "compute": ray.data.ActorPoolStrategy(size=min(worker_count, len(tasks))),
                "num_cpus": 0,
                "num_gpus": 1,
                "max_restarts": MAX_TASK_RETRIES,
                "max_task_retries": MAX_TASK_RETRIES,
            }
        else:  # Task workers are reused by the next stage; actors would reload the model.
            options = {"fn": _run_task, "num_cpus": 1, "max_retries": MAX_TASK_RETRIES}
        with warnings.catch_warnings():
            # Ray Data deprecates the retry options, but has no other way to limit retries.
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            results = dataset.map(fn_args=arguments, **options)
        try:
            for block in results.iter_batches(batch_size=None, prefetch_batches=0):
                for outcome in map(pickle.loads, block["item"]):
                    if isinstance(outcome, ClusterError):
                        raise outcome
                    yield from outcome
        except ray.exceptions.RayError as error:
            raise ClusterError(self._describe_failure(error)) from error

    def _describe_failure(self, error: Exception) -> str:
        """Return a one-line message with the cause of Ray's `error`, and advice on resuming."""
        from ray.exceptions import WorkerCrashedError

        cause = getattr(error, "cause", None) or error
        details = f"{type(cause).__name__}: {cause}"
        if isinstance(cause, WorkerCrashedError):  # Its message omits the exit reason.
            details = " ".join([details, *self._error_messages])
        return (
            f"A Ray task failed: {' '.join(details.split()).rstrip('.')}. Each node needs this "
            "version of Semblant. Committed results are kept; run the same command to resume."
        )


@dataclass(frozen=True)
class RayExecutor:
    """An `Executor` that sends `round_size` requests at a time to `cluster`."""

    cluster: RayCluster
    round_size: int
    max_batch_size: int
    use_gpu: bool = False

    def map_batches(
        self,
        function: Callable[[Sequence[Item]], Sequence[Result]],
        requests: Iterable[tuple[Key, Item | None]],
    ) -> Generator[tuple[Key, Any], None, None]:
        """Run `function` on the cluster, a round at a time, and yield (key, result) in order.

        A None item is not sent, and gives None.
        """
        for round_requests in iterate_batches(requests, self.round_size):
            items = [item for _, item in round_requests if item is not None]
            results = self.cluster.run_tasks(
                function, items, max_batch_size=self.max_batch_size, use_gpu=self.use_gpu
            )
            round_requests.reverse()  # popping releases each key, and any result stored in it
            with closing(results):
                while round_requests:
                    key, item = round_requests.pop()
                    yield key, None if item is None else next(results)
                next(results, None)  # lets Ray Data finish the round, instead of cancelling it


def _split_into_tasks(
    items: Sequence[Item], worker_count: int, min_size: int, max_size: int
) -> list[bytes]:
    """Return pickled slices of `items`. They shrink towards the end, to balance the workers.

    Each has from `min_size` to `max_size` items, except that the last may have fewer.
    """
    tasks = []
    start = 0
    while start < len(items):
        size = min(max_size, max((len(items) - start) // (2 * worker_count), min_size))
        tasks.append(pickle.dumps(items[start : start + size]))
        start += size
    return tasks


def _run_task(
    row: dict[str, bytes], pickled_function: bytes, limits: dict[str, str]
) -> dict[str, bytes]:
    """In a worker, call the pickled function on the pickled batch in `row["item"]`.

    Returns a row whose "item" is the pickled results, or a pickled ClusterError, which Ray would
    wrap if it were raised. `limits` are set as environment variables first.
    """
    os.environ.update(limits)
    try:
        with limit_blas_to_one_thread():
            results = _unpickle_function(pickled_function)(pickle.loads(row["item"]))
        return {"item": pickle.dumps(results)}
    except Exception as error:
        return {"item": pickle.dumps(_wrap_task_error(error))}


def _wrap_task_error(error: Exception) -> ClusterError:
    """Return a ClusterError that names this host and `error`, with the traceback as a note."""
    if isinstance(error, SemblantError):
        cause = str(error)
    else:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = (
            f"{type(error).__name__}: {error} (in {frame.name}, {frame.filename}:{frame.lineno})"
        )
    wrapped = ClusterError(f"A Ray task failed on {socket.gethostname()}: {cause}")
    wrapped.add_note("".join(traceback.format_exception(error)))
    return wrapped


@lru_cache(2)
def _unpickle_function(pickled_function: bytes) -> Any:
    """Return the unpickled function, cached so that each worker process loads its model once."""
    return pickle.loads(pickled_function)


class _GpuActor:
    """Runs `_run_task` in a Ray actor, because Ray pins an actor's process to one GPU."""

    def __call__(self, row: dict[str, bytes], *arguments: Any) -> dict[str, bytes]:
        return _run_task(row, *arguments)
