"""Store embeddings, and compute their similarity to query vectors."""
