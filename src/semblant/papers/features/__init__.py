"""Compute the papers' handcrafted features from pixels."""
