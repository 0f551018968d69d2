"""Open a sharded library: connect to its shards, and give each operation a `ShardGroup`."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from semblant.encoding import Space
from semblant.errors import ClusterError, InputError, LibraryError, NoLibraryError
from semblant.progress import OnProgress
from semblant.shards.group import CoordinatorMemory, ShardGroup
from semblant.shards.pool import LocalPool, ShardPool
from semblant.storage.database import (
    DATABASE_FILE_NAME,
    LAYOUT_FILE_NAME,
    has_database,
    has_shard_layout,
    hold_writer_lock,
    is_shard,
    reject_sharded_library,
    translate_storage_errors,
)
from semblant.storage.permissions import PRIVATE_DIRECTORY_MODE
from semblant.storage.shard_layout import ShardLayout, read_shard_layout, write_shard_layout
from semblant.vision.model_pair import ModelPair

if TYPE_CHECKING:
    from semblant.datatypes.results import Report
    from semblant.ingest.options import IndexOptions

_RECONNECT_INTERVAL_SECONDS = 30


class ShardCoordinator:
    """The shards of the library at `path`. Threads may share it.

    `select_models` is `ModelSelector.select_models`. If the layout has a Ray address, the shards
    run on that cluster. Otherwise, or if it cannot be reached, they run in this process.
    """

    def __init__(
        self, path: Path, select_models: Callable[..., ModelPair], progress: OnProgress
    ) -> None:
        self._path = Path(os.path.abspath(path))
        self._select_models = select_models
        self._progress = progress
        self._memory = CoordinatorMemory()
        self._lock = threading.Lock()
        self._pool: ShardPool | None = None
        self._pool_key: object = None
        self._reconnect_time: float | None = None  # while the pool is a fallback

    def open_group(self) -> ShardGroup:
        """Return the shards of the current layout, for one operation."""
        layout = read_shard_layout(self._path)
        if not layout.count:
            raise NoLibraryError(
                f"There is no library at {self._path} yet. Create one with: semblant index FOLDER"
            )
        models = self._select_models()
        pool = self._get_pool(layout.ray_address, models, allows_fallback=True)
        return ShardGroup(self._path, layout, pool, models, self._progress, self._memory)

    @contextmanager
    def open_writer_group(self) -> Iterator[ShardGroup]:
        """Yield `open_group`, with the library's writer lock held."""
        with hold_writer_lock(self._path):
            yield self.open_group()

    def index_directories(self, directories: Sequence[Path], options: "IndexOptions") -> "Report":
        """Create or add shards as `options` request, and index `directories`."""
        from semblant.shards.growth import resize_library
        from semblant.shards.indexing import index_shards, reject_unsupported_options

        reject_unsupported_options(options)
        models = self._select_models(allow_new_model=True)
        initial_layout = self._prepare_directory(directories, models.encoder.space)
        with hold_writer_lock(self._path):
            layout = (
                read_shard_layout(self._path) if has_shard_layout(self._path) else initial_layout
            )
            with self._open_index_pool(layout, options.ray, models) as (pool, address):
                if layout.shard_names and address != layout.ray_address:
                    write_shard_layout(self._path, replace(layout, ray_address=address))
                layout = replace(layout, ray_address=address)
                group = ShardGroup(self._path, layout, pool, models, self._progress, self._memory)
                resize_library(group, options.shards)
                return index_shards(group, directories, options)

    def close(self) -> None:
        with self._lock:
            if self._pool:
                self._pool.close()
            self._pool = None

    def _prepare_directory(self, directories: Sequence[Path], space: Space) -> ShardLayout:
        """Validate `directories` and the library, and return the layout to start from if new."""
        from semblant.common.paths import encode_real_path
        from semblant.ingest.run import validate_roots
        from semblant.shards.conversion import validate_conversion

        validate_roots(self._path, [encode_real_path(directory) for directory in directories])
        if is_shard(self._path):
            raise InputError(f"{self._path} is a shard. Give `shards=` to its library instead.")
        if has_shard_layout(self._path):
            layout = read_shard_layout(self._path)
            if has_database(self._path) and not layout.has_unsharded_files:
                raise LibraryError(
                    f"{self._path} has both a sharded library ({LAYOUT_FILE_NAME}) and an "
                    f"unsharded one ({DATABASE_FILE_NAME}). Move one of those files away."
                )
            return layout
        if has_database(self._path):
            spaces = validate_conversion(self._path, space)
            return ShardLayout(spaces=spaces, has_unsharded_files=True)
        reject_sharded_library(self._path)
        with translate_storage_errors(self._path):
            self._path.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        return ShardLayout()

    @contextmanager
    def _open_index_pool(
        self, layout: ShardLayout, requested_address: str | None, models: ModelPair
    ) -> Iterator[tuple[ShardPool, str | None]]:
        """Yield the pool for `index`, and the Ray address that the library is to remember.

        A Ray that is started for "local" stops afterwards, and is not remembered.
        """
        from semblant.execution.ray_connection import is_ray_connected
        from semblant.shards.ray_pool import RayPool

        if not requested_address:
            address = layout.ray_address
            yield self._get_pool(address, models, allows_fallback=True), address
        elif requested_address == "local" and not is_ray_connected():
            with closing(RayPool(self._path, models, "local")) as local_pool:
                yield local_pool, layout.ray_address
        else:
            pool = self._get_pool(requested_address, models, allows_fallback=False)
            assert isinstance(pool, RayPool)
            address = requested_address if ":" in requested_address else pool.head_address
            self._pool_key = address, models
            yield pool, address

    def _get_pool(
        self, address: str | None, models: ModelPair, *, allows_fallback: bool
    ) -> ShardPool:
        """Return the cached pool for `address` and `models`, or replace it with a new one."""
        with self._lock:
            reconnects = self._reconnect_time is not None and (
                not allows_fallback or time.monotonic() > self._reconnect_time
            )
            if self._pool is None or self._pool_key != (address, models) or reconnects:
                self._pool = self._create_pool(address, models, allows_fallback)
                self._pool_key = address, models
            return self._pool

    def _create_pool(
        self, address: str | None, models: ModelPair, allows_fallback: bool
    ) -> ShardPool:
        reason = ""
        if address:
            from semblant.shards.ray_pool import RayPool

            try:
                pool = RayPool(self._path, models, address)
            except ClusterError as error:
                if not allows_fallback:
                    raise
                reason = f". {error}"
            else:
                self._reconnect_time = None
                return pool
        self._reconnect_time = time.monotonic() + _RECONNECT_INTERVAL_SECONDS if address else None
        return LocalPool(self._path, models, reason)
