"""Running the models on pictures, and storing what is derived from their results."""
