"""Write the Oxigraph stores that queries read.

A store is a RocksDB database with a key for each triple in each of three indexes. Oxigraph has no
options for it: its compactions leave the keys uncompressed, at three times the size, and a second
small write starts to rewrite whole indexes. So Oxigraph only encodes triples, into a new store, and
`rocksdict` compresses that or copies its keys. The keys are opaque to this module.
"""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path

import pyoxigraph
import rocksdict

from semblant.common.batching import iterate_batches

# Larger blocks compress better, and slow a lookup. Joins mostly look up subjects and strings.
_BLOCK_BYTES_BY_COLUMN_FAMILY = {
    "dspo": 16_384,  # triples by subject
    "dpos": 65_536,  # by predicate
    "dosp": 65_536,  # by object
    "id2str": 16_384,  # strings by hash
}
_STRING_COLUMN_FAMILY = "id2str"
_BYTES_PER_RESTART = 256  # of a block, for each key that is stored whole
_DICTIONARY_BYTES = 65_536  # the most that LZ4 can use; it captures the concepts' hashes
_COMPRESSION_LEVEL = 4
_BASE_LEVEL_BYTES = 16 << 20  # bounds the data that a small update rewrites
_READAHEAD_BYTES = 65_536  # for each of the hundreds of files that a build merges
_BACKGROUND_JOB_COUNT = 4  # three compactions and a flush
_MAX_CACHED_FILES = 64
_WRITE_BATCH_SIZE = 50_000  # keys
_COMPACTION_POLL_SECONDS = 0.005
_MIN_OPEN_FILE_LIMIT = 4096


def create_triple_store(directory: Path, triples: Iterable[pyoxigraph.Quad]) -> None:
    """Write a compressed store of `triples` to the empty `directory`, in bounded memory."""
    _raise_open_file_limit()
    _encode_triples(directory, triples)
    # A compaction blocks its thread for minutes, so the caller's must stay free for Ctrl-C.
    with _open_database(directory, auto_compact=False) as db, ThreadPoolExecutor() as executor:
        try:
            list(executor.map(partial(_compress_column_family, db), _BLOCK_BYTES_BY_COLUMN_FAMILY))
        except BaseException:
            db.cancel_all_background(wait=False)
            raise


def _compress_column_family(db: rocksdict.Rdict, name: str) -> None:
    """Rewrite all files of column family `name` as one sorted run, with this module's options."""
    options = rocksdict.CompactOptions()
    options.set_bottommost_level_compaction(rocksdict.BottommostLevelCompaction.force_optimized())
    with closing(db.get_column_family(name)) as column_family:
        column_family.compact_range(None, None, options)


class TripleStoreEditor:
    """Adds and removes triples in a store. Get one from `edit_triple_store`."""

    def __init__(self, db: rocksdict.Rdict) -> None:
        self._db = db
        self._delta_directory = Path(db.path(), "delta")

    def add_triples(self, triples: Iterable[pyoxigraph.Quad]) -> None:
        self._apply_triples(triples, is_removal=False)

    def remove_triples(self, triples: Iterable[pyoxigraph.Quad]) -> None:
        """Remove `triples`. Their strings remain in the files, because others may use them."""
        self._apply_triples(triples, is_removal=True)

    def _apply_triples(self, triples: Iterable[pyoxigraph.Quad], is_removal: bool) -> None:
        """Encode `triples` in a temporary store, and put or delete each of its keys."""
        iterator = iter(triples)
        first_triple = next(iterator, None)
        if first_triple is None:
            return
        _encode_triples(self._delta_directory, chain([first_triple], iterator))
        with _open_database(self._delta_directory, auto_compact=False) as delta_db:
            for name in _BLOCK_BYTES_BY_COLUMN_FAMILY:
                if not (is_removal and name == _STRING_COLUMN_FAMILY):
                    _apply_keys(delta_db, self._db, name, is_removal)
        shutil.rmtree(self._delta_directory)


@contextmanager
def edit_triple_store(directory: Path) -> Iterator[TripleStoreEditor]:
    """Yield an editor of the store `directory`, which nothing may read until the context exits."""
    with _open_database(directory) as db:
        yield TripleStoreEditor(db)
        _flush_and_compact(db)


def copy_triple_store(source_directory: Path, target_directory: Path) -> None:
    """Copy a store. Its immutable table files are hard-linked, if the file system can do so."""
    for path in source_directory.glob("*.sst"):
        try:
            os.link(path, target_directory / path.name)
        except OSError:  # FAT, or another file system
            shutil.copy(path, target_directory)
    for pattern in ("CURRENT", "MANIFEST-*", "*.log"):
        for path in source_directory.glob(pattern):
            shutil.copy(path, target_directory)


def _encode_triples(directory: Path, triples: Iterable[pyoxigraph.Quad]) -> None:
    """Bulk load `triples` into a new store in `directory`, and close it."""
    pyoxigraph.Store(directory).bulk_extend(triples)


def _apply_keys(
    source_db: rocksdict.Rdict, target_db: rocksdict.Rdict, name: str, is_removal: bool
) -> None:
    """Delete or put in `target_db` every key that column family `name` has in `source_db`."""
    handle = target_db.get_column_family_handle(name)
    with closing(source_db.get_column_family(name)) as source:
        for items in iterate_batches(source.items(), _WRITE_BATCH_SIZE):
            batch = rocksdict.WriteBatch(raw_mode=True)
            batch.set_default_column_family(handle)
            for key, value in items:
                if is_removal:
                    batch.delete(key)
                else:
                    batch.put(key, value)
            target_db.write(batch)


def _flush_and_compact(db: rocksdict.Rdict) -> None:
    """Write the memtables to files, and wait for the compactions, which closing would cancel."""
    for name in _BLOCK_BYTES_BY_COLUMN_FAMILY:
        with closing(db.get_column_family(name)) as column_family:
            column_family.flush()
            get_property = column_family.property_int_value
            while not get_property("rocksdb.background-errors") and (
                get_property("rocksdb.compaction-pending")
                or get_property("rocksdb.num-running-compactions")
            ):
                time.sleep(_COMPACTION_POLL_SECONDS)


@contextmanager
def _open_database(directory: Path, *, auto_compact: bool = True) -> Iterator[rocksdict.Rdict]:
    """Yield the store `directory` as a writable RocksDB database. Errors become OSError."""
    options_by_name = {
        name: _create_options(block_bytes, auto_compact)
        for name, block_bytes in _BLOCK_BYTES_BY_COLUMN_FAMILY.items()
    }
    default_options = _create_options(4096, auto_compact)
    try:
        for name in rocksdict.Rdict.list_cf(str(directory), default_options):
            options_by_name.setdefault(name, default_options)
        with closing(rocksdict.Rdict(str(directory), default_options, options_by_name)) as db:
            yield db
    except Exception as error:
        if type(error) is Exception:  # rocksdict has no class of its own for I/O errors
            raise OSError(str(error)) from error
        raise


def _create_options(block_bytes: int, auto_compact: bool) -> rocksdict.Options:
    """Return the options of a column family. LZ4 is the only compression that Oxigraph reads."""
    table_options = rocksdict.BlockBasedOptions()
    table_options.set_block_size(block_bytes)
    table_options.set_block_restart_interval(block_bytes // _BYTES_PER_RESTART)
    table_options.set_format_version(5)  # as Oxigraph's own files, so that it can read these
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(table_options)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_bottommost_compression_type(rocksdict.DBCompressionType.lz4hc())
    options.set_bottommost_compression_options(
        -14, _COMPRESSION_LEVEL, 0, _DICTIONARY_BYTES, enable=True
    )
    options.set_disable_auto_compactions(not auto_compact)
    options.set_level_compaction_dynamic_level_bytes(True)
    options.set_max_bytes_for_level_base(_BASE_LEVEL_BYTES)
    options.set_compaction_readahead_size(_READAHEAD_BYTES)
    options.set_max_background_jobs(_BACKGROUND_JOB_COUNT)
    options.set_max_open_files(_MAX_CACHED_FILES)
    options.set_keep_log_file_num(1)
    return options


def _raise_open_file_limit() -> None:
    """Let a compaction open a file for each million triples. macOS allows 256 by default."""
    if os.name == "posix":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < _MIN_OPEN_FILE_LIMIT:
            with suppress(ValueError):  # the hard limit is lower
                resource.setrlimit(resource.RLIMIT_NOFILE, (_MIN_OPEN_FILE_LIMIT, hard_limit))
