"""Text, tables and file names, as the data set and catalogue readers parse them."""
