"""Export the library or the hits of a search."""
