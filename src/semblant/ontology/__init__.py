"""Define concepts and their hierarchy: WordNet, the vocabulary and a library's taxonomy."""
