"""Index directories into a library's database, and maintain that library."""
