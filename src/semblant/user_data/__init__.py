"""Albums, saved searches and tag corrections, which can be written while `index` runs."""
