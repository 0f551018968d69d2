"""Download published models, and cache the models that are built from them."""
