"""Run each shard in a Ray actor, on the node whose disk has it."""

import logging
import math
import os
import pickle
import threading
import time
import weakref
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from semblant.errors import ClusterError
from semblant.execution.ray_connection import (
    MAX_TASK_RETRIES,
    connect_to_ray,
    require_ray_extra,
)
from semblant.media.limits import get_limit_variables
from semblant.progress import OnProgress, Progress
from semblant.shards.actor import ShardActor
from semblant.shards.shard import ShardCall, ShardUnavailableError
from semblant.storage.shard_layout import list_shard_names
from semblant.vision.model_pair import ModelPair

_ACTOR_THREAD_COUNT = 16
_PROGRESS_INTERVAL_SECONDS = 0.5
_MIN_LOCATE_INTERVAL_SECONDS = 2  # between two searches of the nodes for a missing shard
_CANCEL_TIMEOUT_SECONDS = 30

_logger = logging.getLogger(__name__)


class _SharedConnection:
    """The process's one connection to Ray, which stays open while any pool uses it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._user_count = 0

    def acquire_connection(self, address: str) -> None:
        with self._lock:
            self._stack.enter_context(connect_to_ray(address, deque(maxlen=0)))
            self._user_count += 1

    def release_connection(self) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._stack.close()


_connection = _SharedConnection()


class _Node(NamedTuple):
    id: str
    host: str
    core_count: float


class _PlacedShard(NamedTuple):
    actor: Any
    node: _Node


class RayPool:
    """A `ShardPool` on the cluster at `address`. Raise ClusterError if it cannot be reached.

    The actors reserve no core, so that a search never waits for `index`. They exit with the pool.
    """

    def __init__(self, library_path: Path, models: ModelPair, address: str) -> None:
        require_ray_extra()
        _connection.acquire_connection(address)
        self._release_connection = weakref.finalize(self, _connection.release_connection)
        self._library_path = library_path
        self._models = models
        self._lock = threading.Lock()
        self._shards: dict[str, _PlacedShard] = {}
        self._last_locate_time = -math.inf

    @property
    def head_address(self) -> str:
        import ray

        return str(ray.get_runtime_context().gcs_address)

    def execute_calls(
        self, calls: Mapping[str, ShardCall], progress: OnProgress | None
    ) -> list[Any]:
        shards = self._locate_shards(list(calls))
        # Most calls go to all shards, and are pickled once.
        distinct_calls = {id(call): call for call in calls.values()}
        payloads = {key: pickle.dumps(call) for key, call in distinct_calls.items()}
        payload_by_name = {name: payloads[id(calls[name])] for name in shards}
        if progress:
            references = _run_long_calls(shards, payload_by_name, progress)
        else:
            references = {
                name: shard.actor.execute_call.remote(payload_by_name[name])
                for name, shard in shards.items()
            }
        return [
            self._receive_result(name, shards[name], references[name])
            if name in shards
            else ShardUnavailableError("no running node of the Ray cluster has its directory")
            for name in calls
        ]

    def place_shards(self, names: Sequence[str]) -> None:
        nodes = [node for node in _list_nodes() if node.core_count]
        if not nodes:
            raise ClusterError("The Ray cluster has no CPU.")
        with self._lock:
            for name in names:
                self._start_actor(name, nodes)

    def close(self) -> None:
        self._shards = {}  # Ray stops an actor that has no handle
        self._release_connection()

    def _locate_shards(self, names: Sequence[str]) -> dict[str, _PlacedShard]:
        """Return those of `names` that a running node has, and start their actors if necessary."""
        with self._lock:
            missing_names = [name for name in names if name not in self._shards]
            is_due = time.monotonic() - self._last_locate_time > _MIN_LOCATE_INTERVAL_SECONDS
            if missing_names and is_due:
                nodes_by_name = _find_shard_nodes(self._library_path)
                for name in filter(nodes_by_name.__contains__, missing_names):
                    self._start_actor(name, nodes_by_name[name])
                if not self._shards.keys() >= set(missing_names):
                    self._last_locate_time = time.monotonic()
            return {name: self._shards[name] for name in names if name in self._shards}

    def _start_actor(self, name: str, nodes: Sequence[_Node]) -> None:
        """Start the actor of `name` on the one of `nodes` with the most cores for each shard."""
        import ray

        shard_counts = Counter(shard.node for shard in self._shards.values())
        node = max(nodes, key=lambda node: node.core_count / (shard_counts[node] + 1))
        actor_class = ray.remote(ShardActor).options(
            max_restarts=-1, max_concurrency=_ACTOR_THREAD_COUNT, **_create_node_options(node)
        )
        actor = actor_class.remote(self._library_path, name, self._models, get_limit_variables())
        self._shards[name] = _PlacedShard(actor, node)

    def _receive_result(self, name: str, shard: _PlacedShard, reference: Any) -> Any:
        """Wait for the reply `reference`, log its warnings, and return its result."""
        import ray
        from ray.exceptions import ActorUnavailableError, RayError

        try:
            result, warnings = pickle.loads(ray.get(reference))
        except RayError as error:
            _logger.info("Shard %s: %s", name, error)
            if not isinstance(error, ActorUnavailableError):  # Ray no longer restarts the actor
                with self._lock:
                    if self._shards.get(name) is shard:
                        del self._shards[name]
            return ShardUnavailableError(
                f"its process on {shard.node.host} does not answer ({type(error).__name__})"
            )
        for message in warnings:
            _logger.warning("%s", message)
        return result


def _list_nodes() -> list[_Node]:
    import ray

    return [
        _Node(node["NodeID"], node["NodeManagerAddress"], node["Resources"].get("CPU", 0))
        for node in ray.nodes()
        if node["Alive"]
    ]


def _create_node_options(node: _Node) -> dict[str, Any]:
    """Return the options that run a task or an actor on `node` alone, without reserving a core."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    strategy = NodeAffinitySchedulingStrategy(node.id, soft=False)
    return {"num_cpus": 0, "scheduling_strategy": strategy}


def _find_shard_nodes(library_path: Path) -> dict[str, list[_Node]]:
    """Return the nodes whose disk has each shard, by name. Nodes on one machine share a disk."""
    import ray

    list_remote_names = ray.remote(max_retries=0)(list_shard_names)
    references = {
        node: list_remote_names.options(**_create_node_options(node)).remote(library_path)
        for node in _list_nodes()
    }
    nodes_by_name: dict[str, list[_Node]] = {}
    for node, reference in references.items():
        with suppress(ray.exceptions.RayError):
            for name in ray.get(reference):
                nodes_by_name.setdefault(name, []).append(node)
    return nodes_by_name


def _run_long_calls(
    shards: Mapping[str, _PlacedShard], payloads: Mapping[str, bytes], progress: OnProgress
) -> dict[str, Any]:
    """Run the calls, report their `progress`, and return the references of their replies.

    The shards of a node divide its cores. If this is interrupted, the calls are cancelled.
    """
    import ray

    call_id = os.urandom(8).hex()
    shard_counts = Counter(shard.node for shard in shards.values())
    references = {
        name: actor.execute_long_call.options(max_task_retries=MAX_TASK_RETRIES).remote(
            payloads[name], call_id, max(1, math.ceil(node.core_count / shard_counts[node]))
        )
        for name, (actor, node) in shards.items()
    }
    names_by_reference = {reference: name for name, reference in references.items()}
    running = list(references.values())
    stages_by_name: dict[str, list[Progress]] = {}
    try:
        while running := _wait_for_replies(running, _PROGRESS_INTERVAL_SECONDS):
            running_names = [names_by_reference[reference] for reference in running]
            requests = [shards[name].actor.list_stages.remote(call_id) for name in running_names]
            for name, request in zip(running_names, requests, strict=True):
                with suppress(ray.exceptions.RayError):
                    stages = ray.get(request, timeout=_PROGRESS_INTERVAL_SECONDS)
                    stages_by_name[name] = stages or stages_by_name.get(name, [])
            _report_earliest_stage(stages_by_name, running_names, progress)
    except BaseException:
        for shard in shards.values():
            shard.actor.cancel_call.remote(call_id)
        _wait_for_replies(running, _CANCEL_TIMEOUT_SECONDS)
        raise
    return references


def _wait_for_replies(references: list[Any], timeout_seconds: float) -> list[Any]:
    """Wait for all `references`, and return those that are not ready at the timeout."""
    import ray

    if not references:
        return []
    _, pending = ray.wait(references, num_returns=len(references), timeout=timeout_seconds)
    return list(pending)


def _report_earliest_stage(
    stages_by_name: Mapping[str, list[Progress]], running_names: Sequence[str], progress: OnProgress
) -> None:
    """Report the stage of the slowest running shard, with the counts of all shards."""
    running_stages = filter(None, map(stages_by_name.get, running_names))
    if stages := min(running_stages, key=len, default=None):
        stage = stages[-1].stage
        parts = [
            each for stages in stages_by_name.values() for each in stages if each.stage == stage
        ]
        total = sum(part.total or 0 for part in parts) or None
        progress(Progress(stage, sum(part.done for part in parts), total, parts[0].unit))
