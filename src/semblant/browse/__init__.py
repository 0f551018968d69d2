"""Read single pictures, the concept tree and the library's totals."""
