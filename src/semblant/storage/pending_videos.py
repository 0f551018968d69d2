"""Count the videos that await `index`, as those of a library that an older release made do."""

import json
import sqlite3

from semblant.media.decoder_version import get_decoder_version
from semblant.media.extensions import VIDEO_EXTENSIONS


def count_pending_videos(db: sqlite3.Connection) -> int:
    """Count the files with a video's extension that a scan passed over without decoding them."""
    query = """SELECT count(*) FROM files INDEXED BY other_files
               WHERE picture IS NULL
               AND (lower(substr(name, -3)) IN suffixes OR lower(substr(name, -4)) IN suffixes
                    OR lower(substr(name, -5)) IN suffixes)
               AND problem IS NULL AND decoder != ?"""
    suffixes = json.dumps([f".{extension}" for extension in VIDEO_EXTENSIONS])
    count: int = db.execute(
        f"WITH suffixes AS (SELECT value FROM json_each(?)) {query}",
        (suffixes, get_decoder_version()),
    ).fetchone()[0]
    return count
