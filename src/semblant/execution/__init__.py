"""Where batches run: in threads, or on a Ray cluster."""
