"""Measure Semblant's quality and speed against its baselines. See docs/benchmarks.md."""
