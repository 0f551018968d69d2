"""Cache the values that searches read or compute, for reuse by later searches."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

_MAX_ENTRY_COUNT = 128  # most entries use a few bytes per picture

Value = TypeVar("Value")


class UserVocabulary(NamedTuple):
    """The concepts and people that a library's metadata adds to the built-in vocabulary."""

    concepts: tuple[tuple[str, str, str | None], ...]  # the name, label and parent of each
    person_names: tuple[str, ...]


class VersionedCache:
    """A least-recently-used cache that is cleared when its version changes.

    Threads share the values, so callers must not mutate them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._version: Hashable = None
        self._values: OrderedDict[Hashable, Any] = OrderedDict()

    def get_or_compute(
        self, version: Hashable, key: Hashable, compute_value: Callable[[], Value]
    ) -> Value:
        """Return the value of `key` in `version`, calling `compute_value` on a cache miss.

        The lock is not held during that call, so two threads may compute the same value.
        """
        with self._lock:
            if version != self._version:
                self._version = version
                self._values = OrderedDict()
            values = self._values
            if key in values:
                values.move_to_end(key)
                cached_value: Value = values[key]
                return cached_value
        value = compute_value()
        with self._lock:
            values[key] = value
            if len(values) > _MAX_ENTRY_COUNT:
                values.popitem(last=False)
        return value


class SessionCache:
    """The caches that the read sessions of one library share.

    In a shard, `vocabulary` has the names of all shards, so that each accepts the same conditions.
    """

    def __init__(self, vocabulary: UserVocabulary | None = None) -> None:
        self.vocabulary = vocabulary
        # Versioned by the database revision.
        self.database_values = VersionedCache()
        # Versioned by the signatures of their files, which change far less often.
        self.vector_indexes = VersionedCache()
        self.paper_retrievers = VersionedCache()
        # The models' outputs for example pictures, which never become stale.
        self.example_encodings = VersionedCache()
