"""Implement three papers' methods, each as descriptors, a fused metric and a vector index."""
