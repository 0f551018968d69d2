"""Tagging: from embeddings, detections and custom concepts to predictions."""
