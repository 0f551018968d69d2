"""Read and write a library on disk: its SQLite database, derived files and writer lock."""
