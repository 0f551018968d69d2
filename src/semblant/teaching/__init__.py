"""Learn custom concepts from a name and example pictures."""
