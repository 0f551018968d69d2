"""Divide a library into shards by content, and answer for all of them as one library."""
