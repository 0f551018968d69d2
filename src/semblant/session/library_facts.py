"""Let the shards of a library read a query as one library would.

How typed words are read depends on the library: on its places, names and dates. A function that
looks up such a fact declares how the shards' answers are merged.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

FactKey = tuple[Any, tuple[Hashable, ...]]
"""A function of `declare_library_fact`, and its arguments after the session."""


class FactLog(NamedTuple):
    """The facts of one search in a shard."""

    merged_values: dict[FactKey, Any]  # of the whole library
    local_values: dict[FactKey, Any]  # the shard's own, which it used for want of a merged one


def declare_library_fact(
    merge_values: Callable[[list[Any]], Any],
) -> Callable[[Function], Function]:
    """Decorate a module's function of a `ReadSession` and hashable positional arguments.

    `merge_values` takes each shard's result, and returns the whole library's. It becomes an
    attribute of the function. Never call the function inside a cached computation.
    """

    def decorate_function(read_fact: Function) -> Function:
        @wraps(read_fact)
        def get_fact(session: Any, *arguments: Hashable) -> Any:
            log = session.fact_log
            if log is None:
                return read_fact(session, *arguments)
            key = get_fact, arguments
            if key in log.merged_values:
                return log.merged_values[key]
            if key not in log.local_values:
                log.local_values[key] = read_fact(session, *arguments)
            return log.local_values[key]

        get_fact.merge_values = merge_values  # type: ignore[attr-defined]
        return cast(Function, get_fact)

    return decorate_function


class AbsenceNote(str):
    """A note that no picture has something. It holds for a library only if for all its shards."""

    __slots__ = ()
