"""Run a function on one shard, in the process that holds it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from semblant.errors import SemblantError
from semblant.progress import OnProgress, ignore_progress
from semblant.session.cache import SessionCache, UserVocabulary
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.storage.shard_layout import read_partition_count
from semblant.vision.model_pair import ModelPair


class ShardUnavailableError(SemblantError):
    """A shard cannot answer. The message is the reason, as a clause."""


class ShardCall(NamedTuple):
    """A call of `function(shard, *arguments)`. The function must be defined in a module."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    partition_count: int | None  # the shard count that the caller assumes, if any


@dataclass
class ShardMemory:
    """What a shard keeps between calls."""

    cache: SessionCache = field(default_factory=SessionCache)
    vocabulary_version: int | None = None  # of `cache.vocabulary`
    own_vocabulary: UserVocabulary | None = None  # the shard's contribution to that


@dataclass(frozen=True)
class Shard:
    """An ordinary library at `path`, which holds the pictures of shard `index`."""

    path: Path
    index: int
    models: ModelPair
    memory: ShardMemory = field(default_factory=ShardMemory)
    progress: OnProgress = ignore_progress

    @property
    def cache(self) -> SessionCache:
        return self.memory.cache

    @contextmanager
    def open_session(self) -> Iterator[ReadSession]:
        with open_reader(self.path) as db:
            yield ReadSession(self.path, db, self.models, self.cache)

    def execute_call(self, call: ShardCall, progress: OnProgress) -> Any:
        """Return the result of `call`, or the `SemblantError` that it raised."""
        try:
            # Otherwise it would repeat another shard's pictures, or lack some of its own.
            if call.partition_count and call.partition_count != read_partition_count(self.path):
                raise ShardUnavailableError(
                    "its pictures are being moved, or that was stopped. Run: semblant index"
                )
            return call.function(replace(self, progress=progress), *call.arguments)
        except SemblantError as error:
            return error
