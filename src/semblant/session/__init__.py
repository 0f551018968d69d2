"""Read one snapshot of a library for a pair of models, merged with the user's labels."""
