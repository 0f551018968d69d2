"""Curate a data set from its stored embeddings: label errors, outliers, clusters and samples."""
