"""Read the text in pictures, store it, and find it."""
