"""Fit the models that convert scores to probabilities. See docs/calibration.md."""
