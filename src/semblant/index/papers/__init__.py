"""Indexes from the papers. docs/paper-indexes.md explains how each algorithm is interpreted."""
