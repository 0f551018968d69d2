"""The search pipeline: from a query to hits."""
