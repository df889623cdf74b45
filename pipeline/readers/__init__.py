"""One reader per medium."""
