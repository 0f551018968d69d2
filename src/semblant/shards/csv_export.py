"""Export all pictures as CSV, a range of ids at a time, so that a library of any size can be."""

import heapq
import io
from pathlib import Path
from typing import IO

from semblant.datatypes.predictions import PRESENCE_THRESHOLD
from semblant.exchange.writers.csv_table import CsvColumns, CsvWriter
from semblant.export.run import open_export_output
from semblant.progress import Progress
from semblant.session.export_records import iterate_export_batches
from semblant.session.read_session import ReadSession
from semblant.shards.consensus import Consensus
from semblant.shards.group import ShardGroup
from semblant.shards.shard import Shard
from semblant.shards.transfer import read_max_picture_id

_IDS_PER_SHARD = 4096  # in one round


def export_shard_csv(
    group: ShardGroup, output: Path | IO[bytes] | None, include_coordinates: bool
) -> str | None:
    """Write the table that one library would, or without `output`, return it.

    Raise ClusterError if a shard is missing.
    """
    buffer = io.BytesIO()
    with open_export_output(buffer if output is None else output, group.library_path) as stream:
        _write_table(group, stream, include_coordinates)
    return buffer.getvalue().decode() if output is None else None


def _write_table(group: ShardGroup, output: IO[bytes], include_coordinates: bool) -> None:
    consensus = Consensus(group)
    end_id = max(group.call_all(read_max_picture_id)) + 1
    output.write(consensus.call_all(_serialize_header, include_coordinates)[0])
    step = _IDS_PER_SHARD * group.layout.count
    for start_id in range(0, end_id, step):
        picture_ids = range(start_id, start_id + step)
        shard_rows = consensus.call_all(_serialize_rows, picture_ids, include_coordinates)
        output.write(b"".join(row for _, row in heapq.merge(*shard_rows)))
        group.progress(Progress("Exporting", min(picture_ids.stop, end_id), end_id, "ids"))


def _serialize_header(_: Shard, session: ReadSession, include_coordinates: bool) -> bytes:
    buffer = io.BytesIO()
    CsvWriter(session.library_taxonomy, None, include_coordinates).write_batches([], buffer)
    return buffer.getvalue()


def _serialize_rows(
    shard: Shard, session: ReadSession, id_range: range, include_coordinates: bool
) -> list[tuple[int, bytes]]:
    """Return the id and the CSV row of each of the shard's pictures in `id_range`, by id."""
    query = "SELECT id FROM pictures WHERE id >= ? AND id < ? AND files"
    picture_ids = [each for (each,) in session.db.execute(query, (id_range.start, id_range.stop))]
    writer = CsvWriter(session.library_taxonomy, None, include_coordinates)
    batches = iterate_export_batches(
        session,
        None,
        shard.progress,
        PRESENCE_THRESHOLD,
        include_coordinates=include_coordinates,
        picture_ids=picture_ids,
    )
    rows: list[tuple[int, bytes]] = []
    for records in batches:
        columns: CsvColumns = writer.convert_records(records)
        rows += zip(columns["semblant_id"], writer.serialize_rows(columns), strict=True)
    return rows
