"""Store the descriptors that the papers' methods compute for each picture."""

import json
import sqlite3

import numpy as np

from semblant.common.arrays import Floats, Ids


class DescriptorStore:
    """Access the descriptors of one tagger (a pair of encoder and detector), by name and slot."""

    def __init__(self, db: sqlite3.Connection, tagger_id: int) -> None:
        self._db = db
        self._tagger_id = tagger_id

    def list_slots(self, name: str) -> Ids:
        """Return the slots that have the descriptor `name`."""
        query = "SELECT slot FROM descriptors WHERE tagger = ? AND name = ?"
        rows = self._db.execute(query, (self._tagger_id, name))
        return np.fromiter((slot for (slot,) in rows), np.int64)

    def get_descriptors(self, name: str, slots: Ids) -> Floats:
        """Return the descriptor `name` as one flattened row per slot. Every slot must have it."""
        query = """SELECT numbers FROM json_each(?)
                   CROSS JOIN descriptors ON tagger = ? AND name = ? AND slot = value"""
        rows = self._db.execute(query, (json.dumps(slots.tolist()), self._tagger_id, name))
        return np.frombuffer(b"".join(blob for (blob,) in rows), "<f4").reshape(len(slots), -1)

    def store_descriptor(self, name: str, slot: int, descriptor: Floats) -> None:
        """Insert or replace the descriptor `name` of `slot`, as float32."""
        row = self._tagger_id, name, slot, descriptor.astype("<f4").tobytes()
        self._db.execute("INSERT OR REPLACE INTO descriptors VALUES (?, ?, ?, ?)", row)
