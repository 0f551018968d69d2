"""Download, build and run the neural models."""
