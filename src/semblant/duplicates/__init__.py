"""Find identical and near-identical pictures, and decide which files are redundant."""
