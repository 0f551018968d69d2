"""Read records that are far apart in a file.

With a memory map, each page fault would cost more than a read, and would fetch far more data.
"""

import os
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids


def read_scattered_records(path: Path, record_size: int, indexes: Ids) -> NDArray[np.uint8]:
    """Return a row of `record_size` bytes for each of the record `indexes` in the file `path`."""
    rows = np.empty((len(indexes), record_size), np.uint8)
    pending_reads = list(zip((indexes * record_size).tolist(), rows, strict=True))
    with open(path, "rb", buffering=0) as file:
        if sys.platform == "linux":
            # Read what is in the page cache, and have the kernel prefetch the rest concurrently.
            descriptor = file.fileno()
            uncached_reads = []
            for offset, row in pending_reads:
                try:
                    if os.preadv(descriptor, [row.data], offset, os.RWF_NOWAIT) == record_size:
                        continue
                except OSError:
                    pass
                os.posix_fadvise(descriptor, offset, record_size, os.POSIX_FADV_WILLNEED)
                uncached_reads.append((offset, row))
            pending_reads = uncached_reads
        for offset, row in pending_reads:
            file.seek(offset)
            file.readinto(row.data)
    return rows
