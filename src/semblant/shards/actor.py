"""Hold one shard in a Ray actor. Calls and replies are pickled bytes, which Ray only copies."""

import logging
import os
import pickle
import traceback
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from semblant.common.cores import limit_usable_cores
from semblant.errors import ClusterError
from semblant.progress import OnProgress, Progress, ignore_progress
from semblant.shards.shard import Shard
from semblant.storage.shard_layout import get_shard_path, parse_shard_index
from semblant.vision.model_pair import ModelPair


class _CancelledError(BaseException):
    """Abort a long call. Like `KeyboardInterrupt`, it bypasses the per-file error handlers."""


class _WarningCollector(logging.Handler):
    """Keep the messages of warnings, which the coordinator logs for the user."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages = deque[str]()

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())

    def pop_messages(self) -> list[str]:
        messages, self.messages = self.messages, deque()
        return list(messages)


class ShardActor:
    """The shard `name`, in a process with the environment `variables`. Calls run in threads."""

    def __init__(
        self, library_path: Path, name: str, models: ModelPair, variables: Mapping[str, str]
    ) -> None:
        os.environ.update(variables)
        self._shard = Shard(get_shard_path(library_path, name), parse_shard_index(name), models)
        self._stages_by_call: dict[str, dict[str, Progress]] = {}
        self._cancelled_calls: set[str] = set()
        self._warnings = _WarningCollector()
        logging.getLogger("semblant").addHandler(self._warnings)

    def execute_call(self, pickled_call: bytes) -> bytes:
        """Return the pickled result of a `ShardCall`, and the warnings that were logged."""
        return self._execute_call(pickled_call, ignore_progress)

    def execute_long_call(self, pickled_call: bytes, call_id: str, core_count: int) -> bytes:
        """Run `execute_call` on `core_count` cores, and record its progress under `call_id`."""
        limit_usable_cores(core_count)
        stages = self._stages_by_call[call_id] = {}

        def record_progress(progress: Progress) -> None:
            if call_id in self._cancelled_calls:
                raise _CancelledError
            stages[progress.stage] = progress

        try:
            return self._execute_call(pickled_call, record_progress)
        except _CancelledError:
            return b""
        finally:
            del self._stages_by_call[call_id]

    def list_stages(self, call_id: str) -> list[Progress]:
        """Return the latest progress of each stage of a running call, in the order of starting."""
        return list(self._stages_by_call.get(call_id, {}).values())

    def cancel_call(self, call_id: str) -> None:
        self._cancelled_calls.add(call_id)

    def _execute_call(self, pickled_call: bytes, progress: OnProgress) -> bytes:
        try:
            result = self._shard.execute_call(pickle.loads(pickled_call), progress)
        except Exception as error:
            result = ClusterError(f"Shard {self._shard.index} failed: {error!r}")
            result.add_note("".join(traceback.format_exception(error)))
        return pickle.dumps((result, self._warnings.pop_messages()))
