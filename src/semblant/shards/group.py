"""Call the shards of a library for one operation, and track those that do not answer."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from semblant.errors import ClusterError, LibraryError, SemblantError
from semblant.progress import OnProgress
from semblant.shards.pool import ShardPool
from semblant.shards.shard import Shard, ShardCall, ShardUnavailableError
from semblant.storage.shard_layout import ShardLayout, write_shard_layout
from semblant.vision.model_pair import ModelPair

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
ShardFunction = Callable[Concatenate[Shard, Arguments], Result]


@dataclass
class CoordinatorMemory:
    """What the coordinator keeps between operations."""

    vocabulary_version: int | None = None  # of the vocabulary that it last sent to the shards
    digests_by_id: dict[int, bytes] = field(default_factory=dict)  # of recent hits


@dataclass
class ShardGroup:
    """The shards of `layout`. `problems` has the reason why each missing one did not answer.

    Without `verifies_partition`, a shard also answers while its pictures are being moved.
    """

    library_path: Path
    layout: ShardLayout
    pool: ShardPool
    models: ModelPair
    progress: OnProgress
    memory: CoordinatorMemory
    verifies_partition: bool = True
    problems: dict[int, str] = field(default_factory=dict)

    def update_layout(self, **changes: Any) -> None:
        """Store `changes` of the layout's fields. The caller holds the library's writer lock."""
        layout = replace(self.layout, **changes)
        if layout != self.layout:
            write_shard_layout(self.library_path, layout)
            self.layout = layout

    def list_available_indexes(self) -> list[int]:
        """Return the shards in use that have answered every call so far."""
        return [index for index in range(self.layout.count) if index not in self.problems]

    def call_available(
        self,
        function: ShardFunction[Arguments, Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> dict[int, Result]:
        """Return the result of each shard that answers. Raise ClusterError if none does."""
        indexes = self.list_available_indexes()
        results = self.call_indexes(function, dict.fromkeys(indexes, arguments), is_required=False)
        if not results:
            self.require_all_shards()
        return results

    def call_all(
        self,
        function: ShardFunction[Arguments, Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> list[Result]:
        """Return the result of every shard, or raise ClusterError."""
        arguments_by_index = dict.fromkeys(range(self.layout.count), arguments)
        return list(self.call_indexes(function, arguments_by_index).values())

    def call_one(
        self,
        index: int,
        function: ShardFunction[Arguments, Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        """Return the result of shard `index`, or raise ClusterError."""
        return self.call_indexes(function, {index: arguments})[index]

    def call_indexes(
        self,
        function: ShardFunction[..., Result],
        arguments_by_index: Mapping[int, tuple[Any, ...]],
        *,
        is_required: bool = True,
        is_long: bool = False,
    ) -> dict[int, Result]:
        """Call each shard with its arguments, and raise the first error after all have finished.

        Without `is_required`, a shard that is down or corrupt is only omitted. A long call reports
        its progress, and must be idempotent.
        """
        partition_count = self.layout.count if self.verifies_partition else None
        calls = {
            id(arguments): ShardCall(function, arguments, partition_count)
            for arguments in arguments_by_index.values()
        }
        calls_by_name = {
            self.layout.shard_names[index]: calls[id(arguments)]
            for index, arguments in arguments_by_index.items()
        }
        replies = self.pool.execute_calls(calls_by_name, self.progress if is_long else None)
        omitted_errors = (
            ShardUnavailableError if is_required else (ShardUnavailableError, LibraryError)
        )
        results = {}
        for index, reply in zip(arguments_by_index, replies, strict=True):
            if isinstance(reply, omitted_errors):
                self.problems[index] = str(reply).rstrip(".")
            else:
                results[index] = reply
        if is_required and len(results) < len(replies):
            self.require_all_shards()
        for reply in results.values():
            if isinstance(reply, SemblantError):
                raise reply
        return results

    def require_all_shards(self) -> None:
        """Raise ClusterError if any shard has not answered."""
        if self.problems:
            raise ClusterError(f"{self.describe_problems()} Restore it, and try again.")

    def describe_problems(self) -> str:
        """Return a sentence for each reason why shards are missing, or "" if none is."""
        indexes_by_problem = defaultdict(list)
        for index, problem in sorted(self.problems.items()):
            indexes_by_problem[problem].append(index)
        return " ".join(
            f"{_format_shards(indexes, self.layout.count)} missing: {problem}."
            for problem, indexes in indexes_by_problem.items()
        )


def _format_shards(indexes: Iterable[int], shard_count: int) -> str:
    """Return the start of a sentence, such as "Shard 2 of 4 is" or "Shards 0, 2 of 4 are"."""
    numbers = ", ".join(map(str, indexes))
    if "," in numbers:
        return f"Shards {numbers} of {shard_count} are"
    return f"Shard {numbers} of {shard_count} is"
