"""Query terms, their calibration, and relevance feedback."""
