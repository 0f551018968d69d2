"""Define where shards run, and run them in this process."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from semblant.progress import OnProgress, ignore_progress
from semblant.shards.shard import Shard, ShardCall, ShardUnavailableError
from semblant.storage.shard_layout import get_shard_path, parse_shard_index
from semblant.vision.model_pair import ModelPair


class ShardPool(Protocol):
    """Runs calls on the shards of one library, which it knows by name. Threads may share it."""

    def execute_calls(
        self, calls: Mapping[str, ShardCall], progress: OnProgress | None
    ) -> list[Any]:
        """Return the result of each call, or its `SemblantError`.

        A call with `progress` is long, and must be idempotent: it is repeated after a crash.
        """

    def place_shards(self, names: Sequence[str]) -> None:
        """Select the machines of new shards. A call must then create their directories."""

    def close(self) -> None:
        """Release the shards' processes and memory."""


class LocalPool:
    """A `ShardPool` that opens the shards on this machine's disk, in turn.

    `missing_reason` explains why it has no other shard.
    """

    def __init__(self, library_path: Path, models: ModelPair, missing_reason: str) -> None:
        self._library_path = library_path
        self._models = models
        self._missing_reason = missing_reason
        self._shards: dict[str, Shard] = {}

    def execute_calls(
        self, calls: Mapping[str, ShardCall], progress: OnProgress | None
    ) -> list[Any]:
        return [
            self._execute_call(name, call, progress or ignore_progress)
            for name, call in calls.items()
        ]

    def place_shards(self, names: Sequence[str]) -> None:
        for name in names:
            path = get_shard_path(self._library_path, name)
            self._shards[name] = Shard(path, parse_shard_index(name), self._models)

    def close(self) -> None:
        self._shards = {}

    def _execute_call(self, name: str, call: ShardCall, progress: OnProgress) -> Any:
        if name not in self._shards:
            path = get_shard_path(self._library_path, name)
            if not path.is_dir():
                return ShardUnavailableError(f"{path} is not on this machine{self._missing_reason}")
            self.place_shards([name])
        return self._shards[name].execute_call(call, progress)
