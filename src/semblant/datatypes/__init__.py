"""Define the value types that packages exchange, and the results that `Library` returns."""
