"""Store which pictures are the sampled frames of a video.

A video's row in `pictures` is also its first frame. Each further frame has a row without files.
"""

import json
import sqlite3
import struct
from collections.abc import Iterable, Mapping


def create_frame_digest(video_digest: bytes, time: float) -> bytes:
    """Return the key of a further frame in `pictures`. It is longer than any file's digest."""
    return video_digest + struct.pack("<d", time)


def add_frames(db: sqlite3.Connection, video_id: int, times: Mapping[int, float | None]) -> None:
    """Record the frames of `video_id` from {picture id: time}, unless they are recorded."""
    rows = ((picture_id, video_id, time) for picture_id, time in times.items())
    db.executemany("INSERT OR IGNORE INTO frames VALUES (?, ?, ?)", rows)


def list_frames(db: sqlite3.Connection, video_id: int) -> list[tuple[int, float]]:
    """Return (picture id, time) for each frame of `video_id`, by time. A still has none."""
    query = "SELECT picture, time FROM frames WHERE video = ? ORDER BY time"
    return db.execute(query, (video_id,)).fetchall()


def add_frame_ids(db: sqlite3.Connection, picture_ids: Iterable[int]) -> list[int]:
    """Return `picture_ids` together with the ids of all frames of the videos among them, sorted."""
    query = """SELECT value FROM json_each(?1) UNION
               SELECT picture FROM json_each(?1) CROSS JOIN frames ON video = value ORDER BY 1"""
    return [picture_id for (picture_id,) in db.execute(query, (json.dumps(list(picture_ids)),))]


def list_frame_slots(db: sqlite3.Connection, space_id: int) -> list[tuple[int, int, float]]:
    """Return (slot, the video's slot, time) for each frame that the space has encoded."""
    query = """SELECT frame.slot, first_frame.slot, time FROM frames
               CROSS JOIN encodings AS frame ON frame.space = ?1 AND frame.picture = frames.picture
               CROSS JOIN encodings AS first_frame
               ON first_frame.space = ?1 AND first_frame.picture = video"""
    return db.execute(query, (space_id,)).fetchall()


def get_video_file_sizes(db: sqlite3.Connection) -> set[int]:
    """Return the sizes, in bytes, of the indexed videos' files."""
    return {
        size for (size,) in db.execute("SELECT size FROM frames CROSS JOIN files USING (picture)")
    }


def count_videos(db: sqlite3.Connection) -> int:
    """Count the videos that have at least one file."""
    query = """SELECT count(*) FROM frames CROSS JOIN pictures ON id = picture
               WHERE picture = video AND files > 0"""
    count: int = db.execute(query).fetchone()[0]
    return count


def count_pending_pictures(
    db: sqlite3.Connection, condition: str, parameters: Mapping[str, object]
) -> int:
    """Count the stills with a file that satisfy the SQL `condition`, and such videos by any frame.

    In `condition`, {id} stands for the id of the still or frame.
    """
    query = f"""SELECT count(*) FROM pictures WHERE files > 0 AND (
                {condition.format(id="pictures.id")} OR duration NOTNULL AND EXISTS (
                    SELECT 1 FROM frames WHERE video = pictures.id
                    AND {condition.format(id="frames.picture")}))"""
    count: int = db.execute(query, parameters).fetchone()[0]
    return count
