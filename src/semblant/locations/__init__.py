"""Offline reverse geocoding, and the names of towns, regions and countries."""
